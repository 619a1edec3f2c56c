"""Each model's decision regions, on a dataset of two numeric features."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

from rlr.render.canvas import Canvas, panels
from rlr.render.document import Block, Figure, file_name, pages
from rlr.render.looks import Look, colour
from rlr.results.manifest import DatasetRecord
from rlr.topics.shared.topic import FEW_DATASETS, Topic


class Boundaries(Topic):
    title, detail_above = "Decision boundaries", FEW_DATASETS

    def blocks(self) -> Iterator[Block]:
        records = self.manifest.datasets
        for dataset, rows in self.run.boundaries.groupby("dataset", sort=False):
            record, stem = records[dataset], f"boundaries_{file_name(dataset, list(records))}"
            points = self.run.points[self.run.points["dataset"] == dataset]
            for name, lines in pages(list(rows.groupby("model", sort=False)["classes"]), stem):
                yield Figure(
                    name,
                    f"Decision regions on {dataset}, as fitted on the first fold's training rows, "
                    f"with {len(points):,} of the dataset's {record.rows:,} rows.",
                    partial(_draw, record, points, dict(lines)),
                )


def _draw(record: DatasetRecord, points: pd.DataFrame, lines: dict[str, pd.Series]) -> Canvas:
    """`lines` holds each model's predicted classes on a mesh, one line of text for each row."""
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
        for k, rows in points.groupby("class"):
            panel.plot(rows["x"], rows["y"], markersize=2.3, markeredgewidth=0, **Look(k).dot)
        panel.set(xlim=(left, right), ylim=(bottom, top))
    return canvas
