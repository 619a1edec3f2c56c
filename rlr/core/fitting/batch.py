"""Candidates fitted on one split's training rows, and their predictions for other rows."""

import contextlib
import math
import random
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rlr.core.fitting import explanation
from rlr.core.fitting.estimators import make_estimator
from rlr.core.fitting.mesh import mesh
from rlr.core.fitting.outputs import answer, predict_rows, predicted, with_scores
from rlr.core.fitting.preprocessing import Encoder, make_preprocessor, warn_of_merged_categories
from rlr.core.fitting.weights import fit_takes, fit_weighted, warn_of_unusual_unit, warn_unweighted
from rlr.core.learner import BuiltInLearner, Candidate, Learner
from rlr.core.metrics import Metric
from rlr.core.prediction import Array, Failure, Finding, Prediction, Seconds, one_line
from rlr.data.dataset import Dataset, Rows

# One dataset's encoded splits, kept for the next learner. On a small table, encoding takes longer
# than most fits.
Encoded = dict[Any, tuple[Any, ...]]
_SMALL_TABLE = 100_000
_MOST_ENCODED = 50


@dataclass(frozen=True, eq=False)
class Batch:
    """Candidates to fit on the same rows: what a worker is sent, and what the cache keeps."""

    learner: Learner
    candidates: tuple[Candidate, ...]
    train: Rows
    # The rows to predict, and those that a model which asks for them may stop early on.
    test: Rows
    validation: Rows | None
    seed: int
    reseed: bool = False
    scale_on_all_rows: bool = False
    draws_mesh: bool = False
    # Whether the model's `_predict_grid` answers for every candidate in one call.
    at_once: bool = False
    # The metric by which to measure what the model relies on, and whether to add its effects.
    explains: Metric | None = None
    in_full: bool = False


def fit_batch(
    dataset: Dataset,
    batch: Batch,
    seconds: float = math.inf,
    catch: bool = True,
    encoded: Encoded | None = None,
) -> list[Prediction | Failure]:
    """Return each candidate's prediction or failure, in order.

    It returns early, with at least one, once `seconds` have passed and preprocessing is repaid.
    """
    started = last = time.perf_counter()
    caught = (Exception, SystemExit) if catch else ()
    results: list[Prediction | Failure] = []
    with _counting_warnings() as warned:

        def keep(group: list[Prediction | Failure]) -> None:
            nonlocal last
            share = (time.perf_counter() - last) / len(group)
            for result in group:
                took: Any = (
                    share if isinstance(result, Failure) else result.seconds._replace(total=share)
                )
                results.append(replace(result, seconds=took, warnings=dict(warned)))
                warned.clear()
            last = time.perf_counter()

        try:
            fold = Fold(dataset, batch, encoded)
            deadline = started + max(seconds, 10 * (time.perf_counter() - started))
            if batch.at_once:
                keep(list(fold.predict_grid()))
                return results
        except caught as error:
            keep([Failure.of(error)] * len(batch.candidates))
            return results
        for candidate in batch.candidates:
            try:
                keep([fold.predict(candidate)])
            except caught as error:
                keep([Failure.of(error)])
            if last > deadline:
                break
    return results


class Fold:
    """A batch's rows, preprocessed. No model is given the labels of the rows to predict."""

    def __init__(self, dataset: Dataset, batch: Batch, encoded: Encoded | None = None) -> None:
        self._dataset, self._batch, self._classes = dataset, batch, len(dataset.classes)
        self._y = dataset.y[batch.train]
        if self._classes and len(np.unique(self._y)) < self._classes:
            raise ValueError("an inner fold has no training rows of some class; use fewer folds")
        preprocessor = make_preprocessor(batch.learner, batch.seed)
        if (
            encoded is not None
            and isinstance(preprocessor, Encoder)
            and dataset.X.size < _SMALL_TABLE
        ):
            rows = (batch.train, batch.test, batch.validation)
            key = (
                repr([vars(preprocessor), batch.scale_on_all_rows, batch.draws_mesh]),
                *(None if own is None else own.tobytes() for own in rows),
            )
            prepared = encoded[key] if key in encoded else self._prepare(preprocessor)
            if len(encoded) < _MOST_ENCODED and prepared[1].size < _SMALL_TABLE:
                encoded[key] = prepared
        else:
            prepared = self._prepare(preprocessor)
        self.preprocessor, self._train, self._test, self._validation, self._mesh = prepared
        if isinstance(self.preprocessor, Encoder):
            warn_of_merged_categories(self.preprocessor.merged_)

    def _prepare(self, preprocessor: Any) -> tuple[Any, ...]:
        """Return the fitted preprocessor, then the rows to train on, predict, stop on and draw."""
        dataset, batch = self._dataset, self._batch
        X = dataset.X.take(batch.train)
        if isinstance(preprocessor, Encoder):
            whole = dataset.X[: len(dataset.y) - dataset.test_rows]
            if dataset.weights is not None:
                whole = whole[dataset.weights[: len(whole)] > 0]
            X = preprocessor.fit(X, None, whole, batch.scale_on_all_rows).transform(X)
        elif preprocessor is not None:
            # A target encoder treats its own training rows differently.
            X = preprocessor.fit_transform(X, self._y.copy())
        others = [
            None if rows is None else dataset.X.take(rows)
            for rows in (batch.test, batch.validation)
        ]
        others.append(mesh(dataset) if batch.draws_mesh else None)
        return (
            preprocessor,
            X,
            *(
                own if own is None or preprocessor is None else preprocessor.transform(own)
                for own in others
            ),
        )

    def fit(self, candidate: Candidate) -> Any:
        # A model that draws from these gives the same result in whichever worker it lands.
        random.seed(self._batch.seed)
        np.random.seed(self._batch.seed)  # noqa: NPY002
        estimator = self._estimator(candidate)
        # Copies, since an estimator may work in place and the next one needs the same rows.
        X, y, weights = self._train.copy(), self._y.copy(), self._weights(self._batch.train)
        extras = self._stopping_arguments(estimator)
        if weights is None:
            estimator.fit(X, y, **extras)
            return estimator
        if not (
            isinstance(self._batch.learner, BuiltInLearner) or self._dataset.weights_are_counts
        ):
            warn_of_unusual_unit(weights)
        fit_weighted(estimator, X, y, weights, **extras)
        return estimator

    def _weights(self, rows: Rows) -> Array | None:
        if isinstance(self._batch.learner, BuiltInLearner):
            return self._dataset.relative_weights(rows, self._batch.train)
        return self._dataset.weights_at(rows)

    def _stopping_arguments(self, estimator: Any) -> dict[str, Any]:
        if (rows := self._batch.validation) is None:
            return {}
        arguments: dict[str, Any] = {"validation": (self._validation.copy(), self._dataset.y[rows])}
        if self._dataset.weights is None:
            return arguments
        if fit_takes(estimator, "validation_weight"):
            return arguments | {"validation_weight": self._weights(rows)}
        message = "fit names no validation_weight, so it stops early on unweighted rows."
        warnings.warn(message, stacklevel=1)
        return arguments

    def predict(self, candidate: Candidate) -> Prediction:
        started = _clocks()
        estimator = self.fit(candidate)
        fitted = _clocks()
        answered = answer(estimator, self._test, self._classes)
        (fit, fit_cpu), (predict, predict_cpu) = fitted - started, _clocks() - fitted
        return replace(
            with_scores(estimator, self._test, answered, self._classes),
            mesh=None if self._mesh is None else predicted(estimator, self._mesh, self._classes),
            seconds=Seconds(fit, predict, fit_cpu, predict_cpu),
            explanation=self._explain(estimator, metric)
            if (metric := self._batch.explains)
            else (),
        )

    def _explain(self, estimator: Any, metric: Metric) -> list[Finding]:
        dataset, seed = self._dataset, self._batch.seed
        predict = partial(predict_rows, self.preprocessor, estimator, classes=self._classes)
        rows = explanation.sampled(dataset, self._batch.test, seed)
        found = explanation.importances(dataset, rows, predict, metric, seed)
        if self._batch.in_full:
            for name in explanation.leading_features(dataset, found):
                found += explanation.effects(dataset, rows, predict, name)
            found += explanation.coefficients(dataset, estimator, self.preprocessor)
            found += explanation.terms(dataset, estimator)
        return found

    def predict_grid(self) -> Iterator[Prediction | Failure]:
        estimator, n = self._estimator({}), len(self._test)
        if self._dataset.weights is not None:
            warn_unweighted(estimator)
        rows = np.asarray(self._test) if self._mesh is None else np.vstack([self._test, self._mesh])
        started = _clocks()
        outputs = estimator._predict_grid(
            np.asarray(self._train), self._y, rows, self._batch.candidates
        )
        fit, fit_cpu = (_clocks() - started) / len(outputs)
        for output in outputs:
            if isinstance(output, Exception):
                yield Failure.of(output)
                continue
            labels, decisions, probabilities = output
            yield Prediction(
                {
                    "label": labels[:n],
                    "decision": decisions[:n].reshape(n, -1),
                    "probability": probabilities[:n],
                },
                None if self._mesh is None else labels[n:],
                Seconds(fit, np.nan, fit_cpu, np.nan),
            )

    def _estimator(self, candidate: Candidate) -> Any:
        return make_estimator(self._batch.learner, candidate, self._batch.seed, self._batch.reseed)


def _clocks() -> Any:
    return np.array([time.perf_counter(), time.process_time()])


@contextlib.contextmanager
def _counting_warnings() -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_, **__: counts.update([one_line(message)])
        yield counts
