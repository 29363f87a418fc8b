"""Times that are held as numbers: 20240205, 202402, offsets from a start date, and parts in separate columns."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from offbeat.reading.cells import Parsed, is_text, sample
from offbeat.reading.dates.days import days_in, month_numbers
from offbeat.reading.dates.times import CLOCK, dates_if_possible, time_of_day
from offbeat.reading.dates.weeks import numbered_weeks
from offbeat.reading.names import date_part, is_clock, is_metric, is_offset, is_stamp, time_unit

_STEPS = {"minute": ("m", 1 / 1440), "hour": ("h", 1 / 24), "day": ("d", 1), "week": ("w", 7), "month": ("mo", 30.4)}
_EXCEL_1970 = 25569


def numbers_as_times(numbers: pl.Series, above: str, *, padded: bool, first: bool, chosen: bool) -> pl.Series | None:
    """The times that a numeric column stands for, if it does.

    `padded` says that it was written like 0007, `first` that its table starts with it, and `chosen` that the user named
    it as the time.
    """
    seen = sorted(x for x in sample(numbers).cast(pl.Float64).to_list() if x is not None and not math.isnan(x))
    if not seen:
        return None
    low, middle, high = seen[0], seen[len(seen) // 2], seen[-1]
    name, unit = numbers.name, time_unit(numbers.name)
    said = padded or is_offset(name)
    # A spreadsheet drops the zeros of 0007. What is left counts from 0, under a name that may be in any language.
    counter = first and low == 0 and len(seen) > 4 and is_metric(name)
    if above and low >= 0 and high < 1e6 and (said or (counter and (numbers.cast(pl.Float64).diff() == 1).all())):
        # Google writes the range like 20240205, and any other date above the table is the day of the export.
        span = days_in(" ".join(re.findall(r"\b\d{8}\b", above)))[-2:] or days_in(above)[-2:]
        return _from_start(numbers, min(span), max(span), unit if said else None) if span else None
    named = chosen or date_part(name) is not None or is_clock(name)
    for digits in (8, 10, 12, 14) if unit == "week" else (6, 8, 10, 12, 14):
        if 1970 <= middle / 10 ** (digits - 4) < 2100 and (named or unit or digits > 6) and middle.is_integer():
            # A metric can stray into this range, but then most of its values are no dates.
            fitting = _from_digits(sample(numbers).drop_nulls(), digits).is_not_null()
            if fitting.sum() > 0.8 * len(fitting) and (named or len(seen) > 2):
                return _from_digits(numbers, digits)
    # A spreadsheet's serial numbers for days are known by their name, or by running on from one day to the next.
    running = (
        len(seen) > 6
        and 40000 < low <= high < 50000
        and is_metric(name)
        and (numbers.cast(pl.Float64).diff().abs() == 1).all()
    )
    if _EXCEL_1970 <= low <= high < 73000 and (chosen or date_part(name) or running):
        return _from_epoch(((numbers.cast(pl.Float64) - _EXCEL_1970) * 86400).round(), 1e6)
    if (per_second := epoch_unit(seen)) and (named or is_stamp(name)):
        return _from_epoch(numbers, 1e6 / per_second)
    return None


def epoch_unit(numbers: Sequence[float]) -> float | None:
    """How many of these numbers make a second, if all can be Unix times between 1989 and 2096."""
    low, high = min(numbers), max(numbers)
    return next((unit for unit in (1, 1e3, 1e6, 1e9) if 6e8 < low / unit <= high / unit < 4e9), None)


def from_parts(columns: Mapping[str, pl.Series], context: str) -> tuple[Parsed, list[str]] | None:
    """Dates from a year column and whichever finer parts stand beside it, with the names of the columns used."""
    named = {date_part(name): column for name, column in reversed(list(columns.items())) if not is_offset(name)}
    parts = {unit: numbers for unit, column in named.items() if unit and (numbers := _part(column, unit)) is not None}
    if "year" not in parts or not 1000 <= (sample(parts["year"]).median() or 0) <= 2200:  # type: ignore[operator]
        return None
    units = next(
        units
        for units in (["month", "day"], ["week"], ["month"], ["quarter"], ["day"], [])
        if all(unit in parts for unit in units)
    )
    year = parts["year"].cast(pl.String)
    used, ends, note = [named[unit].name for unit in ("year", *units)], None, None
    if units == ["week"]:
        weeks = numbered_weeks(parts["year"], parts["week"], " and ".join(used), context, columns)
        dates, ends, note = weeks.values, weeks.ends, weeks.note
    elif units == ["day"]:
        dates = (year + "-" + parts["day"].cast(pl.String)).str.to_date("%Y-%j", strict=False)
    else:
        month = parts["month"] if "month" in units else 3 * parts["quarter"] - 2 if units else None
        day = parts["day"].cast(pl.String) if "day" in units else "1"
        text = year + "-" + ("1" if month is None else month.cast(pl.String)) + "-" + day
        dates = text.str.to_date("%Y-%m-%d", strict=False)
    if 2 * dates.count() < len(dates):
        return None
    return Parsed(dates, note=note, ends=ends), used


def with_clock(dates: pl.Series, columns: Mapping[str, pl.Series]) -> tuple[pl.Series, str] | None:
    """Times from dates that repeat and a column with the hour or time of day, with that column's name."""
    for name, column in columns.items():
        if dates.dtype != pl.Date or not is_clock(name) or column.null_count() > dates.null_count():
            continue
        if column.dtype.is_integer() and column.is_between(0, 23).all():
            column = column.cast(pl.String) + ":00"
        elif column.dtype != pl.Time and not is_text(column):
            continue
        clocks = column.cast(pl.String).str.extract_groups(f"^{CLOCK}$").struct.unnest()
        if clocks["hour"].filter(dates.is_not_null()).null_count() == 0 and dates.drop_nulls().is_duplicated().any():
            return dates.cast(pl.Datetime("us")) + time_of_day(clocks), name
    return None


def _part(column: pl.Series, unit: str) -> pl.Series | None:
    if column.dtype.is_numeric():
        return column.cast(pl.Int64, strict=False)
    if not is_text(column) or unit not in ("month", "quarter"):
        return None
    text = column.cast(pl.String)
    names = text.drop_nulls().unique()
    months = pl.Series(month_numbers(names.to_list()) if len(names) < 50 else [], dtype=pl.Int64)
    if 2 * months.null_count() >= len(months):
        return None
    return text.replace_strict(names, months if unit == "month" else (months + 2) // 3, default=None)


def _from_start(offsets: pl.Series, start: date, end: date, unit: str | None) -> pl.Series | None:
    steps = offsets.cast(pl.Int64, strict=False)
    if unit not in _STEPS:
        # In a language that we do not know, the unit is the one that fills the date range.
        count = int(steps.max()) + 1  # type: ignore[arg-type]
        days = (end - start).days + 1
        unit = next((unit for unit, (_, length) in _STEPS.items() if abs(days / length - count) < 2), None)
        if unit is None or 2 * steps.n_unique() < count:
            return None
    first = pl.Series([start.replace(day=1) if unit == "month" else start]).cast(pl.Datetime("us"))
    by = steps.clip(0, 10**6 if _STEPS[unit][1] <= 1 else 10**4).cast(pl.String) + _STEPS[unit][0]
    return dates_if_possible(pl.select(pl.lit(first).first().dt.offset_by(pl.lit(by))).to_series())


def _from_digits(numbers: pl.Series, digits: int) -> pl.Series:
    whole = numbers.cast(pl.Int64, strict=False)
    distinct = whole.drop_nulls().unique()
    text = distinct.cast(pl.String) + "00000101000000"[digits:]
    times = dates_if_possible(text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False))
    return whole.replace_strict(distinct, times, default=None, return_dtype=times.dtype)


def _from_epoch(numbers: pl.Series, microseconds: float) -> pl.Series:
    scaled = (numbers.cast(pl.Float64) * microseconds).round().clip(-1e16, 1e17)
    return dates_if_possible(scaled.cast(pl.Int64, strict=False).cast(pl.Datetime("us")))
