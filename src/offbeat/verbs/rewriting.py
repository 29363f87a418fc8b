"""Repaired values put into the user's own table, with every other cell as it was."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset, Floats, result_names
from offbeat.data.frames import UNNAMED, bare, spread_rows
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask
from offbeat.data.vocabulary import hints_at_amount

Cells = Mapping[str, tuple[Integers, Floats]]
"""For some columns, the positions of the cells that change, and their new values."""

_AFFIXES = re.compile(r"([^\d(<>+−-]*)[-+−]?\d[\d.,' ]*?(\s?[^\w.,:)]*|\s[A-Z]{3})")
"""What stands before and after the figures of a plain number, such as a currency or a percent sign."""
_GLANCE = 200


def rewritten(table: Dataset, cells: Cells, kept: Mask, as_written: bool) -> Any:
    """The table that the user gave with new `cells`, only the `kept` rows, and the old values in columns of their own.

    With `as_written`, the labels of a file come back as its text, and not as the reader typed them.
    """
    typed = table.frame if table.whole is None else table.whole
    names = [name for name in dict.fromkeys([*(m.name for m in table.metrics), *cells]) if name in typed.columns]
    is_flat = table.given is not None and all(name in table.given.columns for name in names)
    frame = table.given if table.given is not None and is_flat else typed
    originals = dict(zip(names, result_names([f"{name}_original" for name in names], frame.columns), strict=True))
    new = {name: (rows, _like(frame[name], typed[name], rows, values)) for name, (rows, values) in cells.items()}
    if table.pandas is not None and is_flat:
        return _in_pandas(table.pandas, new, originals, kept)
    columns = frame.to_dict()
    if as_written:
        columns |= {
            name: text for name, text in table.written.items() if name not in names and not hints_at_amount(name)
        }
    columns |= {name: _replaced(frame[name], rows, values) for name, (rows, values) in new.items()}
    if table.is_column:
        return bare(columns[names[0]]).filter(kept).alias(names[0])
    return table.hand_back(pl.DataFrame(columns | {new: frame[name] for name, new in originals.items()}).filter(kept))


def _like(column: pl.Series, numbers: pl.Series, rows: Integers, values: Floats) -> pl.Series:
    """Values as cells of a column: in its type or, if it is text, written in the way of the cells that they replace."""
    column = bare(column)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series(values).cast(column.dtype, strict=False).fill_null(column.gather(rows))
    some = spread_rows(len(column), _GLANCE)
    mark = "," if any(map(_has_decimal_comma, column[some], numbers[some])) else "."
    texts = []
    for cell, value in zip(column.gather(rows), values, strict=True):
        around = _AFFIXES.fullmatch(cell or "")
        figures = np.format_float_positional(value, trim="-").replace(".", mark)
        if re.fullmatch(r"\d+:\d\d(:\d\d)?", cell or ""):
            figures = _as_clock(round(value), cell)
        texts.append(f"{around[1]}{figures}{around[2]}" if around else figures)
    return pl.Series(texts, dtype=pl.String)


def _as_clock(seconds: int, like: str) -> str:
    """A duration in the form of another.

    >>> _as_clock(307, "0:00:10"), _as_clock(307, "00:10")
    ('0:05:07', '05:07')
    """
    minutes, width = seconds // 60, like.index(":")
    head = f"{minutes:0{width}}" if like.count(":") == 1 else f"{minutes // 60:0{width}}:{minutes % 60:02}"
    return f"{head}:{seconds % 60:02}"


def _has_decimal_comma(cell: str | None, number: Any) -> bool:
    return bool(cell and number and number % 1 and re.search(r",\d+\D*$", cell))


def _replaced(column: pl.Series, rows: Integers, new: pl.Series) -> pl.Series:
    places = np.arange(len(column))
    places[rows] = len(column) + np.arange(len(rows))
    return pl.concat([bare(column).cast(new.dtype), new]).gather(places)


def _in_pandas(
    given: Any, new: Mapping[str, tuple[Integers, pl.Series]], originals: Mapping[str, str], kept: Mask
) -> Any:
    result = given.to_frame(UNNAMED if given.name is None else given.name).copy() if given.ndim == 1 else given.copy()
    in_index: Sequence[Any] = [name for name in result.index.names if str(name) in originals and name not in result]
    if in_index:
        result = result.reset_index(in_index)
    labels = {str(label): label for label in result.columns}
    for name, original in originals.items():
        result[original] = before = result[labels[name]]
        if name in new:
            after = before.astype(object) if before.dtype == "category" else before.copy()
            after.iloc[new[name][0]] = new[name][1].to_numpy() if after.dtype.kind in "iuf" else new[name][1].to_list()
            result[labels[name]] = after
    if given.ndim == 1 and len(originals) == 1 and not in_index:
        return result[kept].iloc[:, 0].rename(given.name)
    return result[kept]
