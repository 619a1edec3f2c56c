"""The methods paragraph: how the models were fitted and scored, then what each topic adds."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from rlr.messages.wording import counted, listed
from rlr.render.document import joined
from rlr.render.numbers import percent, setting, settings
from rlr.results.manifest import ModelRecord
from rlr.results.schema import MEAN
from rlr.topics.shared.findings import Findings, is_multiclass
from rlr.topics.shared.topic import Topic
from rlr.topics.thresholds import adjustment_methods
from rlr.topics.tuning.candidates import is_numeric

_LONGEST_AXIS = 6
# These baselines are recorded by their alias, and all other models by their import path.
_BASELINES = {
    "lightgbm": "gradient boosting by LightGBM",
    "xgboost": "gradient boosting by XGBoost",
    "catboost": "gradient boosting by CatBoost",
    "ebm": "an explainable boosting machine",
    "forest": "a random forest",
    "knn": "a k-nearest-neighbours model",
}


def methods_paragraph(findings: Findings, topics: Iterable[Topic]) -> str:
    manifest = findings.manifest
    return joined(
        *_models(findings),
        _sources(findings),
        *_splitting(findings),
        *_groups_and_weights(findings),
        *_preprocessing(findings),
        *_tuning(findings),
        *adjustment_methods(findings),
        *_metrics(findings),
        *(sentence for topic in topics for sentence in topic.methods()),
        f"Some results come from earlier runs on the same splits ({listed(manifest.joined)})."
        * bool(manifest.joined),
        _libraries(manifest.versions),
    )


def _libraries(versions: dict[str, str]) -> str:
    # The entries with a space in their names are checksums of code.
    named = [f"{name} {version}" for name, version in versions.items() if " " not in name]
    return f"The study ran on {listed(named, len(named))}."


def _sources(findings: Findings) -> str:
    """Name every dataset, which tells the subset of a benchmark, and where it came from."""
    named = [f"{name} ({record.source.rstrip('.')})" for name, record in findings.datasets.items()]
    limit = findings.spec.max_rows
    subset = f" We left out any table of over {limit:,} rows." if limit else ""
    return f"The data were {listed(named, len(named))}.{subset}"


def _models(findings: Findings) -> Iterator[str]:
    """Say which models have scores, and on how many datasets."""
    scored, models = findings.scored, findings.models
    fitted = dict.fromkeys(record.learner for record in findings.fitted.values())
    datasets = {dataset for model in findings.fitted for dataset in scored[model]}
    if fitted:
        yield f"We evaluated {listed(fitted, len(fitted))} on {counted(len(datasets), 'dataset')}."
    if partial := [m for m in findings.fitted if len(scored[m]) < len(datasets)]:
        counts = [f"{model} on only {len(scored[model])}" for model in partial]
        yield f"There are scores of {listed(counts, len(counts))} of them."
    if failed := [name for name, m in models.items() if not scored[name] and not m.is_published]:
        yield f"We also tried {listed(failed, len(failed))}, which gave no score on any dataset."
    for name in fitted:
        if not (record := findings.learners[name]).is_ensemble:  # Its own topic describes that.
            yield f"{name} is {_model(findings, record)}."


def _model(findings: Findings, record: ModelRecord) -> str:
    own = [name for name, other in findings.fitted.items() if other.learner == record.learner]
    kinds = {findings.datasets[d].target_type.has_classes for m in own for d in findings.scored[m]}
    paths = [record.model] * (True in kinds) + [record.regressor] * (False in kinds)
    classes = dict.fromkeys(
        _BASELINES.get(path, f"implemented by {path}") for path in paths if path
    )
    parts = [settings(record.params)]
    if any(findings.models[name].regime != "default" for name in own):
        parts += [_range(name, values) for name, values in (record.grid | record.space).items()]
        fewest, most = findings.trials.get(record.learner, (1, 1))
        span = f"{fewest:,} to " * (fewest < most)
        points = math.prod(map(len, record.grid.values()))
        if record.search != "grid":
            how = "by TPE" if record.search == "tpe" else "at random"
            parts.append(f"{span}{counted(most, 'trial')}: the default, then drawn {how}")
        elif fewest < points:
            how = " drawn at random" * (record.candidates < points)
            parts.append(f"{span}{counted(most, 'grid point')}{how}")
    if record.default_loss:
        parts.append(f"{record.default_loss.capitalize()} loss for counts")
    if record.budget:
        parts.append(f"at most {record.budget:g} s for a search")
    if record.stops_early:
        parts.append("stopped early on validation rows")
    if record.preprocess != "default":
        steps = record.preprocess
        parts.append("no preprocessing" if steps == "none" else f"preprocessing: {setting(steps)}")
    details = "; ".join(filter(None, parts))
    return " or ".join(classes) + f" ({details})" * bool(details)


def _range(name: str, values: Any) -> str:
    if not isinstance(values, list):
        [(scale, (low, high))] = values.items()
        return (
            f"{name} from {setting(low)} to {setting(high)}{' on a log scale' * ('log' in scale)}"
        )
    if len(values) > _LONGEST_AXIS and is_numeric(values):
        low, high = setting(min(values)), setting(max(values))
        return f"{len(values)} values of {name} from {low} to {high}"
    return f"{name} in {{{', '.join(map(setting, values))}}}"


def _splitting(findings: Findings) -> Iterator[str]:
    cv, rows = findings.spec.cv, findings.run.folds
    made = rows[rows["fold"] != MEAN].groupby("dataset")[["fold", "repeat"]].nunique()
    schemes: dict[str, list[str]] = {}
    for name, record in findings.datasets.items():
        folds, repeats = made.loc[name] if name in made.index else (1, 1)
        if record.splitting or record.official_splits:
            scheme = record.splitting or "the OpenML task's official splits"
        else:
            usual = "stratified" if record.target_type.has_classes else "shuffled"
            kind = usual if findings.manifest.nested else "shuffled, unstratified"
            scheme = f"{kind} {folds}-fold cross-validation (seed {cv.seed})"
        scheme += f", repeated {repeats} times" * int(repeats > 1)
        source = "means over" if folds * repeats > 1 else "from"
        schemes.setdefault(f"{source} {scheme}", []).append(name)
    for scheme, names in schemes.items():
        yield f"{'Scores' if len(schemes) == 1 else f'On {listed(names)}, scores'} are {scheme}."
    for name, record in findings.datasets.items():
        where = f"{name}: " * (len(findings.datasets) > 1)
        yield from (f"{where}{each}" for each in record.notices if each.code == "cut_for_budget")
    has_published = any(record.is_published for record in findings.models.values())
    yield f"Every model {'that we fitted ' * has_published}had the same splits."
    if cv.vary_seeds:
        yield "The models' seeds varied with the repeat and the fold."


def _groups_and_weights(findings: Findings) -> Iterator[str]:
    clauses: dict[str, list[str]] = {}
    for name, record in findings.datasets.items():
        if record.grouped and record.overlap:
            share = record.overlap.in_trained_groups / record.overlap.tested
            clause = "the rows of a group were never split between training and test"
            if share:
                clause = f"{percent(share)} of the test rows belong to groups that were trained on"
            clauses.setdefault(clause, []).append(name)
        if record.exposure:
            clause = f"models learnt the rate per {record.exposure}, weighted by it"
            clauses.setdefault(clause, []).append(name)
        if record.weighted:
            clauses.setdefault("each row counts by its weight", []).append(name)
    for clause, names in clauses.items():
        yield f"On {listed(names)}, {clause}."


def _preprocessing(findings: Findings) -> Iterator[str]:
    kinds = [record.preprocess for record in findings.fitted.values() if not record.is_ensemble]
    if "default" not in kinds:
        return
    has_own = any(kind != "default" for kind in kinds)
    unless = ", except where a model's own preprocessing is named" * has_own
    yield (
        "Any missing numbers were replaced by the median, any categories one-hot encoded, numeric "
        f"features standardised and constant ones dropped{unless}."
    )
    if any(record.text_features for record in findings.datasets.values()):
        yield (
            "Each column of text became up to 30 numbers, the leading components of its TF-IDF "
            "matrix of character n-grams."
        )
    scaling = ", but for the standardising, which saw all rows" * (not findings.manifest.nested)
    yield f"That preprocessing was fitted on each split's training rows only{scaling}."


def _tuning(findings: Findings) -> Iterator[str]:
    spec = findings.spec
    fitted = {name: record for name, record in findings.fitted.items() if not record.is_ensemble}
    bags = {name: spec.bagging if m.bagging is None else m.bagging for name, m in fitted.items()}
    bagged = {name for name in fitted if bags[name]}
    tuned = {name for name, record in fitted.items() if record.learner in findings.trials}
    inside = {dataset for model in bagged | tuned for dataset in findings.scored[model]}
    records = [record for name, record in findings.datasets.items() if name in inside]
    splitters = (
        record.inner_splitting
        or f"an inner {'stratified ' * record.target_type.has_classes}{spec.cv.inner_folds}-fold "
        "cross-validation"
        for record in records
    )
    inner = listed(dict.fromkeys(splitters), conjunction="or")
    if tuned:
        goals = [findings.metrics.get(record.tuned_by or "") for record in records]
        labels = (metric.label if metric else "each metric separately" for metric in goals)
        chosen = f"Parameters were chosen for {listed(dict.fromkeys(labels), conjunction='or')}"
        if findings.manifest.nested:
            yield f"{chosen}, by {inner} on the training rows."
            subject = "A model that is not bagged" if tuned & bagged else "The model"
            yield f"{subject} was then refitted on all the training rows." * bool(tuned - bagged)
        else:
            yield f"{chosen}, by their mean over the test folds, so the scores are optimistic."
    by_bag: dict[str, dict[str, None]] = {}
    for name in filter(bags.get, fitted):
        folds = inner if bags[name] is True else f"{bags[name]} inner folds"
        by_bag.setdefault(folds, {})[fitted[name].learner] = None
    for folds, learners in by_bag.items():
        whose = listed(learners, len(learners), "or")
        yield f"A test prediction by {whose} is the mean of the models fitted in {folds}."
    fitted_once = [
        record.learner
        for name, record in fitted.items()
        if record.offers_held_out
        and name not in bagged | tuned
        and (spec.ensemble or spec.interval or record.calibrate or record.threshold)
    ]
    if fitted_once and spec.cv.inner is None:
        yield (
            f"For {listed(fitted_once, len(fitted_once))}, the model's own held-out predictions "
            "stood in for those of inner folds wherever they could."
        )
    meanings = {
        "default": "its first setting",
        "tuned": "its best setting on the validation rows",
        "ensembled": "a mean over its settings, weighted greedily on the validation rows",
    }
    used = {record.regime for record in findings.fitted.values()}
    if regimes := [f'"{name}" is {meaning}' for name, meaning in meanings.items() if name in used]:
        yield f"In a model's name, {listed(regimes)}."


def _metrics(findings: Findings) -> Iterator[str]:
    metrics = [c.metric for c in findings.comparisons.values() if c.scores.notna().any(axis=None)]
    yield f"We report {listed(metric.label for metric in metrics)}." * bool(metrics)
    averaged = [metric.label for metric in metrics if metric.formula in ("auc", "f1")]
    if averaged and any(map(is_multiclass, findings.datasets.values())):
        yield (
            f"With more than two classes, we macro-average {listed(averaged)} over one class "
            "against the rest."
        )
