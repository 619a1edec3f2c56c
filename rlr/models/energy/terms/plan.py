"""How many knots, pairs and centres a table can support, and afford."""

from dataclasses import dataclass

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.options import FitOptions
from rlr.models.energy.terms.axes import Axis


@dataclass(frozen=True)
class BasisSizes:
    """The sizes of the bases. A wide table, with no more rows than features, gets no pairs."""

    n_ramps: int
    n_levels: int
    n_pairs: int
    n_side_ramps: int
    pair_columns: int
    n_centres: int
    is_wide: bool
    options: FitOptions


def make_plan(axes: list[Axis], n_rows: int, n_functions: int, options: FitOptions) -> BasisSizes:
    # Each class has its own Hessian, so with many classes each gets fewer columns.
    reduction = min(1.0, (3 / n_functions) ** 0.5)
    columns, is_fine = const.CURVE_COLUMNS * reduction, n_rows >= const.FINE_PAIRS_FROM
    affordable = columns / max(sum(axis.is_ordered for axis in axes), 1) - 4
    counts = np.array([np.count_nonzero(axis.mass) for axis in axes if not axis.is_ordered])
    levels = [m for m in (128, 64, 32, 16, 8) if np.minimum(counts, m).sum() <= columns / 2]
    return BasisSizes(
        n_ramps=int(min(1.3 * n_rows ** (1 / 3) + 2, const.MOST_RAMPS, affordable)),
        n_levels=max(levels, default=4),
        n_pairs=int(min(n_rows**0.5 / 3, const.MOST_PAIRS) * reduction),
        n_side_ramps=const.PAIR_RAMPS[is_fine],
        pair_columns=int(const.PAIR_COLUMNS[is_fine] * reduction) + 1,
        n_centres=options.n_centres or int(const.CENTRES * max(reduction, 0.6)),
        is_wide=sum(axis.varies for axis in axes) >= n_rows,
        options=options,
    )
