"""How many knots, pairs and centres a table can support, and afford."""

from dataclasses import dataclass

import numpy as np

from rlr.models.energy.terms.bases.axes import Axis

# The approximate budget of columns for all the curves of one class.
CURVE_COLUMNS = 800
LONG = 10_000


@dataclass(frozen=True)
class Plan:
    """The sizes of the bases. A wide table, with no more rows than features, gets no pairs."""

    n_ramps: int
    n_levels: int
    n_pairs: int
    n_side_ramps: int
    pair_columns: int
    n_centres: int
    is_wide: bool
    max_iter: int


def make_plan(
    axes: list[Axis], n_rows: int, n_functions: int, n_centres: int | None, max_iter: int
) -> Plan:
    # Each class has its own Hessian, so with many classes each gets fewer columns.
    reduction = min(1.0, (3 / n_functions) ** 0.5)
    columns = CURVE_COLUMNS * reduction
    n_ordered = sum(axis.is_ordered for axis in axes)
    counts = np.array([np.count_nonzero(axis.mass) for axis in axes if not axis.is_ordered])
    levels = [m for m in (128, 64, 32, 16, 8) if np.minimum(counts, m).sum() <= columns / 2]
    n_used = sum(axis.varies for axis in axes)
    return Plan(
        n_ramps=int(min(1.3 * n_rows ** (1 / 3) + 2, 48, columns / max(n_ordered, 1) - 4)),
        n_levels=max(levels, default=4),
        n_pairs=int(min(n_rows**0.5 / 3, 24) * reduction),
        n_side_ramps=6 if n_rows < LONG else 12,
        pair_columns=int((24 if n_rows < LONG else 48) * reduction) + 1,
        n_centres=n_centres or int(300 * max(reduction, 0.6)),
        is_wide=n_used >= n_rows,
        max_iter=max_iter,
    )
