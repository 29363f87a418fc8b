"""JSON text to Python's lists and dicts, with its long lists of records already as frames.

Python's parser is forgiving, but needs ten times the text's size in memory. So each long list of records is cut out
and given to Polars as JSON Lines, and Python parses the little that is left.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from offbeat.errors import InputError
from offbeat.reading.nesting import flattened

LONG = 500_000
"""The bytes from which a list of records goes to Polars."""
MAX_DEPTH = 16
_MAX_CELLS_PER_BYTE = 10
_MAX_CELLS_PER_VALUE = 100
_CHUNK = 2**20
_MARKS = bytes(byte in b'"[]{}' for byte in range(256))
_FRAME = "\0frame"
"""The only key of the object that stands in for a list that was cut out."""
_SPARSE = "The JSON's records have almost no keys in common, so they do not make a table."


def parse_json(data: bytes) -> Any:
    """A JSON document in UTF-8, or JSON Lines as a list. Outside frames, numbers stay text, to be typed like any."""
    places = _brackets(data)
    marks = np.frombuffer(data, np.uint8)[places]
    opens = (marks == ord("[")) | (marks == ord("{"))
    depths = np.cumsum(2 * opens.view(np.int8) - 1, dtype=np.int32)
    if depths.max(initial=0) > MAX_DEPTH:
        raise InputError(f"The JSON is nested more than {MAX_DEPTH} deep, which is too deep to be a table.")
    # A bracket's level is the number of brackets around it, which is the same for the two of a pair.
    levels = depths - opens
    if len(data) < LONG or depths[-1] != 0:
        return _python_values(data, [])
    outermost = marks[levels == 0]
    if len(outermost) > 2:
        frame = None if ord("[") in outermost else _polars_records(data)
        return _python_values(data, []) if frame is None else frame

    frames: list[pl.DataFrame] = []
    pieces, done = [], 0
    for start, end, records in _long_lists(places, marks, levels):
        # The standard library alone can tell on which line a document is broken.
        if (frame := _polars_records(_as_lines(data, records))) is None:
            return _python_values(data, [])
        pieces += [data[done:start], json.dumps({_FRAME: len(frames)}).encode(), b"\n" * data.count(b"\n", start, end)]
        frames.append(frame)
        done = end + 1
    return _python_values(b"".join([*pieces, data[done:]]), frames)


def as_frame(records: list[dict[str, Any]]) -> pl.DataFrame:
    if len(set().union(*records)) * len(records) > _MAX_CELLS_PER_VALUE * sum(map(len, records)):
        raise InputError(_SPARSE)
    return pl.from_dicts(records, infer_schema_length=None, strict=False)


def _brackets(data: bytes) -> np.ndarray:
    """The positions of the brackets that are not inside strings."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    found, in_string = [], False
    for start in range(0, len(data), _CHUNK):
        chunk = data[start : start + _CHUNK]
        places = np.flatnonzero(np.frombuffer(chunk.translate(_MARKS), bool))
        quotes = np.frombuffer(chunk, np.uint8)[places] == ord('"')
        inside = np.logical_xor.accumulate(quotes) ^ in_string
        found.append(start + places[~(inside | quotes)])
        in_string = inside[-1] if len(inside) else in_string
    return np.concatenate(found)


def _long_lists(places: np.ndarray, marks: np.ndarray, levels: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each long list of records that is in no other list: its two ends, and those of each record."""
    level = levels[0]
    for first, last in np.flatnonzero(levels == level).reshape(-1, 2)[np.diff(places[levels == level])[::2] >= LONG]:
        inner = slice(first + 1, last)
        if marks[first] == ord("{") and last > first + 1:
            yield from _long_lists(places[inner], marks[inner], levels[inner])
        elif set(np.unique(marks[inner][(items := levels[inner] == level + 1)])) == set(b"{}"):
            yield places[first], places[last], places[inner][items].reshape(-1, 2)


def _as_lines(data: bytes, records: np.ndarray) -> bytes:
    starts, ends = records.T.tolist()
    return b"\n".join([data[start : end + 1].replace(b"\n", b"") for start, end in zip(starts, ends, strict=True)])


def _polars_records(lines: bytes) -> pl.DataFrame | None:
    """JSON Lines as a frame, or None for what Polars refuses: NaN, or a field that is an object in some rows only."""
    try:
        schema = pl.scan_ndjson(lines, infer_schema_length=None).collect_schema()
        if flattened(schema.to_frame()).width * lines.count(b"\n") > _MAX_CELLS_PER_BYTE * len(lines):
            raise InputError(_SPARSE)
        return pl.read_ndjson(lines, schema=schema)
    except pl.exceptions.PolarsError:
        return None


def _python_values(data: bytes, frames: list[pl.DataFrame]) -> Any:
    def restored(node: dict[str, Any]) -> Any:
        return frames[int(node[_FRAME])] if _FRAME in node else node

    text = data.decode()
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_hook=restored if frames else None
    )
    try:
        first, end = decoder.raw_decode(text, len(text) - len(text.lstrip()))
        if not text[end:].strip():
            return first
        return decoder.decode("[" + re.sub(r"(?<=[}\]])(?=[ \t\r]*\n\s*[{\[])", ",", text) + "]")
    except json.JSONDecodeError as error:
        raise InputError(
            f"The JSON is broken or cut off at line {error.lineno} ({error.msg}). Export or download it again."
        ) from error
