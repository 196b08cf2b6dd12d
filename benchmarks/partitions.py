"""Times `wsh run` of a mapping that computes much for each row, in one partition and in one for each core.

python -m benchmarks.partitions [--rows 4000000]
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.workspace import WSH

_FOLDER = """
mappings:
  match:
    steps:
      - {{source: src, file: in.csv, columns: {{id: bigint, name: string(60)}}}}
      - expression: exp
        ports: {{sound: METAPHONE(name), back: METAPHONE(REVERSE(name)), digest: MD5(name)}}
      - {{target: out, file: out.csv}}
workflows:
  w:
    tasks:
      - {{session: match, partitions: {count}}}
"""
_NAMES = ["Katherine Knightley", "Christopher Schwartz", "Philippa Wright", "Geoffrey Thompson"]


def run(root: Path, count: int) -> tuple[float, bytes]:
    (root / "f/m.yaml").write_text(_FOLDER.format(count=count))
    started = time.perf_counter()
    subprocess.run([WSH, "run", "f/w"], cwd=root, check=True, capture_output=True)
    return time.perf_counter() - started, (root / "out.csv").read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    rows, cores = parser.parse_args().rows, max(2, os.cpu_count() or 2)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "f").mkdir()
        (root / "wsh.yaml").write_text("name: partitions\n")
        with (root / "in.csv").open("w") as file:
            file.write("id,name\n")
            file.writelines(f"{n},{_NAMES[n % 4]} {n} {_NAMES[n // 4 % 4]}\n" for n in range(rows))
        (alone, expected), (split, found) = run(root, 1), run(root, cores)
    if found != expected:
        raise SystemExit("the results differ")
    print(
        f"{rows:,} rows: {alone:.1f} s alone, {split:.1f} s in {cores} partitions, {alone / split:.2f} times as fast"
    )


if __name__ == "__main__":
    main()
