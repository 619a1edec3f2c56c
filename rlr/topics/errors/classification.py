"""A classifier's errors: in words, as a confusion matrix, and as rates and curves."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.messages.wording import listed, quote
from rlr.render.document import Block, Bold, ModelName, Paragraph, TableBlock, joined
from rlr.render.numbers import RATE, TWO_DECIMALS, Digits, count, percent, three_digits
from rlr.render.tables import Columns, frame_table
from rlr.stats.calibration import net_benefits, slope_and_intercept
from rlr.stats.errors import RECALLS, confusion, precision_recall, rates
from rlr.stats.held_out import HeldOut
from rlr.stats.intervals import Estimate, share_interval
from rlr.topics.errors.curves import curves_figure, worst_classes
from rlr.topics.shared.diagnostic import MOST_ROWS, DatasetView, Diagnostic, ModelTables

RATES: Columns = {
    "Sensitivity (%)": ("sensitivity", RATE),
    "Specificity (%)": ("specificity", RATE),
    "PPV (%)": ("ppv", RATE),
    "NPV (%)": ("npv", RATE),
}
CALIBRATION: Columns = {"Slope": ("slope", TWO_DECIMALS), "Intercept": ("intercept", TWO_DECIMALS)}
ABOUT_CALIBRATION = (
    "A slope below 1 means that the probabilities are too confident, and an intercept below 0 that "
    "they are too high."
)
# Departures from perfect calibration that are too small to act on.
_SLOPES, _INTERCEPT = (0.8, 1.25), 0.2


class Misclassification(Diagnostic):
    title, table_name = "What a model gets wrong", "errors"

    def model_tables(self, dataset: str, model: str, held_out: HeldOut) -> ModelTables:
        return _tables(held_out, self.findings.rules.alpha) if held_out.classes else iter(())

    def dataset_headline(self, view: DatasetView) -> str:
        """Say what the leader gets wrong, in the words of someone who has a decision to make."""
        row = worst_classes(view, 1).iloc[0]
        label = f"{view.record.target} is {quote(row['class'])}"
        if len(view.record.classes) > 2:
            label += ", the class that it finds least often"
        # The counts are of rows, and are not weighted.
        share = percent(1 - row["sensitivity"]) + " by weight" * view.record.weighted
        errors = (
            f"Of the {count(row['cases'])} held-out rows in which {label}, {view.leader} misses "
            f"{count(row['missed'])} ({share}), and it raises {count(row['false_alarms'])} false "
            f"alarm{'s' * bool(row['false_alarms'] != 1)}."
        )
        return joined(errors, _threshold(view, row) if len(view.record.classes) == 2 else "")

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        row = worst_classes(view, 1).iloc[0]
        answer = (
            f"When it answers {quote(row['class'])}, it is right {percent(row['ppv'])} of the time."
        )
        yield Paragraph(
            joined(
                self.dataset_headline(view),
                answer * (not math.isnan(row["ppv"])),
                _risks(view, row) * (len(view.record.classes) == 2),
                "Each row counts once, however often it was held out.",
            )
        )
        yield _confusion_table(view)
        yield from _rate_tables(view)
        yield from curves_figure(view)

    def methods(self) -> Iterator[str]:
        yield (
            "Error rates are over all held-out predictions together. Their intervals are Wilson's, "
            "widened for any groups, periods and weights."
        )
        if "calibration" in self.findings.tables:
            yield (
                "The calibration slope and intercept come from logistic regressions on the "
                "predicted log odds (as an offset, for the intercept), with sandwich intervals. "
                "Decision curves follow Vickers and Elkin (2006)."
            )


def _tables(held_out: HeldOut, alpha: float) -> ModelTables:
    yield "confusion", pd.DataFrame(confusion(held_out))
    scores, probabilities = held_out.prediction.scores, held_out.prediction.probabilities
    rows = []
    for column, (position, label) in enumerate(held_out.one_vs_rest):
        true, key = held_out.y == position, {"class": label}
        area, slope, intercept = np.nan, Estimate(), Estimate()
        if scores is not None and (curve := precision_recall(held_out, true, scores[:, column])):
            area = curve[0]
            yield "precision_recall", pd.DataFrame(key | {"recall": RECALLS, "precision": curve[1]})
        if probabilities is not None:
            p = probabilities[:, position]
            slope, intercept = slope_and_intercept(held_out, true, p, alpha)
            bins = [
                key | row | share_interval(part.y == position, True, part, alpha).named("observed")
                for part, row in held_out.bins(p)
            ]
            yield "calibration", pd.DataFrame(bins)
            yield "decision_curve", pd.DataFrame(key | net_benefits(held_out, true, p))
        ranking = {"average_precision": area} | slope.named("slope") | intercept.named("intercept")
        rows.append(key | rates(held_out, position, alpha) | ranking)
    yield "errors", pd.DataFrame(rows)


def _threshold(view: DatasetView, row: pd.Series) -> str:
    """Give the leader's threshold, or suggest one if its `row` of errors has many misses."""
    if len(chosen := view.leader_rows("thresholds")):
        median = chosen["threshold"].median()
        return f"Its median threshold is {three_digits(median)(median)}."
    can_trade = bool(row["sensitivity"] < 0.5) and not math.isnan(row["average_precision"])
    return 'The option "threshold", or --threshold, trades misses for false alarms.' * can_trade


def _risks(view: DatasetView, row: pd.Series) -> str:
    """Name the faults in the leader's probabilities that are both large and beyond chance."""
    if view.leader_rows("calibration").empty:
        return 'It gives no probabilities. The option "calibrate" adds them.'
    faults = {
        "too high": row["intercept"] < -_INTERCEPT and row["intercept_high"] < 0,
        "too low": row["intercept"] > _INTERCEPT and row["intercept_low"] > 0,
        "too confident": row["slope"] < _SLOPES[0] and row["slope_high"] < 1,
        "too cautious": row["slope"] > _SLOPES[1] and row["slope_low"] > 1,
    }
    if not (found := [fault for fault, holds in faults.items() if holds]):
        return ""
    remedy = 'The option "calibrate" may mend that.'
    is_calibrated = view.findings.models[view.leader].calibrate
    return joined(f"Its probabilities are {listed(found)}.", remedy * (not is_calibrated))


def _confusion_table(view: DatasetView) -> TableBlock:
    classes, shown = list(view.record.classes), set(worst_classes(view, MOST_ROWS)["class"])
    cells = view.leader_rows("confusion")["rows"].to_numpy().reshape(len(classes), -1)
    return TableBlock(
        view.name("confusion"),
        f"{view.leader}'s confusion matrix: held-out rows by their true class, on the left, and "
        f"the predicted one. Right answers are in bold.{_which_classes(view)}",
        ["True class", *(f"Predicted {label}" if len(classes) < 4 else label for label in classes)],
        [
            [label, *(Bold(count(n)) if j == i else count(n) for j, n in enumerate(cells[i]))]
            for i, label in enumerate(classes)
            if label in shown or len(classes) == 2
        ],
    )


def _which_classes(view: DatasetView) -> str:
    is_cut = len(view.record.classes) > MOST_ROWS
    return f" These are the {MOST_ROWS} classes that it misses most." * is_cut


def _rate_tables(view: DatasetView) -> Iterator[TableBlock]:
    """Give a row to each model or, with several classes, to each class under the leader."""
    first: Columns = {"Model": ("model", ModelName)}
    rows, whose = view.rows("errors"), f"on the class {quote(view.record.positive or '')}"
    if not view.record.target_type.has_positive_class:
        first, rows = {"Class": ("class", str)}, worst_classes(view, MOST_ROWS)
        whose = f"of {view.leader} on each class against the rest"
    whose += f", with {view.level} intervals.{_which_classes(view)}"
    yield frame_table(
        view.name("errors"),
        f"Errors {whose} Sensitivity is the share of the class that is found. Specificity is the "
        "share of the rest that is left alone. PPV is how often the model is right when it names "
        "the class, and NPV when it does not.",
        rows,
        first | {"Missed": ("missed", count), "False alarms": ("false_alarms", count)} | RATES,
    )
    yield frame_table(
        view.name("calibration"),
        f"Ranking and calibration {whose} Average precision is the area under the "
        f"precision-recall curve. {ABOUT_CALIBRATION}",
        rows.dropna(subset=["average_precision", "intercept"], how="all"),
        first | {"Average precision": ("average_precision", Digits(3))} | CALIBRATION,
    )
