"""Imputing, scaling and encoding, fitted on the rows it is given."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from rlr.data.dataset import Dataset

Array = NDArray[np.float64]


class Preprocessing:
    """Numbers: median for the missing, then standardised. Categories: one-hot, missing being one.

    Columns that are constant in the training rows are dropped, since RLR and the SVM's γ both
    depend on the number of features.
    """

    def __init__(self, dataset: Dataset, rows: NDArray[np.intp], scale_on_all_rows: bool) -> None:
        self._is_number = np.array([known is None for known in dataset.categories])
        train = dataset.X[rows]
        numbers, codes = train[:, self._is_number], train[:, ~self._is_number]
        self._imputer = self._scaler = self._encoder = None
        if numbers.size:
            self._imputer = SimpleImputer(strategy="median", keep_empty_features=True).fit(numbers)
            basis = dataset.X[:, self._is_number] if scale_on_all_rows else numbers
            self._scaler = StandardScaler().fit(self._imputer.transform(basis))
        if codes.size:
            self._encoder = OneHotEncoder(
                drop="if_binary", handle_unknown="ignore", sparse_output=False
            ).fit(codes)
        encoded = self._encode(train)
        self._varies = np.ptp(encoded, axis=0) > 0
        if not self._varies.any():
            raise ValueError("every feature is constant in the training rows")
        self.train = np.ascontiguousarray(encoded[:, self._varies])

    def transform(self, X: Array) -> Array:
        return np.ascontiguousarray(self._encode(X)[:, self._varies])

    def _encode(self, X: Array) -> Array:
        parts = []
        if self._imputer and self._scaler:
            parts.append(self._scaler.transform(self._imputer.transform(X[:, self._is_number])))
        if self._encoder:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Found unknown categories")
                parts.append(self._encoder.transform(X[:, ~self._is_number]))
        return np.hstack(parts)
