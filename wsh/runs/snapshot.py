"""Hands a loaded project to a run's process, which so runs what the hub serves and not what is on disk."""

import pickle
from dataclasses import replace
from typing import BinaryIO

from runtime.model.project import Project
from runtime.registry import Registry


def pack(project: Project) -> bytes:
    return pickle.dumps(replace(project, registry=None))  # type: ignore[arg-type]


def unpack(pipe: BinaryIO, registry: Registry) -> Project:
    project: Project = pickle.load(pipe)
    return replace(project, registry=registry)
