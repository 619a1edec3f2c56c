"""One task to its predictions: tune in the inner folds, then predict the outer one."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rlr.core.estimators import solves_grids, stops_early
from rlr.core.fitting import Batch
from rlr.core.learner import Candidate
from rlr.core.outcome import Outcome
from rlr.core.prediction import Array, Failure, Prediction, averaged
from rlr.core.selection import choose, mean_over_folds
from rlr.core.study import Task
from rlr.data.dataset import Rows
from rlr.errors import InputError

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
    except InputError as error:  # A learning curve's few rows may not split.
        progress.outcome.failure = Failure("error", str(error))
    return progress.outcome


class _Progress:
    def __init__(self, task: Task) -> None:
        self.task, self.study, self.outcome = task, task.study, Outcome()
        self.resampling, self.search_ = task.study.resampling, task.search
        self.validates = self.study.bagging or (
            self.search_.size > 1 and not self.resampling.tunes_on_test
        )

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

    def test(self) -> Steps:
        task, outcome = self.task, self.outcome
        everyone = range(len(outcome.candidates))
        if self.resampling.tunes_on_test:
            yield from self._refit(everyone, ())
        elif len(outcome.errors) < len(everyone):
            outcome.choices = choose(task, outcome, self._inner_table())
            chosen = sorted({at for choice in outcome.choices.values() for at in choice})
            if not self.study.bagging:
                tests_all = self.study.tests_every_candidate and len(everyone) > 1
                yield from self._refit(everyone if tests_all else (), chosen)
            outcome.failure = next(
                (outcome.errors[at] for at in chosen if at not in outcome.test), None
            )
        if len(outcome.errors) == len(everyone) and not outcome.test:
            outcome.failure = outcome.errors[0]
        outcome.failure = outcome.failure or self._without_scores()

    def _without_scores(self) -> Failure | None:
        """Catch a task that ran well and still has nothing to report."""
        task, outcome = self.task, self.outcome
        tuned_by = self.study.tuned_by.get(task.dataset.kind)
        scores = outcome.test_scores if self.resampling.tunes_on_test else outcome.inner_scores
        merit = outcome.table(scores, len(task.metrics))[:, task.deciding()]
        if tuned_by and len(outcome.candidates) > 1 and np.isnan(merit).all():
            reason = outcome.reasons.get(tuned_by, "no candidate has a score in every fold")
            return Failure("error", f'cannot be tuned by {tuned_by}: {reason}. Change "select_by".')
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
            outcome.inner_scores[at] = mean_over_folds(
                list(map(self._scores, outcome.validation_rows, outcome.validation[at]))
            )
            if bagging:
                self._keep_test(at, self._bagged(pairs))

    def _bagged(self, pairs: list[tuple[Rows, Prediction]]) -> Prediction:
        parts = []
        for rows, fit in pairs:
            # Each fit predicted its validation rows too.
            share, took = 1 - len(rows) / len(fit.predicted), fit.seconds
            took = took._replace(predict=share * took.predict, predict_cpu=share * took.predict_cpu)
            parts.append(replace(fit.rows(slice(len(rows), None)), seconds=took))
        return averaged(parts, [1] * len(parts), len(self.task.dataset.classes))

    def _refit(self, grid: Sequence[int], chosen: Sequence[int]) -> Steps:
        """Fit on all the training rows: a whole grid, and the chosen ones as a user would."""
        task, train, validation = self.task, self.task.train, None
        if stops_early(task.learner):
            train, validation = self.resampling.stopping_split(task.dataset, train)
        if grid and not solves_grids(task.learner):
            chosen = ()
        groups = [(positions, positions is grid) for positions in (grid, chosen) if positions]
        by_group = yield [
            self._batch(positions, train, task.split.test, validation, True, is_grid)
            for positions, is_grid in groups
        ]
        for (positions, _), results in zip(groups, by_group, strict=True):
            for at, result in zip(positions, results, strict=True):
                self.outcome.test.pop(at, None)
                if fit := self._accepted(at, result):
                    self._keep_test(at, fit)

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
        for metric in self.task.metrics:
            if metric.needs in result.faults:
                outcome.errors.setdefault(at, result.faults[metric.needs])
                return None
        outcome.warnings.update({fault.error for fault in result.faults.values()})
        return result

    def _keep_test(self, at: int, prediction: Prediction) -> None:
        self.outcome.test[at] = prediction
        self.outcome.test_scores[at] = self._scores(self.task.split.test, prediction)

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
