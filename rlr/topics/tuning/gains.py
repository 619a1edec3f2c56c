"""What tuning and ensembling add to a learner's default, and how that grows with the trials."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.messages.wording import listed
from rlr.render.canvas import Canvas, panels
from rlr.render.document import Block, Figure, TableBlock
from rlr.render.numbers import Digits, capitalised, digits, score_rows, title
from rlr.stats.units import perfect_score, shortfalls
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import Tables, Topic, unless_empty

_TRIALS = ["dataset", "model", "metric", "trials", "inner_score", "test_score"]


class Gains(Topic):
    title = "What tuning adds"

    def tables(self) -> Tables:
        return unless_empty(trials=pd.DataFrame(_trial_curves(self.findings), columns=_TRIALS))

    def blocks(self) -> Iterator[Block]:
        yield from _regimes_table(self.findings)
        if "trials" in self.findings.tables:
            yield from _trials_figure(self.findings, self.findings.tables["trials"])


def _trial_curves(findings: Findings) -> Iterator[tuple[object, ...]]:
    """Yield the mean scores of the candidate that a search would pick after each trial.

    The pick goes by inner scores. A search that ended early keeps its last pick.
    """
    searched = [name for name, record in findings.learners.items() if record.space]
    rows = findings.run.candidates[findings.run.candidates["model"].isin(searched)]
    for (dataset, model, metric), tried in rows.groupby(["dataset", "model", "metric"], sort=False):
        tasks = tried.groupby(["repeat", "fold"]).ngroup().to_numpy()
        if (
            metric != findings.chosen_by[dataset]
            or tasks.max() + 1 < findings.split_counts[dataset]
        ):
            continue
        scores = np.full((tasks.max() + 1, tried["candidate"].max() + 1, 2), np.nan)
        scores[tasks, tried["candidate"].to_numpy()] = tried[["inner_score", "test_score"]]
        picks = [task[_best_so_far(findings.metrics[metric].sign * task[:, 0])] for task in scores]
        for trials, means in enumerate(np.mean(picks, axis=0), 1):
            yield dataset, model, metric, trials, *means


def _best_so_far(merit: Array) -> np.ndarray:
    """Return the position of the highest value up to each position. A tie goes to the first."""
    record = np.maximum.accumulate(np.where(np.isnan(merit), -np.inf, merit))
    return np.searchsorted(record, record)


def _regimes_table(findings: Findings) -> Iterator[TableBlock]:
    """Return learners as rows and regimes as columns."""
    records, board = findings.models, findings.board
    regimes = list(dict.fromkeys(record.regime for record in records.values() if record.regime))
    ranked, metric = board.comparison.ranked, board.comparison.metric
    if len(regimes) < 2 or ranked.empty:
        return
    values, show, sign, what = board.table["elo"], Digits(0), 1, "Elo"
    if len(ranked) == 1:
        values, sign, what = ranked.iloc[0], metric.sign, capitalised(metric.label)
        show = digits(metric, values)
    names = {(record.learner, record.regime): name for name, record in records.items()}
    order = [records[m].learner for m in board.comparison.ranks.index if records[m].regime]
    rows = {name: [values.get(names.get((name, r)), np.nan) for r in regimes] for name in order}
    yield TableBlock(
        "regimes",
        f"{what} of each learner under each regime. Each row's best is in bold.",
        ["Learner", *map(capitalised, regimes)],
        score_rows(pd.DataFrame(rows).T, show, sign),
    )


def _trials_figure(findings: Findings, trials: pd.DataFrame) -> Iterator[Figure]:
    on_test = trials["test_score"].notna().sum() == trials["inner_score"].notna().sum()
    column, rows = ("test_score", "test") if on_test else ("inner_score", "validation")
    curves = trials.pivot(index="dataset", columns=["model", "trials"], values=column)
    metrics = {row.dataset: findings.metrics[row.metric] for row in trials.itertuples()}
    if len(curves) == 1:
        [metric] = metrics.values()
        label, means = title(metric), curves.iloc[0] * (100 if metric.in_percent else 1)
        what = f"{title(metric, '')} on the {rows} rows."
    else:
        means, label = _improvability(curves, metrics, trials), "Improvability (%)"
        what = f"How much of the error on the {rows} rows the best of all searches would remove."
    lines = {
        model: line.droplevel(0).sort_index().dropna()
        for model, line in means.groupby(level=0, sort=False)
        if line.notna().any()
    }
    if not lines:
        return

    def draw() -> Canvas:
        legend = {model: findings.looks[model].dotted_line for model in lines}
        canvas, [panel] = panels([""], 2.6, "Trials", label, width=5.5, legend=legend)
        for model, line in lines.items():
            panel.plot(line.index, line, markevery=math.ceil(len(line) / 8), **legend[model])
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        return canvas

    note = "" if on_test else " These rows made the pick, so they are optimistic for a long search."
    if absent := [model for model in trials["model"].unique() if model not in lines]:
        note += f" It leaves out {listed(absent)}, for want of results on every dataset."
    yield Figure(
        "score_against_trials",
        f"What a longer search gains. {what} The first trial is the default setting.{note}",
        draw,
    )


def _improvability(
    curves: pd.DataFrame, metrics: dict[str, Metric], trials: pd.DataFrame
) -> pd.Series:
    """Return the mean over the datasets, for the searches that ran on all of them."""
    lengths = trials.groupby(["dataset", "model"])["trials"].max()
    for (dataset, model), length in lengths.items():
        # A search that its budget ended sooner on this dataset keeps its last pick.
        later = [(name, n) for name, n in curves.columns if name == model and n > length]
        curves.loc[dataset, later] = curves.loc[dataset, (model, length)]
    perfect = [perfect_score(curves.loc[[name]], metrics[name]) for name in curves.index]
    errors = curves.sub(pd.Series(perfect, curves.index, dtype=float), axis=0).abs()
    return 100 * shortfalls(errors, errors.min(axis=1)).mean(skipna=False)
