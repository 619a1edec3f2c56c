"""A spec and the tables that it names to a study, checked before anything is fitted."""

import contextlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path

import pandas as pd

from rlr.config.datasets import SplitDataset, load_datasets
from rlr.config.metrics import as_entry
from rlr.config.problems import Origin, Place, Problem
from rlr.config.reading import StudyDraft, other_import_paths
from rlr.config.unsuitable_settings import (
    Learners,
    ensemble_without_members,
    uncovered,
    unsuitable_settings,
    unsuitable_thresholds,
)
from rlr.config.unused_settings import unused_settings
from rlr.core.fitting.estimators import import_paths, path_of
from rlr.core.metrics import Metric
from rlr.core.perturbation import Perturbation
from rlr.core.spec import PerturbSpec, Spec
from rlr.core.study import ENSEMBLE, Study
from rlr.data.dataset import Dataset
from rlr.data.target_types import TARGET_TYPES
from rlr.execution.definitions import Definition, definition_of, source_of
from rlr.execution.fingerprints import globals_of, versions
from rlr.execution.keys import Keys
from rlr.execution.user_code import UserCode
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.paper.printed import read_published
from rlr.results.evidence import SPLITTER, subject
from rlr.results.manifest import Manifest, ModelRecord, PrintedFigure, Provenance
from rlr.results.publishing.redaction import Redactor
from rlr.results.publishing.secrets import is_secret, leaves, secrets_in_source
from rlr.results.run import Run
from rlr.results.writing.describe import describe_datasets, describe_models, hardware, own_version
from rlr.results.writing.joinable import check_joinable


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckedStudy(Study):
    """A study that was built from a spec, with what it takes to run it and to store it."""

    # With its defaults filled in. The manifest has it too, less its objects and secrets.
    spec: Spec
    manifest: Manifest
    code: UserCode
    keys: Keys
    # By `subject`: the user's code behind each model, metric, splitter and dataset.
    definitions: dict[str, Definition]
    redactor: Redactor
    baselines: dict[str, Run]
    # Rows for folds.csv, from each table of published scores among the baselines.
    published_folds: list[pd.DataFrame]
    # Doubts about the spec, and where it was typed.
    warnings: list[Problem]
    origin: Origin
    source: Path | None


def build_study(draft: StudyDraft, is_new: bool = True) -> CheckedStudy:
    """A study that is set up again may be only a part of itself, so it is checked less."""
    with draft.code.importable():
        loaded = load_datasets(draft)
        study = _study(draft, loaded, is_new)
        if problems := list(unsuitable_settings(draft, study)):
            raise draft.origin.error(problems)
        with draft.origin.blaming("baselines"):
            published_folds = [scores.folds_for(study) for scores in draft.published_scores]
            models = _with_published(draft, own := describe_models(study))
        spec, keys = _filled_in(draft, study, list(models)), Keys(study, draft.code)
        definitions = dict(_definitions(spec, study, draft.code))
        redactor = _redactor(draft, spec, study, list(definitions.values()))
        redactor = replace(redactor, is_from_python=is_new and not draft.origin.file)
        config = Path(draft.origin.file).name
        provenance = Provenance(spec=redactor.spec(spec), learners=_cells(study), config=config)
        manifest = Manifest(
            name=study.name,
            provenance=[provenance],
            datasets=describe_datasets(
                study, spec, {name: found[2] for name, found in loaded.items()}
            ),
            models=models,
            own=list(own) if published_folds else [],
            published=_published(draft, study, list(models)),
            versions={"rlr": own_version(), **versions(keys.libraries)},
            hardware=hardware(),
            metrics=_reported_metrics(draft, study.datasets),
            tuning_metrics=study.metrics,
        )
        warnings = [*_warnings_of_models(draft, study), *unused_settings(draft, study)]
    for name, run in draft.baselines.items():
        with draft.origin.blaming("baselines"):
            _check_baseline(draft, manifest, name, run)
    return CheckedStudy(
        **{field.name: getattr(study, field.name) for field in fields(Study)},
        spec=spec,
        manifest=manifest,
        code=draft.code,
        keys=keys,
        definitions=definitions,
        redactor=redactor,
        baselines=draft.baselines,
        published_folds=published_folds,
        warnings=warnings,
        origin=draft.origin,
        source=draft.source,
    )


def _study(draft: StudyDraft, loaded: dict[str, SplitDataset], is_new: bool) -> Study:
    spec = draft.spec
    datasets = [dataset for dataset, _, _ in loaded.values()]
    kinds = [kind for kind in TARGET_TYPES if any(dataset.kind == kind for dataset in datasets)]
    problems: list[Problem] = []
    learners = _learners(draft, kinds, problems)
    if not spec.models:
        _drop_unsuited_defaults(draft, learners, datasets)
    if is_new:
        problems += [*uncovered(draft, datasets, learners), *unsuitable_thresholds(draft, learners)]
        problems += ensemble_without_members(draft, datasets)
    if problems:
        raise draft.origin.error(problems)
    reported = _reported_metrics(draft, datasets)
    tuned = {kind: m for kind, m in draft.choosers["select_by"].items() if kind in kinds}
    # `select_by` ranks too if it is given by kind.
    given = (tuned if isinstance(spec.select_by, dict) else {}) | draft.choosers["rank_by"]
    ranked = {k: given.get(k) or next(m for m in reported if m.applies_to(k)) for k in kinds}
    return Study(
        str(spec.name),
        datasets,
        {name: splits for name, (_, splits, _) in loaded.items()},
        learners,
        draft.resampling,
        tuple(dict.fromkeys([*reported, *tuned.values(), *ranked.values()])),
        {kind: metric.name for kind, metric in tuned.items()},
        {kind: metric.name for kind, metric in ranked.items()},
        tuple(dict.fromkeys(spec.regimes)),
        spec.bagging,
        spec.optimism,
        spec.sizes,
        spec.diagnose,
        spec.interval,
        draft.ensemble,
        _perturbations(spec.perturb),
    )


def _perturbations(perturb: PerturbSpec | None) -> tuple[Perturbation, ...]:
    return tuple(
        Perturbation(kind, level)
        for kind, given in perturb or ()
        for level in ([1.0] * given if isinstance(given, bool) else sorted(set(given)))
    )


def _reported_metrics(draft: StudyDraft, datasets: Sequence[Dataset]) -> tuple[Metric, ...]:
    return tuple(m for m in draft.metrics if any(m.applies_to(data.kind) for data in datasets))


def _learners(draft: StudyDraft, kinds: list[str], problems: list[Problem]) -> Learners:
    """Pick each model's classifier or regressor for each kind of dataset."""
    learners: Learners = {}
    for name, variants in draft.models.items():
        for kind, variant in product(kinds, variants):
            if TARGET_TYPES[kind].estimator in variant.roles:
                learners.setdefault(name, {})[kind] = variant.learner
                problems += variant.problems
        if name not in learners and draft.spec.models:
            other = next(t for t in TARGET_TYPES.values() if t.estimator in variants[0].roles)
            message = (
                f"this is a {other.estimator}, and every target was read as "
                f"{TARGET_TYPES[kinds[0]].noun}. Name another model, or set the dataset's "
                f'"task" to {other.task}.'
            )
            problems.append(Problem(("models", name, "model"), message))
    return learners


def _drop_unsuited_defaults(draft: StudyDraft, learners: Learners, data: list[Dataset]) -> None:
    def drop(is_unsuited: Callable[[str], bool], sentence: str) -> None:
        if names := list(filter(is_unsuited, learners)):
            print(sentence.format(listed(names)), file=sys.stderr)
        for name in names:
            del learners[name]

    spec, most = draft.spec, draft.defaults.quadratic_rows
    if max(len(dataset.y) for dataset in data) > most:
        named = (spec.anchor, spec.control, *spec.contenders, *spec.show)
        drop(
            lambda name: name in draft.defaults.quadratic and name not in named,
            f"Above {most:,} rows the default models leave out {{}}, whose cost grows with the "
            'square of the rows. A config\'s "models" can name them.',
        )
    if any(dataset.weights is not None or dataset.exposure is not None for dataset in data):
        drop(
            lambda name: not all(each.capabilities.weights for each in learners[name].values()),
            "The default models leave out {}, which cannot use weights.",
        )


def _warnings_of_models(draft: StudyDraft, study: Study) -> Iterator[Problem]:
    # An alias's classifier and regressor have the same warnings, so the first in use will do.
    for name, by_kind in study.learners.items():
        yield from next(v.warnings for v in draft.models[name] if v.learner in by_kind.values())


def _with_published(draft: StudyDraft, models: dict[str, ModelRecord]) -> dict[str, ModelRecord]:
    for scores in draft.published_scores:
        records = scores.records()
        taken = {*models, *(record.learner for record in models.values())}
        for name, record in records.items():
            for clash in taken & {name, record.learner}:
                raise InputError(f'{scores.source} has a model named "{clash}" too. Rename yours.')
        models = models | records
    return models


def _check_baseline(draft: StudyDraft, manifest: Manifest, name: str, run: Run) -> None:
    check_joinable(manifest, "this study", run.manifest, name)
    if not set(manifest.datasets) & set(run.manifest.datasets):
        raise InputError(
            f'{name} has none of these datasets. Use its names, or leave out "datasets".'
        )
    for clash in {record.learner for record in run.manifest.models.values()} & set(draft.models):
        raise InputError(f'{name} has a model named "{clash}" too. Rename yours.')


def _filled_in(draft: StudyDraft, study: Study, models: list[str]) -> Spec:
    """Spell out the models and metrics, and name each model as the report's tables do."""
    known = models + [name for run in draft.baselines.values() for name in run.manifest.models]

    def column(name: str, key: str) -> str:
        """With regimes, a model's bare name stands for its tuned one, or else its last."""
        if name in known:
            return name
        if name not in study.learners:
            message = f'the study has no "{name}". It has: {", ".join(known)}.'
            raise draft.origin.error([Problem((key,), message)])
        return study.columns(name)[study.leading_regime(name)]

    values = draft.spec.to_values()
    metrics = [m.name for m in _reported_metrics(draft, study.datasets) if m.name != "auc_scores"]
    values["metrics"] = list(map(as_entry, values.get("metrics", metrics)))
    if "models" not in values:
        values["models"] = {name: draft.defaults.entries[name] for name in study.learners}
    for key in values.keys() & {"contenders", "show"}:
        values[key] = [column(name, key) for name in values[key]]
    for key in values.keys() & {"anchor", "control"}:
        values[key] = column(values[key], key)
    for key, by_kind in draft.choosers.items():
        if isinstance(values.get(key), str):
            values[key] = next(iter(by_kind.values())).name
    return Spec.model_validate(values)


def _cells(study: Study) -> dict[str, list[str]]:
    return {
        dataset.name: [name for name, by_kind in study.learners.items() if dataset.kind in by_kind]
        + [ENSEMBLE] * bool(study.ensemble)
        for dataset in study.datasets
    }


def _definitions(spec: Spec, study: Study, code: UserCode) -> Iterator[tuple[str, Definition]]:
    values = spec.to_values()
    for name, by_kind in study.learners.items():
        paths = import_paths(list(by_kind.values()))
        yield subject("model", name), definition_of(values["models"][name], paths, code)
    for entry in (entry for entry in values["metrics"] if isinstance(entry, dict)):
        paths = other_import_paths({"metrics": entry})
        yield subject("metric", entry["name"]), definition_of(entry, paths, code)
    for entry in values["datasets"]:
        if "call" in entry and not isinstance(entry["call"], Dataset):
            paths = other_import_paths({"datasets": entry})
            name = entry.get("name") or path_of(entry["call"])
            yield subject("dataset", name), definition_of(entry["call"], paths, code)
    splitters = [s for s in (spec.cv.outer, spec.cv.inner) if hasattr(s, "get_n_splits")]
    yield SPLITTER, definition_of(splitters, other_import_paths({"cv": values["cv"]}), code)


def _redactor(draft: StudyDraft, spec: Spec, study: Study, code: list[Definition]) -> Redactor:
    """Gather the secrets in variables, the user's files, a notebook's globals and the spec."""
    sources = {module.source for found in code for module in found.modules.values()}
    secrets = draft.variables.secrets.union(*map(secrets_in_source, {*sources, source_of(code)}))
    for function in (value for found in code for value in found.unimportable):
        used = leaves(globals_of(function)) if inspect.isfunction(function) else ()
        secrets |= {value for at, value in used if isinstance(value, str) and is_secret(at, value)}
    names: dict[Place, str] = {}
    for at, entry in enumerate(spec.datasets):
        with contextlib.suppress(TypeError, ValueError):  # It is no function, or has no signature.
            call = pkgutil.resolve_name(entry.call) if isinstance(entry.call, str) else entry.call
            arguments = enumerate(inspect.signature(call).parameters)
            names |= {("datasets", at, "args", position): name for position, name in arguments}
    redactor = Redactor(Path(draft.code.folder), draft.variables.templates, secrets, study.datasets)
    return redactor.knowing(spec, names)


def _published(draft: StudyDraft, study: Study, models: list[str]) -> list[PrintedFigure]:
    if draft.spec.published is None:
        return []
    path = Path(draft.code.folder, draft.spec.published)
    with draft.origin.blaming("published"):
        return read_published(path, list(study.splits), models, study.metrics)
