"""A config and the data that it names to a study, checked before anything is fitted."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlr.config.fitness import unfit_settings, unfit_thresholds
from rlr.config.idle import idle_settings
from rlr.config.problems import Origin, Problem
from rlr.config.reading import Config, make_config
from rlr.config.stored import entry_of, home_of, settings_of
from rlr.core.fitting.estimators import plain
from rlr.core.fitting.preprocessing import Encoder, make_preprocessor
from rlr.core.learner import Learner
from rlr.core.resampling import TooFewOfAClass
from rlr.core.search import make_search
from rlr.core.study import Study
from rlr.data.dataset import IN_MEMORY, Dataset, Split, with_numbers_for_classes
from rlr.data.sources.load import load
from rlr.data.target_types import TARGET_TYPES
from rlr.errors import InputError
from rlr.execution.fingerprints import versions
from rlr.execution.keys import Keys
from rlr.learners.aliases import QUADRATIC_DEFAULTS, QUADRATIC_DEFAULTS_ROWS
from rlr.paper.printed import read_published
from rlr.results.manifest import Manifest, PrintedFigure
from rlr.results.run import Run
from rlr.results.tags import with_aliases
from rlr.results.writing.describe import describe_dataset, describe_models, hardware, own_version
from rlr.results.writing.merge import check_joinable

MAX_TASKS = 200_000


@dataclass(frozen=True, eq=False)
class Plan:
    config: Config
    study: Study
    keys: Keys
    manifest: Manifest
    # By learner: doubts about its entry.
    warnings: dict[str, list[Problem]]
    idle_settings: list[Problem]

    def described_warnings(self) -> list[str]:
        problems = [
            *(problem for own in self.warnings.values() for problem in own),
            *self.idle_settings,
        ]
        return [f"warning: {self.config.origin.describe(problem)}" for problem in problems]


@dataclass(frozen=True, eq=False)
class _Loaded:
    dataset: Dataset
    splits: list[Split]
    warnings: list[str]


def plan_again(run: Run, dataset: str, learner: str) -> Plan:
    """Set up one dataset and model of a stored run, from where that run found them."""
    manifest = run.manifest.as_run_for(dataset, learner)
    if manifest.datasets[dataset].source == IN_MEMORY:
        raise InputError(
            f'{run.folder}: "{dataset}" was given from Python. Pass what rlr.benchmark '
            "returned to rlr.fit."
        )
    values = settings_of(manifest, dataset) | {
        "models": {learner: entry_of(manifest, learner, dataset)}
    }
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
    """In a part of a study, a setting may well be for datasets that are not there."""
    with config.code.importable():
        loaded = _load_datasets(config)
        datasets = [one.dataset for one in loaded]
        kinds = [kind for kind in TARGET_TYPES if any(dataset.kind == kind for dataset in datasets)]
        problems: list[Problem] = []
        learners = _learners(config, datasets, kinds, problems)
        reported = [m for m in config.metrics if any(map(m.applies_to, kinds))]
        if is_whole_study:
            problems += [
                *_uncovered(config, datasets, learners),
                *unfit_thresholds(config, learners),
            ]
        if problems:
            raise config.origin.error(problems)
        tuned, ranked = (
            {k: m for k, m in config.choosers[key].items() if k in kinds}
            for key in ("select_by", "rank_by")
        )
        ranked = {
            kind: ranked.get(kind)
            or (isinstance(config.settings.select_by, dict) and tuned.get(kind))
            or next(m for m in reported if m.applies_to(kind))
            for kind in kinds
        }
        settings = config.settings
        study = Study(
            config.name,
            datasets,
            {one.dataset.name: one.splits for one in loaded},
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
        )
        if problems := list(unfit_settings(config, study)):
            raise config.origin.error(problems)
        idle = idle_settings(config, study)
        keys, models = Keys(study, config.code), describe_models(study)
        manifest = Manifest(
            name=study.name,
            config=_stored_settings(config, study, [metric.name for metric in reported]),
            datasets={
                one.dataset.name: describe_dataset(study, one.dataset, one.warnings)
                for one in loaded
            },
            models=models,
            published=_published(config, study, list(models)),
            versions={"rlr": own_version(), **versions(keys.libraries)},
            hardware=hardware(),
            metrics=tuple(reported),
            tuning_metrics=study.metrics,
            home=config.code.folder,
            recipe=with_aliases(config.recipe),
        )
    for name, run in config.baselines.items():
        _check_baseline(config, manifest, name, run)
    # An alias's classifier and regressor give the same ones.
    warnings = {
        name: next(one.warnings for one in config.models[name] if one.learner in own.values())
        for name, own in learners.items()
    }
    return Plan(config, study, keys, manifest, warnings, idle)


def _check_baseline(config: Config, manifest: Manifest, name: str, run: Run) -> None:
    try:
        check_joinable(manifest, "this study", run, name)
        if not set(manifest.datasets) & set(run.manifest.datasets):
            raise InputError(
                f'{name} has none of these datasets. Use its names, or leave out "datasets".'
            )
        theirs = {record.learner for record in run.manifest.models.values()}
        for clash in theirs & set(config.models):
            raise InputError(f'{name} has a model named "{clash}" too. Rename yours.')
    except InputError as error:
        raise config.origin.error([Problem(("baselines",), str(error))]) from None


def _load_datasets(config: Config) -> list[_Loaded]:
    loaded: dict[str, _Loaded] = {}
    problems, left_out, settings = [], [], config.settings
    per_dataset = settings.cv.repeats * len(config.models) * (1 + len(settings.sizes))
    for position, spec in enumerate(settings.datasets):
        try:
            if settings.cv.folds * per_dataset * len(settings.datasets) > MAX_TASKS:
                raise InputError(
                    f"a study may have at most {MAX_TASKS:,} tasks. Use fewer repeats."
                )
            for dataset in load(spec, Path(config.code.folder)):
                if dataset.name in loaded:
                    raise InputError(f'two datasets are named "{dataset.name}". Give one a "name".')
                try:
                    loaded[dataset.name] = _split(config, dataset)
                except InputError as error:
                    if spec.openml_suite is None:
                        raise
                    left_out.append(f"Left a task of OpenML suite {spec.openml_suite} out. {error}")
                    print(left_out[-1], file=sys.stderr)
                    continue
                _check_width(config, dataset)
        except InputError as error:
            problems.append(Problem(("datasets", position), str(error)))
    if problems or not loaded:
        raise config.origin.error(problems or [Problem(("datasets",), left_out[0])])
    next(iter(loaded.values())).warnings.extend(left_out)
    return list(loaded.values())


def _split(config: Config, dataset: Dataset) -> _Loaded:
    resampling = config.resampling
    tunes = any(make_search(own[0].learner, 0).size > 1 for own in config.models.values())
    adjusts = any(own[0].learner.adjusts(dataset.kind) for own in config.models.values())
    has_inner = adjusts or config.settings.bagging or (tunes and not resampling.tunes_on_test)
    numeric = with_numbers_for_classes(dataset)
    folds = min(resampling.folds, getattr(resampling.outer, "n_splits", resampling.folds))
    if numeric and np.bincount(dataset.y[dataset.counted]).min() < folds:
        return _split(config, numeric)
    try:
        splits = resampling.outer_splits(dataset)
        return _Loaded(dataset, splits, resampling.check(dataset, splits, has_inner))
    except TooFewOfAClass:
        # In time, or with the user's own splits, a common class can be absent from a fold too.
        if numeric is None or resampling.outer is not None or dataset.times is not None:
            raise
        return _split(config, numeric)


def _check_width(config: Config, dataset: Dataset) -> None:
    """Refuse what cannot be encoded. In a suite's task it costs only the models that encode."""
    for variants in () if dataset.official_splits else config.models.values():
        encoder = make_preprocessor(variants[0].learner, 0)
        if isinstance(encoder, Encoder) and (fault := encoder.too_wide(dataset.X)):
            raise InputError(f"{dataset.source}: {fault}")


def _learners(
    config: Config, datasets: list[Dataset], kinds: list[str], problems: list[Problem]
) -> dict[str, dict[str, Learner]]:
    learners: dict[str, dict[str, Learner]] = {}
    for name, variants in config.models.items():
        for kind in kinds:
            for variant in variants:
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
    settings = config.settings
    if (
        not settings.models
        and max(len(dataset.y) for dataset in datasets) > QUADRATIC_DEFAULTS_ROWS
    ):
        kept = (settings.control, *settings.contenders)
        slow = [name for name in QUADRATIC_DEFAULTS if name in learners and name not in kept]
        learners = {name: own for name, own in learners.items() if name not in slow}
        if slow:
            print(
                f"Above {QUADRATIC_DEFAULTS_ROWS:,} rows the default models leave out "
                f"{' and '.join(slow)}, "
                'whose cost grows with the square of the rows. A config\'s "models" can name them.',
                file=sys.stderr,
            )
    return learners


def _uncovered(config: Config, datasets: list[Dataset], learners: dict[str, Any]) -> list[Problem]:
    """Find the datasets that no metric or no model applies to."""
    problems = []
    for kind, name in {dataset.kind: dataset.name for dataset in reversed(datasets)}.items():
        read, metric = TARGET_TYPES[kind].noun, TARGET_TYPES[kind].default_metrics[0]
        cause = f'applies to "{name}", whose target was read as {read}.'
        if not any(one.applies_to(kind) for one in config.metrics):
            problems.append(
                Problem(("metrics",), f'none {cause} Add one such as {metric}, or set its "task".')
            )
        if learners and not any(kind in own for own in learners.values()):
            problems.append(
                Problem(("models",), f'none {cause} Add one such as linear, or set its "task".')
            )
    kinds = {dataset.kind for dataset in datasets}
    return problems + [
        Problem((key,), "this metric applies to none of the datasets. Name another.")
        for key, by_kind in config.choosers.items()
        if isinstance(getattr(config.settings, key), str) and not kinds & set(by_kind)
    ]


def _stored_settings(config: Config, study: Study, metrics: list[str]) -> dict[str, Any]:
    """Return plain values, so that a stored run does not depend on today's config schema."""
    settings = config.settings
    values = {
        key: value for key, value in settings if key not in ("name", "models") and value is not None
    }
    values["datasets"] = [
        {key: value for key, value in spec if value is not None} for spec in settings.datasets
    ]
    values["cv"] = {key: value for key, value in settings.cv if value is not None}
    if settings.cv.inner is None and study.resampling.inner is not None:
        values["cv"]["inner"] = settings.cv.outer
    for key in ("outer", "inner"):
        if isinstance(values["cv"].get(key), list) or hasattr(values["cv"].get(key), "__next__"):
            values["cv"][key] = "given folds"
    values["metrics"] = [name for name in metrics if name != "auc_scores"]
    for key in ("select_by", "rank_by"):
        if isinstance(values.get(key), str):
            values[key] = next(iter(config.choosers[key].values())).name

    def column(name: str, key: str) -> str:
        """A model's bare name stands for its tuned column, or else its last."""
        columns = {one: study.columns(one) for one in study.learners}
        known = [own for by_regime in columns.values() for own in by_regime.values()]
        known += [own for run in config.baselines.values() for own in run.manifest.models]
        if name in known:
            return name
        if name not in columns:
            raise config.origin.error(
                [Problem((key,), f'the study has no "{name}". It has: {", ".join(known)}.')]
            )
        return columns[name][study.leading_regime(name)]

    values["contenders"] = [column(name, "contenders") for name in settings.contenders]
    if settings.control:
        values["control"] = column(settings.control, "control")
    return plain(values)


def _published(config: Config, study: Study, models: list[str]) -> list[PrintedFigure]:
    if config.settings.published is None:
        return []
    path, names = (
        Path(config.code.folder, config.settings.published),
        [one.name for one in study.datasets],
    )
    try:
        return read_published(path, names, models, study.metrics)
    except InputError as error:
        raise config.origin.error([Problem(("published",), str(error))]) from None
