"""The time zone that a column's offsets from UTC come from."""

import zoneinfo

import pandas as pd


def zone_of(local: pd.DatetimeIndex, universal: pd.DatetimeIndex) -> str | None:
    """Return one fixed offset or, where summer time makes several, a region that has them all."""
    offsets, moments = local - universal, universal.tz_localize("UTC")
    firsts = ~offsets.duplicated()
    if firsts.sum() == 1:
        minutes = round(offsets[0].total_seconds() / 60)
        return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    samples = list(zip(moments[firsts].to_pydatetime(), offsets[firsts], strict=True))
    for name in sorted(zoneinfo.available_timezones(), key=_usual_first):
        region = zoneinfo.ZoneInfo(name)
        # A moment for each offset rules most regions out quickly.
        is_possible = all(moment.astimezone(region).utcoffset() == own for moment, own in samples)
        if is_possible and (moments.tz_convert(region).tz_localize(None) == local).all():
            return name
    return None


def _usual_first(name: str) -> tuple[bool, str]:
    """Regions that agree on these dates may part later. The populous ones are the best bet."""
    cities = (
        "Berlin",
        "London",
        "Athens",
        "New_York",
        "Chicago",
        "Denver",
        "Los_Angeles",
        "Sydney",
    )
    return not name.endswith(cities), name
