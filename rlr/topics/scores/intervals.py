"""Each score's interval as a figure, and the names of the intervals and tests within a dataset."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.messages.wording import listed
from rlr.render.canvas import Canvas
from rlr.render.document import Figure, pages
from rlr.render.intervals import BASELINE, Intervals, many_panels, one_panel
from rlr.render.numbers import level, title
from rlr.stats.bootstrap import MOST_BLOCKS, RESAMPLES
from rlr.stats.comparison import Rules
from rlr.stats.units import perfect_score
from rlr.topics.shared.findings import Findings


def score_figures(findings: Findings, metric: Metric) -> Iterator[Figure]:
    rows = findings.intervals[metric.name]
    rows = rows[rows["model"].isin(findings.shown)]
    has_intervals = rows["low"].notna().any()
    if not has_intervals and rows["dataset"].nunique() > 1:
        return  # The table of scores says as much.
    models = [model for model in findings.models if model in set(rows["model"])]
    if rows["dataset"].nunique() == 1:
        models = list(rows.sort_values("mean", ascending=metric.sign < 0, kind="stable")["model"])
    caption = f"{title(metric)}, with its {interval_kind(findings.rules, rows['dataset'])}."
    if not has_intervals:
        caption = f"{title(metric)}, with no interval."
    caption += " Not all models are shown." * (len(rows) < len(findings.intervals[metric.name]))
    values = rows[["low", "mean", "high"]].to_numpy(float)
    if (perfect := perfect_score(rows[["mean"]], metric)) is not None:
        # A t interval can pass a perfect score; the line stops there.
        values = (np.maximum if metric.lower_is_better else np.minimum)(values, perfect)
    scale = 100 if metric.in_percent else 1
    found: dict[str, dict[str, Array]] = {}
    for dataset, model, ends in zip(rows["dataset"], rows["model"], values, strict=True):
        found.setdefault(dataset, {})[model] = scale * ends
    guesses = {dataset: scale * findings.guess(metric.name, dataset) for dataset in found}
    baselines = {name: value for name, value in guesses.items() if _is_near(value, found[name])}
    caption += " A dashed line marks guessing, where that is near." * bool(baselines)

    def draw(datasets: Sequence[str]) -> Canvas:
        if len(found) > 1:
            shown = {dataset: found[dataset] for dataset in datasets}
            return many_panels(shown, baselines, models, title(metric), findings.looks)
        [dataset] = datasets
        ordered = {model: found[dataset][model] for model in models if model in found[dataset]}
        canvas, panel = one_panel(ordered, dataset, title(metric), findings.looks)
        if dataset in baselines:
            panel.plot([baselines[dataset]] * 2, [-1, len(models)], **BASELINE)
        return canvas

    most = 12 if len(models) <= 14 else 8 if len(models) <= 24 else 4
    for name, datasets in pages(list(found), f"intervals_{metric.name}", most):
        yield Figure(name, caption, partial(draw, datasets))


def _is_near(value: float, intervals: Intervals) -> bool:
    low, high = np.nanmin([*intervals.values()]), np.nanmax([*intervals.values()])
    return bool(low - (high - low) / 2 <= value <= high + (high - low) / 2)


def interval_kind(rules: Rules, datasets: Iterable[str]) -> str:
    """Name the intervals, which come from the folds, or from a test table's rows."""
    kinds = ("bootstrap" if d in rules.bootstrapped else "corrected t" for d in datasets)
    return f"{level(rules.alpha)} {' or '.join(dict.fromkeys(kinds))} interval"


def within_methods(findings: Findings) -> Iterator[str]:
    given = {
        d for rows in findings.intervals.values() for d in rows.dropna(subset="low")["dataset"]
    }
    tested = {
        name: r for name, r in findings.datasets.items() if r.is_bootstrapped and name in given
    }
    has_folds = len(tested) < len(given)
    if has_folds:
        yield (
            "Intervals and tests within a dataset use the corrected resampled t-test (Nadeau and "
            "Bengio, 2003). Repeating a cross-validation does not count as more data."
        )
    if tested:
        units = dict.fromkeys(
            "groups" if r.grouped else "periods" if r.timed else "rows" for r in tested.values()
        )
        yield (
            f"{f'On {listed(tested)}, they instead' if has_folds else 'Intervals and tests'} use a "
            f"paired bootstrap of the test table's {' or '.join(units)} ({RESAMPLES:,} resamples, "
            f"of at most {MOST_BLOCKS:,} random blocks). Scores have percentile intervals, and "
            "differences have t-tests. The models are not refitted."
        )
