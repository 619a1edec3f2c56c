"""Lists and ranges to the candidates that a model is tuned over."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_AXIS = 10_000
MAX_CANDIDATES = 100_000
MAX_SAMPLED_GRID = 10**18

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
            raise ValueError("a log range must start above 0. Give values, not exponents.")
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
        # So that 0.1 + 0.2 is the 0.3 that was meant.
        return [float(f"{value:.12g}") for value in values]


def grid_size(axes: Mapping[str, Sequence[Any]]) -> int:
    return math.prod(map(len, axes.values()))


def candidates(
    axes: Mapping[str, Sequence[Any]], sample: int | None, seed: int
) -> tuple[dict[str, Any], ...]:
    """Return the grid's points in config order (last axis fastest), or a seeded sample of them."""
    positions: Sequence[int] = range(grid_size(axes))
    if sample is not None and sample < len(positions):
        positions = sorted(random.Random(seed).sample(positions, sample))

    def point(position: int) -> dict[str, Any]:
        chosen = {}
        for name in reversed(list(axes)):
            position, index = divmod(position, len(axes[name]))
            chosen[name] = axes[name][index]
        return {name: chosen[name] for name in axes}

    return tuple(map(point, positions))
