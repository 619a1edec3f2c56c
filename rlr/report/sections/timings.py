"""The page of timings. No other page may hold a time, or name the hardware."""

from collections.abc import Iterator

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.analysis.timing import front, mean_seconds, per_thousand_rows
from rlr.report.document import Block, Document, Figure, Table, section
from rlr.report.figures.canvas import GREY, Canvas, Looks, logarithmic, panels
from rlr.report.sections.scores import score_rows
from rlr.report.wording import number, title
from rlr.wording import listed

_RATES = {"fit_seconds_per_1000": "Fit", "predict_seconds_per_1000": "Predict"}


def timings_table(findings: Findings) -> pd.DataFrame:
    """Return every time by model. Those for 1,000 rows are over the leaderboard's datasets."""
    datasets = findings.leaderboards[0].comparison.ranked.index
    rates = per_thousand_rows(findings.run, datasets)
    return rates.join(mean_seconds(findings.run)).rename_axis("model")


def timings_document(findings: Findings, times: pd.DataFrame, looks: Looks) -> Document:
    manifest = findings.run.manifest
    joined = f" The times of models from {listed(manifest.joined)} were taken where those ran."
    return Document(
        f"{manifest.name}: timings",
        [f"Measured on one thread ({manifest.hardware}).{joined * bool(manifest.joined)}"],
        sections=[section("Timings", _blocks(findings, times, looks))],
    )


def _blocks(findings: Findings, times: pd.DataFrame, looks: Looks) -> Iterator[Block]:
    board = findings.leaderboards[0]
    ranked, metric = board.comparison.ranked, board.comparison.metric
    if not ranked.empty:
        rates = times.loc[board.comparison.ranks.index, list(_RATES)]
        yield Table(
            "time_per_1000",
            "CPU seconds for 1,000 rows, in the leaderboard's order: to fit, the search included, "
            "and to predict. Each is the median over the datasets.",
            ["Model", *_RATES.values()],
            score_rows(rates, _seconds),
        )
        if len(ranked) == 1:
            scores = ranked.iloc[0] * (100 if metric.in_percent else 1)
            yield from _front_figure(rates, scores, metric.sign, title(metric), looks)
        else:
            yield from _front_figure(rates, board.table["elo"], 1, "Elo", looks)
    shared = times.index[times["fit_seconds"].notna() & times["predict_seconds"].isna()]
    note = (
        f" For {listed(shared)}, fit is one point's share of solving the grid at once, prediction "
        "included."
    )
    yield Table(
        "time",
        "Mean seconds: one fit and one prediction at the chosen parameters, and a whole outer fold "
        f"with its tuning.{note * bool(len(shared))}",
        ["Model", "Fit", "Predict", "Outer fold"],
        score_rows(times[["fit_seconds", "predict_seconds", "task_seconds"]], _seconds),
    )


def _seconds(value: float) -> str:
    return number(value, 1 if value >= 100 else 2 if value >= 1 else 4)


def _front_figure(
    rates: pd.DataFrame, scores: pd.Series, sign: int, label: str, looks: Looks
) -> Iterator[Figure]:
    # A clock too coarse for a quick model gives zero, which has no logarithm.
    timed = {_RATES[name]: column.dropna().clip(lower=1e-5) for name, column in rates.items()}
    timed = {name: seconds for name, seconds in timed.items() if len(seconds)}

    def draw() -> Canvas:
        legend = {model: looks[model].dot for model in looks if model in rates.index}
        xlabel = "CPU seconds for 1,000 rows"
        canvas, axes = panels(list(timed), 2.5, xlabel, label, left=0.45, legend=legend)
        for panel, seconds in zip(axes, timed.values(), strict=True):
            best = front(seconds, sign * scores)
            x, y = [*seconds[best], 2 * seconds.max()], [*scores[best], scores[best[-1]]]
            panel.step(x, y, where="post", color=GREY, linewidth=0.7)
            for model, value in seconds.items():
                panel.plot(value, scores[model], markersize=6, **legend[model])
            logarithmic(panel, seconds.min() / 2, 2 * seconds.max())
        return canvas

    if timed:
        caption = f"{label} against time. The line joins the models that none beats in both."
        yield Figure("score_against_time", caption, draw)
