"""CardFeed.java, built once into the user's cache."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from scripts.services.kafka import COPY_JARS
from scripts.services.server import require

POM, SOURCE = Path(__file__).with_name("pom.xml"), Path(__file__).with_name("CardFeed.java")


def command() -> list[str]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wsh"
    home = cache / f"card-feed-{hashlib.sha256(POM.read_bytes() + SOURCE.read_bytes()).hexdigest()[:12]}"
    classpath = f"{home}:{home}/*"
    if not (home / "CardFeed.class").exists():
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(POM, home)
        fetch = [require("mvn", "maven"), "--batch-mode", "--quiet", COPY_JARS, f"-DoutputDirectory={home}"]
        subprocess.run(fetch, cwd=home, check=True)
        javac = require("javac", "default-jdk-headless")
        subprocess.run([javac, "-cp", classpath, "-d", home, SOURCE], check=True)
    return [require("java", "default-jre-headless"), "-cp", classpath, "CardFeed"]
