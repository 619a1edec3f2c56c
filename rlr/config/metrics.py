"""A config's metrics: built-in names, scikit-learn's scorers, and users' functions."""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from rlr.config.parameters import cannot_import
from rlr.config.problems import Place, Problem, explain
from rlr.core.metrics import METRICS, Metric
from rlr.core.scorers import UnclearDirection, make_metric
from rlr.core.spec import MetricSpec
from rlr.messages.errors import did_you_mean
from rlr.system.files import slug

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


def as_entry(entry: Any) -> Any:
    """Give a bare function or scorer the entry that a config would have for it."""
    if not callable(entry):
        return entry
    shown = re.match(r"make_scorer\((\w+)", repr(entry))
    name = shown[1] if shown else getattr(entry, "__name__", "score").strip("<>")
    return {"name": name, "call": entry}


def read_metric(
    entry: Any, place: Place, problems: list[Problem], own: Sequence[Metric] = ()
) -> Metric | None:
    """Return the metric, or None after adding its faults. A name is first sought in `own`."""
    if isinstance(entry, str):
        name = entry.strip().lower()
        named = [metric for metric in own if name in (metric.name.lower(), metric.label.lower())]
        return next(iter(named), None) or METRICS.get(name) or _scorer(name, place, problems, own)
    try:
        spec = MetricSpec.model_validate(as_entry(entry))
    except ValidationError as error:
        problems += explain(error, place)
        return None
    name = spec.name if slug(spec.name) == spec.name.lower() else slug(spec.name)
    if _TAKEN.fullmatch(name):
        problems.append(
            Problem(
                (*place, "name"), f'a table of the report is named "{name}". Choose another name.'
            )
        )
        return None
    if isinstance(spec.call, str) and not re.search("[.:]", spec.call):  # A known one, renamed.
        known = read_metric(spec.call, (*place, "call"), problems)
        for key in ("needs", "lower_is_better") if known else ():
            if getattr(spec, key) not in (None, getattr(known, key)):
                message = f"for {spec.call} this is {str(getattr(known, key)).lower()}. Remove it."
                problems.append(Problem((*place, key), message))
        return known and replace(
            known,
            name=name,
            label=spec.name,
            formula=known.formula if known.name in METRICS else "custom",
        )
    try:
        function = pkgutil.resolve_name(spec.call) if isinstance(spec.call, str) else spec.call
        metric = make_metric(name, function, spec.needs, spec.lower_is_better)
    except UnclearDirection as cause:
        problems.append(Problem(place, f'"{spec.name}": {cause}. {ASK_DIRECTION}'))
        return None
    except (Exception, SystemExit) as error:
        problems.append(Problem((*place, "call"), cannot_import(str(spec.call), error)))
        return None
    return replace(metric, label=spec.name, formula="custom")


def _scorer(
    name: str, place: Place, problems: list[Problem], own: Sequence[Metric]
) -> Metric | None:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        hint = did_you_mean(name, [*get_scorer_names(), *METRICS, *(metric.name for metric in own)])
        message = (
            f'no metric is named "{name}". Use one of {", ".join(METRICS)}, '
            f"a scikit-learn scorer's name, or {{name: …, call: …}}.{hint}"
        )
        problems.append(Problem(place, message))
        return None
    metric = make_metric(name, get_scorer(name), lower_is_better=False)
    # Of those that take both, the ones that compare clusterings are for labels.
    is_for_numbers = name.startswith(("neg_", "d2_", "explained_"))
    if metric.needs == "predictions":
        metric = replace(
            metric, needs="numbers" if is_for_numbers and "likelihood" not in name else "labels"
        )
    return metric
