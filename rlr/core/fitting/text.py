"""Columns of text to numbers, by latent semantic analysis of a split's training rows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

_COMPONENTS = 30
_MOST_PIECES = 10_000


class TextFeatures(TransformerMixin, BaseEstimator):
    """Replaces each column of text by the leading components of its TF-IDF matrix.

    What is counted is the pieces of three and four letters within words, which suits any language
    and forgives spelling. They are hashed, so a saved model lists none of its training words.
    """

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.by_column_ = {name: _fitted(X[name]) for name in text_columns(X)}
        return self

    def sources(self) -> dict[str, str]:
        """Return the column of text that each new feature comes from."""
        return {
            f"{name} (text {at + 1})": name
            for name, (_, _, components) in self.by_column_.items()
            for at in range(len(components))
        }

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        parts = []
        for name in X:
            if name not in self.by_column_:
                parts.append(X[name])
                continue
            pieces, idf, components = self.by_column_[name]
            values = _tf_idf(_counts(X[name])[:, pieces], idf) @ components.T
            names = [feature for feature, column in self.sources().items() if column == name]
            parts.append(pd.DataFrame(values, X.index, names))
        return pd.concat(parts, axis=1)


def text_columns(X: pd.DataFrame) -> list[str]:
    return [name for name, dtype in X.dtypes.items() if isinstance(dtype, pd.StringDtype)]


def _fitted(texts: pd.Series) -> list[np.ndarray]:
    """Return the hashed pieces that are kept, their inverse frequencies, and the components."""
    from sklearn.utils.extmath import randomized_svd

    # Sorted, so that the order of the rows does not act as a seed.
    counts = _counts(texts.sort_values())
    rows_with = np.bincount(counts.indices, minlength=counts.shape[1])
    # A piece that only one row has can tell nothing about another.
    kept = np.clip((rows_with > 1).sum(), 1, _MOST_PIECES)
    pieces = np.sort(np.argsort(-rows_with, kind="stable")[:kept])
    idf = 1 + np.log((1 + len(texts)) / (1 + rows_with[pieces]))
    _, sizes, components = randomized_svd(
        _tf_idf(counts[:, pieces], idf), _COMPONENTS, random_state=0
    )
    # Beyond the matrix's rank a component is rounding error, which scaling would blow up.
    rank = max(1, int((sizes > 1e-6 * sizes[0]).sum()))
    return [pieces, idf, components[:rank].astype(np.float32)]


def _counts(texts: pd.Series) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    hashing = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), n_features=2**18, alternate_sign=False, norm=None
    )
    positions, distinct = pd.factorize(texts)
    return hashing.transform(distinct)[positions]


def _tf_idf(counts: Any, idf: np.ndarray) -> Any:
    from sklearn.preprocessing import normalize

    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize(counts)
