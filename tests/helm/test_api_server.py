"""The chart against a real kube-apiserver. It has no nodes, so no pod runs."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from scripts.services.kubernetes import Kubernetes
from tests.helm.chart import CHART, EVERYTHING, pod_templates, render, tool
from tests.servers import private_server

pytestmark = pytest.mark.xdist_group("kubernetes")

RESTRICTED = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}


class Cluster:
    def __init__(self, server):
        self._env = {"KUBECONFIG": str(server.kubeconfig), "HOME": str(server.directory)}

    def __call__(self, name, *args, **options):
        return tool(name, "--namespace=etl", *args, env=self._env, **options)

    def create(self, objects, *options, check=True):
        listed = "\n".join(
            map(json.dumps, objects)
        )  # kubectl would validate a List itself, not ask the server.
        strictly = ["--validate=strict", "--warnings-as-errors"]
        return self("kubectl", "create", "--filename=-", *strictly, *options, input=listed, check=check)

    def names(self, kinds):
        return self("kubectl", "get", kinds, "--output=name").stdout.split()

    def complete(self, job):
        """Does what the Job controller would after the pod's success."""
        now = time.strftime("%FT%TZ", time.gmtime())
        conditions = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
        status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
        patch = json.dumps({"status": status})
        self("kubectl", "patch", job, "--subresource=status", "--type=merge", "--patch", patch)


def named(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields


def operator_kind(kind):
    """Stands in for the Prometheus Operator's definition, and accepts any spec."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return named("CustomResourceDefinition", f"{plural}.{group}", "apiextensions.k8s.io/v1", spec=spec)


@pytest.fixture(scope="module")
def cluster():
    with private_server(Kubernetes) as server:
        cluster = Cluster(server)
        cluster.create(
            [
                named("Namespace", "etl", metadata={"name": "etl", "labels": RESTRICTED}),
                named("ServiceAccount", "default"),
                named("ServiceAccount", "loader"),
                named("PriorityClass", "batch", "scheduling.k8s.io/v1", value=1),
                operator_kind("ServiceMonitor"),
                operator_kind("PrometheusRule"),
            ]
        )
        cluster("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        yield cluster


def pods(objects):
    """Pod Security refuses only pods; of a Deployment it merely warns."""
    return [named("Pod", role, spec=template["spec"]) for role, template in pod_templates(objects).items()]


@pytest.mark.parametrize(
    ("release", "options", "count"),
    [("plain", [], 13), ("x" * 53, [EVERYTHING], 18)],
    ids=["default", "everything"],
)
def test_the_objects_and_their_pods_are_accepted(cluster, release, options, count):
    objects = render("--namespace=etl", *options, release=release)
    done = cluster.create([*objects.values(), *pods(objects)], "--dry-run=server")
    assert done.stdout.count("created") == count


def test_the_server_refuses_a_lax_pod_and_an_unknown_field(cluster):
    lax = named("Pod", "lax", spec={"containers": [{"name": "a", "image": "a"}]})
    misspelt = named("Service", "misspelt", spec={"prots": []})
    refusals = cluster.create([lax, misspelt], "--dry-run=server", check=False).stderr
    assert 'violates PodSecurity "restricted' in refusals
    assert 'unknown field "spec.prots"' in refusals


def test_the_migration_comes_before_an_install_and_an_upgrade(cluster):
    def release(*arguments):
        """Gives what existed while the hook was due."""
        with ThreadPoolExecutor(1) as thread:
            helm = thread.submit(cluster, "helm", *arguments, "--timeout=90s")
            while not (helm.done() or cluster.names("jobs")):
                time.sleep(0.1)
            assert not helm.done(), helm.result().stdout
            existing = cluster.names("deployments,networkpolicies,hpa")
            cluster.complete("job/bank-wsh-migration")
        assert "STATUS: deployed" in helm.result().stdout
        assert "Warning" not in helm.result().stderr
        return existing

    assert release("install", "bank", CHART) == ["networkpolicy.networking.k8s.io/bank-wsh-migration"]
    before_upgrade = release("upgrade", "bank", CHART, EVERYTHING)
    assert "deployment.apps/bank-wsh-hub" in before_upgrade
    assert not any(each.startswith("horizontalpodautoscaler") for each in before_upgrade)
    assert len(cluster.names("hpa")) == 2

    cluster("helm", "uninstall", "bank")
    assert cluster.names("deployments,jobs,services,networkpolicies,hpa,pdb,ingresses") == []
