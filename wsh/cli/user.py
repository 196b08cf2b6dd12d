"""`wsh user`."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from runtime.errors import OutageError, UsageError
from runtime.repository.roles import Role
from wsh.cli.context import JsonOption, ProjectOption, print_json, printable, run_async, valid_project

if TYPE_CHECKING:
    from runtime.model.project import Project
    from runtime.repository.users import Grant, User, Users

T = TypeVar("T")

app = typer.Typer(help="Manage who may log in, and their roles.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(app, name="user")

NameArgument = Annotated[str, typer.Argument(help="The user's name. Case is ignored.")]
RoleOption = Annotated[Role, typer.Option(case_sensitive=False, help="The role to give.")]
FoldersOption = Annotated[
    list[str] | None,
    typer.Option("--folder", help="A folder; repeat for several. Without it, all folders."),
]
StdinOption = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]
DigestOption = Annotated[
    bool,
    typer.Option(
        "--digest", help="Also take this password hashed or as a digest, for which an encrypted copy is kept."
    ),
]


@app.command()
def add(
    name: NameArgument,
    role: RoleOption,
    folders: FoldersOption = None,
    password_stdin: StdinOption = False,
    digest: DigestOption = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a user."""
    from runtime.repository.users import MAX_NAME_LENGTH, User

    if not name or name != name.strip() or not name.isprintable():
        raise UsageError("a user's name must be printable, with no space at either end")
    if len(name.casefold()) > MAX_NAME_LENGTH:
        raise UsageError(f"a user's name may have up to {MAX_NAME_LENGTH} characters")
    if name.casefold().startswith("native/"):
        raise UsageError("leave 'Native/' out of the name; callers may still send it")
    checked = valid_project(project)
    user = User(name, _grants(checked, role, folders), *_new_password(password_stdin, digest))
    _report("Added", _change(checked, "add", lambda users: users.add(user)), as_json)


@app.command()
def grant(
    name: NameArgument,
    role: RoleOption,
    folders: FoldersOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a user a role, in place of the one given before for the same folder."""
    checked = valid_project(project)
    grants = _grants(checked, role, folders)
    _report("Changed", _change(checked, "grant", lambda users: users.grant(name, grants)), as_json)


@app.command()
def revoke(
    name: NameArgument,
    folders: FoldersOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take away a user's role in some folders, or all of the user's roles."""
    user = _change(valid_project(project), "revoke", lambda users: users.revoke(name, folders or []))
    _report("Changed", user, as_json)


@app.command("list")
def list_users(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """List the users and their roles."""
    users = _with_users(valid_project(project), lambda users: users.all())
    if as_json:
        print_json({"users": [_shown(user) for user in users]})
    else:
        lines = [f"{user.name}: {_roles(user)}" for user in users]
        typer.echo("\n".join(lines) or "No users. Add one with `wsh user add`.")


@app.command()
def password(
    name: NameArgument,
    password_stdin: StdinOption = False,
    digest: DigestOption = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change a user's password. Without --digest, only its text is taken from then on."""
    checked = valid_project(project)
    stored = _new_password(password_stdin, digest)
    user = _change(checked, "password", lambda users: users.set_password_hash(name, *stored))
    _report("Changed the password of", user, as_json)


@app.command()
def remove(name: NameArgument, project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Remove a user."""
    _report("Removed", _change(valid_project(project), "remove", lambda users: users.remove(name)), as_json)


@app.command("test")
def try_directory(
    name: NameArgument,
    password_stdin: StdinOption = False,
    no_password: Annotated[bool, typer.Option("--no-password", help="Only find the user and roles.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Try a user's login on each LDAP server, and say why it fails."""
    from wsh.hub.directory import Directory

    checked = valid_project(project)
    if not checked.file.ldap:
        raise UsageError("wsh.yaml has no `ldap`; add it, or choose the environment that has it with --env")
    directory = Directory(checked)
    text = None if no_password else _read_password(password_stdin, confirm=False)
    servers: list[dict[str, object]] = []
    lines = []
    for url in directory.settings.url:
        try:
            answer = directory.ask(url, name.casefold().removeprefix(directory.prefix), text)
        except OutageError as error:
            servers.append({"url": url, "error": str(error)})
            lines.append(str(error))
            continue
        user = directory.user_of(answer)
        found = {"error": answer.refusal} if answer.refusal else {"dn": answer.dn, "user": _shown(user)}
        servers.append({"url": url, **found, "missing_groups": answer.missing_groups})
        lines.append(f"{url}: {answer.refusal or f'{user.name} is {answer.dn}; {_roles(user)}'}")
        lines += [f"{url}: warning: there is no group {group}" for group in answer.missing_groups]
    if as_json:
        print_json({"servers": servers})
    else:
        typer.echo(printable("\n".join(lines)))
    raise typer.Exit(1 if any("error" in each for each in servers) else 0)


def _grants(project: "Project", role: Role, folders: list[str] | None) -> tuple["Grant", ...]:
    from runtime.model.problems import unknown
    from runtime.repository.users import Grant

    for folder in folders or []:
        if folder not in project.folders:
            raise UsageError(unknown("folder", folder, project.folders))
    return tuple(Grant(role, str(project.folders[each].name)) for each in folders or []) or (Grant(role),)


def _new_password(from_stdin: bool, digest: bool) -> tuple[str, str | None]:
    """Its hash and, for digests, its encrypted copy."""
    from wsh.hub.passwords import hash_password
    from wsh.hub.sealing import seal

    text = _read_password(from_stdin, confirm=True)
    password_hash = hash_password(text)
    return password_hash, seal(text, password_hash) if digest else None


def _read_password(from_stdin: bool, *, confirm: bool) -> str:
    if from_stdin:
        text = sys.stdin.read().removeprefix("\ufeff").rstrip("\r\n")
    else:
        text = typer.prompt("Password", hide_input=True, confirmation_prompt=confirm, err=True)
    if not text:
        raise UsageError("the password is empty; give one")
    if any(character < " " or "\ud800" <= character <= "\udfff" for character in text):
        raise UsageError("the password must be one line of UTF-8 text with no control characters")
    return text


def _change(project: "Project", command: str, action: Callable[["Users"], Awaitable["User"]]) -> "User":
    from runtime.repository.audit import Entry, audit, local_user

    user = _with_users(project, action)
    run_async(audit(project, Entry(local_user(), f"user {command}", f"{user.name} ({_roles(user)})")))
    return user


def _with_users(project: "Project", action: Callable[["Users"], Awaitable[T]]) -> T:
    from runtime.repository.users import Users

    async def run() -> T:
        users = await Users.open(project)
        try:
            return await action(users)
        finally:
            await users.close()

    return run_async(run())


def _shown(user: "User") -> dict[str, object]:
    return {
        "name": user.name,
        "roles": [{"role": each.role.value, "folder": each.folder} for each in user.grants],
        "digest": user.sealed_password is not None,
    }


def _roles(user: "User") -> str:
    roles = ", ".join(f"{each.role} in {each.folder or 'all folders'}" for each in user.grants) or "no role"
    return f"{roles}; digest enabled" if user.sealed_password else roles


def _report(action: str, user: "User", as_json: bool) -> None:
    if as_json:
        print_json({"user": _shown(user)})
    else:
        typer.echo(f"{action} user '{user.name}' ({_roles(user)}).")
