"""What the diagnostics say, in the words of someone who has a decision to make."""

import math

import pandas as pd

from rlr.report.diagnostics.case import Case, count, percent, three_digits
from rlr.report.wording import digits
from rlr.wording import listed, quote

# Departures from perfect calibration that are too small to act on.
_SLOPES, _INTERCEPT = (0.8, 1.25), 0.2
# In a smaller subgroup, a bootstrap interval is too narrow to rest a sentence on.
_LEAST_ROWS, _LEAST_CASES = 30, 10


def headline(case: Case) -> str:
    """Say how much the leading model gets wrong."""
    if case.record.kind == "regression":
        return _typical_error(case)
    return _misses(case) if case.record.kind == "binary" else _mistakes(case)


def opening(case: Case) -> str:
    if case.record.kind == "regression":
        sentences = [_bias(case)]
    elif case.record.kind == "binary":
        sentences = [_alarms(case), _threshold(case), _risks(case)]
    else:
        sentences = [_commonest_mistake(case)]
    notes = [
        "A row that was held out repeatedly counts once."
        * (case.is_repeated and bool(case.record.classes)),
        "Shares and means go by the rows' weights." * case.record.weighted,
    ]
    return " ".join(filter(None, [headline(case), *sentences, *notes]))


def _rows(rows: float, adjective: str = "") -> str:
    return " ".join(filter(None, [count(rows), adjective, "row" if rows == 1 else "rows"]))


def _misses(case: Case) -> str:
    row = case.rows("errors", case.leader).iloc[0]
    label = f"{case.record.target} is {quote(row['class'])}"
    if not row["cases"]:
        return f"There is no held-out row in which {label}."
    missed = f"{count(row['missed'])} ({percent(1 - row['sensitivity'])})"
    if row["missed"] in (0, row["cases"]):
        missed = "all" if row["missed"] else "none"
    alarms = count(row["false_alarms"]) if row["false_alarms"] else "no"
    return (
        f"Of the {_rows(row['cases'], 'held-out')} in which {label}, {case.leader} misses "
        f"{missed}, and it raises {alarms} false alarm{'s' * (alarms != '1')}."
    )


def _alarms(case: Case) -> str:
    row = case.rows("errors", case.leader).iloc[0]
    if math.isnan(row["ppv"]):
        return f"It never answers {quote(row['class'])}."
    return f"When it answers {quote(row['class'])}, it is right {percent(row['ppv'])} of the time."


def _threshold(case: Case) -> str:
    chosen = case.rows("thresholds", case.leader)
    if not chosen.empty:
        values = chosen["threshold"]
        about = "" if values.nunique() == 1 else ", in the median over the folds"
        return f"Its threshold is {three_digits(values)(values.median())}{about}."
    row = case.rows("errors", case.leader).iloc[0]
    if row["sensitivity"] < 0.5 and not math.isnan(row["average_precision"]):
        return 'The model\'s option "threshold" trades misses for false alarms.'
    return ""


def _risks(case: Case) -> str:
    """Speak of a fault in the calibration only if it is both large and beyond chance."""
    row = case.rows("errors", case.leader).iloc[0]
    if case.rows("calibration", case.leader).empty:
        return 'It gives no probabilities; the model\'s option "calibrate" adds them.'
    faults = {
        "too high": row["intercept"] < -_INTERCEPT and row["intercept_high"] < 0,
        "too low": row["intercept"] > _INTERCEPT and row["intercept_low"] > 0,
        "too extreme": row["slope"] < _SLOPES[0] and row["slope_high"] < 1,
        "too cautious": row["slope"] > _SLOPES[1] and row["slope_low"] > 1,
    }
    if not (found := [fault for fault, holds in faults.items() if holds]):
        return ""
    is_calibrated = case.findings.run.manifest.models[case.leader].calibrate
    remedy = "" if is_calibrated else '; the model\'s option "calibrate" may mend that'
    return f"Read as risks, its probabilities are {listed(found)}{remedy}."


def _mistakes(case: Case) -> str:
    cells, errors = case.rows("confusion", case.leader), case.rows("errors", case.leader)
    wrong = cells[cells["true"] != cells["predicted"]]
    every = _rows(round(cells["rows"].sum()), "held-out")
    if not wrong["weight"].any():
        return f"{case.leader} gets all {every} right."
    worst = errors.loc[errors["sensitivity"].idxmin()]
    return (
        f"{case.leader} gets {count(wrong['rows'].sum())} of the {every} wrong "
        f"({percent(wrong['weight'].sum() / cells['weight'].sum())}), and does worst on "
        f"{quote(worst['class'])}, of whose {_rows(worst['cases'])} it misses "
        f"{count(worst['missed'])} ({percent(1 - worst['sensitivity'])})."
    )


def _commonest_mistake(case: Case) -> str:
    cells = case.rows("confusion", case.leader)
    wrong = cells[cells["true"] != cells["predicted"]]
    top = wrong.loc[wrong["rows"].idxmax()]
    return bool(top["rows"]) * (
        f"Its commonest mistake is to take {quote(top['true'])} for {quote(top['predicted'])}, in "
        f"{_rows(top['rows'])}."
    )


def _typical_error(case: Case) -> str:
    row = case.rows("residuals", case.leader).iloc[0]
    show = three_digits([row["median_error"], row["error_90"]])
    return (
        f"{case.leader} predicts {case.record.target} to within {show(row['median_error'])} for "
        f"half of the held-out rows, and to within {show(row['error_90'])} for nine in ten; its "
        f"largest error is {show(row['largest_error'])}."
    )


def _bias(case: Case) -> str:
    row = case.rows("residuals", case.leader).iloc[0]
    if not row["mean_residual_low"] * row["mean_residual_high"] > 0:
        return ""
    side, size = "low" if row["mean_residual"] > 0 else "high", abs(row["mean_residual"])
    return f"On average it predicts {three_digits([size])(size)} too {side}."


def widest_gap(case: Case) -> str:
    """Name the two values of one column between which the leader's score differs most surely."""
    metric = case.findings.leading_metric(case.dataset)
    rows = case.rows("subgroups", case.leader).dropna(subset="score_low")
    rows = rows[rows["rows"] >= _LEAST_ROWS]
    if case.record.kind == "binary":
        rows = rows[rows["cases"].between(_LEAST_CASES, rows["rows"] - _LEAST_CASES)]
    ends = [
        (own.loc[own["score_high"].idxmin()], own.loc[own["score_low"].idxmax()])
        for _, own in rows.groupby("column", sort=False)
        if len(own) > 1
    ]
    if not ends:
        return ""
    low, high = max(ends, key=lambda pair: pair[1]["score_low"] - pair[0]["score_high"])
    subject = f"{case.leader}'s {metric.label}"
    if high["score_low"] <= low["score_high"]:
        columns = listed(dict.fromkeys(pair[0]["column"] for pair in ends), conjunction="or")
        return f"{subject} does not differ clearly by {columns}: the intervals overlap."
    show = digits(metric, rows["score"])
    return (
        f"{subject} is {show.amount(low['score'])} where {low['column']} is {quote(low['value'])} "
        f"and {show.amount(high['score'])} where it is {quote(high['value'])}, with intervals that "
        "do not overlap."
    )


def relied_on(importances: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that matter, most first: those with a hundredth of the first's worth."""
    rows = importances.sort_values("importance", ascending=False, kind="stable")
    return rows[rows["importance"] > max(0, rows["importance"].max() / 100)]


def reliance(case: Case, model: str) -> str:
    metric = case.shuffled_by(model)
    rows = relied_on(case.rows("importances", model))
    if rows.empty:
        return f"No column, when shuffled, worsens {model}'s {metric.label}."
    top, rest = rows.iloc[0], list(rows["feature"][1:3])
    show = (
        digits(metric, top["importance"]) if metric.in_percent else three_digits(top["importance"])
    )
    return (
        f"{model} relies most on {top['feature']}: shuffling that column among held-out rows "
        f"worsens its {metric.label} by {show.gap(top['importance'])}"
        f"{', though not in every fold' * bool(top['least'] <= 0)}."
        + f" Next {'come' if len(rest) > 1 else 'comes'} {listed(rest)}."
        * bool(rest)
        + " This shows what the model uses, not what causes the target; columns that carry the "
        "same information hide each other."
    )


def threshold_rule(rule: dict[str, object], labels: dict[str, str]) -> str:
    """Say what a threshold was chosen for. `labels` are the metrics', by name."""
    match rule:
        case {"metric": str(name)}:
            return f"the best {labels.get(name, name)}"
        case {"cost": float(ratio) | int(ratio)}:
            return f"the least cost, a miss counting as {ratio:g} false alarm{'s' * (ratio != 1)}"
        case {"sensitivity": float(least) | int(least)}:
            return f"a sensitivity of at least {100 * least:g}%"
    return ""
