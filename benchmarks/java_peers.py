"""Builds a peer that is written in Java, once, into the user's cache."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from scripts.services.kafka import COPY_JARS
from scripts.services.server import require


def java_command(source: Path, *options: str) -> list[str]:
    """The pom.xml beside `source` names its jars."""
    pom = source.with_name("pom.xml")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wsh"
    home = cache / f"{source.stem}-{hashlib.sha256(pom.read_bytes() + source.read_bytes()).hexdigest()[:12]}"
    classpath = f"{home}:{home}/*"
    if not (home / f"{source.stem}.class").exists():
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(pom, home)
        fetch = [require("mvn", "maven"), "--batch-mode", "--quiet", COPY_JARS, f"-DoutputDirectory={home}"]
        subprocess.run(fetch, cwd=home, check=True)
        javac = require("javac", "default-jdk-headless")
        subprocess.run([javac, "-proc:none", "-cp", classpath, "-d", home, source], check=True)
    return [require("java", "default-jre-headless"), *options, "-cp", classpath, source.stem]
