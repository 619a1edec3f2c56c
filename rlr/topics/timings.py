"""What the models cost. Times change from run to run, so no other page may hold one."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from rlr.messages.wording import listed
from rlr.render.canvas import WIDTH, Canvas, logarithmic, panels, short
from rlr.render.document import Block, Document, Figure, Section, TableBlock
from rlr.render.looks import GREY, in_grey_but
from rlr.render.numbers import number, score_rows, title
from rlr.results.run import Run
from rlr.stats.leaderboard import pareto_front
from rlr.topics.leaderboard import MOST_ROWS
from rlr.topics.published import by_source
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import Topic

_RATES = {"fit_seconds_per_1000": "Fit", "predict_seconds_per_1000": "Predict"}
_LABEL: Any = {"textcoords": "offset points", "size": 7}


class Timings(Topic):
    def appendix(self) -> tuple[Document, pd.DataFrame]:
        manifest = self.manifest
        rates = _per_thousand_rows(self.run, self.findings.board.comparison.ranked.index)
        times = rates.join(_mean_seconds(self.run)).rename_axis("model")
        joined = f" The times of models from {listed(manifest.joined)} were taken where those ran."
        answer = [f"Measured on one thread ({manifest.hardware}).{joined * bool(manifest.joined)}"]
        if sources := by_source(manifest):
            answer.append(
                f"The times of the models in {listed(sources)} are published ones. They come from "
                "other hardware, which may have many cores or a GPU, so compare them only roughly."
            )
        document = Document(
            f"{manifest.name}: timings",
            answer,
            sections=[Section("Timings", list(_blocks(self.findings, times)))],
        )
        return document, times.reset_index()


def _mean_seconds(run: Run) -> pd.DataFrame:
    """Return, by model, one fit and one prediction at the chosen parameters, and a whole task."""
    models = run.manifest.models
    seconds = run.folds.groupby("model")[["fit_seconds", "predict_seconds"]].mean()
    tasks = run.tasks.drop(run.failures.index).groupby("model")["seconds"].mean()
    whole = [tasks.get(record.learner, float("nan")) for record in models.values()]
    return seconds.reindex(list(models)).assign(task_seconds=whole)


def _per_thousand_rows(run: Run, datasets: pd.Index) -> pd.DataFrame:
    """Return, by model, CPU seconds for 1,000 rows: the median of these datasets' means.

    Fitting includes the search. Folders of format 1 have no CPU times, so wall times stand in.
    """
    keys = ["dataset", "model", "repeat", "fold"]
    leading = {name: record.rank_by for name, record in run.manifest.datasets.items()}
    folds = run.folds[run.folds["metric"] == run.folds["dataset"].map(leading)]
    folds = folds[folds["dataset"].isin(datasets) & folds["value"].notna()]
    folds = folds.merge(run.tasks[[*keys, "seconds"]], "left", keys)
    fit = folds["fit_cpu_seconds"].fillna(folds["seconds"])
    predict = folds["predict_cpu_seconds"].fillna(folds["predict_seconds"])
    rates = folds[keys].assign(
        fit_seconds_per_1000=1000 * fit / folds["n_train"],
        predict_seconds_per_1000=1000 * predict / folds["n_test"],
    )
    means = rates.drop(columns=["repeat", "fold"]).groupby(["model", "dataset"]).mean()
    return means.groupby("model").median().reindex(list(run.manifest.models))


def _blocks(findings: Findings, times: pd.DataFrame) -> Iterator[Block]:
    board = findings.board
    ranked, metric = board.comparison.ranked, board.comparison.metric
    if not ranked.empty:
        rates = times.loc[board.comparison.ranks.index, list(_RATES)]
        yield TableBlock(
            "time_per_1000",
            "CPU seconds for 1,000 rows, in the leaderboard's order: to fit, the search included, "
            "and to predict. Each is the median over the datasets.",
            ["Model", *_RATES.values()],
            score_rows(rates, _seconds),
        )
        if len(ranked) == 1:
            scores = ranked.iloc[0] * (100 if metric.in_percent else 1)
            yield from _front_figure(rates, scores, metric.sign, title(metric), findings)
        else:
            yield from _front_figure(rates, board.elo["elo"], 1, "Elo", findings)
    times = times[[not findings.models[model].is_published for model in times.index]]
    shared = times.index[times["fit_seconds"].notna() & times["predict_seconds"].isna()]
    note = (
        f" For {listed(shared)}, fit is one point's share of solving the grid at once, prediction "
        "included."
    )
    yield TableBlock(
        "time",
        "Mean seconds: one fit and one prediction at the chosen parameters, and a whole outer fold "
        f"with its tuning.{note * bool(len(shared))}",
        ["Model", "Fit", "Predict", "Outer fold"],
        score_rows(times[["fit_seconds", "predict_seconds", "task_seconds"]], _seconds),
    )


def _seconds(value: float) -> str:
    return number(value, 1 if value >= 100 else 2 if value >= 1 else 4)


def _front_figure(
    rates: pd.DataFrame, scores: pd.Series, sign: int, label: str, findings: Findings
) -> Iterator[Figure]:
    # A clock too coarse for a quick model gives zero, which has no logarithm.
    timed = {_RATES[name]: column.dropna().clip(lower=1e-5) for name, column in rates.items()}
    timed = {name: seconds for name, seconds in timed.items() if len(seconds)}
    is_crowded = len(rates) > MOST_ROWS
    looks = in_grey_but(findings.looks, findings.focus) if is_crowded else findings.looks

    def draw() -> Canvas:
        named = findings.focus if is_crowded else looks
        legend = {model: looks[model].dot for model in named if model in rates.index}
        layout: Any = {"left": 0.45, "legend": legend, "columns": 1, "width": WIDTH}
        layout = layout if is_crowded else {"left": 0.45, "legend": legend}
        canvas, axes = panels(list(timed), 2.5, "CPU seconds for 1,000 rows", label, **layout)
        for panel, seconds in zip(axes, timed.values(), strict=True):
            best = pareto_front(seconds, sign * scores)
            x, y = [*seconds[best], 2 * seconds.max()], [*scores[best], scores[best[-1]]]
            panel.step(x, y, where="post", color=GREY, linewidth=0.7)
            for model, value in seconds.items():
                size = 6 if model in legend else 4
                panel.plot(value, scores[model], markersize=size, zorder=size, **looks[model].dot)
            # A point that is nearly level with the one before it is named on its other side.
            is_level = scores[best].diff().abs() < 0.04 * (scores.max() - scores.min())
            for model in (model for model in best if model not in legend):
                shift, side = (4, "left") if is_level[model] else (-4, "right")
                family, place = findings.models[model].learner, (seconds[model], scores[model])
                panel.annotate(short(family), place, (shift, 3), ha=side, **_LABEL)
            logarithmic(panel, seconds.min() / (5 if is_crowded else 2), 2 * seconds.max())
        return canvas

    if timed:
        caption = f"{label} against time. The line joins the models that none beats in both."
        if by_source(findings.manifest):
            caption += " Published times come from other hardware."
        caption += " Empty marks are defaults, and half-filled ones tuned." * is_crowded
        yield Figure("score_against_time", caption, draw)
