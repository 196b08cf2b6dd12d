"""Runs the pinned helm, kubectl and docker-compose, and reads what the chart renders."""

import functools
import os
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from scripts.services import Unavailable
from scripts.services.kubernetes import program

CHECKOUT = Path(__file__).resolve().parents[2]
CHART = CHECKOUT / "helm" / "wsh"
EVERYTHING = f"--values={Path(__file__).with_name('everything.yaml')}"


def tool(name, *args, env=None, input="", check=True):
    """It inherits no setting that could point it at the developer's own cluster."""
    try:
        command = [program(name), *map(str, args)]
    except Unavailable as reason:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(reason))
    env = {"KUBECONFIG": os.devnull} | (env or {})
    done = subprocess.run(command, env=env, input=input, capture_output=True, text=True, check=False)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


@functools.cache
def render(*options, release="bank"):
    """The objects by kind and component, as in `objects["Deployment", "hub"]`."""
    text = tool("helm", "template", release, CHART, *options).stdout
    return {
        (each["kind"], each["metadata"]["labels"].get("app.kubernetes.io/component")): each
        for each in YAML(typ="safe").load_all(text)
        if each
    }


def pod_templates(objects):
    return {
        role: each["spec"]["template"]
        for (kind, role), each in objects.items()
        if kind in ("Deployment", "Job")
    }
