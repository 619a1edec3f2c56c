"""One task from start to end: tune in the inner folds, then test on the outer one."""

import time
import warnings
from collections import Counter

import numpy as np

from rlr.data.dataset import Dataset
from rlr.evaluation.fitting import Attempts, Fitted, Fold, fit_each, fit_grid
from rlr.evaluation.mesh import mesh
from rlr.evaluation.preprocessing import Preprocessing
from rlr.evaluation.scoring import Array, score
from rlr.evaluation.selection import mean_over_folds, select
from rlr.evaluation.splits import Rows, inner_splits
from rlr.evaluation.task import Failure, Job, Outcome, Tested

_LONGEST_MESSAGE = 400


def evaluate(dataset: Dataset, job: Job) -> Outcome | Failure:
    """Run a task. Its warnings are counted, and its errors are returned."""
    started = time.perf_counter()
    counts: Counter[str] = Counter()
    evaluation = _Evaluation(dataset, job)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_, **__: counts.update([describe(message)])
        try:
            error = evaluation.run()
        except (Exception, SystemExit) as raised:
            error = describe(raised)
    seconds = time.perf_counter() - started
    if error:
        return Failure("error", error, seconds, dict(counts))
    return evaluation.outcome(dict(counts), seconds)


def describe(error: object) -> str:
    """Return an error or warning as one line."""
    text = " ".join(str(error).strip().split("\n\n")[0].split())
    if isinstance(error, MemoryError):
        return f"out of memory{': ' if text else ''}{text}"[:_LONGEST_MESSAGE]
    return f"{type(error).__name__}: {text}"[:_LONGEST_MESSAGE]


class _Evaluation:
    def __init__(self, dataset: Dataset, job: Job) -> None:
        self._dataset, self._job, self._procedure = dataset, job, job.procedure
        self._inner, self._outer = self._no_scores(), self._no_scores()
        self._tested: dict[int, Tested] = {}
        self._reasons = [""] * len(job.procedure.metrics)
        self._errors: dict[int, str] = {}

    def outcome(self, warned: dict[str, int], seconds: float) -> Outcome:
        return Outcome(
            self._inner, self._outer, self._tested, self._reasons, self._errors, warned, seconds
        )

    def run(self) -> str:
        """Fill in the scores, and return the error that left the task without a result, if any."""
        job, procedure = self._job, self._procedure
        train, test = job.split.training_rows(len(self._dataset.y)), job.split.test
        if procedure.nested and len(job.candidates) > 1:
            self._tune(train)
        if len(self._errors) == len(job.candidates):
            return self._errors[0]

        fold = self._fold(train, test, outer=True)
        if not procedure.nested:
            self._score(fit_grid(job, fold), test, self._outer, keep=True)
            return "" if self._tested else self._errors[0]

        choices = select(self._inner, procedure.metrics, procedure.select_by)
        chosen = sorted({choice for choice in choices if choice is not None})
        if procedure.test_every_candidate and len(job.candidates) > 1:
            self._score(fit_grid(job, fold), test, self._outer)
        self._score(fit_each(job, fold, chosen), test, self._outer, keep=True)
        return next((self._errors[choice] for choice in chosen if choice not in self._tested), "")

    def _tune(self, rows: Rows) -> None:
        procedure = self._procedure
        per_fold = []
        for train, test in inner_splits(self._dataset, rows, procedure.inner_folds, procedure.seed):
            per_fold.append(self._no_scores())
            self._score(fit_grid(self._job, self._fold(train, test)), test, per_fold[-1])
        self._inner = mean_over_folds(per_fold)

    def _fold(self, train: Rows, test: Rows, outer: bool = False) -> Fold:
        dataset, split = self._dataset, self._job.split
        if len(np.unique(dataset.y[train])) < len(dataset.classes):
            raise ValueError("an inner fold has no training rows of some class; use fewer folds")
        steps = Preprocessing(dataset, train, scale_on_all_rows=not self._procedure.nested)
        points = mesh(dataset) if outer and (split.repeat, split.fold) == (0, 0) else None
        needs: set[str] = {metric.needs for metric in self._procedure.metrics}
        return Fold(
            train=steps.train,
            y=dataset.y[train],
            classes=len(dataset.classes),
            test=steps.transform(dataset.X[test]),
            mesh=None if points is None else steps.transform(points),
            # The outer fold's scores also draw the ROC curves.
            needs=frozenset(needs | {"scores"} if outer else needs),
        )

    def _score(self, attempts: Attempts, test: Rows, scores: Array, keep: bool = False) -> None:
        y, classes = self._dataset.y[test], len(self._dataset.classes)
        for position, attempt in attempts:
            if not isinstance(attempt, Fitted):
                self._errors.setdefault(position, describe(attempt))
                continue
            prediction = attempt.prediction
            scores[position], reasons = score(y, classes, prediction, self._procedure.metrics)
            self._reasons = [old or new for old, new in zip(self._reasons, reasons, strict=True)]
            if keep:
                self._tested[position] = Tested(
                    prediction.labels,
                    prediction.scores,
                    attempt.mesh,
                    attempt.fit_seconds,
                    attempt.predict_seconds,
                )

    def _no_scores(self) -> Array:
        return np.full((len(self._job.candidates), len(self._procedure.metrics)), np.nan)
