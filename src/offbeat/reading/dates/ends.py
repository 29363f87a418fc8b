"""The last day of each row's period, where a table gives it."""

import re
from datetime import date

import polars as pl

from offbeat.reading.cells import is_text, sample
from offbeat.reading.dates.days import RANGE, read_days
from offbeat.reading.names import is_end


def period_ends(frame: pl.DataFrame, cells: pl.DataFrame, time: str) -> pl.Series | None:
    """From a range in the time's own cells, from a column such as "Reporting ends", or the time itself if so named."""
    starts = frame[time]
    if starts.dtype != pl.Date:
        return None
    written = cells.get_column(time, default=starts)
    if is_text(written) and any(re.search(RANGE, cell or "") for cell in sample(written).to_list()):
        return _range_ends(starts, written.cast(pl.String))
    if is_end(time):
        return starts
    others = (column for column in frame if column.dtype == pl.Date and is_end(column.name))
    return next((ends for ends in others if _are_periods(starts, ends)), None)


def _are_periods(starts: pl.Series, ends: pl.Series) -> bool:
    """Whether each row ends before the next period starts, unlike campaigns or the whole report's range."""
    spans = pl.DataFrame({"start": starts, "end": ends}).drop_nulls("start").unique().sort("start")
    following = spans["start"].unique().sort()
    following = following.shift(-1).gather(following.search_sorted(spans["start"]))
    is_inside = (spans["start"] <= spans["end"]) & (spans["end"] < following).fill_null(True)
    return bool(is_inside.all(ignore_nulls=False))


def _range_ends(starts: pl.Series, written: pl.Series) -> pl.Series | None:
    pairs = pl.DataFrame({"start": starts, "text": written}).with_columns(key=pl.struct(pl.all()).rank("dense"))
    distinct = pairs.drop_nulls().unique("key")
    texts = [re.split(RANGE, text, maxsplit=1)[-1] for text in distinct["text"]]
    readings = []
    for dayfirst in (True, False):
        whole = read_days(texts, dayfirst)[0]
        short = read_days([re.sub(r"^(\d+([-/.])\d+)\W*$", r"\1\2", text) + " 2000" for text in texts], dayfirst)[0]
        ends = list(map(_end, distinct["start"], texts, whole, short))
        readings.append(pairs["key"].replace_strict(distinct["key"], pl.Series(ends, dtype=pl.Date), default=None))
    fitting = (ends for ends in readings if (starts <= ends).sum() == starts.count())
    return min(fitting, key=lambda ends: (ends - starts).dt.total_days().sum(), default=None)


def _end(start: date, text: str, whole: date | None, short: date | None) -> date | None:
    """The end of a range, which may leave out the year or the month that it shares with the start."""
    try:
        if day := re.fullmatch(r"(\d\d?)(?:, \d{4})?", text):
            return start.replace(day=int(day[1]))
        if short:
            return short.replace(year=start.year + ((short.month, short.day) < (start.month, start.day)))
    except ValueError:
        return None
    return whole
