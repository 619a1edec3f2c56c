"""Scores within the values of a column."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.wording import counted, listed, quote
from rlr.render.document import Block, Paragraph, TableBlock
from rlr.render.numbers import RATE, count, digits, percent, three_digits, title
from rlr.render.tables import Columns, frame_table
from rlr.stats.bootstrap import FROM_RANKS, Resamples, measured, resampled_errors, runnable
from rlr.stats.calibration import slope_and_intercept
from rlr.stats.comparison import Rules
from rlr.stats.errors import rates
from rlr.stats.held_out import HeldOut, Positions, positions_by_code
from rlr.stats.intervals import Estimate, mean_interval, share_interval
from rlr.topics.errors.classification import ABOUT_CALIBRATION, CALIBRATION, RATES
from rlr.topics.shared.diagnostic import DatasetView, Diagnostic, ModelTables
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import Caveat, Gravity

# So many of a column's values, the commonest, get an interval for the metric.
_MOST_VALUES = 12
# In a smaller subgroup, a bootstrap interval is too narrow to rest a sentence on.
_LEAST_ROWS, _LEAST_CASES = 30, 10
# A sensitivity or specificity under this is grave, whatever it is elsewhere.
_HARDLY_ANY = 0.05


class Subgroups(Diagnostic):
    title, table_name = "Scores by subgroup", "subgroups"

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        # By dataset and model: the rates of error over all rows.
        self._overall: dict[tuple[str, str], dict[str, float]] = {}

    def applies_to(self, dataset: str) -> bool:
        return bool(self.manifest.datasets[dataset].subgroups)

    @cached_property
    def _partitions(self) -> dict[str, dict[str, tuple[list[str], Positions]]]:
        """By dataset and column: its values in order, and each row's place among them."""
        found: dict[str, dict[str, tuple[list[str], Positions]]] = {}
        by_column = self.run.subgroups.groupby(["dataset", "column"], sort=False)
        for (dataset, column), rows in by_column:
            places, values = pd.factorize(rows["value"])
            order = sorted(values, key=_natural)
            codes = np.zeros(rows["row"].max() + 1, dtype=np.intp)
            codes[rows["row"].to_numpy()] = pd.Index(order).get_indexer(values)[places]
            found.setdefault(dataset, {})[column] = order, codes
        return found

    def model_tables(self, dataset: str, model: str, held_out: HeldOut) -> ModelTables:
        rules, leading = self.findings.rules, self.findings.leading_metric(dataset)
        metric, is_best = runnable(leading), model == self.findings.best_first(dataset)[0]
        if metric and metric.formula in FROM_RANKS:
            held_out = _on_one_scale(held_out)
        if held_out.target_type.has_positive_class:
            self._overall[dataset, model] = rates(held_out, 1, rules.alpha)
        for column, (values, codes) in self._partitions.get(dataset, {}).items():
            members, rows = positions_by_code(codes[held_out.row]), []
            commonest = np.argsort([-len(m) for m in members], kind="stable")[:_MOST_VALUES]
            for at in (at for at, positions in enumerate(members) if len(positions)):
                subgroup = held_out.at(members[at])
                score = _score(subgroup, metric, rules, is_best and at in commonest)
                row: dict[str, object] = {"column": column, "value": values[at]}
                row |= {"rows": round(subgroup.fraction.sum()), "metric": leading.name}
                row |= score.named("score") | _errors(subgroup, rules.alpha)
                rows.append(row | _calibration(subgroup, rules.alpha, at in commonest))
            yield "subgroups", pd.DataFrame(rows)

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        yield Paragraph(_clearest_difference(view))
        yield from _tables(view)

    def caveats(self) -> Iterator[Caveat]:
        for view in self.views():
            rows = view.rows("subgroups")
            in_focus = [model for model in view.models if model in self.findings.focus]
            for model in dict.fromkeys([*in_focus[:1], view.leader]):
                if overall := self._overall.get((view.dataset, model)):
                    yield from _failed_subgroups(rows[rows["model"] == model], overall)

    def methods(self) -> Iterator[str]:
        if self.table["score_low"].count():
            yield "A subgroup's score has a percentile bootstrap interval."


def _failed_subgroups(rows: pd.DataFrame, overall: dict[str, float]) -> Iterator[Caveat]:
    """Name the subgroup in which most of a class is missed, if it is far worse than the whole."""
    for rate, side, cases in (
        ("sensitivity", "positive", rows["cases"]),
        ("specificity", "negative", rows["rows"] - rows["cases"]),
    ):
        is_worse = (rows[rate] < overall[rate] / 2) & (rows[f"{rate}_high"] < overall[rate])
        failed = rows[(cases >= _LEAST_CASES) & (is_worse | (rows[rate] < _HARDLY_ANY))]
        if not failed.empty:
            worst, more = failed.loc[failed[rate].idxmin()], len(failed) - 1
            yield Caveat(
                Gravity.MISLEADING,
                f"{worst['dataset']}: where {worst['column']} is {quote(worst['value'])}, "
                f"{worst['model']} gets only {percent(worst[rate])} of the {side} rows right. Over "
                f"all rows that share, its {rate}, is {percent(overall[rate])}."
                + f" It is also low in {counted(more, 'more subgroup')}."
                * bool(more),
            )


def _natural(value: str) -> tuple[bool, float, str]:
    """Sort numbers and ranges by size, words by the alphabet, and missing values last."""
    try:
        size = float(value.lstrip("([").replace("−", "-").split(" ")[0].rstrip(","))
    except ValueError:
        size = np.inf
    return value == "(missing)", np.inf if np.isnan(size) else size, value.casefold()


def _on_one_scale(held_out: HeldOut) -> HeldOut:
    """Decision values of different fits share no scale, so each becomes its rank in its fold."""
    decisions, split = held_out.prediction.decisions, held_out.split
    if decisions is None or not split.any():
        return held_out
    ranks = pd.DataFrame(decisions).groupby(split).rank().to_numpy()
    shares = (ranks - 0.5) / np.bincount(split)[split, None]
    return replace(held_out, prediction=held_out.prediction.having(decision=shares))


def _score(subgroup: HeldOut, metric: Metric | None, rules: Rules, resample: bool) -> Estimate:
    score = Estimate(measured(metric, subgroup)) if metric else Estimate()
    if not metric or not resample or np.isnan(score.value):
        return score
    resamples = Resamples.of(subgroup.unit.max() + 1, rules.seed)
    found = resamples.interval(
        score.value, resampled_errors(metric, subgroup, resamples), rules.alpha
    )
    # An interval of no width comes of rows that are all alike, and is no certainty.
    return found if found.low < found.high else score


def _errors(subgroup: HeldOut, alpha: float) -> dict[str, float]:
    if subgroup.target_type.has_positive_class:
        return rates(subgroup, 1, alpha)
    if subgroup.target_type.has_classes:
        is_wrong = subgroup.y != subgroup.prediction.predicted
        return share_interval(is_wrong, True, subgroup, alpha).named("error_rate")
    return mean_interval(subgroup.residuals, subgroup, alpha).named("mean_residual")


def _calibration(subgroup: HeldOut, alpha: float, with_fits: bool) -> dict[str, float]:
    probabilities = subgroup.prediction.probabilities
    if probabilities is None or not subgroup.target_type.has_positive_class:
        return {}
    true, p = subgroup.y == 1, probabilities[:, 1]
    slope, intercept = (
        slope_and_intercept(subgroup, true, p, alpha) if with_fits else [Estimate()] * 2
    )
    return {
        "predicted": mean_interval(p, subgroup, alpha).value,
        **share_interval(true, True, subgroup, alpha).named("observed"),
        **slope.named("slope"),
        **intercept.named("intercept"),
    }


def _clearest_difference(view: DatasetView) -> str:
    """Name the two values of one column between which the leader's score differs most surely."""
    metric = view.findings.leading_metric(view.dataset)
    rows = view.leader_rows("subgroups").dropna(subset="score_low")
    rows = rows[rows["rows"] >= _LEAST_ROWS]
    if view.record.target_type.has_positive_class:
        rows = rows[rows["cases"].between(_LEAST_CASES, rows["rows"] - _LEAST_CASES)]
    ends = [
        (values.loc[values["score_high"].idxmin()], values.loc[values["score_low"].idxmax()])
        for _, values in rows.groupby("column", sort=False)
        if len(values) > 1
    ]
    if not ends:
        return ""
    low, high = max(ends, key=lambda pair: pair[1]["score_low"] - pair[0]["score_high"])
    subject = f"{view.leader}'s {metric.label}"
    if high["score_low"] <= low["score_high"]:
        columns = listed(dict.fromkeys(pair[0]["column"] for pair in ends), conjunction="or")
        return f"{subject} does not differ clearly by {columns}: the intervals overlap."
    show = digits(metric, rows["score"])
    return (
        f"{subject} is {show.amount(low['score'])} where {low['column']} is {quote(low['value'])} "
        f"and {show.amount(high['score'])} where it is {quote(high['value'])}, with intervals that "
        "do not overlap."
    )


def _tables(view: DatasetView) -> Iterator[TableBlock]:
    metric, rows = view.findings.leading_metric(view.dataset), view.leader_rows("subgroups")
    place = rows.groupby("column", sort=False)["rows"].rank(method="first", ascending=False)
    cut = f" Only a column's {_MOST_VALUES} commonest values are shown."
    about = f"with {view.level} intervals.{cut * bool(place.max() > _MOST_VALUES)}"
    rows = rows.assign(name=rows["column"] + ": " + rows["value"])[place <= _MOST_VALUES]
    first: Columns = {"Subgroup": ("name", str), "Rows": ("rows", count)}
    errors: Columns = {"Wrong (%)": ("error_rate", RATE)}
    if view.record.target_type.has_positive_class:
        errors = RATES
    elif not view.record.target_type.has_classes:
        errors = {"Mean residual": ("mean_residual", three_digits(rows["mean_residual"]))}
    yield frame_table(
        view.name("subgroups"),
        f"{view.leader} by subgroup, over all held-out rows together, {about}"
        + " A report cannot compute your own metric again." * (metric.formula == "custom"),
        rows,
        first | {title(metric): ("score", digits(metric, rows["score"]))} | errors,
    )
    if "predicted" in rows:
        shares: Columns = {"Predicted (%)": ("predicted", RATE), "Observed (%)": ("observed", RATE)}
        yield frame_table(
            view.name("subgroup_calibration"),
            f"{view.leader}'s mean probability of {quote(view.record.positive or '')} by subgroup, "
            f"beside that class's true share, {about} {ABOUT_CALIBRATION}",
            rows.dropna(subset="predicted"),
            first | shares | CALIBRATION,
        )
