"""A Kubernetes API server with no nodes. `python -m scripts.services.kubernetes` installs its programs."""

import json
import shutil
import signal
import ssl
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

from scripts.services.server import HOST, Server, Unavailable, answers, cache_directory

PACKAGES = {
    "docker-compose": "docker-compose=5.5.1",
    "etcd": "etcd=3.4.16",
    "helm": "kubernetes-helm=4.2.0",
    "kube-apiserver": "kubernetes-server=1.34.3",
    "kubectl": "kubernetes-client=1.34.3",
}


def _prefix() -> Path:
    return cache_directory("kubernetes", " ".join(PACKAGES.values()).encode())


def program(name: str) -> str:
    """The path of the pinned version. One on PATH is not used, as its messages and options may differ."""
    if found := shutil.which(name, path=_prefix() / "bin"):
        return found
    raise Unavailable(f"{name} is not installed; run `make kubernetes-tools`")


def install() -> None:
    if all((_prefix() / "bin" / name).exists() for name in PACKAGES):
        return
    if not (micromamba := shutil.which("micromamba")):
        sys.exit("micromamba is not on PATH; install it, as it fetches the chart's tools from conda-forge")
    command = [micromamba, "create", "-q", "-y", "-p", str(_prefix()), "-c", "conda-forge"]
    sys.exit(subprocess.run([*command, *PACKAGES.values()], check=False).returncode)


class Etcd(Server):
    name = "etcd"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port()}"

    def _prepare(self) -> Sequence[str | Path]:
        peers = f"http://{HOST}:{self.port('peers')}"
        return [
            program("etcd"),
            "--data-dir=data",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
        ]

    def _ready(self) -> bool:
        return answers(self.port(), b"GET /health HTTP/1.0\r\n\r\n")


class Kubernetes(Server):
    """Validates, admits and stores objects. With no controller or kubelet, nothing acts on them."""

    name = "Kubernetes"
    stop_signal = signal.SIGKILL  # its data is thrown away, and a clean stop waits for watchers

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.kubeconfig = self.directory / "kubeconfig"
        self._certificate = self.directory / "apiserver.crt"
        self._etcd = Etcd(self.directory / "etcd")

    @property
    def url(self) -> str:
        return f"https://{HOST}:{self.port()}"

    def stop(self) -> None:
        super().stop()
        self._etcd.stop()

    def _prepare(self) -> Sequence[str | Path]:
        server = program("kube-apiserver")
        self._etcd.start()
        cluster = {"server": self.url, "certificate-authority": str(self._certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.password}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        tokens = self.directory / "tokens.csv"
        for path, text in (
            (self.kubeconfig, json.dumps(config)),
            (tokens, f"{self.password},test,test,system:masters\n"),
        ):
            path.touch(mode=0o600)
            path.write_text(text)
        self._run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key")
        return [
            server,
            f"--etcd-servers={self._etcd.url}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self.port()}",
            "--endpoint-reconciler-type=none",  # the others refuse a loopback address
            f"--cert-dir={self.directory}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/24",
        ]

    def _ready(self) -> bool:
        try:
            trust = ssl.create_default_context(cafile=self._certificate)
            with closing(HTTPSConnection(HOST, self.port(), timeout=2, context=trust)) as connection:
                connection.request("GET", "/readyz", headers={"Authorization": f"Bearer {self.password}"})
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


if __name__ == "__main__":
    install()
