"""Moments and lengths of time, as users write them in options."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from offbeat.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_SPELLINGS = {
    "s": "s|secs?|seconds?",
    "m": "m|t|mins?|minutes?",
    "h": "h|hrs?|hours?|hourly",
    "d": "d|days?|daily",
    "w": "w|weeks?|weekly",
    "mo": "mo|months?|monthly",
    "q": "q[se]?(-dec)?|qs-jan|quarters?|quarterly",
    "y": "[ya][se]?(-dec)?|[ya]s-jan|years?|yearly",
}
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_LONGEST_SECONDS = 100 * 366 * 86_400


class Every(NamedTuple):
    """The length of a period, in seconds or else in calendar months."""

    seconds: int = 0
    months: int = 0
    weekday: int = 0
    """The day on which weeks start, 0 for Monday."""


def _counted(text: str) -> tuple[float, str | None]:
    """The number and the unit in "15min". As in pandas, "M" is a month and "m" a minute."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)?\s*([a-zA-Z-]*)", text.strip())
    if not found or not found[0]:
        return 0, None
    word = "mo" if found[2] in ("M", "MS", "ME") else found[2].lower()
    unit = next((unit for unit, words in _SPELLINGS.items() if re.fullmatch(words, word)), None) if word else ""
    return float(found[1] or 1), unit


def duration(name: str, given: Any) -> timedelta:
    """A length of time from "36h", "2d", "1w" or a number of days.

    >>> duration("max_age", "36h")
    datetime.timedelta(days=1, seconds=43200)
    """
    count, unit = (given.total_seconds(), "s") if isinstance(given, timedelta) else _counted(str(given))
    if unit is None or unit in _MONTHS or not 0 <= count * _SECONDS[unit or "d"] <= _LONGEST_SECONDS:
        raise InputError(f"`{name}=` takes a length of time such as '36h', '2d' or '1w', not {given!r}.")
    return timedelta(seconds=count * _SECONDS[unit or "d"])


def every(name: str, given: Any) -> Every:
    """A period from "day", "15m", a timedelta or one of pandas' spellings, whose "W-SAT" ends on Saturday.

    >>> every("every", "15min"), every("every", "QS").months, every("every", "W-SAT").weekday
    (Every(seconds=900, months=0, weekday=0), 3, 6)
    """
    if isinstance(given, Every):
        return given
    text, weekday = str(getattr(given, "freqstr", given)), 0
    if anchored := re.fullmatch(rf"(?i)(\d*w)-({'|'.join(_WEEKDAYS)})", text):
        text, weekday = anchored[1], (_WEEKDAYS.index(anchored[2].lower()) + 1) % 7
    count, unit = (given.total_seconds(), "s") if isinstance(given, timedelta) else _counted(text)
    seconds, months = (count * sizes.get(unit or "", 0) for sizes in (_SECONDS, _MONTHS))
    if not 0 < seconds + months * 31 * _SECONDS["d"] <= _LONGEST_SECONDS or seconds % 1 or months % 1:
        raise InputError(
            f"`{name}=` takes hour, day, week, month, quarter, year or a span such as '15m' or '2h', not {given!r}."
        )
    return Every(int(seconds), int(months), weekday)


def zone(name: str, given: Any) -> tzinfo:
    """A time zone, from its name or an offset such as "+05:30"."""
    if isinstance(given, tzinfo):
        return given
    import zoneinfo

    text = str(given).strip()
    with suppress(ValueError):
        if re.fullmatch(r"[-+]\d\d(:?\d\d)?", text) and (
            offset := datetime.fromisoformat(f"2000-01-01T00{text}").tzinfo
        ):
            return offset
    with suppress(LookupError, ValueError, OSError):
        return zoneinfo.ZoneInfo(text)
    known = {each.lower(): each for each in zoneinfo.available_timezones()}
    if text.lower() not in known:
        raise InputError(f"`{name}=` takes the name of a zone, such as 'Europe/Berlin' or 'UTC', not {given!r}.")
    return zoneinfo.ZoneInfo(known[text.lower()])


def moment(name: str, given: Any) -> date:
    """A date or a datetime, from one of those or from ISO text."""
    if isinstance(given, date):
        return given
    try:
        text = str(given).strip()
        return (date if len(text) <= len("2025-03-14") else datetime).fromisoformat(text)
    except ValueError:
        raise InputError(f"`{name}=` takes a date such as 2025-03-14, not {given!r}.") from None
