"""Each score's interval as a table and a figure, and the methods behind it."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.messages.wording import listed
from rlr.render.document import Figure, ModelName, TableBlock, pages
from rlr.render.intervals import interval_panels
from rlr.render.numbers import digits, level, title
from rlr.render.tables import Columns, frame_table
from rlr.stats.bootstrap import MOST_BLOCKS, RESAMPLES
from rlr.stats.comparison import Rules
from rlr.stats.units import perfect_score
from rlr.topics.shared.findings import Findings


def _caption(findings: Findings, metric: Metric) -> str:
    rows = findings.intervals[metric.name].dropna(subset="low")
    interval = (
        f"its {interval_kind(findings.rules, rows['dataset'])}" if len(rows) else "no interval"
    )
    return f"{title(metric)}, with {interval}."


def intervals_table(findings: Findings, metric: Metric) -> TableBlock:
    """Return a metric's scores on its only dataset, with models as rows."""
    rows = findings.intervals[metric.name].rename(columns={"low": "mean_low", "high": "mean_high"})
    rows = rows.sort_values("mean", ascending=metric.lower_is_better, kind="stable")
    show = digits(metric, rows["mean"])
    columns: Columns = {"Model": ("model", ModelName), title(metric): ("mean", show)}
    return frame_table(metric.name, _caption(findings, metric), rows, columns)


def score_figures(findings: Findings, metric: Metric) -> Iterator[Figure]:
    every = findings.intervals[metric.name]
    rows = every[every["model"].isin(findings.shown)]
    if rows["low"].isna().all() and rows["dataset"].nunique() > 1:
        return  # The table of scores says as much.
    values = rows[["low", "mean", "high"]].to_numpy(float)
    if (perfect := perfect_score(rows[["mean"]], metric)) is not None:
        # A t interval can pass a perfect score; the line stops there.
        values = (np.maximum if metric.lower_is_better else np.minimum)(values, perfect)
    scale = 100 if metric.in_percent else 1
    found: dict[str, dict[str, Array]] = {}
    for dataset, model, ends in zip(rows["dataset"], rows["model"], values, strict=True):
        found.setdefault(dataset, {})[model] = scale * ends
    guesses = {dataset: scale * findings.guess(metric.name, dataset)[0] for dataset in found}
    baselines = {name: value for name, value in guesses.items() if _is_near(value, found[name])}
    caption = _caption(findings, metric) + " Not all models are shown." * (len(rows) < len(every))
    caption += " A dashed line marks guessing, where that is near." * bool(baselines)
    order = [*findings.board.table.index, *findings.models]
    looks = {model: findings.looks[model] for model in order if model in set(rows["model"])}
    most = 12 if len(looks) <= 14 else 8 if len(looks) <= 24 else 4
    for name, page in pages(list(found.items()), f"intervals_{metric.name}", most):
        draw = partial(interval_panels, dict(page), looks, title(metric), baselines)
        yield Figure(name, caption, draw)


def _is_near(value: float, intervals: dict[str, Array]) -> bool:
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
    if given - findings.rules.bootstrapped:
        yield (
            "Intervals and tests over a dataset's folds use the corrected resampled t-test (Nadeau "
            "and Bengio, 2003). Repeating a cross-validation does not count as more data."
        )
    if tested := sorted(given & findings.rules.bootstrapped):
        yield (
            f"On {listed(tested)}, intervals and tests use a paired bootstrap of the test table's "
            f"rows, or of any groups or periods ({RESAMPLES:,} resamples, of at most "
            f"{MOST_BLOCKS:,} random blocks). Scores have percentile intervals, and differences "
            "have t-tests. The models are not refitted."
        )
