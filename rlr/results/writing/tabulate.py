"""Outcomes to the rows of a run's tables."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rlr.core.choosing.selection import final_prediction
from rlr.core.fitting.mesh import SIDE, extent
from rlr.core.metrics import Metric
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import INTERVAL_ENDS, Prediction, averaged
from rlr.core.study import Study, Task
from rlr.data.columns.categories import FEWEST_ROWS
from rlr.data.dataset import Dataset, Rows, Split
from rlr.results.publishing.values import as_values
from rlr.results.schema import per_class
from rlr.results.writing.writer import RunWriter

_MOST_POINTS = 1000
_MOST_NUMBERED_GROUPS = 10
# `RunWriter.add`, with a task's dataset, model and fold filled in.
_Add = Callable[..., None]


def write_datasets(writer: RunWriter, study: Study) -> None:
    """Write what depends on no model."""
    for dataset in study.datasets:
        add = partial(writer.add, dataset=dataset.name)
        units = _units(dataset, study.splits[dataset.name])
        for split in study.splits[dataset.name]:
            test, fold = split.test, {"repeat": split.repeat, "fold": split.fold}
            groups = -1 if dataset.groups is None else dataset.groups[test]
            add("splits", **fold, row=test, group=groups, block=units[test])
            guess = _trivial(dataset, split.training_rows(len(dataset.y)), test)
            y, weights = dataset.y[test], dataset.weights_at(test)
            for metric in study.metrics_of(dataset):
                value, _ = metric.measure(y, guess, weights, len(dataset.classes))
                add("trivial", **fold, metric=metric.name, value=value)
        for column, values in dataset.subgroups.items():
            add("subgroups", row=np.arange(len(values)), column=column, value=_named_groups(values))
        if extent(dataset) is not None:
            rows = np.sort(np.random.default_rng(0).permutation(dataset.counted)[:_MOST_POINTS])
            x, y = dataset.matrix()[rows].T
            add("points", x=x, y=y, **{"class": dataset.y[rows]})


def write_task(writer: RunWriter, task: Task, outcome: Outcome) -> None:
    fold = {"repeat": task.split.repeat, "fold": task.split.fold}
    add = partial(writer.add, dataset=task.dataset.name, model=task.name, **fold)
    if task.variant:
        _add_variant(add, task, outcome)
        return
    _add_task(add, task, outcome)
    if not outcome.failure:
        writer.add_candidates(task.dataset.name, _every_prediction(task, outcome))


def _units(dataset: Dataset, splits: Sequence[Split]) -> Rows:
    """Return each tested row's unit of independent evidence, or -1 if that is the row itself."""
    units = np.full(len(dataset.y), -1)
    if not dataset.blocks.are_independent:
        tested = np.unique(np.concatenate([split.test for split in splits]))
        units[tested] = dataset.blocks.units(tested)
    return units


def _named_groups(values: Any) -> Any:
    """Name each row's subgroup. No name gives away the value of only a few rows."""
    column = pd.Series(values)
    if column.dtype.kind == "f" and column.nunique() > _MOST_NUMBERED_GROUPS:
        edges = _quartile_edges(column)
        labels = [f"{low:.12g} to {high:.12g}" for low, high in pairwise(edges)]
        column = pd.cut(column, [-np.inf, *edges[1:-1], np.inf], labels=labels).astype(object)
    else:
        is_rare = column.map(column.value_counts()) < FEWEST_ROWS
        if column.dtype.kind == "f":
            column = column.map("{:.12g}".format, na_action="ignore")
        column = column.astype(object).mask(is_rare, "(rare)")
    return column.where(column.notna(), "(missing)").to_numpy()


def _quartile_edges(column: pd.Series) -> list[float]:
    """Return the quartiles and both ends, each rounded to two digits of the gap beside it."""
    edges = np.unique(column.quantile([0, 0.25, 0.5, 0.75, 1]))
    gaps = np.diff(edges)
    steps = 10 ** (np.floor(np.log10(np.minimum([*gaps, np.inf], [np.inf, *gaps]))) - 1)
    scaled = edges / steps
    return list(np.array([np.floor(scaled[0]), *scaled[1:-1].round(), np.ceil(scaled[-1])]) * steps)


def _trivial(dataset: Dataset, train: Rows, test: Rows) -> Prediction:
    y, weights = dataset.y[train], dataset.weights_at(train)
    if (exposure := dataset.exposure_at(train)) is not None:
        y, weights = y / exposure, exposure * (1 if weights is None else weights)
    answer = dataset.target_type.trivial(y, weights, len(dataset.classes))
    outputs = {name: np.repeat([value], len(test), axis=0) for name, value in answer.items()}
    return Prediction(outputs).times(dataset.exposure_at(test))


def _add_variant(add: _Add, task: Task, outcome: Outcome) -> None:
    regime = task.study.leading_regime(task.name)
    for metric in task.metrics:
        value, reason = np.nan, outcome.failure.error if outcome.failure else ""
        if not outcome.failure and (choice := outcome.choices.get((regime, metric.name))):
            prediction = final_prediction(task, outcome, choice)
            value, reason = task.measure(task.split.test, prediction, metric)
        score: dict[str, Any] = {"metric": metric.name, "value": value}
        if spoilt := task.perturbation:
            add("perturbed", perturbation=spoilt.kind, level=spoilt.level, **score, reason=reason)
        else:
            add("curves", size=task.size, **score)


def _add_task(add: _Add, task: Task, outcome: Outcome) -> None:
    failure = outcome.failure or next(iter(outcome.errors.values()), None)
    sentences = {notice.sentence: count for notice, count in outcome.warnings.items()}
    add(
        "tasks",
        status=outcome.failure.status if outcome.failure else "partial" if failure else "ok",
        error=failure.error if failure else "",
        warnings=json.dumps(sentences, ensure_ascii=False, sort_keys=True),
        seconds=outcome.seconds,
        reused=outcome.reused,
        traceback=failure.traceback if failure else "",
        out_of_budget=outcome.out_of_budget,
        peak_megabytes=outcome.peak_megabytes,
        warning_codes=json.dumps(sorted({notice.code for notice in outcome.warnings})),
    )
    params = [
        json.dumps(as_values(candidate), ensure_ascii=False) for candidate in outcome.candidates
    ]
    inner = outcome.table(outcome.inner_scores, len(task.metrics))
    test = outcome.table(outcome.test_scores, len(task.metrics))
    errors = [outcome.errors[at].error if at in outcome.errors else "" for at in range(len(params))]
    candidates = {"candidate": np.arange(len(params)), "params": params, "error": errors}
    for at, metric in enumerate([] if outcome.failure else task.metrics):
        scores = {"inner_score": inner[:, at], "test_score": test[:, at]}
        add("candidates", metric=metric.name, **candidates, **scores)
    labels, columns = [*task.dataset.classes, ""], task.study.columns(task.name)
    for found in outcome.explanation:
        column = columns[task.study.leading_regime(task.name)]
        add("explanations", **found._asdict() | {"model": column, "class": labels[found.position]})
    for regime, column in columns.items():
        _add_regime(partial(add, model=column), task, outcome, regime, params)


def _add_regime(add: _Add, task: Task, outcome: Outcome, regime: str, params: list[str]) -> None:
    test, is_drawn = task.split.test, False
    # Metrics often share a choice, whose calibration and intervals are then fitted once.
    predicted = cache(lambda shares: final_prediction(task, outcome, dict(shares)))
    for metric in task.metrics:
        fold = {"metric": metric.name, "n_train": len(task.train), "n_test": len(test)}
        choice = {} if outcome.failure else outcome.choices.get((regime, metric.name))
        if not choice:
            add("folds", **fold, reason=_why_nothing_was_chosen(task, outcome, regime, metric))
            continue
        prediction = predicted(tuple(choice.items()))
        value, reason = task.measure(test, prediction, metric)
        chosen = json.dumps({"ensemble": choice}) if regime == "ensembled" else params[min(choice)]
        add(
            "folds",
            **fold,
            value=value,
            reason=reason,
            params=chosen,
            fit_seconds=prediction.seconds.fit,
            predict_seconds=prediction.seconds.predict,
            fit_cpu_seconds=_fit_cpu_seconds(task, outcome, regime, choice),
            predict_cpu_seconds=prediction.seconds.predict_cpu,
            threshold=prediction.threshold,
        )
        add("predictions", metric=metric.name, **_held_out(task.dataset, test, prediction))
        if prediction.mesh is not None and not is_drawn:
            is_drawn, mesh = True, prediction.mesh.reshape(SIDE, SIDE).tolist()
            classes = [" ".join(map(str, line)) for line in mesh]
            add("boundaries", line=np.arange(SIDE), classes=classes)


def _fit_cpu_seconds(task: Task, outcome: Outcome, regime: str, choice: Choice) -> float:
    """Return the CPU time of the fits that this regime needs, its tuning included."""
    validated: Iterable[int] = range(outcome.searched)
    if regime == "default" or outcome.searched == 1:
        # Inner folds that only the study's ensemble needs count in the ensemble's time.
        validated = choice if task.bagging or task.adjusts else ()
    refits = outcome.test if task.study.resampling.tunes_on_test else choice
    return sum(outcome.inner_cpu.get(at, 0.0) for at in validated) + sum(
        outcome.test[at][0].seconds.fit_cpu for at in refits if not task.bagging
    )


def _why_nothing_was_chosen(task: Task, outcome: Outcome, regime: str, metric: Metric) -> str:
    if outcome.failure:
        return outcome.failure.error
    if regime == "default":
        return outcome.errors[outcome.candidates.index({})].error
    deciding = task.metrics[task.deciding(metric)].name
    reason = outcome.reasons.get(deciding, "no grid point has a score in every fold")
    return reason if deciding == metric.name else f"cannot be tuned by {deciding}: {reason}"


def _by_class(stem: str, values: Any, classes: int) -> dict[str, Any]:
    """Return a column for each class or, with two, the positive class's."""
    names = per_class(stem, classes)
    return {} if values is None else dict(zip(names, values.T[-len(names) :], strict=True))


def _held_out(dataset: Dataset, rows: Rows, prediction: Prediction) -> dict[str, Any]:
    block: dict[str, Any] = {"row": rows}
    block |= {name: prediction.outputs.get(name, np.nan) for name in INTERVAL_ENDS}
    if dataset.weights is not None:
        block["weight"] = dataset.weights[rows]
    if not (count := len(dataset.classes)):
        block["label"] = list(map(repr, dataset.y[rows].tolist()))
        block["predicted"] = list(map(repr, prediction.predicted.tolist()))
        return block | {"score": prediction.predicted, "score_kind": "number"}
    classes = np.array(dataset.classes, dtype=object)
    block |= {"label": classes[dataset.y[rows]], "predicted": classes[prediction.predicted]}
    if prediction.scores is not None:
        block["score_kind"] = "probability" if prediction.decisions is None else "decision"
    block |= _by_class("score", prediction.scores, count)
    return block | _by_class("probability", prediction.probabilities, count)


def _every_prediction(task: Task, outcome: Outcome) -> pa.Table:
    """Return a row for each candidate's prediction of each validation or test row."""
    parts = [
        (at, fold, rows, prediction)
        for at, inner in outcome.validation.items()
        for fold, (rows, prediction) in enumerate(zip(outcome.validation_rows, inner, strict=True))
    ] + [
        (at, -1, task.split.test, averaged(bag, [1] * len(bag), len(task.dataset.classes)))
        for at, bag in sorted(outcome.test.items())
    ]
    candidates, folds, row_sets, predictions = zip(*parts, strict=True)
    sizes, rows, dataset = list(map(len, row_sets)), np.concatenate(row_sets), task.dataset
    inner_folds = np.repeat(np.array(folds, dtype=np.int32), sizes)
    predicted = np.concatenate([part.predicted for part in predictions])
    columns = {
        "model": pa.repeat(task.name, len(rows)),
        "repeat": np.full(len(rows), task.split.repeat, dtype=np.int32),
        "fold": np.full(len(rows), task.split.fold, dtype=np.int32),
        "candidate": np.repeat(np.array(candidates, dtype=np.int32), sizes),
        "inner_fold": pa.array(inner_folds, mask=inner_folds < 0),
        "row": rows.astype(np.int32),
    }
    if not (count := len(dataset.classes)):
        return pa.table(columns | {"label": dataset.y[rows], "predicted": predicted})
    classes = pa.array(dataset.classes)
    columns |= {"label": classes.take(dataset.y[rows]), "predicted": classes.take(predicted)}
    for output in ("decision", "probability"):
        by_part = [_by_class(output, part.outputs.get(output), count) for part in predictions]
        for name in per_class(output, count):
            values = [
                found[name] if found else np.full(size, np.nan)
                for found, size in zip(by_part, sizes, strict=True)
            ]
            columns[name] = pa.array(np.concatenate(values), from_pandas=True)
    return pa.table(columns)
