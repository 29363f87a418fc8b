"""Which columns tell the rows of one period apart, and whether they name series, segments or metrics."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from offbeat.data.axis import is_steady
from offbeat.data.dataset import Dataset
from offbeat.data.frames import bare, distinct_rows, pick, telling
from offbeat.data.ratios import is_whole, sampled
from offbeat.data.subtotals import overlaps
from offbeat.data.unstacking import stacked_column
from offbeat.data.vocabulary import hints_at_amount, hints_at_average, spoken
from offbeat.notes import Routine
from offbeat.reading import listing

Repeats = Literal["by", "segments", "sum"]
"""What to make of a time that appears in several rows."""

_STATUS = re.compile(r"status|^(http|response)\b")
_SERIAL = re.compile(r"\b(number|no|nr|num|key)\.?$")
_GLANCE = 2000
_RECURRING = 0.5
"""The labels of a key come back in at least this share of the periods. A metric's values do not."""
_UNIQUE = 0.999
"""Keys tell rows apart if they leave this share of them distinct."""
_COLLIDING = 1 / 1.2
"""In a log, times collide now and then, and this share of them is still distinct. In a panel, most repeat."""


def find_codes(table: Dataset, numeric: Sequence[str], named: Sequence[str], repeats: Repeats) -> list[str]:
    """Those of the `numeric` columns that hold labels, such as HTTP statuses and the numbers of shops.

    `named` are the columns that the user has given a role.
    """
    frame = table.frame
    whole = [name for name in numeric if not (hints_at_amount(name) or hints_at_average(name))]
    values = {name: column[~np.isnan(column)] for name, column in sampled(frame, whole).items()}
    whole = [name for name in whole if len(values[name]) and is_whole(values[name])]
    codes = [name for name in whole if _is_named_code(spoken(name), values[name])]
    if not whole or table.time is None or (table.by and repeats == "by"):
        return codes
    rows = table.some_periods
    fixed = pick(frame, [table.time, *table.by, *table.segments, *label_columns(table, [*numeric, *named]), *codes])[
        rows
    ]
    if distinct_rows(fixed) > _COLLIDING * len(rows):
        return codes
    times = bare(fixed[table.time])
    recurring = [frame[name][rows] for name in whole if name not in codes and _recurs(frame[name][rows], times)]
    keys, most = telling(pl.DataFrame([*fixed, *recurring]), fixed.columns, [column.name for column in recurring])
    return codes + keys if most >= _UNIQUE * len(rows) else codes


def _is_named_code(name: str, values: np.ndarray) -> bool:
    if _STATUS.search(name):
        is_status = (values >= 100) & (values < 600) & (values % 100 <= 31) | np.isin(values, (0, 444, 451, 499))
        return bool(is_status.mean() > 0.99)
    # Serial numbers, such as those of orders, differ in every row and run one way.
    return bool(_SERIAL.search(name) and len(values) > 9 and abs(np.sign(np.diff(values)).mean()) > 0.9)


def _recurs(labels: pl.Series, times: pl.Series) -> bool:
    periods = pl.DataFrame({"label": labels, "time": times}).select(pl.col("time").n_unique().over("label").mean())
    return bool(periods.item() >= max(_RECURRING * times.n_unique(), 3))


def label_columns(table: Dataset, numeric: Sequence[str]) -> list[str]:
    """The columns with no role yet that may name rows. `numeric` are those that hold quantities."""
    used = {table.time, *table.by, *table.segments, *numeric}
    return [
        name
        for name, dtype in table.frame.schema.items()
        if name not in used
        and not (dtype.is_temporal() or dtype.is_nested() or dtype.is_float())
        and dtype not in (pl.Object, pl.Binary, pl.Null)
    ]


def with_keys(table: Dataset, naming: Sequence[str], values: Sequence[str], repeats: Repeats) -> Dataset:
    """The table with a role for those of the `naming` columns that need one. `values` are its metrics."""
    if table.time is None:
        return replace(table, labels=tuple(naming))
    is_settled = bool(table.by or table.segments)
    if stacked := stacked_column(table.frame, naming, values):
        note = f"Column {stacked!r} names different metrics, which are not added up."
        table = replace(table, by=(*table.by, stacked), stacked=stacked, notes=(*table.notes, note))
    if not is_settled:
        table = _inferred(table, [name for name in naming if name != stacked], repeats)
    for key in table.segments:
        if label := overlaps(table, key, values):
            note = f"In {key!r}, {label!r} overlaps the other labels, so each is a series of its own."
            others = tuple(name for name in table.segments if name != key)
            table = replace(table, by=(*table.by, key), segments=others, notes=(*table.notes, note))
    return table


def _inferred(table: Dataset, naming: Sequence[str], repeats: Repeats) -> Dataset:
    assert table.time is not None
    frame, fixed = table.frame, [table.time, *table.by]
    may_be_list = repeats == "by" and _are_events(table.clock.column.head(_GLANCE))
    times = distinct_rows(pick(frame, fixed)) if naming else frame.height
    if times == frame.height or ((repeats == "sum" or may_be_list) and times > _COLLIDING * frame.height):
        return table.but(is_events=may_be_list)
    # Text is tried before ids and date parts.
    keys, most = telling(frame, fixed, sorted(naming, key=lambda name: frame[name].dtype.is_numeric()))
    is_ambiguous = most < _UNIQUE * frame.height
    # Labels that hardly ever recur name single events, not series.
    if not keys or 2 * distinct_rows(pick(frame, keys)) > frame.height or (repeats == "sum" and is_ambiguous):
        return table.but(is_events=may_be_list)
    if may_be_list and most < _COLLIDING * frame.height:
        return table.but(is_events=True)
    # As separate series, the rows that these keys do not tell apart are refused by name and not summed.
    if repeats == "by" or (is_ambiguous and not _only_blanks_repeat(frame, fixed, keys)):
        note = f"Times repeat, so each {' and '.join(map(repr, keys))} is a series of its own."
        return replace(table, by=(*table.by, *keys), notes=(*table.notes, note))
    note = f"Times repeat, so the values of {listing(keys)} are segments of one total. To judge each alone, use `by=`."
    return replace(table, segments=tuple(keys), notes=(*table.notes, Routine(note, f"segments {listing(keys)}")))


def _are_events(times: pl.Series) -> bool:
    """Whether these times come at no steady pace, or each in its own number of rows, as those of orders do."""
    distinct, counts = np.unique(times.to_physical().to_numpy(), return_counts=True)
    return len(distinct) > 9 and not (is_steady(distinct) and np.mean(counts == np.median(counts)) > 0.6)


def _only_blanks_repeat(frame: pl.DataFrame, fixed: Sequence[str], keys: Sequence[str]) -> bool:
    """An empty label may stand for several things, such as a subtotal and a country that is not known."""
    is_labelled = np.all([frame[key].is_not_null().to_numpy() for key in keys], axis=0)
    return bool(distinct_rows(pick(frame, [*fixed, *keys]).filter(is_labelled)) == is_labelled.sum() > 0)
