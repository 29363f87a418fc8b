"""Tables with a column for each date, as rank trackers write them, turned into one row for each date."""

import re
from dataclasses import replace
from itertools import pairwise

import polars as pl

from offbeat.reading import names
from offbeat.reading.cells import Hints, RawTable, is_text, masked, sample
from offbeat.reading.dates.days import RANGE, read_days
from offbeat.reading.dates.times import share_of_times
from offbeat.reading.dates.years import are_yearless
from offbeat.reading.numbers import is_missing, mostly_numbers

FEWEST_DATES = 3
"""Two dates side by side are a comparison of two periods, and stay so."""
_FEWEST_NUMBERS = 5
_NAME = r"[^\W\d_]{3,}\.?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:19|20)\d\d"
_NUMBERED = rf"{_YEAR}(?:0[1-9]|1[0-2])?|4\d{{4}}"
"""A year, a month such as 202503, or a spreadsheet's number for a day from 2009 to 2036."""
_DAY = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}(?:[T ]\d\d?:\d\d(?::\d\d)?Z?)?|{_YEAR}[01]\d[0-3]\d"
    rf"|{_YEAR}年\d\d?月(?:\d\d?日)?"
    rf"|\d\d?\.?[- ](?:de )?{_NAME}[- ](?:de )?(?:{_YEAR}|\d\d)|{_NAME} \d\d?, {_YEAR}"
    rf"|{_YEAR}[-/ ]?[WQ]\d\d?|Q[1-4] {_YEAR}|{_YEAR}[-/]\d\d|\d\d?/{_YEAR}|{_MONTH}[- ]{_YEAR}"
)
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATED = rf"(?<![^\W_]){_WEEKDAY}(?:{_DAY})(?:(?:{RANGE})(?:{_DAY}))?(?![^\W_])"
_YEARLESS = rf"^\d\d?/\d\d?$|\b{_WEEKDAY}(?:{_MONTH}[- ]\d\d?|\d\d?[- ]{_MONTH})(?!\w)"
_WHOLE = rf"^(?:{_NAME}[- ](?:de )?(?:{_YEAR}|\d\d?)|\d\d?\.?[- ](?:de )?{_NAME}|{_NUMBERED})$"


def unpivoted(table: RawTable, hints: Hints) -> RawTable:
    """The table in long form if its columns are dates, and the user has named none of those; else as it is."""
    measures = _measures(table.cells.columns) if hints.is_dated and not table.is_log else {}
    if not measures:
        return table
    columns = table.cells.to_dict()
    dated = {name for by_date in measures.values() for name in by_date.values()}
    spelled = {name.casefold() for name in columns} - {name.casefold() for name in measures}
    labelled = {name.casefold() for name in hints.labels}
    if spelled & {name.casefold() for name in (*hints.value, hints.time or "")} or labelled & {
        *map(str.casefold, dated)
    }:
        return table
    others = [column for name, column in columns.items() if name not in dated]
    if any(is_time(column, place) for place, column in enumerate(others)):
        return table
    # A number beside the dates, such as a total or a search volume, would be repeated for each of them.
    is_summary = {
        column.name: is_numbers(column) and not names.is_id(column.name) and column.name.casefold() not in labelled
        for column in others
    }
    if all(is_summary.values()) and others and others[0].name == table.cells.columns[0]:
        is_summary[others[0].name] = False
    labels = [column for column in others if not is_summary[column.name]]

    height = table.cells.height
    dates = list(dict.fromkeys(day for by_date in measures.values() for day in by_date))
    places = pl.int_range(height * len(dates), eager=True)
    rows = places % max(height, 1)
    long = [label.gather(rows).cast(pl.String) for label in labels] + [
        pl.Series(dates).gather(places // max(height, 1))
    ]
    for by_date in measures.values():
        parts = [columns[by_date[day]] if day in by_date else pl.Series().clear(height) for day in dates]
        long.append(_stacked(parts))
    time = "year" if re.fullmatch(_YEAR, dates[0]) else "date"
    headers = names.distinct_names([*(label.name for label in labels), time, *map(masked, measures)])
    left_out = [name for name, summary in is_summary.items() if summary]
    note = f"The columns are {len(dates):,} dates, which were read as rows."
    note += f" The numbers beside them were left out: {names.listing(left_out, 12)}." if left_out else ""
    return replace(
        table,
        cells=pl.DataFrame(dict(zip(headers, long, strict=True))),
        lines=None if table.lines is None else pl.Series(table.lines).gather(rows),
        notes=(*table.notes, note),
        codes=tuple(headers[: len(labels)]),
        time=headers[len(labels)],
    )


def _measures(headers: list[str]) -> dict[str, dict[str, str]]:
    """For each measure, such as "Position" in "1 Mar 2025 Position", its dates as written and their columns."""
    headers = [header for header in headers if re.search(r"\d", header)]
    for pattern in (_DATED, _YEARLESS, _WHOLE) if len(headers) >= FEWEST_DATES else ():
        measures: dict[str, dict[str, str]] = {}
        for header in headers:
            if found := re.search(pattern, header):
                rest = (side.strip(" _-–:.,|()[]") for side in (header[: found.start()], header[found.end() :]))
                measures.setdefault(" ".join(filter(None, rest)) or "value", {}).setdefault(found[0], header)
        measures = {name: by_date for name, by_date in measures.items() if len(by_date) >= FEWEST_DATES}
        if measures and _are_dates(list(next(iter(measures.values())))):
            return measures
    return {}


def are_numbered_dates(texts: list[str]) -> bool:
    """Whether these are years, months or a spreadsheet's numbers for days, which follow each other evenly."""
    if len(texts) < _FEWEST_NUMBERS or not all(re.fullmatch(_NUMBERED, text) for text in texts):
        return False
    steps = {abs(int(one) - int(other)) for one, other in pairwise(texts)}
    # From 202412 to 202501 is 89.
    return steps in ({1}, {7}, {1, 89}) or steps <= {28, 29, 30, 31}


def _are_dates(texts: list[str]) -> bool:
    if re.fullmatch(_NUMBERED, texts[0]):
        return are_numbered_dates(texts)
    # "Week 1" and "Day 30" count from an event, and need no search among the months of every language.
    if names.time_unit(texts[0]) and not re.search("[年月]", texts[0]):
        return False
    days = [re.sub(r"[T ]\d+:.*", "", text) for text in texts]
    return None not in read_days(days)[0] or are_yearless(days, is_named=bool(re.search(_YEARLESS, texts[0])))


def _stacked(parts: list[pl.Series]) -> pl.Series:
    kinds = {part.dtype for part in parts} - {pl.Null}
    kind = kinds.pop() if len(kinds) == 1 else pl.Float64 if all(kind.is_numeric() for kind in kinds) else pl.String
    return pl.concat([part.cast(kind) for part in parts], rechunk=True)


def _filled(column: pl.Series) -> list[str]:
    text = sample(column).cast(pl.String)
    return text.filter(~is_missing(text)).to_list()


def is_numbers(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or (is_text(column) and mostly_numbers(_filled(column)))


def is_time(column: pl.Series, place: int) -> bool:
    """Whether the rows have dates of their own, as those of a table of cohorts do."""
    if place and names.date_part(column.name) is None:
        return False
    if not is_text(column):
        return column.dtype.is_temporal() or names.date_part(column.name) is not None
    return names.date_part(column.name) is not None or share_of_times(_filled(column)) >= 0.5
