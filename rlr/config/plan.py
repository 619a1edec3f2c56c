"""A config and the data that it names to a study, checked before anything is fitted."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from rlr.config.datasets import Loaded, load_datasets
from rlr.config.problems import Origin, Problem
from rlr.config.reading import Config, make_config
from rlr.config.stored import entry_of, home_of, settings_of
from rlr.config.unsuitable_settings import (
    Learners,
    ensemble_without_members,
    uncovered,
    unfit_settings,
    unfit_thresholds,
)
from rlr.config.unused_settings import idle_settings
from rlr.core.fitting.estimators import plain
from rlr.core.metrics import Metric
from rlr.core.study import ENSEMBLE, Study
from rlr.data.dataset import IN_MEMORY, Dataset
from rlr.data.target_types import TARGET_TYPES
from rlr.execution.fingerprints import versions
from rlr.execution.keys import Keys
from rlr.learners.aliases import DefaultModels
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.paper.printed import read_published
from rlr.results.manifest import Manifest, ModelRecord, PrintedFigure
from rlr.results.run import Run
from rlr.results.tags import with_aliases
from rlr.results.writing.describe import describe_dataset, describe_models, hardware, own_version
from rlr.results.writing.joinable import check_joinable, with_splits

# What a run stores in place of a list of (train, test) rows.
_GIVEN_FOLDS = "given folds"


@dataclass(frozen=True, eq=False)
class Plan:
    config: Config
    study: Study
    keys: Keys
    manifest: Manifest
    # By learner: doubts about its entry, which are also stored with its tasks.
    warnings: dict[str, list[Problem]]
    idle_settings: list[Problem]
    # Rows for folds.csv, from each table of published scores among the baselines.
    published_folds: list[pd.DataFrame]

    @cached_property
    def task_count(self) -> int:
        """How many tasks fit something, which an ensemble's do not."""
        return sum(1 for _ in self.study.tasks())

    def described_warnings(self) -> list[str]:
        problems = chain(*self.warnings.values(), self.idle_settings)
        return [f"warning: {self.config.origin.describe(problem)}" for problem in problems]


def plan_again(run: Run, dataset: str, learner: str) -> Plan:
    """Set up one dataset and model of a stored run, from where that run found them."""
    manifest = run.manifest.as_run_for(dataset, learner)
    remedy = "given from Python. Pass what rlr.benchmark returned to rlr.fit."
    if manifest.datasets[dataset].source == IN_MEMORY:
        raise InputError(f'{run.folder}: "{dataset}" was {remedy}')
    if _GIVEN_FOLDS in manifest.config["cv"].values():
        raise InputError(f"{run.folder}: its folds were {remedy}")
    values = settings_of(manifest, dataset)
    learners = [learner]
    if learner == ENSEMBLE and run.manifest.models[learner].is_ensemble:
        values["ensemble"], learners = manifest.config["ensemble"], run.ensemble_members(dataset)
    values["models"] = {name: entry_of(manifest, name, dataset) for name in learners}
    try:
        config = make_config(values, manifest.name, home_of(manifest), Origin())
        plan = make_plan(config, is_whole_study=False)
    except InputError as error:
        raise InputError(f"{run.folder}: its study cannot be set up again.\n{error}") from None
    found = plan.manifest.datasets.get(dataset)
    if found is None or found.sha256 != manifest.datasets[dataset].sha256:
        raise InputError(
            f'{run.folder}: the data of "{dataset}" have changed since the study, so its scores no '
            "longer describe them. Run the study again."
        )
    return plan


def make_plan(config: Config, is_whole_study: bool = True) -> Plan:
    """A part of a study may have settings for datasets that it lacks, so it is checked less."""
    with config.code.importable():
        loaded = load_datasets(config)
        study = _study(config, loaded, is_whole_study)
        if problems := list(unfit_settings(config, study)):
            raise config.origin.error(problems)
        idle = idle_settings(config, study)
        keys, models = Keys(study, config.code), describe_models(study)
        with config.origin.blaming("baselines"):
            published_folds = [scores.folds_for(study) for scores in config.published_scores]
            own, models = list(models), _with_published(config, models)
        manifest = Manifest(
            name=study.name,
            config=_stored_settings(config, study, list(models))
            | ({"own": own} if published_folds else {}),
            datasets={
                name: describe_dataset(study, dataset, warnings)
                for name, (dataset, _, warnings) in loaded.items()
            },
            models=models,
            published=_published(config, study, list(models)),
            versions={"rlr": own_version(), **versions(keys.libraries)},
            hardware=hardware(),
            metrics=_reported_metrics(config, study.datasets),
            tuning_metrics=study.metrics,
            home=config.code.folder,
            recipe=with_aliases(config.recipe),
        )
    for name, run in config.baselines.items():
        with config.origin.blaming("baselines"):
            _check_baseline(config, manifest, name, run)
    # An alias's classifier and regressor have the same warnings, so the first in use will do.
    warnings = {
        name: next(v.warnings for v in config.models[name] if v.learner in by_kind.values())
        for name, by_kind in study.learners.items()
    }
    return Plan(config, study, keys, manifest, warnings, idle, published_folds)


def _study(config: Config, loaded: dict[str, Loaded], is_whole_study: bool) -> Study:
    settings = config.settings
    datasets = [dataset for dataset, _, _ in loaded.values()]
    kinds = [kind for kind in TARGET_TYPES if any(dataset.kind == kind for dataset in datasets)]
    problems: list[Problem] = []
    learners = _learners(config, kinds, problems)
    if not settings.models and max(len(d.y) for d in datasets) > config.defaults.quadratic_rows:
        _drop_slow_defaults(
            learners,
            config.defaults,
            keep=(settings.anchor, settings.control, *settings.contenders, *settings.show),
        )
    if is_whole_study:
        problems += [*uncovered(config, datasets, learners), *unfit_thresholds(config, learners)]
        problems += ensemble_without_members(config, datasets)
    if problems:
        raise config.origin.error(problems)
    reported = _reported_metrics(config, datasets)
    tuned = {kind: m for kind, m in config.choosers["select_by"].items() if kind in kinds}
    # `select_by` ranks too if it is given by kind.
    given = (tuned if isinstance(settings.select_by, dict) else {}) | config.choosers["rank_by"]
    ranked = {k: given.get(k) or next(m for m in reported if m.applies_to(k)) for k in kinds}
    return Study(
        config.name,
        datasets,
        {name: splits for name, (_, splits, _) in loaded.items()},
        learners,
        config.resampling,
        tuple(dict.fromkeys([*reported, *tuned.values(), *ranked.values()])),
        {kind: metric.name for kind, metric in tuned.items()},
        {kind: metric.name for kind, metric in ranked.items()},
        tuple(dict.fromkeys(settings.regimes)),
        settings.bagging,
        settings.optimism,
        settings.sizes,
        settings.diagnose,
        settings.interval,
        config.ensemble,
        settings.perturb.perturbations() if settings.perturb else (),
    )


def _reported_metrics(config: Config, datasets: Sequence[Dataset]) -> tuple[Metric, ...]:
    return tuple(m for m in config.metrics if any(m.applies_to(data.kind) for data in datasets))


def _learners(config: Config, kinds: list[str], problems: list[Problem]) -> Learners:
    """Pick each model's classifier or regressor for each kind of dataset."""
    learners: Learners = {}
    for name, variants in config.models.items():
        for kind, variant in product(kinds, variants):
            if TARGET_TYPES[kind].estimator in variant.roles:
                learners.setdefault(name, {})[kind] = variant.learner
                problems += variant.problems
        if name not in learners and config.settings.models:
            other = next(t for t in TARGET_TYPES.values() if t.estimator in variants[0].roles)
            message = (
                f"this is a {other.estimator}, and every target was read as "
                f"{TARGET_TYPES[kinds[0]].noun}. Name another model, or set the dataset's "
                f'"task" to {other.task}.'
            )
            problems.append(Problem(("models", name, "model"), message))
    return learners


def _drop_slow_defaults(
    learners: Learners, defaults: DefaultModels, keep: tuple[str | None, ...]
) -> None:
    slow = [name for name in defaults.quadratic if name in learners and name not in keep]
    for name in slow:
        del learners[name]
    if slow:
        print(
            f"Above {defaults.quadratic_rows:,} rows the default models leave out {listed(slow)}, "
            'whose cost grows with the square of the rows. A config\'s "models" can name them.',
            file=sys.stderr,
        )


def _with_published(config: Config, models: dict[str, ModelRecord]) -> dict[str, ModelRecord]:
    for scores in config.published_scores:
        records = scores.records()
        taken = {*models, *(record.learner for record in models.values())}
        for name, record in records.items():
            for clash in taken & {name, record.learner}:
                raise InputError(f'{scores.source} has a model named "{clash}" too. Rename yours.')
        models = models | records
    return models


def _check_baseline(config: Config, manifest: Manifest, name: str, run: Run) -> None:
    check_joinable(manifest, "this study", with_splits(run), name)
    if not set(manifest.datasets) & set(run.manifest.datasets):
        raise InputError(
            f'{name} has none of these datasets. Use its names, or leave out "datasets".'
        )
    for clash in {record.learner for record in run.manifest.models.values()} & set(config.models):
        raise InputError(f'{name} has a model named "{clash}" too. Rename yours.')


def _stored_settings(config: Config, study: Study, models: list[str]) -> dict[str, Any]:
    """Return plain values, so that a stored run does not depend on today's config schema."""
    settings = config.settings
    values = _given(settings, "name", "models")
    values |= {"datasets": list(map(_given, settings.datasets)), "cv": _given(settings.cv)}
    if settings.ensemble:
        values["ensemble"] = _given(settings.ensemble)
    if settings.perturb:
        values["perturb"] = _given(settings.perturb)
    if settings.cv.inner is None and study.resampling.inner is not None:
        values["cv"]["inner"] = settings.cv.outer
    for key in ("outer", "inner"):
        if isinstance(values["cv"].get(key), list) or hasattr(values["cv"].get(key), "__next__"):
            values["cv"][key] = _GIVEN_FOLDS
    metrics = _reported_metrics(config, study.datasets)
    values["metrics"] = [metric.name for metric in metrics if metric.name != "auc_scores"]
    for key in ("select_by", "rank_by"):
        if isinstance(values.get(key), str):
            values[key] = next(iter(config.choosers[key].values())).name

    known = models + [name for run in config.baselines.values() for name in run.manifest.models]

    def column(name: str, key: str) -> str:
        """With regimes, a model's bare name stands for its tuned one, or else its last."""
        if name in known:
            return name
        if name not in study.learners:
            message = f'the study has no "{name}". It has: {", ".join(known)}.'
            raise config.origin.error([Problem((key,), message)])
        return study.columns(name)[study.leading_regime(name)]

    for key in ("contenders", "show"):
        values[key] = [column(name, key) for name in getattr(settings, key)]
    for key in ("anchor", "control"):
        if name := getattr(settings, key):
            values[key] = column(name, key)
    return plain(values)


def _given(section: BaseModel, *skipped: str) -> dict[str, Any]:
    return {key: value for key, value in section if value is not None and key not in skipped}


def _published(config: Config, study: Study, models: list[str]) -> list[PrintedFigure]:
    if config.settings.published is None:
        return []
    path = Path(config.code.folder, config.settings.published)
    with config.origin.blaming("published"):
        return read_published(path, list(study.splits), models, study.metrics)
