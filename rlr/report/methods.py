"""A methods paragraph, written from what the run did."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rlr.analysis.comparison import Comparison
from rlr.analysis.elo import RESAMPLES
from rlr.analysis.findings import Findings
from rlr.analysis.paired import MOST_EXACT
from rlr.analysis.tuning import learners
from rlr.report.diagnostics.sections import adjustment_methods, diagnostic_methods
from rlr.report.diagnostics.within import within_methods
from rlr.report.wording import setting, settings
from rlr.results.manifest import Manifest, ModelRecord
from rlr.wording import counted, listed

_LONGEST_AXIS = 6


@dataclass(frozen=True)
class Departures:
    """Where a protocol departs from nested cross-validation, in the words that replace its own."""

    folds: str = ""
    scaling: str = ""
    selection: str = ""
    metrics: str = ""


def run_methods(findings: Findings, departures: Departures) -> str:
    manifest = findings.run.manifest
    kinds = {record.kind == "regression" for record in manifest.datasets.values()}
    models = [f"{name} ({_model(record, kinds)})" for name, record in learners(manifest).items()]
    board = findings.leaderboards[0]
    comparisons = [board.comparison, *findings.comparisons.values()]
    versions = manifest.versions
    sentences = [
        f"We evaluated {listed(models, most=len(models))} on "
        f"{counted(len(manifest.datasets), 'dataset')}.",
        *_splitting(manifest, departures),
        *_preprocessing(manifest, departures),
        *_tuning(manifest, findings, departures),
        *adjustment_methods(findings),
        *_metrics(manifest),
        departures.metrics,
        *within_methods(manifest),
        *diagnostic_methods(findings),
        *comparison_methods(max(comparisons, key=lambda c: len(c.pairs))),
        "Across datasets, scores in the target's units, and errors under different metrics, were "
        "compared by their difference as a share of the larger one."
        * any(c.metric.in_target_units and bool(c.pairs) for c in comparisons),
        f"Some results come from earlier runs on the same splits ({listed(manifest.joined)})."
        * bool(manifest.joined),
        f"The study ran on rlr {versions['rlr']} with scikit-learn {versions['scikit-learn']}.",
    ]
    return " ".join(filter(None, sentences))


def comparison_methods(comparison: Comparison) -> Iterator[str]:
    rules = comparison.rules
    if comparison.friedman:
        yield (
            "Across datasets we compared mean ranks by the Friedman test in Iman and Davenport's "
            "form and by Nemenyi's critical difference (Demšar, 2006). Elo ratings are a "
            "Bradley-Terry fit to every pair of models on every dataset, with intervals from "
            f"{RESAMPLES:,} resamples of the datasets."
        )
    if comparison.pairs:
        pairs = f"each model against {rules.control}" if rules.control else "all pairs of models"
        exact = (
            "exact"
            if len(comparison.scores) <= MOST_EXACT
            else f"by the normal approximation above {MOST_EXACT} datasets"
        )
        yield (
            f"We tested {pairs} by Wilcoxon's signed-rank test ({exact}) with Holm's correction at "
            f"α = {rules.alpha:g}, and by the Bayesian signed-rank test with a region of practical "
            f"equivalence of ±{rules.rope:g} (Benavoli et al., 2017)."
        )


def _model(record: ModelRecord, kinds: set[bool]) -> str:
    paths = [record.regressor if is_number else record.model for is_number in sorted(kinds)]
    classes = dict.fromkeys(path.rpartition(".")[2] for path in paths if path)
    parts = [" or ".join(classes), settings(record.params)]
    parts += [_axis(name, values) for name, values in record.grid.items()]
    parts += [_range(name, values) for name, values in record.space.items()]
    if record.search != "grid":
        how = "by TPE" if record.search == "tpe" else "at random"
        parts.append(f"{counted(record.candidates, 'trial')}: the default, then drawn {how}")
    elif record.candidates < math.prod(map(len, record.grid.values())):
        parts.append(f"{counted(record.candidates, 'grid point')} drawn at random")
    if record.budget:
        parts.append(f"at most {record.budget:g} s for a search")
    if record.stops_early:
        parts.append("stopped early on validation rows")
    if record.preprocess != "default":
        own = record.preprocess
        parts.append("no preprocessing" if own == "none" else f"preprocessing: {setting(own)}")
    return "; ".join(filter(None, parts))


def _axis(name: str, values: list[Any]) -> str:
    if len(values) == 1:
        return f"{name}={setting(values[0])}"
    if len(values) > _LONGEST_AXIS and all(type(value) in (int, float) for value in values):
        return (
            f"{len(values)} values of {name} from {setting(min(values))} to {setting(max(values))}"
        )
    return f"{name} in {{{', '.join(map(setting, values))}}}"


def _range(name: str, values: Any) -> str:
    if isinstance(values, list):
        return _axis(name, values)
    [(scale, (low, high))] = values.items()
    return f"{name} from {setting(low)} to {setting(high)}{' on a log scale' * ('log' in scale)}"


def _splitting(manifest: Manifest, departures: Departures) -> Iterator[str]:
    cv, datasets = manifest.config["cv"], manifest.datasets
    schemes: dict[str, list[str]] = {}
    for name, record in datasets.items():
        if record.official_splits:
            scheme = "the OpenML task's official splits"
        elif record.splitting:
            scheme = record.splitting
        else:
            folds = departures.folds or ("stratified" if record.classes else "shuffled")
            repeats = f", repeated {cv['repeats']} times" * (cv["repeats"] > 1)
            scheme = f"{folds} {cv['folds']}-fold cross-validation{repeats} (seed {cv['seed']})"
        schemes.setdefault(scheme, []).append(name)
    for scheme, names in schemes.items():
        opening = "Scores" if len(schemes) == 1 else f"On {listed(names)}, scores"
        source = "from" if datasets[names[0]].test_file else "means over"
        yield f"{opening} are {source} {scheme}."
    yield "Every model had the same splits."
    if cv.get("vary_seeds"):
        yield "The models' seeds varied with the repeat and the fold."
    if grouped := [name for name, record in datasets.items() if record.grouped]:
        yield (
            f"On {listed(grouped)}, the rows of a group were never split between training and test."
        )
    if weighted := [name for name, record in datasets.items() if record.weighted]:
        yield f"On {listed(weighted)}, the rows were weighted."


def _preprocessing(manifest: Manifest, departures: Departures) -> Iterator[str]:
    usual = [record.preprocess == "default" for record in manifest.models.values()]
    if not any(usual):
        return
    records = manifest.datasets.values()
    steps = ["constant features were dropped"]
    if any(record.missing_cells for record in records):
        steps.insert(0, "missing numbers were replaced by the median")
    if any(record.categorical_features for record in records):
        steps.insert(-1, "categories were one-hot encoded")
    if not departures.scaling:
        steps.insert(-1, "numeric features were standardised")
    yield departures.scaling
    unless = "" if all(usual) else ", except where a model's own preprocessing is named"
    yield f"Using each split's training rows only, {listed(steps)}{unless}."


def _tuning(manifest: Manifest, findings: Findings, departures: Departures) -> Iterator[str]:
    config, records = manifest.config, manifest.datasets.values()
    kinds = {bool(record.classes) for record in records if not record.inner_splitting}
    usual = (
        f"an inner {'stratified ' * all(kinds)}{config['cv']['inner_folds']}-fold cross-validation"
    )
    usual += " (stratified for classes)" * (len(kinds) > 1)
    inner = listed(dict.fromkeys(r.inner_splitting or usual for r in records), conjunction="or")
    is_bagged = bool(config.get("bagging"))
    if any(record.candidates > 1 for record in manifest.models.values()):
        goals = dict.fromkeys(
            findings.metrics[record.tuned_by].label if record.tuned_by else "each metric separately"
            for record in records
        )
        refit = "" if is_bagged else ", on all of which the model was then refitted"
        how = departures.selection or f"by {inner} on the training rows{refit}"
        yield f"Parameters were chosen for {listed(goals, conjunction='or')} {how}."
    if is_bagged:
        yield f"A test prediction is the mean of the models fitted in {inner}, with no refit."
    meanings = {
        "default": "the first candidate",
        "tuned": "the best on the validation rows",
        "ensembled": "a greedy ensemble of the candidates, weighted on the validation rows",
    }
    used = {record.regime for record in manifest.models.values()}
    if regimes := [f'"{name}" is {meaning}' for name, meaning in meanings.items() if name in used]:
        yield f"Of a learner's regimes, {listed(regimes)}."


def _metrics(manifest: Manifest) -> Iterator[str]:
    yield f"We report {listed(metric.label for metric in manifest.metrics)}."
    averaged = [metric.label for metric in manifest.metrics if metric.formula in ("auc", "f1")]
    if averaged and any(len(record.classes) > 2 for record in manifest.datasets.values()):
        yield (
            f"With more than two classes, we macro-average {listed(averaged)} over one class "
            "against the rest."
        )
