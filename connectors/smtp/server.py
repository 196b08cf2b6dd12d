"""The `smtp://` and `smtps://` connections."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, model_validator

from connectors.tls import tls_context
from runtime.contracts.mail import MailServer, addresses
from runtime.errors import WshError
from runtime.model.options import Duration, Name

if TYPE_CHECKING:
    from email.message import EmailMessage


class SmtpServer(MailServer):
    """A mail server, as in `smtp://user@host:587`. `smtps` starts in TLS; `smtp` uses STARTTLS if it is offered,
    and never logs in without it."""

    schemes = ("smtp", "smtps")

    sender: Name = Field(alias="from")
    """The sender's address, as in `WSH <etl@example.com>`."""
    user: Name | None = None
    """In place of the URL's."""
    password: Name | None = Field(default=None, repr=False)
    """In place of the URL's. Take it from the environment."""
    ca_file: Name | None = None
    """A PEM file of the authorities to trust in place of the system's. With it, TLS is required."""
    timeout: Duration = Field(default=30.0, gt=0)
    """How long the server may be silent before it is taken for dead."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        try:
            url = urlsplit(self.url)
            valid = url.hostname and url.port != 0 and not (url.path.strip("/") or url.query or url.fragment)
        except ValueError:
            valid = False
        if not valid:
            raise ValueError("the URL is not valid; write smtp://host:port, and set `user` and `password`")
        if bool(self._login[0]) != bool(self._login[1]):
            raise ValueError("a login needs both `user` and `password`; set both or neither")
        if len(addresses(self.sender)) != 1:
            raise ValueError("`from` takes one address, such as etl@example.com")
        return self

    @property
    def _login(self) -> tuple[str, str]:
        url = urlsplit(self.url)
        return self.user or unquote(url.username or ""), self.password or unquote(url.password or "")

    async def send(self, message: "EmailMessage", recipients: list[str], root: Path) -> None:
        from email.utils import make_msgid

        import aiosmtplib

        trust = await asyncio.to_thread(tls_context, root, self.ca_file)
        url, (user, password), (sender,) = urlsplit(self.url), self._login, addresses(self.sender)
        encrypted = url.scheme == "smtps"
        message["From"], message["Message-ID"] = sender, make_msgid(domain=sender.domain)
        client = aiosmtplib.SMTP(
            hostname=url.hostname,
            port=url.port or (465 if encrypted else 587 if user else 25),
            use_tls=encrypted,
            start_tls=False if encrypted else True if user or self.ca_file else None,
            tls_context=trust,
            username=user or None,
            password=password or None,
            timeout=self.timeout,
        )
        try:
            await client.connect()
            refused, _ = await client.send_message(message, sender=sender.addr_spec, recipients=recipients)
            with suppress(aiosmtplib.SMTPException):  # The message is already taken.
                await client.quit()
        except aiosmtplib.SMTPAuthenticationError:
            raise WshError(f"{url.hostname} refused the login; check `user` and `password`") from None
        except aiosmtplib.SMTPRecipientsRefused:
            raise WshError(f"{url.hostname} refused {', '.join(recipients)}; check `to`") from None
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            raise WshError(
                f"cannot send by {url.hostname}: {error}; check the connection's URL, `ca_file` and server"
            ) from None
        finally:
            client.close()
        if refused:
            raise WshError(
                f"{url.hostname} refused {', '.join(refused)} and took it for the rest; check `to`"
            )
