"""Numbers and lists as they appear in pages."""

import json
import math
from collections.abc import Mapping
from typing import Any

from rlr.core.metrics import Metric

MISSING = "—"


def number(value: float, decimals: int, signed: bool = False) -> str:
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞"
    text = f"{value:{'+' if signed else ''}z.{decimals}f}"
    return text.lstrip("+") if float(text) == 0 else text.replace("-", "−")


def score(value: float, metric: Metric, signed: bool = False) -> str:
    return number(100 * value, 2, signed) if metric.in_percent else number(value, 3, signed)


def amount(value: float, metric: Metric) -> str:
    """Return a score for a sentence."""
    return score(value, metric) + "%" * metric.in_percent


def gap(value: float, metric: Metric) -> str:
    """Return the size of a difference for a sentence."""
    return score(abs(value), metric) + " points" * metric.in_percent


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def title(metric: Metric, unit: str = " (%)") -> str:
    return capitalised(metric.label) + unit * metric.in_percent


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def setting(value: Any) -> str:
    """Return a parameter's value, briefly."""
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 1000 else f"{value:.6g}"
    if isinstance(value, dict) and set(value) == {"model", "params"}:
        return f"{value['model'].rpartition('.')[2]}({settings(value['params'])})"
    if isinstance(value, list):
        return f"[{', '.join(map(setting, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def settings(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items())
