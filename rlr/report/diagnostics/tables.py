"""Tables of errors: the leading model's in full, and a row for each of the others."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from rlr.analysis.diagnostics.subgroups import MOST_VALUES
from rlr.report.diagnostics.case import MOST_ROWS, RATE, Case, count, three_digits, with_interval
from rlr.report.document import Bold, Table
from rlr.report.wording import MISSING, Digits, digits, title
from rlr.wording import quote

_RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
_ABOUT_RATES = (
    "Sensitivity is the share of the class that is found, and specificity the share of the rest "
    "that is left alone. PPV is how often naming the class is right, and NPV how often not naming "
    "it is."
)
_ABOUT_SCORES = (
    "Average precision is the area under the precision-recall curve. True probabilities have a "
    "calibration slope of 1 (less is too extreme) and an intercept of 0 (less is too high)."
)
_SCORES = ["Average precision", "Calibration slope", "Calibration intercept"]
# With more classes, the confusion matrix is a figure.
MOST_CLASSES_IN_TABLE = 8


def confusion_table(case: Case) -> Table:
    classes = list(case.record.classes)
    cells = case.rows("confusion", case.leader)["rows"].to_numpy().reshape(len(classes), -1)
    return Table(
        case.name("confusion"),
        f"{case.leader}'s confusion matrix: held-out rows by their true class, on the left, and "
        "the predicted one. Right answers are in bold.",
        ["True class", *(f"Predicted {label}" if len(classes) < 4 else label for label in classes)],
        [
            [label, *(Bold(count(n)) if j == i else count(n) for j, n in enumerate(cells[i]))]
            for i, label in enumerate(classes)
        ],
    )


def _rates(row: Any) -> list[str]:
    return [with_interval(row, name, RATE) for name in _RATES]


def _scores(row: Any) -> list[str]:
    fits = [with_interval(row, name, Digits(2)) for name in ("slope", "intercept")]
    return [Digits(3)(row["average_precision"]), *fits]


def binary_tables(case: Case) -> Iterator[Table]:
    rows = {model: own.iloc[0] for model, own in case.by_model("errors")}
    yield Table(
        case.name("errors"),
        f"Errors on the class {quote(case.record.positive or '')}, and rates in percent with "
        f"{case.level} intervals. {_ABOUT_RATES}",
        ["Model", "Missed", "False alarms", *_RATES.values()],
        [[m, count(r["missed"]), count(r["false_alarms"]), *_rates(r)] for m, r in rows.items()],
    )
    scored = [[model, *_scores(row)] for model, row in rows.items()]
    if scored := [row for row in scored if set(row[1:]) != {MISSING}]:
        yield Table(
            case.name("calibration"),
            f"Ranking and calibration, with {case.level} intervals. {_ABOUT_SCORES}",
            ["Model", *_SCORES],
            scored,
        )


def worst_classes(case: Case, most: int) -> pd.DataFrame:
    """Return the leader's rows of `errors`: all in their order or, if too many, the worst."""
    rows = case.rows("errors", case.leader)
    return rows if len(rows) <= most else rows.sort_values("sensitivity", kind="stable")[:most]


def multiclass_tables(case: Case) -> Iterator[Table]:
    shown = worst_classes(case, MOST_ROWS)
    rows = [row for _, row in shown.iterrows()]
    which = f"the {len(rows)} classes that it misses most, each"
    which = "each class" if len(rows) == len(case.record.classes) else which
    yield Table(
        case.name("errors"),
        f"{case.leader} on {which} against the rest: rates in percent, with {case.level} "
        f"intervals. {_ABOUT_RATES}",
        ["Class", "Rows", "Missed", *_RATES.values()],
        [[row["class"], count(row["cases"]), count(row["missed"]), *_rates(row)] for row in rows],
    )
    if shown[["average_precision", "intercept"]].notna().any(axis=None):
        yield Table(
            case.name("calibration"),
            f"{case.leader}'s ranking and calibration on those classes. {_ABOUT_SCORES}",
            ["Class", *_SCORES],
            [[row["class"], *_scores(row)] for row in rows],
        )
    if len(case.models) > 1:
        yield Table(
            case.name("errors_by_model"),
            "Each model's errors: the class that it misses most, its sensitivity there in percent, "
            "the rows that it gets wrong in all, and its average precision over the classes.",
            ["Model", "Worst class", "Sensitivity", "Wrong rows", "Average precision"],
            [_in_brief(model, own) for model, own in case.by_model("errors")],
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


def residuals_table(case: Case) -> Table:
    rows = {model: own.iloc[0] for model, own in case.by_model("residuals")}
    show = three_digits([row["median_error"] for row in rows.values()])
    sizes = ("median_error", "error_90", "largest_error")
    return Table(
        case.name("residuals"),
        f"Errors in {case.record.target}: the size that half of the held-out rows stay within, and "
        f"nine in ten, and all; and the mean residual with its {case.level} interval. A residual "
        "is the true value less the predicted one.",
        ["Model", "Half", "Nine in ten", "Largest", "Mean residual"],
        [
            [model, *(show(row[size]) for size in sizes), with_interval(row, "mean_residual", show)]
            for model, row in rows.items()
        ],
    )


def subgroups_table(case: Case) -> Table:
    metric, every = case.findings.leading_metric(case.dataset), case.rows("subgroups", case.leader)
    place = every.groupby("column", sort=False)["rows"].rank(method="first", ascending=False)
    rows = every[place <= MOST_VALUES]
    columns = {title(metric): ("score", digits(metric, rows["score"]))}
    if case.record.kind == "binary":
        columns |= {f"{_RATES[name]} (%)": (name, RATE) for name in list(_RATES)[:3]}
    elif case.record.kind == "regression":
        columns["Mean residual"] = "mean_residual", three_digits(rows["mean_residual"])
    elif metric.formula != "accuracy":
        columns["Wrong (%)"] = "error_rate", RATE
    notes = [
        f" Only a column's {MOST_VALUES} commonest values are shown." * (len(rows) < len(every)),
        f" {metric.label} is your own function, which a run folder cannot compute again."
        if metric.formula == "custom"
        else " A dash marks a score that those rows leave undefined."
        * bool(rows[[name for name, _ in columns.values()]].isna().any(axis=None)),
    ]
    return Table(
        case.name("subgroups"),
        f"{case.leader} by subgroup, over all held-out rows together, with {case.level} intervals."
        + "".join(notes),
        ["Subgroup", "Rows", *columns],
        [
            [
                f"{row['column']}: {row['value']}",
                count(row["rows"]),
                *(with_interval(row, name, show) for name, show in columns.values()),
            ]
            for _, row in rows.iterrows()
        ],
    )
