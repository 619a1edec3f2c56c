"""What the benchmarks of the solver and the harness share."""

import argparse
import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from rlr.evaluation._manifest import hardware


def begin(description: str | None) -> bool:
    """Print the hardware, and return whether --quick was given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small pass; targets do not apply")
    quick = parser.parse_args().quick
    print(hardware() + ("; quick pass, to which the targets do not apply" if quick else ""))
    return quick


def seconds(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def rlr_command(*arguments: str | Path) -> tuple[float, float]:
    """Run the command line; return its seconds, and the peak megabytes of its largest worker."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "rlr", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            peak = max([peak, *map(_peak_bytes, process.children())])
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} ended with status {process.returncode}")
    return time.perf_counter() - started, peak / 1e6


def _peak_bytes(process: psutil.Process) -> int:
    """Return the high-water mark where the system keeps one, else the present size."""
    status = Path(f"/proc/{process.pid}/status")
    mark = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(mark[1]) if mark else process.memory_info().rss
