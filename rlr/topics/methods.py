"""The methods paragraph: how the models were fitted and scored, then what each topic adds."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rlr.render.numbers import setting, settings
from rlr.results.manifest import Manifest, ModelRecord
from rlr.topics.shared.findings import Findings, is_multiclass
from rlr.topics.shared.topic import Topic
from rlr.topics.thresholds import adjustment_methods
from rlr.topics.tuning.grids import is_numeric
from rlr.wording import counted, listed

_LONGEST_AXIS = 6


@dataclass(frozen=True)
class Departures:
    """Where a protocol departs from nested cross-validation, in the words that replace its own."""

    folds: str = ""
    scaling: str = ""
    selection: str = ""
    metrics: str = ""


def methods_paragraph(findings: Findings, topics: Iterable[Topic], departures: Departures) -> str:
    manifest, versions = findings.manifest, findings.manifest.versions
    models = [f"{name} ({_model(findings, record)})" for name, record in findings.learners.items()]
    sentences = [
        f"We evaluated {listed(models, most=len(models))} on "
        f"{counted(len(manifest.datasets), 'dataset')}.",
        *_splitting(manifest, departures),
        *_preprocessing(manifest, departures),
        *_tuning(findings, departures),
        *adjustment_methods(findings),
        *_metrics(manifest),
        departures.metrics,
        *(sentence for topic in topics for sentence in topic.methods()),
        f"Some results come from earlier runs on the same splits ({listed(manifest.joined)})."
        * bool(manifest.joined),
        f"The study ran on rlr {versions['rlr']} with scikit-learn {versions['scikit-learn']}.",
    ]
    return " ".join(filter(None, sentences))


def _model(findings: Findings, record: ModelRecord) -> str:
    paths = [record.model if t.has_classes else record.regressor for t in findings.target_types]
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
        steps = record.preprocess
        parts.append("no preprocessing" if steps == "none" else f"preprocessing: {setting(steps)}")
    return "; ".join(filter(None, parts))


def _axis(name: str, values: list[Any]) -> str:
    if len(values) == 1:
        return f"{name}={setting(values[0])}"
    if len(values) > _LONGEST_AXIS and is_numeric(values):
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
        if record.splitting or record.official_splits:
            scheme = record.splitting or "the OpenML task's official splits"
        else:
            folds = departures.folds or (
                "stratified" if record.target_type.has_classes else "shuffled"
            )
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
        steps.insert(0, "missing numeric values were replaced by the median")
    if any(record.categorical_features for record in records):
        steps.insert(-1, "categories were one-hot encoded")
    if not departures.scaling:
        steps.insert(-1, "numeric features were standardised")
    yield departures.scaling
    unless = "" if all(usual) else ", except where a model's own preprocessing is named"
    yield f"Using each split's training rows only, {listed(steps)}{unless}."


def _tuning(findings: Findings, departures: Departures) -> Iterator[str]:
    manifest, config, records = findings.manifest, findings.config, findings.datasets.values()
    kinds = {record.target_type.has_classes for record in records if not record.inner_splitting}
    usual = (
        f"an inner {'stratified ' * all(kinds)}{config['cv']['inner_folds']}-fold cross-validation"
    )
    usual += " (stratified for classification)" * (len(kinds) > 1)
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
    if averaged and any(map(is_multiclass, manifest.datasets.values())):
        yield (
            f"With more than two classes, we macro-average {listed(averaged)} over one class "
            "against the rest."
        )
