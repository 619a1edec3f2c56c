"""The column that says how long, or how much, each row of counts was at risk."""

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.numbers import read_numbers
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table


def read_exposure(
    table: Table, column: Column, spec: DatasetSpec, weights: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """A row of weight 0 is never used, so it may hold anything."""
    values = read_numbers(table, column, spec)
    if values is not None and weights is not None:
        values = np.where(weights > 0, values, 1.0)
    if values is None or not (values > 0).all():
        problem = "is no exposure. Give every row a number above 0."
        raise table.cell_error(column, values is None or ~(values > 0), problem)
    return values
