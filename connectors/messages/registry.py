"""The `registry+http://` connection, and the part of Confluent's REST API that formats use."""

import base64
import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import Field

from connectors.tls import tls_context
from runtime.contracts.connector import Connector
from runtime.errors import OutageError, WshError
from runtime.model.options import Duration

_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_NOT_FOUND = (40401, 40402, 40403)
"""The subject, the version, the schema. A 404 without one of these codes means a wrong URL."""


class SchemaRegistry(Connector):
    """A registry of Avro schemas with Confluent's REST API, as in `registry+https://host:8081`."""

    schemes = ("registry+https", "registry+http")

    user: str | None = None
    """For basic authentication. It may also stand in the URL, with the password."""
    password: str = Field(default="", repr=False)
    """Take it from the environment."""
    ca_file: str | None = None
    """The certificates to trust, in PEM. Default: the system's."""
    timeout: Duration = 10.0
    """A slower answer counts as an outage."""

    async def schemas(self, root: Path, schema_id: int) -> list[dict[str, Any]] | None:
        """The entry with that id, after the entries that it refers to. None if there is no such id."""
        entries: list[dict[str, Any]] = []
        seen: set[str] = set()

        async def gather(entry: dict[str, Any]) -> None:
            for each in entry.get("references") or ():
                if (path := f"{_subject(each['subject'])}/versions/{each['version']}") not in seen:
                    seen.add(path)
                    if referred := await self._ask(root, path, "schema"):
                        await gather(referred)
            entries.append(entry)

        if found := await self._ask(root, f"schemas/ids/{schema_id}", "schema"):
            await gather(found)
        return entries or None

    async def schema_id(self, root: Path, subject: str, schema: Any, *, register: bool) -> int:
        body = {"schema": json.dumps(schema)}
        found = await self._ask(root, _subject(subject), "id", body)
        if not found and register:
            found = await self._ask(root, f"{_subject(subject)}/versions", "id", body)
        if not found:
            raise WshError(
                f"the registry lacks this schema under '{subject}'; add it, or set `register: true`"
            )
        return int(found["id"])

    async def _ask(self, root: Path, path: str, needed: str, body: Any = None) -> dict[str, Any] | None:
        status, text, place = await self._exchange(root, path, body)
        if status >= 500 or status in (408, 429):
            raise OutageError(f"{place} answered {status}")
        if status in (401, 403):
            raise WshError(f"{place} answered {status}; check the connection's user, password and rights")
        try:
            answer = dict(json.loads(text))
        except (ValueError, TypeError):
            answer = {}
        if status == 200 and needed in answer:
            return answer
        if status == 404 and answer.get("error_code") in _NOT_FOUND:
            return None
        if status in (409, 422):
            raise WshError(f"{place} refuses the schema: {answer.get('message')}; change it or `subject`")
        raise WshError(f"{place} answered {status}, but not as a registry does; check the connection's URL")

    async def _exchange(self, root: Path, path: str, body: Any) -> tuple[int, bytes, str]:
        import aiohttp
        from yarl import URL

        try:
            url = URL(self.url.partition("+")[2])
            bare = url.with_user(None)
        except ValueError:
            raise WshError(
                "the schema registry's URL is not valid; write registry+https://host:port"
            ) from None
        trust = tls_context(root, self.ca_file) if self.ca_file else True
        place = f"the schema registry at {bare.origin()}"
        headers = {"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE}
        if user := self.user or url.user:
            login = f"{user}:{self.password or url.password or ''}"
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(self.timeout)) as client,
                client.request(
                    "POST" if body else "GET",
                    bare.joinpath(path, encoded=True),
                    json=body,
                    headers=headers,
                    ssl=trust,
                    allow_redirects=False,
                ) as response,
            ):
                return response.status, await response.read(), place
        except aiohttp.ClientConnectorCertificateError:
            raise WshError(f"{place} has a certificate that is not trusted; set `ca_file`") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise OutageError(f"{place} does not answer ({type(error).__name__})") from None


def _subject(name: str) -> str:
    return f"subjects/{quote(name, safe='')}"
