"""Seconds since 1970 to the features of a date, in the training table's time zone."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from rlr.data.schema import Feature
from rlr.export.graph import Tensor, count_below, take, where

DAY = 86_400
# The calendar repeats every 400 years, weekdays included.
_CYCLE_DAYS = 146_097
# From here on, a zone's clock follows one rule for ever.
_SETTLED = (np.datetime64("2100", "s") - np.datetime64(0, "s")).astype(int)


def date_part(seconds: Tensor, feature: Feature) -> Tensor:
    """Return one of `rlr.data.columns.dates.PARTS`."""
    if feature.date_part == "days":
        return seconds / DAY
    local = seconds if feature.zone is None else seconds + _offset(seconds, feature.zone)
    day = (local / DAY).floor()
    if feature.date_part == "hour":
        return (local - day * DAY) / DAY * 24
    if feature.date_part == "weekday":
        return _remainder(day + 3, 7)  # 1970 began on a Thursday, and Monday is 0.
    last_days = np.arange(1, 400 * 12).astype("datetime64[M]").astype("datetime64[D]") - 1
    months = count_below([last_days.astype(float)], _remainder(day, _CYCLE_DAYS))
    return where(seconds.is_nan(), np.nan, _remainder(months, 12) + 1)


def _remainder(x: Tensor, divisor: int) -> Tensor:
    return x - (x / divisor).floor() * divisor


def _offset(seconds: Tensor, zone: str) -> Tensor:
    last_seconds, offsets = clock_changes(zone)
    in_cycle = _SETTLED + _remainder(seconds - _SETTLED, _CYCLE_DAYS * DAY)
    return take(offsets, count_below([last_seconds], seconds.minimum(in_cycle).floor()))


@functools.cache
def clock_changes(zone: str) -> tuple[Any, Any]:
    """Return the last second before each change of the zone's clocks, and its offsets from UTC."""

    def offsets(seconds: Any) -> Any:
        moments = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC")
        return moments.tz_convert(zone).tz_localize(None).to_numpy().astype(np.int64) - seconds

    weeks = _SETTLED + np.arange(-_CYCLE_DAYS * 3 // 4, _CYCLE_DAYS + 7, 7, dtype=np.int64) * DAY
    weekly = offsets(weeks)
    changes = np.flatnonzero(np.diff(weekly))
    before, after = weeks[changes], weeks[changes + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        is_before = offsets(middle) == weekly[changes]
        before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
    return before, np.append(weekly[changes], weekly[-1])
