"""What a study is, and the tasks that it comes to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from rlr.core.learner import Learner
from rlr.core.metrics import Metric
from rlr.core.perturbation import Perturbation
from rlr.core.prediction import Prediction
from rlr.core.resampling import Resampling
from rlr.core.search import Batches, propose
from rlr.data.dataset import Dataset, Rows, Split

ENSEMBLE = "Ensemble"


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    datasets: Sequence[Dataset]
    # The outer folds, by dataset.
    splits: Mapping[str, Sequence[Split]]
    # By name, then by the kinds of dataset that it takes: an alias may have an estimator for each.
    learners: Mapping[str, Mapping[str, Learner]]
    resampling: Resampling
    # Those to report, then those that are only tuned or ranked by.
    metrics: tuple[Metric, ...]
    # Metrics' names, by kind of dataset. If a kind has no `tuned_by`, each metric tunes for itself.
    tuned_by: Mapping[str, str] = field(default_factory=dict)
    ranked_by: Mapping[str, str] = field(default_factory=dict)
    regimes: tuple[str, ...] = ()
    bagging: bool = False
    tests_every_candidate: bool = False
    # Training rows for learning curves: counts, or shares if below 1.
    sizes: tuple[float, ...] = ()
    diagnoses: bool = False
    # What prediction intervals are to cover.
    interval: float | None = None
    # It has no model: only the calibration and threshold of the ensemble of all the learners.
    ensemble: Learner | None = None
    perturbations: tuple[Perturbation, ...] = ()

    def tasks(self) -> Iterator["Task"]:
        """Yield the tasks by dataset, learner, variant, repeat and fold."""
        for dataset in self.datasets:
            sizes = sorted({self.rows_for(size, dataset) for size in self.sizes} - {0})
            splits, seed = self.splits[dataset.name], self.resampling.seed
            # Made once, so that every learner meets the very same tables.
            spoilt = {
                each: each.apply(dataset, splits, seed)
                for each in self.perturbations
                if each.suits(dataset)
            }
            for name, by_kind in self.learners.items():
                if dataset.kind not in by_kind:
                    continue
                learner = by_kind[dataset.kind]
                tasks = [Task(self, dataset, name, learner, s) for s in splits]
                yield from tasks
                yield from (replace(task, size=size) for size in sizes for task in tasks)
                for each, folds in spoilt.items():
                    yield from (Task(self, d, name, learner, s, None, each) for d, s in folds)

    def ensemble_task(self, like: "Task") -> "Task":
        """Return the ensemble's task on the same rows. Nothing is fitted for it."""
        assert self.ensemble
        return replace(like, name=ENSEMBLE, learner=self.ensemble)

    def rows_for(self, size: float, dataset: Dataset) -> int:
        """Return the training rows at a point of the learning curve, or 0 if a fold has too few."""
        most = min(len(split.training_rows(len(dataset.y))) for split in self.splits[dataset.name])
        count = int(size if size >= 1 else round(size * most))
        return count if count <= most else 0

    def metrics_of(self, dataset: Dataset) -> list[Metric]:
        applying = (metric for metric in self.metrics if metric.applies_to(dataset.kind))
        return [metric.for_labels(dataset.classes) for metric in applying]

    def leading_regime(self, name: str) -> str:
        """Return the regime that a learner's bare name stands for."""
        regimes = list(self.columns(name))
        return "tuned" if "tuned" in regimes else regimes[-1]

    def columns(self, name: str) -> dict[str, str]:
        """Return the names under which a learner is reported, by regime."""
        if name not in self.learners:
            return {"ensembled": ENSEMBLE}
        is_tuned = any(learner.n_candidates > 1 for learner in self.learners[name].values())
        if not (self.regimes and is_tuned):
            return {"tuned": name}
        return {regime: f"{name} ({regime})" for regime in self.regimes}


@dataclass(frozen=True, eq=False)
class Task:
    """One learner on one outer fold of one dataset."""

    study: Study
    dataset: Dataset
    name: str
    learner: Learner
    split: Split
    # For a point on a learning curve, how many of the fold's training rows are used.
    size: int | None = None
    # What has been done to `dataset` and `split`, for the table of robustness.
    perturbation: Perturbation | None = None
    # To repeat a search that had a budget: how many candidates to try, however long they take.
    most_candidates: float | None = None

    @property
    def variant(self) -> int | Perturbation | None:
        """How it departs from the study proper. A variant gives scores, and enters no test."""
        return self.size or self.perturbation

    @cached_property
    def train(self) -> Rows:
        rows = self.split.training_rows(len(self.dataset.y))
        if self.size is None:
            return rows
        return self.study.resampling.curve_rows(self.dataset, rows, self.size)

    @cached_property
    def metrics(self) -> list[Metric]:
        return self.study.metrics_of(self.dataset)

    @property
    def leading_metric(self) -> Metric:
        return next(m for m in self.metrics if m.name == self.study.ranked_by[self.dataset.kind])

    @property
    def bagging(self) -> bool:
        return self.learner.is_bagged(self.study.bagging)

    @property
    def interval(self) -> float | None:
        return None if self.dataset.classes else self.study.interval

    @property
    def adjusts(self) -> bool:
        """Whether its answer needs more than the models: a calibration, threshold or interval."""
        return self.learner.adjusts(self.dataset.kind) or self.interval is not None

    @property
    def uses_inner_folds(self) -> bool:
        compares = self.learner.n_candidates > 1 and not self.study.resampling.tunes_on_test
        return compares or self.bagging or self.adjusts or self.study.ensemble is not None

    @cached_property
    def inner_splits(self) -> list[tuple[Rows, Rows]]:
        resampling = self.study.resampling.for_bag(self.learner.bagging)
        return resampling.inner_splits(self.dataset, self.train)

    def proposals(self) -> Batches:
        return propose(self.learner, self.study.resampling.seed)

    def deciding(self, metric: Metric | None = None) -> int:
        """Return the position of the metric that tunes for this one, or that steers the search."""
        kind = self.dataset.kind
        default = metric.name if metric else self.study.ranked_by[kind]
        return [m.name for m in self.metrics].index(self.study.tuned_by.get(kind) or default)

    def measure(self, rows: Rows, prediction: Prediction, metric: Metric) -> tuple[float, str]:
        data = self.dataset
        return metric.measure(data.y[rows], prediction, data.weights_at(rows), len(data.classes))
