"""Intervals and tests on a separate test table, which has rows to resample and no folds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from rlr.analysis.comparison import Rules
from rlr.analysis.diagnostics.answers import Answers, groups_by_row
from rlr.analysis.diagnostics.bootstrap import Resamples, resampled_errors, runnable
from rlr.analysis.paired import Array, Estimate, holm
from rlr.analysis.ranks import TIE, TIE_DIGITS
from rlr.analysis.units import unit
from rlr.core.metrics import Metric
from rlr.results.run import Run

# A metric's intervals and its differences.
Within = tuple[pd.DataFrame, pd.DataFrame]


def with_paired_bootstrap(
    run: Run, within: Mapping[str, Within], rules: Rules
) -> dict[str, Within]:
    """Fill in the datasets that have a test table. The dictionaries go by metric name."""
    records, found = run.manifest.datasets, dict(within)
    if not rules.bootstrapped:
        return found
    errors, resamples = _errors(run)
    for metric in run.manifest.tuning_metrics:
        intervals, differences = within[metric.name]
        intervals, added = intervals.copy(), []
        # In a mixed study, the control may not apply to this metric's datasets.
        has_control = rules.control in run.scores(metric.name).columns
        own_rules = rules if has_control else replace(rules, control=None)
        for dataset, drawn in resamples.items():
            own = errors.get((dataset, metric.name), {})
            rows = intervals[(intervals["dataset"] == dataset) & intervals["model"].isin(own)]
            for at, model, value in rows[["model", "mean"]].itertuples():
                interval = drawn.interval(value, own[model], own_rules.alpha)
                intervals.loc[at, ["low", "high"]] = interval.low, interval.high
            scores = dict(zip(rows["model"], rows["mean"], strict=True))
            added += [(dataset, *row) for row in _tests(scores, own, drawn, metric, own_rules)]
        every = [*differences.itertuples(index=False, name=None), *added]
        every.sort(key=lambda row: list(records).index(str(row[0])))
        found[metric.name] = intervals, pd.DataFrame(every, columns=differences.columns)
    return found


def _errors(run: Run) -> tuple[dict[tuple[str, str], dict[str, Array]], dict[str, Resamples]]:
    """Resample each model by dataset and metric. All models of a dataset get the same rows."""
    manifest = run.manifest
    metrics = {metric.name: runnable(metric) for metric in manifest.tuning_metrics}
    groups = {name: groups_by_row(run, name) for name in manifest.datasets}
    errors: dict[tuple[str, str], dict[str, Array]] = {}
    resamples: dict[str, Resamples] = {}
    for dataset, model, predictions in run.held_out():
        record = manifest.datasets[dataset]
        for name, rows in predictions.groupby("metric", sort=False) if record.test_file else ():
            if not (metric := metrics.get(name)):
                continue
            answers = Answers.of(rows, list(record.classes), groups[dataset])
            if dataset not in resamples:
                seed = manifest.config["cv"]["seed"]
                resamples[dataset] = Resamples.of(answers.unit.max() + 1, seed)
            own = resampled_errors(metric, answers, resamples[dataset])
            errors.setdefault((dataset, name), {})[model] = own
    return errors, resamples


def _tests(
    scores: dict[str, float],
    errors: dict[str, Array],
    resamples: Resamples,
    metric: Metric,
    rules: Rules,
) -> Iterator[tuple[object, ...]]:
    """The best is picked after seeing the scores, so its tests are adjusted as if for all pairs."""
    scale = unit(list(scores.values()), metric)
    usable = [model for model in scores if np.isnan(errors[model]).mean() <= 0.5]
    order = sorted(usable, key=lambda m: -metric.sign * round(scores[m] / scale, TIE_DIGITS))
    if len(order) < 2 or resamples.counts.shape[1] < 2:
        return
    first = rules.control or order[0]
    order.sort(key=lambda model: model != first)
    pairs = [pair for pair in combinations(order, 2) if not rules.control or pair[0] == first]
    tests = [
        paired_test(scores[a] - scores[b], errors[a] - errors[b], resamples, rules.alpha, scale)
        for a, b in pairs
    ]
    for (a, b), test, adjusted in zip(pairs, tests, holm([t.p for t in tests]), strict=True):
        if a == first:
            yield a, b, test.mean, test.low, test.high, test.p, adjusted


def paired_test(
    difference: float, errors: Array, resamples: Resamples, alpha: float, scale: float = 1
) -> Estimate:
    """A t-test on the bootstrap's standard error: a count of resamples is too coarse for Holm."""
    blocks, error = resamples.counts.shape[1], float(np.nanstd(errors, ddof=1))
    if error <= TIE * scale:
        # Every block shows the same gap, which leaves the sign test.
        p = 1.0 if abs(difference) <= TIE * scale else 2.0 ** (1 - blocks)
        return Estimate(difference, difference, difference, p)
    t = abs(difference) / (error * math.sqrt(blocks / (blocks - 1)))
    margin = resamples.reach(alpha) * error
    p = float(2 * special.stdtr(blocks - 1, -t))
    return Estimate(difference, difference - margin, difference + margin, p)
