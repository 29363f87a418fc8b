"""Moments and lengths of time, as users write them in options."""

import re
from datetime import date, datetime, timedelta
from typing import Any

from offbeat.errors import InputError

_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*(w|weeks?|d|days?|h|hours?|m|min|minutes?|)")
_UNITS = {"w": "weeks", "d": "days", "": "days", "h": "hours", "m": "minutes"}


def duration(name: str, given: Any) -> timedelta:
    """A length of time from "36h", "2d", "1w" or a number of days.

    >>> duration("max_age", "36h")
    datetime.timedelta(days=1, seconds=43200)
    """
    if isinstance(given, timedelta):
        return given
    if not (match := _DURATION.fullmatch(str(given).strip().lower())):
        raise InputError(f"`{name}=` takes a length of time such as '36h', '2d' or '1w', not {given!r}.")
    return timedelta(**{_UNITS[match[2][:1]]: float(match[1])})


def moment(name: str, given: Any) -> date:
    """A date or a datetime, from one of those or from ISO text."""
    if isinstance(given, date):
        return given
    try:
        text = str(given).strip()
        return (date if len(text) <= len("2025-03-14") else datetime).fromisoformat(text)
    except ValueError:
        raise InputError(f"`{name}=` takes a date such as 2025-03-14, not {given!r}.") from None
