"""What the models cost. Times change from run to run, so no other page may hold one."""

from collections.abc import Iterator

import pandas as pd

from rlr.messages.wording import listed
from rlr.render.canvas import Canvas, logarithmic, panels
from rlr.render.document import Document, Figure, TableBlock, arranged, joined
from rlr.render.looks import GREY, in_grey_but
from rlr.render.numbers import Digits, number, title
from rlr.render.tables import Columns, frame_table
from rlr.results.run import Run
from rlr.stats.leaderboard import pareto_front
from rlr.topics.leaderboard import MOST_ROWS
from rlr.topics.published import by_source
from rlr.topics.shared.findings import Findings


def timings(findings: Findings) -> tuple[Document, pd.DataFrame]:
    """Return the page of timings, and its table by model."""
    manifest, sources = findings.manifest, by_source(findings.manifest)
    times = _per_thousand_rows(findings).join(_costs(findings.run)).rename_axis("model")
    about = joined(
        f"Measured on one thread ({manifest.hardware}).",
        f"The times of models from {listed(manifest.joined)} were taken where those ran."
        * bool(manifest.joined),
        f"The times of the models in {listed(sources)} are as published. They come from other "
        "hardware, some of it GPUs, and cannot be compared with ours." * bool(sources),
    )
    page = Document(f"{manifest.name}: timings", about, list(_blocks(findings, times)))
    return arranged(page), times


def _costs(run: Run) -> pd.DataFrame:
    """Return, by model, the seconds of one fit, one prediction and a whole task, and its memory."""
    models = run.manifest.models
    seconds = run.folds.groupby("model")[["fit_seconds", "predict_seconds"]].mean()
    tasks = run.tasks.drop(run.failures.index).groupby("model")
    whole = tasks.agg(task_seconds=("seconds", "mean"), peak_megabytes=("peak_megabytes", "max"))
    whole = whole.reindex([record.learner for record in models.values()]).set_axis(list(models))
    return seconds.reindex(list(models)).join(whole)


def _per_thousand_rows(findings: Findings) -> pd.DataFrame:
    """Return, by model, CPU seconds for 1,000 rows: the median of the ranked datasets' means.

    Fitting includes the search. Folders of format 1 have no CPU times, so wall times stand in.
    """
    keys = ["dataset", "model", "repeat", "fold"]
    run, datasets = findings.run, findings.board.comparison.ranked.index
    folds = findings.leading(run.folds)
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


def _blocks(findings: Findings, times: pd.DataFrame) -> Iterator[TableBlock | Figure]:
    columns: Columns = {
        "Model": ("model", str),
        "Fit": ("fit_seconds_per_1000", _seconds),
        "Predict": ("predict_seconds_per_1000", _seconds),
    }
    ranked = times.loc[findings.board.comparison.ranks.index].rename_axis("model")
    yield frame_table(
        "time_per_1000",
        "Seconds for 1,000 rows, in the leaderboard's order: to fit, the search included, and to "
        "predict. Each is the median over the datasets. Ours are CPU seconds.",
        ranked.reset_index(),
        columns,
    )
    if len(seconds := ranked["fit_seconds_per_1000"].dropna()):
        # A clock too coarse for a quick model gives zero, which has no logarithm.
        yield _front_figure(findings, seconds.clip(lower=1e-5))
    columns |= {
        "Fit": ("fit_seconds", _seconds),
        "Predict": ("predict_seconds", _seconds),
        "Outer fold": ("task_seconds", _seconds),
        "Peak memory (MB)": ("peak_megabytes", Digits(1)),
    }
    yield frame_table(
        "time",
        "Mean seconds: one fit and one prediction at the chosen parameters, and a whole outer fold "
        "with its tuning. Where a model solves its whole grid at once, a fit is one point's share, "
        "and no prediction is timed. Peak memory is the most that one fit added to its process.",
        times[[not findings.models[model].is_published for model in times.index]].reset_index(),
        columns,
    )


def _seconds(value: float) -> str:
    return number(value, 1 if value >= 100 else 2 if value >= 1 else 4)


def _front_figure(findings: Findings, seconds: pd.Series) -> Figure:
    ranked, metric = findings.board.comparison.ranked, findings.board.comparison.metric
    scores, sign, label = findings.board.table["elo"], 1, "Elo"
    if len(ranked) == 1:
        scores = ranked.iloc[0] * (100 if metric.in_percent else 1)
        sign, label = metric.sign, title(metric)
    ours = [model for model in findings.fitted if model in seconds.index]
    named = [model for model in ours if len(ours) <= MOST_ROWS or model in findings.shown]
    looks = in_grey_but(findings.looks, named)

    def draw() -> Canvas:
        legend, xlabel = {model: looks[model].dot for model in named}, "Seconds to fit 1,000 rows"
        canvas, [panel] = panels([""], 2.5, xlabel, label, width=6, left=0.45, legend=legend)
        if best := pareto_front(seconds[ours], sign * scores):
            x, y = [*seconds[best], 2 * seconds.max()], [*scores[best], scores[best[-1]]]
            panel.step(x, y, where="post", color=GREY, linewidth=0.7)
        for model, value in seconds.items():
            size = 6 if model in named else 3
            panel.plot(value, scores[model], markersize=size, zorder=size, **looks[model].dot)
        logarithmic(panel, seconds.min() / 2, 2 * seconds.max())
        return canvas

    caption = f"{label} against time. The line joins the models that none beats in both."
    if by_source(findings.manifest):
        caption += " It leaves out the published ones, in grey, which ran on other hardware."
    return Figure("score_against_time", caption, draw)
