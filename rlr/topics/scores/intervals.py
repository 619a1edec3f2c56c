"""Each score's interval as a figure, and the names of the intervals and tests within a dataset."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.messages.wording import listed
from rlr.render.canvas import Canvas
from rlr.render.document import Figure, pages
from rlr.render.intervals import BASELINE, Intervals, many_panels, one_panel
from rlr.render.looks import Looks
from rlr.render.numbers import level, title
from rlr.results.schema import MEAN
from rlr.stats.bootstrap import MOST_BLOCKS, RESAMPLES
from rlr.stats.comparison import Rules
from rlr.stats.units import perfect_score
from rlr.topics.shared.findings import Findings

_REPEATS = ", whose variance we did not reduce for testing the same rows again"


def score_figures(findings: Findings, metric: Metric) -> Iterator[Figure]:
    rows = findings.intervals[metric.name]
    rows = rows[rows["model"].isin(findings.shown)]
    has_intervals = rows["low"].notna().any()
    if not has_intervals and rows["dataset"].nunique() > 1:
        return iter(())  # The table of scores says as much.
    models = [model for model in findings.models if model in set(rows["model"])]
    if rows["dataset"].nunique() == 1:
        models = list(rows.sort_values("mean", ascending=metric.sign < 0, kind="stable")["model"])
    caption = f"{title(metric)}, with its {interval_kind(findings.rules, metric, rows['dataset'])}."
    if not has_intervals and metric.formula != "custom":
        caption = f"{title(metric)}. One split gives no interval."
    caption += " Not all models are shown." * (len(rows) < len(findings.intervals[metric.name]))
    trivial = findings.trivial_scores(metric.name)["mean"].to_dict()
    return interval_figures(rows, models, metric, findings.looks, caption, trivial)


def interval_figures(
    intervals: pd.DataFrame,
    models: Sequence[str],
    metric: Metric,
    looks: Looks,
    caption: str,
    trivial: Mapping[str, float],
) -> Iterator[Figure]:
    """Draw a panel per dataset, from the columns dataset, model, mean, low and high."""
    values = intervals[["low", "mean", "high"]].to_numpy(float)
    if (perfect := perfect_score(intervals[["mean"]], metric)) is not None:
        # A t interval can pass a perfect score; the line stops there.
        values = (np.maximum if metric.lower_is_better else np.minimum)(values, perfect)
    scale = 100 if metric.in_percent else 1
    found: dict[str, dict[str, Array]] = {}
    for dataset, model, ends in zip(intervals["dataset"], intervals["model"], values, strict=True):
        found.setdefault(dataset, {})[model] = scale * ends
    baselines = {
        dataset: scale * trivial[dataset]
        for dataset, by_model in found.items()
        if dataset in trivial and _is_near(scale * trivial[dataset], by_model)
    }
    if baselines:
        caption += " A dashed line marks the trivial baseline, where that is near."

    def draw(datasets: Sequence[str]) -> Canvas:
        if len(found) > 1:
            shown = {dataset: found[dataset] for dataset in datasets}
            return many_panels(shown, baselines, models, title(metric), looks)
        [dataset] = datasets
        ordered = {model: found[dataset][model] for model in models if model in found[dataset]}
        canvas, panel = one_panel(ordered, dataset, title(metric), looks)
        if dataset in baselines:
            panel.plot([baselines[dataset]] * 2, [-1, len(models)], **BASELINE)
        return canvas

    most = 12 if len(models) <= 14 else 8 if len(models) <= 24 else 4
    for name, datasets in pages(list(found), f"intervals_{metric.name}", most):
        yield Figure(name, caption, partial(draw, datasets))


def _is_near(value: float, intervals: Intervals) -> bool:
    low, high = np.nanmin([*intervals.values()]), np.nanmax([*intervals.values()])
    return bool(low - (high - low) / 2 <= value <= high + (high - low) / 2)


def _named(rules: Rules, datasets: Iterable[str], on_folds: str, on_rows: str) -> str:
    kinds = {name in rules.bootstrapped for name in datasets}
    if len(kinds) > 1:
        return f"{on_folds} ({on_rows.lower()} where there is a test table)"
    return on_rows if True in kinds else on_folds


def interval_kind(rules: Rules, metric: Metric, datasets: Iterable[str]) -> str:
    datasets = list(datasets)
    kind = _named(rules, datasets, "corrected resampled t interval", "bootstrap interval")
    lacks = metric.formula == "custom" and not rules.bootstrapped.isdisjoint(datasets)
    return f"{level(rules.alpha)} {kind}" + ", which your own metric cannot be given" * lacks


def kind_of_tests(rules: Rules, datasets: Iterable[str]) -> str:
    return _named(rules, datasets, "Corrected resampled t-tests", "Paired bootstrap tests")


def _tests_rows_again(findings: Findings) -> bool:
    folds = findings.run.folds
    splits = folds[folds["fold"] != MEAN].drop_duplicates(["dataset", "repeat", "fold"])
    tested = splits.groupby("dataset")["n_test"].sum()
    return any(count > findings.datasets[name].rows for name, count in tested.items())


def within_methods(findings: Findings) -> Iterator[str]:
    given = {
        d for rows in findings.intervals.values() for d in rows.dropna(subset="low")["dataset"]
    }
    tested = {name: r for name, r in findings.datasets.items() if r.test_file and name in given}
    has_folds = len(tested) < len(given)
    if has_folds:
        yield (
            "Intervals and tests within a dataset use the corrected resampled t-test (Nadeau and "
            f"Bengio, 2003){_REPEATS * _tests_rows_again(findings)}."
        )
    if tested:
        units = dict.fromkeys("groups" if record.grouped else "rows" for record in tested.values())
        yield (
            f"{f'On {listed(tested)}, they instead' if has_folds else 'Intervals and tests'} use a "
            f"paired bootstrap of the test table's {' or '.join(units)} ({RESAMPLES:,} resamples, "
            f"of at most {MOST_BLOCKS:,} random blocks): percentile intervals for scores, and "
            "t-tests on its standard error for differences. The fitted models are taken as fixed."
        )
