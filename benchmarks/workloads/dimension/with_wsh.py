import shutil
from pathlib import Path

from benchmarks.workspace import WSH


def command(project: Path) -> list[str]:
    shutil.copy(Path(__file__).with_name("customers.yaml"), project / "bank")
    return [WSH, "run", "bank/customers"]
