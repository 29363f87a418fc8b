"""Text to dates and times: the clock and the zone here, the day in `days`."""

import re

import polars as pl

from offbeat.reading.cells import Parsed, sample
from offbeat.reading.dates.days import might_be_day, read_days
from offbeat.reading.names import date_part

CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"(?:\s?(?P<half>[AaPp])\.?\s?[Mm]\.?)?"
)
DAYFIRST_FIX = "Choose with `dayfirst=True` (day first) or `dayfirst=False` (month first)."
_ZONE = r"\s?(?P<utc>Z|UTC|GMT)?(?:(?P<hours>[-+][0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?(?: [A-Z]{2,5}| \(.*\)|\[.*\])?"
_STAMP = rf"^(?P<day>.*?)[T\s,]+{CLOCK}{_ZONE}$"
# Other ways to write a clock, and the usual way that each is turned into.
_CLOCK_SPELLINGS = {
    r"^(\d\d?:[\d:]+(?:\s?[AP]M)?),? (.*\d)$": "${2} ${1}",
    r"(\d{4} \d\d?)\.(\d\d)\.(\d\d)$": "${1}:${2}:${3}",
    r"(\dT\d\d)(Z?)$": "${1}:00${2}",
    r"(\d{8}T\d\d)(\d\d)(\d\d)": "${1}:${2}:${3}",
    r"( \d\d?)\s?([AaPp][Mm])$": "${1}:00${2}",
    r"(?:上午|午前|오전) ?([\d:]+)$": " ${1}am",
    r"(?:下午|午後|오후) ?([\d:]+)$": " ${1}pm",
}
_ISO_FORMATS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?": "%Y-%m-%d %H:%M:%S%.f",
}
# One place for each common rule of summer time, and for each offset that is not a whole hour.
_ZONES = (
    "Europe/Berlin Europe/London Europe/Athens America/New_York America/Chicago America/Denver America/Los_Angeles "
    "America/Halifax America/Anchorage America/St_Johns America/Santiago America/Sao_Paulo America/Mexico_City "
    "Australia/Sydney Australia/Adelaide Australia/Darwin Pacific/Auckland Asia/Jerusalem Africa/Cairo Asia/Kolkata "
    "Asia/Tehran Asia/Kathmandu Asia/Yangon"
)


def iso_times(cells: list[str], column: pl.Expr, *, strict: bool) -> pl.Expr | None:
    """The quick way to read a column whose sampled cells are all ISO dates, or all ISO times with no zone."""
    for pattern, form in _ISO_FORMATS.items():
        if cells and all(re.fullmatch(pattern, cell) for cell in cells):
            if "%H" in form:
                return column.str.to_datetime(form, time_unit="us", strict=strict)
            # Parsing an ISO date is quicker than looking it up.
            return column.str.to_date(form, strict=strict, cache=False)
    return None


def share_of_times(cells: list[str]) -> float:
    """The share of a column's sampled cells that are dates or times."""
    if iso_times(cells, pl.first(), strict=False) is not None:
        return 1
    if not any(might_be_day(re.sub(r"^\d+:\S+|\d:.*", "", cell)) for cell in cells):
        return 0
    days = [day for day in split_clock(pl.Series(cells))[0].to_list() if might_be_day(day)]
    return sum(day is not None for day in read_days(days)[0]) / len(cells) if days else 0


def split_clock(text: pl.Series) -> tuple[pl.Series, pl.DataFrame | None]:
    """Each cell's day, and the parts of its clock and zone if any cell has one."""
    for spelling, usual in _CLOCK_SPELLINGS.items():
        if any(re.search(spelling, cell) for cell in sample(text).to_list()):
            text = text.str.replace(spelling, usual)
    if not text.str.contains(":", literal=True).any():
        return text, None
    stamps = text.str.extract_groups(_STAMP).struct.unnest()
    return stamps["day"].fill_null(text), stamps


def parse_times(text: pl.Series, dayfirst: bool | None, context: str) -> Parsed:
    """Read a text column as dates, or as times if any cell has a time of day."""
    if (times := _from_iso(text)) is not None:
        return Parsed(times)
    distinct = text.drop_nulls().unique(maintain_order=True)
    days, stamps = split_clock(distinct.str.strip_chars())
    spellings = days.unique(maintain_order=True)
    read, doubt = read_days(spellings.to_list(), dayfirst, context, monthly=date_part(text.name) == "month")
    times = days.replace_strict(spellings, pl.Series(read, dtype=pl.Date), return_dtype=pl.Date)
    times = with_times(times, stamps)
    values = text.replace_strict(distinct, times, default=None, return_dtype=times.dtype)
    return Parsed(values, (f"Column {text.name!r} {doubt}", DAYFIRST_FIX) if doubt else None)


def with_times(days: pl.Series, stamps: pl.DataFrame | None) -> pl.Series:
    """Days put together again with the clocks and zones that `split_clock` took from them."""
    if stamps is None:
        return days
    return zoned(dates_if_possible(days.cast(pl.Datetime("us")) + time_of_day(stamps)), _offsets(stamps))


def _from_iso(text: pl.Series) -> pl.Series | None:
    """The times of a column that is ISO throughout, which needs no pattern matched in each cell."""
    cells = sample(text).drop_nulls().to_list()
    zone = re.search(r":\d\d(?:\.\d+)?(Z| UTC|[-+]\d\d(?::?\d\d)?)$", cells[0]) if cells else None
    cut = -len(zone[1]) if zone else None
    column = pl.first().str.head(cut) if cut else pl.first()
    if (quick := iso_times([cell[:cut] for cell in cells], column, strict=False)) is None:
        return None
    local = text.to_frame().select(quick).to_series()
    # Python has no year 0, so no message could show such a date.
    if local.null_count() > text.null_count() or text.str.starts_with("0").any():
        return None
    if not cut:
        return dates_if_possible(local)
    suffixes = text.str.tail(-cut)
    distinct = suffixes.drop_nulls().unique()
    offsets = _offsets(distinct.str.extract_groups(f"^{_ZONE}$").struct.unnest())
    return None if offsets.has_nulls() else zoned(dates_if_possible(local), suffixes.replace_strict(distinct, offsets))


def time_of_day(clocks: pl.DataFrame) -> pl.Series:
    """The time since midnight, from the groups of `CLOCK`: zero where there is no clock, null for 25:70."""
    hour, minute, second = (
        pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0) for part in ("hour", "minute", "second")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    seconds = pl.when(hour <= 24, minute < 60, second < 61).then(3600 * hour + 60 * minute + second)
    return clocks.select((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()


def dates_if_possible(times: pl.Series) -> pl.Series:
    """Dates in place of times that have no zone and are all midnight."""
    is_naive = isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone is None
    if is_naive and all((part.dt.truncate("1d") == part).all() for part in (sample(times), times)):
        return times.dt.date()
    return times


def _offsets(zones: pl.DataFrame) -> pl.Series:
    """Minutes ahead of UTC, from the groups of `_ZONE`; null where no zone is given."""
    hours, minutes = (zones[part].cast(pl.Int64) for part in ("hours", "minutes"))
    sign = 1 - 2 * zones["hours"].str.starts_with("-").cast(pl.Int64)
    return (60 * hours + sign * minutes.fill_null(0)).fill_null(0 * zones["utc"].str.len_bytes())


def zoned(local: pl.Series, offsets: pl.Series) -> pl.Series:
    """Put times in a zone whose clocks show what the file shows, else in UTC. Dates stay as they are written."""
    if local.dtype == pl.Date or offsets.count() == 0:
        return local
    offsets = offsets.forward_fill().backward_fill()
    instants = (local - (offsets * 60_000_000).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")
    if offsets.min() == offsets.max() and offsets[0] in range(-720, 841, 60):
        return instants.dt.convert_time_zone(f"Etc/GMT{-offsets[0] // 60:+}" if offsets[0] else "UTC")
    pairs = ((sample(instants), sample(local)), (instants, local))
    for zone in _ZONES.split():
        if all((at.dt.convert_time_zone(zone).dt.replace_time_zone(None) == shown).all() for at, shown in pairs):
            return instants.dt.convert_time_zone(zone)
    return instants
