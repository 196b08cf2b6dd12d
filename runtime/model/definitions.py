"""The keys of `wsh.yaml` and of a folder's files."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, field_validator, model_validator

from runtime.errors import RowError
from runtime.expressions.datereading import date_reader
from runtime.model.actions import Commands, Email
from runtime.model.directories import Directories, directory_name
from runtime.model.options import Duration, Expression, Name, Options, PortType, Size, Unchecked
from runtime.model.partitions import Partitions
from runtime.model.problems import unknown
from runtime.model.tasks import Nested
from runtime.model.types import STRING

Semantics = Literal["native", "powercenter"]


def known_time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(unknown("time zone", name, available_timezones())) from None
    return name


def _date_format(text: str) -> str:
    try:
        date_reader(text)
    except RowError as error:
        raise ValueError(str(error)) from None
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not a code page such as utf-8, cp1252 or utf-16") from None
    return name


class ProjectFile(Options):
    name: Name
    """The repository's name. Stored stream positions are keyed by it."""
    description: str = ""
    semantics: Semantics = "native"
    """`powercenter` carries decimals as doubles, cuts long text and reads bad numbers as 0."""
    time_zone: Annotated[str, AfterValidator(known_time_zone)] = "UTC"
    """The zone of every datetime port. Zoned times are converted into it."""
    null_in_comparison: Literal["null", "high", "low"] = "null"
    """Whether a comparison with NULL gives NULL, or ranks it above or below every value."""
    repository: Unchecked = None
    """The URL of the database for users, runs and commits of file targets. Default: SQLite in `.wsh/`."""
    ldap: Unchecked = None
    """The directory that checks the passwords of users who are not in the repository."""
    keep_runs: Duration = 90 * 86400.0
    """How long an ended run and its log are kept. Each workflow's latest run always stays."""
    max_runs: int = Field(default=10, ge=1)
    """How many batch runs a hub executes at once. Others wait."""
    cluster: str | None = None
    """The address of the Dask scheduler that runs partitions. Empty: each session starts local processes."""
    staging: str | None = None
    """The directory through which a session and its partitions pass rows. Default: the temporary one."""
    connections: dict[Name, Unchecked] = Field(default_factory=dict)
    """By name: a URL, or `url` with the connector's options."""
    directories: dict[Annotated[str, AfterValidator(directory_name)], str] = Field(default_factory=dict)
    """Where `$PMRootDir`, `$PMSourceFileDir` and their kin are. Default: within the project."""
    allowed_directories: list[str] = Field(default_factory=list)
    """Where, besides the project, a parameter may point a file and a caller may name a parameter file."""
    parameter_file_encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    """The code page of parameter files."""

    def directories_at(self, root: Path) -> Directories:
        return Directories(root, self.directories, self.allowed_directories)


class Parameter(Options):
    shorthand = "type"

    type: PortType = STRING
    default: Name | None = None
    """The value when a run gives none. Without one, each run must give it."""
    fragment: Literal["expression", "sql"] | None = None
    """The value is part of an expression or of SQL. Otherwise it stays a value wherever it is used."""
    description: str = ""


class Variable(Options):
    shorthand = "type"

    type: PortType = STRING
    initial: Name | None = None
    """The start value until one is saved. Default: '', 0 or 1753-01-01."""
    aggregation: Literal["max", "min", "count"] = "max"
    """What is saved: the higher or the lower of the start and final values, or the count."""
    description: str = ""


class Mapplet(Options):
    description: str = ""
    parameters: dict[Name, Parameter] = Field(default_factory=dict)
    """By name, which begins with `$$`."""
    variables: dict[Name, Variable] = Field(default_factory=dict)
    """Parameters whose value is saved when a session commits, for its next run to start from."""
    steps: list[Unchecked] = Field(min_length=1)


class Mapping(Mapplet):
    semantics: Semantics | None = None
    """Overrides the project's."""
    load_order: list[Name] = Field(default_factory=list)
    """Targets. Their sources are read one after another in this order. Default: the order of the steps."""


class UserFunction(Options):
    """Called as `:UDF.name(…)`."""

    description: str = ""
    arguments: dict[Name, PortType] = Field(default_factory=dict)
    expr: Expression


class ErrorLog(Options):
    connection: Name | None = None
    """Writes the tables PMERR_DATA, PMERR_MSG, PMERR_SESS and PMERR_TRANS there, creating them if needed."""
    prefix: Annotated[str, Field(pattern=r"^\w*$")] = ""
    """Goes before those tables' names."""
    file: Name | None = None
    """Appends the same facts to one delimited file."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.connection is None) == (self.file is None) or (self.file and self.prefix):
            raise ValueError("set either `connection`, with an optional `prefix`, or `file`")
        return self


class CommitInterval(Options):
    shorthand = "every"

    every: int = Field(gt=0)
    """Rows."""
    of: Literal["source", "target"] = "source"
    """`target` looks after every so many source rows, and commits if any target has had as many."""


class SessionTask(Nested):
    kind = "session"

    session: Name
    """The mapping to run; `folder/mapping` for another folder's."""
    parameter_file: Name | None = None
    before: Commands | None = None
    """If these fail, so does the session, without running."""
    on_success: Commands | None = None
    on_failure: Commands | None = None
    success_email: Email | None = None
    failure_email: Email | None = None
    high_precision: bool = False
    """Keeps decimals exact under `semantics: powercenter`. Native decimals always are."""
    max_errors: Annotated[int, Field(ge=0)] | None = 0
    """How many row errors a batch may skip before it fails; `unlimited` for no limit."""
    overrides: dict[Name, Unchecked] = Field(default_factory=dict)
    """For each step named, keys that replace the mapping's. A mapplet's step is `instance.step`."""
    pushdown: Literal["none", "source", "target", "full"] = "none"
    """Which databases do a batch's work, where the result is the same. `wsh explain` shows their SQL."""
    partitions: Partitions | None = None
    """Splits a batch's work among Dask workers, with the same result: a count, or `count` and `points`."""
    memory: Size = 256 << 20
    """What each sorter, aggregator, joiner, dimension and lookup cache may hold before it spills to disk."""
    date_format: Annotated[str, AfterValidator(_date_format)] | None = None
    """For TO_CHAR, TO_DATE and IS_DATE without a format. Default: MM/DD/YYYY HH24:MI:SS.US."""
    tracing: Literal["terse", "normal", "verbose_init", "verbose_data"] = "normal"
    """`terse` leaves out row errors; `verbose_init` adds the plan; `verbose_data` adds each step's rows."""
    reject_files: Name | None = None
    """A directory, where a batch appends each target's rejected rows to TARGET.bad."""
    error_log: ErrorLog | None = None
    """Where a batch records each row error, also when it fails."""
    batch_size: int = Field(default=10_000, gt=0)
    """A stream closes a micro-batch at this many messages. 1 commits message by message."""
    flush_latency: Duration = 0.1
    """A stream closes a micro-batch this long after its first message."""
    commit: CommitInterval | None = None
    """Has a batch commit as it goes. After a failure, the next run goes on from the last commit."""
    idle_time: Duration | None = None
    """Ends a stream that has committed all that is readable and has seen nothing new for this long."""
    message_count: int | None = Field(default=None, gt=0)
    """Ends a stream after this many messages."""
    time_limit: Duration | None = None
    """Ends a stream this long after its start."""
    max_rejects: Annotated[int, Field(ge=0)] | None = 1000
    """Stops a stream once its latest rejects outnumber its good messages by more than this; or `unlimited`."""
    lease_timeout: Duration = 30
    """How long a worker that has gone silent keeps its stream."""
    remember_ids: Duration = 7 * 86400
    """How long the ids of a queue's messages are kept, to skip one that comes again."""
    stream_id: Name | None = None
    """Keys the stream's stored position. Default: folder/workflow/session."""

    @field_validator("max_errors", "max_rejects", mode="before")
    @classmethod
    def _unlimited(cls, value: Any) -> Any:
        return None if value == "unlimited" else 0 if value is None else value


class Prefixes(Options):
    """For clients that find elements by their prefix."""

    envelope: Annotated[str, Field(pattern=r"^[A-Za-z_][\w.-]*$")] = "n5"
    payload: Annotated[str, Field(pattern=r"^[A-Za-z_][\w.-]*$")] = "n"


class ServiceOptions(Options):
    name: Name | None = None
    """The service's name in its URL and its messages. Default: the workflow's name."""
    protected: bool = True
    """Callers must send a user name and password."""
    timeout: Duration = 60
    """A request not answered by then gets a fault. 0 for no limit."""
    visible: bool = True
    """Its WSDL and OpenAPI document are served."""
    runnable: bool = True
    """Its first request starts it. Otherwise it starts with the hub, and refuses requests until it runs."""
    max_concurrency: int | None = Field(default=None, gt=0, le=100)
    """How many copies of each operation may work at once, each with its own connections and caches. Default: 4,
    or 1 where requests can share a batch. A mapping with saved state has one."""
    rate: float | None = Field(default=None, gt=0)
    """Requests a second for each caller."""
    prefixes: Prefixes = Field(default_factory=Prefixes)
    remember_keys: Duration = 86400
    """How long the reply to a request with an idempotency key is kept."""


class FolderFile(Options):
    mappings: dict[Name, Unchecked] = Field(default_factory=dict)
    workflows: dict[Name, Unchecked] = Field(default_factory=dict)
    mapplets: dict[Name, Unchecked] = Field(default_factory=dict)
    functions: dict[Name, Unchecked] = Field(default_factory=dict)
    reusable: list[Unchecked] = Field(default_factory=list)
    """Steps that mappings take with `use:`."""
    worklets: dict[Name, Unchecked] = Field(default_factory=dict)
    tasks: list[Unchecked] = Field(default_factory=list)
    """Tasks that workflows take with `use:`."""
    configs: dict[Name, Unchecked] = Field(default_factory=dict)
    """Sets of session keys that sessions take with `config:`."""
    tables: dict[Name, Unchecked] = Field(default_factory=dict)
    """The `columns`, `key` and `required` columns of tables, for `wsh ddl` to create."""
