import struct
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scripts.services.server import HOST, Server, Unavailable, answers, cache_directory, require

POM = Path(__file__).with_name("kafka-pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
CLUSTER_ID = "d3NoLXRlc3QtY2x1c3Rlcg"
API_VERSIONS_REQUEST = struct.pack(">ihhih", 10, 18, 0, 1, 0)


def fetch_jars() -> Path:
    """The directory of the broker's jars, in the user's cache."""
    jars = cache_directory("kafka", POM.read_bytes())
    if jars.exists():
        return jars
    maven = require("mvn", "maven")
    jars.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        fetched, pom = Path(scratch, "jars"), Path(scratch, "pom.xml")
        pom.write_bytes(POM.read_bytes())
        command = [maven, "--batch-mode", "--quiet", COPY_JARS, f"-DoutputDirectory={fetched}"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Unavailable(f"Maven could not fetch Kafka:\n{done.stdout[-2000:]}")
        with suppress(OSError):  # another process fetched them first
            fetched.rename(jars)
    return jars


class Kafka(Server):
    """One Apache Kafka node in KRaft mode, both broker and controller."""

    name = "Kafka"
    variable = "WSH_TEST_KAFKA"

    @property
    def url(self) -> str:
        return f"kafka://{HOST}:{self.port()}"

    def _prepare(self) -> Sequence[str | Path]:
        java = [
            require("java", "default-jre-headless"),
            "-Xmx512m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",  # starts in half the time, and leaves the cores to the tests
            "-Djava.net.preferIPv4Stack=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            f"{fetch_jars()}/*",
        ]
        config = self.directory / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._settings().items()))
        if not (self.directory / "data" / "meta.properties").exists():
            options = ["-t", CLUSTER_ID, "-c", str(config), *self._format_options()]
            self._run(*java, "kafka.tools.StorageTool", "format", *options)
        return [*java, "kafka.Kafka", config]

    def _format_options(self) -> list[str]:
        return []

    def _settings(self) -> dict[str, object]:
        clients, controller = f"{HOST}:{self.port()}", f"{HOST}:{self.port('controller')}"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{clients},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{clients}",
            "log.dirs": self.directory / "data",
            "log.cleaner.dedupe.buffer.size": 16 * 2**20,
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 4,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 4,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
        }

    def _ready(self) -> bool:
        return answers(self.port(), API_VERSIONS_REQUEST)
