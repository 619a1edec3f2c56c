"""How many knots, pairs and centres a table can support, and afford."""

from dataclasses import dataclass

import numpy as np

from rlr.models.energy.terms.bases.axes import Axis

# About the most columns that the curves of one function get between them.
CURVE_COLUMNS = 800
LONG = 10_000


@dataclass(frozen=True)
class Plan:
    """A table is wide if its features outnumber its rows. What is picked there is mostly noise."""

    n_ramps: int
    n_levels: int
    n_pairs: int
    n_side_ramps: int
    pair_columns: int
    n_centres: int
    n_narrow_centres: int
    is_wide: bool
    max_iter: int


def make_plan(
    axes: list[Axis], n_rows: int, n_functions: int, n_centres: int | None, max_iter: int
) -> Plan:
    # Each function has a Hessian of its own, so many classes get fewer columns each.
    thrift = min(1.0, (3 / n_functions) ** 0.5)
    columns = CURVE_COLUMNS * thrift
    n_ordered = sum(axis.is_ordered for axis in axes)
    counts = np.array([np.count_nonzero(axis.mass) for axis in axes if not axis.is_ordered])
    levels = [m for m in (128, 64, 32, 16, 8) if np.minimum(counts, m).sum() <= columns / 2]
    n_used = sum(axis.varies for axis in axes)
    return Plan(
        n_ramps=int(min(1.3 * n_rows ** (1 / 3) + 2, 48, columns / max(n_ordered, 1) - 4)),
        n_levels=max(levels, default=4),
        n_pairs=int(min(n_rows**0.5 / 3, 24) * thrift),
        n_side_ramps=6 if n_rows < LONG else 12,
        pair_columns=int((24 if n_rows < LONG else 48) * thrift) + 1,
        n_centres=n_centres or int(300 * max(thrift, 0.6)),
        n_narrow_centres=n_centres or int(800 / n_functions**0.5),
        is_wide=n_used >= n_rows,
        max_iter=max_iter,
    )
