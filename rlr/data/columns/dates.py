"""Columns of text to dates and times, with their time zone."""

import contextlib
import warnings
import zoneinfo
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from rlr.data.columns.numbers import AmbiguousError, plain_numbers, without
from rlr.data.columns.spellings import DATE, MISSING_CATEGORY, matches
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError

_EPOCH = pd.Timestamp(0, unit="s")
_DAY = pd.Timedelta(86_400, unit="s")
_DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d\d?)([-/.])\s?(\d\d?)[-/.]"
_ZONE = r"(?i)(?<=[\dm.])\s?(z|utc|gmt|[-+]\d\d:?\d\d)$"
# Regions whose offsets agree on a table's dates may differ on later ones. These are tried first.
_POPULOUS = ("Berlin", "London", "Athens", "New_York", "Chicago", "Denver", "Los_Angeles", "Sydney")

# The features that a date can give: one for a trend, and three for cycles.
PARTS: dict[str, Callable[[pd.DatetimeIndex], pd.Index]] = {
    "days": lambda moments: (moments - _EPOCH) / _DAY,
    "month": lambda moments: moments.month,
    "weekday": lambda moments: moments.day_of_week,
    "hour": lambda moments: (moments - moments.normalize()) / _DAY * 24,
}


@dataclass(frozen=True, eq=False)
class Dates:
    # The distinct cells in local time, as written, and in UTC. Without a zone the two are equal.
    local: pd.DatetimeIndex
    universal: pd.DatetimeIndex
    # Each row's place among them.
    codes: NDArray[np.int32]
    dayfirst: bool | None
    # Which of the distinct cells give a time zone.
    has_zone: NDArray[np.bool_]

    def zone(self) -> str | None:
        """Return the cells' one offset from UTC or, with summer time, a region that has theirs."""
        if not self.has_zone.any() or (self.has_zone != self.local.notna()).any():
            return None
        local, universal = self.local[self.has_zone], self.universal[self.has_zone]
        offsets, moments = local - universal, universal.tz_localize("UTC")
        firsts = ~offsets.duplicated()
        if firsts.sum() == 1:
            minutes = round(offsets[0].total_seconds() / 60)
            return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        samples = list(zip(moments[firsts].to_pydatetime(), offsets[firsts], strict=True))
        names = zoneinfo.available_timezones()
        for name in sorted(names, key=lambda name: (not name.endswith(_POPULOUS), name)):
            region = zoneinfo.ZoneInfo(name)
            # One moment for each offset rules most regions out quickly.
            may_fit = all(when.astimezone(region).utcoffset() == offset for when, offset in samples)
            if may_fit and (moments.tz_convert(region).tz_localize(None) == local).all():
                return name
        return None

    def in_zone(self, zone: str) -> "Dates":
        """Move the cells that give a zone to this one, and take the others to be in it."""
        moved = self.universal.tz_localize("UTC").tz_convert(zone).tz_localize(None)
        # An hour that occurs twice is taken as the second, and one that is skipped as the next.
        taken = self.local.tz_localize(zone, np.zeros(len(moved), dtype=bool), "shift_forward")
        return replace(
            self,
            local=moved.where(self.has_zone, self.local),
            universal=self.universal.where(self.has_zone, taken.tz_convert(None)),
        )

    def part(self, name: str) -> NDArray[np.float64]:
        moments = self.universal if name == "days" else self.local
        return PARTS[name](moments).to_numpy(dtype=np.float64)[self.codes]

    def varying_parts(self, among: NDArray[np.bool_]) -> list[str]:
        parts = [name for name in PARTS if pd.Series(self.part(name)[among]).nunique() > 1]
        # If all fall on one day, the hour says all that the days do.
        return (
            ["hour"]
            if parts == ["days", "hour"] and self.local.normalize().nunique() == 1
            else parts
        )


def without_missing(cells: pa.ChunkedArray, missing: Collection[str]) -> pa.ChunkedArray:
    return without(cells, MISSING_CATEGORY | set(map(str.lower, missing)))


def holds_dates(column: Column, missing: Collection[str]) -> bool:
    if column.kind is not None:
        return column.kind == "date"
    sample = without(column.cells[:200], MISSING_CATEGORY).drop_null()
    if len(sample) and (plain_numbers(sample) is not None or matches(sample, DATE).mean() <= 0.5):
        return False
    cells = without_missing(column.cells, missing).drop_null()
    return len(cells) > 0 and bool(matches(cells, DATE).mean() > 0.5)


def read_dates(
    table: Table, column: Column, missing: Collection[str], dayfirst: bool | None
) -> Dates:
    """Raises InputError for a cell that is no date, or if days cannot be told from months."""
    encoded = column.cells.fill_null("").dictionary_encode().combine_chunks()
    spelt = without_missing(pa.chunked_array([encoded.dictionary]), missing)
    codes = encoded.indices.to_numpy()
    with contextlib.suppress(pa.ArrowInvalid):  # Arrow is quick, and takes ISO 8601 alone.
        spelt[:200].cast(pa.timestamp("us"))  # A long cast is slow to fail.
        moments = pd.DatetimeIndex(spelt.cast(pa.timestamp("us")).to_numpy())
        return Dates(moments, moments, codes, dayfirst, np.zeros(len(moments), dtype=bool))
    places, distinct = pd.factorize(spelt.to_numpy())
    texts = pd.Series(distinct, dtype=object)

    def refuse(which: pd.Series, problem: str, kind: type[InputError] = InputError) -> Exception:
        return table.cell_error(column, places[codes] == which.to_numpy().argmax(), problem, kind)

    starts = texts.str.extract(_DAY_AND_MONTH).dropna()
    first, second = (starts[at].astype(int).reindex(texts.index) for at in (0, 2))
    if dayfirst is None and len(starts):
        if (first > 12).any() or (second > 12).any():
            dayfirst = bool((first > 12).sum() >= (second > 12).sum())
        elif (starts[1] == ".").all():
            dayfirst = True  # Nobody puts the month first between points.
        elif (first == second).sum() < len(starts):
            raise refuse(
                first.notna() & (first != second),
                'may give the day or the month first. Set the option "dayfirst" to true or false.',
                AmbiguousError,
            )
    if (wrong := (second if dayfirst else first) > 12).any():
        order = "day" if dayfirst else "month"
        raise refuse(wrong, f"is no date with the {order} first. Spell the dates one way.")

    # A time with no date would otherwise take today's.
    has_time_alone = texts.str.match(r"\d\d?:")
    texts = texts.mask(has_time_alone, "1970-01-01 " + texts)
    has_zone = texts.str.contains(":") & (texts.str.extract(_ZONE)[0].notna())
    without_zone = texts.mask(has_zone, texts.str.replace(_ZONE, "", regex=True))
    leads_with_day = first.notna() & bool(dayfirst)
    universal = _parse(texts, leads_with_day)
    if universal.isna().any():
        raise refuse(
            universal.isna(), 'is not a date. Mend it, or list it in the option "missing".'
        )
    local = _parse(without_zone, leads_with_day) if has_zone.any() else universal

    def by_cell(moments: pd.Series) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(moments.reindex(places))

    is_zoned = has_zone.reindex(places, fill_value=False).to_numpy(dtype=bool)
    return Dates(by_cell(local), by_cell(universal), codes, dayfirst, is_zoned)


def _parse(texts: pd.Series, leads_with_day: pd.Series) -> pd.Series:
    moments = pd.Series(pd.NaT, index=texts.index, dtype="datetime64[us]")
    with warnings.catch_warnings(action="ignore"):
        for dayfirst, group in texts.groupby(leads_with_day):
            # The first cell's form is quick to apply. "mixed" takes the rest one by one.
            for form in (guess_datetime_format(group.iloc[0], bool(dayfirst)) or "mixed", "mixed"):
                left = group[moments[group.index].isna()]
                parsed = pd.to_datetime(
                    left, format=form, dayfirst=dayfirst, utc=True, errors="coerce"
                )
                moments[left.index] = parsed.dt.tz_localize(None).dt.as_unit("us")
    return moments
