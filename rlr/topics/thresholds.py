"""The thresholds that models chose, and how their probabilities were calibrated."""

import math
from collections.abc import Iterator

import pandas as pd

from rlr.core.metrics import METRICS
from rlr.messages.wording import listed
from rlr.render.document import Block, ModelName, TableBlock
from rlr.render.numbers import three_digits
from rlr.results.manifest import ModelRecord
from rlr.topics.shared.diagnostic import DatasetView
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import Tables, Topic, unless_empty


class Thresholds(Topic):
    title, detail_above = "Thresholds", 0

    def tables(self) -> Tables:
        folds = self.run.folds.dropna(subset="threshold")
        is_shown = folds["metric"] == folds["dataset"].map(self.findings.chosen_by)
        columns = ["dataset", "model", "repeat", "fold", "threshold"]
        return unless_empty(thresholds=folds.loc[is_shown, columns])

    def blocks(self) -> Iterator[Block]:
        if (chosen := self.findings.tables.get("thresholds")) is None:
            return
        rows, skipped = [], len(self.manifest.datasets) == 1
        for (dataset, model), values in chosen.groupby(["dataset", "model"], sort=False)[
            "threshold"
        ]:
            goal = _goal(self.findings, self.manifest.models[model]) or "fixed"
            numbers = map(three_digits(values), (values.median(), values.min(), values.max()))
            rows.append([dataset, ModelName(model), goal, *numbers][skipped:])
        yield TableBlock(
            "thresholds",
            "A row is called positive from this probability on, or from this decision value if the "
            "model has no probabilities. Each fold chose its own on its training rows.",
            ["Dataset", "Model", "Chosen for", "Median", "Least", "Most"][skipped:],
            rows,
            text_columns=3 - skipped,
        )


def about_threshold(view: DatasetView, row: pd.Series) -> str:
    """Give the leader's threshold, or suggest one if its `row` of errors has many misses."""
    chosen = view.leader_rows("thresholds")
    if not chosen.empty:
        values = chosen["threshold"]
        about = "" if values.nunique() == 1 else ", in the median over the folds"
        return f"Its threshold is {three_digits(values)(values.median())}{about}."
    if row["sensitivity"] < 0.5 and not math.isnan(row["average_precision"]):
        return 'The option "threshold", or --threshold, trades misses for false alarms.'
    return ""


def _goal(findings: Findings, record: ModelRecord) -> str:
    """Say what a model's threshold was chosen for, or nothing if it was fixed."""
    match record.threshold:
        case {"metric": str(name)}:
            metric = (METRICS | findings.metrics).get(name)
            return f"the best {metric.label if metric else name}"
        case {"cost": float(ratio) | int(ratio)}:
            return f"the least cost, a miss counting as {ratio:g} false alarm{'s' * (ratio != 1)}"
        case {"sensitivity": float(least) | int(least)}:
            return f"a sensitivity of at least {100 * least:g}%"
    return ""


def adjustment_methods(findings: Findings) -> Iterator[str]:
    source = "validation predictions from each split's training rows alone"
    calibrated, cut = {}, {}
    for model, record in findings.fitted.items():
        for found in (findings.datasets[dataset].target_type for dataset in findings.scored[model]):
            if record.calibrate and found.has_classes:
                calibrated[record.learner] = record
            if record.threshold and found.has_positive_class:
                cut[record.learner] = record
    if calibrated:
        yield (
            f"The probabilities of {listed(calibrated)} were calibrated by Platt's sigmoid, fitted "
            f"to {source}."
        )
    for name, record in cut.items():
        if record.threshold:
            goal = _goal(findings, record)
            yield (
                f"The threshold of {name} was chosen for {goal}, on {source}."
                if goal
                else f"The threshold of {name} was fixed at {record.threshold['probability']:g}."
            )
