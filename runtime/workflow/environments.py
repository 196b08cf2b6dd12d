"""What an environment's overlay gives a run."""

from runtime.engine.parameters import Preset
from runtime.model.document import expand
from runtime.model.names import Names
from runtime.model.overlays import OverlayParameter
from runtime.model.project import FolderWorkflow, Project
from runtime.workflow.parameter_files import WHOLE_RUN, Sections, is_null


def overlay_sections(project: Project, workflow: FolderWorkflow) -> Sections:
    """The overlay's parameters for one workflow, under a parameter file's headings."""
    folder, own = workflow.folder.name, f"{workflow.folder.name}.WF:{workflow.name}"
    headings = Names([("", WHOLE_RUN), (folder, "Global"), (workflow.path, own)])
    for task in workflow.definition.sessions:
        headings[f"{workflow.path}/{task.task_name}"] = f"{own}.ST:{task.task_name}"
    sections: Sections = Names()
    for each in project.overlay_parameters:
        if each.scope in headings:
            sections.setdefault(headings[each.scope], Names())[str(each.name)] = preset(each)
    return sections


def preset(parameter: OverlayParameter) -> Preset:
    """Raises UnsetVariableError."""
    text, place = expand(parameter.value) or "", parameter.name.place
    return Preset(text, f"{place.file}:{place.line}", trusted=True, null=is_null(text), in_file=True)
