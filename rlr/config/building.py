"""A config to a study: first all that needs no table, then the tables and what depends on them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from rlr.config import tabarena
from rlr.config.config import Config
from rlr.config.datasets import load_datasets
from rlr.config.entries import other_code, unchecked_learners
from rlr.config.metrics import Choosers, read_metrics
from rlr.config.models import Learners, read_models
from rlr.config.parameters import nested_problems
from rlr.config.problems import Problem
from rlr.config.reading import read_spec, unknown_models
from rlr.config.record import filled_in, manifest_of, redactor_of
from rlr.config.unsuitable_settings import uncovered, unsuitable_settings
from rlr.config.unused_settings import unused_settings
from rlr.core.fitting.estimators import build, import_paths, is_description
from rlr.core.learner import Learner
from rlr.core.metrics import Metric
from rlr.core.perturbation import Perturbation
from rlr.core.resampling import Resampling
from rlr.core.spec import CrossValidation, Spec, threshold_rule
from rlr.core.study import Study
from rlr.data.target_types import TARGET_TYPES
from rlr.execution.keys import Keys
from rlr.execution.user_code import UserCode, code_behind, collect
from rlr.messages.wording import listed
from rlr.paper.protocol import paper_resampling
from rlr.results.evidence import subject
from rlr.results.manifest import Manifest
from rlr.results.publishing.redaction import Redactor
from rlr.results.run import Run

# Splitters that are tied to the whole table's rows, or too costly to repeat inside each fold.
_OUTER_ONLY = ("PredefinedSplit", "LeaveOneOut", "LeavePOut")


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckedStudy(Study):
    """A `Study`, with what `core` knows nothing of: its code, its cache and its run folder."""

    config: Config
    # With its defaults filled in. The manifest has it too, less its objects and secrets.
    spec: Spec
    warnings: list[Problem]
    # The modules beside the config, and all the code behind each model, metric and so on.
    code: UserCode
    code_by_subject: dict[str, UserCode]
    keys: Keys
    manifest: Manifest
    redactor: Redactor
    baselines: dict[str, Run]
    # Rows for folds.csv, from each table of published scores among the baselines.
    published_folds: list[pd.DataFrame]


def build_study(config: Config) -> CheckedStudy:
    problems = list(config.problems)
    spec, baselines, variables = read_spec(config, problems)
    variants = {name: unchecked_learners(entry) for name, entry in (spec.models or {}).items()}
    named = [*variants.values(), *(value for _, value in other_code(spec))]
    code = config.code or collect(config.folder, import_paths(named))
    with code.importable():
        learners, problems_of = read_models(spec, variants, problems)
        metrics, choosers = read_metrics(spec, problems)
        study = _without_tables(spec, learners, metrics, problems)
        with config.blaming("baselines"):
            baselines.read_tables([*metrics, *choosers["rank_by"].values()])
        problems += unknown_models(spec, baselines)
        if baselines.has_tabarena and not problems:
            problems += tabarena.departures(spec, metrics, choosers["rank_by"])
        config.refuse(problems)

        study, notices = load_datasets(config, spec, study, choosers["select_by"])
        study = replace(study, learners=_learners_in_use(config, spec, study))
        for by_kind in study.learners.values():
            problems += (problem for each in by_kind.values() for problem in problems_of[each])
        if not config.is_stored:
            problems += uncovered(spec, study, choosers)
        config.refuse(problems)
        metrics = [m for m in metrics if any(m.applies_to(data.kind) for data in study.datasets)]
        study = _with_metrics(spec, study, metrics, choosers)
        problems += [*unsuitable_settings(spec, study), *unused_settings(config, spec, study)]
        config.refuse(problems)

        spec = filled_in(config, spec, study, metrics, baselines)
        of_models = {k: code_behind(list(v.values()), code) for k, v in study.learners.items()}
        by_subject = {subject("model", name): found for name, found in of_models.items()}
        by_subject |= {name: code_behind(value, code) for name, value in other_code(spec)}
        keys = Keys(study, of_models)
        redactor = redactor_of(config, spec, study, variables, by_subject.values())
        manifest = manifest_of(
            config, spec, redactor, study, metrics, notices, keys.versions, baselines
        )
        with config.blaming("baselines"):
            baselines.check_beside(manifest)
            published_folds = [scores.folds_for(study) for scores in baselines.published]
    return CheckedStudy(
        **{field.name: getattr(study, field.name) for field in fields(Study)},
        config=config,
        spec=spec,
        warnings=list(dict.fromkeys(problems)),
        code=code,
        code_by_subject=by_subject,
        keys=keys,
        manifest=manifest,
        redactor=redactor,
        baselines=baselines.runs,
        published_folds=published_folds,
    )


def _without_tables(
    spec: Spec, learners: Learners, metrics: list[Metric], problems: list[Problem]
) -> Study:
    resampling, ensemble = _resampling(spec.cv, problems), None
    if given := spec.ensemble:
        # Like a bag, it predicts the test rows with models that it has already.
        rule = threshold_rule(given.threshold)
        ensemble = Learner("ensemble", bagging=True, calibrate=given.calibrate, threshold=rule)
    return Study(
        name=str(spec.name),
        datasets=(),
        splits={},
        learners=learners,
        resampling=paper_resampling(resampling) if spec.protocol == "paper" else resampling,
        metrics=tuple(metrics),
        regimes=tuple(dict.fromkeys(spec.regimes)),
        bagging=spec.bagging,
        tests_every_candidate=spec.optimism,
        sizes=spec.sizes,
        diagnoses=spec.diagnose,
        interval=spec.interval,
        ensemble=ensemble,
        perturbations=tuple(
            Perturbation(kind, level)
            for kind, given in spec.perturb or ()
            for level in ([1.0] * given if isinstance(given, bool) else sorted(set(given)))
        ),
    )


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


def _learners_in_use(config: Config, spec: Spec, study: Study) -> Learners:
    """Keep each model's learners for the kinds of dataset that there are."""
    kinds = {dataset.kind for dataset in study.datasets}
    learners = {
        name: {kind: learner for kind, learner in by_kind.items() if kind in kinds}
        for name, by_kind in study.learners.items()
        if kinds & by_kind.keys()
    }
    if config.names_models:
        problems, noun = [], study.datasets[0].target_type.noun
        for name in study.learners.keys() - learners.keys():
            other = TARGET_TYPES[next(iter(study.learners[name]))]
            message = (
                f"this is a {other.estimator}, and every target was read as {noun}. Name another "
                f'model, or set the dataset\'s "task" to {other.task}.'
            )
            problems.append(Problem(("models", name, "model"), message))
        config.refuse(problems)
        return learners

    def drop(is_unsuited: Callable[[str], bool], sentence: str) -> None:
        if names := list(filter(is_unsuited, learners)):
            shown = ["the paper's RLR" if name == "RLR" else name for name in names]
            print(sentence.format(listed(shown)), file=sys.stderr)
        for name in names:
            del learners[name]

    if max(len(data.y) for data in study.datasets) > (most := config.defaults.quadratic_rows):
        named = (spec.anchor, spec.control, *spec.contenders, *spec.show)
        drop(
            lambda name: name in config.defaults.quadratic and name not in named,
            f"Above {most:,} rows the default models leave out {{}}, whose cost grows with the "
            'square of the rows. A config\'s "models" can name them.',
        )
    if any(data.weights is not None or data.exposure is not None for data in study.datasets):
        drop(
            lambda name: not all(each.capabilities.weights for each in learners[name].values()),
            "The default models leave out {}, which cannot use weights.",
        )
    return learners


def _with_metrics(spec: Spec, study: Study, reported: list[Metric], choosers: Choosers) -> Study:
    kinds = [kind for kind in TARGET_TYPES if any(data.kind == kind for data in study.datasets)]
    tuned = {kind: metric for kind, metric in choosers["select_by"].items() if kind in kinds}
    # `select_by` ranks too if it is given by kind.
    given = (tuned if isinstance(spec.select_by, dict) else {}) | choosers["rank_by"]
    ranked = {k: given.get(k) or next(m for m in reported if m.applies_to(k)) for k in kinds}
    return replace(
        study,
        metrics=tuple(dict.fromkeys([*reported, *tuned.values(), *ranked.values()])),
        tuned_by={kind: metric.name for kind, metric in tuned.items()},
        ranked_by={kind: metric.name for kind, metric in ranked.items()},
    )
