"""A config file, or the same values from Python, validated before any data is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rlr.config import tabarena
from rlr.config.baselines import Baselines
from rlr.config.entries import threshold_rule, unchecked_learners
from rlr.config.metrics import read_metric
from rlr.config.models import CheckedLearner, check_entry, threshold_fault
from rlr.config.parameters import nested_problems
from rlr.config.problems import Origin, Place, Problem, explain
from rlr.config.variables import Variables
from rlr.config.yaml import parse
from rlr.core.choosing.selection import REGIMES
from rlr.core.fitting.estimators import build, import_paths, is_description
from rlr.core.learner import Learner
from rlr.core.metrics import Metric
from rlr.core.resampling import Resampling
from rlr.core.spec import CrossValidation, Spec
from rlr.core.study import ENSEMBLE
from rlr.data.spec import SOURCES
from rlr.data.target_types import TARGET_TYPES
from rlr.execution.user_code import UserCode, collect
from rlr.learners.aliases import DEFAULT_MODELS, DefaultModels
from rlr.messages.errors import InputError, did_you_mean
from rlr.paper.protocol import NEEDS_INNER_FOLDS, paper_metrics, paper_resampling
from rlr.results.published import PublishedScores
from rlr.results.run import Run
from rlr.system.bundled import bundled
from rlr.system.files import user_path

# Splitters that are tied to the whole table's rows, or too costly to repeat inside each fold.
_OUTER_ONLY = ("PredefinedSplit", "LeaveOneOut", "LeavePOut")


@dataclass(frozen=True, eq=False)
class StudyDraft:
    """A spec with its learners, metrics and splitters built, before any table is read."""

    spec: Spec
    # Each model's classifier and regressor.
    models: dict[str, list[CheckedLearner]]
    resampling: Resampling
    metrics: list[Metric]
    # For "select_by" and "rank_by": the metric that each kind of dataset goes by.
    choosers: dict[str, dict[str, Metric]]
    baselines: dict[str, Run]
    published_scores: list[PublishedScores]
    # Paths in the spec are relative to its folder.
    code: UserCode
    origin: Origin
    variables: Variables
    # The keys that came from its first baseline, and not from the user.
    inherited: frozenset[str]
    # The config or data file that it came from, if any.
    source: Path | None = None
    # It has no model, only the ensemble's calibration and threshold.
    ensemble: Learner | None = None
    # What stands in where the spec names no models.
    defaults: DefaultModels = DEFAULT_MODELS


def read_config(config: str | PathLike[str]) -> StudyDraft:
    """Read a config file, or a bundled study by name."""
    path = _locate(user_path(config))
    values, origin, problems = parse(path)
    if not isinstance(values, dict):
        raise InputError(
            f'{path}: a config is a mapping with the key "datasets". `rlr init` writes one.'
        )
    return replace(draft_study(values, path.stem, path.parent, origin, problems), source=path)


def draft_study(
    values: dict[str, Any],
    name: str,
    folder: Path,
    origin: Origin,
    known: Sequence[Problem] = (),
    code: UserCode | None = None,
    defaults: DefaultModels = DEFAULT_MODELS,
) -> StudyDraft:
    """Validate a config's values, and raise one error that lists every problem."""
    variables, baselines = Variables(), Baselines()
    values = variables.expanded(values)
    with origin.blaming("baselines"):
        for given in as_list(values.get("baselines")):
            if isinstance(given, str) and not variables.problems:
                baselines.add(given, folder)
    inherited = {key: value for key, value in baselines.settings.items() if key not in values}
    values = baselines.completed(values | variables.expanded(inherited))
    if variables.problems:
        raise origin.error([*known, *variables.problems])
    problems, spec = list(known), None
    try:
        spec = _sized_for_budget(baselines.splitting_alike(Spec.model_validate(values)))
    except ValidationError as error:
        problems += explain(error)

    entries = defaults.entries if values.get("models") is None else values["models"]
    entries = entries if isinstance(entries, dict) else {}
    learners = {key: unchecked_learners(entry) for key, entry in entries.items()}
    paths = [*import_paths(list(learners.values())), *other_import_paths(values)]
    code = code or collect(folder, paths)
    with code.importable():
        models = {key: check_entry(key, entries[key], learners[key]) for key in entries}
        for variants in models.values():
            # If only the classifier or the regressor is at fault, the data decide if that matters.
            if variants and all(variant.problems for variant in variants):
                problems += variants[0].problems
        metrics = _metrics(values.get("metrics"), problems)
        choosers = {
            key: _choosers(key, spec, metrics, problems) for key in ("select_by", "rank_by") if spec
        }
        resampling = _resampling(spec.cv, problems) if spec else None
    problems += _source_problems(values.get("datasets"))
    with origin.blaming("baselines"):
        baselines.read_tables([*metrics, *choosers.get("rank_by", {}).values()])
    names = [*entries, *[ENSEMBLE] * bool(values.get("ensemble")), *baselines.models]
    problems += _reference_problems(values, names)
    if spec is None or resampling is None:
        raise origin.error(problems)
    ensemble = _ensemble(spec, entries, problems)
    if spec.cv.inner is not None:
        problems += _sized_bags(spec)
    if baselines.has_tabarena:
        problems += tabarena.departures(spec, metrics, choosers["rank_by"])
    if spec.protocol == "paper":
        problems += _paper_problems(spec)
        resampling, metrics = paper_resampling(resampling), paper_metrics(metrics)
        choosers = {
            key: {kind: paper_metrics([metric])[0] for kind, metric in by_kind.items()}
            for key, by_kind in choosers.items()
        }
    if problems:
        raise origin.error(problems)
    return StudyDraft(
        spec.model_copy(update={"name": spec.name or name[:200]}),
        models,
        resampling,
        metrics,
        choosers,
        baselines.runs,
        baselines.published,
        code,
        origin,
        variables,
        frozenset(inherited),
        ensemble=ensemble,
        defaults=defaults,
    )


def _sized_for_budget(spec: Spec) -> Spec:
    """Let a budget size the splits, where rlr knows the models' cost and the user chose no folds.

    It is stored under `cv`, so that any part of the study gets the same splits when run again.
    """
    has_folds = spec.cv.model_fields_set & {"folds", "repeats", "outer"}
    if not spec.budget or spec.models or has_folds or spec.protocol == "paper":
        return spec
    cv = spec.cv.model_copy(update={"sized_for": spec.budget / len(spec.datasets)})
    return spec.model_copy(update={"cv": cv})


def _ensemble(spec: Spec, entries: dict[str, Any], problems: list[Problem]) -> Learner | None:
    if (given := spec.ensemble) is None:
        return None
    if ENSEMBLE in entries:
        problems.append(Problem(("models", ENSEMBLE), '"ensemble" takes this name. Rename it.'))
    if (threshold := threshold_rule(given.threshold)) and (fault := threshold_fault(threshold)):
        problems.append(Problem(("ensemble", "threshold"), fault))
    # Like a bag, it predicts the test rows with models that it has already.
    return Learner("ensemble", bagging=True, calibrate=given.calibrate, threshold=threshold)


def _sized_bags(spec: Spec) -> Iterator[Problem]:
    for name, entry in (spec.models or {}).items():
        if not isinstance(entry.bagging, bool | None):
            yield Problem(("models", name, "bagging"), '"cv.inner" makes the bag. Write true.')


def as_list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _metrics(entries: Any, problems: list[Problem]) -> list[Metric]:
    defaults = [name for target in TARGET_TYPES.values() for name in target.default_metrics]
    metrics: dict[str, Metric] = {}
    for position, entry in enumerate(defaults if entries is None else as_list(entries)):
        if metric := read_metric(entry, place := ("metrics", position), problems):
            if metric.name.lower() in metrics and not isinstance(entry, str):
                message = f'two metrics are named "{metric.name}". Rename one.'
                problems.append(Problem(place, message))
            metrics.setdefault(metric.name.lower(), metric)
    return list(metrics.values())


def _choosers(
    key: str, spec: Spec, metrics: list[Metric], problems: list[Problem]
) -> dict[str, Metric]:
    """Read `select_by` or `rank_by`. A single name is for every kind that it applies to."""
    given, found = getattr(spec, key), {}
    is_by_kind = isinstance(given, dict)
    by_kind = given if is_by_kind else dict.fromkeys(TARGET_TYPES if given else (), given)
    for kind, name in by_kind.items():
        place = (key, kind) if is_by_kind else (key,)
        if kind not in TARGET_TYPES:
            hint = did_you_mean(kind, TARGET_TYPES) or f" Use: {', '.join(TARGET_TYPES)}."
            problems.append(Problem(place, f"unknown kind of dataset.{hint}"))
        elif (metric := read_metric(name, place, problems, metrics)) and metric.applies_to(kind):
            found[kind] = metric
        elif metric and is_by_kind:
            message = f"{name} does not apply to this kind of dataset. Name another."
            problems.append(Problem(place, message))
    return found


def _resampling(cv: CrossValidation, problems: list[Problem]) -> Resampling:
    outer, inner = (_splitter(key, getattr(cv, key), problems) for key in ("outer", "inner"))
    can_be_inner = hasattr(outer, "split") and type(outer).__name__ not in _OUTER_ONLY
    if inner is None and can_be_inner and "inner_folds" not in cv.model_fields_set:
        inner = outer
    return Resampling(**dict(cv, outer=outer, inner=inner))


def _splitter(key: str, given: Any, problems: list[Problem]) -> Any:
    """Return a splitter or, for the outer loop, maybe a list of (train, test) rows."""
    given = {"model": given} if isinstance(given, str) else given
    problems += (faults := list(nested_problems(given, ("cv", key))))
    splitter = None if faults else build(given) if is_description(given) else given
    if splitter is None or hasattr(splitter, "split"):
        return splitter
    if key == "outer" and hasattr(splitter, "__iter__") and not isinstance(splitter, dict):
        return list(splitter)
    message = "must be a splitter, as in {model: sklearn.model_selection.TimeSeriesSplit}."
    problems.append(Problem(("cv", key), message))
    return None


def other_import_paths(values: dict[str, Any]) -> Iterator[str]:
    """Yield the import paths of a config's splitters, metrics and datasets."""
    cv = values.get("cv")
    splitters = [cv.get("outer"), cv.get("inner")] if isinstance(cv, dict) else []
    yield from import_paths([cv, *({"model": s} if isinstance(s, str) else s for s in splitters)])
    for key in ("metrics", "datasets"):
        for entry in as_list(values.get(key)):
            if isinstance(entry, dict) and isinstance(entry.get("call"), str):
                yield entry["call"]


def _paper_problems(spec: Spec) -> Iterator[Problem]:
    owners: list[tuple[Place, Any]] = [((), spec)]
    owners += [(("models", name), entry) for name, entry in (spec.models or {}).items()]
    for place, owner in owners:
        for key in NEEDS_INNER_FOLDS:
            if getattr(owner, key, None) not in (None, False, (), "random", "grid"):
                message = "this protocol already picks on the test folds. Use protocol: nested."
                yield Problem((*place, key), message)


def _locate(path: Path) -> Path:
    studies = {file.stem: file for file in sorted(bundled("configs").glob("*.yaml"))}
    if path.is_file():
        return path
    if str(path) in studies:
        return studies[str(path)]
    nearby = [str(file) for file in path.parent.glob("*.y*ml")]
    hint = did_you_mean(path, [*studies, *nearby])
    raise InputError(
        f"{path}: no such config file.{hint} The bundled studies are: {', '.join(studies)}."
    )


def _source_problems(datasets: Any) -> Iterator[Problem]:
    for position, entry in enumerate(datasets if isinstance(datasets, list) else []):
        if isinstance(entry, dict) and sum(entry.get(key) is not None for key in SOURCES) != 1:
            yield Problem(("datasets", position), f"give exactly one of: {', '.join(SOURCES)}.")


def _reference_problems(values: dict[str, Any], models: list[str]) -> Iterator[Problem]:
    known = [*models, *(f"{model} ({regime})" for model in models for regime in REGIMES)]
    for key in ("anchor", "control", "contenders", "show"):
        for name in as_list(values.get(key)):
            if isinstance(name, str) and name not in known:
                hint = did_you_mean(name, models) or f" The models are: {', '.join(models)}."
                yield Problem((key,), f'no model is named "{name}".{hint}')
