"""The tables in a JSON document: records, rows, columns, pairs of time and value, and the replies of GA4's API."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from offbeat.reading.cells import RawTable, masked, renamed, sample, unmasked
from offbeat.reading.dates.numeric import epoch_unit
from offbeat.reading.dates.weeks import GOOGLE_REPLY
from offbeat.reading.json_parsing import as_frame
from offbeat.reading.layout import Grid, find_tables
from offbeat.reading.names import date_part, distinct_names, is_clock, is_id, is_stamp
from offbeat.reading.nesting import flattened
from offbeat.reading.numbers import whole_if_possible

_ORDERED = 0.5
"""Steps forwards less steps back, as a share of all. Times go back only where another series starts."""
_FEWEST_STEPS = 10


def json_tables(node: Any, path: str = "") -> Iterator[RawTable]:
    """Every list of records, list of rows or set of equally long columns, named by the keys that lead to it."""
    if isinstance(node, pl.DataFrame) and "metricHeaders" in node:
        yield from json_tables(node.to_dicts(), path)
    elif isinstance(node, pl.DataFrame):
        yield RawTable(_record_cells(node), member=path)
    elif isinstance(node, list) and node:
        if isinstance(node[0], list):
            yield from (replace(table, member=path, lines=None) for table in _row_tables(node))
        elif not isinstance(node[0], dict):
            yield RawTable(pl.DataFrame({path or "column_1": node}, strict=False), member=path)
        elif "metricHeaders" in node[0]:
            for number, report in enumerate(node, 1):
                yield from json_tables(report, f"{path}.{number}".lstrip("."))
        else:
            yield from json_tables(as_frame(node), path)
    elif isinstance(node, dict) and node:
        if "metricHeaders" in node:
            yield RawTable(_ga4_cells(node), member=path, context=GOOGLE_REPLY)
        elif records := _as_rows(node, is_root=not path):
            yield from json_tables(records, path)
        elif all(isinstance(cells, list) and _are_cells(cells[:1]) for cells in node.values()):
            yield RawTable(pl.DataFrame(node, strict=False), member=path)
        else:
            for key, child in node.items():
                yield from json_tables(child, f"{path}.{key}".lstrip("."))


def _row_tables(rows: list[Any]) -> list[RawTable]:
    lists = pl.Series("row", rows, pl.List(pl.String), strict=False)
    if (pairs := _pairs(lists)) is not None:
        return [RawTable(pairs)]
    width = int(lists.list.len().max() or 0)  # type: ignore[arg-type]
    cells = pl.DataFrame({str(place): lists.list.get(place, null_on_oob=True) for place in range(width)})
    return find_tables(Grid(cells, pl.int_range(1, cells.height + 1, eager=True)))


def _pairs(rows: pl.Series) -> pl.DataFrame | None:
    """Rows such as [1741046400000, 65], which charts and monitoring tools write in either order, with names."""
    if rows.list.len().min() not in range(2, 10):
        return None
    columns = flattened(rows.alias("").to_frame(), lists=True).get_columns()
    for place in (0, len(columns) - 1):
        numbers = columns[place].cast(pl.Float64, strict=False).fill_nan(None).drop_nulls()
        steps = numbers.diff().sign()
        # Large numbers in no order are ids or amounts. The first of rows that have a header is no number.
        is_ordered = abs(float(steps.sum())) >= _ORDERED * steps.count() or len(numbers) < _FEWEST_STEPS
        has_header = any(re.fullmatch(r"(?!NaN)[^\W\d].*", str(column[0] or "")) for column in columns)
        if 2 * len(numbers) > len(rows) and is_ordered and not has_header and epoch_unit(sample(numbers).to_list()):
            columns.insert(0, columns.pop(place))
            return pl.DataFrame(
                dict(zip(distinct_names(["time", *["value"] * len(columns[1:])]), columns, strict=True))
            )
    return None


def _record_cells(records: pl.DataFrame) -> pl.DataFrame:
    """Records as columns. Where each record has no time but holds a whole series, its points become the rows."""
    frame = renamed(flattened(records, lists=True), masked)
    for column in () if any(map(_names_a_time, frame.columns)) else frame:
        if (points := _points(column)) is not None:
            rows = pl.int_range(frame.height, eager=True).repeat_by(column.list.len().fill_null(0))
            others = frame[rows.explode().drop_nulls()]
            labels = [other for other in others if other.dtype == pl.String or is_id(other.name)]
            columns = [*points, *labels]
            frame = pl.DataFrame(dict(zip(distinct_names([each.name for each in columns]), columns, strict=True)))
            break
    return pl.DataFrame({unmasked(column.name): whole_if_possible(column) for column in frame})


def _names_a_time(name: str) -> bool:
    return date_part(name) in ("date", "day") or is_clock(name) or is_stamp(name)


def _points(column: pl.Series) -> pl.DataFrame | None:
    """The items of a column of lists, if they are pairs of time and value or records with a date."""
    if not isinstance(column.dtype, pl.List):
        return None
    items = column.filter(column.list.len() > 0)
    if isinstance(column.dtype.inner, pl.Struct):
        is_dated = any(_names_a_time(field.name) for field in column.dtype.inner.fields)
        return flattened(items.explode().struct.unnest(), lists=True) if is_dated else None
    return _pairs(items.explode())


def _ga4_cells(report: dict[str, Any]) -> pl.DataFrame:
    """A report of the Google Analytics Data API, which names its columns once, apart from its rows."""
    rows = report.get("rows")
    if rows is None or not len(rows):
        return pl.DataFrame(schema=[header["name"] for header in _listed(report["metricHeaders"])])
    rows = rows if isinstance(rows, pl.DataFrame) else as_frame(rows)
    return pl.DataFrame(
        rows[f"{kind}Values"].list.get(place).struct.field("value").alias(header["name"])
        for kind in ("dimension", "metric")
        for place, header in enumerate(_listed(report.get(f"{kind}Headers")))
    )


def _listed(records: Any) -> list[dict[str, Any]]:
    return records.to_dicts() if isinstance(records, pl.DataFrame) else records or []


def _as_rows(node: dict[str, Any], *, is_root: bool) -> list[Any] | None:
    """An object's rows, if it is a table in one of the forms that pandas and Matomo write."""
    if isinstance(node.get("columns"), list) and isinstance(node.get("data"), list):
        return [node["columns"], *node["data"]]
    if _are_numbered(node) and not any(isinstance(row, pl.DataFrame) for row in node.values()):
        return [
            {"index": key} | (row if isinstance(row, dict) else {"value": row} if row else {})
            for key, row in node.items()
        ]
    if all(isinstance(cells, dict) and _are_numbered(cells) for cells in node.values()):
        return [
            {"index": key} | {name: cells.get(key) for name, cells in node.items()} for key in next(iter(node.values()))
        ]
    return [node] if is_root and _are_cells(node.values()) else None


def _are_numbered(node: dict[str, Any]) -> bool:
    """Whether an object's keys are dates or positions, and not names."""
    return all(key[:1].isdigit() for key in node)


def _are_cells(values: Any) -> bool:
    return not any(isinstance(value, list | dict | pl.DataFrame) for value in values)
