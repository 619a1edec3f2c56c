"""Candidates fitted on one split's training rows, and their predictions for other rows."""

import math
import random
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlr.core.fitting.estimators import fit_takes, make_estimator, stops_early, takes_default_loss
from rlr.core.fitting.explanation import explain
from rlr.core.fitting.memory import PeakMemory
from rlr.core.fitting.mesh import mesh
from rlr.core.fitting.outputs import Member, main_output, predicted, with_other_outputs
from rlr.core.fitting.preprocessing import Encoder, make_preprocessor, warn_of_merged_categories
from rlr.core.fitting.weights import (
    fit_weighted,
    say_whether_counts,
    warn_of_unusual_unit,
    warn_unweighted,
)
from rlr.core.learner import BuiltInLearner, Candidate, Learner
from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Array, Failure, Prediction, Seconds, one_line
from rlr.core.study import Task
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
    reseed: bool
    scale_on_all_rows: bool = False
    draws_mesh: bool = False
    # Whether the model's `_predict_grid` fits every candidate in one call.
    at_once: bool = False
    # The metric for permutation importances, and whether to add the rest of `explain`.
    explains: Metric | None = None
    in_full: bool = False

    @classmethod
    def of(cls, task: Task, train: Rows, validation: Rows | None, test: Rows) -> "Batch":
        """Return a batch for the task's learner and seed, as yet with no candidates."""
        resampling = task.study.resampling
        stop = validation if stops_early(task.learner) else None
        seed = resampling.model_seed(task.split)
        return cls(task.learner, (), train, test, stop, seed, resampling.vary_seeds)


def refit_rows(task: Task) -> tuple[Rows, Rows | None]:
    """Return the rows to train on and those to stop early on, for a fit outside the inner folds."""
    if stops_early(task.learner):
        return task.study.resampling.stopping_split(task.dataset, task.train)
    return task.train, None


def fit_batch(
    dataset: Dataset,
    batch: Batch,
    seconds: float = math.inf,
    catch: bool = True,
    encoded: Encoded | None = None,
) -> list[Prediction | Failure]:
    """Return each candidate's prediction or failure, in order.

    It returns early, with at least one result, after `seconds` or after ten times the time that
    preprocessing took, whichever is longer.
    """
    started = last = time.perf_counter()
    caught = (Exception, SystemExit) if catch else ()
    results: list[Prediction | Failure] = []
    warned: Counter[str] = Counter()
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda message, *_, **__: warned.update([one_line(message)])

        def keep(group: list[Prediction | Failure]) -> None:
            """Add results, with the time and the warnings since the last were added."""
            nonlocal last
            share = (time.perf_counter() - last) / len(group)
            for result in group:
                took = result.seconds._replace(total=share)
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
                prediction = fold.predict(candidate)
                last += fold.explaining_seconds
                keep([prediction])
            except caught as error:
                keep([Failure.of(error)])
            if last > deadline:
                break
    return results


class Fold:
    """A batch's rows, preprocessed. No model is given the labels of the rows to predict."""

    def __init__(self, dataset: Dataset, batch: Batch, encoded: Encoded | None = None) -> None:
        self._dataset, self._batch, self._classes = dataset, batch, len(dataset.classes)
        # In units of its mean, so that days and years give the same fit.
        exposure = dataset.exposure_at(batch.train)
        self.exposure_unit = 1.0 if exposure is None else float(exposure.mean())
        self._memory = PeakMemory()
        self._y = self._target(batch.train)
        self.explaining_seconds = 0.0
        self._is_built_in = isinstance(batch.learner, BuiltInLearner)
        if self._classes and len(np.unique(self._y)) < self._classes:
            raise ValueError("an inner fold has no training rows of some class; use fewer folds")
        prepared = self._prepared(make_preprocessor(batch.learner, batch.seed), encoded)
        self.preprocessor, self._train, self._test, self._validation, self._mesh = prepared
        if isinstance(self.preprocessor, Encoder):
            warn_of_merged_categories(self.preprocessor.merged_)

    def _prepared(self, preprocessor: Any, encoded: Encoded | None) -> tuple[Any, ...]:
        """Like `_prepare`, but share the work with other learners through `encoded`."""
        batch, is_small = self._batch, self._dataset.X.size < _SMALL_TABLE
        if encoded is None or not (is_small and isinstance(preprocessor, Encoder)):
            return self._prepare(preprocessor)
        parts = [rows for rows in (batch.train, batch.test, batch.validation) if rows is not None]
        settings = repr([vars(preprocessor), batch.scale_on_all_rows, batch.draws_mesh])
        key = settings, *(rows.tobytes() for rows in parts)
        prepared = encoded.get(key) or self._prepare(preprocessor)
        if len(encoded) < _MOST_ENCODED and prepared[1].size < _SMALL_TABLE:
            encoded[key] = prepared
        return prepared

    def _prepare(self, preprocessor: Any) -> tuple[Any, ...]:
        """Return the fitted preprocessor, then the training, test, validation and mesh rows."""
        dataset, batch = self._dataset, self._batch
        X = dataset.X.take(batch.train)
        if isinstance(preprocessor, Encoder):
            whole = dataset.X[: len(dataset.y) - dataset.test_rows]
            if dataset.weights is not None:
                whole = whole[dataset.weights[: len(whole)] > 0]
            X = preprocessor.fit(X, None, whole, batch.scale_on_all_rows).transform(X)
        elif preprocessor is not None:
            # Not fit and then transform: a target encoder cross-fits its training rows.
            X = preprocessor.fit_transform(X, self._y.copy())
        validation = None if batch.validation is None else dataset.X.take(batch.validation)
        others = [
            dataset.X.take(batch.test),
            validation,
            mesh(dataset) if batch.draws_mesh else None,
        ]
        if preprocessor is not None:
            others = [None if rows is None else preprocessor.transform(rows) for rows in others]
        return preprocessor, X, *others

    def fit(self, candidate: Candidate) -> Any:
        # So that a model which uses the global generators gives the same result in any worker.
        random.seed(self._batch.seed)
        np.random.seed(self._batch.seed)  # noqa: NPY002
        estimator = self._estimator(candidate)
        # Copies, since an estimator may work in place and the next one needs the same rows.
        X, y, weights = self._train.copy(), self._y.copy(), self._weights(self._batch.train)
        extras = self._stopping_arguments(estimator)
        if weights is None:
            estimator.fit(X, y, **extras)
            return estimator
        dataset = self._dataset
        if not (self._is_built_in or dataset.weights_are_counts):
            warn_of_unusual_unit(weights)
        say_whether_counts(estimator, dataset.weights_are_counts and dataset.exposure is None)
        fit_weighted(estimator, X, y, weights, **extras)
        return estimator

    def _exposure(self, rows: Rows) -> Array | None:
        return self._dataset.exposure_at(rows, self.exposure_unit)

    def _target(self, rows: Rows) -> Array:
        """A model learns rates, weighted by their exposure. Under Poisson's loss that is exactly
        a fit with the exposure as an offset, and it needs nothing of the model but weights.
        """
        y, exposure = self._dataset.y[rows], self._exposure(rows)
        return y if exposure is None else y / exposure

    def _weights(self, rows: Rows) -> Array | None:
        weights, exposure = self._dataset.weights_at(rows), self._exposure(rows)
        if self._is_built_in:
            weights = self._dataset.relative_weights(rows, self._batch.train)
        return weights if exposure is None else exposure * (1 if weights is None else weights)

    def _stopping_arguments(self, estimator: Any) -> dict[str, Any]:
        if (rows := self._batch.validation) is None:
            return {}
        arguments: dict[str, Any] = {"validation": (self._validation.copy(), self._target(rows))}
        if (weights := self._weights(rows)) is None:
            return arguments
        if fit_takes(estimator, "validation_weight"):
            return arguments | {"validation_weight": weights}
        message = "fit names no validation_weight, so it stops early on unweighted rows."
        warnings.warn(message, stacklevel=1)
        return arguments

    def predict(self, candidate: Candidate) -> Prediction:
        dataset, batch, started = self._dataset, self._batch, _clocks()
        estimator = self.fit(candidate)
        fitted = _clocks()
        prediction = main_output(estimator, self._test, self._classes)
        (fit, fit_cpu), (predict, predict_cpu) = fitted - started, _clocks() - fitted
        prediction = replace(
            with_other_outputs(estimator, self._test, prediction, self._classes),
            mesh=None if self._mesh is None else predicted(estimator, self._mesh, self._classes),
            seconds=Seconds(fit, predict, fit_cpu, predict_cpu),
            peak_megabytes=self._memory.megabytes(),
        ).times(self._exposure(batch.test))
        if batch.explains is None:
            return prediction
        # Shuffling a column seldom changes a predicted label, so scores show more.
        has_scores = batch.explains.needs == "labels" and prediction.scores is not None
        metric, started = METRICS["auc"] if has_scores else batch.explains, time.perf_counter()
        model = Member(self.preprocessor, estimator, 1.0, self.exposure_unit)
        # Neither its warnings nor its time are the fit's.
        with warnings.catch_warnings(action="ignore"):
            findings = explain(dataset, batch.test, model, metric, batch.seed, batch.in_full)
        self.explaining_seconds = time.perf_counter() - started
        return replace(prediction, explanation=findings)

    def predict_grid(self) -> Iterator[Prediction | Failure]:
        estimator, n = self._estimator({}), len(self._test)
        if self._dataset.weights is not None:
            warn_unweighted(estimator)
        rows = np.asarray(self._test) if self._mesh is None else np.vstack([self._test, self._mesh])
        started = _clocks()
        grid = self._batch.candidates
        outputs = estimator._predict_grid(np.asarray(self._train), self._y, rows, grid)
        fit, fit_cpu = (_clocks() - started) / len(outputs)
        peak = self._memory.megabytes()
        for output in outputs:
            if isinstance(output, Exception):
                yield Failure.of(output)
                continue
            label, decision, probability = (values[:n] for values in output)
            yield Prediction(
                {"label": label, "decision": decision.reshape(n, -1), "probability": probability},
                mesh=None if self._mesh is None else output[0][n:],
                seconds=Seconds(fit, np.nan, fit_cpu, np.nan),
                peak_megabytes=peak,
            )

    def _estimator(self, candidate: Candidate) -> Any:
        batch, loss = self._batch, self._dataset.target_type.loss
        if loss and takes_default_loss(batch.learner, candidate, loss):
            candidate = candidate | {"loss": loss}
        return make_estimator(batch.learner, candidate, batch.seed, batch.reseed)


def _clocks() -> Any:
    return np.array([time.perf_counter(), time.process_time()])
