"""What the energy benchmarks share: the command line, the clock and the verdict line."""

import argparse
import time
from collections.abc import Callable
from math import inf
from typing import TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")


def run_benchmark(description: str | None, benchmark: Callable[[bool], None]) -> None:
    """Call benchmark(quick) on one thread."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small pass of a few seconds")
    quick = parser.parse_args().quick
    print(description, "Times are process CPU seconds on one thread.", sep="\n")
    if quick:
        print("This is a quick pass on less data; the targets are set for the full run.")
    with threadpool_limits(1):
        benchmark(quick)


def timed(action: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """Return the action's result and the least CPU seconds that it took."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = action()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def verdict(what: str, measured: float, *, at_least: float = -inf, at_most: float = inf) -> None:
    """Print a measured figure beside its target."""
    target = f">= {at_least:.4g}" if at_most == inf else f"<= {at_most:.4g}"
    outcome = "met" if at_least <= measured <= at_most else "MISSED"
    print(f"  {what:<52}{measured:>9.4g}   target {target:<11}{outcome}", flush=True)
