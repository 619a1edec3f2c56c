"""A classifier's errors: the leading model's in full, and a row for each of the others."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rlr.messages.wording import listed, quote
from rlr.render.document import Block, Bold, TableBlock
from rlr.render.numbers import MISSING, RATE, Digits, count, percent, with_interval
from rlr.stats.calibration import net_benefits, slope_and_intercept
from rlr.stats.errors import RECALLS, confusion, precision_recall, rates
from rlr.stats.held_out import HeldOut
from rlr.stats.intervals import Estimate, share_interval
from rlr.topics.errors.figures import confusion_figure, curves_figure, worst_classes
from rlr.topics.shared.diagnostic import MOST_ROWS, DatasetView, ModelTables
from rlr.topics.thresholds import about_threshold

RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
ABOUT_CALIBRATION = (
    "A slope below 1 means that the probabilities are too confident, and an intercept below 0 that "
    "they are too high."
)
_ABOUT_RATES = (
    "Sensitivity is the share of the class that is found. Specificity is the share of the rest "
    "that is left alone. PPV is how often the model is right when it names the class, and NPV "
    "when it does not."
)
_ABOUT_SCORES = (
    f"Average precision is the area under the precision-recall curve. {ABOUT_CALIBRATION}"
)
_SCORES = ["Average precision", "Calibration slope", "Calibration intercept"]
# With more classes, the confusion matrix is a figure.
_MOST_CLASSES_IN_TABLE = 8
# Departures from perfect calibration that are too small to act on.
_SLOPES, _INTERCEPT = (0.8, 1.25), 0.2


def model_tables(held_out: HeldOut, alpha: float) -> ModelTables:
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


def sentences(view: DatasetView) -> list[str]:
    """Say what the leader gets wrong, in the words of someone who has a decision to make."""
    splits = view.findings.run.splits
    is_repeated = splits.loc[splits["dataset"] == view.dataset, "row"].duplicated().any()
    note = "A row that was held out repeatedly counts once." * bool(is_repeated)
    if not view.record.target_type.has_positive_class:
        return [*_mistakes(view), note]
    row = view.leader_rows("errors").iloc[0]
    return [
        _misses(view, row),
        _alarms(row),
        about_threshold(view, row),
        _risks(view, row),
        note,
    ]


def blocks(view: DatasetView) -> Iterator[Block]:
    is_small = len(view.record.classes) <= _MOST_CLASSES_IN_TABLE
    yield _confusion_table(view) if is_small else confusion_figure(view)
    is_binary = view.record.target_type.has_positive_class
    first, *rest = _binary_tables(view) if is_binary else _multiclass_tables(view)
    yield first
    yield from curves_figure(view)
    yield from rest


def _rows(rows: float, adjective: str = "") -> str:
    return " ".join(filter(None, [count(rows), adjective, "row" if rows == 1 else "rows"]))


def _share(view: DatasetView, share: float) -> str:
    """It follows a count of rows, which is not weighted."""
    return percent(share) + " by weight" * view.record.weighted


def _misses(view: DatasetView, row: pd.Series) -> str:
    label = f"{view.record.target} is {quote(row['class'])}"
    if not row["cases"]:
        return f"There is no held-out row in which {label}."
    missed = f"{count(row['missed'])} ({_share(view, 1 - row['sensitivity'])})"
    if row["missed"] in (0, row["cases"]):
        missed = "all" if row["missed"] else "none"
    alarms = count(row["false_alarms"]) if row["false_alarms"] else "no"
    return (
        f"Of the {_rows(row['cases'], 'held-out')} in which {label}, {view.leader} misses "
        f"{missed}, and it raises {alarms} false alarm{'s' * (alarms != '1')}."
    )


def _alarms(row: pd.Series) -> str:
    if math.isnan(row["ppv"]):
        return f"It never answers {quote(row['class'])}."
    return f"When it answers {quote(row['class'])}, it is right {percent(row['ppv'])} of the time."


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
    remedy = ' The option "calibrate" may mend that.' * (
        not view.findings.models[view.leader].calibrate
    )
    return f"Its probabilities are {listed(found)}.{remedy}"


def _mistakes(view: DatasetView) -> Iterator[str]:
    cells, errors = view.leader_rows("confusion"), view.leader_rows("errors")
    wrong = cells[cells["true"] != cells["predicted"]]
    every = _rows(round(cells["rows"].sum()), "held-out")
    if wrong["weight"].any():
        worst = errors.loc[errors["sensitivity"].idxmin()]
        yield (
            f"{view.leader} gets {count(wrong['rows'].sum())} of the {every} wrong "
            f"({_share(view, wrong['weight'].sum() / cells['weight'].sum())}). It does worst on "
            f"{quote(worst['class'])}, where it misses {count(worst['missed'])} of "
            f"{_rows(worst['cases'])} ({_share(view, 1 - worst['sensitivity'])})."
        )
    else:
        yield f"{view.leader} gets all {every} right."
    if (top := wrong.loc[wrong["rows"].idxmax()])["rows"]:
        yield (
            f"Its commonest mistake is to take {quote(top['true'])} for {quote(top['predicted'])}, "
            f"in {_rows(top['rows'])}."
        )


def _confusion_table(view: DatasetView) -> TableBlock:
    classes = list(view.record.classes)
    cells = view.leader_rows("confusion")["rows"].to_numpy().reshape(len(classes), -1)
    return TableBlock(
        view.name("confusion"),
        f"{view.leader}'s confusion matrix: held-out rows by their true class, on the left, and "
        "the predicted one. Right answers are in bold.",
        ["True class", *(f"Predicted {label}" if len(classes) < 4 else label for label in classes)],
        [
            [label, *(Bold(count(n)) if j == i else count(n) for j, n in enumerate(cells[i]))]
            for i, label in enumerate(classes)
        ],
    )


def _rates(row: Any) -> list[str]:
    return [with_interval(row, name, RATE) for name in RATES]


def _scores(row: Any) -> list[str]:
    fits = [with_interval(row, name, Digits(2)) for name in ("slope", "intercept")]
    return [Digits(3)(row["average_precision"]), *fits]


def _binary_tables(view: DatasetView) -> Iterator[TableBlock]:
    rows = {model: errors.iloc[0] for model, errors in view.by_model("errors")}
    yield TableBlock(
        view.name("errors"),
        f"Errors on the class {quote(view.record.positive or '')}, and rates in percent with "
        f"{view.level} intervals. {_ABOUT_RATES}",
        ["Model", "Missed", "False alarms", *RATES.values()],
        [[m, count(r["missed"]), count(r["false_alarms"]), *_rates(r)] for m, r in rows.items()],
    )
    scored = [[model, *_scores(row)] for model, row in rows.items()]
    if scored := [row for row in scored if set(row[1:]) != {MISSING}]:
        yield TableBlock(
            view.name("calibration"),
            f"Ranking and calibration, with {view.level} intervals. {_ABOUT_SCORES}",
            ["Model", *_SCORES],
            scored,
        )


def _multiclass_tables(view: DatasetView) -> Iterator[TableBlock]:
    shown = worst_classes(view, MOST_ROWS)
    rows = [row for _, row in shown.iterrows()]
    which = f"the {len(rows)} classes that it misses most, each"
    which = "each class" if len(rows) == len(view.record.classes) else which
    yield TableBlock(
        view.name("errors"),
        f"{view.leader} on {which} against the rest: rates in percent, with {view.level} "
        f"intervals. {_ABOUT_RATES}",
        ["Class", "Rows", "Missed", *RATES.values()],
        [[row["class"], count(row["cases"]), count(row["missed"]), *_rates(row)] for row in rows],
    )
    if shown[["average_precision", "intercept"]].notna().any(axis=None):
        yield TableBlock(
            view.name("calibration"),
            f"{view.leader}'s ranking and calibration on those classes. {_ABOUT_SCORES}",
            ["Class", *_SCORES],
            [[row["class"], *_scores(row)] for row in rows],
        )
    if len(view.models) > 1:
        yield TableBlock(
            view.name("errors_by_model"),
            "The class that each model misses most, and the percentage of that class which it "
            "finds. The last two columns cover all classes.",
            ["Model", "Worst class", "Sensitivity", "Wrong rows", "Average precision"],
            [_in_brief(model, errors) for model, errors in view.by_model("errors")],
            text_columns=2,
        )


def _in_brief(model: str, rows: pd.DataFrame) -> list[str]:
    worst = rows.loc[rows["sensitivity"].idxmin()]
    return [
        model,
        worst["class"] if rows["missed"].any() else MISSING,
        with_interval(worst, "sensitivity", RATE),
        count(rows["missed"].sum()),
        Digits(3)(rows["average_precision"].mean()),
    ]
