"""Find the series of a table, by the quickest way that the arrangement of its rows allows."""

from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from offbeat import parallel
from offbeat.data.groups import Groups, Integers

_GLANCE = 1 << 12
_CHUNK = 1 << 22
_PIECE = 1 << 18
_WORD_BITS = 63
_PACKED_TYPES = (pl.String, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)
_Layout = tuple[Integers, Integers, int]
"""The starts, sizes and stride of `Groups`."""
_Scattered = tuple[Integers, Integers, bool]
"""The starts and order of `Groups`, and whether they are timed."""


def group(keys: pl.DataFrame, height: int, times: Integers | None = None) -> Groups:
    """Find the series in any row order. Hashing keys is the slow way, so first try the two usual layouts."""
    if not keys.width:
        return Groups(keys, np.array([0]), np.array([height]))
    plain = pl.DataFrame([_comparable(column.alias(f"key{i}")) for i, column in enumerate(keys)])
    if layout := _one_after_another(plain) or _taking_turns(plain):
        starts, sizes, stride = layout
        return Groups(keys[starts], starts, sizes, stride, is_timed=times is not None and _rise(times, starts, stride))
    starts, order, is_timed = _sorted(plain, times) or _hashed(plain)
    sizes = np.diff(starts, append=height)
    # Numbered by their first rows, the series are the same from one run to the next.
    firsts = np.argsort(order[starts])
    return Groups(keys[order[starts[firsts]]], starts[firsts], sizes[firsts], 1, order, is_timed)


def _rise(times: Integers, starts: Integers, stride: int) -> bool:
    """Whether every row is later than the one a `stride` before it, unless it `starts` a series."""
    later = np.empty(len(times), bool)
    np.greater(times[stride:], times[:-stride], out=later[stride:])
    later[starts] = True
    return bool(later.all())


def _comparable(column: pl.Series) -> pl.Series:
    return column.to_physical() if isinstance(column.dtype, pl.Categorical | pl.Enum) else column


def _differ(keys: pl.DataFrame, lag: int) -> Integers:
    """The rows whose keys are not those of the row `lag` before."""

    def within(start: int) -> Integers:
        later = keys.slice(start + lag, _CHUNK // 4)
        unequal = (a.ne_missing(b) for a, b in zip(later, keys.slice(start, later.height), strict=True))
        different = next(unequal)
        for more in unequal:
            different |= more
        return different.arg_true().to_numpy().astype(np.int64) + start + lag

    return np.concatenate(parallel.run(within, range(0, max(keys.height - lag, 1), _CHUNK // 4)))


def _one_after_another(keys: pl.DataFrame) -> _Layout | None:
    if keys.height > _GLANCE and len(_differ(keys.head(_GLANCE), 1)) > _GLANCE // 2:
        return None
    starts = np.concatenate([[0], _differ(keys, 1)])
    if keys[starts].n_unique() < len(starts):
        return None
    return starts, np.diff(starts, append=keys.height), 1


def _taking_turns(keys: pl.DataFrame) -> _Layout | None:
    """Every period lists the same series in the same order."""
    for reach in _PIECE // 4, _CHUNK // 2:
        head = keys.head(min(keys.height // 2 + 1, reach))
        again = head.select(pl.all_horizontal(pl.all().eq_missing(pl.all().first()))).to_series().arg_true()
        if len(again) > 1 or head.height < reach:
            break
    count = again[1] if len(again) > 1 else 0
    if count < 2 or keys.height % count or not keys.head(count).equals(keys.tail(count)):
        return None
    if keys.head(count).n_unique() < count or len(_differ(keys, count)):
        return None
    return np.arange(count), np.full(count, keys.height // count), count


class _Field(NamedTuple):
    values: Integers
    least: int
    bits: int
    """How many it takes to count from the least value to the greatest."""

    @classmethod
    def of(cls, values: Integers) -> "_Field":
        return cls(values, least := int(values.min()), (int(values.max()) - least).bit_length())


def _sorted(keys: pl.DataFrame, times: Integers | None) -> _Scattered | None:
    """Put each row's keys, time and number into the bits of one integer, and sort those. None if they do not fit."""
    if not all(dtype in _PACKED_TYPES for dtype in keys.dtypes):
        return None
    codes = cs.string().cast(pl.Categorical(pl.Categories.random())).to_physical()
    columns = keys.lazy().with_columns(codes).collect(engine="streaming").get_columns()
    # An empty key is told from 0 by a bit of its own.
    columns += [column.is_null() for column in columns if column.has_nulls()]
    fields = [_Field.of((column.fill_null(0) if column.has_nulls() else column).to_numpy()) for column in columns]
    row_bits = keys.height.bit_length()
    room = _WORD_BITS - row_bits - sum(field.bits for field in fields)
    if room < 0:
        return None
    time = None if times is None or not np.can_cast(times.dtype, np.int64) else _Field.of(times)
    time_bits = time.bits if time and time.bits <= room else 0
    words = np.empty(keys.height, np.int64)
    pieces = [slice(start, start + _PIECE) for start in range(0, keys.height, _PIECE)]

    def pack(piece: slice) -> None:
        word = np.zeros(len(words[piece]), np.int64)
        for field in [*fields, time] if time and time_bits else fields:
            word <<= field.bits
            word += field.values[piece].astype(np.int64) - field.least
        words[piece] = word << row_bits | np.arange(piece.start, piece.start + len(word))

    def unpack(piece: slice) -> tuple[Integers, bool]:
        order[piece] = words[piece] & ((1 << row_bits) - 1)
        pairs = words[piece.start : piece.stop + 1]
        changes = pairs[1:] ^ pairs[:-1]
        starts = np.flatnonzero(changes >= 1 << (row_bits + time_bits)) + piece.start + 1
        return starts, bool((changes >= 1 << row_bits).all())

    parallel.run(pack, pieces)
    words.partition(middle := keys.height // 2)
    parallel.run(np.ndarray.sort, [words[:middle], words[middle:]])
    order = np.empty(keys.height, np.uint32)
    starts, are_distinct = zip(*parallel.run(unpack, pieces), strict=True)
    return np.concatenate([[0], *starts]), order, bool(time_bits) and all(are_distinct)


def _hashed(keys: pl.DataFrame) -> _Scattered:
    found = keys.lazy().with_row_index().group_by(keys.columns).agg("index").collect(engine="in-memory")["index"]
    sizes = found.list.len().to_numpy().astype(np.int64)
    return np.cumsum(sizes) - sizes, found.explode().to_numpy(), False
