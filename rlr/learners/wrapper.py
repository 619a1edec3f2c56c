"""What the baselines share: defaults of their own over any parameter of the library's."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.model_selection import train_test_split

MAX_ROUNDS = 5000
# Rounds without a better validation loss after which boosting stops.
PATIENCE = 50

Validation = tuple[Any, Any]


class Wrapper(BaseEstimator):
    """`engines` are the library's classifier and regressor."""

    engines: ClassVar[tuple[Any, Any]]
    defaults: ClassVar[dict[str, Any]] = {}
    # Parameters that the library takes although its class does not list them.
    unlisted: ClassVar[tuple[str, ...]] = ()

    def __init__(self, random_state: int | None = None, **params: Any) -> None:
        self.random_state = random_state
        self.params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"random_state": self.random_state, **self.params}

    def set_params(self, **params: Any) -> Self:
        self.random_state = params.pop("random_state", self.random_state)
        self.params = self.params | params
        return self

    @property
    def engine(self) -> Any:
        return self.engines[not is_classifier(self)]

    def _make(self, **params: Any) -> Any:
        return self.engine(**self.defaults | params | self.get_params())

    def _columns(self, X: Any) -> Any:
        """Return the table as the library takes it."""
        return X

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self.model_.predict(self._columns(X)))


class Classifying(ClassifierMixin):
    model_: Any
    _columns: Any
    _predicts_likeliest = True

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.model_.classes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(self._columns(X))


class Booster(Wrapper):
    """Stops early, on the validation rows that the harness gives it."""

    # For a library that memorises rare categories: it keeps so many, and the rest become one.
    most_categories: ClassVar[int | None] = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, validation: Validation | None = None
    ) -> Self:
        y = np.asarray(y)
        if validation is None:  # Inside a pipeline, say.
            labels = (
                y if is_classifier(self) and np.unique(y, return_counts=True)[1].min() > 4 else None
            )
            rows, held = train_test_split(
                np.arange(len(y)), test_size=0.2, stratify=labels, random_state=self.random_state
            )
            X = pd.DataFrame(X)
            X, y, validation = X.take(rows), y[rows], (X.take(held), y[held])
            sample_weight = None if sample_weight is None else np.asarray(sample_weight)[rows]
        X_stop, y_stop = validation
        frame = _plainly_named(X)
        self.categories_ = {
            name: sorted(frame[name].value_counts().index[: self.most_categories])
            for name in categorical_names(frame)
        }
        self.model_ = self._boost(self._columns(X), y, sample_weight, self._columns(X_stop), y_stop)
        return self

    def _boost(self, X: Any, y: Any, weights: Any, X_stop: Any, y_stop: Any) -> Any:
        raise NotImplementedError

    def _columns(self, X: Any) -> Any:
        """Return the table with its categories numbered, since their text trips the libraries."""
        frame = _plainly_named(X)
        numbered = {}
        for name, kept in self.categories_.items():
            codes = frame[name].cat.set_categories(kept).cat.codes.to_numpy(dtype=np.intp)
            codes = np.where((codes < 0) & frame[name].notna(), len(kept), codes)
            numbered[name] = pd.Categorical.from_codes(codes, range(len(kept) + 1))
        return frame.assign(**numbered)


def _plainly_named(X: Any) -> pd.DataFrame:
    frame = pd.DataFrame(X)
    return frame.set_axis([f"x{at}" for at in range(frame.shape[1])], axis=1)


def categorical_names(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes("category").columns)
