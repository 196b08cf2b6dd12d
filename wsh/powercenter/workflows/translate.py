"""A whole library as the YAML of its folders."""

from contextlib import suppress

from wsh.powercenter.library import Definition, Library
from wsh.powercenter.mappings.layers import Layers
from wsh.powercenter.notes import Notes, RefusalError
from wsh.powercenter.workflows.bodies import Bodies, Body
from wsh.powercenter.workflows.mapping_set import MappingSet
from wsh.powercenter.workflows.session_settings import session_keys
from wsh.powercenter.workflows.translated import Entry, Translated
from wsh.powercenter.workflows.values import Yaml, described, no
from wsh.powercenter.workflows.workflow_settings import workflow_keys


def translate_all(library: Library, relocate: bool) -> Translated:
    translated = Translated()
    mappings = MappingSet(library, translated)
    bodies = Bodies(library, mappings, translated, relocate)
    for definition in library.each("WORKFLOW"):
        body = Body(definition, definition.name, Notes())
        tasks = bodies.yaml(body)
        if no(definition.element.get("ISENABLED")):
            body.notes.approximate(
                "it was disabled, and here it can be started; remove it if it must not run"
            )
        yaml = described(definition.element) | workflow_keys(library, body, relocate) | tasks
        translated.add(Entry("workflow", definition.folder, definition.name, body.notes, "workflows", yaml))
    for definition in library.each("WORKLET"):
        bodies.worklet(definition)
    for definition in library.each("SESSION"):
        if definition.element not in bodies.sessions_run:
            body = Body(definition, definition.name, Notes())
            task, _ = bodies.session(body, definition, None)
            if "session" in task:
                _add_workflow(translated, body, task | described(definition.element))
    for definition in library.each("MAPPING"):
        if not translated.find("mapping", definition.folder, definition.name):
            with suppress(RefusalError):  # The mapping's entry says why.
                _run_alone(definition, mappings, translated, relocate)
    _report_unused(library, translated)
    return translated


def _run_alone(definition: Definition, mappings: MappingSet, translated: Translated, relocate: bool) -> None:
    body, notes = Body(definition, definition.name, Notes()), Notes()
    use = mappings.use(definition, Layers(relocate=relocate), definition.name, notes)
    task = {"session": use.name} | session_keys({}, use, notes)
    body.take("session", use.name, notes)
    _add_workflow(translated, body, task)


def _add_workflow(translated: Translated, body: Body, task: Yaml) -> None:
    """For a mapping or a session that no workflow runs."""
    folder, name = body.definition.folder, body.name
    while translated.find("workflow", folder, name):
        name += "_alone"
    translated.add(Entry("workflow", folder, name, body.notes, "workflows", {"tasks": [task]}))


def _report_unused(library: Library, translated: Translated) -> None:
    for definition in library.each("MAPPLET"):
        if not translated.find("mapplet", definition.folder, definition.name):
            notes = Notes(["no imported mapping uses it, so it is not written; import one that does"])
            translated.add(Entry("mapplet", definition.folder, definition.name, notes))
