"""The critical-difference diagram of mean ranks."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.collections import LineCollection

from rlr.messages.wording import listed
from rlr.render.canvas import Canvas, inches, short
from rlr.render.document import Figure
from rlr.render.looks import Looks
from rlr.stats.comparison import Comparison
from rlr.topics.shared.topic import MOST_NAMED

# The height of a line of labels, in inches.
_LINE = 0.17


def critical_difference_diagram(comparison: Comparison, looks: Looks) -> Iterator[Figure]:
    if comparison.critical_difference is None:
        return
    metric, rules = comparison.metric, comparison.rules
    against = f" to {listed(rules.focus, MOST_NAMED, 'or')}" * bool(rules.focus)
    yield Figure(
        f"critical_difference_{metric.name}",
        f"Mean ranks on {metric.label}; 1 is best. A bar joins models whose gap{against} could "
        f"be chance (Wilcoxon's test with Holm's correction, α = {rules.alpha:g})."
        + " The datasets are too few to tell any apart." * comparison.has_too_few_datasets
        + " Nemenyi's critical difference (CD) is for reference." * (len(comparison.ranks) > 2),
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
    top, bottom = -3 if k > 2 else -1.5, first_label + half - 0.3
    canvas = Canvas((width, _LINE * (bottom - top)))
    place = (margin / width, 0, 1 - 2 * margin / width, 1)
    axes = canvas.add_axes(place, xlim=(1, k), ylim=(bottom, top))
    axes.set_axis_off()

    rules = [[(1, 0), (k, 0)]]
    for tick in range(1, k + 1, math.ceil(k / 12)):
        rules.append([(tick, 0), (tick, -0.25)])  # type: ignore[list-item]
        axes.text(tick, -0.4, str(tick), ha="center", va="bottom")
    axes.add_collection(LineCollection(rules, colors="black", linewidths=0.8, clip_on=False))
    # For two models it is a rough sign test, which takes four wins of four as significant.
    if k > 2:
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
