"""What the benchmarks share: the command line, the clocks, and the verdict on a target."""

import argparse
import contextlib
import io
import os
import re
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from math import inf
from pathlib import Path
from typing import NamedTuple, TypeVar

import psutil

from rlr.results.writing.describe import hardware

Result = TypeVar("Result")
ROOT = Path(__file__).resolve().parents[1]
RELEASE = "b56c69e"


@cache
def is_quick() -> bool:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--quick", action="store_true", help="a small pass; targets do not apply")
    return parser.parse_args().quick


def begin() -> bool:
    """Print the hardware, and return whether --quick was given."""
    print(hardware() + "; quick pass on less data" * is_quick())
    return is_quick()


def verdict(what: str, measured: float, *, at_least: float = -inf, at_most: float = inf) -> None:
    """Print a measured figure, and in a full run whether it meets its target."""
    target = f">= {at_least:.4g}" if at_most == inf else f"<= {at_most:.4g}"
    outcome = "met" if at_least <= measured <= at_most else "MISSED"
    judged = "" if is_quick() else f"   target {target:<11}{outcome}"
    print(f"  {what:<56}{measured:>9.4g}{judged}", flush=True)


def timed(action: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """Return the action's result, and the least seconds that it took."""
    least = inf
    for _ in range(repeats):
        started = time.perf_counter()
        result = action()
        least = min(least, time.perf_counter() - started)
    return result, least


def own_peak_bytes() -> int:
    """Return the most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


class Cost(NamedTuple):
    seconds: float
    # Of the command and its workers.
    cpu_seconds: float
    # Peak megabytes.
    own_memory: float
    worker_memory: float


def unpack_release(scratch: Path) -> Path:
    """Return a folder with the last release's source."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(scratch / "release", filter="data")
    return scratch / "release"


def rlr_command(*arguments: str | Path, source: Path = ROOT) -> Cost:
    """Run the command line of the checkout in `source`."""
    return python_command("-m", "rlr", *arguments, source=source)


def python_command(*arguments: str | Path, source: Path = ROOT) -> Cost:
    command, environment = (
        [sys.executable, *map(str, arguments)],
        os.environ | {"PYTHONPATH": str(source)},
    )
    started, before, own, worker = time.perf_counter(), os.times(), 0, 0
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=source, env=environment, stdout=quiet, stderr=quiet)
    # A thread, since waiting with a timeout polls, and would round short commands up.
    waiter = ThreadPoolExecutor(1).submit(lambda: (process.wait(), time.perf_counter()))
    # Seldom, since listing the children takes time from the workers.
    while not wait([waiter], 0.5).done:
        with contextlib.suppress(psutil.Error, OSError):
            own = max(own, _peak_bytes(parent := psutil.Process(process.pid)))
            worker = max([worker, *map(_peak_bytes, parent.children())])
    status, ended = waiter.result()
    if status:
        raise SystemExit(f"{' '.join(command)} ended with status {status}")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(ended - started, cpu, own / 1e6, worker / 1e6)


def _peak_bytes(process: psutil.Process) -> int:
    """Return the high-water mark where the system keeps one, else the present size."""
    status = Path(f"/proc/{process.pid}/status")
    mark = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(mark[1]) if mark else process.memory_info().rss
