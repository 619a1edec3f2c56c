"""Candidates fitted on one split's training rows, and their predictions for other rows."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlr.core.fitting.estimators import (
    fit_keyword,
    globally_seeded,
    make_estimator,
    takes_default_loss,
)
from rlr.core.fitting.explanation import explain
from rlr.core.fitting.held_out import held_out_values
from rlr.core.fitting.labels import with_positions
from rlr.core.fitting.memory import PeakMemory
from rlr.core.fitting.mesh import mesh
from rlr.core.fitting.outputs import Member, main_output, with_scores
from rlr.core.fitting.own_splits import CALIBRATION_FOLDS, fit_in_blocks, random_split
from rlr.core.fitting.preprocessing import (
    Encoder,
    for_model,
    make_preprocessor,
    warn_of_merged_categories,
    with_unseen,
)
from rlr.core.fitting.weights import fit_weighted, say_whether_counts
from rlr.core.learner import Candidate, Learner
from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Array, Failure, Prediction, Seconds, one_line
from rlr.core.study import Task
from rlr.data.blocks import Pair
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
    # Whether the model's `predict_grid` fits every candidate in one call.
    at_once: bool = False
    # Whether such a model is to calibrate its probabilities, which takes further fits.
    calibrates: bool = True
    # The metric and the rows for permutation importances, and whether to add the rest of `explain`.
    explains: Metric | None = None
    explained: Rows | None = None
    in_full: bool = False
    # Whether to add the model's own held-out predictions of the training rows.
    holds_out: bool = False

    @classmethod
    def of(
        cls, task: Task, train: Rows, validation: Rows | None, test: Rows, is_grid: bool = False
    ) -> "Batch":
        """Return a batch for the task's learner and seed, as yet with no candidates."""
        resampling, declared = task.study.resampling, task.learner.capabilities
        # A chosen candidate keeps its probabilities for the run folder, unless the test rows tune.
        is_scored_only = is_grid or (resampling.tunes_on_test and len(task.split.test) > 0)
        return cls(
            task.learner,
            candidates=(),
            train=train,
            test=test,
            validation=validation if declared.stops_early else None,
            seed=resampling.model_seed(task.split),
            reseed=resampling.vary_seeds,
            scale_on_all_rows=resampling.scales_on_all_rows,
            at_once=is_grid and declared.solves_grids,
            calibrates=not (declared.solves_grids and is_scored_only) or _reads_probabilities(task),
        )


def _reads_probabilities(task: Task) -> bool:
    """Tell whether the study makes any use of the probabilities that the model itself gives."""
    study, learner = task.study, task.learner
    has_use = study.ensemble or study.diagnoses or task.bagging or learner.threshold
    is_scored = any(metric.needs == "probabilities" for metric in task.metrics)
    return bool(has_use or is_scored) and not learner.calibrate


def refit_rows(task: Task) -> tuple[Rows, Rows | None]:
    """Return the rows to train on and those to stop early on, for a fit outside the inner folds."""
    if task.learner.capabilities.stops_early:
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
                with globally_seeded(batch.seed):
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
        self._y, self._blocks = self._target(batch.train), dataset.blocks.take(batch.train)
        self.explaining_seconds = 0.0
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
            X = preprocessor.fit(X, self._y, whole, batch.scale_on_all_rows).transform(X)
        elif preprocessor is not None:
            # Not fit and then transform: a target encoder cross-fits its training rows.
            X = preprocessor.fit_transform(X, self._y.copy())
        validation = None if batch.validation is None else dataset.X.take(batch.validation)
        others = [
            with_unseen(dataset, batch.test),
            validation,
            mesh(dataset) if batch.draws_mesh else None,
        ]
        others = [None if rows is None else for_model(preprocessor, rows) for rows in others]
        return preprocessor, X, *others

    def fit(self, candidate: Candidate) -> Any:
        dataset, batch, estimator = self._dataset, self._batch, self._estimator(candidate)
        # Copies, since an estimator may work in place and the next one needs the same rows.
        X, y, weights = self._train.copy(), self._y.copy(), self._weights(batch.train)
        if weights is not None:
            say_whether_counts(estimator, dataset.weights_are_counts and dataset.exposure is None)
        if not self._blocks.are_independent and random_split(estimator, len(y)):
            return fit_in_blocks(estimator, X, y, weights, self._folds, dataset.times is not None)
        fit_weighted(estimator, X, y, weights, **self._further_arguments(estimator))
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
        weights = self._dataset.relative_weights(rows, self._batch.train)
        exposure = self._exposure(rows)
        return weights if exposure is None else exposure * (1 if weights is None else weights)

    def _further_arguments(self, estimator: Any) -> dict[str, Any]:
        """Return the rows to stop on and the ways to split, where the model's `fit` names them."""
        offered: dict[str, Any] = {"groups": self._blocks.together, "time": self._blocks.times}
        if (rows := self._batch.validation) is not None:
            offered["validation"] = self._validation.copy(), self._target(rows)
            offered["validation_weight"] = self._weights(rows)
        if fit_keyword(estimator, "calibration_folds"):
            offered["calibration_folds"] = self._calibration_folds()
        return {
            keyword: value
            for name, value in offered.items()
            if value is not None and (keyword := fit_keyword(estimator, name))
        }

    def _folds(self, count: int) -> list[Pair]:
        """Split the training rows by their blocks, for a model that would do so at random."""
        strata = self._dataset.strata(self._batch.train)
        return self._blocks.folds(np.arange(len(self._y)), count, self._batch.seed, strata)

    def _calibration_folds(self) -> int | list[Pair]:
        if not self._batch.calibrates:
            return 0
        return CALIBRATION_FOLDS if self._blocks.are_independent else self._folds(CALIBRATION_FOLDS)

    def predict(self, candidate: Candidate) -> Prediction:
        dataset, batch, classes, started = self._dataset, self._batch, self._classes, _clocks()
        estimator = self.fit(candidate)
        fitted = _clocks()
        prediction = main_output(estimator, self._test, classes)
        (fit, fit_cpu), (predict, predict_cpu) = fitted - started, _clocks() - fitted
        drawn = None if self._mesh is None else main_output(estimator, self._mesh, classes)
        prediction = replace(
            with_scores(estimator, self._test, prediction, classes),
            mesh=None if drawn is None else drawn.predicted,
            seconds=Seconds(fit, predict, fit_cpu, predict_cpu),
            peak_megabytes=self._memory.megabytes(),
        ).times(self._exposure(batch.test))
        if batch.holds_out:
            values = held_out_values(estimator, len(batch.train), classes)
            if (exposure := self._exposure(batch.train)) is not None:
                values = values * exposure[:, None]
            prediction = replace(prediction, held_out=values)
        if batch.explains is None or batch.explained is None:
            return prediction
        # Shuffling a column seldom changes a predicted label, so scores show more.
        has_scores = batch.explains.needs == "labels" and prediction.scores is not None
        metric, started = METRICS["auc"] if has_scores else batch.explains, time.perf_counter()
        model = Member(self.preprocessor, estimator, 1.0, self.exposure_unit)
        # Neither its warnings nor its time are the fit's.
        with warnings.catch_warnings(action="ignore"):
            findings = explain(dataset, batch.explained, model, metric, batch.seed, batch.in_full)
        self.explaining_seconds = time.perf_counter() - started
        return replace(prediction, explanation=findings)

    def predict_grid(self) -> Iterator[Prediction | Failure]:
        estimator, n = self._estimator({}), len(self._test)
        rows = np.asarray(self._test) if self._mesh is None else np.vstack([self._test, self._mesh])
        started = _clocks()
        grid, folds = self._batch.candidates, self._calibration_folds()
        outputs = estimator.predict_grid(np.asarray(self._train), self._y, rows, grid, folds)
        fit, fit_cpu = (_clocks() - started) / len(outputs)
        peak = self._memory.megabytes()
        for output in outputs:
            if isinstance(output, Exception):
                yield Failure.of(output)
                continue
            label, decision, probability = output
            decision = decision.reshape(len(rows), -1)
            found = Prediction.of(label=label, decision=decision, probability=probability)
            yield Prediction(
                found.rows(slice(n)).outputs,
                mesh=None if self._mesh is None else label[n:],
                seconds=Seconds(fit, np.nan, fit_cpu, np.nan),
                peak_megabytes=peak,
            )

    def _estimator(self, candidate: Candidate) -> Any:
        batch, loss = self._batch, self._dataset.target_type.loss
        if loss and takes_default_loss(batch.learner, candidate, loss):
            candidate = candidate | {"loss": loss}
        estimator = make_estimator(batch.learner, candidate, batch.seed, batch.reseed)
        return with_positions(estimator, self._dataset.classes) if self._classes else estimator


def _clocks() -> Any:
    return np.array([time.perf_counter(), time.process_time()])
