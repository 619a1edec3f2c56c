"""How the fast solver's time grows with the rows, and its share of the matrix-multiply rate."""

import time
import tracemalloc
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
from measuring import begin
from threadpoolctl import threadpool_limits

from rlr import RLRClassifier
from rlr.models.paper.kernel_products import KernelProducts

LAMBDAS = [{"lam": 0.1 + i} for i in range(10)]


def cpu_seconds(action: Callable[[], object]) -> float:
    started = time.process_time()
    action()
    return time.process_time() - started


def multiply_rate() -> float:
    """Return the best float32 flop/s on square matrices."""
    square = np.random.default_rng(0).random((2000, 2000), dtype=np.float32)
    return 2 * 2000**3 / min(cpu_seconds(lambda: square @ square) for _ in range(5))


def measure(rows: int) -> tuple[float, float, float, float]:
    """Return the CPU seconds, those spent in products, the products' flops, and the peak bytes."""
    X = np.random.default_rng(0).standard_normal((rows, 10))
    y = X[:, 0] * X[:, 1] + X[:, 2] ** 2 > 1
    flops = in_products = 0.0
    multiply = KernelProducts._times

    def counted(self: KernelProducts, factors: np.ndarray, squared: bool = False) -> np.ndarray:
        nonlocal flops, in_products
        started = time.process_time()
        product = multiply(self, factors, squared)
        in_products += time.process_time() - started
        flops += 2 * product.size * rows
        return product

    arguments = X, y, X[:1], LAMBDAS
    with patch.object(KernelProducts, "_times", counted):
        taken = cpu_seconds(lambda: RLRClassifier().predict_grid(*arguments))
    tracemalloc.start()
    RLRClassifier(max_iter=1).predict_grid(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return taken, in_products, flops, peak


def main() -> None:
    quick = begin()
    with threadpool_limits(1):
        rate = multiply_rate()
        print(f"Square float32 products: {rate / 1e9:.0f} Gflop/s. Synthetic rows, 10 λ, c = 0.1:")
        print(
            f"{'rows':>6}{'seconds':>9}{'MB':>7}{'time in products':>18}{'share of the rate':>19}"
        )
        for rows in (500, 1000) if quick else (500, 1000, 2000, 5000):
            taken, in_products, flops, peak = min(measure(rows) for _ in range(1 if quick else 3))
            shares = f"{in_products / taken:18.0%}{flops / taken / rate:19.0%}"
            print(f"{rows:6}{taken:9.2f}{peak / 1e6:7.0f}{shares}")


if __name__ == "__main__":
    main()
