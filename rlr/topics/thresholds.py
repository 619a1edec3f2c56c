"""The thresholds that models chose, and how their probabilities were calibrated."""

from collections.abc import Iterator

from rlr.core.metrics import METRICS
from rlr.messages.wording import listed
from rlr.render.document import Block, ModelName
from rlr.render.numbers import three_digits
from rlr.render.tables import Columns, frame_table
from rlr.results.manifest import ModelRecord
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import Tables, Topic


class Thresholds(Topic):
    title, table_name, detail_above = "Thresholds", "thresholds", 0

    def tables(self) -> Tables:
        folds = self.findings.chosen(self.run.folds.dropna(subset="threshold"))
        return {"thresholds": folds[["dataset", "model", "repeat", "fold", "threshold"]]}

    def blocks(self) -> Iterator[Block]:
        values = self.table.groupby(["dataset", "model"], sort=False)["threshold"]
        show = three_digits(self.table["threshold"])
        columns: Columns = {"Dataset": ("dataset", str), "Model": ("model", ModelName)}
        columns |= {"Median": ("median", show), "Least": ("min", show), "Most": ("max", show)}
        yield frame_table(
            "thresholds",
            "A row is called positive from this probability on, or from this decision value if the "
            "model has no probabilities. The methods say how each fold's was set.",
            values.agg(["median", "min", "max"]).reset_index(),
            columns,
        )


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
        if goal := _goal(findings, record):
            yield f"The threshold of {name} was chosen for {goal}, on {source}."
        elif record.threshold:
            yield f"The threshold of {name} was fixed at {record.threshold['probability']:g}."
