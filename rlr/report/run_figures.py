"""Figures that need a run's predictions, timings or grid scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from sklearn.metrics import roc_curve

from rlr.analysis.comparison import Comparison
from rlr.analysis.tuning import surfaces
from rlr.core.metrics import Metric
from rlr.report.canvas import Canvas, colour, dashes, export, pages, panels, short
from rlr.report.document import Figure
from rlr.report.wording import setting, title
from rlr.files import slug
from rlr.results.run import Run
from rlr.wording import listed

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
_MARKERS = "osD^vP*X"
_MOST_TICKS = 10


def roc_figures(results: Run) -> Iterator[Figure]:
    manifest = results.manifest
    metric = next((m for m in manifest.metrics if m.needs == "scores"), manifest.metrics[0])
    rows = results.predictions[results.predictions["metric"] == metric.name]
    curves: dict[str, dict[str, np.ndarray]] = {}
    complete = results.scores(metric.name).notna()
    for (dataset, model), own in rows.groupby(["dataset", "model"], sort=False):
        curve = _mean_roc(own, list(manifest.datasets[dataset].classes))
        if curve is not None and complete.loc[dataset, model]:
            curves.setdefault(dataset, {})[model] = curve

    models = list(manifest.models)
    lines: list[Any] = [{"color": colour(i), "linestyle": dashes(i)} for i in range(len(models))]
    for name, datasets in pages(list(curves), "roc"):
        canvas, axes = panels(datasets, height=2.1 if len(datasets) > 2 else 2.8)
        for panel, dataset in zip(axes, datasets, strict=True):
            panel.plot([0, 1], [0, 1], color="#cccccc", linewidth=0.8)
            for model, curve in curves[dataset].items():
                x, y = np.append(0, _FALSE_POSITIVE_RATES), np.append(0, curve)
                panel.plot(x, y, linewidth=1, **lines[models.index(model)])
            panel.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        canvas.supxlabel("False positive rate", size=9)
        canvas.supylabel("True positive rate", size=9)
        _legend(canvas, [Line2D([], [], **line) for line in lines], models)
        yield export(
            canvas,
            name,
            "ROC curves, averaged over the test folds, at the parameters chosen for "
            f"{metric.label}. With more than two classes, each counts against the rest.",
        )


def _mean_roc(rows: pd.DataFrame, classes: list[str]) -> np.ndarray | None:
    """Average the folds' curves, since scores from different fits share no scale."""
    columns = (
        {classes[1]: "score"}
        if len(classes) == 2
        else {c: f"score_{k}" for k, c in enumerate(classes)}
    )
    if any(name not in rows or rows[name].isna().any() for name in columns.values()):
        return None
    curves = []
    for _, fold in rows.groupby(["repeat", "fold"]):
        for label, name in columns.items():
            positive = (fold["label"] == label).to_numpy()
            if positive.any() and not positive.all():
                false_rate, true_rate, _ = roc_curve(positive, fold[name].to_numpy())
                curves.append(np.interp(_FALSE_POSITIVE_RATES, false_rate, true_rate))
    return np.mean(curves, axis=0) if curves else None


def time_figure(results: Run, comparison: Comparison) -> Iterator[Figure]:
    ranked, metric = comparison.ranked, comparison.metric
    if ranked.empty:
        return
    tasks = results.tasks[results.tasks["dataset"].isin(ranked.index)]
    seconds = tasks.groupby("model")["seconds"].mean()
    models = list(results.manifest.models)
    canvas = Canvas((6, max(3, 0.18 * len(models))), layout="constrained")
    axes = canvas.subplots()
    points = []
    for model, value in ranked.mean().items():
        i = models.index(model)
        marker = _MARKERS[(i + i // len(_MARKERS)) % len(_MARKERS)]
        height = value * (100 if metric.in_percent else 1)
        points.append(axes.scatter(seconds[model], height, color=colour(i), marker=marker, s=40))
    axes.set(xscale="log", xlabel="Seconds per outer fold, tuning included", ylabel=title(metric))
    low, high = seconds[ranked.columns].min() / 2, seconds[ranked.columns].max() * 2
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    canvas.legend(points, [short(model) for model in ranked.columns], loc="outside right center")
    yield export(
        canvas, "score_against_time", f"Mean {metric.label} against time, over the datasets."
    )


def grid_figures(results: Run, metric: Metric) -> Iterator[Figure]:
    manifest = results.manifest
    folds = "inner" if manifest.nested else "test"
    for model, by_dataset in surfaces(results, metric).items():
        grid = {name: axis for name, axis in manifest.models[model].grid.items() if len(axis) > 1}
        if len(grid) != 2:
            continue
        stem = f"grid_{_file_name(model, list(manifest.models))}"
        for name, datasets in pages(list(by_dataset), stem):
            canvas, axes = panels(datasets, height=2.0 if len(datasets) > 2 else 2.6)
            for panel, dataset in zip(axes, datasets, strict=True):
                _heat_map(canvas, panel, grid, by_dataset[dataset], metric)
            canvas.supxlabel(next(iter(grid)), size=9)
            canvas.supylabel(list(grid)[1], size=9)
            yield export(
                canvas,
                name,
                f"{model}: {title(metric)} over its grid of {listed(grid)}, averaged over the "
                f"{folds} folds. Yellow is better, a star marks the best, and white was not "
                "scored.",
            )


def _heat_map(
    canvas: Canvas,
    panel: Axes,
    grid: dict[str, list[Any]],
    points: list[tuple[Any, float]],
    metric: Metric,
) -> None:
    (x_name, x_axis), (y_name, y_axis) = grid.items()
    values = np.full((len(y_axis), len(x_axis)), np.nan)
    for point, value in points:
        values[y_axis.index(point[y_name]), x_axis.index(point[x_name])] = value
    image = panel.imshow(
        values * (100 if metric.in_percent else 1),
        origin="lower",
        aspect="auto",
        interpolation="none",
        cmap="viridis_r" if metric.lower_is_better else "viridis",
    )
    x, y = np.unravel_index(np.nanargmax(metric.sign * values.T), values.T.shape)
    panel.plot(x, y, marker="*", color="white", markeredgecolor="black", markersize=9)
    for axis, ticks, turn in ((panel.xaxis, x_axis, 90), (panel.yaxis, y_axis, 0)):
        shown = range(0, len(ticks), -(-len(ticks) // _MOST_TICKS))
        axis.set_ticks(shown, [short(setting(ticks[i]), 12) for i in shown], size=7, rotation=turn)
    bar = canvas.colorbar(image, ax=panel, aspect=25, pad=0.02)
    bar.ax.tick_params(labelsize=7)
    bar.ax.locator_params(nbins=4)


def boundary_figures(results: Run) -> Iterator[Figure]:
    manifest = results.manifest
    for dataset, rows in results.boundaries.groupby("dataset", sort=False):
        record = manifest.datasets[dataset]
        assert record.extent
        assert record.axis_names
        left, right, bottom, top = record.extent
        points = results.points[results.points["dataset"] == dataset]
        inks = [colour(k) for k in range(len(record.classes))]
        paint: Any = {"cmap": ListedColormap(inks), "vmin": -0.5, "vmax": len(inks) - 0.5}
        lines = dict(list(rows.groupby("model", sort=False)["classes"]))
        stem = f"boundaries_{_file_name(dataset, list(manifest.datasets))}"
        for name, models in pages(list(lines), stem):
            canvas, axes = panels(
                models, height=1.8 if len(models) > 6 else 2.3, columns=3 + (len(models) > 9)
            )
            for panel, model in zip(axes, models, strict=True):
                regions = np.loadtxt(lines[model].tolist(), dtype=int)
                panel.imshow(
                    regions,
                    origin="lower",
                    extent=(left, right, bottom, top),
                    aspect="auto",
                    alpha=0.25,
                    interpolation="none",
                    **paint,
                )
                panel.scatter(
                    points["x"], points["y"], c=points["class"], s=5, linewidths=0, **paint
                )
                panel.locator_params(nbins=3)
            canvas.supxlabel(short(record.axis_names[0], 60), size=9)
            canvas.supylabel(short(record.axis_names[1], 40), size=9)
            dots = [Line2D([], [], color=ink, marker="o", linestyle="") for ink in inks]
            _legend(canvas, dots, list(record.classes))
            yield export(
                canvas,
                name,
                f"Decision regions on {dataset}, as fitted on the first fold's training rows, "
                f"with {len(points):,} of the dataset's {record.rows:,} rows.",
            )


def _legend(canvas: Canvas, handles: list[Line2D], names: list[str]) -> None:
    labels = [short(name, 20) for name in names]
    column_inches = 0.55 + 0.065 * max(map(len, labels))
    columns = max(1, min(len(labels), int(canvas.get_figwidth() / column_inches)))
    canvas.set_figheight(canvas.get_figheight() + 0.17 * -(-len(labels) // columns))
    canvas.legend(handles, labels, loc="outside upper center", ncols=columns)


def _file_name(name: str, names: list[str]) -> str:
    """Return a safe form of a name; its position keeps it apart from those that look alike."""
    return f"{names.index(name) + 1}_{slug(name)}"
