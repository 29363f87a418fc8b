"""Rows that hold the sum of other rows of their period. They are known by the sums, whatever they are called."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset, Floats
from offbeat.data.frames import bare, numbered_rows, pick, telling
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask
from offbeat.reading import listing
from offbeat.reading.totals import is_total

_AGREEMENT, _FEWEST_GROUPS = 0.8, 5
_ROUNDING = 1e-3
"""Sums of rounded amounts may be off by this share."""
_MOST_COLUMNS, _MOST_NESTED_LABELS, _MOST_GROUPS = 3, 80, 400
_EVERYTHING = r"(?i)^\W*(all( \w+)?|world ?wide|world|global|overall|everyone)\W*$"
_CHANGE = r"(?i)^% ?change$"


def without_subtotals(table: Dataset) -> Dataset:
    """A table whose rows are about to be added up, without those that would count twice."""
    amounts = dict.fromkeys(metric.per or metric.name for metric in table.metrics if metric.adds_up or metric.per)
    found = list(_subtotals(table, list(amounts)))
    if not found:
        return table
    dropped = np.any([_rows_of(table, *subtotal) for subtotal in found], axis=0)
    notes = []
    for key in dict.fromkeys(key for key, *_ in found):
        labels = ["" if label is None else str(label) for own, label, *_ in found if own == key]
        which = listing(labels, 6).replace("''", "empty")
        notes.append(f"Rows whose {key!r} is {which} are sums of other rows, and were left out.")
    return table.part(np.flatnonzero(~dropped)).noting(*notes)


def overlaps(table: Dataset, key: str, values: Sequence[str]) -> str | None:
    """A label such as "All Users", if it is about as large as the others together, but is not their sum."""
    rows = table.some_periods
    labels = bare(table.frame[key][rows]).cast(pl.String)
    distinct = labels.drop_nulls().unique().sort()
    if len(changes := distinct.filter(distinct.str.contains(_CHANGE))):
        return changes[0]
    short = distinct.filter(distinct.str.len_chars() < 30)
    for label in (label for label in short if is_total(label) or re.match(_EVERYTHING, label)):
        sizes = np.nan_to_num(np.abs(table.numbers(values[0], rows)))
        sums = pl.DataFrame({"label": labels, "size": sizes}).group_by("label").sum()
        own = sums.filter(label=label)["size"].item()
        is_large = own == sums["size"].max() and 2 * own >= sums["size"].sum() - own
        if is_large and not any(found[:2] == (key, label) for found in _subtotals(table, values)):
            return label
    return None


def _subtotals(table: Dataset, amounts: Sequence[str]) -> Iterator[tuple[str, Any, list[str], str]]:
    """Each key and label of subtotal rows, the columns that they share with their parts, and the one that shows it."""
    fixed = [table.time or "", *table.by]
    keys = [*table.segments, *table.unused_text]
    if not (keys and amounts):
        return
    rows = table.some_periods
    sample = pick(table.frame, [*fixed, *keys])[rows]
    keys, _ = telling(sample, fixed, keys)
    columns = {name: np.nan_to_num(table.numbers(name, rows), posinf=0, neginf=0) for name in amounts[:_MOST_COLUMNS]}
    is_left = np.ones(len(rows), bool)
    # A subtotal is first sought among rows that share all its other labels, and then among all of its period.
    for is_fine in (True, False)[: len(keys)]:
        for key in keys:
            shared = [*fixed, *(other for other in keys if other != key and is_fine)]
            groups, labels = numbered_rows(pick(sample, shared)), numbered_rows(pick(sample, [key]))
            for name, values in columns.items():
                for search in _sums_of_the_rest, _sums_of_some:
                    for label in search(groups[is_left], labels[is_left], values[is_left]) if is_left.any() else ():
                        is_left &= labels != label
                        yield key, sample[key][int(np.argmax(labels == label))], shared, name


def _is_sum(whole: Floats, parts: Floats) -> Mask:
    return np.abs(whole - parts) <= _ROUNDING * np.abs(whole) * ((whole % 1 != 0) | (parts % 1 != 0))


def _sums_of_the_rest(groups: Integers, labels: Integers, values: Floats) -> Integers:
    """The labels that hold as much as all the others of their group."""
    width = int(labels.max()) + 1
    pairs, pair = np.unique(groups * width + labels, return_inverse=True)
    group, label = np.divmod(pairs, width)
    own, largest, total = np.bincount(pair, values), np.zeros(len(pairs)), np.bincount(groups, values)[group]
    np.maximum.at(largest, pair, values)
    # Of two equal rows, neither is the other's sum.
    is_telling = (np.bincount(group)[group] > 2) & (total != 0)
    is_sum = is_telling & (_is_sum(own, total - own) | _is_sum(largest, total - largest))
    return np.flatnonzero(
        np.bincount(label, is_sum) >= np.maximum(_AGREEMENT * np.bincount(label, is_telling), _FEWEST_GROUPS)
    )


def _sums_of_some(groups: Integers, labels: Integers, values: Floats) -> list[int]:
    """Among a few labels, those that are the sum of some smaller ones, as Europe is of its countries."""
    names, column = np.unique(labels, return_inverse=True)
    line = np.unique(groups, return_inverse=True)[1]
    if not 3 < len(names) <= min(_MOST_NESTED_LABELS, line.max() - _FEWEST_GROUPS):
        return []
    matrix = np.bincount(line * len(names) + column, values, (line.max() + 1) * len(names)).reshape(-1, len(names))
    matrix = matrix[:: len(matrix) // _MOST_GROUPS + 1] / max(np.abs(values).max(), 1)
    parts: list[int] = []
    found, is_whole = [], (values % 1 == 0).all()
    for place in np.argsort(matrix.sum(axis=0)):
        own = matrix[:, place]
        taken = np.linalg.lstsq(matrix[:, parts], own)[0] > 0.5
        error = np.abs(matrix[:, parts] @ taken - own)
        agrees = error[own != 0] <= (1e-12 if is_whole else _ROUNDING * np.abs(own[own != 0]))
        if taken.sum() > 1 and len(np.unique(own)) > _FEWEST_GROUPS and agrees.mean() >= _AGREEMENT:
            found.append(int(names[place]))
        else:
            parts.append(place)
    return found


def _rows_of(table: Dataset, key: str, label: Any, shared: list[str], amount: str) -> Mask:
    """The subtotal rows with a label. SQL's ROLLUP gives them the same null as it does rows with no label."""
    is_labelled = bare(table.frame[key]).eq_missing(label).to_numpy()
    if label is not None:
        return is_labelled
    groups, values = numbered_rows(pick(table.frame, shared)), np.nan_to_num(table.numbers(amount), posinf=0, neginf=0)
    rows = np.flatnonzero(is_labelled)
    rows = rows[np.argsort(-values[rows], kind="stable")]
    largest = rows[np.unique(groups[rows], return_index=True)[1]]
    whole = largest[_is_sum(values[largest], np.bincount(groups, values)[groups[largest]] - values[largest])]
    is_subtotal = is_labelled & ~np.isin(groups, groups[whole])
    is_subtotal[whole] = True
    return is_subtotal
