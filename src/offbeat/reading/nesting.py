"""Nested fields as columns of their own, named with dots: `device.category`."""

from collections.abc import Iterator

import polars as pl

from offbeat.reading.names import distinct_names

MAX_LIST_COLUMNS = 100


def flattened(frame: pl.DataFrame, *, lists: bool = False) -> pl.DataFrame:
    """Spread structs over columns; with `lists`, also lists of plain values and lists of a single item."""
    if not any(dtype.is_nested() for dtype in frame.dtypes):
        return frame

    def spread(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        # Most methods of a Series fail if its name looks like a pattern.
        column = column.alias("")
        if column.dtype == pl.Struct:
            for part in column.struct.unnest():
                yield from spread(f"{name}.{part.name}", part)
        elif lists and isinstance(column.dtype, pl.List):
            width = int(column.list.len().max() or 0)  # type: ignore[arg-type]
            # In a list of records, such as GA4's event_params, the first of one row is not the first of another.
            if width > 1 and column.dtype.inner.is_nested():
                yield name, column
                return
            for place in range(min(width, MAX_LIST_COLUMNS)):
                yield from spread(name if width == 1 else f"{name}.{place}", column.list.get(place, null_on_oob=True))
        else:
            yield name, column

    parts = [part for column in frame for part in spread(column.name, column)]
    names = distinct_names([name for name, _ in parts])
    return pl.DataFrame({name: column for name, (_, column) in zip(names, parts, strict=True)})
