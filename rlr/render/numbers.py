"""Numbers and settings as they appear in pages."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlr.core.metrics import Metric
from rlr.stats.units import magnitude

MISSING = "—"
# From so many decimals on, a number is written with an exponent.
_SCIENTIFIC = 8
# The module `calendar` would name them in the user's language.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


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
        """Return a score for a sentence, with its percent sign."""
        return self(value) + "%" * self.in_percent

    def difference(self, value: float) -> str:
        """Return the size of a difference, other than zero, for a sentence."""
        text = self(abs(value))
        if not text.strip("0."):
            text = f"less than {number(10.0**-self.decimals, self.decimals)}"
        return text + " points" * self.in_percent


PERCENT = Digits(2, in_percent=True)
# For shares, such as sensitivity.
RATE = Digits(1, in_percent=True)
TWO_DECIMALS = Digits(2)


def digits(metric: Metric, scores: ArrayLike) -> Digits:
    """Return about four significant digits for scores of this size; three decimals near 1."""
    if metric.in_percent:
        return PERCENT
    size = magnitude(scores)
    if 0.02 <= size < 10 and not metric.in_target_units:
        return Digits(3)
    return Digits(_SCIENTIFIC if size >= 1e8 else max(0, 3 - math.floor(math.log10(size))))


def three_digits(values: ArrayLike) -> Digits:
    return Digits(max(0, 2 - math.floor(math.log10(magnitude(values)))))


def two_digits(size: float) -> str:
    """Print a rough size, above zero."""
    decimals = 1 - math.floor(math.log10(size))
    return number(round(size, decimals), max(0, decimals))


def count(rows: float) -> str:
    """Print a number of rows. A small mean over repeats keeps one decimal."""
    return number(rows, 1 if rows < 10 and rows != round(rows) else 0)


def percent(share: float) -> str:
    """Print a share for a sentence. Only all is 100%, and only none is 0%."""
    if math.isnan(share):
        return MISSING
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{100 * share:.{1 if 0 < share < 0.1 or 0.99 < share < 1 else 0}f}%"


def date_part(part: str | None) -> Callable[[float], str] | None:
    """Return how to print a feature that was made from a date, if not as a number."""
    return {
        "days": lambda days: str(np.datetime64(math.floor(days), "D")),
        "month": lambda month: _MONTHS[int(month) - 1],
        "weekday": lambda day: _WEEKDAYS[int(day)],
    }.get(part or "")


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def level(alpha: float) -> str:
    """Return the confidence level, such as 95%."""
    return f"{100 * (1 - alpha):g}%"


def ordinal(n: int) -> str:
    if n == 1:
        return "first"
    return f"{n}{'th' if 10 < n % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"


def title(metric: Metric, unit: str = " (%)") -> str:
    """Return a metric's label as a heading, with `unit` if it is printed in percent."""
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
