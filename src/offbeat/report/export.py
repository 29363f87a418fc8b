"""Tables as CSV and JSON, for spreadsheets and scripts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

import polars as pl

ROWS_AT_ONCE = 200_000
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^[+-]?[0-9.,]*([eE][+-]?[0-9]+)?%?$"


def write_csv(frame: pl.DataFrame, stream: BinaryIO) -> None:
    """Write UTF-8 CSV with ISO times. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> import io
    >>> write_csv(pl.DataFrame({"page": ["=1+1"], "impact": [-5]}), stream := io.BytesIO())
    >>> stream.getvalue().split()
    [b'page,impact', b"'=1+1,-5"]
    """
    header = _defused(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
    stream.write(header.write_csv(include_header=False).encode("utf-8"))
    for part in _parts(frame):
        cells = [column if column.dtype.is_numeric() else _defused(as_text(column)) for column in part]
        stream.write(
            pl.DataFrame(dict(zip(part.columns, cells, strict=True))).write_csv(include_header=False).encode("utf-8")
        )


def write_json(tables: Mapping[str, pl.DataFrame], notes: Sequence[str], stream: BinaryIO) -> None:
    """Write one object: each table's records under its name, and `notes`. NaN and infinities become null.

    >>> import io
    >>> write_json({"points": pl.DataFrame({"z": [float("inf")]})}, ["A note."], stream := io.BytesIO())
    >>> json.loads(stream.getvalue())
    {'points': [{'z': None}], 'notes': ['A note.']}
    """
    stream.write(b"{")
    for name, frame in tables.items():
        stream.write(f"{json.dumps(name)}:[".encode())
        for index, part in enumerate(_parts(frame)):
            records = pl.DataFrame({column.name: _for_json(column) for column in part}).write_json()
            stream.write((("," if index else "") + records[1:-1]).encode("utf-8"))
        stream.write(b"],")
    stream.write(f'"notes":{json.dumps(list(notes))}}}\n'.encode())


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as text, with times in ISO form."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype.is_temporal():
        return column.dt.to_string("iso")
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)


def _parts(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Slices keep the memory flat, and leave the writing to Python, which tells a closed pipe from a full disk."""
    return frame.iter_slices(ROWS_AT_ONCE)


def _defused(text: pl.Series) -> pl.Series:
    cell = pl.first()
    runs = cell.str.contains(FORMULA) & ~cell.str.contains(SIGNED_NUMBER)
    return text.to_frame().select(pl.when(runs).then("'" + cell).otherwise(cell)).to_series()


def _for_json(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Decimal:
        return column.cast(pl.Float64)
    return as_text(column) if column.dtype.is_temporal() or column.dtype in (pl.Binary, pl.Object) else column
