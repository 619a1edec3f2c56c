"""`rlr score`: measure a saved model on new rows, and what the shifts in their columns do to it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.core.prediction import Array, Prediction
from rlr.data.assemble import read_groups, read_times, read_weights
from rlr.data.blocks import Blocks, Rows
from rlr.data.dataset import as_floats, from_floats
from rlr.data.new_rows import NewRows, read_any_target
from rlr.data.schema import Feature
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.data.target_types import target_type_of
from rlr.messages.errors import InputError
from rlr.messages.wording import quote
from rlr.results.model_file import Card, ModelFile
from rlr.results.training_summary import ALPHA, answers, moved_answers, predicted_answers, shifts
from rlr.stats.bootstrap import Resamples, measured, resampled_errors, runnable
from rlr.stats.calibration import slope_and_intercept
from rlr.stats.held_out import HeldOut, positions_by_code
from rlr.stats.intervals import Estimate, critical_value, mean_interval, share_interval
from rlr.stats.units import perfect_score
from rlr.topics.checkup import FEWEST_LABELS, SHOWN_ALPHA, Evidence, Measure

# A score is much worse once its distance from a perfect one has grown by this share and, where it
# has no unit, by at least this amount.
_LARGE_SHARE, _LEAST_LOSS = 0.1, 0.01
# Intervals are much worse once they cover this much less than they should.
_LARGE_SHORTFALL = 0.1
_MOST_PERIODS, _ROWS_PER_PERIOD = 12, 50
_MOST_RESTORED = 2000


def examine(
    file: ModelFile, table: Table, spec: DatasetSpec, new: NewRows, found: Prediction
) -> Evidence:
    card, summary = file.card, file.card.training
    has_groups = (name := card.columns.roles.get("groups")) and table.has(name)
    groups = read_groups(table, _column(card, table, "groups"), spec).codes if has_groups else None
    predicted = answers(found, len(card.columns.classes))
    predicted = predicted if new.exposure is None else predicted / new.exposure[:, None]
    compared = shifts(summary, card.columns, new.X, groups)
    effects = _effects(file, new.X, [shift.feature for shift in compared if shift.is_clear])
    held_out, times = _labelled(card, table, spec, found)
    return Evidence(
        card=card,
        origin=table.origin,
        answers=predicted,
        shifts=sorted(compared, key=lambda shift: -effects.get(shift.feature.name, -1)),
        effects=effects,
        moved_answers=list(moved_answers(summary, predicted, groups)),
        held_out=held_out,
        measures=list(_measures(card, held_out)) if held_out else [],
        periods=pd.DataFrame(_periods(card, held_out, times) if held_out else []),
        notices=[*table.notes, *new.warnings],
    )


def _effects(file: ModelFile, X: pd.DataFrame, features: list[Feature]) -> dict[str, float]:
    """Return how far each column's shift moves the predictions.

    The column gets its training distribution back, with the rows kept in their order by it. The
    effect is the earth mover's distance between the predictions with and without that change.
    """
    if not features:
        return {}
    card, random = file.card, np.random.default_rng(0)
    X = X.take(random.permutation(len(X))[:_MOST_RESTORED])
    trained = np.sort(card.probe_rows, axis=0)

    def in_order(rows: pd.DataFrame) -> Array:
        return np.sort(predicted_answers(file.predictor, rows), axis=0)

    now, effects = in_order(X), {}
    for shifted in features:
        restored = X.copy(deep=False)
        for feature, values in zip(card.columns.features, trained.T, strict=True):
            if feature.position == shifted.position:
                ranks = as_floats(X[feature.name]).argsort(kind="stable").argsort()
                floats = values[ranks * len(values) // len(X)]
                restored[feature.name] = from_floats(feature, floats)
        # What one of several classes gains, the others lose, so that their sum counts it twice.
        distance = np.abs(in_order(restored) - now).mean(axis=0).sum()
        effects[shifted.name] = float(distance) / min(2, now.shape[1])
    return effects


def _labelled(
    card: Card, table: Table, spec: DatasetSpec, found: Prediction
) -> tuple[HeldOut | None, Array | None]:
    """Return the rows that have their target, grouped and weighted as in the study, and when."""
    schema, target = card.columns, read_any_target(table, card.columns, spec)
    if target is None:
        return None, None
    table, rows = table.only(target.is_known), np.arange(len(target.y))
    columns = {role: _column(card, table, role) for role in schema.roles}
    groups = read_groups(table, columns["groups"], spec).codes if "groups" in columns else None
    times = read_times(table, columns["time"], spec, schema.time) if "time" in columns else None
    weights = read_weights(table, columns.get("weights"), spec, [])
    blocks, ones = Blocks(groups, times), np.ones(len(rows))
    held_out = HeldOut(
        target_type=target_type_of(schema.task, len(schema.classes)),
        classes=schema.classes,
        row=rows,
        split=np.zeros_like(rows),
        group=None if blocks.are_independent else blocks.units(rows),
        fraction=ones,
        row_weight=ones if weights is None else weights,
        y=target.y,
        prediction=found.rows(np.flatnonzero(target.is_known)),
    )
    return held_out, times


def _column(card: Card, table: Table, role: str) -> Column:
    if not table.has(name := card.columns.roles[role]):
        raise InputError(
            f'{table.origin}: the column {quote(name)} is missing. The study had it as "{role}", '
            "so the scores need it too. Add it, or leave the target out to check the inputs alone."
        )
    return table.readable(table.position(role, name))


def _metrics(card: Card) -> list[Metric]:
    """A user's own metric is left out, since its code is not in the file."""
    return [metric for metric in map(runnable, card.training.metrics) if metric]


def _measures(card: Card, rows: HeldOut) -> Iterator[Measure]:
    """Judge each metric by a t-test that counts the error of the study's estimate too.

    That error is not stored. It is taken to be the new rows', scaled to the study's number of rows.
    """
    metrics, resamples = _metrics(card), Resamples.of(int(rows.unit.max()) + 1, seed=0)
    can_judge = np.count_nonzero(rows.weight) >= FEWEST_LABELS
    with_study = np.sqrt(1 + len(rows.y) / card.training.tested_rows)
    critical = critical_value(resamples.counts.shape[1], ALPHA / max(1, len(metrics)))
    for metric in metrics:
        value, expected = measured(metric, rows), card.scores.get(metric.name, np.nan)
        if np.isnan(value):
            yield Measure(metric, Estimate(), expected)
            continue
        errors = resampled_errors(metric, rows, resamples)
        loss, deviation = metric.sign * (expected - value), pd.Series(errors).std()
        is_clear = can_judge and loss > critical * with_study * deviation
        is_worse = bool(is_clear and loss >= _large_loss(metric, expected, rows))
        yield Measure(metric, resamples.interval(value, errors, SHOWN_ALPHA), expected, is_worse)
    yield from _calibration(rows)
    if (inside := _inside(rows)) is not None:
        promised = card.training.coverage or np.nan
        share, wide = (share_interval(inside, True, rows, each) for each in (SHOWN_ALPHA, ALPHA))
        is_short = wide.high < promised and share.value <= promised - _LARGE_SHORTFALL
        coverage = Metric("coverage", "coverage", "interval coverage", in_percent=True)
        yield Measure(coverage, share, promised, bool(can_judge and is_short))


def _large_loss(metric: Metric, expected: float, rows: HeldOut) -> float:
    perfect = perfect_score(pd.DataFrame([expected]), metric) or 0
    has_no_unit = bool(rows.classes) or perfect == 1
    return max(_LARGE_SHARE * abs(expected - perfect), _LEAST_LOSS * has_no_unit)


def _calibration(rows: HeldOut) -> Iterator[Measure]:
    """These are shown and not judged: a fault that matters also shows in the metrics."""
    if not rows.has_expected_values:
        return
    observed, predicted = rows.observed_and_predicted
    bias = Metric("bias", "bias", "mean of observed − predicted", in_target_units=not rows.classes)
    yield Measure(bias, mean_interval(observed - predicted, rows, SHOWN_ALPHA), 0)
    if rows.classes:
        slope, _ = slope_and_intercept(rows, observed > 0, predicted, SHOWN_ALPHA)
        yield Measure(Metric("slope", "slope", "calibration slope"), slope, 1)


def _inside(rows: HeldOut) -> Any:
    outputs = rows.prediction.outputs
    if "lower" not in outputs:
        return None
    return (outputs["lower"] <= rows.y) & (rows.y <= outputs["upper"])


def _periods(card: Card, labelled: HeldOut, times: Array | None) -> Iterator[dict[str, float]]:
    """Cut the distinct times into periods, and measure each."""
    if times is None:
        return
    moments, moment = np.unique(times, return_inverse=True)
    count = max(1, min(_MOST_PERIODS, len(moments), len(times) // _ROWS_PER_PERIOD))
    period: Rows = moment * count // len(moments)
    for members in positions_by_code(period):
        if not (rows := labelled.at(members)).weight.any():
            continue
        found = {"from": times[members].min(), "to": times[members].max(), "rows": len(members)}
        found |= {metric.name: measured(metric, rows) for metric in _metrics(card)}
        if rows.has_expected_values:
            errors = np.subtract(*rows.observed_and_predicted)
            found["bias"] = np.average(errors, weights=rows.weight)
        if (inside := _inside(rows)) is not None:
            found["coverage"] = np.average(inside, weights=rows.weight)
        yield found
