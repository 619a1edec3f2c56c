"""What `rlr score` says of a saved model on new rows: a verdict, its tables, and a page."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.data.schema import Feature
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed, quote, quoted
from rlr.render import numbers
from rlr.render.canvas import Canvas, inches, panels, short
from rlr.render.document import Document, Figure, Section, TableBlock, arranged
from rlr.render.files import Report
from rlr.render.looks import FAINT, GREY, Look
from rlr.render.numbers import MISSING, percent
from rlr.render.tables import Columns, frame_table, with_interval
from rlr.render.text import to_text
from rlr.results.model_file import Card
from rlr.results.training_summary import LARGE_GAP, Shift
from rlr.stats.held_out import HeldOut
from rlr.stats.intervals import Estimate

# With fewer labelled rows the scores are shown, but not judged.
FEWEST_LABELS = 20
SHOWN_ALPHA = 0.05
_MOST_DRAWN, _MOST_BARS = 6, 5
_LOOKS = {"Training": {"color": GREY}, "New rows": Look(0).line}


@dataclass(frozen=True)
class Measure:
    metric: Metric
    found: Estimate
    # The study's estimate or, for calibration and coverage, the ideal. NaN if it is not known.
    expected: float
    is_worse: bool = False

    @property
    def is_short(self) -> bool:
        """Tell whether its whole interval is worse than expected, which is less than `is_worse`."""
        ends = self.found.low, self.found.high
        return all(self.metric.sign * (self.expected - end) > 0 for end in ends)

    @property
    def digits(self) -> numbers.Digits:
        if self.metric.in_target_units:
            return numbers.digits(self.metric, [self.expected, *self.found[:3]])
        return numbers.digits(self.metric, [self.expected or 1])


@dataclass(frozen=True, eq=False)
class Evidence:
    card: Card
    origin: str
    # Rows × answers, as `training_summary.answers` gives them. Counts are for an exposure of 1.
    answers: Array
    # Those that move the predictions most come first.
    shifts: list[Shift]
    # By feature: how far a clear shift moves the predictions.
    effects: dict[str, float]
    moved_answers: list[int]
    # The rows that have their target, if any have.
    held_out: HeldOut | None
    measures: list[Measure]
    periods: pd.DataFrame
    notices: list[Notice]

    @property
    def moved(self) -> list[Shift]:
        return [shift for shift in self.shifts if shift.is_clear]

    @property
    def worse(self) -> list[Measure]:
        return [measure for measure in self.measures if measure.is_worse]


class Checkup:
    """What `Model.score` returns. It prints as `rlr score` does.

    Attributes
    ----------
    passed : bool
        False if the model is clearly worse, or if its inputs or predictions have clearly moved.
    verdict : str
        A few sentences, the cause first.
    shifts : DataFrame
        A row for each column, first those whose shift moves the predictions most.
    scores : DataFrame
        A row for each metric, beside what was `expected`. Empty if no row has its target.
    periods : DataFrame
        The scores by period, if the study had a `time`. Dates are days since 1970.
    """

    def __init__(self, evidence: Evidence) -> None:
        card, effects = evidence.card, evidence.effects
        self.passed = not (evidence.moved or evidence.moved_answers or evidence.worse)
        self.verdict, self.periods = " ".join(_verdict(evidence)), evidence.periods
        self.shifts = pd.DataFrame(
            [
                (
                    s.feature.column,
                    s.is_clear,
                    effects.get(s.feature.name, np.nan),
                    *_event(card, s),
                )
                for s in evidence.shifts
            ],
            columns=[
                "column",
                "has_moved",
                "effect",
                "rows_that_are",
                "share_in_training",
                "share",
            ],
        )
        self.scores = pd.DataFrame(
            {"metric": each.metric.name, **each.found.named("score")}
            | {"expected": each.expected, "is_worse": each.is_worse}
            for each in evidence.measures
        )
        tables = {"shifts": self.shifts, "scores": self.scores, "periods": self.periods}
        self.report = Report(_document(evidence, self.verdict, self.shifts), tables)

    def __repr__(self) -> str:
        return to_text(self.report.document)


def _verdict(evidence: Evidence) -> Iterator[str]:
    card, moved, worse, rows = evidence.card, evidence.moved, evidence.worse, evidence.held_out
    if moved:
        first, *others = moved
        event, before, now = _event(card, first)
        yield (
            f"{quote(first.feature.column)} has moved: {percent(now)} of the rows are {event}, "
            f"against {percent(before)} in training. That moves the "
            f"{'predicted probabilities' if card.columns.classes else 'predictions'} by about "
            f"{_effect(card, evidence.effects[first.feature.name])}."
        )
        if names := [shift.feature.column for shift in others]:
            yield f"{quoted(names, 4)} {'has' if len(names) == 1 else 'have'} moved too."
    if worse:
        scores = (
            f"its {each.metric.label} is {each.digits.amount(each.found.value)} where "
            f"{each.digits.amount(each.expected)} was expected"
            for each in worse[:2]
        )
        yield f"The model is clearly worse: {listed(scores)}."
    for at in evidence.moved_answers[:1]:
        before, now = card.training.predictions[at].mean, evidence.answers[:, at].mean()
        show = percent if card.columns.classes else numbers.three_digits([before, now])
        yield f"The mean {_answer(card, at)} has moved from {show(before)} to {show(now)}."
    if not moved and worse and not evidence.moved_answers:
        yield (
            f"No input has clearly moved, so look at {quote(card.columns.target)}: its values, or "
            "how they follow from the inputs, may have changed."
        )
    elif not moved:
        yield f"No column has clearly moved in {counted(len(evidence.answers), 'row')}."
    if rows is None:
        yield f"No row has a value in {quote(card.columns.target)}, so the model was not scored."
    elif np.count_nonzero(rows.weight) < FEWEST_LABELS or not rows.unit.any():
        yield "Too few rows, groups or periods have their target to judge the scores."
    elif not any(
        m.metric.name in card.scores and not np.isnan(m.found.value) for m in evidence.measures
    ):
        yield "None of the study's metrics has a value on these rows, so the model was not judged."
    elif not worse:
        yield "The model is not clearly worse than its study estimated."
        behind = [m for m in evidence.measures if m.metric.name in card.scores and m.is_short]
        for each in behind[:1]:
            yield (
                f"Its {each.metric.label} is {each.digits.amount(each.found.value)} where "
                f"{each.digits.amount(each.expected)} was expected, which is outside its "
                "interval. But the gap is small, or could be chance, since the study's estimate is "
                "uncertain too."
            )


def _event(card: Card, shift: Shift) -> tuple[str, float, float]:
    """Say which rows a shift is about, with their share in training and now."""
    feature, histogram = shift.feature, card.training.histograms[shift.feature.name]
    if feature.categories or shift.bin > len(histogram.edges):
        return _bin_names(card, feature, quote)[shift.bin], shift.before, shift.now
    value = histogram.edges[max(1, shift.bin)]
    edge = np.format_float_positional(value, 4, fractional=False, trim="-")
    lower, higher = ("at most", "above") if shift.bin else ("below", "at least")
    if shift.now >= shift.before:
        return f"{lower} {edge}", shift.before, shift.now
    above = slice(shift.bin + 1, -1)
    return f"{higher} {edge}", sum(histogram.shares[above]), shift.shares[above].sum()


def _bin_names(card: Card, feature: Feature, show: Any) -> list[str]:
    edges, categories = card.training.histograms[feature.name].edges, feature.categories
    names = [show(categories[int(code)]) if categories else "" for code in edges]
    return [*names, "rare or new" if categories else "given", "missing"]


def _effect(card: Card, effect: float) -> str:
    if np.isnan(effect):
        return MISSING
    if card.columns.classes:
        return f"{100 * effect:.1f} percentage points"
    return numbers.two_digits(effect) if effect else "0"


def _answer(card: Card, at: int) -> str:
    if not (classes := card.columns.classes):
        return "prediction" if card.columns.exposure_position is None else "predicted rate"
    return f"probability of {quote(classes[at + (len(classes) == 2)])}"


def _caveats(evidence: Evidence) -> Iterator[str]:
    card = evidence.card
    if card.summary is None:
        yield (
            f"An earlier release saved this model, with only {len(card.probe_rows)} values of each "
            "column, so only very large shifts show. It stored no date, mean prediction or level "
            "of its intervals, and rows are counted singly and unweighted, whatever the study did. "
            "Run `rlr fit` again for the whole check."
        )
    scored = {each.metric.name for each in evidence.measures}
    if evidence.held_out and (own := [name for name in card.scores if name not in scored]):
        yield f"The model's file lacks the code of {quoted(own)}, so that was not measured."
    yield from map(str, evidence.notices)


def _document(evidence: Evidence, verdict: str, shifts: pd.DataFrame) -> Document:
    card, rows, moved = evidence.card, evidence.held_out, shifts[shifts["has_moved"]]
    lead = [_shift_table(card, "moved", moved[:5])] * (len(moved) > 1)
    inputs: list[Any] = [_shift_figure(evidence), _shift_table(card, "shifts", shifts)]
    scores: list[Any] = []
    if rows is not None:
        lead.append(_score_table(evidence, rows))
        scores += [_calibration_figure(card, rows)] * rows.has_expected_values
    if len(evidence.periods) > 1:
        scores += _by_period(evidence)
    title = f"{card.name}{f' (trained {card.trained[:10]})' if card.trained else ''}"
    sections = [Section("Scores", scores), Section("Inputs", inputs)]
    caveats = list(_caveats(evidence))
    return arranged(Document(f"{title} on {evidence.origin}", verdict, lead, caveats, sections))


def _score_table(evidence: Evidence, rows: HeldOut) -> TableBlock:
    cells = [
        [
            numbers.title(each.metric),
            with_interval(each.digits, *each.found[:3]),
            each.digits(each.expected),
            "worse" * each.is_worse,
        ]
        for each in evidence.measures
    ]
    intervals = f"{numbers.level(SHOWN_ALPHA)} intervals"
    if rows.group is not None and (units := int(rows.unit.max()) + 1) < len(rows.y):
        unit = "group" if "groups" in evidence.card.columns.roles else "period"
        intervals += f" that count them as {counted(units, unit)}"
    caption = (
        f"Scores on {counted(len(rows.y), 'row')}, with {intervals}. Expected is the study's "
        "estimate or, for calibration and coverage, the ideal."
    )
    return TableBlock("scores", caption, ["", "New rows", "Expected", ""], cells)


def _shift_table(card: Card, name: str, shifts: pd.DataFrame) -> TableBlock:
    return frame_table(
        name,
        "The share of each column that changed most. A column has moved if that is by "
        f"{100 * LARGE_GAP:g} percentage points or more, and not by chance.",
        shifts,
        {
            "Column": ("column", str),
            "Rows that are": ("rows_that_are", str),
            "In training": ("share_in_training", percent),
            "Now": ("share", percent),
            "Moves predictions by": ("effect", partial(_effect, card)),
        },
    )


def _shift_figure(evidence: Evidence) -> Figure:
    card, shown = evidence.card, evidence.shifts[:_MOST_DRAWN]

    def draw() -> Canvas:
        titles = [shift.feature.column + " (moved)" * shift.is_clear for shift in shown]
        room = inches(["rare or new"]) + 0.2
        canvas, axes = panels(titles, 1.2, left=room, between=room, legend=_LOOKS)
        for panel, shift in zip(axes, shown, strict=True):
            histogram = card.training.histograms[shift.feature.name]
            both = 100 * np.array([histogram.shares, shift.shares])
            if histogram.edges and not shift.feature.categories:
                for shares, look in zip(both, _LOOKS.values(), strict=True):
                    panel.plot(histogram.edges, shares[:-2].cumsum(), marker=".", ms=2, **look)
                panel.set_ylim(-2, 102)
                continue
            bins = np.argsort(-np.abs(both[1] - both[0]), kind="stable")
            bins = bins[both.any(axis=0)[bins]][:_MOST_BARS]
            for shares, look, offset in zip(both, _LOOKS.values(), (-0.2, 0.2), strict=True):
                panel.barh(np.arange(len(bins)) + offset, shares[bins], 0.4, color=look["color"])
            names = _bin_names(card, shift.feature, lambda name: short(name, 11))
            panel.set_yticks(range(len(bins)), [names[at] for at in bins])
            panel.invert_yaxis()
        return canvas

    caption = "The columns that changed most: the percent of rows up to each value, or in each bar."
    return Figure("shifts", caption, draw)


def _calibration_figure(card: Card, rows: HeldOut) -> Figure:
    def draw() -> Canvas:
        canvas, [panel] = panels([""], 2, "Predicted", "Observed", width=3.4, left=0.5)
        points = [
            np.average(each.observed_and_predicted, axis=1, weights=each.weight)
            for each, _ in rows.bins(rows.observed_and_predicted[1])
        ]
        observed, predicted = np.transpose(points)
        ends = np.min(points), np.max(points)
        panel.plot(ends, ends, color=FAINT)
        panel.plot(predicted, observed, **Look(0).dotted_line)
        return canvas

    what = _answer(card, 0) if len(rows.classes) < 3 else "probability of the predicted class"
    what = what if rows.classes else "prediction"
    caption = f"Calibration, in bins of the {what}. A well calibrated model lies on the diagonal."
    return Figure("calibration", caption, draw)


def _by_period(evidence: Evidence) -> tuple[Figure, TableBlock]:
    periods = evidence.periods
    shown = [each for each in evidence.measures if each.metric.name in periods]
    show = numbers.date_part("days" if evidence.card.columns.time else None) or "{:.10g}".format

    def draw() -> Canvas:
        titles = [numbers.title(each.metric) for each in shown]
        canvas, axes = panels(titles, 1.2, left=0.55, between=0.7)
        for panel, each in zip(axes, shown, strict=True):
            scale = 100 if each.metric.in_percent else 1
            panel.axhline(scale * each.expected, color=GREY, linewidth=0.8)
            panel.plot(periods["from"], scale * periods[each.metric.name], **Look(0).dotted_line)
            ends = periods["from"].iloc[[0, -1]]
            first, last = panel.set_xticks(ends, list(map(show, ends)))
            first.label1.set_horizontalalignment("left")
            last.label1.set_horizontalalignment("right")
        return canvas

    columns: Columns = {"From": ("from", show), "To": ("to", show), "Rows": ("rows", numbers.count)}
    columns |= {numbers.title(each.metric): (each.metric.name, each.digits) for each in shown}
    return (
        Figure("periods", "The scores in each period, with what was expected in grey.", draw),
        frame_table("periods", "The scores in each period.", periods, columns),
    )
