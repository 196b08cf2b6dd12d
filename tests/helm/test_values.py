import json

import pytest
from ruamel.yaml import YAML

from tests.helm.chart import CHART, EVERYTHING, pod_templates, render, tool


@pytest.mark.parametrize("options", [[], [EVERYTHING]], ids=["default", "everything"])
def test_the_chart_passes_strict_lint(options):
    assert "0 chart(s) failed" in tool("helm", "lint", "--strict", CHART, *options).stdout


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("replicas=3", "'replicas' not allowed"),
        ("hub.replica=3", "'replica' not allowed"),
        ("worker.drainSeconds=3", "'drainSeconds' not allowed"),
        ("hub.replicas=-1", "/hub/replicas"),
        ("hub.stopSeconds=5", "/hub/stopSeconds"),
        ('hub.trustedProxies=["0.0.0.0/0"]', "/hub/trustedProxies/0"),
        ('hub.podLabels={"app.kubernetes.io/component":"worker"}', "app.kubernetes.io/component"),
        ("worker.disruptionBudget.maxUnavailable=0", "/worker/disruptionBudget/maxUnavailable"),
        ('worker.resources.limits.memory="4GB"', "/worker/resources/limits/memory"),
        ("runAsUser=0", "/runAsUser"),
        ('image.repository="team/wsh:1"', "/image/repository"),
        ('project.volume={"hostPath":{"path":"/srv"}}', "hostPath"),
        ('repository.url="postgresql://db/wsh"', "'url' not allowed"),
        ('secretEnv.KEY="text"', "/secretEnv/KEY"),
        ('env.SFTP_PASSWORD="text"', "env.SFTP_PASSWORD looks like a secret"),
        ('env.URL="postgresql://me:text@db/dwh"', "env.URL looks like a secret"),
        ('env.WSH_REPOSITORY="sqlite:x"', "use the value repository"),
        ('env.DWH_URL="sqlite:x"', "also in secretEnv"),
        ('ingress.host=""', "ingress.host is empty"),
        ("hub.trustedProxies=[]", "hub.trustedProxies is empty"),
        ("networkPolicy.clients=[]", "networkPolicy.clients is empty"),
        ("networkPolicy.monitors=[]", "networkPolicy.monitors is empty"),
        ("worker.autoscaling.minReplicas=5", "above maxReplicas"),
    ],
)
def test_a_bad_value_is_refused_by_name(setting, message):
    done = tool("helm", "template", "bank", CHART, EVERYTHING, "--set-json", setting, check=False)
    assert done.returncode
    assert message in done.stderr


def test_the_schema_checks_each_key_that_the_deployments_share():
    schema = json.loads((CHART / "values.schema.json").read_text())
    for role in ("hub", "worker"):
        deferred = {key for key, rule in schema["properties"][role]["properties"].items() if not rule}
        assert deferred == set(schema["definitions"]["deployment"]["properties"])


def test_by_default_only_the_namespace_reaches_the_hub_and_nobody_the_workers():
    objects = render()
    assert objects["NetworkPolicy", "hub"]["spec"]["ingress"][0]["from"] == [{"podSelector": {}}]
    assert "ingress" not in objects["NetworkPolicy", "worker"]["spec"]
    assert "ingress" not in render("--set=networkPolicy.sameNamespace=false")["NetworkPolicy", "hub"]["spec"]


def test_each_selector_finds_its_own_pods_alone():
    objects = render(EVERYTHING)
    labels = {role: pod["metadata"]["labels"] for role, pod in pod_templates(objects).items()}
    for (kind, role), each in objects.items():
        if kind in ("Service", "Deployment", "PodDisruptionBudget", "NetworkPolicy"):
            selector = each["spec"].get("selector") or each["spec"]["podSelector"]
            wanted = selector.get("matchLabels", selector).items()
            assert [name for name, own in labels.items() if wanted <= own.items()] == [role]


def test_containers_are_read_only_and_hold_no_api_token():
    for pod in pod_templates(render()).values():
        assert pod["spec"]["automountServiceAccountToken"] is False
        assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.mark.parametrize(("claim", "directory"), [("files", "/data"), ("", "/tmp")])
def test_persistent_lookups_go_where_a_pod_can_write(claim, directory):
    pods = pod_templates(render(f"--set=data.existingClaim={claim}"))
    for role in ("hub", "worker"):
        setting = {"name": "WSH_LOOKUP_DIR", "value": f"{directory}/.wsh-lookups"}
        assert setting in pods[role]["spec"]["containers"][0]["env"]


def test_the_cluster_may_assign_the_user():
    for pod in pod_templates(render("--set=runAsUser=null,runAsGroup=null")).values():
        assert not {"runAsUser", "runAsGroup", "fsGroup"} & set(pod["spec"]["securityContext"])


def test_an_upgrade_leaves_the_count_of_pods_to_the_autoscaler():
    assert render()["Deployment", "hub"]["spec"]["replicas"] == 2
    assert "replicas" not in render(EVERYTHING)["Deployment", "hub"]["spec"]


def test_the_grace_period_covers_the_drain():
    pods = pod_templates(render("--set=hub.drainSeconds=100"))
    assert "--drain=100s" in pods["hub"]["spec"]["containers"][0]["args"]
    assert pods["hub"]["spec"]["terminationGracePeriodSeconds"] == 130


def test_the_ingress_keeps_metrics_inside():
    objects = render(EVERYTHING)
    (path,) = objects["Ingress", "hub"]["spec"]["rules"][0]["http"]["paths"]
    service = objects["Service", "hub"]
    assert path["path"] == "/wsh"
    assert path["backend"]["service"] == {
        "name": service["metadata"]["name"],
        "port": {"name": service["spec"]["ports"][0]["name"]},
    }


def test_prometheus_gets_every_port_and_the_alerts_unchanged():
    objects = render(EVERYTHING)
    ports = {objects["Service", role]["spec"]["ports"][0]["name"] for role in ("hub", "worker")}
    assert {each["port"] for each in objects["ServiceMonitor", None]["spec"]["endpoints"]} == ports
    assert objects["PrometheusRule", None]["spec"] == YAML(typ="safe").load(CHART / "files/alerts.yaml")
