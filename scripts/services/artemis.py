from collections.abc import Sequence
from pathlib import Path

from scripts.services.kafka import COPY_JARS
from scripts.services.server import HOST, Server, answers, require

POM = Path(__file__).with_name("artemis-pom.xml")
SASL_HEADER = b"AMQP\x03\x01\x00\x00"
RIGHTS = ("send", "consume", "createAddress", "createDurableQueue")
MAIN = """
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;

class Main {
    public static void main(String[] args) throws Exception {
        new EmbeddedActiveMQ().setConfigResourcePath(args[0])
            .setSecurityManager(new ActiveMQJAASSecurityManager("wsh")).start();
        Thread.currentThread().join();
    }
}
"""
LOGIN = """wsh { org.apache.activemq.artemis.spi.core.security.jaas.PropertiesLoginModule required
    org.apache.activemq.jaas.properties.user="users" org.apache.activemq.jaas.properties.role="roles"; };
"""


class Artemis(Server):
    """ActiveMQ Artemis, speaking AMQP 1.0. The user `narrow` may use only queues named `test.*`."""

    name = "Artemis"
    variable = "WSH_TEST_AMQP1"

    @property
    def url(self) -> str:
        return f"amqp1://wsh:{self.password}@{HOST}:{self.port()}"

    def _prepare(self) -> Sequence[str | Path]:
        java = require("java", "default-jdk-headless")
        files = {
            "pom.xml": POM.read_text(),
            "Main.java": MAIN,
            "login.config": LOGIN,
            "users": f"wsh={self.password}\nnarrow={self.password}\n",
            "roles": "all=wsh\nnarrow=narrow\n",
            "broker.xml": self._settings(),
        }
        for name, text in files.items():
            (self.directory / name).write_text(text)
        if not (self.directory / "jars").exists():
            self._run(require("mvn", "maven"), "--batch-mode", "--quiet", COPY_JARS, "-DoutputDirectory=jars")
        return [
            java,
            "-Xmx384m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Djava.security.auth.login.config=login.config",
            "-cp",
            "jars/*",
            "Main.java",
            (self.directory / "broker.xml").as_uri(),
        ]

    def _settings(self) -> str:
        def rights(match: str, roles: str) -> str:
            granted = "".join(f'<permission type="{right}" roles="{roles}"/>' for right in RIGHTS)
            return f'<security-setting match="{match}">{granted}</security-setting>'

        return f"""<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core">
            <journal-type>NIO</journal-type>
            <max-disk-usage>-1</max-disk-usage>
            <acceptors><acceptor name="amqp">tcp://{HOST}:{self.port()}?protocols=AMQP</acceptor></acceptors>
            <security-settings>{rights("#", "all")}{rights("test.*", "all,narrow")}</security-settings>
        </core></configuration>"""

    def _ready(self) -> bool:
        return answers(self.port(), SASL_HEADER)
