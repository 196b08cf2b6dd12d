"""Projects with a plan `f/p`, whose tasks are given as the tables that they read and write."""

import json
from copy import copy
from dataclasses import replace

from runtime.model.loader import load_project
from runtime.model.problems import InvalidProjectError
from wsh.catalog import REGISTRY
from wsh.plans.built import find_plan

UNCOMPILED = copy(REGISTRY)
UNCOMPILED.sections = {key: replace(each, workflow=None) for key, each in REGISTRY.sections.items()}
CONNECTIONS = {"dwh": "sqlite:dwh.db", "east": "sqlite:east.db", "west": "sqlite:west.db"}


def located(table):
    connection, _, name = table.rpartition(":")
    return {"connection": connection or "dwh", "table": name}


def mapping(reads, writes, lookups=(), **keys):
    """A source for each table read, the first of which fills each table written."""
    steps = []
    for number, table in enumerate(reads):
        steps.append({"source": f"s{number}", **located(table), "columns": {"id": "integer"}})
    last = "s0"
    for number, table in enumerate(lookups):
        keys_ = {"match": {"id": "id"}, "returns": {f"found{number}": "integer"}}
        steps.append({"lookup": f"l{number}", "from": last, **located(table), **keys_})
        last = f"l{number}"
    for number, table in enumerate(writes):
        steps.append({"target": f"t{number}", "from": last, **located(table), "columns": ["id"]})
    return {"steps": steps, **keys}


class Design:
    def __init__(self, root):
        self.root = root
        self.connections = dict(CONNECTIONS)
        self.mappings, self.workflows, self.tasks = {}, {}, {}
        self.container = {"tasks": self.tasks, "tags": {"all": {"include_tasks": True}}}
        self.container["subject_areas"] = {"all": {"tags": "all"}}
        self.containers = {"c": self.container}
        self.sources = {"east": {"container": "c"}}

    def task(self, name, flow, phase="load_fact", lookups="", **keys):
        """`flow` is as in `a b > c`. The task is in the subject area `all`, unless `tags` says otherwise."""
        reads, writes = (each.split() for each in flow.split(">"))
        self.mappings[name] = mapping(reads, writes, lookups.split())
        self.tasks[name] = {"phase": phase, "workflow": f"wf_{name}", "tags": ["all"], **keys}

    def two_sources(self):
        self.sources = {
            name: {"container": "c", "priority": priority, "connections": {"oltp": name}}
            for name, priority in (("east", 2), ("west", 1))
        }

    def write(self):
        workflows = {f"wf_{name}": {"tasks": [{"session": name}]} for name in self.mappings}
        files = {
            "wsh.yaml": {"name": "test", "connections": self.connections},
            "f/loads.yaml": {"mappings": self.mappings, "workflows": workflows | self.workflows},
            "f/plan.yaml": {"containers": self.containers, "plans": {"p": {"sources": self.sources}}},
        }
        (self.root / "f").mkdir(exist_ok=True)
        for name, content in files.items():
            (self.root / name).write_text(json.dumps(content))

    def build(self):
        self.write()
        project = load_project(self.root, UNCOMPILED)
        project.problems.raise_any()
        return find_plan(project, "p")

    def built(self):
        return {each.name: each for each in self.build().tasks}

    def order(self):
        return {each.name: sorted(edge.task for edge in each.after) for each in self.build().tasks}

    def problem(self):
        try:
            self.build()
        except InvalidProjectError as error:
            return str(error)
        raise AssertionError("the plan was built")
