"""What more than one topic needs to know of a run, worked out once."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import pandas as pd

from rlr.core.metrics import Metric
from rlr.data.target_types import TARGET_TYPES
from rlr.messages.wording import listed
from rlr.render.looks import looks_of
from rlr.results.manifest import DatasetRecord, ModelRecord
from rlr.results.run import Run
from rlr.results.schema import MEAN
from rlr.stats.comparison import Comparison, Rules, compare
from rlr.stats.leaderboard import Leaderboard, Meetings, leaderboard
from rlr.stats.units import best_first, errors_of, merits, perfect_score
from rlr.stats.within import within_datasets
from rlr.topics.shared.predictions import paired_bootstraps

# Of more models than the first number, the printed tables show the user's and so many of the best.
_MOST_MODELS, _BEST_SHOWN = 30, 6
# TabArena gives this model's score to a method that could not run.
_STAND_IN = "RF (default)"


class Findings:
    def __init__(self, run: Run) -> None:
        self.run, self.manifest = run, run.manifest
        self.datasets, self.models = run.manifest.datasets, run.manifest.models
        self.leading_metric = run.manifest.leading_metric
        self.spec = spec = run.manifest.spec
        tested = frozenset(name for name, record in self.datasets.items() if record.is_bootstrapped)
        own = tuple(run.manifest.own)
        variants = _variants(self.datasets)
        self.rules = Rules(spec.alpha, spec.rope, spec.control, spec.cv.seed, tested, own, variants)
        self.focus = self.rules.focus
        self.looks = looks_of({name: (m.learner, m.regime) for name, m in self.models.items()})
        kinds = {record.kind for record in self.datasets.values()}
        self.target_types = [found for kind, found in TARGET_TYPES.items() if kind in kinds]
        # By dataset: the metric that chose the parameters which the diagnostics describe.
        self.chosen_by = {name: r.tuned_by or r.rank_by for name, r in self.datasets.items()}
        splits = run.folds[run.folds["fold"] != MEAN].drop_duplicates(["dataset", "repeat", "fold"])
        self.split_counts = splits["dataset"].value_counts()

        # By metric. All but `comparisons` also cover a metric that only tunes or ranks.
        self.metrics = {metric.name: metric for metric in run.manifest.tuning_metrics}
        self.scores = {name: self._comparable(run.scores(name)) for name in self.metrics}
        # The published model whose scores the `imputed` get. Without it, they get the trivial.
        is_published = _STAND_IN in self.models and self.models[_STAND_IN].is_published
        self.stand_in = _STAND_IN if is_published else None
        # `scores`, with a score in place of each of the `imputed`. Ranks and tests go by these.
        self._filled = {name: self._with_imputed(name) for name in self.metrics}
        self.comparisons: dict[str, Comparison] = {}
        self.intervals: dict[str, pd.DataFrame] = {}
        self.differences: dict[str, pd.DataFrame] = {}
        bootstraps = paired_bootstraps(run, self.rules)
        for name, metric in self.metrics.items():
            rules = self.rules.among(self.scores[name].columns)
            folds = run.folds[run.folds["dataset"].isin(self.scores[name].index)]
            within = within_datasets(folds, metric, rules, bootstraps.get(name))
            self.intervals[name], self.differences[name] = within
            if metric in run.manifest.metrics:
                self.comparisons[name] = compare(self._filled[name], metric, rules)

        # The main one first.
        self.leaderboards = self._leaderboards()
        self.board = self.leaderboards[0]
        # These two are filled from the topics, before any of them writes a sentence.
        self.tables: dict[str, pd.DataFrame] = {}
        # By diagnosed dataset: the models that predicted every fold, best first.
        self.diagnosed: dict[str, list[str]] = {}

    def table(self, name: str) -> pd.DataFrame:
        """Return one of `tables`, or an empty table if the study has none of that name."""
        return self.tables[name] if name in self.tables else pd.DataFrame()

    def _comparable(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Keep the datasets that published models have this metric on, if they have it at all."""
        published = scores[[model for model in scores if self.models[model].is_published]]
        return scores[published.notna().any(axis=1)] if len(published.columns) else scores

    @cached_property
    def imputed(self) -> list[tuple[str, str]]:
        """Beside baselines, each dataset and model of the user's that failed there.

        Leaving that dataset out would let the model fail for free. One that failed everywhere is
        not ranked at all.
        """
        working = [model for model in self.rules.own if self.scored.get(model)]
        tried = self.run.folds.loc[self.run.folds["model"].isin(working), ["dataset", "model"]]
        return [
            (dataset, model)
            for dataset, model in tried.drop_duplicates().itertuples(index=False)
            if (others := self.best_first(dataset)) and model not in others
        ]

    def _with_imputed(self, metric: str) -> pd.DataFrame:
        scores = self.scores[metric].copy()
        for dataset, model in self.imputed:
            if dataset in scores.index and model in scores and pd.isna(scores.at[dataset, model]):
                trivial, _ = self.guess(metric, dataset)
                scores.at[dataset, model] = scores.loc[dataset].get(self.stand_in, trivial)
        return scores

    def leading(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows whose metric is the leading one of their dataset."""
        leading = {name: record.rank_by for name, record in self.datasets.items()}
        return rows[rows["metric"] == rows["dataset"].map(leading)]

    def chosen(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows whose metric is the one that their dataset is `chosen_by`."""
        return rows[rows["metric"] == rows["dataset"].map(self.chosen_by)]

    def best_first(self, dataset: str) -> list[str]:
        """Order the models that have a score on a dataset, by its leading metric."""
        metric = self.leading_metric(dataset)
        return best_first(self.scores[metric.name].loc[dataset].dropna(), metric)

    @cached_property
    def trivial(self) -> pd.DataFrame:
        """The trivial baseline's mean and sd over the folds, by metric and dataset."""
        values = self.run.trivial.groupby(["metric", "dataset"], sort=False)["value"]
        return values.agg(mean="mean", sd="std")[values.count() == values.size()].reset_index()

    @cached_property
    def _guesses(self) -> dict[tuple[str, str], tuple[float, float]]:
        return {(m, d): (mean, sd) for m, d, mean, sd in self.trivial.itertuples(index=False)}

    def guess(self, metric: str, dataset: str) -> tuple[float, float]:
        """Return the trivial baseline's mean and sd, or NaN."""
        return self._guesses.get((metric, dataset), (math.nan, math.nan))

    def stacked(self, by_metric: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """Join the reported metrics' tables, with the metric as the first column."""
        reported = {name: by_metric[name] for name in self.comparisons}
        filled = {name: table for name, table in reported.items() if len(table)}
        return pd.concat(filled or reported, names=["metric"]).reset_index("metric").infer_objects()

    @cached_property
    def learners(self) -> dict[str, ModelRecord]:
        """A record for each learner: that of its regime with the most candidates."""
        found: dict[str, ModelRecord] = {}
        for record in self.models.values():
            if record.learner not in found or record.candidates > found[record.learner].candidates:
                found[record.learner] = record
        return found

    @cached_property
    def shown(self) -> set[str]:
        """The models of the printed tables, and of the figures of intervals."""
        if chosen := self.spec.show:
            return {*chosen, *filter(None, [self.rules.control])}
        if len(self.models) > _MOST_MODELS:
            return {*self.board.table.index[:_BEST_SHOWN], *self.focus}
        return set(self.models)

    @cached_property
    def scored(self) -> dict[str, list[str]]:
        """By model, the datasets on which it has a score by some metric."""
        found = pd.concat(self.scores.values()).notna().groupby(level=0, sort=False).any()
        return {m: list(found.index[found[m]]) if m in found else [] for m in self.models}

    @cached_property
    def fitted(self) -> dict[str, ModelRecord]:
        """The models whose scores came from rlr's own fits."""
        return {n: m for n, m in self.models.items() if self.scored[n] and not m.is_published}

    @cached_property
    def trials(self) -> dict[str, tuple[int, int]]:
        """By tuned learner, the fewest and the most candidates that one of its tasks tried."""
        tried = self.run.candidates.groupby(["model", "dataset", "repeat", "fold"])["candidate"]
        counts, found = tried.nunique().groupby("model").agg(["min", "max"]), {}
        for record in self.fitted.values():
            if record.regime != "default" and record.learner in counts.index:
                # Beside a grid, the default regime has a candidate of its own.
                fewest, most = counts.loc[record.learner].clip(upper=record.candidates).tolist()
                found[record.learner] = fewest, most
        return {learner: ends for learner, ends in found.items() if ends[1] > 1}

    @cached_property
    def tuned_datasets(self) -> dict[Metric, list[str]]:
        """For each metric that chose parameters, the datasets on which it did."""
        found = {
            metric: [
                d for d in self.scores[name].index if self.datasets[d].tuned_by in (None, name)
            ]
            for name, metric in self.metrics.items()
        }
        return {metric: datasets for metric, datasets in found.items() if datasets}

    def _leaderboards(self) -> list[Leaderboard]:
        """Return the board of all datasets and, if their tasks differ, one for each task.

        The main one is the widest that has a rival for a model in `focus`.
        """
        tasks = dict.fromkeys(target_type.task for target_type in self.target_types)
        boards = [self._board(task) for task in (["", *tasks] if len(tasks) > 1 else [""])]
        main = max(
            boards,
            key=lambda board: (
                len(board.comparison.ranks) > 1,
                any(model in board.comparison.ranks for model in self.focus),
                len(board.comparison.ranked),
            ),
        )
        return [main, *(board for board in boards if board is not main)]

    def _board(self, task: str) -> Leaderboard:
        """Rank the models that apply to all of a task's datasets, each by its leading metric."""
        datasets = [name for name, r in self.datasets.items() if task in ("", r.target_type.task)]
        folds = self.run.folds
        tried = folds[folds["dataset"].isin(datasets)].groupby("model")["dataset"].nunique()
        models = [model for model in self.models if tried.get(model) == len(datasets)]
        metrics = list(dict.fromkeys(map(self.leading_metric, datasets)))
        errors, merit, splits = [], [], []
        for metric in metrics:
            led = [name for name in datasets if self.leading_metric(name) == metric]
            scores = self._filled[metric.name].reindex(led, columns=models)
            perfect = perfect_score(scores, metric)
            errors.append(errors_of(scores, perfect))
            merit.append(metric.sign * (scores - (perfect or 0)))
            by_split = self._by_split(scores, metric)
            splits.append((merits(by_split, metric), errors_of(by_split, perfect)))
        name, rules = f"leaderboard_{task}".rstrip("_"), self.rules.among(models)
        if len(metrics) > 1:
            # Negated errors, which the tests compare as shares, as they do scores in target units.
            together = Metric(name, name, listed(m.label for m in metrics), in_target_units=True)
            comparison = compare(pd.concat(merit).loc[datasets], together, rules)
        elif metric.name in self.comparisons and self.scores[metric.name].shape == scores.shape:
            comparison = self.comparisons[metric.name]
        else:
            comparison = compare(scores, replace(metric, name=name), rules)
        meetings = Meetings(*map(pd.concat, zip(*splits, strict=True)))
        board = leaderboard(comparison, pd.concat(errors), meetings, self.spec.anchor)
        return replace(board, task=task, is_mixed=len(metrics) > 1)

    def _by_split(self, means: pd.DataFrame, metric: Metric) -> pd.DataFrame:
        """Return a row for each split, but only the means where a model has nothing else."""
        rows = self.run.folds[self.run.folds["metric"] == metric.name]
        rows = rows[rows["dataset"].isin(means.index) & rows["model"].isin(means.columns)]
        is_averaged = means.index.isin(rows.loc[rows["fold"] == MEAN, "dataset"])
        rows = rows[rows["dataset"].isin(means.index[~is_averaged])]
        table = rows.pivot(index=["dataset", "repeat", "fold"], columns="model", values="value")
        table = table.droplevel(["repeat", "fold"]).reindex(columns=means.columns)
        for dataset, model in self.imputed:
            if dataset in table.index and model in table:
                table.loc[dataset, model] = means.at[dataset, model]
        return pd.concat([table, means[is_averaged]]).astype(float)


def _variants(datasets: Mapping[str, DatasetRecord]) -> dict[str, str]:
    """Return the dataset that each variant is averaged with: the first that is scored alike."""
    firsts: dict[tuple[str, str, str], str] = {}
    pooled_with = {
        name: firsts.setdefault((r.variant_of or name, r.target_type.task, r.rank_by), name)
        for name, r in datasets.items()
    }
    return {name: first for name, first in pooled_with.items() if first != name}


def is_multiclass(record: DatasetRecord) -> bool:
    return record.target_type.has_classes and not record.target_type.has_positive_class
