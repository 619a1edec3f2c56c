"""The ranges of a grid, and the bounds of a space."""

import math
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from rlr.core.search import SCALES
from rlr.messages.errors import did_you_mean

MAX_AXIS = 10_000
MAX_CANDIDATES = 100_000
MAX_SAMPLED_GRID = 10**18

_LOG_OF_ZERO = "a log range must start above 0. Give values, not exponents."
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Range(BaseModel):
    """Numbers from start: below stop in steps of `step`, or `num` of them ending at stop."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    start: _Number
    stop: _Number
    step: Annotated[_Number, Field(gt=0)] | Literal["ln2"] | None = None
    num: Annotated[int, Field(strict=True, ge=2, le=MAX_AXIS)] | None = None
    log: bool = Field(False, description="Space the `num` values by a constant ratio.")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if (self.step is None) == (self.num is None) or (self.log and self.num is None):
            raise ValueError("a range needs either step or num, and a log range needs num.")
        if self.stop <= self.start:
            raise ValueError("the range is empty. Set stop above start.")
        if self.log and self.start <= 0:
            raise ValueError(_LOG_OF_ZERO)
        if self.num is None and (self.stop - self.start) / self._stride > MAX_AXIS:
            raise ValueError(f"a range may hold at most {MAX_AXIS:,} values. Use a larger step.")
        return self

    @property
    def _stride(self) -> float:
        return math.log(2) if self.step == "ln2" else float(self.step or 0)

    def values(self) -> list[float]:
        if self.num is None:
            count = math.ceil((self.stop - self.start) / self._stride * (1 - 1e-12))
            values = [self.start + i * self._stride for i in range(count)]
        else:
            shares = [i / (self.num - 1) for i in range(self.num)]
            values = [
                self.start ** (1 - t) * self.stop**t
                if self.log
                else self.start * (1 - t) + self.stop * t
                for t in shares
            ]
        # Round, so that 0.1 + 0.2 is 0.3 and not 0.30000000000000004.
        return [float(f"{value:.12g}") for value in values]


def space_fault(axis: Any) -> str | None:
    """Say what is wrong with one parameter of a space."""
    if hasattr(axis, "rvs") or (isinstance(axis, list) and axis):
        return None
    if not (isinstance(axis, dict) and len(axis) == 1 and set(axis) <= set(SCALES)):
        hint = did_you_mean(next(iter(axis), ""), SCALES) if isinstance(axis, dict) else ""
        scales = ", ".join(SCALES)
        return f"give a list to choose from, or one of {scales}, as in {{log: [0.01, 1]}}.{hint}"
    [(scale, bounds)] = axis.items()
    kind, noun = (Integral, "whole numbers") if scale.endswith("int") else (Real, "numbers")
    if not (isinstance(bounds, list | tuple) and len(bounds) == 2) or not all(
        isinstance(x, kind) and not isinstance(x, bool) and math.isfinite(x) for x in bounds
    ):
        return f"{scale} needs two {noun}: the lowest and the highest."
    if bounds[0] >= bounds[1]:
        return "the range is empty. Put the lower number first."
    if scale.startswith("log") and bounds[0] <= 0:
        return _LOG_OF_ZERO
    return None
