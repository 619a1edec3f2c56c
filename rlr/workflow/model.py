"""A fitted model: saving it, loading it, and predicting new rows."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from rlr.core.choosing.final import Predictor
from rlr.core.outputs import further_outputs
from rlr.core.prediction import Array, Failure, Prediction, concatenated
from rlr.data.columns.categories import as_number
from rlr.data.dataset import from_matrix
from rlr.data.new_rows import NewRows, open_rows, read_rows, texts_of_column
from rlr.data.schema import Schema
from rlr.data.spec import READING_OPTIONS, DatasetSpec
from rlr.data.table import Table
from rlr.messages.errors import InputError
from rlr.results.codec import Payload, holds_code
from rlr.results.model_file import Card, importable_modules, read_model, refit_remedy, write_model
from rlr.results.prediction_file import CONTRIBUTION
from rlr.system.files import user_path
from rlr.workflow.contributions import contributions

# One-hot encoding all of a long table at once could exhaust the memory.
_ROWS_AT_ONCE = 100_000
_WRONG_SCALE = (
    "was saved by a release that calibrated or cut a bag's mean on the wrong scale. It predicts as "
    "it did then, which may be far off. Run the study and `rlr fit` again."
)


class Model:
    """What `rlr.fit` returns.

    Attributes
    ----------
    name : str
        The model's name in its study.
    scores : dict
        The study's estimate of each metric, from rows that the procedure had not seen.
    params : list of dict
        The tuned parameters: one set, or one for each member of an ensemble.
    threshold : float or None
        The probability, or else the decision value, from which a row is called positive.
    needs_trust : bool
        Whether its file holds code, and so loads only with `trust`.
    """

    def __init__(self, card: Card, payload: Payload, predictor: Predictor) -> None:
        self._card, self._payload, self._predictor = card, payload, predictor
        self.name, self.scores = card.name, card.scores
        self.params, self.threshold = card.params, card.threshold
        self.needs_trust = holds_code(payload)

    @classmethod
    def load(cls, path: str | PathLike[str], *, trust: bool = False) -> "Model":
        """Open a saved model. It runs no code from the file unless `trust` is set."""
        card, payload, predictor = read_model(user_path(path), trust)
        with importable_modules(card, payload):
            if not _answers_as_saved(card, predictor):
                raise InputError(
                    f"{path}: here it does not predict as it did when saved. {refit_remedy(card)}"
                )
        return cls(card, payload, predictor)

    def save(self, path: str | PathLike[str]) -> None:
        write_model(user_path(path), self._card, self._payload)

    def predict(
        self, rows: Any, *, keep: Sequence[str] = (), explain: bool = False, **options: Any
    ) -> pd.DataFrame:
        """Return the rows' identifiers, `prediction`, and `probability_LABEL` for each class.

        `rows` is a DataFrame, an array or a file's path, and `options` say how a file is written.
        `keep` names further columns to copy. A model with an interval adds `lower` and `upper`, and
        `explain` adds the columns of `Model.explain`, as `contribution_COLUMN`. If some rows are
        unlike the training table's, a last column, `warning`, says how.
        """
        table, new = self._read(rows, options)
        keep = [keep] if isinstance(keep, str) else keep
        wanted = {table.position("keep", name) for name in keep}
        copied = {
            column.name: rows.iloc[:, at].array
            if isinstance(rows, pd.DataFrame)
            else texts_of_column(table, column.name)
            for at, column in enumerate(table.columns)
            if at in wanted or self._card.is_identifier(column.name)
        }
        with self._answering(table):
            found = self._predicted(new)
            outputs = self._outputs(found)
            for name, values in self._contributions(new, found).items() if explain else ():
                outputs[f"{CONTRIBUTION}{name}"] = values.to_numpy()
        if new.doubts is not None:
            outputs["warning"] = new.doubts
        copied = {f"input_{name}" if name in outputs else name: copied[name] for name in copied}
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(copied | outputs, index=index)

    def explain(self, rows: Any, **options: Any) -> pd.DataFrame:
        """Return, for each row, `(base)` and the contribution of each of the table's columns.

        They sum to the prediction, to the log-odds of the positive class or, with more classes,
        to the score of the predicted one. Energy RLR gives its own terms, and `(all features)`
        for the rest. Any other model needs the extra `explain`.
        """
        table, new = self._read(rows, options)
        with self._answering(table):
            found = self._contributions(new, self._predicted(new))
        return found.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else found

    def _read(self, rows: Any, options: dict[str, Any]) -> tuple[Table, NewRows]:
        schema, spec = self._card.columns, _reading(options)
        is_file = isinstance(rows, str | PathLike)
        table = open_rows(user_path(rows) if is_file else rows, schema, spec)
        new = read_rows(table, schema, spec)
        if not len(new.X):
            raise InputError(f"{table.origin}: there are no rows of data. Check the file.")
        faults = [f"{self.name} {_WRONG_SCALE}"] if self._predictor.mixes_scales else []
        for message in (*table.notes, *new.warnings, *faults):
            warnings.warn(str(message), stacklevel=3)
        return table, new

    @contextlib.contextmanager
    def _answering(self, table: Table) -> Iterator[None]:
        try:
            with importable_modules(self._card, self._payload):
                yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        except Exception as error:
            cause = Failure.of(error).error
            raise InputError(
                f"{table.origin}: {self.name} cannot predict these rows. Check them. {cause}"
            ) from error

    def _predicted(self, new: NewRows) -> Prediction:
        chunks = (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(new.X), _ROWS_AT_ONCE))
        return concatenated(
            [
                self._predictor.predict(
                    new.X[rows], None if new.exposure is None else new.exposure[rows]
                )
                for rows in chunks
            ]
        )

    def _contributions(self, new: NewRows, found: Prediction) -> pd.DataFrame:
        schema = self._card.columns
        background = from_matrix(np.array(self._card.probe_rows), schema)
        parts = contributions(self._predictor, schema, new.X, background, found.predicted)
        return parts if new.exposure is None else parts.mul(new.exposure, axis=0)

    def _outputs(self, found: Prediction) -> dict[str, Any]:
        further = {name: found.outputs[name] for name in further_outputs() if name in found.outputs}
        if not (classes := self._card.columns.classes):
            return {"prediction": found.predicted} | further
        outputs = {"prediction": _typed(classes, self._card.columns.label_type)[found.predicted]}
        if found.probabilities is not None:
            names = [f"probability_{label}" for label in classes]
            outputs |= zip(names, found.probabilities.T, strict=True)
        return outputs | further

    def __repr__(self) -> str:
        card = self._card
        return (
            f'<Model "{card.name}": predicts "{card.columns.target}", fitted on {card.rows:,} rows>'
        )


def probe(predictor: Predictor, schema: Schema, matrix: Array) -> Prediction:
    """Predict a card's probe rows, in which a category is given by its code."""
    X = from_matrix(matrix, schema)
    with warnings.catch_warnings(action="ignore"):
        return predictor.predict(X)


def _answers_as_saved(card: Card, predictor: Predictor) -> bool:
    """Compare the threshold, and every output for the probe rows, with those on the card."""
    try:
        found = probe(predictor, card.columns, np.array(card.probe_rows))
        pairs = [(found.outputs[name], saved) for name, saved in card.probe_answers.items()]
        if card.probe_outputs:
            ranking = found.predicted[:, None] if found.scores is None else found.scores
            pairs.append((ranking, card.probe_outputs))
        return predictor.adjustment.threshold == card.threshold and all(
            np.allclose(
                now,
                saved,
                rtol=1e-5,
                atol=1e-7 * np.abs(np.nan_to_num(now, posinf=0, neginf=0)).max(),
            )
            for now, saved in pairs
        )
    except Exception:
        return False


def _typed(classes: tuple[str, ...], label_type: str | None) -> Any:
    """Return the labels as numbers or booleans, if the table held them so or that is lossless."""
    if label_type == "text":
        return np.array(classes, dtype=object)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in classes):
        return np.array(list(map(int, classes)))
    if set(classes) == {"False", "True"}:
        return np.array([label == "True" for label in classes])
    numbers = np.array(list(map(as_number, classes)))
    spelt_back = (
        label in (repr(number), repr(number).removesuffix(".0"))
        for label, number in zip(classes, numbers.tolist(), strict=True)
    )
    is_exact = label_type == "number" or all(spelt_back)
    return numbers if is_exact and (abs(numbers) < 2**53).all() else np.array(classes, dtype=object)


def _reading(options: dict[str, Any]) -> DatasetSpec:
    for key in options.keys() - set(READING_OPTIONS):
        raise InputError(f'predict: there is no option "{key}". Use: {", ".join(READING_OPTIONS)}.')
    try:
        return DatasetSpec(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f'predict: option "{fault["loc"][0]}": {fault["msg"]}.') from None
