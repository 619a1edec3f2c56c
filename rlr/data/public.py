"""`rlr.Dataset`: the record in `dataset.py`, with a constructor that reads a user's table."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from rlr.data import dataset
from rlr.data.folds import with_first_splits
from rlr.data.sources.python import assemble_objects
from rlr.data.sources.test_table import with_test_table
from rlr.data.spec import FILE_OPTIONS, ROLES, SOURCES, DatasetSpec
from rlr.messages.errors import InputError, did_you_mean

_KEYS = [key for key in DatasetSpec.model_fields if key not in (*SOURCES, *FILE_OPTIONS, "folder")]


class UserDataset(dataset.Dataset):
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
        options["target"] = target
        values = {role: options.pop(role) for role in ROLES if np.ndim(options.get(role, 0))}
        for key in options.keys() - _KEYS:
            raise InputError(f'Dataset: there is no option "{key}".{did_you_mean(key, _KEYS)}')
        if options.get("positive") is not None:
            options["positive"] = str(options["positive"])
        options["missing"] = [str(text) for text in np.ravel(options.get("missing", [])).tolist()]
        try:
            spec = DatasetSpec(**options)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f'Dataset: option "{fault["loc"][0]}": {fault["msg"]}.') from None
        found = assemble_objects(frame, values, spec, spec.name or "table")
        found = with_test_table(with_first_splits(found, spec.splits), spec, Path())
        super().__init__(**vars(found.changed(source=dataset.IN_MEMORY)))


Dataset = UserDataset  # The name that users know it by.
