"""A config's metrics: built-in names, scikit-learn's scorers, and users' functions."""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlr.config.parameters import cannot_import
from rlr.config.problems import Problem, noted
from rlr.core.metrics import METRICS, Metric
from rlr.core.scorers import UnclearDirection, make_metric
from rlr.core.spec import MetricSpec, Spec
from rlr.data.target_types import TARGET_TYPES
from rlr.messages.errors import InputError, did_you_mean
from rlr.paper.protocol import paper_metrics
from rlr.system.files import slug

# For "select_by" and "rank_by": the metric that each kind of dataset goes by.
Choosers = dict[str, dict[str, Metric]]

ASK_DIRECTION = "Say which, as in {name: …, call: …, lower_is_better: true}."
# A metric names files, beside these. tests/topics/test_paper_tables.py finds any that are missing.
_TAKEN = re.compile(
    r"ranks|friedman|pairs|intervals|differences|parameters|datasets|published|grades|leaderboard|"
    r"methods|results|time|optimism|summary|regimes|trivial|trials|learning_curves|timings|time_per_1000|"
    r"auc_scores|auc_graded|confusion|errors|calibration|precision_recall|decision_curve|subgroups|"
    r"residuals|residual_bins|residual_points|thresholds|importances|effects|coefficients|terms|"
    r"term_importances|ablation|rank_breakdown|population|own_scores|ensemble_weights|"
    r"interval_coverage|robustness|"
    r"(leaderboard|pairs|differences|parameters|published)_.*|.*_(distance|optimism)",
    re.IGNORECASE,
)


def read_metrics(spec: Spec, problems: list[Problem]) -> tuple[list[Metric], Choosers]:
    defaults = [name for target in TARGET_TYPES.values() for name in target.default_metrics]
    by_name: dict[str, Metric] = {}
    for at, entry in enumerate(spec.metrics or defaults):
        with noted(problems, "metrics", at):
            metric = read_metric(entry)
            if metric.name.lower() in by_name and not isinstance(entry, str):
                raise InputError(f'two metrics are named "{metric.name}". Rename one.')
            by_name.setdefault(metric.name.lower(), metric)

    metrics = list(by_name.values())
    choosers: Choosers = {"select_by": {}, "rank_by": {}}
    as_reported = paper_metrics if spec.protocol == "paper" else list
    for key in choosers:
        with noted(problems, key):
            for kind, metric in _by_kind(getattr(spec, key), metrics).items():
                choosers[key][kind] = as_reported([metric])[0]
    return as_reported(metrics), choosers


def _by_kind(given: str | dict[str, str] | None, own: Sequence[Metric]) -> dict[str, Metric]:
    """A single name is for every kind of dataset that it applies to."""
    if isinstance(given, str):
        metric = read_metric(given, own)
        return {kind: metric for kind in TARGET_TYPES if metric.applies_to(kind)}
    found = {kind: read_metric(name, own) for kind, name in (given or {}).items()}
    for kind, metric in found.items():
        if kind not in TARGET_TYPES:
            raise InputError(f'"{kind}" is no kind of dataset. Use: {", ".join(TARGET_TYPES)}.')
        if not metric.applies_to(kind):
            raise InputError(f'{metric.name} does not apply to "{kind}". Name another.')
    return found


def read_metric(entry: Any, own: Sequence[Metric] = ()) -> Metric:
    """A name is first sought in `own`."""
    if isinstance(entry, str):
        name = entry.strip().lower()
        named = [metric for metric in own if name in (metric.name.lower(), metric.label.lower())]
        return next(iter(named), None) or METRICS.get(name) or _scorer(name, own)
    spec = MetricSpec.model_validate(entry)
    name = spec.name if slug(spec.name) == spec.name.lower() else slug(spec.name)
    if _TAKEN.fullmatch(name):
        raise InputError(f'a table of the report is named "{name}". Choose another name.')
    if isinstance(spec.call, str) and not re.search("[.:]", spec.call):  # A known one, renamed.
        known = read_metric(spec.call)
        for key in ("needs", "lower_is_better"):
            if getattr(spec, key) not in (None, value := getattr(known, key)):
                raise InputError(f'for {spec.call}, "{key}" is {str(value).lower()}. Remove it.')
        formula = known.formula if known.name in METRICS else "custom"
        return replace(known, name=name, label=spec.name, formula=formula)
    try:
        function = pkgutil.resolve_name(spec.call) if isinstance(spec.call, str) else spec.call
        metric = make_metric(name, function, spec.needs, spec.lower_is_better)
    except UnclearDirection as cause:
        raise InputError(f'"{spec.name}": {cause}. {ASK_DIRECTION}') from None
    except (Exception, SystemExit) as error:
        raise InputError(cannot_import(str(spec.call), error)) from None
    return replace(metric, label=spec.name, formula="custom")


def _scorer(name: str, own: Sequence[Metric]) -> Metric:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        hint = did_you_mean(name, [*get_scorer_names(), *METRICS, *(metric.name for metric in own)])
        raise InputError(
            f'no metric is named "{name}". Use one of {", ".join(METRICS)}, '
            f"a scikit-learn scorer's name, or {{name: …, call: …}}.{hint}"
        )
    metric = make_metric(name, get_scorer(name), lower_is_better=False)
    # Of those that take both, the ones that compare clusterings are for labels.
    is_for_numbers = name.startswith(("neg_", "d2_", "explained_"))
    if metric.needs == "predictions":
        metric = replace(
            metric, needs="numbers" if is_for_numbers and "likelihood" not in name else "labels"
        )
    return metric
