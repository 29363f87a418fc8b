"""Checks of the options that several verbs share."""

from numbers import Integral
from typing import Any, TypedDict

from offbeat.errors import InputError


class ScanOptions(TypedDict, total=False):
    """The keywords of `scan`, which `check` and `explain` take too."""

    value: Any
    time: Any
    by: Any
    segments: Any
    per: Any
    every: str | None
    period: int | None
    holidays: str | None
    events: Any
    false_alarms: float | None
    table: str | None
    dayfirst: bool | None
    decimal: str | None
    threads: int | None


def whole(name: str, value: Any, least: int = 1) -> int | None:
    """An optional whole number of at least `least`."""
    if value is not None and (isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least):
        raise InputError(f"`{name}=` must be a whole number of at least {least}, not {value!r}.")
    return None if value is None else int(value)
