"""The scores over each grid of parameters: where an edge wins, and a heat map."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.wording import listed
from rlr.render.canvas import Canvas, short
from rlr.render.document import Figure, file_name, pages
from rlr.render.numbers import digits, setting
from rlr.render.tiles import TileAxis, tiles
from rlr.stats.ranks import TIE
from rlr.stats.units import unit
from rlr.topics.shared.findings import Findings

_MOST_TICKS = 5

# A dataset's candidates: the parameters of each, with the mean score that it was chosen by.
Surface = list[tuple[dict[str, Any], float]]


@dataclass(frozen=True, eq=False)
class ScoredGrid:
    """One learner's grid, scored by one metric on the datasets that were tuned by it."""

    learner: str
    axes: dict[str, list[Any]]
    metric: Metric
    surfaces: dict[str, Surface]

    def edges(self) -> Iterator[str]:
        """Say where an end of a numeric axis beats every other value on it, not merely ties."""
        for name, axis in self.axes.items():
            if len(axis) < 3 or not is_numeric(axis):
                continue
            for side, end in (("lowest", min(axis)), ("highest", max(axis))):
                won = [d for d, points in self.surfaces.items() if self._wins(points, name, end)]
                # No grid can go below a strength of zero.
                if won and end != 0:
                    yield (
                        f"On {self.metric.label}, {self.learner} does best at the grid's {side} "
                        f"{name}, {setting(end)}, on {listed(won)}."
                    )

    def _wins(self, points: Surface, name: str, value: float) -> bool:
        at = [self.metric.sign * score for point, score in points if point.get(name) == value]
        others = [self.metric.sign * score for point, score in points if point.get(name) != value]
        return bool(at and others) and max(at) > max(others) + TIE * unit(at, self.metric)


def is_numeric(axis: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in axis)


def scored_grids(findings: Findings) -> list[ScoredGrid]:
    grids: dict[tuple[Metric, str], ScoredGrid] = {}
    column = "inner_score" if findings.manifest.nested else "test_score"
    for metric, datasets in findings.tuned_datasets.items():
        for (learner, dataset, params), score in candidate_scores(findings, metric, column).items():
            if dataset in datasets and (record := findings.learners[learner]).search == "grid":
                grid = grids.setdefault(
                    (metric, learner), ScoredGrid(learner, record.grid, metric, {})
                )
                grid.surfaces.setdefault(dataset, []).append((json.loads(params), score))
    return list(grids.values())


def candidate_scores(findings: Findings, metric: Metric, column: str) -> pd.Series:
    """Return the mean of each candidate that every fold scored, by learner, dataset and params."""
    rows = findings.run.candidates[findings.run.candidates["metric"] == metric.name]
    found = rows.groupby(["model", "dataset", "params"], sort=False)[column].agg(["mean", "count"])
    needed = findings.split_counts.reindex(found.index.get_level_values("dataset")).to_numpy()
    return found["mean"][found["count"].to_numpy() >= needed]


def grid_figures(findings: Findings, grids: list[ScoredGrid]) -> Iterator[Figure]:
    """Draw each grid of two parameters, by the first metric that tuned each dataset."""
    tuned = reversed(findings.tuned_datasets.items())
    first = {dataset: metric for metric, datasets in tuned for dataset in datasets}
    for learner, record in findings.learners.items():
        axes = {name: axis for name, axis in record.grid.items() if len(axis) > 1}
        if len(axes) != 2:
            continue
        maps = [
            (dataset, grid.surfaces[dataset], grid.metric)
            for dataset, grid in product(findings.datasets, grids)
            if grid.learner == learner
            and dataset in grid.surfaces
            and grid.metric == first[dataset]
        ]
        for name, part in pages(maps, f"grid_{file_name(learner, list(findings.learners))}"):
            yield Figure(
                name,
                f"{learner}: {listed(dict.fromkeys(metric.label for *_, metric in part))} over its "
                f"grid of {listed(axes)}, averaged over the "
                f"{'inner' if findings.manifest.nested else 'test'} folds. Each panel runs from "
                "the worst score in its title (dark) to the best (light, starred). White was not "
                "scored.",
                partial(_heat_maps, axes, part),
            )


def _heat_maps(grid: dict[str, list[Any]], maps: Sequence[tuple[str, Surface, Metric]]) -> Canvas:
    merits = [_merit(grid, points, metric) for _, points, metric in maps]
    titles = []
    for (dataset, _, metric), merit in zip(maps, merits, strict=True):
        show = digits(metric, merit.compressed())
        worst, best = (show(metric.sign * end) for end in (merit.min(), merit.max()))
        titles.append(f"{short(dataset, 17)}: {worst} to {best}")
    (x, y), (xlabel, ylabel) = map(_scale, grid.values()), grid
    height = 1.3 if len(maps) > 2 else 2.2
    canvas, axes, found = tiles([(title, x) for title in titles], y, height, xlabel, ylabel)
    stars = []
    for tile, merit in zip(found, merits, strict=True):
        (left, right), (bottom, top) = tile.place([x.low, x.high], [y.low, y.high])
        place: Any = {"extent": (left, right, bottom, top), "origin": "lower", "aspect": "auto"}
        axes.imshow(merit.T, "viridis", interpolation="none", **place)
        stars.append(tile.place(*np.unravel_index(merit.argmax(), merit.shape)))
    axes.plot(*np.transpose(stars), "w*", markeredgecolor="black", markersize=9)
    return canvas


def _scale(axis: list[Any]) -> TileAxis:
    step = math.ceil(len(axis) / (_MOST_TICKS if is_numeric(axis) else 2 * _MOST_TICKS))
    ticks = {float(at): short(setting(axis[at]), 20) for at in range(0, len(axis), step)}
    return TileAxis(-0.5, len(axis) - 0.5, ticks)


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
