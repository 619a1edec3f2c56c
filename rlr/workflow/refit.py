"""A study's model, tuned by the study's own procedure and fitted on all rows."""

import contextlib
import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlr.config.fitness import too_many_rows
from rlr.config.plan import Plan, plan_again
from rlr.core.choosing.final import fit_predictor
from rlr.core.fitting.estimators import factory_of, import_paths, plain
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Failure
from rlr.core.study import Task
from rlr.data.dataset import Split
from rlr.errors import InputError, did_you_mean
from rlr.execution.cache import Cache
from rlr.execution.fingerprints import versions
from rlr.execution.keys import libraries_of
from rlr.execution.schedule import Scheduler
from rlr.execution.user_code import collect
from rlr.paper.protocol import on_all_rows
from rlr.results.codec import encode, holds_code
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
    plan = PLANS.get(run)
    if plan is None or record.learner not in plan.study.learners:
        plan = plan_again(run, dataset, record.learner)
    task = _task(plan, dataset, record.learner, record.regime)
    data, code = task.dataset, plan.config.code
    with code.importable():
        estimator = factory_of(task.learner.model)
        if fault := too_many_rows(task.study, task.learner, estimator, data, [task.split]):
            raise InputError(f"{run.folder}: {column} cannot be fitted on all rows: {fault}")
        outcome, choice = _tuned(plan, task, record.regime or "tuned", options)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                predictor = fit_predictor(task, outcome, choice)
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
    modules = (
        collect(code.folder, import_paths(task.learner)).modules if holds_code(payload) else {}
    )
    libraries = versions(libraries_of(task.learner, code.folder))
    card = Card(
        name=column,
        dataset=dataset,
        rows=len(task.train),
        columns=data.schema,
        identifiers=list(data.identifiers),
        params=[with_aliases(plain(outcome.candidates[at])) for at in choice],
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


def _task(plan: Plan, dataset: str, learner: str, regime: str | None) -> Task:
    """Return a task that trains on every row but those of weight 0 or of a test file."""
    data = next(data for data in plan.study.datasets if data.name == dataset)
    resampling = plan.study.resampling
    resampling = on_all_rows(resampling) if resampling.tunes_on_test else resampling
    study = replace(plan.study, resampling=resampling, regimes=(regime,) if regime else ())
    split = Split(0, 0, data.counted[data.counted < len(data.y) - data.test_rows], np.arange(0))
    return Task(study, data, learner, study.learners[learner][data.kind], split)


def _tuned(plan: Plan, task: Task, regime: str, options: Options) -> tuple[Outcome, Choice]:
    with contextlib.closing(make_pool(plan, options)) as pool:
        scheduler = Scheduler(plan.keys, Cache(None, plan.config.code), pool, None, lambda *_: None)
        [(_, outcome)] = scheduler.outcomes([task])
    if choice := outcome.choices.get((regime, task.metrics[task.deciding()].name)):
        return outcome, choice
    unscored = next(iter(outcome.reasons.values()), "every candidate failed")
    cause = outcome.failure.error if outcome.failure else unscored
    raise InputError(f"{task.name} cannot be tuned on all rows: {cause}. Choose another --model.")
