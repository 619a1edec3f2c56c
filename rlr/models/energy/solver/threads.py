"""Running fixed blocks of work in threads, so that no result depends on the number of threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Semaphore
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


class Threads:
    """At most `count` threads at work, however deeply the maps are nested."""

    def __init__(self, count: int = 1) -> None:
        self.count, self._idle = count, Semaphore(count - 1)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        if self.count == 1 or len(items) <= 1:
            return [work(item) for item in items]

        def in_turn(item: Item) -> Result:
            with self._idle:
                return work(item)

        # The caller only waits, so another thread may work in its place.
        self._idle.release()
        try:
            with ThreadPoolExecutor(self.count) as pool:
                return list(pool.map(in_turn, items))
        finally:
            self._idle.acquire()


SERIAL = Threads()


@contextmanager
def own_threads() -> Iterator[Threads]:
    """Yield as many threads as OMP_NUM_THREADS and threadpoolctl allow, and hold BLAS to one.

    NumPy and SciPy each bring a BLAS, whose threads fight when small calls alternate.
    """
    pools = ThreadpoolController()
    count = min((pool["num_threads"] for pool in pools.info()), default=1)
    with pools.limit(limits=1, user_api="blas"):
        yield Threads(count)
