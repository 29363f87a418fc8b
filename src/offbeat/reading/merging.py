"""The tables of several files as one."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from offbeat.reading.cells import Hints, RawTable, Typed, is_text
from offbeat.reading.columns import type_table
from offbeat.reading.dates.times import zoned

SOURCE = "source"


def merged(parts: Sequence[Typed], hints: Hints) -> Typed:
    """Files that fit together. A column that they would type differently is typed again from all its cells."""
    parts = [part for part in parts if part.frame.height]
    kinds: dict[str, set[object]] = {}
    for column in (column for part in parts for column in part.frame if column.dtype != pl.Null):
        kind = "number" if column.dtype.is_numeric() else "text" if is_text(column) else column.dtype
        kinds.setdefault(column.name, set()).add(kind)
    disputed = [name for name, found in kinds.items() if len(found) > 1]
    compacted = {column.name for part in parts for column in part.frame if column.dtype == pl.Categorical}

    def cells(part: Typed, column: pl.Series) -> pl.Series:
        if column.name in disputed:
            column = part.source.cells.get_column(column.name, default=column)
            return column if part.source.has_types and not is_text(column) else column.cast(pl.String)
        return column.cast(pl.Categorical) if column.name in compacted else column

    frames = [pl.DataFrame({column.name: cells(part, column) for column in part.frame}) for part in parts]
    whole = _stacked(parts, frames, parts[0].time)
    if not disputed:
        return whole
    again = type_table(whole.source, hints)
    return replace(again, ends=whole.ends, units=whole.units | again.units)


def side_by_side(tables: Sequence[Typed], names: Sequence[str]) -> Typed:
    """Tables that do not fit together, one under another, with a first column that tells them apart."""
    time = next((table.time for table in tables if table.time), None)
    key = SOURCE if all(SOURCE not in table.frame for table in tables) else f"{SOURCE} file"
    frames = []
    for table, name in zip(tables, names, strict=True):
        columns = {key: pl.repeat(name, table.frame.height, eager=True)}
        for column in table.frame:
            is_time = column.name == table.time and time not in table.frame.columns
            columns[time if time and is_time else column.name] = column
        frames.append(pl.DataFrame(columns))
    return _stacked(tables, frames, time)


def _stacked(parts: Sequence[Typed], frames: list[pl.DataFrame], time: str | None) -> Typed:
    frame = pl.concat(_in_one_zone(frames, time), how="diagonal_relaxed", rechunk=False)
    source = RawTable(
        frame,
        has_types=parts[0].source.has_types,
        is_log=all(part.source.is_log for part in parts),
        pieces=tuple(part.source for part in parts),
    )
    ends = None
    if any(part.ends is not None for part in parts):
        ends = pl.concat(pl.Series(dtype=pl.Date).clear(p.frame.height) if p.ends is None else p.ends for p in parts)
    written = {pair for part in parts for pair in part.units.items()}
    units = {name: unit for name, unit in written if sum(name == other for other, _ in written) == 1}
    return Typed(source, frame, time, ends=ends, units=units)


def _in_one_zone(frames: list[pl.DataFrame], time: str | None) -> list[pl.DataFrame]:
    """Logs from winter and from summer have different offsets. Times with no zone are taken to be in the others'."""
    zones = [getattr(frame.schema.get(time or ""), "time_zone", None) for frame in frames]
    if time is None or len(set(zones)) == 1 or any(frame.schema.get(time) == pl.String for frame in frames):
        return frames
    known = [frame[time].dt.cast_time_unit("us") for frame, zone in zip(frames, zones, strict=True) if zone]
    local = pl.concat(times.dt.replace_time_zone(None) for times in known)
    offsets = pl.concat((times.dt.base_utc_offset() + times.dt.dst_offset()).dt.total_minutes() for times in known)
    common = getattr(zoned(local, offsets).dtype, "time_zone", None) or "UTC"

    def moved(times: pl.Series, zone: str | None) -> pl.Series:
        if zone:
            return times.dt.convert_time_zone(common)
        return times.cast(pl.Datetime("us")).dt.replace_time_zone(common, ambiguous="earliest", non_existent="null")

    return [
        frame.with_columns(moved(frame[time], zone)) if time in frame else frame
        for frame, zone in zip(frames, zones, strict=True)
    ]
