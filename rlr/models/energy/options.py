"""The settings that both kinds of fit take."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from rlr.models.energy.solver.threads import Threads

# K Hessians hold K·m² numbers, and factorising them takes K·m³/3 operations.
MAX_HESSIAN_ENTRIES = 5000**2


@dataclass(frozen=True)
class Options:
    n_centres: int | None
    max_iter: int
    threads: Threads
    rng: np.random.RandomState
    # By feature: 1 if u may only rise with it, or -1.
    monotone: dict[int, int]


def check_n_centres(n_centres: int | None, n_rows: int, n_functions: int = 1) -> int:
    """Return the most centres that are allowed, and refuse more."""
    limit = isqrt(MAX_HESSIAN_ENTRIES // n_functions)
    if n_centres is not None and min(n_centres, n_rows) > limit:
        scope = f" for {n_functions} classes" * (n_functions > 1)
        raise ValueError(
            f"n_centers={n_centres} is over the limit of {limit}{scope}. "
            'Pass a smaller number, or "auto".'
        )
    return limit
