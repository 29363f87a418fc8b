"""The columns' roles, settled once from a sample and then applied to every bucket."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from offbeat.data.dataset import Dataset
from offbeat.data.frames import pick
from offbeat.data.funnels import columns_of
from offbeat.data.roles import ROWS
from offbeat.errors import InputError
from offbeat.reading import metric_columns
from offbeat.reading.names import POSITION_SUMS, date_part, is_clock, is_end

Load = Callable[[pl.DataFrame], Dataset]


@dataclass(frozen=True)
class Roles:
    table: Dataset
    """The sample, with its roles settled."""
    sample: pl.DataFrame
    """The sample as Spark holds it: only the columns that the executors need."""
    load: Load
    zone: str

    @property
    def keys(self) -> list[str]:
        """The columns that a bucket holds all the rows of. Metrics that are stacked in one column stay together."""
        return [name for name in self.table.by if name != self.table.stacked]

    def typed(self, raw: Dataset) -> Dataset:
        """Some of the user's rows, read as the sample was. Rows with no time are left out."""
        # Amid the sample, "03/04" and "1,200" cannot be read another way, and no row passes for a closing total.
        found = self.load(pl.concat([self.sample, raw.frame, self.sample]))
        frame, time = pick(found.frame, self.table.frame.columns), self.table.time
        rows = found.positions(np.arange(frame.height)) - self.sample.height
        wanted = (rows >= 0) & (rows < raw.frame.height)
        if time:
            frame.replace_column(frame.get_column_index(time), frame[time].cast(self.table.frame[time].dtype))
            wanted &= frame[time].is_not_null().to_numpy()
        kept, days = raw.positions(rows[wanted]), found.days_of(np.flatnonzero(wanted))
        return replace(self.table, frame=frame.filter(wanted), kept=kept, days=days, notes=())


def settle(sample: pl.DataFrame, load: Load, zone: str) -> Roles:
    table = load(sample)
    if table.kept is not None:
        # Or the notes would count the sample's rows that have no time, rather than the table's.
        table = load(sample[table.kept])
    numbers = [name for metric in table.metrics for name in (metric.name, metric.top, metric.per)]
    # A story is told with the stages of its funnel, and a row of a list may be predicted by any other number.
    numbers += [metric.name for metric in columns_of(table)] if table.time else metric_columns(table.frame)
    used = {table.time, *table.by, *table.segments, *table.labels, *numbers}
    # A time may be put together from columns such as year, month and hour.
    wanted = {*used, ROWS, *POSITION_SUMS}
    needed = [name for name in sample.columns if name in wanted or date_part(name) or is_clock(name)]
    needed += [name for name in sample.columns if name not in needed and table.days is not None and is_end(name)]
    frame = pick(table.frame, [name for name in table.frame.columns if name in used])
    table = replace(table, frame=frame, whole=None, given=None)
    return Roles(table, pick(sample, needed), load, zone)


def part(table: Dataset, rows: list[int] | np.ndarray) -> Dataset:
    """Some rows of a table, which remember their positions."""
    return replace(table.part(np.asarray(rows)), whole=None)


def from_spark(rows: pa.Table, names: list[str], zone: str) -> pl.DataFrame:
    """The first columns of an Arrow table under these names, with timestamps in the session's zone."""

    def converted(column: pa.ChunkedArray, name: str) -> pl.Series:
        if getattr(column.type, "tz", None):
            return pl.Series(name, column.cast(pa.timestamp("us", "UTC"))).dt.convert_time_zone(zone)
        return pl.Series(name, column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column)

    return pl.DataFrame(list(map(converted, rows.columns, names))).rechunk()


def known_zone(zone: str) -> str:
    """Spark's name of a time zone as Polars spells it."""
    name = re.sub(r"^(GMT|UTC?)(?=[+-]\d\d:)", "", "UTC" if zone == "Z" else zone)
    try:
        pl.Series(dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(name)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"Days and hours are read in the session's time zone, and {zone!r} is not a standard name for one. "
            "Set spark.sql.session.timeZone to a region such as 'Asia/Kolkata'."
        ) from None
    return name
