"""One task to its predictions: tune in the inner folds, then predict the outer one."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rlr.core.choosing.adjustment import unmet_need
from rlr.core.choosing.selection import adjustment_for, choose, final_prediction, mean_over_folds
from rlr.core.fitting.batch import Batch
from rlr.core.fitting.estimators import solves_grids, stops_early
from rlr.core.learner import Candidate
from rlr.core.metrics import METRICS
from rlr.core.outcome import Outcome
from rlr.core.prediction import Array, Failure, Prediction
from rlr.core.study import Task
from rlr.data.dataset import Rows
from rlr.errors import InputError

_EXPLAINED_FOLDS = 3
_LONG_TABLE = 20_000

# Yields batches that may be fitted side by side, and is sent what each one's candidates gave.
Steps = Generator[list[Batch], list[list[Prediction | Failure]], Any]


def predict(task: Task) -> Steps:
    """Ask for the fits that the task needs, round by round, and return its `Outcome`.

    The caller decides where a batch is fitted, or whether it is stored already.
    """
    progress = _Progress(task)
    try:
        yield from progress.search()
        yield from progress.test()
        yield from progress.explain()
    except InputError as error:  # A learning curve's few rows may not split.
        progress.outcome.failure = Failure("error", str(error))
    return progress.outcome


def tune(task: Task) -> Steps:
    """Like `predict`, for a task with no test rows: stop once the candidates are chosen."""
    progress = _Progress(task)
    try:
        yield from progress.search()
        progress.choose()
    except InputError as error:
        progress.outcome.failure = Failure("error", str(error))
    return progress.outcome


class _Progress:
    def __init__(self, task: Task) -> None:
        self.task, self.study, self.outcome = task, task.study, Outcome()
        self.resampling, self.search_ = task.study.resampling, task.search
        self.adjusts = task.learner.adjusts(task.dataset.kind)
        compares = self.search_.size > 1 and not self.resampling.tunes_on_test
        self.validates = compares or self.study.bagging or self.adjusts

    def search(self) -> Steps:
        task, outcome, budget = self.task, self.outcome, self.task.learner.budget
        batches, goal = self.search_.batches(), task.deciding()
        proposed: list[Candidate] | None = next(batches)
        while proposed and not outcome.out_of_budget:
            start = len(outcome.candidates)
            for group in [[one] for one in proposed] if budget else [proposed]:
                if budget and outcome.seconds >= budget:
                    outcome.out_of_budget = True
                    break
                yield from self._try(group)
            else:
                merit = task.metrics[goal].sign * self._inner_table()[start:, goal]
                try:
                    proposed = batches.send(merit.tolist())
                except StopIteration:
                    break
        outcome.searched = len(outcome.candidates)
        if "default" in self.study.columns(task.name) and {} not in outcome.candidates:
            yield from self._try([{}])

    def choose(self) -> None:
        outcome = self.outcome
        if len(outcome.errors) < len(outcome.candidates):
            outcome.choices = choose(self.task, outcome, self._inner_table())
        else:
            outcome.failure = outcome.errors[0]

    def explain(self) -> Steps:
        """Refit the leading candidate on the first folds, to see what it relies on."""
        task, outcome, study = self.task, self.outcome, self.study
        if not study.diagnoses or outcome.failure or task.size:
            return
        folds = _EXPLAINED_FOLDS if len(task.dataset.y) <= _LONG_TABLE else 1
        # In time, the first folds have little to learn from.
        splits = study.splits[task.dataset.name][:: 1 if task.dataset.times is None else -1][:folds]
        metric = next(m for m in task.metrics if m.name == study.ranked_by[task.dataset.kind])
        if metric.needs == "labels":  # It hardly moves where a model seldom changes its answer.
            metric = (
                METRICS["auc"]
                if next(iter(outcome.test.values()))[0].scores is not None
                else metric
            )
        merit = outcome.table(outcome.inner_scores or outcome.test_scores, len(task.metrics))
        merit = task.metrics[task.deciding()].sign * merit[: outcome.searched, task.deciding()]
        if task.split not in splits or np.isnan(merit).all():
            return
        batch = self._batch([int(np.nanargmax(merit))], *self._refit_rows(), False, False)
        [[result]] = yield [replace(batch, explains=metric, in_full=task.split is splits[0])]
        if isinstance(result, Failure):
            outcome.warnings.update([f"What it relies on could not be measured: {result.error}"])
        else:
            outcome.explanation = result.explanation
        outcome.reused &= getattr(result, "reused", False)

    def test(self) -> Steps:
        outcome = self.outcome
        everyone = range(len(outcome.candidates))
        if self.resampling.tunes_on_test:
            yield from self._refit(everyone, ())
            outcome.failure = None if outcome.test else outcome.errors[0]
        else:
            self.choose()
            chosen = sorted({at for choice in outcome.choices.values() for at in choice})
            if not (self.study.bagging or outcome.failure):
                tests_all = self.study.tests_every_candidate and len(everyone) > 1
                yield from self._refit(everyone if tests_all else (), chosen)
            lost = (outcome.errors[at] for at in chosen if at not in outcome.test)
            outcome.failure = outcome.failure or next(lost, None)
        outcome.failure = outcome.failure or self._without_scores()
        outcome.warnings.update(
            f'Tuning "{name}" did nothing: all its values gave the same predictions.'
            for name in outcome.idle_parameters()
        )

    def _without_scores(self) -> Failure | None:
        """Catch a task that ran well and still has nothing to report."""
        task, outcome = self.task, self.outcome
        tuned_by = self.study.tuned_by.get(task.dataset.kind)
        scores = outcome.test_scores if self.resampling.tunes_on_test else outcome.inner_scores
        merit = outcome.table(scores, len(task.metrics))[:, task.deciding()]
        if tuned_by and len(outcome.candidates) > 1 and np.isnan(merit).all():
            reason = outcome.reasons.get(tuned_by, "no candidate has a score in every fold")
            remedy = (
                'Give it "calibrate: true", or change' if "probabilities" in reason else "Change"
            )
            return Failure(
                "error", f'cannot be tuned by {tuned_by}: {reason}. {remedy} "select_by".'
            )
        if np.isnan(outcome.table(outcome.test_scores, len(task.metrics))).all():
            reason = next(iter(outcome.reasons.values()), "no candidate has a score in every fold")
            return Failure("error", f'no metric has a value: {reason}. Change "metrics" or "cv".')
        return None

    @cached_property
    def _inner_splits(self) -> list[tuple[Rows, Rows]]:
        return self.resampling.inner_splits(self.task.dataset, self.task.train)

    def _try(self, candidates: list[Candidate]) -> Steps:
        """Add candidates and, if they are to be compared or bagged, fit them in the inner folds."""
        task, outcome, bagging = self.task, self.outcome, self.study.bagging
        positions = range(len(outcome.candidates), len(outcome.candidates) + len(candidates))
        outcome.candidates += candidates
        if not self.validates:
            return
        outcome.validation_rows = [rows for _, rows in self._inner_splits]
        by_fold = yield [
            self._batch(
                positions,
                train,
                np.append(rows, task.split.test) if bagging else rows,
                rows,
                bagging,
                True,
            )
            for train, rows in self._inner_splits
        ]
        for at, results in zip(positions, zip(*by_fold, strict=True), strict=True):
            fits = [fit for result in results if (fit := self._accepted(at, result))]
            outcome.inner_cpu[at] = sum(fit.seconds.fit_cpu for fit in fits)
            if len(fits) < len(results):
                continue
            pairs = list(zip(outcome.validation_rows, fits, strict=True))
            outcome.validation[at] = [fit.rows(slice(len(rows))) for rows, fit in pairs]
            adjustment, classes = (
                adjustment_for(task, outcome, {at: 1.0}),
                len(task.dataset.classes),
            )
            answers = [adjustment.answer([own], [1], classes) for own in outcome.validation[at]]
            outcome.inner_scores[at] = mean_over_folds(
                list(map(self._scores, outcome.validation_rows, answers))
            )
            if bagging and len(task.split.test):
                self._keep_test(at, self._bag(pairs))

    def _bag(self, pairs: list[tuple[Rows, Prediction]]) -> list[Prediction]:
        parts = []
        for rows, fit in pairs:
            # Each fit predicted its validation rows too.
            share, took = 1 - len(rows) / len(fit.predicted), fit.seconds
            took = took._replace(predict=share * took.predict, predict_cpu=share * took.predict_cpu)
            parts.append(replace(fit.rows(slice(len(rows), None)), seconds=took))
        return parts

    def _refit(self, grid: Sequence[int], chosen: Sequence[int]) -> Steps:
        """Fit on all the training rows: a whole grid, and the chosen ones as a user would."""
        rows = self._refit_rows()
        if grid and not solves_grids(self.task.learner):
            chosen = ()
        groups = [(positions, positions is grid) for positions in (grid, chosen) if positions]
        by_group = yield [
            self._batch(positions, *rows, True, is_grid) for positions, is_grid in groups
        ]
        for (positions, _), results in zip(groups, by_group, strict=True):
            for at, result in zip(positions, results, strict=True):
                self.outcome.test.pop(at, None)
                if fit := self._accepted(at, result):
                    self._keep_test(at, [fit])

    def _refit_rows(self) -> tuple[Rows, Rows, Rows | None]:
        """Return the rows to train on, to predict and to stop early on."""
        task = self.task
        if not stops_early(task.learner):
            return task.train, task.split.test, None
        train, validation = self.resampling.stopping_split(task.dataset, task.train)
        return train, task.split.test, validation

    def _batch(
        self,
        positions: Sequence[int],
        train: Rows,
        test: Rows,
        validation: Rows | None,
        is_outer: bool,
        is_grid: bool,
    ) -> Batch:
        task, resampling = self.task, self.resampling
        is_first = (task.split.repeat, task.split.fold, task.size) == (0, 0, None)
        return Batch(
            task.learner,
            tuple(self.outcome.candidates[at] for at in positions),
            train,
            test,
            validation if stops_early(task.learner) else None,
            resampling.model_seed(task.split),
            reseed=resampling.vary_seeds,
            scale_on_all_rows=resampling.scales_on_all_rows,
            draws_mesh=is_outer and is_first and task.dataset.X.shape[1] == 2,
            at_once=is_grid and solves_grids(task.learner),
        )

    def _accepted(self, at: int, result: Prediction | Failure) -> Prediction | None:
        """Account for a fit. Return it, unless it failed or lacks an output that is needed."""
        outcome = self.outcome
        outcome.warnings.update(result.warnings)
        if isinstance(result, Failure):
            outcome.seconds += result.seconds
            outcome.reused = False
            outcome.errors.setdefault(at, result)
            return None
        outcome.seconds += result.seconds.total
        outcome.reused &= result.reused
        has = result.probabilities is not None, result.scores is not None
        unmet = unmet_need(self.task.learner, self.task.dataset.kind, *has)
        if self.adjusts and (unmet or result.faults):
            outcome.errors.setdefault(
                at, next(iter(result.faults.values()), Failure("error", unmet))
            )
            return None
        for metric in self.task.metrics:
            if metric.needs in result.faults:
                outcome.errors.setdefault(at, result.faults[metric.needs])
                return None
        outcome.warnings.update({fault.error for fault in result.faults.values()})
        return result

    def _keep_test(self, at: int, members: list[Prediction]) -> None:
        self.outcome.test[at] = members
        if at in self.outcome.validation or not self.adjusts:
            adjusted = final_prediction(self.task, self.outcome, {at: 1.0})
            self.outcome.test_scores[at] = self._scores(self.task.split.test, adjusted)

    def _scores(self, rows: Rows, prediction: Prediction) -> Array:
        values = []
        for metric in self.task.metrics:
            value, reason = self.task.measure(rows, prediction, metric)
            values.append(value)
            if reason:
                self.outcome.reasons.setdefault(metric.name, reason)
        return np.array(values)

    def _inner_table(self) -> Array:
        return self.outcome.table(self.outcome.inner_scores, len(self.task.metrics))
