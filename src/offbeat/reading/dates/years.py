"""Dates that are written with no year, such as "November 20", "Thu 20 Nov", "11/20" and "11月20日"."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from unicodedata import normalize

import numpy as np
import polars as pl

from offbeat.reading.cells import Hints, Parsed
from offbeat.reading.dates.days import days_in, first_of_range, month_numbers, read_days, weekday_numbers
from offbeat.reading.dates.times import DAYFIRST_FIX, split_clock, with_times

_LEAP_YEAR = 2000
"""Days are first read into this year, which has room for every one of them."""
_DAYS = 366
_YEARS_BACK = 28
"""After this many years, weekdays and leap days fall as they did before."""
_NAME = r"[^\W\d]{2,}\.?"
_YEARLESS = (
    rf"(?:{_NAME},? )?(?:{_NAME}[ -]\d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th|er|\.)?[ -](?:de )?{_NAME}"
    rf"|\d\d?/\d\d?|\d\d-\d\d|\d\d?\.\d\d?\.|\d\d?[月월] ?\d\d?[日일])(?:,? ?\(?{_NAME}\)?| ?\(\w\))?"
)


def are_yearless(cells: Sequence[str], *, is_named: bool) -> bool:
    """Whether cells are days with no year. Unless `is_named` as dates, they must name two months or an English one."""
    if not re.search(r"\d", cells[0] + cells[-1] if cells else ""):
        return False
    texts = [first_of_range(re.sub(r",? \d\d?:\d\d.*", "", normalize("NFKC", cell))) for cell in cells]
    fitting = list({text for text in texts if re.fullmatch(_YEARLESS, text)})
    if 2 * len(fitting) <= len(set(texts)) or not (is_named or len(fitting) >= 7):
        return False
    if not is_named and not all(re.search(r"[^\W\d]", text) for text in fitting):
        return False
    days = [day for day in _in_leap_year(fitting, None)[0] if day]
    is_english = re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", fitting[0])
    return len(days) > 0.8 * len(fitting) and bool(is_named or is_english or len({day.month for day in days}) > 1)


def parse_yearless(text: pl.Series, labels: Sequence[pl.Series], clues: str, hints: Hints) -> Parsed:
    """Read a column of days with no year. `labels` tell its series apart; `clues` are the file's name and titles."""
    written, stamps = split_clock(text.str.normalize("NFKC").str.strip_chars())
    spellings = written.drop_nulls().unique(maintain_order=True).to_list()
    texts = list(map(first_of_range, spellings))
    read, doubt = _in_leap_year(texts, hints.dayfirst)
    rows = pl.DataFrame({"spelling": written.replace_strict(spellings, range(len(spellings)), default=None)})
    rows = rows.with_columns(
        day=pl.Series(read, dtype=pl.Date).gather(rows["spelling"]),
        series=pl.DataFrame(labels).hash_rows() if labels else 0,
    )
    rows = rows.with_columns(back=_years_back(rows))
    distinct = rows.select("spelling", "day", "back").drop_nulls().unique().rows()
    weekdays = weekday_numbers(texts)
    # The end of a range such as "Feb 19 - Feb 25, 2024" may have the year that its start lacks.
    clues = " ".join([clues, *re.findall(r"\b20\d\d\b", " ".join(spellings))])
    year, why = _last_year([(day, back, weekdays[spelling]) for spelling, day, back in distinct], clues, hints.today)
    stamp = (year - pl.col("back")).cast(pl.String) + pl.col("day").dt.strftime("-%m-%d")
    days = rows.select(stamp.str.to_date("%Y-%m-%d", strict=False)).to_series()
    note = f"The dates in {text.name!r} have no year. They were taken to end in {year}, {why}."
    doubts = (f"Column {text.name!r} {doubt.replace(f'/{_LEAP_YEAR}', '')}", DAYFIRST_FIX) if doubt else None
    return Parsed(with_times(days, stamps), doubts, note)


def _in_leap_year(texts: Sequence[str], dayfirst: bool | None) -> tuple[list[date | None], str | None]:
    def completed(text: str) -> str:
        if not re.fullmatch(_YEARLESS, text):
            return ""
        if re.search("[月월]", text):
            return f"{_LEAP_YEAR}年{text}"
        figures = re.search(r"\d\d?([-/.])\d\d?", text)
        return f"{figures[0]}{'.' if figures[1] == '.' else '/'}{_LEAP_YEAR}" if figures else f"{text} {_LEAP_YEAR}"

    # With a year after it, "Week 3" would pass for March.
    months = month_numbers([re.sub(r"\d+(st|nd|rd|th|er)?", "", text) for text in texts])
    is_day = (month or re.search(r"\d[-/.月월] ?\d", text) for text, month in zip(texts, months, strict=True))
    return read_days([completed(text) if fits else "" for text, fits in zip(texts, is_day, strict=True)], dayfirst)


def _years_back(rows: pl.DataFrame) -> pl.Series:
    """For each row, how many years before the last one its day lies."""
    known = rows.with_row_index().drop_nulls("day").with_columns(pl.col("day").dt.ordinal_day().cast(pl.Int64) - 1)
    day, half = pl.col("day"), _DAYS // 2
    # Each series is followed down the file by the shorter way round the calendar, forwards or backwards.
    known = known.with_columns(step=((day.diff() + half) % _DAYS - half).fill_null(0).over("series"))
    steps = known["step"].to_numpy()
    start = day.first() + (day.first().over("series") - day.first() + half) % _DAYS - half
    places = known.select(start + pl.col("step").cum_sum().over("series")).to_series().to_numpy()
    if not ((steps >= 0).all() or (steps <= 0).all()) or np.ptp(places) < half:
        # In any other order, the dates start after the longest stretch of the calendar that has none.
        days = np.unique(known["day"])
        first = days[np.argmax(np.diff(days, prepend=days[-1] - _DAYS))]
        places = first + (known["day"].to_numpy() - first) % _DAYS
    years = places // _DAYS
    return pl.Series(dtype=pl.Int64).clear(rows.height).scatter(known["index"], years.max() - years)


def _last_year(days: list[tuple[date, int, int | None]], clues: str, today: date | None) -> tuple[int, str]:
    """The year of the newest date, and the reason for it. Each day comes with its years back and its weekday."""
    today = today or date.today()
    options: dict[int, list[date]] = {}
    for year in range(today.year + 1, today.year - _YEARS_BACK, -1):
        with suppress(ValueError):  # 29 February
            options[year] = [day.replace(year=year - back) for day, back, _ in days]
    named_days = days_in(clues)
    named_years = {int(year) for year in re.findall(r"(?<!\d)20\d\d(?=(?:[01]\d[0-3]\d)?(?!\d))", clues)}

    def weekdays_right(dates: list[date]) -> float:
        return sum(day.isoweekday() == weekday for day, (_, _, weekday) in zip(dates, days, strict=True))

    def nearness(dates: list[date]) -> float:
        """A date in a name or title is the first day, the last, or the later day of the download."""
        first, last = min(dates), max(dates)
        gaps = [0 if first <= day <= last else (day - last).days for day in named_days if day >= first]
        return (first in named_days or last in named_days) - min(gaps, default=np.inf)

    def has_no_hole(dates: list[date]) -> float:
        """Days that go from 28 February to 1 March are not those of a leap year."""
        present = set(dates)
        leaps = (date(year, 2, 29) for year in {day.year for day in dates} if calendar.isleap(year))
        return not any(day not in present and {day - timedelta(1), day + timedelta(1)} <= present for day in leaps)

    evidence = (
        (weekdays_right, "as their weekdays show"),
        (nearness, "as the file's name or titles show"),
        (lambda dates: len(named_years & {day.year for day in dates}), "as the file's name or titles show"),
        (lambda dates: max(dates) <= today, "the latest year that fits and is not in the future"),
        (has_no_hole, "the latest year that fits and is not in the future"),
    )
    reasons = []
    for score, reason in evidence:
        scores = {year: score(dates) for year, dates in options.items()}
        best = {year: dates for year, dates in options.items() if scores[year] == max(scores.values())}
        reasons += [reason] * (len(best) < len(options))
        options = best
    return max(options, default=today.year), (reasons or [evidence[-1][1]])[0]
