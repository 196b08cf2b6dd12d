"""A client's TLS settings, from a connection's `ca_file` and `cert_file`."""

import ssl
from pathlib import Path

from runtime.errors import WshError


def tls_context(
    root: Path,
    ca_file: str | None,
    cert_file: str | None = None,
    key_file: str | None = None,
    key_password: str | None = None,
) -> ssl.SSLContext:
    """It blocks. `key_password` is None where the connection has no such option."""
    try:
        context = ssl.create_default_context(cafile=root / ca_file if ca_file else None)
    except OSError as error:
        raise WshError(f"cannot load `ca_file` {ca_file} ({error.strerror}); name a PEM file") from None
    if cert_file:
        try:
            # With no password at all, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(
                root / cert_file, root / key_file if key_file else None, key_password or ""
            )
        except OSError as error:
            remedy = "that the key has no password" if key_password is None else "`key_password`"
            raise WshError(
                f"cannot load `cert_file` {cert_file} ({error.strerror}); give a certificate and its key in PEM,"
                f" and check {remedy}"
            ) from None
    return context
