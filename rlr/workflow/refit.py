"""A study's model, tuned by the study's own procedure and fitted on all rows."""

import contextlib
import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlr.config.plan import Plan, plan_again
from rlr.config.unsuitable_settings import too_many_rows
from rlr.core.choosing.ensemble import ensemble_outcome, entrants_of
from rlr.core.choosing.final import Predictor, Submodel, fit_predictor
from rlr.core.choosing.selection import adjustment_for
from rlr.core.fitting.estimators import factory_of, import_paths, plain
from rlr.core.learner import Candidate
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Failure
from rlr.core.study import Task
from rlr.data.dataset import Split
from rlr.execution.cache import Cache
from rlr.execution.fingerprints import versions
from rlr.execution.keys import libraries_of
from rlr.execution.schedule import Scheduler
from rlr.execution.user_code import collect
from rlr.messages.errors import InputError, did_you_mean
from rlr.paper.protocol import on_all_rows
from rlr.results.codec import encode, holds_code
from rlr.results.manifest import ModelRecord
from rlr.results.model_file import Card
from rlr.results.run import Run
from rlr.results.tags import with_aliases
from rlr.results.writing.describe import own_version
from rlr.workflow.fitting import Options, make_pool
from rlr.workflow.model import Model, probe
from rlr.workflow.study import PLANS

_PROBE_ROWS = 32


def refit(run: Run, model: str | None, dataset: str | None, options: Options) -> Model:
    dataset = _pick(dataset, list(run.manifest.datasets), "dataset", run)
    scores = _scores(run, dataset)
    column = (
        _best(run, dataset, scores) if model is None else _pick(model, scores.index, "model", run)
    )
    record = run.manifest.models[column]
    if record.is_published:
        raise InputError(
            f"{run.folder}: {column} has only scores, published in {record.model}. Give --model "
            "one of your own."
        )
    learners = run.ensemble_members(dataset) if record.is_ensemble else [record.learner]
    if not learners:
        raise InputError(
            f"{run.folder}: {column} has no members on {dataset}. Give another --model."
        )
    plan = PLANS.get(run)
    if plan is None or not set(learners) <= set(plan.study.learners):
        plan = plan_again(run, dataset, record.learner)
    tasks = _tasks(plan, dataset, learners, record)
    task, data, code = tasks[0], tasks[0].dataset, plan.config.code
    used = [task.learner for task in tasks]
    with code.importable():
        for learner in used:
            estimator = factory_of(learner.model)
            if fault := too_many_rows(task.study, learner, estimator, data, [task.split]):
                raise InputError(f"{run.folder}: {column} cannot be fitted on all rows: {fault}")
        outcomes = _tuned(plan, tasks, options)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                predictor, params = (
                    _fit_ensemble(outcomes)
                    if record.is_ensemble
                    else _fit_one(task, outcomes[task], record.regime or "tuned")
                )
        except InputError:
            raise
        except Exception as error:
            failure = Failure.of(error)
            raise InputError(
                f"{column} failed on all rows: {failure.error}\n{failure.traceback}".rstrip()
            ) from error
        payload = encode(predictor)
        # Each column is sampled on its own, so that the file holds no row of the data.
        columns = enumerate(data.matrix()[task.train].T)
        probes = np.array([np.random.default_rng(at).choice(x, _PROBE_ROWS) for at, x in columns]).T
        answer = probe(predictor, data.schema, probes)
    modules = collect(code.folder, import_paths(used)).modules if holds_code(payload) else {}
    libraries = versions({name for learner in used for name in libraries_of(learner, code.folder)})
    card = Card(
        name=column,
        dataset=dataset,
        rows=len(task.train),
        columns=data.schema,
        identifiers=list(data.identifiers),
        params=with_aliases(plain(params)),
        threshold=predictor.adjustment.threshold,
        scores=scores.loc[column].dropna().to_dict(),
        versions={"rlr": own_version()}
        | {k: v for k, v in libraries.items() if not k.startswith("rlr ")},
        probe_rows=probes.tolist(),
        probe_answers={name: values.tolist() for name, values in answer.outputs.items()},
        modules={
            name: (Path(file).name, source.decode("latin-1"))
            for name, (file, source) in modules.items()
        },
    )
    return Model(card, payload, predictor)


def _pick(name: str | None, known: Collection[str], noun: str, run: Run) -> str:
    """Find a dataset or model: the only one, or by its name, its tuned regime's, or in any case."""
    for exact in (name, f"{name} (tuned)") if name else ():
        if exact in known:
            return exact
    found = [other for other in known if name is None or other.casefold() == str(name).casefold()]
    if len(found) == 1:
        return found[0]
    cause = f'no {noun} is named "{name}".{did_you_mean(name, known)}'
    cause = f"the study has several {noun}s." if name is None else cause
    raise InputError(f"{run.folder}: {cause} Give --{noun} one of: {', '.join(known)}.")


def _scores(run: Run, dataset: str) -> Any:
    """Return models × metrics."""
    kind = run.manifest.datasets[dataset].kind
    tables = {m.name: run.scores(m.name) for m in run.manifest.tuning_metrics if m.applies_to(kind)}
    ran = run.folds.loc[run.folds["dataset"] == dataset, "model"].unique()
    return pd.DataFrame({name: table.loc[dataset, ran] for name, table in tables.items()})


def _best(run: Run, dataset: str, scores: Any) -> str:
    rank_by = run.manifest.datasets[dataset].rank_by
    metric = next(metric for metric in run.manifest.tuning_metrics if metric.name == rank_by)
    # As in the report, scores that differ by rounding alone tie, and the first wins.
    fitted = [name for name in scores.index if not run.manifest.models[name].is_published]
    merit = (metric.sign * scores.loc[fitted, metric.name]).dropna()
    if merit.empty:
        raise InputError(
            f"{run.folder}: no model has a {metric.label} on {dataset}. Mend the study, or "
            f"give --model."
        )
    return merit.index[np.isclose(merit, merit.max(), rtol=1e-12, atol=0)][0]


def _tasks(plan: Plan, dataset: str, learners: list[str], record: ModelRecord) -> list[Task]:
    """Return tasks that train on every row but those of weight 0 or of a test file."""
    study = plan.study
    data = next(data for data in study.datasets if data.name == dataset)
    if study.resampling.tunes_on_test:
        study = replace(study, resampling=on_all_rows(study.resampling))
    if not record.is_ensemble:
        study = replace(study, regimes=(record.regime,) if record.regime else (), ensemble=None)
    split = Split(0, 0, data.counted[data.counted < len(data.y) - data.test_rows], np.arange(0))
    return [Task(study, data, name, study.learners[name][data.kind], split) for name in learners]


def _tuned(plan: Plan, tasks: list[Task], options: Options) -> dict[Task, Outcome]:
    with contextlib.closing(make_pool(plan, options)) as pool:
        scheduler = Scheduler(plan.keys, Cache(None, plan.config.code), pool, None, lambda *_: None)
        outcomes = dict(scheduler.outcomes(tasks))
    return {task: outcomes[position] for position, task in enumerate(tasks)}


def _choice(task: Task, outcome: Outcome, regime: str) -> Choice:
    choice = outcome.choices.get((regime, task.metrics[task.deciding()].name))
    if choice and not outcome.failure:
        return choice
    unscored = next(iter(outcome.reasons.values()), "every candidate failed")
    cause = outcome.failure.error if outcome.failure else unscored
    raise InputError(f"{task.name} cannot be tuned on all rows: {cause}. Choose another --model.")


def _fit_one(task: Task, outcome: Outcome, regime: str) -> tuple[Predictor, list[Candidate]]:
    choice = _choice(task, outcome, regime)
    return fit_predictor(task, outcome, choice), [outcome.candidates[at] for at in choice]


def _fit_ensemble(outcomes: dict[Task, Outcome]) -> tuple[Predictor, list[Candidate]]:
    """Only the models that get a weight are fitted."""
    for task in (task for task in outcomes if outcomes[task].failure):
        _choice(task, outcomes[task], "tuned")
    entrants = [entrant for pair in outcomes.items() for entrant in entrants_of(*pair)]
    first = next(iter(outcomes))
    task = first.study.ensemble_task(first)
    choice = _choice(task, outcome := ensemble_outcome(task, entrants), "ensembled")
    chosen = {entrants[at]: weight for at, weight in choice.items()}
    members = [
        Submodel(fit_predictor(entrant.task, outcomes[entrant.task], entrant.choice), weight)
        for entrant, weight in chosen.items()
    ]
    predictor = Predictor(members, adjustment_for(task, outcome, choice), len(task.dataset.classes))
    return predictor, [{"model": e.column, "weight": weight} for e, weight in chosen.items()]
