"""The diagnostics as sections of a report, and their part of its methods."""

from collections.abc import Callable, Iterator

from rlr.analysis.findings import Findings
from rlr.analysis.tuning import learners
from rlr.core.metrics import METRICS
from rlr.report.diagnostics import reliance, sentences, tables
from rlr.report.diagnostics.case import Case, cases, three_digits
from rlr.report.diagnostics.error_figures import confusion_figure, curves_figure, residuals_figure
from rlr.report.document import Block, Heading, Paragraph, Section, Table, section
from rlr.report.figures.canvas import Looks
from rlr.wording import listed

# With more datasets than this, their diagnostics are detail.
_FEW_DATASETS = 3


def diagnostic_sections(findings: Findings, looks: Looks) -> list[Section]:
    every = cases(findings, looks)
    is_long, is_single = len(every) > _FEW_DATASETS, len(findings.run.manifest.datasets) == 1

    def for_each(blocks: Callable[[Case], Iterator[Block]]) -> Iterator[Block]:
        for case in every:
            yield from [] if is_single else [Heading(case.dataset)]
            yield from blocks(case)

    return [
        section("What a model gets wrong", for_each(_error_blocks), is_long),
        section("Scores by subgroup", for_each(_subgroup_blocks), is_long),
        section("What it relies on", for_each(reliance.leader_blocks), is_long),
        section("More on what models rely on", for_each(reliance.other_blocks), True),
        section("Thresholds", _thresholds_table(findings), True),
    ]


def _is_diagnosed(case: Case) -> bool:
    return not (case.rows("errors").empty and case.rows("residuals").empty)


def headline(findings: Findings) -> str:
    """Return the sentence for the report's answer, if the study is of one diagnosed dataset."""
    if len(findings.run.manifest.datasets) > 1:
        return ""
    return "".join(sentences.headline(case) for case in cases(findings, {}) if _is_diagnosed(case))


def _error_blocks(case: Case) -> Iterator[Block]:
    if not _is_diagnosed(case):
        return
    yield Paragraph(sentences.opening(case))
    if case.record.kind == "regression":
        yield from (tables.residuals_table(case), residuals_figure(case))
        return
    is_small = len(case.record.classes) <= tables.MOST_CLASSES_IN_TABLE
    yield tables.confusion_table(case) if is_small else confusion_figure(case)
    is_binary = case.record.kind == "binary"
    rates, *rest = tables.binary_tables(case) if is_binary else tables.multiclass_tables(case)
    yield rates
    yield from curves_figure(case)
    yield from rest


def _subgroup_blocks(case: Case) -> Iterator[Block]:
    if case.rows("subgroups", case.leader).empty:
        return
    if text := sentences.widest_gap(case):
        yield Paragraph(text)
    yield tables.subgroups_table(case)


def _metric_labels(findings: Findings) -> dict[str, str]:
    return {name: metric.label for name, metric in (METRICS | findings.metrics).items()}


def _thresholds_table(findings: Findings) -> Iterator[Table]:
    chosen, manifest = findings.diagnostics.tables.get("thresholds"), findings.run.manifest
    if chosen is None:
        return
    rows, skipped = [], len(manifest.datasets) == 1
    for (dataset, model), values in chosen.groupby(["dataset", "model"], sort=False)["threshold"]:
        rule = manifest.models[model].threshold or {}
        goal = sentences.threshold_rule(rule, _metric_labels(findings)) or "fixed"
        numbers = map(three_digits(values), (values.median(), values.min(), values.max()))
        rows.append([dataset, model, goal, *numbers][skipped:])
    yield Table(
        "thresholds",
        "The probability from which a row is called positive or, for a model without "
        "probabilities, the decision value. Each fold chose its own from its training rows.",
        ["Dataset", "Model", "Chosen for", "Median", "Least", "Most"][skipped:],
        rows,
        text_columns=3 - skipped,
    )


def adjustment_methods(findings: Findings) -> Iterator[str]:
    manifest = findings.run.manifest
    records, kinds = learners(manifest), {record.kind for record in manifest.datasets.values()}
    source = "validation predictions from each split's training rows alone"
    calibrated = [name for name, record in records.items() if record.calibrate]
    if calibrated and kinds != {"regression"}:
        yield (
            f"The probabilities of {listed(calibrated)} were calibrated by Platt's sigmoid, fitted "
            f"to {source}."
        )
    for name, record in records.items():
        if record.threshold and "binary" in kinds:
            goal = sentences.threshold_rule(record.threshold, _metric_labels(findings))
            yield (
                f"The threshold of {name} was chosen for {goal}, on {source}."
                if goal
                else f"The threshold of {name} was fixed at {record.threshold['probability']:g}."
            )


def diagnostic_methods(findings: Findings) -> Iterator[str]:
    found = findings.diagnostics.tables
    if "errors" in found:
        yield (
            "Rates of error pool the held-out predictions, and have Wilson's intervals at an "
            "effective sample size that allows for groups, weights and repeats."
        )
    if "calibration" in found:
        yield (
            "The calibration slope and intercept come from logistic regressions on the predicted "
            "log odds (as an offset, for the intercept), with sandwich intervals. Decision curves "
            "follow Vickers and Elkin (2006)."
        )
    if "subgroups" in found:
        yield "A subgroup's score has a percentile bootstrap interval."
    if "importances" in found:
        yield "Importances come from permuting each column among held-out rows."
