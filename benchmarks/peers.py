"""Sets a peer up once, in the user's cache, so that its libraries stay out of WSH's environment."""

import shutil
import subprocess
import sys
from pathlib import Path

from scripts.services.kafka import COPY_JARS
from scripts.services.server import cache_directory, require


def python_command(source: str, name: str) -> list[str]:
    """Runs `source` with the packages of requirements/NAME.txt."""
    requirements = Path(__file__).with_name("requirements") / f"{name}.txt"
    home = cache_directory(name, requirements.read_bytes())
    python, installed = str(home / "bin/python"), home / "installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        installed.touch()
    return [python, source]


def java_command(source: Path, *options: str) -> list[str]:
    """The pom.xml beside `source` names its jars."""
    pom = source.with_name("pom.xml")
    home = cache_directory(source.stem, pom.read_bytes(), source.read_bytes())
    classpath = f"{home}:{home}/*"
    if not (home / f"{source.stem}.class").exists():
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(pom, home)
        fetch = [require("mvn", "maven"), "--batch-mode", "--quiet", COPY_JARS, f"-DoutputDirectory={home}"]
        subprocess.run(fetch, cwd=home, check=True)
        javac = require("javac", "default-jdk-headless")
        subprocess.run([javac, "-proc:none", "-cp", classpath, "-d", home, source], check=True)
    return [require("java", "default-jre-headless"), *options, "-cp", classpath, source.stem]
