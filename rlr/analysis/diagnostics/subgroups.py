"""Scores within the values of a column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rlr.analysis.diagnostics.answers import Answers, Positions, positions_by_code
from rlr.analysis.diagnostics.bootstrap import Resamples, measured, resampled_errors
from rlr.analysis.diagnostics.errors import rates
from rlr.analysis.diagnostics.intervals import Interval, mean, share
from rlr.core.metrics import Metric

# So many of a column's values, the commonest, get an interval for the metric.
MOST_VALUES = 12


@dataclass(frozen=True, eq=False)
class Partition:
    column: str
    values: list[str]
    # Each row's place in `values`.
    codes: Positions


def partitions(rows: pd.DataFrame) -> list[Partition]:
    """`rows` are one dataset's in `subgroups`."""
    found = []
    for column, own in rows.groupby("column", sort=False):
        places, values = pd.factorize(own["value"])
        order = sorted(values, key=_natural)
        codes = np.zeros(own["row"].max() + 1, dtype=np.intp)
        codes[own["row"].to_numpy()] = pd.Index(order).get_indexer(values)[places]
        found.append(Partition(column, order, codes))
    return found


def _natural(value: str) -> tuple[bool, float, str]:
    """Numbers and ranges of them go by size, words by the alphabet, and the gaps come last."""
    try:
        size = float(value.lstrip("([").replace("−", "-").split(" ")[0].rstrip(","))
    except ValueError:
        size = np.inf
    return value == "(missing)", np.inf if np.isnan(size) else size, value.casefold()


def subgroup_scores(
    answers: Answers, partition: Partition, metric: Metric | None, alpha: float, seed: int | None
) -> Iterator[dict[str, Any]]:
    """Yield a row for each value that was held out. The metric gets intervals if given a seed."""
    members = positions_by_code(partition.codes[answers.row])
    commonest = np.argsort([-len(own) for own in members], kind="stable")[:MOST_VALUES]
    if metric and metric.formula in ("auc", "roc_auc", "average_precision"):
        answers = _on_one_scale(answers)
    for at, positions in enumerate(members):
        if not len(positions):
            continue
        own = answers.at(positions)
        score = Interval(measured(metric, own)) if metric else Interval()
        if metric and seed is not None and at in commonest and not np.isnan(score.value):
            resamples = Resamples.of(own.unit.max() + 1, seed)
            found = resamples.interval(score.value, resampled_errors(metric, own, resamples), alpha)
            # An interval of no width comes of rows that are all alike, and is no certainty.
            score = found if found.low < found.high else score
        row = {"column": partition.column, "value": partition.values[at]}
        yield row | {"rows": round(own.part.sum()), **score.named("score"), **_errors(own, alpha)}


def _errors(answers: Answers, alpha: float) -> dict[str, float]:
    if not answers.classes:
        return mean(answers.y - answers.predicted, answers, alpha).named("mean_residual")
    if len(answers.classes) == 2:
        return rates(answers, 1, alpha)
    return share(answers.y != answers.predicted, True, answers, alpha).named("error_rate")


def _on_one_scale(answers: Answers) -> Answers:
    """Decision values of different fits share no scale, so each becomes its rank in its fold."""
    if answers.decisions is None or not answers.split.any():
        return answers
    folds = pd.DataFrame(answers.decisions).groupby(answers.split)
    ranks = (folds.rank().to_numpy() - 0.5) / np.bincount(answers.split)[answers.split, None]
    return replace(answers, decisions=ranks)
