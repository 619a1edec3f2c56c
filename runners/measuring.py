"""What the benchmarks share: the command line, the clocks, and the verdict on a target."""

import argparse
import contextlib
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from math import inf
from pathlib import Path
from typing import TypeVar

import psutil

from rlr.results.describe import hardware

Result = TypeVar("Result")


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
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def rlr_command(*arguments: str | Path) -> tuple[float, float]:
    """Run the command line; return its seconds, and the peak megabytes of its largest worker."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "rlr", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            peak = max([peak, *map(_peak_bytes, psutil.Process(process.pid).children())])
        # Seldom, since listing the children takes time from the workers.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} ended with status {process.returncode}")
    return time.perf_counter() - started, peak / 1e6


def _peak_bytes(process: psutil.Process) -> int:
    """Return the high-water mark where the system keeps one, else the present size."""
    status = Path(f"/proc/{process.pid}/status")
    mark = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(mark[1]) if mark else process.memory_info().rss
