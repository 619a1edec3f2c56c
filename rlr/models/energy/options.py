"""What the user asked of a fit."""

from dataclasses import dataclass

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.solver.threads import Threads


@dataclass(frozen=True)
class FitOptions:
    # A number gives the compact form.
    n_centres: int | None
    # Whether there are curves and pairs, or kernels alone.
    has_terms: bool
    # By feature: 1 if u may only rise with it, or -1.
    monotone: dict[int, int]
    max_iter: int
    threads: Threads
    rng: np.random.RandomState

    @property
    def fewest_rows(self) -> int:
        return fewest_rows(self.n_centres)


def fewest_rows(n_centres: int | None) -> int:
    """Return how many rows must lie behind each centre, knot, level and limit that is kept."""
    return const.COMPACT_ROWS if n_centres else 1
