import pytest

from runtime.errors import UsageError
from runtime.model.document import parse
from tests.projects import Scratch
from wsh.deployment.declared import unused_entries
from wsh.deployment.install import install_bundle
from wsh.deployment.pack import pack

LOADS = """
mappings:
  m:
    steps:
      - {source: s, connection: oltp, table: orders, columns: {id: integer}}
      - {target: t, connection: dwh, table: sales, columns: [id]}
workflows:
  wf_sales: {tasks: [{session: m}]}
"""
DESIGN = """
containers:
  base:
    tables: {sales: {type: fact, connection: dwh, columns: {id: integer}}}
    tasks: {load_sales: {phase: load_fact, folder: logical, workflow: wf_sales}}
    subject_areas: {sales: {facts: [sales]}}
  retail: {references: base}
  spare: {}
plans:
  nightly:
    sources: {east: {container: retail, folders: {logical: loads}, connections: {oltp: east}}}
topics:
  idle: {}
"""


@pytest.fixture
def project(scratch):
    scratch.write("wsh.yaml", "name: test\nconnections: {dwh: 'sqlite:dwh.db', east: 'sqlite:east.db'}\n")
    scratch.write("loads/m.yaml", LOADS)
    scratch.write("f/design.yaml", DESIGN)
    return scratch.load()


def test_a_plan_is_packed_with_its_containers_and_their_workflows(project, tmp_path_factory):
    bundle, other = pack(project, ["f/nightly"]), Scratch(tmp_path_factory.mktemp("other"))
    assert list(parse(bundle.texts["f/design.yaml"], "")["containers"]) == ["base", "retail"]
    assert list(bundle.manifest.connections) == ["dwh", "east"]
    (path := other.root / "pack.zip").write_bytes(bundle.archive())
    install_bundle(path, other.root, None)
    assert other.load().workflow("f/nightly").definition.sessions
    other.write("loads/m.yaml", LOADS.replace("orders", "returns"))
    with pytest.raises(UsageError, match="replace or reuse"):
        install_bundle(path, other.root, "rename")


def test_entries_that_nothing_names_get_a_warning(project):
    assert [str(each) for each in unused_entries(project)] == [
        "f/design.yaml:7:3: nothing uses container 'spare'; use it or remove it",
        "f/design.yaml:12:3: nothing uses topic 'idle'; use it or remove it",
    ]


TOPIC = """
mappings:
  give: {steps: [{source: s, file: in.csv, columns: {id: integer}}, {publish: orders, topic: sales}]}
  take: {steps: [{subscribe: orders, topic: sales}, {target: t, file: out.csv}]}
workflows:
  giving: {tasks: [{session: give}]}
  taking: {tasks: [{session: take}]}
topics: {sales: {}}
publications: {daily: {topic: sales, workflow: giving}}
subscriptions: {finance: {topics: [sales], workflow: taking}, other: {topics: [sales], workflow: taking}}
"""


def test_a_subscription_is_packed_with_its_topic_and_publisher(scratch):
    scratch.write("f/t.yaml", TOPIC)
    packed = parse(pack(scratch.load(), ["f/finance"]).texts["f/t.yaml"], "")
    assert {name for section in packed.values() for name in section} == {
        *("give", "take", "giving", "taking", "sales", "daily", "finance")
    }
