"""Imputing, scaling and encoding, fitted on a split's training rows."""

import warnings
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rlr.core.fitting.estimators import build, seeded
from rlr.core.fitting.text import TextFeatures, text_columns
from rlr.core.learner import BuiltInLearner, Learner
from rlr.core.prediction import Array
from rlr.data.columns.categories import categorical, codes_among
from rlr.data.dataset import Dataset, Rows, as_matrix
from rlr.data.limits import MAX_CELLS
from rlr.data.schema import UNSEEN_CATEGORY
from rlr.messages.wording import counted, quote
from rlr.models.capabilities import Capabilities
from rlr.models.parameters import COUNT, NONE, one_of

# With `max_categories="auto"`, the most cells that one-hot encoding may make.
_AFFORDABLE_CELLS = MAX_CELLS // 4


class _ReadsText:
    def _fit_text(self, X: pd.DataFrame) -> pd.DataFrame:
        self.text_ = TextFeatures().fit(X) if text_columns(X) else None
        return self._without_text(X)

    def _without_text(self, X: pd.DataFrame) -> pd.DataFrame:
        return X if self.text_ is None else self.text_.transform(X)


class Encoder(_ReadsText, TransformerMixin, BaseEstimator):
    """Imputes numbers by the median and standardises them. One-hot encodes categories.

    A missing category is a category of its own. One that the training rows lack is all zeros, or
    the `typical_category` where some were missing. With `max_categories`, a feature's rarer
    categories are all zeros; "auto" keeps as many as the table's length allows. A column that is
    constant in the training rows is zeros too, so that the others keep their places from fold to
    fold; `compact` drops it instead, for models that depend on the number of columns. `as_frame`
    keeps the names, for parameters that name a column.
    """

    capabilities = Capabilities(holds_rows=False, exports=True)
    parameter_rules: ClassVar = {"max_categories": COUNT | one_of("auto") | NONE}

    def __init__(
        self, compact: bool = False, max_categories: int | str | None = None, as_frame: bool = False
    ) -> None:
        self.compact = compact
        self.max_categories = max_categories
        self.as_frame = as_frame

    def fit(
        self,
        X: pd.DataFrame,
        y: Any = None,
        whole: pd.DataFrame | None = None,
        scale_on_whole: bool = False,
    ) -> Self:
        """`whole` is the dataset that X is part of. It decides which columns there are."""
        whole = X if whole is None else whole
        if fault := self.too_wide(whole):
            raise ValueError(fault)
        most, X, whole = self._most(whole), self._fit_text(X), self._without_text(whole)
        self.sizes_ = _sizes(X)
        is_number, train = self.sizes_ == 0, self._matrix(X)
        codes = train[:, ~is_number].T
        levels = [
            _commonest(*pair, most) for pair in zip(codes, self.sizes_[~is_number], strict=True)
        ]
        numbers = make_pipeline(
            SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
        )
        self.columns_ = ColumnTransformer([("numbers", numbers, is_number)]).fit(train)
        self.levels_, self.seen_ = levels, list(map(np.unique, codes))
        self.stand_ins_ = {at: typical_category(X.iloc[:, at], y) for at in _with_missing(X)}
        self.merged_ = [
            name
            for name, kept, seen in zip(X.columns[~is_number], levels, self.seen_, strict=True)
            if len(seen) > len(kept)
        ]
        self.varies_ = self._informative(train)
        if not self.varies_.any():
            raise ValueError("every feature is constant in the training rows")
        self.kept_ = self.varies_
        if not self.compact:
            self.kept_ = self.varies_ | self._informative(self._matrix(whole))
        if scale_on_whole and is_number.any():
            imputer, scaler = self.columns_.named_transformers_["numbers"]
            scaler.fit(imputer.transform(self._matrix(whole)[:, is_number]))
        names = list(X.columns[is_number]) + [
            f"{name}={[*X[name].cat.categories, '(missing)'][int(level)]}"
            for name, kept in zip(X.columns[~is_number], levels, strict=True)
            for level in kept
        ]
        self.names_ = [name for name, kept in zip(names, self.kept_, strict=True) if kept]
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        """Do the arithmetic here, since scikit-learn's checks take far longer than one row does."""
        matrix = as_matrix(self._without_text(X))
        parts = [self._standardised(matrix[:, self.sizes_ == 0])]
        # The oldest saved models do not list the codes that they saw.
        categories = np.flatnonzero(self.sizes_).tolist(), self.seen_ or self.levels_, self.levels_
        for at, seen, levels in zip(*categories, strict=True):
            codes, size = matrix[:, at], self.sizes_[at]
            is_seen = (codes < size) & (seen[np.searchsorted(seen[:-1], codes)] == codes)
            known = np.where(is_seen, codes, self.stand_ins_.get(at, -1))
            parts.append(np.where(np.isnan(codes), size, known)[:, None] == levels)
        encoded = np.hstack(parts, dtype=float)
        encoded = np.ascontiguousarray(encoded if self.kept_.all() else encoded[:, self.kept_])
        encoded[:, ~self.varies_[self.kept_]] = 0
        if not self.as_frame:
            return encoded
        # A column named "plan=a" would clash with the category "a" of the column "plan".
        repeats = pd.Index(self.names_).duplicated()
        names = [f"{name} ({at})" if repeats[at] else name for at, name in enumerate(self.names_)]
        return pd.DataFrame(encoded, columns=names, copy=False)

    def _standardised(self, numbers: Array) -> Array:
        if not numbers.shape[1]:
            return numbers
        [(_, imputer), (_, scaler)] = self.columns_.named_transformers_["numbers"].steps
        filled = np.where(np.isnan(numbers), imputer.statistics_, numbers)
        return (filled - scaler.mean_) / scaler.scale_

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array(self.names_, dtype=object)

    def too_wide(self, X: pd.DataFrame) -> str:
        """Say why the encoded table would be too large, if it would."""
        widths = _widths(X, self._most(X))
        if len(X) * (total := int(widths.sum())) <= MAX_CELLS:
            return ""
        return (
            f"with its categories encoded, the table has {len(X):,} rows × {total:,} columns, over "
            f"the limit of {MAX_CELLS:,} cells. {quote(X.columns[widths.argmax()])} alone has "
            f'{counted(int(widths.max()), "value")}: leave it out with the option "drop".'
        )

    def _matrix(self, X: pd.DataFrame) -> Array:
        """Return the numbers and codes, with "missing" as each feature's last category."""
        matrix = as_matrix(X)
        if not self.sizes_.any():
            return matrix
        return np.where(np.isnan(matrix) & (self.sizes_ > 0), self.sizes_, matrix)

    def _most(self, X: pd.DataFrame) -> int | None:
        """Return how many categories a column keeps, or None for all."""
        if not isinstance(self.max_categories, str):
            return self.max_categories
        most = int(_sizes(X).max()) + 1
        while most > 2 and len(X) * _widths(X, most).sum() > _AFFORDABLE_CELLS:
            most = most * 4 // 5
        return most

    def _informative(self, matrix: Array) -> NDArray[np.bool_]:
        """Mark the encoded columns that vary in these rows. Of two categories, one is enough."""
        numbers = matrix[:, self.sizes_ == 0]
        marks = [np.fmax.reduce(numbers, axis=0) > np.fmin.reduce(numbers, axis=0)]
        for codes, levels in zip(matrix[:, self.sizes_ > 0].T, self.levels_, strict=True):
            present = np.unique(codes)
            marks.append(np.isin(levels, present if len(present) > 2 else present[1:]))
        return np.concatenate(marks)


def _commonest(codes: Array, size: int, most: int | None) -> Array:
    counts = np.bincount(codes.astype(np.intp), minlength=size + 1)
    return np.sort(np.argsort(-counts, kind="stable")[:most]).astype(float)


def _widths(X: pd.DataFrame, most: int | None) -> NDArray[np.intp]:
    """Count the columns that each feature is encoded as."""
    widths = np.minimum(_sizes(X), most or MAX_CELLS)
    return np.where(widths > 2, widths, 1)


def _sizes(X: pd.DataFrame) -> NDArray[np.intp]:
    """Count each feature's categories; 0 for numbers."""
    return np.array([len(getattr(dtype, "categories", ())) for dtype in X.dtypes])


class SeenCategories(_ReadsText, TransformerMixin, BaseEstimator):
    """Turns text to numbers, and replaces each category that the training rows lack.

    It becomes the `typical_category` where some were missing. Elsewhere it becomes missing, of
    which the model has then learnt no effect.
    """

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        X = self._fit_text(X)
        self.categories_ = {
            at: X.iloc[:, at].cat.remove_unused_categories().cat.categories.tolist()
            for at in np.flatnonzero(_sizes(X)).tolist()
        }
        self.stand_ins_ = {
            at: X.dtypes.iloc[at].categories[typical_category(X.iloc[:, at], y)]
            for at in _with_missing(X)
        }
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        X = self._without_text(X).copy(deep=False)
        dtypes = X.dtypes.tolist()
        for at, seen in self.categories_.items():
            if dtypes[at].categories.tolist() != seen:
                other = seen.index(self.stand_ins_[at]) if at in self.stand_ins_ else -1
                X.isetitem(at, categorical(codes_among(X.iloc[:, at].array, seen, other), seen))
        return X


def _with_missing(X: pd.DataFrame) -> list[int]:
    """Return the positions of the columns of categories in which some cells are missing."""
    categorical = np.flatnonzero(_sizes(X)).tolist()
    return [at for at in categorical if 0 < X.iloc[:, at].count() < len(X)]


def typical_category(column: pd.Series, y: Any) -> int:
    """Return the code of the category that says least about the target. It answers for new ones.

    Its mean target is nearest to that of all rows that have a category, counting the standard error
    of the mean, so that of equals the commonest wins. Whole numbers in y are classes.
    """
    codes = column.cat.codes.to_numpy()
    y = np.zeros(len(codes)) if y is None else np.asarray(y)
    targets = pd.DataFrame(y) if y.dtype.kind == "f" else pd.get_dummies(y, dtype=float)
    targets, codes = targets[codes >= 0], codes[codes >= 0]
    by_code = (targets - targets.mean()).groupby(codes)
    variance = targets.var(ddof=0).sum() or 1.0
    return int(((by_code.mean() ** 2).sum(axis=1) + variance / by_code.size()).idxmin())


def with_unseen(dataset: Dataset, rows: Rows) -> pd.DataFrame:
    """Return these rows, with a test table's unseen categories marked as they are in new rows."""
    X = dataset.X.take(rows)
    for name, unseen in dataset.unseen.items():
        column = X[name].cat.add_categories([UNSEEN_CATEGORY])
        X[name] = column.mask(np.isin(rows, unseen), UNSEEN_CATEGORY)
    return X


def for_model(preprocessor: Any, X: pd.DataFrame) -> Any:
    """Preprocess new rows. To a user's own code, an unseen category is a missing one."""
    if not isinstance(preprocessor, Encoder | SeenCategories):
        X = X.copy(deep=False)
        for at, dtype in enumerate(X.dtypes):
            if UNSEEN_CATEGORY in getattr(dtype, "categories", ()):
                X.isetitem(at, X.iloc[:, at].cat.set_categories(dtype.categories[:-1]))
    return X if preprocessor is None else preprocessor.transform(X)


def warn_of_merged_categories(columns: Iterable[str]) -> None:
    for name in columns:
        warnings.warn(
            f'The rarer categories of {quote(name)} were merged into one. "max_categories" under '
            '"params" sets how many are kept.',
            stacklevel=1,
        )


def make_preprocessor(learner: Learner, seed: int) -> Any:
    """Return a new transformer, or None if the model takes the table as it is."""
    if not isinstance(learner.preprocess, str):
        return seeded(build(learner.preprocess), seed)
    if learner.preprocess != "none":
        return Encoder()
    return SeenCategories() if isinstance(learner, BuiltInLearner) else None
