"""Running fixed blocks of work in threads, so that no result depends on the number of threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_info

Item = TypeVar("Item")
Result = TypeVar("Result")


def allowed_threads() -> int:
    """Return the tightest limit on BLAS or OpenMP, which OMP_NUM_THREADS and threadpoolctl set."""
    return min((pool["num_threads"] for pool in threadpool_info()), default=1)


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    items = list(items)
    if threads == 1 or len(items) == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
