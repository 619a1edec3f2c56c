"""`rlr report` on the paper's study, imports included, beside the first release."""

import io
import os
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from measuring import begin, verdict

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "c2a7651"


def cpu_seconds(source: Path, *arguments: str | Path) -> float:
    """Run the command line of the checkout in `source`."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "rlr", *map(str, arguments)],
        cwd=source,
        env=os.environ | {"PYTHONPATH": str(source)},
        check=True,
        capture_output=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(scratch: Path) -> None:
    quick = begin()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(scratch / "release", filter="data")
    folders = {scratch / "release": scratch / "before", ROOT: scratch / "now"}
    for source, out in folders.items():
        if quick:
            shutil.copytree(ROOT / "tests/results/format-1/run", out)
        else:
            cpu_seconds(source, "run", "configs/paper.yaml", "--out", out)
    # In turns, so that both meet the same load. The first turn also compiles the modules.
    turns = [
        [cpu_seconds(source, "report", out) for source, out in folders.items()]
        for _ in range(2 if quick else 4)
    ]
    before, now = map(min, zip(*turns, strict=True))
    print(f"rlr report, least CPU seconds: {before:.2f} at {RELEASE}, {now:.2f} now")
    verdict(f"times as fast as {RELEASE}", before / now, at_least=2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
