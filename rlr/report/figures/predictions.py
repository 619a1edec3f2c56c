"""Figures of what the models predicted."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from rlr.analysis.findings import Findings
from rlr.analysis.held_out import FALSE_POSITIVE_RATES, MOST_POINTS, Roc
from rlr.report.document import Figure
from rlr.report.figures.canvas import (
    FAINT,
    GREY,
    PANELS_PER_FIGURE,
    Canvas,
    Look,
    Looks,
    Scale,
    colour,
    file_name,
    pages,
    panels,
    short,
    tiles,
)
from rlr.results.manifest import DatasetRecord
from rlr.results.run import Run

_RATE_TICKS = {0: "0", 0.5: "0.5", 1: "1"}
_MOST_DATASETS_IN_FULL = 3


def roc_figures(findings: Findings, looks: Looks) -> Iterator[Figure]:
    rocs = findings.held_out.rocs
    caption = (
        "ROC curves, averaged over the test folds, with each model's mean AUC. Where the metrics "
        "tune separately, these are the parameters chosen for a metric of scores, such as AUC."
        if len(findings.tunings) > 1 and any(t.metric.needs == "scores" for t in findings.tunings)
        else "ROC curves, averaged over the test folds, with each model's mean AUC."
    )
    if all(findings.run.manifest.datasets[dataset].test_file for dataset in rocs):
        caption = caption.replace(", averaged over the test folds", "").replace("mean AUC", "AUC")
    if any(len(findings.run.manifest.datasets[dataset].classes) > 2 for dataset in rocs):
        caption += " With more than two classes, each counts against the rest."
    # A legend that is both wide and tall would run into the curves.
    is_wide = len(rocs) > 2 and any(len(model) > 14 for own in rocs.values() for model in own)
    most = 5 if is_wide else 8
    shown = {name: _shown(own, findings.focus, looks, most) for name, own in rocs.items()}
    if any(len(shown[dataset]) < len(curves) for dataset, curves in rocs.items()):
        caption += (
            f" A panel shows at most {most} learners, each at its best: "
            f"{'yours, then ' * bool(findings.focus)}those with the highest AUC."
        )

    def draw(datasets: Sequence[str]) -> Canvas:
        height = 1.75 if len(datasets) > 2 else 2.7
        x, y = (
            Scale(f"{side} positive rate", -0.02, 1.02, _RATE_TICKS) for side in ("False", "True")
        )
        canvas, axes, shifts = tiles(datasets, height, x, y)
        for (dx, dy), dataset in zip(shifts, datasets, strict=True):
            _roc_panel(axes, dx, dy, shown[dataset], looks, height)
        return canvas

    for name, datasets in pages(_in_order(findings, rocs), "roc"):
        yield Figure(name, caption, partial(draw, datasets))


def _shown(rocs: dict[str, Roc], focus: Sequence[str], looks: Looks, most: int) -> dict[str, Roc]:
    by_learner: dict[int, str] = {}
    for model in sorted(rocs, key=lambda model: (model not in focus, -rocs[model].auc)):
        by_learner.setdefault(looks[model].position, model)
    return {model: rocs[model] for model in list(by_learner.values())[:most]}


def _roc_panel(
    axes: Axes, dx: float, dy: float, rocs: dict[str, Roc], looks: Looks, height: float
) -> None:
    shown = sorted(rocs, key=lambda model: rocs[model].auc)
    axes.plot([dx, dx + 1], [dy, dy + 1], color=FAINT, linewidth=0.8)
    x = dx + np.array([0, *FALSE_POSITIVE_RATES, np.nan, 0.86, 1])
    for row, model in enumerate(shown):
        # The legend's sample is a last stretch of the same line, far cheaper than a `Legend`.
        y = (0.11 + 0.125 * row) / height
        curve = np.array([0, *rocs[model].true_positive_rates, np.nan, y, y])
        axes.plot(x, dy + curve, **looks[model].line)
        label = f"{short(model, 24)}  {rocs[model].auc:.3f}"
        axes.text(dx + 0.84, dy + y, label, ha="right", va="center", size=8)


def predicted_figures(findings: Findings, looks: Looks) -> Iterator[Figure]:
    """Draw a figure for each regression dataset or, if they are many, each one's best model."""
    fits, records = findings.held_out.fits, findings.run.manifest.datasets
    sample = f"for up to {MOST_POINTS} held-out rows. On the line, the two are equal."

    def draw(cells: Sequence[tuple[str, str]], titles: Sequence[str], target: str) -> Canvas:
        labels = f"True {target}", f"Predicted {target}"
        canvas, axes = panels(titles, 1.65 if len(cells) > 2 else 2.6, *labels, left=0.45)
        for panel, (dataset, model) in zip(axes, cells, strict=True):
            true, predicted = fits[dataset][model]
            ink = looks[model].colour
            panel.plot(true, predicted, ".", color=ink, markersize=4, alpha=0.5, markeredgewidth=0)
            ends = [true.min(), true.max()]
            panel.plot(ends, ends, color=GREY, linewidth=0.8)
        return canvas

    def best_first(dataset: str) -> list[str]:
        metric = findings.leading_metric(dataset)
        rows = findings.intervals[metric.name]
        means = rows[rows["dataset"] == dataset].set_index("model")["mean"]
        merit = (metric.sign * means).reindex(list(fits[dataset]))
        return list(merit.sort_values(ascending=False, kind="stable").index)

    if len(fits) > _MOST_DATASETS_IN_FULL:
        best = [(dataset, best_first(dataset)[0]) for dataset in _in_order(findings, fits)]
        for name, cells in pages(best, "predicted"):
            titles = [f"{short(dataset, 14)}: {model}" for dataset, model in cells]
            caption = f"Predicted against true values by each dataset's best model, {sample}"
            yield Figure(name, caption, partial(draw, cells, titles, "value"))
        return
    for dataset in _in_order(findings, fits):
        models = best_first(dataset)[:PANELS_PER_FIGURE]
        which = f" by the best {len(models)} models" * (len(models) < len(fits[dataset]))
        yield Figure(
            f"predicted_{file_name(dataset, list(records))}",
            f"Predicted against true values on {dataset}{which}, {sample}",
            partial(
                draw, [(dataset, m) for m in models], models, records[dataset].target or "value"
            ),
        )


def _in_order(findings: Findings, by_dataset: dict[str, Any]) -> list[str]:
    return [name for name in findings.run.manifest.datasets if name in by_dataset]


def boundary_figures(run: Run) -> Iterator[Figure]:
    records = run.manifest.datasets
    for dataset, rows in run.boundaries.groupby("dataset", sort=False):
        record = records[dataset]
        points = run.points[run.points["dataset"] == dataset]
        lines = dict(list(rows.groupby("model", sort=False)["classes"]))
        for name, models in pages(list(lines), f"boundaries_{file_name(dataset, list(records))}"):
            yield Figure(
                name,
                f"Decision regions on {dataset}, as fitted on the first fold's training rows, "
                f"with {len(points):,} of the dataset's {record.rows:,} rows.",
                partial(_boundaries, record, points, {model: lines[model] for model in models}),
            )


def _boundaries(record: DatasetRecord, points: pd.DataFrame, lines: dict[str, pd.Series]) -> Canvas:
    assert record.extent
    assert record.axis_names
    left, right, bottom, top = record.extent
    classes = range(len(record.classes))
    dots = {label: Look(k).dot for k, label in enumerate(record.classes)}
    canvas, axes = panels(
        list(lines),
        1.45 if len(lines) > 6 else 1.9,
        record.axis_names[0],
        record.axis_names[1],
        columns=3 + (len(lines) > 9),
        between=0.4,
        legend=dots if len(dots) <= 20 else None,
    )
    paint: Any = {"cmap": ListedColormap([colour(k) for k in classes]), "interpolation": "none"}
    paint |= {"vmin": -0.5, "vmax": len(classes) - 0.5, "alpha": 0.22, "aspect": "auto"}
    for panel, model in zip(axes, lines, strict=True):
        regions = np.loadtxt(lines[model].tolist(), dtype=int)
        panel.imshow(regions, origin="lower", extent=(left, right, bottom, top), **paint)
        mesh = np.linspace(left, right, regions.shape[1]), np.linspace(bottom, top, len(regions))
        # Outlines, since the regions' tints are alike in grey.
        for k in np.unique(regions)[1:]:
            panel.contour(*mesh, regions == k, [0.5], colors="black", linewidths=0.5)
        for k, own in points.groupby("class"):
            panel.plot(own["x"], own["y"], markersize=2.3, markeredgewidth=0, **Look(k).dot)
        panel.set(xlim=(left, right), ylim=(bottom, top))
    return canvas
