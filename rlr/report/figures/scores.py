"""Figures of scores, ranks and ratings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rlr.analysis.comparison import Comparison
from rlr.analysis.leaderboard import Leaderboard
from rlr.analysis.units import perfect_score
from rlr.core.metrics import Metric
from rlr.report.document import Figure
from rlr.report.figures.canvas import FAINT, GREY, Canvas, Looks, inches, pages, panels, short
from rlr.report.wording import level, title

_LINE = 0.17


def critical_difference_diagram(comparison: Comparison, looks: Looks) -> Iterator[Figure]:
    if comparison.critical_difference is None:
        return
    metric, rules = comparison.metric, comparison.rules
    test = f"Wilcoxon's test{f' against {rules.control}' if rules.control else ''}"
    tests = (
        f"neither Nemenyi's critical difference (CD) nor {test} separates"
        if comparison.uses_nemenyi
        else f"{test} does not separate"
    )
    yield Figure(
        f"critical_difference_{metric.name}",
        f"Mean ranks on {metric.label}; 1 is best. A bar joins models that {tests} at α = "
        f"{rules.alpha:g}.",
        partial(_diagram, comparison, looks),
    )


def _diagram(comparison: Comparison, looks: Looks) -> Canvas:
    ranks, groups, cd = comparison.ranks, comparison.groups(), comparison.critical_difference or 0
    k, half = len(ranks), math.ceil(len(ranks) / 2)
    labels = [f"{short(name)} ({rank:.2f})" for name, rank in ranks.items()]
    margin = inches(labels) + 0.35
    width = 2 * margin + (2.8 if k < 10 else 3.6)
    bar = min(0.45, 9 / max(1, len(groups)))
    first_label = 0.7 + bar * len(groups)
    top, bottom = -3 if comparison.uses_nemenyi else -1.5, first_label + half - 0.3
    canvas = Canvas((width, _LINE * (bottom - top)))
    place = (margin / width, 0, 1 - 2 * margin / width, 1)
    axes = canvas.add_axes(place, xlim=(1, k), ylim=(bottom, top))
    axes.set_axis_off()

    rules = [[(1, 0), (k, 0)]]
    for tick in range(1, k + 1, math.ceil(k / 12)):
        rules.append([(tick, 0), (tick, -0.25)])  # type: ignore[list-item]
        axes.text(tick, -0.4, str(tick), ha="center", va="bottom")
    axes.add_collection(LineCollection(rules, colors="black", linewidths=0.8, clip_on=False))
    if comparison.uses_nemenyi:
        fits = cd <= k - 1
        if fits:
            axes.plot([1, 1 + cd], [-1.7, -1.7], "k|-", linewidth=0.8, clip_on=False)
        note = f"CD = {cd:.2f}{'' if fits else ', longer than the axis'}"
        axes.text(1 + min(cd, k - 1) / 2, -1.9, note, ha="center", va="bottom")
    for position, (name, rank) in enumerate(ranks.items()):
        on_left = position < half
        y = first_label + (position if on_left else k - 1 - position)
        side, end = (-1, 1) if on_left else (1, k)
        look: Any = looks[name].dot | {"linestyle": "-", "markevery": [2], "clip_on": False}
        axes.plot([rank, rank, end + side * 0.04 * (k - 1)], [0, y, y], linewidth=0.8, **look)
        x = end + side * 0.07 * (k - 1)
        axes.text(x, y, labels[position], ha="right" if on_left else "left", va="center")
    for row, group in enumerate(groups, 1):
        ends = [ranks[group[0]] - 0.008 * (k - 1), ranks[group[-1]] + 0.008 * (k - 1)]
        axes.plot(ends, [bar * row] * 2, "k", linewidth=5.5 * bar, clip_on=False)
    return canvas


def interval_figures(
    intervals: pd.DataFrame,
    models: Sequence[str],
    metric: Metric,
    looks: Looks,
    caption: str,
    trivial: Mapping[str, float],
) -> Iterator[Figure]:
    """Draw a panel per dataset, from the columns dataset, model, mean, low and high."""
    by_dataset = dict(list(intervals.groupby("dataset", sort=False)))
    if any(dataset in trivial for dataset in by_dataset):
        caption += " The dashed line, where it is in range, is the trivial baseline."
    perfect = perfect_score(intervals[["mean"]], metric)
    rows = min(3, max(1, 44 // max(1, len(models))))

    def draw(datasets: Sequence[str]) -> Canvas:
        scale = 100 if metric.in_percent else 1
        canvas, axes = _model_rows(models, datasets, title(metric))
        for panel, dataset in zip(axes, datasets, strict=True):
            own = by_dataset[dataset]
            ends = own[["low", "high"]].to_numpy(float)
            if perfect is not None:
                # A t interval can pass a perfect score; the line stops there.
                ends = (np.maximum if metric.lower_is_better else np.minimum)(ends, perfect)
            _dots(panel, models, own["model"], scale * own["mean"], scale * ends, looks)
            low, high = panel.get_xlim()
            baseline = scale * trivial.get(dataset, np.nan)
            if low - (high - low) / 2 < baseline < high + (high - low) / 2:
                panel.plot([baseline] * 2, [-1, len(models)], "--", color=GREY, linewidth=0.8)
        return canvas

    most = 12 if len(models) <= 10 else 4 * rows
    for name, datasets in pages(list(by_dataset), f"intervals_{metric.name}", most):
        yield Figure(name, caption, partial(draw, datasets))


def elo_figure(board: Leaderboard, looks: Looks, name: str) -> Iterator[Figure]:
    table = board.table.dropna(subset="elo_low")
    if table.empty:
        return

    def draw() -> Canvas:
        canvas, [panel] = _model_rows(list(table.index), [""], "Elo")
        ends = table[["elo_low", "elo_high"]].to_numpy()
        _dots(panel, list(table.index), table.index, table["elo"], ends, looks)
        if board.has_open_intervals:
            panel.set_xlim(table["elo"].min() - 500, table["elo"].max() + 500)
        panel.grid(axis="x", color=FAINT, linewidth=0.5)
        panel.set_axisbelow(True)
        return canvas

    interval = level(board.comparison.rules.alpha)
    yield Figure(name, f"Elo, with its {interval} interval from resampling the datasets.", draw)


def _model_rows(
    models: Sequence[str], titles: Sequence[str], xlabel: str
) -> tuple[Canvas, list[Axes]]:
    """Return panels with a row for each model, named beside the first panel of each line."""
    labels = [short(model) for model in models]
    left = inches(labels) + 0.15
    is_single = len(titles) == 1
    canvas, axes = panels(
        titles,
        min(7.5, (0.21 if is_single else 0.145) * len(models) + 0.08),
        xlabel,
        columns=4 if len(models) > 10 else 3,
        width=left + 2.7 if is_single else None,
        left=left,
        between=0.3,
    )
    edge = axes[0].get_position().x0
    for panel in axes:
        panel.set_ylim(len(models) - 0.4, -0.6)
        if panel.get_position().x0 == edge:
            panel.set_yticks(range(len(models)), labels)
            panel.tick_params(axis="y", length=0)
        else:
            panel.yaxis.set_visible(False)
    return canvas, axes


def _dots(
    panel: Axes,
    models: Sequence[str],
    names: Sequence[str],
    means: Sequence[float],
    ends: np.ndarray,
    looks: Looks,
) -> None:
    for name, mean, (low, high) in zip(names, means, ends, strict=True):
        look: Any = looks[name].dot | {"linestyle": "-", "markevery": [1]}
        panel.plot([low, mean, high], [models.index(name)] * 3, **look)
