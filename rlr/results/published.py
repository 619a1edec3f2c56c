"""Scores that others published, as models of a run that were never fitted."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Array
from rlr.core.study import Study
from rlr.data.dataset import Dataset, Split
from rlr.data.scores import matched, numbers_of, read_score_table, texts_of
from rlr.data.table import Column, Table, find
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.wording import listed, quote
from rlr.results.csv import unguard
from rlr.results.manifest import ModelRecord
from rlr.results.schema import MEAN

MAX_MODELS = 200
KEYS = ["dataset", "model", "repeat", "fold"]
_SECONDS = ("fit_seconds", "predict_seconds")
# These metrics never exceed 1, so a printed figure that does is in percent.
_BOUNDED = ("accuracy", "balanced_accuracy", "auc", "f1", "mcc", "brier", "r2")
_PERCENT_MARK = re.compile(r"\s*\(?%\)?$")
_VARIANT = re.compile(r"(.+?) \((.+)\)")
_REGIMES = {name: name for name in ("default", "tuned", "ensembled")}
_REGIMES["tuned + ensemble"] = "ensembled"


@dataclass(frozen=True, eq=False)
class PublishedScores:
    source: str
    # `KEYS`, metric, value, reason, fit_seconds and predict_seconds.
    rows: pd.DataFrame
    # What a reader should know of how they were measured.
    note: str = ""

    @property
    def models(self) -> list[str]:
        return list(self.rows["model"].unique())

    def records(self) -> dict[str, ModelRecord]:
        """Names such as "GBM (default)" and "GBM (tuned)" are one family, like a learner's."""
        checksum = hashlib.sha256(self.rows.to_csv(lineterminator="\n").encode()).hexdigest()
        about = {"sha256": checksum, "datasets": self.rows["dataset"].nunique(), "note": self.note}
        records = {}
        for name in self.models:
            variant = _VARIANT.fullmatch(name)
            records[name] = ModelRecord(
                model=self.source,
                params=about,
                grid={},
                candidates=1,
                learner=variant[1] if variant else name,
                regime=_REGIMES.get(variant[2].lower()) if variant else None,
                search="published",
            )
        return records

    def folds_for(self, study: Study) -> pd.DataFrame:
        """Return rows for the study's folds.csv, or say why the scores are not of its splits."""
        names = matched(self.rows["dataset"], list(study.splits))
        parts = []
        for dataset in study.datasets:
            metrics = [metric.name for metric in study.metrics_of(dataset)]
            rows = self.rows[[name == dataset.name for name in names]]
            rows = rows[rows["metric"].isin(metrics) & rows["value"].notna()]
            if (leading := study.ranked_by[dataset.kind]) not in set(rows["metric"]):
                raise InputError(
                    f"{self.source} has no {leading} on {quote(dataset.name)}. Use its names of "
                    'datasets, leave this one out, or name one of its metrics in "rank_by".'
                )
            parts.append(self._on_splits(rows, dataset, study.splits[dataset.name]))
        return pd.concat(parts, ignore_index=True)

    def _on_splits(
        self, rows: pd.DataFrame, dataset: Dataset, splits: Sequence[Split]
    ) -> pd.DataFrame:
        n = len(dataset.y)
        ours = pd.DataFrame(
            [(s.repeat, s.fold, len(s.training_rows(n)), len(s.test)) for s in splits],
            columns=["repeat", "fold", "n_train", "n_test"],
        )
        wanted, given = (set(zip(t["repeat"], t["fold"], strict=True)) for t in (ours, rows))
        if given == {(MEAN, MEAN)}:
            ours = ours.mean().round().astype(int).to_frame().T.assign(repeat=MEAN, fold=MEAN)
        # Further repeats do no harm, but further folds mean that the rows were dealt otherwise.
        elif wanted - given or not (
            dataset.official_splits or set(rows["fold"]) == set(ours["fold"])
        ):
            theirs, mine = (_splits_in_words(table) for table in (rows, ours))
            raise InputError(
                f"{self.source} has {theirs} of {quote(dataset.name)}, and this study {mine}. Use "
                "the same splits, each numbered from 0."
            )
        keys = ["model", "metric", "repeat", "fold"]
        if (twice := rows[rows.duplicated(keys)]).size:
            raise InputError(
                f"{self.source}: {twice['model'].iloc[0]} on {dataset.name} appears twice. Remove "
                'one, or tell them apart in the columns "repeat" and "fold".'
            )
        cells = pd.MultiIndex.from_product([self.models, rows["metric"].unique()], names=keys[:2])
        folds = cells.to_frame(index=False).merge(ours, "cross").merge(rows, "left", keys)
        return folds.assign(
            dataset=dataset.name,
            reason=folds["reason"].where(folds["value"].notna(), f"{self.source} gives none"),
            params="{}",
            fit_cpu_seconds=folds["fit_seconds"],
            predict_cpu_seconds=folds["predict_seconds"],
        )


def _splits_in_words(rows: pd.DataFrame) -> str:
    repeats, folds = (listed(map(str, sorted(set(rows[key]))), 12) for key in ("repeat", "fold"))
    return f"the folds {folds} in the repeats {repeats}"


def read_scores(path: Path, metrics: Sequence[Metric]) -> PublishedScores:
    """Read a row for each dataset, model and maybe fold, with a column for each metric."""
    table = read_score_table(path)
    names = [column.name.lower().replace(" ", "_") for column in table.columns]
    labels = {key: table.columns[find(names, key, str(path), "column")] for key in KEYS[:2]}
    others = [pair for pair in zip(names, table.columns, strict=True) if pair[0] not in labels]
    facts, scores = {}, {}
    numbers = numbers_of(table, [column for _, column in others], None)
    for (name, column), values in zip(others, numbers, strict=True):
        is_fact = name in (*KEYS, *_SECONDS)
        metric = None if is_fact else metric_of(column, metrics, path)
        if name in facts or (metric and metric.name in scores):
            raise InputError(f"{path}: there are two columns for {quote(name)}. Remove one.")
        if is_fact:
            facts[name] = _checked(table, column, values, is_whole=name in KEYS)
        elif metric:
            scores[metric.name] = _as_fractions(table, column, values, metric)
    if "repeat" in facts and "fold" not in facts:
        raise InputError(f'{path}: it has repeats but no column "fold". Add it, or give means.')
    if not scores:
        known = listed((metric.name for metric in metrics), conjunction="or")
        raise InputError(f'{path}: it has no column {known}. Name one of its own in "metrics".')
    defaults = {"repeat": 0 if "fold" in facts else MEAN, "fold": MEAN, "reason": ""}
    keys = pd.DataFrame(dict(_names(table, labels)) | defaults | dict.fromkeys(_SECONDS, np.nan))
    if keys["model"].nunique() > MAX_MODELS:
        raise InputError(f"{path}: it has over {MAX_MODELS} models. Leave some out.")
    rows = [keys.assign(**facts, metric=name, value=values) for name, values in scores.items()]
    return PublishedScores(path.name, pd.concat(rows, ignore_index=True))


def _names(table: Table, labels: dict[str, Column]) -> Iterator[tuple[str, list[str]]]:
    for key, column in labels.items():
        if not all(texts := texts_of(column)):
            raise InputError(f"{table.place(texts.index(''))}: the row names no {key}. Name it.")
        yield key, list(map(unguard, texts))


def _checked(table: Table, column: Column, values: Array, is_whole: bool) -> Array:
    is_faulty = ~((values >= 0) & (values < 2**31) & (values % 1 == 0)) if is_whole else values < 0
    if is_faulty.any():
        raise table.cell_error(column, is_faulty, f"is no {'whole ' * is_whole}number from 0 up.")
    return values.astype(int) if is_whole else values


def metric_of(column: Column, metrics: Sequence[Metric], path: Path) -> Metric | None:
    """Return the study's metric that heads a column, or None for another of rlr's."""
    by_name = {metric.name.lower(): metric for metric in metrics}
    name = _PERCENT_MARK.sub("", column.name).lower().replace(" ", "_")
    if name not in (known := [*dict.fromkeys([*METRICS, "auc_scores", *by_name])]):
        hint = did_you_mean(name, known) or f" The metrics are: {', '.join(known)}."
        raise InputError(f'{path}: the column "{column.name}" is not a metric.{hint}')
    return by_name.get(name)


def exceeds_its_bound(values: Array, metric: Metric) -> bool:
    return metric.formula in _BOUNDED and bool((values > 1).any())


def _as_fractions(table: Table, column: Column, values: Array, metric: Metric) -> Array:
    # The reader of numbers has divided the cells that have a percent sign of their own.
    has_sign = np.array(["%" in text for text in texts_of(column)])
    if "%" not in column.name:
        if not exceeds_its_bound(values, metric):
            return values
        if (is_unclear := ~has_sign & (values > 0) & (values <= 1)).any():
            problem = 'may be a fraction among percentages. Mend it, or add "%" to the heading.'
            raise table.cell_error(column, is_unclear, problem)
    values = np.where(has_sign, values, values / 100)
    if exceeds_its_bound(values, metric):
        raise table.cell_error(column, values > 1, f"is too high for {metric.label}. Mend it.")
    return values
