"""What the boosting libraries share: stopping early, and categories by number."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.utils.class_weight import compute_sample_weight

from rlr.core.fitting.preprocessing import warn_of_merged_categories
from rlr.data.blocks import Blocks
from rlr.data.columns.categories import categorical, codes_among
from rlr.learners.wrapper import Wrapper
from rlr.models.capabilities import Capabilities
from rlr.models.parameters import COUNT, NONE, one_of

MAX_ROUNDS = 5000
# Rounds without a better validation loss after which boosting stops.
PATIENCE = 50
# "auto" fits with a column's few commonest categories, then again with all that have enough rows.
_FEW_CATEGORIES = 32
_LEAST_ROWS = 3


class Subset(NamedTuple):
    """The rows to train on, or those to stop on."""

    X: Any
    y: Any
    weights: Any


class Booster(Wrapper):
    """Stops early, on the validation rows that the harness gives it.

    `max_categories` keeps so many of a column's commonest categories, and merges the rest. Rare
    ones may be signal or may only be memorised, so "auto" fits both ways and keeps the model with
    the lower validation loss.
    """

    capabilities = Capabilities(
        categories=True, monotone=True, holds_rows=False, labels_from="predict_proba"
    )
    parameter_rules: ClassVar = {"max_categories": COUNT | one_of("auto") | NONE}
    monotone_parameter = "monotone_constraints"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation: tuple[Any, Any] | None = None,
        validation_weight: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        train = Subset(pd.DataFrame(X), np.asarray(y), sample_weight)
        if validation is None:  # Inside a pipeline, say.
            train, stop = self._set_aside(train, Blocks(groups, time))
        else:
            stop = Subset(pd.DataFrame(validation[0]), np.asarray(validation[1]), validation_weight)
        self._check_monotone(train.X, train.y)
        settings, y = self._settings(train.X.columns), self._target(train.y)
        choices = _kept_categories(train.X, settings.pop("max_categories", None))
        fits = []
        for self.categories_ in choices:
            self.model_ = self._boost(
                settings.copy(),
                Subset(self._columns(train.X), y, train.weights),
                Subset(self._columns(stop.X), self._scaled(stop.y), stop.weights),
            )
            loss = self._loss(stop) if len(choices) > 1 else 0
            fits.append((loss, self.model_, self.categories_))
        _, self.model_, self.categories_ = min(fits, key=lambda fit: fit[0])
        warn_of_merged_categories(
            str(name)
            for at, (name, column) in enumerate(train.X.items())
            if f"x{at}" in self.categories_ and column.nunique() > len(self.categories_[f"x{at}"])
        )
        return self

    def _boost(self, settings: dict[str, Any], train: Subset, stop: Subset) -> Any:
        raise NotImplementedError

    def _set_aside(self, whole: Subset, blocks: Blocks) -> list[Subset]:
        X, y, weights = whole
        is_stratified = is_classifier(self) and np.unique(y, return_counts=True)[1].min() > 4
        parts = blocks.hold_out(
            np.arange(len(y)), self.random_state or 0, y if is_stratified else None
        )
        return [
            Subset(X.take(rows), y[rows], None if weights is None else np.asarray(weights)[rows])
            for rows in parts
        ]

    def _loss(self, rows: Subset) -> float:
        if not is_classifier(self):
            return mean_squared_error(rows.y, self.predict(rows.X), sample_weight=rows.weights)
        probabilities = self.predict_proba(rows.X)
        return log_loss(rows.y, probabilities, sample_weight=rows.weights, labels=self.classes_)

    def _columns(self, X: Any) -> Any:
        return pd.DataFrame(self._numbered(X))

    def _numbered(self, X: Any) -> dict[str, Any]:
        """Number the categories, since the libraries refuse some text. Merged ones come last."""
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
        columns = {f"x{at}": column.values for at, (_, column) in enumerate(frame.items())}
        for name, kept in self.categories_.items():
            codes = codes_among(columns[name], kept, other=len(kept))
            columns[name] = categorical(codes, range(len(kept) + 1))
        return columns


def stopping_weights(settings: dict[str, Any], stop: Subset) -> list[Any] | None:
    """Weigh the validation rows as the training loss does, classes' weights included."""
    by_class = [settings.get("class_weight"), "balanced" if settings.get("is_unbalance") else None]
    factors = [stop.weights]
    factors += [compute_sample_weight(rule, stop.y) for rule in by_class if rule is not None]
    if settings.get("scale_pos_weight") is not None and len(np.unique(stop.y)) == 2:
        factors.append(np.where(stop.y == stop.y.max(), settings["scale_pos_weight"], 1.0))
    factors = [factor for factor in factors if factor is not None]
    return [np.prod(factors, axis=0)] if factors else None


def _kept_categories(frame: pd.DataFrame, most: int | str | None) -> list[dict[str, list[Any]]]:
    """Return the choices to try, each giving every column's kept categories."""
    limit: Any = _FEW_CATEGORIES if most == "auto" else most

    def kept(column: pd.Series, least_rows: float) -> list[Any]:
        """In the column's own order, so that the categories' names change no fit."""
        rows = column.value_counts()
        chosen = {*rows.index[:limit], *rows.index[rows >= least_rows]}
        return [category for category in column.cat.categories.tolist() if category in chosen]

    columns = {f"x{at}": c for at, (_, c) in enumerate(frame.items()) if c.dtype == "category"}
    few, many = ({name: kept(c, n) for name, c in columns.items()} for n in (np.inf, _LEAST_ROWS))
    return [few, many] if most == "auto" and many != few else [few]
