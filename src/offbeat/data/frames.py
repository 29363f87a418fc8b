"""Any table or column to Polars, and Polars back to pandas for those who came with it."""

import sys
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from offbeat.errors import InputError

UNNAMED = "value"
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def is_pandas(data: object) -> bool:
    # Whoever holds a pandas object has imported pandas, and nobody else should wait for it.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def ungrouped(data: Any) -> tuple[Any, tuple[str, ...]]:
    """The table behind a pandas `groupby`, and the columns that it groups by. Other data has none."""
    if not type(data).__name__.endswith("GroupBy"):
        return data, ()
    table: Any = getattr(data, "obj", None)
    keys = getattr(data, "keys", None)
    keys = keys if isinstance(keys, list) else [keys]
    if getattr(table, "ndim", 0) != 2 or not all(isinstance(key, str) and key in table.columns for key in keys):
        raise InputError("Pass the table itself in place of its groups, and name the columns to group by with `by=`.")
    return table, tuple(keys)


def to_polars(data: Any) -> pl.DataFrame:
    """A table, a column or a plain sequence as a Polars table with the same rows in the same order."""
    if isinstance(data, pl.DataFrame):
        return data.clone()
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if is_pandas(data):
        return pl.DataFrame([_from_pandas_column(column).alias(name) for name, column in _pandas_columns(data)])
    if isinstance(data, pl.Series):
        return pl.DataFrame([data.alias(data.name or UNNAMED)])
    try:
        if isinstance(data, dict):
            return pl.DataFrame([_column(values).alias(str(name)) for name, values in data.items()])
        if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
            column = pl.Series(UNNAMED, data)
            return column.struct.unnest() if column.dtype == pl.Struct else column.to_frame()
        values = data if isinstance(data, np.ndarray) else list(data)
        if len(values) and isinstance(values[0], dict):
            return pl.DataFrame(values, infer_schema_length=None, strict=False)
        if len(values) and np.ndim(values[0]):
            raise InputError("The data has rows but no column names. Put it in a dataframe, or pass one column.")
        return _column(values).to_frame()
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"This {type(data).__name__} cannot be read as a table. "
            "Pass a file's path, a pandas, Polars or Arrow table, or a sequence of numbers."
        ) from error


def _column(values: Any) -> pl.Series:
    if isinstance(values, np.ma.MaskedArray):
        return _column(values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    if isinstance(values, np.ndarray) and values.dtype != object:
        dtype = values.dtype.newbyteorder("=")
        if dtype.kind == "M" and np.datetime_data(dtype)[0] not in ("D", "ms", "us", "ns"):
            dtype = np.dtype("datetime64[us]")
        # Always a copy: results are worked out on first use, by when the caller may have changed the array.
        return pl.Series(UNNAMED, values.astype(np.float64 if dtype in (np.float16, np.longdouble) else dtype))
    items = list(values)
    try:
        column = pl.Series(UNNAMED, items, nan_to_null=True)
        if column.dtype != pl.Object:
            return column
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass
    # Values of mixed types go through text, where the reader types them as it would a file's.
    texts = (str(item) for item in items)
    return pl.Series(UNNAMED, [None if text in ("None", "nan", "<NA>", "NaT") else text for text in texts], pl.String)


def _pandas_columns(data: Any) -> list[tuple[str, Any]]:
    frame = data.to_frame(UNNAMED if data.name is None else data.name) if data.ndim == 1 else data
    named = [(str(label), frame.iloc[:, i]) for i, label in enumerate(frame.columns)]
    names = [name for name, _ in named]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two columns are named {repeated!r}. Rename or drop one of them.")
    # An index that holds dates or names is part of the data; one that only numbers the rows is not.
    for i, label in reversed(list(enumerate(frame.index.names))):
        level = frame.index.get_level_values(i)
        name = str(label) if label is not None else "index" if frame.index.nlevels == 1 else f"level_{i}"
        if name not in names and (label is not None or level.dtype.kind not in "iu"):
            named.insert(0, (name, level.to_series()))
    return named


def _from_pandas_column(column: Any) -> pl.Series:
    if isinstance(column.dtype, sys.modules["pandas"].PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        return pl.from_pandas(column.copy().to_frame(UNNAMED)).to_series()
    except (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError):
        # Polars takes no column of mixed types, and no zone that is a bare offset: there the wall clock counts.
        is_zoned = getattr(column.dtype, "tz", None)
        return _column(column.dt.tz_localize(None).to_numpy() if is_zoned else column.astype(object))


def to_pandas(result: pl.DataFrame, given: Any, time: str | None) -> Any:
    """A result in pandas, keeping the labels and the type of times of the data `given`."""
    import pandas

    labels = {str(label): label for label in getattr(given, "columns", ())}
    frame = pandas.DataFrame({labels.get(c.name, c.name): to_pandas_column(c) for c in result}, copy=False)
    times = None if time is None else dict(_pandas_columns(given)).get(time)
    # A time that was put together from several columns has no type of the user's to keep.
    if times is None:
        return frame
    for name in (
        column.name for column in result if column.name in ("time", "start", "end") and column.dtype.is_temporal()
    ):
        if isinstance(times.dtype, pandas.PeriodDtype):
            frame[name] = frame[name].dt.to_period(times.dtype.freq)
        elif isinstance(times.dtype, pandas.DatetimeTZDtype) and frame[name].dt.tz is None:
            frame[name] = frame[name].dt.tz_localize(times.dtype.tz).astype(times.dtype)
        elif times.dtype.kind == "M":
            frame[name] = frame[name].astype(times.dtype)
        elif type(times.iloc[0]) is date and result[name].dtype == pl.Date:
            frame[name] = frame[name].dt.date
    return frame


def to_pandas_column(column: pl.Series) -> Any:
    values = bare(column).to_pandas()
    return (values.astype("Int64") if column.dtype.is_integer() and column.has_nulls() else values).array.copy()


def bare(column: pl.Series) -> pl.Series:
    """A user's column under a name of ours: most methods of a Series fail if its name looks like a pattern."""
    return column.alias("column")


def pick(frame: pl.DataFrame, names: Any) -> pl.DataFrame:
    """These columns, taken by their exact names: `select` would read a name like `^.*$` as a pattern."""
    return pl.DataFrame({name: frame[name] for name in names})


def distinct_rows(frame: pl.DataFrame) -> int:
    return frame.hash_rows().n_unique()


def numbered_rows(frame: pl.DataFrame) -> np.ndarray:
    """A number from 0 for each row, which equal rows share."""
    return frame.hash_rows().rank("dense").to_numpy().astype(np.int64) - 1


def telling(frame: pl.DataFrame, fixed: Sequence[str], names: Sequence[str]) -> tuple[list[str], int]:
    """Those of `names` that it takes to tell rows apart beside the `fixed` columns, and how many rows then differ.

    Of two that tell the same, the first is kept.
    """
    kept, most = list(names), distinct_rows(pick(frame, [*fixed, *names]))
    for name in reversed(names):
        if distinct_rows(pick(frame, [*fixed, *(other for other in kept if other != name)])) == most:
            kept.remove(name)
    return kept, most


def spread_rows(height: int, most: int) -> np.ndarray:
    """Up to `most` rows from all along a table, unevenly spaced so that they fall in step with no cycle in it."""
    if height <= most:
        return np.arange(height)
    places = np.arange(most)
    return np.unique(((places + places * _GOLDEN_RATIO % 1) * height / most).astype(np.int64))


def matching(labels: pl.Series, pattern: str) -> np.ndarray:
    """Which labels match a pattern in which `*` stands for any text, and nothing else is special."""
    parts = pl.Series(pattern.split("*")).str.escape_regex()
    return bare(labels).cast(pl.String).str.contains(f"(?s)^{'.*'.join(parts)}$").fill_null(False).to_numpy()
