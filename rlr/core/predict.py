"""One task to its predictions: tune in the inner folds, then predict the outer one."""

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlr.core.choosing.adjustment import unmet_need
from rlr.core.choosing.selection import adjustment_for, choose, final_prediction, mean_over_folds
from rlr.core.fitting.batch import Batch, refit_rows
from rlr.core.fitting.held_out import as_validation, asks_for_held_out
from rlr.core.learner import Candidate
from rlr.core.outcome import Outcome
from rlr.core.prediction import Array, Failure, Prediction
from rlr.core.study import Task
from rlr.data.dataset import Rows
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice

# Importances are measured on so many outer folds, or on one if the table is long.
_EXPLAINED_FOLDS = 3
_LONG_TABLE = 20_000
_NO_SCORE = "no candidate has a score in every fold"

# Yields batches that may be fitted side by side, and is sent the results of their candidates.
Steps = Generator[list[Batch], list[list[Prediction | Failure]], Any]


def predict(task: Task) -> Steps:
    """Ask for the fits that the task needs, round by round, and return its `Outcome`.

    The caller decides where a batch is fitted, or whether it is stored already. A task with no
    test rows, which tunes a model to be saved, ends once its candidates are chosen.
    """
    progress = _Progress(task)
    try:
        yield from progress.search()
        if len(task.split.test):
            yield from progress.test()
        else:
            progress.choose()
    except InputError as error:  # A learning curve's few rows may not split.
        progress.outcome.failure = Failure("error", str(error))
    return progress.outcome


class _Progress:
    """The stages of one task, which fill in its outcome. `at` is a candidate's position there."""

    def __init__(self, task: Task) -> None:
        self.task, self.study, self.outcome = task, task.study, Outcome()
        self.resampling = task.study.resampling
        # What a batch needs to explain its model. The one that takes it leaves nothing.
        self.to_explain = _explaining(task)
        # Why the explanation failed, if it did.
        self.unexplained = ""

    def search(self) -> Steps:
        """Try the search's candidates, then the default setting if it is reported and missing."""
        outcome, budget = self.outcome, self.task.learner.budget
        batches, most = self.task.proposals(), self.task.most_candidates
        merit: Any = None
        with contextlib.suppress(StopIteration):
            while not outcome.out_of_budget and (proposed := batches.send(merit)):
                # One at a time under a budget, so that the clock is read between them.
                for group in [[candidate] for candidate in proposed] if budget else [proposed]:
                    spent = outcome.seconds if most is None else len(outcome.candidates)
                    if budget and spent >= (budget if most is None else most):
                        outcome.out_of_budget = True
                        break
                    yield from self._try(group)
                merit = self._merit(outcome.inner_scores)[-len(proposed) :].tolist()
        outcome.searched = len(outcome.candidates)
        if "default" in self.study.columns(self.task.name) and {} not in outcome.candidates:
            yield from self._try([{}])

    def choose(self) -> None:
        task, outcome = self.task, self.outcome
        if len(outcome.errors) < len(outcome.candidates):
            scores = outcome.table(outcome.inner_scores, len(task.metrics))
            outcome.choices = choose(task, outcome, scores)
        else:
            outcome.failure = outcome.errors[0]

    def test(self) -> Steps:
        """Predict the test rows. Under bagging, the inner folds' models have done so already."""
        outcome = self.outcome
        everyone = range(len(outcome.candidates))
        if self.resampling.tunes_on_test:
            yield from self._refit(everyone, ())
            outcome.failure = None if outcome.test else outcome.errors[0]
            yield from self._explain(())
        else:
            self.choose()
            chosen = sorted({at for choice in outcome.choices.values() for at in choice})
            tests_all = self.study.tests_every_candidate and len(everyone) > 1
            yield from self._explain(() if self.task.bagging or tests_all else chosen)
            if not (self.task.bagging or outcome.failure):
                untested = [at for at in chosen if at not in outcome.test]
                yield from self._refit(everyone if tests_all else (), untested)
            lost = (outcome.errors[at] for at in chosen if at not in outcome.test)
            outcome.failure = outcome.failure or next(lost, None)
        outcome.failure = outcome.failure or self._without_scores()
        if outcome.failure:
            outcome.explanation = ()
        elif self.unexplained:
            sentence = f"What it relies on could not be measured: {self.unexplained}"
            outcome.warnings[Notice("not_explained", sentence)] = 1
        for name in outcome.parameters_without_effect():
            sentence = f'Tuning "{name}" did nothing: all its values gave the same predictions.'
            outcome.warnings[Notice("tuning_without_effect", sentence, name)] = 1

    def _explain(self, to_refit: Sequence[int]) -> Steps:
        """Fit the reported candidate to measure what it relies on, unless that is known.

        If it is among those `to_refit`, this fit is its refit too.
        """
        task, outcome = self.task, self.outcome
        if outcome.failure or not self.to_explain:
            return
        scores = outcome.inner_scores or outcome.test_scores
        merit = self._merit(scores)[: outcome.searched] if scores else np.zeros(1)
        if np.isnan(merit).all():
            return
        is_default = self.study.leading_regime(task.name) == "default"
        at = outcome.candidates.index({}) if is_default else int(np.nanargmax(merit))
        batch = self._batch([at], *refit_rows(task), task.split.test)
        [[result]] = yield from self._fit_and_explain([batch])
        outcome.reused &= result.reused
        if at in to_refit and (fit := self._accepted(at, result)):
            self._keep_test(at, [fit])

    def _fit_and_explain(self, batches: list[Batch]) -> Steps:
        """Fit batches of one candidate. The last is explained too, which spares a fit."""
        *others, last = batches
        explaining, self.to_explain = self.to_explain, {}
        *results, [result] = yield [*others, replace(last, **explaining)]
        if isinstance(result, Prediction):
            self.outcome.explanation = result.explanation or self.outcome.explanation
        elif explaining:  # If only the explanation failed, no score may be lost.
            self.unexplained = result.error
            [[result]] = yield [last]
        return [*results, [result]]

    def _merit(self, scores: dict[int, Array]) -> Array:
        """Return each candidate's score by the metric that steers the search. Higher is better."""
        metrics, deciding = self.task.metrics, self.task.deciding()
        return metrics[deciding].sign * self.outcome.table(scores, len(metrics))[:, deciding]

    def _without_scores(self) -> Failure | None:
        """Catch a task whose fits succeeded and that still has no score to report."""
        task, outcome = self.task, self.outcome
        tuned_by = self.study.tuned_by.get(task.dataset.kind)
        scores = outcome.test_scores if self.resampling.tunes_on_test else outcome.inner_scores
        if tuned_by and len(outcome.candidates) > 1 and np.isnan(self._merit(scores)).all():
            reason = outcome.reasons.get(tuned_by, _NO_SCORE)
            would_help = task.metrics[task.deciding()].needs == "probabilities"
            fix = 'Give it "calibrate: true", or change' if would_help else "Change"
            return Failure("error", f'cannot be tuned by {tuned_by}: {reason}. {fix} "select_by".')
        if np.isnan(outcome.table(outcome.test_scores, len(task.metrics))).all():
            reason = next(iter(outcome.reasons.values()), _NO_SCORE)
            return Failure("error", f'no metric has a value: {reason}. Change "metrics" or "cv".')
        return None

    def _try(self, candidates: list[Candidate]) -> Steps:
        """Add candidates to the outcome and, if the task needs it, validate them."""
        outcome = self.outcome
        positions = range(len(outcome.candidates), len(outcome.candidates) + len(candidates))
        outcome.candidates += candidates
        if asks_for_held_out(self.task):
            yield from self._validate_by_one_fit()
        elif self.task.uses_inner_folds:
            yield from self._validate_in_inner_folds(positions)

    def _validate_by_one_fit(self) -> Steps:
        """One fit of the only candidate validates it, predicts the test rows and is explained.

        Where too few rows have a held-out prediction, the inner folds validate it after all.
        """
        task, outcome = self.task, self.outcome
        is_tested = len(task.split.test) > 0
        # A batch needs some row to predict.
        batch = self._batch([0], task.train, None, task.split.test if is_tested else task.train[:1])
        [[result]] = yield from self._fit_and_explain([replace(batch, holds_out=True)])
        if not (fit := self._accepted(0, result)):
            return
        if own := as_validation(task, result.held_out):
            outcome.validation_rows, outcome.validates_itself = [own[0]], True
            self._keep_validation(0, [own[1]])
        else:
            yield from self._validate_in_inner_folds([0])
        if is_tested and outcome.validation:
            self._keep_test(0, [fit])

    def _validate_in_inner_folds(self, positions: Sequence[int]) -> Steps:
        task, outcome = self.task, self.outcome
        outcome.validation_rows = [rows for _, rows in task.inner_splits]
        # A bag's models predict the test rows in the same call, after their validation rows.
        test = task.split.test if task.bagging else task.split.test[:0]
        batches = [
            self._batch(positions, train, rows, np.append(rows, test), is_grid=True)
            for train, rows in task.inner_splits
        ]
        if task.bagging and task.learner.n_candidates == 1 and not batches[0].at_once:
            by_fold = yield from self._fit_and_explain(batches)
        else:
            by_fold = yield batches
        for at, results in zip(positions, zip(*by_fold, strict=True), strict=True):
            fits = [fit for result in results if (fit := self._accepted(at, result))]
            outcome.inner_cpu[at] = sum(fit.seconds.fit_cpu for fit in fits)
            if len(fits) < len(results):
                continue
            pairs = list(zip(outcome.validation_rows, fits, strict=True))
            self._keep_validation(at, [fit.rows(slice(len(rows))) for rows, fit in pairs])
            if len(test):
                self._keep_test(at, [_test_part(fit, len(rows)) for rows, fit in pairs])

    def _refit(self, grid: Sequence[int], chosen: Sequence[int]) -> Steps:
        """Fit on all the training rows. A chosen candidate always goes through its own `fit`."""
        rows = (*refit_rows(self.task), self.task.split.test)
        if grid and not self.task.learner.capabilities.solves_grids:
            chosen = ()
        groups = [positions for positions in (grid, chosen) if positions]
        by_group = yield [self._batch(group, *rows, is_grid=group is grid) for group in groups]
        for positions, results in zip(groups, by_group, strict=True):
            for at, result in zip(positions, results, strict=True):
                self.outcome.test.pop(at, None)
                if fit := self._accepted(at, result):
                    self._keep_test(at, [fit])

    def _batch(
        self,
        positions: Sequence[int],
        train: Rows,
        validation: Rows | None,
        test: Rows,
        is_grid: bool = False,
    ) -> Batch:
        task = self.task
        is_first = (task.split.repeat, task.split.fold, task.variant) == (0, 0, None)
        is_reported = self.task.bagging or test is task.split.test
        return replace(
            Batch.of(task, train, validation, test, is_grid),
            candidates=tuple(self.outcome.candidates[at] for at in positions),
            draws_mesh=is_reported and is_first and task.dataset.X.shape[1] == 2,
        )

    def _accepted(self, at: int, result: Prediction | Failure) -> Prediction | None:
        """Record a fit's cost and warnings. Return its outputs, unless it failed or lacks one."""
        outcome = self.outcome
        for sentence, count in result.warnings.items():
            outcome.warnings[Notice("model_warning", sentence)] += count
        outcome.seconds += result.seconds.total
        outcome.peak_megabytes = np.fmax(outcome.peak_megabytes, result.peak_megabytes)
        outcome.reused &= result.reused
        if isinstance(result, Prediction):
            has = result.probabilities is not None, result.scores is not None
            if not (unmet := unmet_need(self.task.learner, self.task.dataset.kind, *has)):
                return replace(result, explanation=(), held_out=None)
            result = Failure("error", unmet)
        outcome.errors.setdefault(at, result)
        return None

    def _keep_validation(self, at: int, by_fold: list[Prediction]) -> None:
        task, outcome = self.task, self.outcome
        outcome.validation[at] = by_fold
        adjustment = adjustment_for(task, outcome, {at: 1.0})
        answers = [adjustment.answer([fit], [1], len(task.dataset.classes)) for fit in by_fold]
        scores = list(map(self._scores, outcome.validation_rows, answers))
        outcome.inner_scores[at] = mean_over_folds(scores)

    def _keep_test(self, at: int, members: list[Prediction]) -> None:
        self.outcome.test[at] = members
        if at in self.outcome.validation or not self.task.adjusts:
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


def _explaining(task: Task) -> dict[str, Any]:
    """Return what a batch needs to explain its model, on the few outer folds that do."""
    study, dataset = task.study, task.dataset
    folds = _EXPLAINED_FOLDS if len(dataset.y) <= _LONG_TABLE else 1
    # Folds in time are taken from the end, since the first have few rows to train on.
    splits = study.splits[dataset.name][:: 1 if dataset.times is None else -1][:folds]
    if not study.diagnoses or task.variant or task.split not in splits:
        return {}
    is_first = task.split is splits[0]
    return {"explains": task.leading_metric, "explained": task.split.test, "in_full": is_first}


def _test_part(fit: Prediction, validation_rows: int) -> Prediction:
    """Return the test rows of a bagged model's prediction, with their share of its time."""
    share, took = 1 - validation_rows / len(fit.predicted), fit.seconds
    took = took._replace(predict=share * took.predict, predict_cpu=share * took.predict_cpu)
    return replace(fit.rows(slice(validation_rows, None)), seconds=took)
