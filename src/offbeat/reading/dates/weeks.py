"""Numbered weeks, which are ISO's or Google's.

ISO weeks run from Monday, seven days each. Google's run from Sunday and are cut at New Year, so that week 1 starts on
1 January and every year has a week 53.
"""

import re
from collections.abc import Mapping

import polars as pl

from offbeat.reading.cells import Parsed, sample
from offbeat.reading.names import is_amount, time_unit

GOOGLE_REPLY = "Google Analytics Data API"
_GOOGLE_TITLE = rf"(?m)^#.*\b20\d{{6}}\b|{GOOGLE_REPLY}"
_GOOGLE_NAME = r"(?i)(ga:)?(year[\W_]*week|week of (the )?year)"
_ISO_NAME = r"(?i)iso|\bkw\b"
_SPLIT_WEEK = 1.5
"""Weeks 53 and 1 are two parts of one week if together they hold less than this many usual weeks."""


def is_year_week(name: str, numbers: pl.Series) -> bool:
    """Whether a column holds weeks written like 202406."""
    if time_unit(name) != "week":
        return False
    seen = sample(numbers).drop_nulls().cast(pl.Float64)
    return (seen.is_between(197001, 209954) & (seen % 100).is_between(0, 54)).sum() > 0.8 * len(seen)


def numbered_weeks(
    year: pl.Series, week: pl.Series, name: str, context: str, columns: Mapping[str, pl.Series]
) -> Parsed:
    """The first day of each week, and for Google's the last too.

    `name` is what the columns are called, `context` the text above them, and `columns` those of their table.
    """
    counts = next((each for each in columns.values() if each.dtype.is_numeric() and is_amount(each.name)), None)
    years = year.cast(pl.String)
    mondays = (years + "-" + week.cast(pl.String) + "-1").str.to_date("%G-%V-%u", strict=False)
    if not _are_googles(year, week, mondays, name, context, counts):
        return Parsed(mondays)
    new_year, eve = ((years + day).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) for day in ("-1-1", "-12-31"))
    sundays = new_year + 7 * (week - 1) - new_year.cast(pl.Date).dt.weekday() % 7
    exists = (week >= 1) & (sundays <= eve)
    first, last = pl.max_horizontal(sundays, new_year), pl.min_horizontal(sundays + 6, eve)
    firsts, lasts = (pl.select(pl.when(exists).then(day).cast(pl.Date)).to_series() for day in (first, last))
    return Parsed(firsts, note="The weeks were read as Google's, which start on Sunday and on 1 January.", ends=lasts)


def _are_googles(
    year: pl.Series, week: pl.Series, mondays: pl.Series, name: str, context: str, counts: pl.Series | None
) -> bool:
    """Decided by the first that applies: a name that says ISO, Google's titles, the weeks at New Year, its name."""
    if re.search(_ISO_NAME, name):
        return False
    if (mondays.is_null() & week.is_in([53, 54])).any() or re.search(_GOOGLE_TITLE, context):
        return True
    numbers = 100 * year + week
    present = set(numbers.drop_nulls().unique())
    for first in sorted(number for number in present if number % 100 == 1):
        last = 100 * (first // 100 - 1) + 53
        if last not in present and last - 1 in present:
            return False
        if last in present and counts is not None and len(present) > 4:
            sums = dict(pl.DataFrame({"week": numbers, "count": counts}).group_by("week").sum().iter_rows())
            usual = sorted(sums.values())[len(sums) // 2]
            return sums[last] + sums[first] < _SPLIT_WEEK * usual
    return re.fullmatch(_GOOGLE_NAME, name) is not None
