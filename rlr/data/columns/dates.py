"""Columns of text to dates and times, with their time zone."""

import contextlib
import math
import re
import zoneinfo
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from rlr.data.columns.spellings import (
    DATE,
    MISSING_CATEGORY,
    MONTH_AND_YEAR,
    PLACEHOLDERS,
    TIME,
    as_text,
    matches,
    without,
)
from rlr.data.schema import Feature
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table

_EPOCH = pd.Timestamp(0, unit="s")
_DAY = pd.Timedelta(86_400, unit="s").as_unit("s")  # Nanoseconds overflow in 2262.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CELL = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?([-/., a-z0-9]*?)(?:(?:^|t|,? +){TIME})?",
    re.ASCII,
)
_NUMBER = re.compile(r"-?(?!\d\d\.\d{4}$)\d*\.?\d+")  # But for 01.2015.
# A time that no clock shows.
_LONG_TIME = r"^(?:2[4-9]|[3-9]\d|\d\d\d+):|^-\d+:|^-?\d+ day"
# Regions whose offsets agree on a table's dates may differ on later ones. These are tried first.
_POPULOUS = ("Berlin", "London", "Athens", "New_York", "Chicago", "Denver", "Los_Angeles", "Sydney")

# The features that a date can give: one for a trend, and three for cycles.
PARTS: dict[str, Callable[[pd.DatetimeIndex], pd.Index]] = {
    "days": lambda moments: (moments - _EPOCH) / _DAY,
    "month": lambda moments: moments.month,
    "weekday": lambda moments: moments.day_of_week,
    "hour": lambda moments: (moments - moments.normalize()) / _DAY * 24,
}
_CYCLE_DAYS = {"month": 365, "weekday": 7, "hour": 1}

# Raises an error about the first of the marked cells. The text ends its sentence.
Refuse = Callable[[ArrayLike, str], NoReturn]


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
    # Whether the cells have neither date nor zone, so that they may be durations.
    are_bare_times: bool = False

    def _zone(self) -> str | None:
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

    def stored_in(self, feature: Feature) -> Feature:
        """Add all that new rows need in order to be read as these were."""
        years = self.local.year.dropna()
        years = years[(years >= 1600) & (years < 2200)]  # The others mean "always" or "never".
        # Two-digit years will lie in the hundred around these, if that holds them all.
        fits = not years.empty and years.max() - years.min() <= 99
        first = int(years.min() + years.max()) // 2 - 49 if fits else None
        return replace(
            feature, column_type="date", dayfirst=self.dayfirst, first_year=first, zone=self._zone()
        )

    def part(self, name: str) -> NDArray[np.float64]:
        if name == "hour" and self.are_bare_times:
            return 24 * self.part("days")
        moments = self.universal if name == "days" else self.local
        return PARTS[name](moments).to_numpy(dtype=np.float64)[self.codes]

    def varying_parts(self, among: NDArray[np.bool_]) -> list[str]:
        parts = [name for name in PARTS if pd.Series(self.part(name)[among]).nunique() > 1]
        days = self.local.dropna().normalize().unique()
        if len(days) == 1 and "hour" in parts:  # It then says all that the days do.
            return ["hour"]
        are_months = (days.day == 1).all()
        return [name for name in parts if not (are_months and name == "weekday")]

    def covers(self, part: str, among: NDArray[np.bool_]) -> bool:
        """Whether the part is a cycle that these rows run through, in steps shorter than it."""
        steps, length = np.diff(np.unique(self.part("days")[among])), _CYCLE_DAYS.get(part, 0)
        step = np.median(steps)
        return bool(step < 0.9 * length and steps.sum() + step > 0.99 * length)


def holds_dates(column: Column, missing: Collection[str]) -> bool:
    """Whether most cells are dates or times of day, or all are months such as 01.2015."""
    if column.kind not in (None, "text"):
        return column.kind == "date"
    # A few cells rule most columns out, and Python is quicker at that than Arrow.
    firsts = column.cells[:3].to_pylist()
    if all(_NUMBER.fullmatch(text or "") and text not in missing for text in firsts):
        return False
    for cells in (column.cells[:200], column.cells):
        cells = without(cells, *MISSING_CATEGORY, *PLACEHOLDERS, *missing).drop_null()
        has_dates = 2 * matches(cells, DATE).sum() > len(cells)
        if not (has_dates or matches(cells, MONTH_AND_YEAR).all()):
            return False
    are_durations = matches(cells[:200], r"^\d+:").any() and matches(cells, _LONG_TIME).any()
    return len(cells) > 0 and not are_durations


def read_dates(
    table: Table, column: Column, spec: DatasetSpec, trained: Feature | None = None
) -> Dates:
    """Read new rows as the `trained` column was. Refuse what is no date, or may be one of two."""
    encoded = as_text(column.cells).dictionary_encode().combine_chunks()
    texts = without(pa.chunked_array([encoded.dictionary]), *MISSING_CATEGORY, *spec.missing)
    codes, dayfirst = encoded.indices.to_numpy(), spec.dayfirst
    with contextlib.suppress(pa.ArrowInvalid):  # Arrow is quick, and takes ISO 8601 alone.
        texts[:200].cast(pa.timestamp("us"))  # A long cast is slow to fail.
        moments = pd.DatetimeIndex(texts.cast(pa.timestamp("us")).to_numpy())
        return Dates(moments, moments, codes, dayfirst, np.zeros(len(moments), dtype=bool))

    def refuse(is_faulty: ArrayLike, problem: str) -> NoReturn:
        raise table.cell_error(column, np.asarray(is_faulty)[codes], problem)

    cells = pd.DataFrame([_fields(text or "?") for text in texts.to_pylist()], columns=_FIELDS)
    if dayfirst is None:
        dayfirst = _day_comes_first(cells, trained.dayfirst if trained else None, refuse)
        if trained is None and dayfirst:
            _refuse_year_first(cells, refuse)
    is_swapped = cells.may_swap.eq(True) & bool(dayfirst)
    month, day = cells.month.mask(is_swapped, cells.day), cells.day.mask(is_swapped, cells.month)
    if (is_other := cells.may_swap.eq(True) & (month > 12) & (day <= 12)).any():
        order = "day" if dayfirst else "month"
        refuse(is_other, f"is no date with the {order} first. Spell the dates one way.")

    months = (12 * (_full_years(cells, trained, refuse) - 1970) + month - 1).to_numpy()
    days = months.astype("M8[M]") + (day - 1).to_numpy().astype("m8[D]")
    is_date = month.between(1, 12) & (days.astype("M8[M]") == months.astype("M8[M]"))
    if (is_faulty := ~is_date & texts.is_valid().to_numpy()).any():
        other = "" if trained else ', or the column in "categorical" or "drop"'
        refuse(is_faulty, f'is not a date. Mend it, or list it in the option "missing"{other}.')
    local = days + (1e6 * cells.seconds).round().to_numpy().astype("m8[us]")
    universal = local - cells.offset.fillna(0).to_numpy().astype("m8[m]")
    has_zone = cells.offset.notna().to_numpy()
    are_bare = not (has_zone.any() or cells.has_date.eq(True).any())
    return Dates(
        pd.DatetimeIndex(local), pd.DatetimeIndex(universal), codes, dayfirst, has_zone, are_bare
    )


# Of a cell such as 01/02/03, `month` is the first number and `may_swap` is set. `offset` is the
# minutes ahead of UTC.
_FIELDS = ("year", "month", "day", "has_date", "may_swap", "is_short", "seconds", "offset")


def _fields(text: str) -> tuple[float, ...]:
    """Return a cell's `_FIELDS`, which are all NaN if it spells no date or time."""
    no_date = (math.nan,) * len(_FIELDS)
    if not (cell := _CELL.fullmatch(text.lower())):
        return no_date
    date, hour, minute, second, half, zone = cell.groups("")
    words = re.findall(r"\d+|[a-z]{3,}", date)  # Without the "th" of 5th.
    may_swap = False
    match words:
        case [] if hour:
            year, month, day = "1970", "1", "1"
        case [year, month] if len(year) == 4 and year.isdigit():
            day = "1"
        case [month, year] if len(year) == 4:
            day = "1"
        case [year, month, day] if len(year) == 4 and year.isdigit():
            pass
        case [day, month, year] if month.isalpha():
            pass
        case [month, day, year]:
            may_swap = month.isdigit()
        case _:
            return no_date
    month = str(_MONTHS.index(month[:3]) + 1) if month[:3] in _MONTHS else month
    hours = float(hour or 0) % 12 + 12 * (half == "p") if half else float(hour or 0)
    if not re.fullmatch(r"(\d\d){1,2} \d\d? \d\d?", f"{year} {month} {day}") or (
        date and hours > 24
    ):
        return no_date
    seconds = 3600 * hours + 60 * int(minute or 0) + float(second.replace(",", ".") or 0)
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    offset = (-1 if "-" in zone else 1) * (60 * int(digits[:2]) + int(digits[2:]))
    calendar = int(year), int(month), int(day), bool(date), may_swap, len(year) == 2
    return *calendar, seconds, offset if zone else math.nan


def _day_comes_first(cells: pd.DataFrame, trained: bool | None, refuse: Refuse) -> bool | None:
    """Settle cells such as 01/02/2024: by the training table, or else by the column's others."""
    unsettled = cells.may_swap.eq(True) & (cells.month != cells.day)
    first, second = cells.month[unsettled], cells.day[unsettled]
    proofs = (first > 12).sum() - (second > 12).sum()
    is_open = unsettled & (cells.month <= 12) & (cells.day <= 12)
    remedy = 'Set the option "dayfirst" to true or false.'
    if trained is not None and is_open.any():
        if (is_other := unsettled & (cells.day if trained else cells.month).gt(12)).any():
            refuse(is_other, f"has its day and month in another order than in training. {remedy}")
        return trained
    if (first > 12).any() or (second > 12).any():
        return bool(proofs >= 0)
    if not is_open.any():
        return None
    # Over several years, a number that is always 1 is the first of each month.
    numeric = cells[cells.may_swap.eq(True)]
    for dayfirst, day, month in ((True, "month", "day"), (False, "day", "month")):
        if (numeric[day] == 1).all() and numeric[[month, "year"]].nunique().gt([3, 1]).all():
            return dayfirst
    return refuse(is_open, f"may give the day or the month first. {remedy}")


def _refuse_year_first(cells: pd.DataFrame, refuse: Refuse) -> None:
    """24/01/15 may be in 2024, if the last number varies more than the first, as days would."""
    is_short = cells.may_swap.eq(True) & cells.is_short.eq(True)
    first, last = cells.month[is_short], cells.year[is_short]
    if last.between(1, 31).all() and last.nunique() > first.nunique():
        remedy = 'Write the years in full, or set the option "dayfirst" to true.'
        refuse(is_short, f"may give the year or the day first. {remedy}")


def _full_years(cells: pd.DataFrame, trained: Feature | None, refuse: Refuse) -> pd.Series:
    """Put two-digit years in the training table's hundred years, or else in one run.

    On a circle from 00 to 99 the run starts after the widest gap, which must be twice any other.
    It ends by 2049: so 66 to 89 are 1966 to 1989, and 95 to 05 are 1995 to 2005.
    """
    if not (is_short := cells.is_short.eq(True)).any():
        return cells.year
    first_year = trained.first_year if trained else None
    if trained is None:
        years = np.unique(cells.year.dropna() % 100)
        gaps = np.diff(years, append=years[0] + 100)
        if gaps.max() >= max([10, *2 * np.sort(gaps)[:-1]]):
            last = years[gaps.argmax()]
            first_year = last + (2000 if last < 50 else 1900) - 99
    if first_year is None:
        refuse(is_short, "could be in either of two centuries. Write the years in full.")
    return cells.year.mask(is_short, first_year + (cells.year - first_year) % 100)
