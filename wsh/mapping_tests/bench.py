"""Plans a test's mapping, and checks the test's names and values against that plan."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from connectors.sql.dimension.cache import DimensionCache
from connectors.sql.dimension.step import Dimension
from connectors.sql.writer import BY_ROW_TYPE
from runtime.contracts.rows import Row
from runtime.errors import RowError, UsageError
from runtime.model.directories import SESSION_PARAMETER
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, InvalidProjectError, Problems, unknown
from runtime.model.project import Project, full_path
from runtime.model.types import DECIMAL, STRING, DataType, Kind
from runtime.workflow.given import RunParameters
from runtime.workflow.planning import Occasion, check_mapping, plan_session
from runtime.workflow.records import Argument, RunRequest
from wsh.debugging.planning import session_of
from wsh.mapping_tests.dimensions import table_columns
from wsh.mapping_tests.files import MappingTest, WrittenRow, WrittenRows
from wsh.mapping_tests.stand_ins import Inlet, Outlet, ProjectUnderTest, registry_for_tests
from wsh.mapping_tests.values import ACTION, check_columns, parsed, typed_row

_FLAGS = Names([("insert", 0), ("update", 1), ("delete", 2)])


@dataclass
class Expected:
    """One target's rows, in the columns that the test names."""

    target: Text
    columns: list[tuple[str, DataType]]
    rows: list[Row]


class Bench:
    """A test that is ready to run, once. Making it raises InvalidProjectError."""

    def __init__(self, project: Project, test: MappingTest, scratch: Path) -> None:
        self.case, self._problems = test.case, Problems()
        self.inputs: dict[str, list[Row | str]] = {}
        """By source. In place of a row that cannot be read stands the cause."""
        self.tables: dict[str, tuple[dict[str, DataType], list[Row]]] = {}
        """Of dimensions."""
        self._plan(project, test, scratch)
        self._feed_sources()
        self._fill_lookups()
        named = self._known("target", test.case.expect, self.project.outlets)
        self.expected = [self._expected(name, rows) for name, rows in named.items()]
        steps = Names(self.plan.places.items())
        for reject in test.case.rejects:
            if reject.step is not None and reject.step not in steps:
                self._problems.add(reject.step.place, unknown("step", reject.step, steps))
        if not (test.case.expect or test.case.rejects or test.case.aborts):
            self._problems.add(
                test.name.place, "this test checks nothing; add `expect`, `rejects` or `aborts`"
            )
        self._problems.raise_any()

    def _plan(self, real: Project, test: MappingTest, scratch: Path) -> None:
        try:
            mapping = real.mapping(test.mapping)
        except InvalidProjectError as error:
            raise InvalidProjectError([*error.problems, *real.problems]) from None
        declared = Names((name, None) for name in check_mapping(real, mapping, Problems()).parameters)
        for name in test.case.parameters:
            if name not in declared and f"$${name}" not in declared and not SESSION_PARAMETER.fullmatch(name):
                self._problems.add(name.place, unknown("parameter", name, declared))
        self._problems.raise_any()
        # Shared sequences draw from the repository.
        file = real.file.model_copy(update={"repository": Text(f"sqlite:{scratch / 'repository.db'}")})
        self.project = ProjectUnderTest(
            real.root, file, real.folders, registry_for_tests(real.registry), Problems()
        )
        self.workflow, task = session_of(real, full_path(test.mapping))
        unset = dict.fromkeys(["reject_files", "error_log", "partitions"])
        self.task = task.model_copy(update={**unset, "tracing": "terse"})
        arguments = tuple(Argument(str(name), str(value)) for name, value in test.case.parameters.items())
        try:
            run = RunParameters(real, self.workflow, RunRequest(arguments=arguments, trusted=True))
            occasion = Occasion(run.given(task.task_name, task))
            self.plan = plan_session(self.project, self.workflow, self.task, occasion)
        except UsageError as error:
            message = str(error).partition("; pass --param")
            remedy = "; set it under `parameters`" if message[1] else ""
            raise DefinitionError(test.name.place, message[0] + remedy) from None

    def _known(
        self, what: str, written: dict[Text, WrittenRows], known: Iterable[str]
    ) -> dict[Text, WrittenRows]:
        names, seen = Names((each, None) for each in known), Names[None]()
        for name in written:
            if name not in names:
                self._problems.add(name.place, unknown(what, name, names))
            elif name in seen:
                self._problems.add(name.place, f"'{name}' is set twice, since names ignore case; keep one")
            seen[name] = None
        return {name: rows for name, rows in written.items() if name in names}

    def _feed_sources(self) -> None:
        inlets = self.project.inlets
        given = Names(self._known("source", self.case.sources, inlets).items())
        for name, inlet in inlets.items():
            # A group with no columns stands for the request as a whole.
            rows = given.get(name, [] if inlet.columns else [{}])
            self.inputs.setdefault(inlet.step, []).extend(self._source_row(inlet, row) for row in rows)

    def _source_row(self, inlet: Inlet, row: WrittenRow) -> Row | str:
        check_columns(row, inlet.columns | ({ACTION: STRING} if inlet.flagged else {}), self._problems)
        written, values = Names(row.items()), []
        for name, type_ in inlet.columns.items():
            try:
                values.append(parsed(written.get(name), type_, self.plan.settings))
            except RowError as error:
                return f"{name}: {error}"
        if (action := written.get(ACTION)) and inlet.flagged and action not in _FLAGS:
            self._problems.add(action.place, unknown("action", action, _FLAGS))
        return inlet.group, (*values, _FLAGS.get(action or "", 0))

    def _fill_lookups(self) -> None:
        lookups = self.project.lookups
        caches = Names((each.step, each) for each in self.plan.resources if isinstance(each, DimensionCache))
        given = Names(self._known("lookup", self.case.lookups, [*lookups, *caches]).items())
        for name, lookup in lookups.items():
            # Unrounded, as in a real source, so that 7.5 never matches 8.
            columns = [(str(n), DECIMAL if each.kind is Kind.INTEGER else each) for n, each in lookup.columns]
            lookup.rows = self._rows(given.get(name, []), columns)
        for output in self.plan.outputs:
            if isinstance(step := output.step, Dimension):
                cache = caches[step.name]
                types = table_columns(step, cache)
                cache.layout = replace(cache.layout, table=f"dimension_{len(self.tables)}")
                self.tables[cache.layout.table] = (
                    types,
                    self._rows(given.get(step.name, []), [*types.items()]),
                )
                node = next(each for each in self.plan.targets if each.step == step.name)
                self.project.outlets[str(step.name)] = Outlet(node, types, BY_ROW_TYPE)

    def _rows(self, rows: WrittenRows, columns: list[tuple[str, DataType]]) -> list[Row]:
        for row in rows:
            check_columns(row, dict(columns), self._problems)
        return [typed_row(row, columns, self.plan.settings, self._problems) for row in rows]

    def _expected(self, target: Text, rows: WrittenRows) -> Expected:
        outlet = self.project.outlets[target]
        every = outlet.columns | ({} if outlet.actions is None else {ACTION: STRING})
        named = Names((name, None) for row in rows for name in row)
        for row in rows:
            check_columns(row, every, self._problems)
        columns = [(name, each) for name, each in every.items() if name in named or not named]
        typed = [typed_row(row, columns, self.plan.settings, self._problems) for row in rows]
        return Expected(target, columns, typed)
