"""Figures of searches and of learning curves."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from rlr.analysis.findings import Findings
from rlr.analysis.tuning import Surface, Tuning, learners
from rlr.analysis.units import perfect_score, shortfalls
from rlr.core.metrics import Metric
from rlr.report.document import Figure
from rlr.report.figures.canvas import (
    Canvas,
    Looks,
    Scale,
    file_name,
    logarithmic,
    pages,
    panels,
    short,
    tiles,
)
from rlr.report.wording import digits, setting, title
from rlr.wording import listed

_MOST_TICKS = 5


def grid_figures(findings: Findings) -> Iterator[Figure]:
    """Draw each grid of two parameters, by the first metric that tuned each dataset."""
    manifest = findings.run.manifest
    records = learners(manifest)
    first: dict[str, Tuning] = {}
    for tuning in findings.tunings:
        first = dict.fromkeys(tuning.datasets, tuning) | first
    for model, record in records.items():
        grid = {name: axis for name, axis in record.grid.items() if len(axis) > 1}
        maps = [
            (dataset, first[dataset].surfaces[model][dataset], first[dataset].metric)
            for dataset in manifest.datasets
            if dataset in first and dataset in first[dataset].surfaces.get(model, ())
        ]
        if len(grid) != 2:
            continue
        for name, part in pages(maps, f"grid_{file_name(model, list(records))}"):
            yield Figure(
                name,
                f"{model}: {listed(dict.fromkeys(metric.label for *_, metric in part))} over its "
                f"grid of {listed(grid)}, averaged over the "
                f"{'inner' if manifest.nested else 'test'} folds. Each panel runs from the worst "
                "score in its title (dark) to the best (light, starred). White was not scored.",
                partial(_heat_maps, grid, part),
            )


def _heat_maps(grid: dict[str, list[Any]], maps: Sequence[tuple[str, Surface, Metric]]) -> Canvas:
    merits = [_merit(grid, points, metric) for _, points, metric in maps]
    titles = []
    for (dataset, _, metric), merit in zip(maps, merits, strict=True):
        show = digits(metric, merit.compressed())
        worst, best = (show(metric.sign * end) for end in (merit.min(), merit.max()))
        titles.append(f"{short(dataset, 17)}: {worst} to {best}")
    x, y = (_scale(name, axis) for name, axis in grid.items())
    canvas, axes, shifts = tiles(titles, 1.3 if len(maps) > 2 else 2.2, x, y)
    for (dx, dy), merit in zip(shifts, merits, strict=True):
        across, up = (np.arange(size + 1) - 0.5 for size in merit.shape)
        axes.pcolormesh(dx + across, dy + up, merit.T, cmap="viridis")
        column, row = np.unravel_index(merit.argmax(), merit.shape)
        axes.plot(dx + column, dy + row, "w*", markeredgecolor="black", markersize=9)
    return canvas


def _scale(name: str, axis: list[Any]) -> Scale:
    is_numeric = all(type(value) in (int, float) for value in axis)
    step = -(-len(axis) // (_MOST_TICKS if is_numeric else 2 * _MOST_TICKS))
    ticks = {float(at): short(setting(axis[at]), 20) for at in range(0, len(axis), step)}
    return Scale(name, -0.5, len(axis) - 0.5, ticks)


def _merit(grid: dict[str, list[Any]], points: Surface, metric: Metric) -> np.ma.MaskedArray:
    places = {name: {_key(v): at for at, v in enumerate(axis)} for name, axis in grid.items()}
    merit = np.full([len(axis) for axis in grid.values()], np.nan)
    for point, value in points:
        cell = tuple(places[name].get(_key(point.get(name))) for name in grid)
        if None not in cell:
            merit[cell] = metric.sign * value
    return np.ma.masked_invalid(merit)


def _key(value: Any) -> str:
    """Tell values apart as JSON does: 1 from 1.0 and true, but not the key 0 from "0"."""
    return json.dumps(json.loads(json.dumps(value)), sort_keys=True)


def trials_figure(findings: Findings, looks: Looks) -> Iterator[Figure]:
    trials = findings.trials
    if trials.empty:
        return
    on_test = trials["test_score"].notna().sum() == trials["inner_score"].notna().sum()
    column, rows = ("test_score", "test") if on_test else ("inner_score", "validation")
    curves = trials.pivot(index="dataset", columns=["model", "trials"], values=column)
    metrics = {row.dataset: findings.metrics[row.metric] for row in trials.itertuples()}
    if len(curves) == 1:
        [metric] = metrics.values()
        label, means = title(metric), curves.iloc[0] * (100 if metric.in_percent else 1)
        what = f"{title(metric, '')} on the {rows} rows"
    else:
        means, label = _improvability(curves, metrics, trials), "Improvability (%)"
        what = (
            f"Improvability on the {rows} rows, against the best point of any search on each "
            "dataset (lower is better),"
        )
    lines = {
        model: line.droplevel(0).sort_index().dropna()
        for model, line in means.groupby(level=0, sort=False)
        if line.notna().any()
    }
    if not lines:
        return

    def draw() -> Canvas:
        legend = {model: looks[model].dotted_line for model in lines}
        canvas, [panel] = panels([""], 2.6, "Trials", label, width=5.5, legend=legend)
        for model, line in lines.items():
            panel.plot(line.index, line, markevery=-(-len(line) // 8), **legend[model])
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        return canvas

    note = "" if on_test else " These rows made the pick, so they flatter a long search."
    if absent := [model for model in trials["model"].unique() if model not in lines]:
        note += f" It leaves out {listed(absent)}, for want of results on every dataset."
    yield Figure(
        "score_against_trials",
        f"{what} of the candidate that each search would pick after so many trials. The first is "
        f"the default setting.{note}",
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


def learning_curve_figures(findings: Findings, looks: Looks) -> Iterator[Figure]:
    curves = findings.learning_curves.dropna(subset="mean")
    metrics = {name: findings.leading_metric(name) for name in curves["dataset"].unique()}
    curves = curves[curves["metric"] == curves["dataset"].map(lambda name: metrics[name].name)]
    by_dataset = dict(list(curves.groupby("dataset", sort=False)))

    def draw(datasets: Sequence[str]) -> Canvas:
        labels = [title(metrics[name]) for name in datasets]
        is_mixed = len(set(labels)) > 1
        titles = [f"{short(name, 16)}: {metrics[name].label}" for name in datasets]
        legend = {model: looks[model].dotted_line for model in curves["model"].unique()}
        canvas, axes = panels(
            titles if is_mixed else datasets,
            1.5 if len(datasets) > 2 else 2.5,
            "Training rows",
            "Score" if is_mixed else labels[0],
            left=0.45,
            legend=legend,
        )
        for panel, dataset in zip(axes, datasets, strict=True):
            rows, scale = by_dataset[dataset], 100 if metrics[dataset].in_percent else 1
            for model, own in rows.groupby("model", sort=False):
                mean, sd = scale * own["mean"], scale * own["sd"]
                panel.plot(own["size"], mean, markersize=3.5, **legend[model])
                band: Any = {"color": looks[model].colour, "alpha": 0.1, "linewidth": 0}
                panel.fill_between(own["size"], mean - sd, mean + sd, **band)
            logarithmic(panel, rows["size"].min() / 1.15, rows["size"].max() * 1.15)
        return canvas

    caption = "Test score against training rows: the mean over the folds, in a band of ± 1 SD."
    for name, datasets in pages(list(by_dataset), "learning_curves"):
        yield Figure(name, caption, partial(draw, datasets))
