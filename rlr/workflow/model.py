"""A fitted model: saving it, loading it, and predicting and scoring new rows.

What only scoring or explaining needs is imported late, so that predicting does not wait for it.
"""

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from rlr.core.prediction import INTERVAL_ENDS, Failure, Prediction, concatenated
from rlr.data.columns.categories import as_number
from rlr.data.dataset import from_matrix
from rlr.data.formats.typed import cells_by_name, is_records
from rlr.data.new_rows import NewRows, open_rows, read_rows, texts_of_column
from rlr.data.spec import READING_OPTIONS, DatasetSpec
from rlr.data.table import Table
from rlr.messages.errors import InputError
from rlr.messages.wording import quoted
from rlr.results.model_file import ModelFile, read_model
from rlr.results.training_summary import shifts
from rlr.system.files import user_path

if TYPE_CHECKING:
    from rlr.topics.checkup import Checkup

# One-hot encoding all of a long table at once could exhaust the memory.
_ROWS_AT_ONCE = 100_000


class Model:
    """What `rlr.fit` returns.

    Attributes
    ----------
    name : str
        The model's name in its study.
    scores : dict
        An estimate of each metric for new rows, from rows that neither the fit nor any choice of
        settings or of model had seen.
    params : list of dict
        The tuned parameters: one set, or one for each member of an ensemble.
    threshold : float or None
        The probability, or else the decision value, from which a row is called positive.
    needs_trust : bool
        Whether its file holds code, and so loads only with `trust`.
    holds_rows : bool
        Whether its file holds training rows, and so should be shared only as the data are.
    trained : str or None
        When it was fitted, such as "2025-03-01T09:30:00+00:00". Older files do not say.
    """

    def __init__(self, file: ModelFile) -> None:
        self._file, self._card, self._predictor = file, file.card, file.predictor
        self.name, self.scores = file.card.name, file.card.scores
        self.params, self.threshold = file.card.params, file.card.threshold
        self.needs_trust, self.holds_rows = file.needs_trust, file.card.holds_rows
        self.trained = file.card.trained

    @classmethod
    def load(cls, path: str | PathLike[str], *, trust: bool = False) -> "Model":
        """Open a saved model. It runs no code from the file unless `trust` is set."""
        return cls(read_model(user_path(path), trust))

    def save(self, path: str | PathLike[str]) -> None:
        self._file.write(user_path(path))

    def predict(
        self,
        rows: Any,
        *,
        keep: Sequence[str] = (),
        explain: bool = False,
        check: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Return the rows' identifiers, `prediction`, and `probability_LABEL` for each class.

        `rows` is a DataFrame, an array, a file's path, a dict for one row, or a list of dicts.
        `options` say how a file is written, and `keep` names further columns to copy. A model with
        an interval adds `lower` and `upper`, and `explain` adds the columns of `Model.explain`, as
        `contribution_COLUMN`. If some rows are unlike the training table's, a last column,
        `warning`, says how. `check` warns if whole columns have moved, as `rlr predict` does.
        """
        table, new = self._read(rows, options)
        if check:
            self._warn_of_shifts(new)
        keep = [keep] if isinstance(keep, str) else keep
        wanted = {table.position("keep", name) for name in keep}
        copied = {
            column.name: _as_given(_opened(rows), table, at)
            for at, column in enumerate(table.columns)
            if at in wanted or self._card.is_identifier(column.name)
        }
        with self._answering(table):
            found = self._predicted(new)
            outputs = self._outputs(found)
            for name, values in self._contributions(new, found).items() if explain else ():
                outputs[f"contribution_{name}"] = values.to_numpy()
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

    def score(
        self, rows: Any, *, out: str | PathLike[str] | None = None, **options: Any
    ) -> "Checkup":
        """Compare the rows with the training table and, if they have the target, score the model.

        `rows` and `options` are as for `predict`. `out` is a folder for a page with figures. The
        result prints its verdict, and has `passed`, `verdict`, `shifts`, `scores` and `periods`.
        """
        from rlr.render.files import to_files
        from rlr.results.folder import claim
        from rlr.topics.checkup import Checkup
        from rlr.workflow.scoring import examine

        table, new = self._read(rows, options, warns=False)
        with self._answering(table):
            found = self._predicted(new)
        with self._file.importable():
            checkup = Checkup(examine(self._file, table, _reading(options), new, found))
        if out is not None:
            with claim(user_path(out), "score") as folder:
                folder.replace_report(to_files(checkup.report))
        return checkup

    def _warn_of_shifts(self, new: NewRows) -> None:
        sample = new.X.sample(min(len(new.X), _ROWS_AT_ONCE), random_state=0)
        compared = shifts(self._card.training, self._card.columns, sample)
        if names := [shift.feature.column for shift in compared if shift.is_clear]:
            moved = f"{quoted(names, 4)} {'has' if len(names) == 1 else 'have'} clearly moved"
            message = f"{moved} since training. `rlr score` says what that does to the predictions."
            warnings.warn(message, stacklevel=3)

    def _read(
        self, rows: Any, options: dict[str, Any], warns: bool = True
    ) -> tuple[Table, NewRows]:
        schema, spec = self._card.columns, _reading(options)
        table = open_rows(_opened(rows), schema, spec)
        new = read_rows(table, schema, spec)
        if not len(new.X):
            raise InputError(f"{table.origin}: there are no rows of data. Check the file.")
        for notice in (*table.notes, *new.warnings) if warns else ():
            warnings.warn(str(notice), stacklevel=3)
        return table, new

    @contextlib.contextmanager
    def _answering(self, table: Table) -> Iterator[None]:
        try:
            with self._file.importable():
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
        from rlr.workflow.contributions import contributions

        schema = self._card.columns
        background = from_matrix(np.array(self._card.probe_rows), schema)
        parts = contributions(self._predictor, schema, new.X, background, found.predicted)
        return parts if new.exposure is None else parts.mul(new.exposure, axis=0)

    def _outputs(self, found: Prediction) -> dict[str, Any]:
        further = {name: found.outputs[name] for name in INTERVAL_ENDS if name in found.outputs}
        if not (classes := self._card.columns.classes):
            return {"prediction": found.predicted} | further
        labels = typed_labels(classes, self._card.columns.label_type)
        outputs = {"prediction": labels[found.predicted]}
        if found.probabilities is not None:
            names = [f"probability_{label}" for label in classes]
            outputs |= zip(names, found.probabilities.T, strict=True)
        return outputs | further

    def __repr__(self) -> str:
        card = self._card
        return (
            f'<Model "{card.name}": predicts "{card.columns.target}", fitted on {card.rows:,} rows>'
        )


def _opened(rows: Any) -> Any:
    if isinstance(rows, str | PathLike):
        return user_path(rows)
    return [rows] if isinstance(rows, Mapping) else rows


def _as_given(rows: Any, table: Table, at: int) -> Any:
    """Return a column to copy. A file's cells are text, as they were typed."""
    if isinstance(rows, pd.DataFrame):
        return rows.iloc[:, at].array
    if is_records(rows):
        return list(cells_by_name(rows).values())[at]
    return texts_of_column(table, table.columns[at].name)


def typed_labels(classes: tuple[str, ...], label_type: str | None) -> Any:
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
        raise InputError(f'there is no option "{key}". Use: {", ".join(READING_OPTIONS)}.')
    try:
        return DatasetSpec(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f'option "{fault["loc"][0]}": {fault["msg"]}.') from None
