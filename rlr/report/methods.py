"""A methods paragraph, written from what the run did."""

import math
from collections.abc import Iterator
from typing import Any

from rlr.analysis.comparison import Comparison
from rlr.analysis.findings import Findings
from rlr.report.wording import setting, settings
from rlr.results.manifest import Manifest, ModelRecord
from rlr.wording import counted, listed

_LONGEST_AXIS = 6


def run_methods(findings: Findings) -> str:
    manifest = findings.results.manifest
    models = [f"{name} ({_model(record)})" for name, record in manifest.models.items()]
    comparison = max(findings.comparisons.values(), key=lambda c: len(c.pairs))
    versions = manifest.versions
    sentences = [
        f"We evaluated {listed(models, most=len(models))} on "
        f"{counted(len(manifest.datasets), 'dataset')}.",
        *_splitting(manifest),
        *_preprocessing(manifest),
        *_tuning(findings),
        *_metrics(manifest),
        "Intervals and tests within a dataset use the corrected resampled t-test (Nadeau and "
        "Bengio, 2003).",
        *comparison_methods(comparison),
        f"The study ran on rlr {versions['rlr']} with scikit-learn {versions['scikit-learn']}.",
    ]
    return " ".join(sentences)


def comparison_methods(comparison: Comparison) -> Iterator[str]:
    rules = comparison.rules
    if comparison.friedman:
        yield (
            "Across datasets we compared mean ranks by the Friedman test in Iman and Davenport's "
            "form and by Nemenyi's critical difference (Demšar, 2006)."
        )
    if comparison.pairs:
        pairs = f"each model against {rules.control}" if rules.control else "all pairs of models"
        yield (
            f"We tested {pairs} by Wilcoxon's signed-rank test with Holm's correction at α = "
            f"{rules.alpha:g}, and by the Bayesian signed-rank test with a region of practical "
            f"equivalence of ±{rules.rope:g} (Benavoli et al., 2017)."
        )


def _model(record: ModelRecord) -> str:
    parts = [record.model.rpartition(".")[2], settings(record.params)]
    parts += [_axis(name, values) for name, values in record.grid.items()]
    if record.candidates < math.prod(map(len, record.grid.values())):
        parts.append(f"{record.candidates} grid points drawn at random")
    return "; ".join(filter(None, parts))


def _axis(name: str, values: list[Any]) -> str:
    if len(values) == 1:
        return f"{name}={setting(values[0])}"
    if len(values) > _LONGEST_AXIS and all(isinstance(value, int | float) for value in values):
        return (
            f"{len(values)} values of {name} from {setting(min(values))} to {setting(max(values))}"
        )
    return f"{name} in {{{', '.join(map(setting, values))}}}"


def _splitting(manifest: Manifest) -> Iterator[str]:
    cv, datasets = manifest.config["cv"], manifest.datasets
    official = [name for name, record in datasets.items() if record.official_splits]
    if len(official) < len(datasets):
        repeats = f", repeated {cv['repeats']} times" if cv["repeats"] > 1 else ""
        yield (
            "Scores are means over "
            f"{'stratified' if manifest.nested else 'shuffled, unstratified'} {cv['folds']}-fold "
            f"cross-validation{repeats} (seed {cv['seed']}), with the same splits for every model."
        )
    if official:
        yield f"On {listed(official)}, scores are means over the OpenML task's official splits."
    if grouped := [name for name, record in datasets.items() if record.grouped]:
        yield (
            f"On {listed(grouped)}, the rows of a group were never split between training and test."
        )


def _preprocessing(manifest: Manifest) -> Iterator[str]:
    records = manifest.datasets.values()
    steps = ["constant features were dropped"]
    if any(record.missing_cells for record in records):
        steps.insert(0, "missing numbers were replaced by the median")
    if any(record.categorical_features for record in records):
        steps.insert(-1, "categories were one-hot encoded")
    if manifest.nested:
        steps.insert(-1, "numeric features were standardised")
    else:
        yield "Numeric features were standardised over all rows, before splitting."
    yield f"Using each split's training rows only, {listed(steps)}."


def _tuning(findings: Findings) -> Iterator[str]:
    manifest = findings.results.manifest
    if all(record.candidates == 1 for record in manifest.models.values()):
        return
    goal = (
        f"for {findings.tuned_for.label}"
        if "select_by" in manifest.config
        else "for each metric separately"
    )
    if manifest.nested:
        yield (
            f"Parameters were chosen {goal} by an inner stratified "
            f"{manifest.config['cv']['inner_folds']}-fold cross-validation on the training rows, "
            "on all of which the model was then refitted."
        )
    else:
        yield (
            f"Parameters were chosen {goal} by their mean over the test folds, so the scores are "
            "optimistic."
        )


def _metrics(manifest: Manifest) -> Iterator[str]:
    formulas = {metric.name: metric.formula for metric in manifest.metrics}
    yield f"We report {listed(metric.label for metric in manifest.metrics)}."
    if formulas.get("auc", "auc") != "auc":
        yield "The hard-label AUC is computed from predicted labels, and equals balanced accuracy."
    averaged = [metric.label for metric in manifest.metrics if metric.formula in ("auc", "f1")]
    if averaged and any(len(record.classes) > 2 for record in manifest.datasets.values()):
        yield (
            f"With more than two classes, we macro-average {listed(averaged)} over one class "
            "against the rest."
        )
