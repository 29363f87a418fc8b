"""From the options of `scan`, `check` and `explain` to the periods to judge and the settings to judge them by."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from offbeat.data.calendar import Calendar, calendar
from offbeat.data.dataset import Dataset
from offbeat.data.resampling import Periods, summed
from offbeat.data.roles import load
from offbeat.errors import InputError
from offbeat.model import FALSE_ALARMS
from offbeat.verbs.options import ScanOptions, whole

_ROLES = ("value", "time", "by", "segments", "per", "table", "dayfirst", "decimal")


@dataclass(frozen=True)
class Settings:
    period: int | None
    false_alarms: float
    calendar: Calendar
    now: int
    last: int | None = None
    """For `check`: how many of the newest periods to judge from earlier ones alone."""
    window: tuple[int, int] | None = None
    """For `explain`: the ticks to judge from earlier ones alone."""


def load_table(data: Any, options: ScanOptions) -> Dataset:
    if unknown := sorted(set(options) - set(ScanOptions.__annotations__)):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    roles: dict[str, Any] = {name: value for name, value in options.items() if name in _ROLES}
    return load(data, **roles, repeats="sum" if options.get("every") else "segments")


def set_up(table: Dataset, options: ScanOptions) -> tuple[Periods, Settings]:
    if table.segments and table.time is None:
        raise InputError("Segments are followed over time, and the data has none. Name the date column with `time=`.")
    rates = [f"{m.title!r} is judged as a rate, given how large {m.per!r} is." for m in table.metrics if m.per]
    periods = summed(replace(table, notes=(*table.notes, *rates)) if rates else table, options.get("every"))
    table, period = periods.table, whole("period", options.get("period"), least=2)
    require_two_periods(table.groups.sizes.max(), period)
    known = calendar(table.clock, options.get("events"), options.get("holidays"), options.get("dayfirst"))
    return periods, Settings(period, _false_alarms(options.get("false_alarms")), known, table.clock.now())


def require_two_periods(longest: int, period: int | None) -> None:
    if period and longest < 2 * period:
        raise InputError(
            f"{longest} values do not cover two periods of {period}. Leave out `period=`, or use a method that needs "
            "no seasons, as compare does."
        )


def _false_alarms(asked: Any) -> float:
    if asked is None:
        return FALSE_ALARMS
    if not isinstance(asked, Real) or not 0 < float(asked) < math.inf:
        raise InputError(f"`false_alarms=` is a number of false incidents a year and must be above 0, not {asked!r}.")
    return float(asked)
