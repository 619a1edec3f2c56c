"""`rlr.Dataset`: the record in `dataset.py`, with a constructor that reads a user's table."""

from pathlib import Path
from typing import Any

from rlr.data import dataset
from rlr.data.folds import with_first_splits
from rlr.data.sources.python import read_objects
from rlr.data.sources.test_table import with_test_table


class Dataset(dataset.Dataset):
    """A table with a target, not yet imputed, encoded or scaled: that happens inside the folds.

    Parameters
    ----------
    frame : DataFrame or array-like of shape (n_rows, n_columns)
        Numbers stay numbers; text, booleans and categories are categories; dates become features.
    target : str, int or array-like of shape (n_rows,)
        The column to predict, by name or position, or its values.
    **options
        The keys of a dataset in a config, such as `drop`, `groups`, `weights`, `time`, `task`
        and `positive`. `groups`, `weights` and `time` may be values too.

    Examples
    --------
    >>> import pandas as pd
    >>> from rlr import Dataset
    >>> frame = pd.DataFrame({"age": [31, 45, None], "left": ["yes", "no", "no"]})
    >>> Dataset(frame, target="left")
    <Dataset "table": 3 rows, 1 feature, binary>
    """

    def __init__(self, frame: Any, target: Any, **options: Any) -> None:
        training, spec = read_objects(frame, target, options)
        training = with_first_splits(training, spec.splits)
        super().__init__(**vars(with_test_table(training, spec, Path())))
