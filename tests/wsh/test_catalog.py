from pkgutil import resolve_name

import pytest

from wsh.catalog import REGISTRY
from wsh.catalog.steps import DEFAULT_FORMAT, STEPS


@pytest.mark.parametrize("kind", STEPS)
def test_a_step_is_listed_as_it_declares_itself(kind):
    for listed in STEPS[kind]:
        step = resolve_name(listed.path)
        assert step.kind == kind
        assert step.selectors == tuple(listed.selectors.split())
        assert step.formats == tuple(listed.formats.split())
        assert step.default_format == (DEFAULT_FORMAT in step.formats)


def test_a_connector_is_listed_under_each_of_its_schemes():
    declared = {scheme: each for each in REGISTRY.connectors.values() for scheme in each.schemes}
    assert dict(REGISTRY.connectors) == declared


def test_a_section_is_listed_under_its_key():
    assert [each.key for each in REGISTRY.sections.values()] == list(REGISTRY.sections)
