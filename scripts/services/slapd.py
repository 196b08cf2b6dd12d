import socket
from collections.abc import Sequence
from pathlib import Path

from scripts.services.server import HOST, Server, require

SUFFIX = "dc=example,dc=com"
ADMIN = f"cn=admin,{SUFFIX}"


class Slapd(Server):
    """Empty, and `password` is that of ADMIN. It offers StartTLS and ldaps if its directory holds server.pem."""

    name = "OpenLDAP"
    variable = "WSH_TEST_LDAP"

    @property
    def url(self) -> str:
        return f"ldap://{HOST}:{self.port()}"

    @property
    def tls_url(self) -> str:
        return f"ldaps://{HOST}:{self.port('tls')}"

    def _prepare(self) -> Sequence[str | Path]:
        program = require("slapd", "slapd", Path("/usr/sbin"))
        data, settings, pem = (self.directory / name for name in ("data", "slapd.conf", "server.pem"))
        data.mkdir(exist_ok=True)
        lines = [
            *(
                f"include /etc/ldap/schema/{each}.schema"
                for each in ("core", "cosine", "nis", "inetorgperson")
            ),
            *([f"TLSCertificateFile {pem}", f"TLSCertificateKeyFile {pem}"] if pem.exists() else []),
            "modulepath /usr/lib/ldap",
            "moduleload back_mdb",
            "allow bind_anon_dn",  # As Active Directory does, it takes a name with an empty password.
            "database mdb",
            "dbnosync",
            f"directory {data}",
            f"suffix {SUFFIX}",
            f"rootdn {ADMIN}",
            f"rootpw {self.password}",
            "access to attrs=userPassword by * auth",
            "access to * by * read",
        ]
        settings.touch(mode=0o600)
        settings.write_text("\n".join(lines) + "\n")
        urls = f"{self.url} {self.tls_url}" if pem.exists() else self.url
        return [program, "-f", settings, "-h", urls, "-d", "none"]

    def _ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port())) == 0
