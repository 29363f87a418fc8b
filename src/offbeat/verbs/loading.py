"""From whatever the user passed to a dataset, by way of the reader."""

from typing import Any, Literal

import polars as pl

from offbeat.data.dataset import Dataset
from offbeat.data.frames import is_file, is_pandas, to_polars, ungrouped
from offbeat.data.present import as_of
from offbeat.data.resampling import summed
from offbeat.data.roles import ROWS, Roles, settle
from offbeat.errors import InputError
from offbeat.reading import Reading, read_file, type_frame
from offbeat.verbs.options import Options, ReadOptions, TableOptions


def reading(data: Any, options: ReadOptions, roles: Roles | None = None) -> Reading:
    """The typed table in a file or a frame. `roles` are the columns that the user has named."""
    hints: dict[str, Any] = {"dayfirst": options.dayfirst, "decimal": options.decimal, "value": options.value}
    if roles:
        hints |= {"value": roles.numbers, "time": roles.time, "labels": roles.by + roles.segments}
    if is_file(data):
        return read_file(data, table=options.table, compact=roles is not None, **hints)
    return type_frame(to_polars(data), **hints)


def load(data: Any, options: TableOptions) -> Dataset:
    """Read the data, and settle the role of each column."""
    data, groups = ungrouped(data)
    repeats: Literal["by", "segments", "sum"] = "by"
    segments, per = (), None
    if isinstance(options, Options):
        segments, per, repeats = options.segments, options.per, "sum" if options.every else "segments"
    counts_rows = repeats == "sum" and options.value == (ROWS,)
    roles = Roles(() if counts_rows else options.value, options.time, groups + options.by, segments, per, counts_rows)
    dataset = settle(reading(data, options, roles), roles, repeats)
    return dataset.but(pandas=data.copy(deep=False) if is_pandas(data) else None, is_column=isinstance(data, pl.Series))


def in_periods(dataset: Dataset, options: Options) -> Dataset:
    """The dataset as the model takes it: up to the present, with one row for each series and period."""
    if dataset.segments and dataset.time is None:
        raise InputError("Segments are followed over time, and the data has none. Name the date column with `time=`.")
    rates = (f"{m.title!r} is judged as a rate, given how large {m.per!r} is." for m in dataset.metrics if m.per)
    return summed(as_of(dataset.noting(*rates), options.as_of), options.every)


def require_two_seasons(longest: int, period: int | None) -> None:
    if period and longest < 2 * period:
        raise InputError(
            f"{longest} values do not cover two periods of {period}. Leave out `period=`, or use a method that needs "
            "no seasons, as compare does."
        )
