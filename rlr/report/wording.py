"""Numbers and settings as they appear in pages."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from rlr.analysis.units import magnitude
from rlr.core.metrics import Metric

MISSING = "—"
# From so many decimals on, a number is written with an exponent.
_SCIENTIFIC = 8


def number(value: float, decimals: int, signed: bool = False) -> str:
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    sign = "+" if signed else ""
    if value and (abs(value) >= 1e9 or decimals >= _SCIENTIFIC):
        return f"{value:{sign}.3e}".replace("e+", "e").replace("-", "−")
    text = f"{value:{sign}z,.{decimals if decimals < _SCIENTIFIC else 0}f}"
    return text.replace("-", "−") if text.strip("+0.") else text.lstrip("+")


@dataclass(frozen=True)
class Digits:
    """How to print scores of one size."""

    decimals: int
    in_percent: bool = False

    def __call__(self, value: float, signed: bool = False) -> str:
        return number(100 * value if self.in_percent else value, self.decimals, signed)

    def spread(self, mean: float, sd: float) -> str:
        return self(mean) if math.isnan(mean + sd) else f"{self(mean)} ± {self(sd)}"

    def amount(self, value: float) -> str:
        """Return a score for a sentence."""
        return self(value) + "%" * self.in_percent

    def gap(self, value: float) -> str:
        """Return the size of a difference, other than zero, for a sentence."""
        text = self(abs(value))
        if not text.strip("0."):
            text = f"less than {number(10.0**-self.decimals, self.decimals)}"
        return text + " points" * self.in_percent


PERCENT = Digits(2, in_percent=True)


def digits(metric: Metric, scores: ArrayLike) -> Digits:
    """Return about four significant digits for scores of this size; three decimals near 1."""
    if metric.in_percent:
        return PERCENT
    size = magnitude(scores)
    if 0.02 <= size < 10 and not metric.in_target_units:
        return Digits(3)
    return Digits(_SCIENTIFIC if size >= 1e8 else max(0, 3 - math.floor(math.log10(size))))


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def ordinal(n: int) -> str:
    return f"{n}{'th' if 10 < n % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"


def title(metric: Metric, unit: str = " (%)") -> str:
    return capitalised(metric.label) + unit * metric.in_percent


def capitalised(text: str) -> str:
    # A name from code, such as neg_log_loss, stays as it is.
    return text if "_" in text else text[:1].upper() + text[1:]


def setting(value: Any) -> str:
    """Return a parameter's value, briefly."""
    match value:
        case float():
            return f"{value:.3g}" if abs(value) < 1000 else f"{value:.6g}"
        case {"model": str(model), "params": dict(params)} if len(value) == 2:
            return f"{model.rpartition('.')[2]}({settings(params)})"
        case dict():
            return f"{{{', '.join(f'{key}: {setting(item)}' for key, item in value.items())}}}"
        case list():
            return f"[{', '.join(map(setting, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def settings(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items())
