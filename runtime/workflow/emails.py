"""Email tasks, and the emails after a session or on a suspension."""

import asyncio
import mimetypes
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from runtime.contracts.mail import MailServer, addresses
from runtime.engine.session import Summary
from runtime.errors import WshError
from runtime.model.actions import Email
from runtime.model.document import Text
from runtime.model.problems import DefinitionError, InvalidProjectError, Problems, unknown
from runtime.model.project import Project
from runtime.shell_quoting import REFERENCE
from runtime.workflow.context import TaskContext
from runtime.workflow.given import confined_path
from runtime.workflow.references import resolve_reference

if TYPE_CHECKING:
    from email.message import EmailMessage

MAX_ATTACHED = 25 << 20
"""In bytes, of all of an email's files."""

_TOKEN = re.compile(rf"%a<(?P<file>[^<>\n]+)>|%(?P<letter>[sebcilrtmndwvg%])|{REFERENCE.pattern}")


def check_email(email: Email, project: Project, problems: Problems) -> None:
    try:
        _server(email, project)
    except InvalidProjectError as error:
        # What is wrong with a connection itself is reported once, for the connection.
        problems.extend(each for each in error.problems if each.place.file != project.file.place.file)
    for written in email.to:
        if "$" not in written:
            try:
                addresses(written)
            except ValueError as error:
                problems.add(written.place, str(error))


async def send_email(email: Email, context: TaskContext) -> None:
    """Raises WshError."""
    if context.rehearsal:
        context.rehearsal.skip(f"the email at {email.place}")
        return
    server, draft = _server(email, context.project), _Draft(email, context)
    message = await asyncio.to_thread(draft.message)
    try:
        await server.send(message, [each.addr_spec for each in draft.recipients], context.project.root)
    except WshError as error:
        raise WshError(f"{email.place}: {error}") from None
    context.log.info("email sent", recipients=len(draft.recipients))


def _server(email: Email, project: Project) -> MailServer:
    if name := email.connection:
        if name not in project.connections:
            raise DefinitionError(name.place, unknown("connection", name, project.connections))
        if not isinstance(named := project.connector(name), MailServer):
            raise DefinitionError(name.place, f"connection '{name}' sends no email; use smtp: or smtps:")
        return named
    servers, unreadable = [], []
    for each in project.connections:
        try:
            if isinstance(connector := project.connector(each), MailServer):
                servers.append(connector)
        except InvalidProjectError as error:
            unreadable += error.problems
    if len(servers) == 1:
        return servers[0]
    if servers:
        raise DefinitionError(email.place, "several connections send email; name one under `connection`")
    if unreadable:
        raise InvalidProjectError(unreadable)
    raise DefinitionError(email.place, "no connection sends email; add an smtp:// one to wsh.yaml")


class _Draft:
    """Fills in variables in one pass, so that nothing in a value is expanded."""

    def __init__(self, email: Email, context: TaskContext) -> None:
        self._context = context
        self._facts = _facts(context)
        self._files: dict[Path, None] = {}
        self._attaches_log = False
        try:
            listed = [each for written in email.to for each in addresses(self._filled(written, REFERENCE))]
        except ValueError as error:
            raise WshError(f"{email.to[0].place}: {error}") from None
        if not listed:
            raise WshError(f"{email.to[0].place}: `to` is empty; give it an address")
        self.recipients = list({each.addr_spec: each for each in listed}.values())
        self._subject = " ".join(self._filled(email.subject).split())
        self._text = self._filled(email.text) if email.text else ""

    def message(self) -> "EmailMessage":
        from email.header import Header
        from email.message import EmailMessage
        from email.policy import SMTP

        message = EmailMessage(SMTP.clone(cte_type="7bit", refold_source="none"))
        message["To"], message["Date"] = self.recipients, datetime.now(self._context.project.time_zone)
        # Set raw, because the usual way decodes =?…?= in a value, line ends included.
        plain = self._subject.isascii() and self._subject.isprintable() and "=?" not in self._subject
        subject = Header(self._subject, "us-ascii" if plain else "utf-8", header_name="Subject")
        message.set_raw("Subject", subject.encode())
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(self._text)
        room = MAX_ATTACHED
        for path in self._files:
            try:
                with path.open("rb") as file:
                    content = file.read(room + 1)
            except OSError as error:
                raise WshError(f"cannot attach {path}: {error.strerror}; check the name in %a<…>") from None
            if (room := room - len(content)) < 0:
                raise WshError(f"with {path.name} the attachments pass {MAX_ATTACHED >> 20} MB; attach less")
            kind, packing = mimetypes.guess_type(path.name)
            main, sub = (kind if kind and not packing else "application/octet-stream").split("/")
            message.add_attachment(content, main, sub, filename=re.sub(r"\s|=\?", " ", path.name))
        if self._attaches_log:
            message.add_attachment(self._report(), filename=f"{self._facts['s']}.log")
        return message

    def _report(self) -> str:
        labels = {"s": "Task", "m": "Mapping", "b": "Started", "c": "Ended", "e": "Status", "t": "Rows"}
        lines = [f"{label}: {self._facts[letter]}" for letter, label in labels.items()]
        task = self._context.task
        return "\n".join(lines + [f"Error: {each}" for each in (task.first_error, task.error) if each])

    def _filled(self, written: Text, tokens: re.Pattern[str] = _TOKEN) -> str:
        try:
            return tokens.sub(self._replacement, written)
        except WshError as error:
            raise WshError(f"{written.place}: {error}") from None

    def _replacement(self, found: re.Match[str]) -> str:
        if found[0].startswith("$"):
            value, length = resolve_reference(self._context, found[0]) or ("", 0)
            return value + found[0][length:]
        if found["file"]:
            self._files[confined_path(self._context.project, found["file"], self._context.text_of)] = None
        elif found["letter"] == "g":
            self._attaches_log = True
        return self._facts.get(found["letter"], "")


def _facts(context: TaskContext) -> dict[str, str]:
    """By the letters of PowerCenter's email variables."""
    task, project = context.task, context.project
    summary, ended = task.summary or Summary(), task.ended or datetime.now(UTC)
    rows = [f"{name}: {count} read" for name, count in summary.read.items()]
    rows += [
        f"{name}: {summary.written[name]} written, {summary.refused[name]} refused"
        for name in summary.written | summary.refused
    ]
    return {
        "s": task.path or context.workflow.name,
        "e": task.status.value,
        "b": f"{task.started.astimezone(project.time_zone):%Y-%m-%d %H:%M:%S %Z}",
        "c": f"{ended.astimezone(project.time_zone):%Y-%m-%d %H:%M:%S %Z}",
        "i": str(timedelta(seconds=round((ended - task.started).total_seconds()))),
        "l": str(summary.written.total()),
        "r": str(summary.rejected),
        "t": "\n".join(rows),
        "m": task.mapping,
        "n": context.workflow.folder.name,
        "d": project.name,
        "w": context.workflow.name,
        "v": context.text_of("$PMIntegrationServiceName") or project.name,
        "%": "%",
    }
