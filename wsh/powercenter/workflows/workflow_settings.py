"""What a workflow has and a worklet has not: schedule, concurrency and suspension."""

from wsdl.markup import Element
from wsh.powercenter.library import Library, attributes
from wsh.powercenter.workflows.actions import email
from wsh.powercenter.workflows.bodies import Body
from wsh.powercenter.workflows.schedules import schedule
from wsh.powercenter.workflows.values import Yaml, parameter_file, yes


def workflow_keys(library: Library, body: Body, relocate: bool) -> Yaml:
    workflow = body.definition.element
    settings = attributes(workflow)
    keys = parameter_file(settings.get("Parameter Filename"), relocate, body.notes)
    if yes(workflow.get("ISSERVICE")):
        body.notes.approximate("it is a web service, and no session reads a service's input; add `service`")
    keys |= _schedule(library, body)
    if yes(settings.get("Allow concurrent run with same run instance name")):
        keys["concurrent"] = "always"
    elif yes(settings.get("Allow concurrent run with unique run instance name")):
        keys["concurrent"] = "by_instance"
    if instances := _instances(body, relocate):
        keys["instances"] = instances
    if yes(workflow.get("SUSPEND_ON_ERROR")):
        keys |= {"suspend_on_error": True} | _suspension_email(library, body, settings)
    return keys


def _named(library: Library, body: Body, tag: str, name: str) -> Element | None:
    """The workflow's own, or else its folder's."""
    for each in body.definition.element.iterchildren(tag):
        if not name or each.get("NAME", "").casefold() == name.casefold():
            return each
    if shared := library.find(body.definition.folder, tag, name):
        return shared.element
    if name:
        body.notes.approximate(f"the {tag.lower()} '{name}' is in no export; import that too")
    return None


def _schedule(library: Library, body: Body) -> Yaml:
    scheduler = _named(library, body, "SCHEDULER", body.definition.element.get("SCHEDULERNAME", ""))
    keys = None if scheduler is None else schedule(scheduler, body.notes)
    return {"schedule": keys} if keys else {}


def _instances(body: Body, relocate: bool) -> Yaml:
    instances = {}
    for each in body.definition.element.iterchildren("*"):
        if "RUNINSTANCE" in str(each.tag) and (name := each.get("NAME")):
            file = next((value for key, value in each.items() if "PARAM" in str(key)), "")
            instances[name] = parameter_file(file, relocate, body.notes).get("parameter_file")
    return instances


def _suspension_email(library: Library, body: Body, settings: dict[str, str]) -> Yaml:
    name = body.definition.element.get("SUSPENSION_EMAIL") or settings.get("Suspension Email")
    task = _named(library, body, "TASK", name) if name else None
    keys = None if task is None else email(task, body.notes)
    return {"suspension_email": keys} if keys else {}
