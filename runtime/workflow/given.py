"""Gathers a run's parameters from its call and its files."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel

from runtime.engine.given_values import Given
from runtime.errors import UsageError
from runtime.model.definitions import SessionTask
from runtime.model.directories import REFERENCE, ROOT
from runtime.model.names import Names
from runtime.model.problems import unknown
from runtime.model.project import FolderWorkflow, Project
from runtime.model.tasks import Use
from runtime.model.workflows import Enclosing, WorkflowTask
from runtime.workflow import parameter_files
from runtime.workflow.environments import overlay_sections
from runtime.workflow.parameter_files import MissingParameterFileError, Sections
from runtime.workflow.planning import Occasion, built_in_texts, plan_session
from runtime.workflow.records import RunRequest


def confined_path(project: Project, written: str, text_of: Callable[[str], str | None]) -> Path:
    """The file that a task names, with its parameters filled in. Raises UsageError."""
    return project.file.directories_at(project.root).path(written, text_of)


class RunParameters:
    def __init__(self, project: Project, workflow: FolderWorkflow, request: RunRequest) -> None:
        """Raises MissingParameterFileError or UsageError."""
        self._project = project
        self._workflow = workflow
        self._request = request
        self._directories = project.file.directories_at(project.root)
        self._tasks = Names((each.task_name, each) for each in workflow.definition.all_tasks())
        self._has_own_file = bool(request.parameter_file) or request.parameter_text is not None
        if request.arguments and self._has_own_file:
            raise UsageError("the call has both a list of parameters and a parameter file; give only one")
        self._sources = [self._listed()]
        if request.parameter_text is not None:
            text, name = request.parameter_text, "sent by the caller"
            self._sources.append(parameter_files.parse(text, name, trusted=request.trusted))
        if request.parameter_file:
            path = self._directories.named_by_caller(request.parameter_file, "parameter file")
            self._sources.append(self._read(path))
        definition = workflow.definition
        self._overlay = overlay_sections(project, workflow)
        self._sources.append(self._overlay)
        if written := Names(definition.instances.items()).get(request.instance):
            self._sources.insert(-1, self._defined_file(written, self.given("")))
        if definition.parameter_file:
            self._sources.append(self._defined_file(definition.parameter_file, self.given("")))
        self.given("")

    def given(
        self, path: str, session: SessionTask | None = None, passed: Names[Given] | None = None
    ) -> Names[str]:
        """For the workflow, whose path is empty, or for a task.

        A session's or a used workflow's file is read only now, since an earlier task may have written it.
        """
        headings = self._headings(self._workflow, path, session)
        sources = [Names([(parameter_files.WHOLE_RUN, passed)])] if passed else []
        sources += self._sources
        overlay = self._overlay
        for use in self._uses(path):
            used = self._project.workflow(use.workflow)
            headings += self._headings(used, path, session, use.task)
            if self._project.overlay_parameters:
                before, overlay = overlay, _joined(overlay, overlay_sections(self._project, used), headings)
                sources = [overlay if each is before else each for each in sources]
            if written := used.definition.parameter_file:
                sources.append(self._defined_file(written, self._values(sources, headings), None, used))
        values = self._values(sources, headings)
        if session and session.parameter_file:
            own = self._defined_file(session.parameter_file, values, session, self.owner(path))
            values = self._values([*sources, own], headings)
        return values

    def owner(self, path: str) -> FolderWorkflow:
        """The workflow that a task is written in, or that a `workflow` task runs."""
        uses = self._uses(path)
        return self._project.workflow(uses[-1].workflow) if uses else self._workflow

    def _uses(self, path: str) -> tuple[Use, ...]:
        task = self._tasks.get(path)
        if isinstance(task, WorkflowTask):
            return (*task.uses, Use(path, task.workflow_path))
        return task.uses if task else ()

    def _values(self, sources: list[Sections], headings: list[str]) -> Names[str]:
        values: Names[Given] = Names()
        for source in sources:
            settled = values.copy()
            for name, value in parameter_files.values(source, headings, self._project.name):
                # `$$X` in the call also beats `mapplet.$$X` in a file.
                if name.rpartition(".")[2] not in settled:
                    values.setdefault(name, value)
        for name, text in self._directories.overridden(values).items():
            setter = values.get(name) or values.get(ROOT)
            if not setter or text == self._directories.configured[name]:
                values[name] = Given(text, "wsh.yaml", trusted=True)
            else:
                values[name] = Given(text, setter.origin, trusted=setter.trusted)
        return Names(values.items())

    def _headings(
        self, workflow: FolderWorkflow, path: str, session: SessionTask | None, use: str = ""
    ) -> list[str]:
        """Narrowest first. `use` is the task that runs `workflow`, if it is not the run's own."""
        folder, task = workflow.folder.name, session or self._tasks.get(path)
        within = f"{use}." if use else ""
        path = path[len(within) :]
        parts = path.split(".") if path else []
        worklets = parts if isinstance(task, Enclosing) else parts[:-1]
        around = parameter_files.workflow_headings(folder, workflow.name, worklets)
        if not isinstance(task, SessionTask):
            return around
        name = task.own_name
        own = [f"{around[0]}.ST:{name}", f"{around[-1]}.ST:{path}"]
        if within + name not in self._tasks:  # Or the heading is that of a namesake outside the worklet.
            own.append(f"{around[-1]}.ST:{name}")
        return [*own, f"{folder}.{name}", name, *around]

    def _defined_file(
        self,
        written: str,
        values: Names[str],
        session: SessionTask | None = None,
        used: FolderWorkflow | None = None,
    ) -> Sections:
        workflow = used or self._workflow
        occasion = Occasion(instance=self._request.instance)
        texts = built_in_texts(self._project, workflow, session, occasion)
        variables = workflow.definition.variables
        initial = [(name, each.initial) for name, each in variables.items() if each.initial is not None]
        known = Names[str]([*initial, *values.items(), *texts.items()])
        try:
            return self._read(self._directories.path(written, known.get))
        except MissingParameterFileError:
            if self._has_own_file:  # The caller's file stands in for it.
                return Names()
            raise

    def _read(self, path: Path) -> Sections:
        root, trusted = self._project.root, self._request.trusted or self._directories.allows(path)
        shown = str(path.relative_to(root) if path.is_relative_to(root) else path)
        return parameter_files.read(path, shown, self._project.file.parameter_file_encoding, trusted=trusted)

    def _listed(self) -> Sections:
        sections: Sections = Names()
        known = self._known() if self._request.arguments else Names[None]()
        for written, value, scope in self._request.arguments:
            mapplet, dot, bare = written.rpartition(".")
            spellings = [written, *(f"{mapplet}{dot}{signs}{bare.lstrip('$')}" for signs in ("$$", "$"))]
            name = next((each for each in spellings if each in known), None)
            if name is None and not scope:
                hint = " (a shell expands $$ unless it is in single quotes)" if bare[:1].isdigit() else ""
                meant = written if bare.startswith("$") else spellings[1]
                offered = [each for each in known if each[:3] != "$PM" or meant[:3].upper() == "$PM"]
                raise UsageError(unknown("parameter", meant, offered) + hint)
            null = bool(scope or value) and parameter_files.is_null(value)
            given = Given(value, "the call", trusted=self._request.trusted, null=null, in_file=bool(scope))
            sections.setdefault(scope.strip("[] "), Names()).setdefault(name or written, given)
        return sections

    def _known(self) -> Names[None]:
        """What the workflow declares or uses, and a caller may set."""
        definition = self._workflow.definition
        names = [*self._directories.configured, *definition.variables]
        names += [name for text in _texts(definition) for name in REFERENCE.findall(text)]
        for task in self._tasks.values():
            if isinstance(task, Enclosing):
                names += task.body.variables
                names += [name for text in _texts(task.body) for name in REFERENCE.findall(text)]
            elif isinstance(task, SessionTask):
                names += plan_session(self._project, self._workflow, task, Occasion()).parameters
        fixed = built_in_texts(self._project, self._workflow, None, Occasion())
        return Names((name, None) for name in names if name not in fixed)


def _joined(outer: Sections, inner: Sections, headings: list[str]) -> Sections:
    """Of two folders' values, the inner workflow's count."""
    return Names(
        (heading, Names([*outer.get(heading, Names()).items(), *inner.get(heading, Names()).items()]))
        for heading in (*headings, "Global", parameter_files.WHOLE_RUN)
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, BaseModel):
        yield from _texts([each for key, each in value if key != "description"])
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
