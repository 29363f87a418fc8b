"""Recognise an export of each period's top rows, and find its cut-offs."""

from collections.abc import Iterator

import numpy as np

from offbeat.data.cutoffs import Cutoffs
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.frames import numbered_rows, pick
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask, step_of
from offbeat.data.vocabulary import hints_at_average
from offbeat.reading import metric_columns

_SHORTEST_LIST, _FEWEST_SWAPS = 5, 3
_LOW_PLACE = 0.47
"""From 0 to 1, the mean place of the rows that are about to leave a list is below this. By chance it would be 0.5."""
_CLEAR, _FAR = (1.5, 2), (3, 10)
"""A row is clear of a cut-off c, or far above it, beyond `a * c + b * sqrt(c)` with these a and b."""


def with_cutoffs(table: Dataset) -> Dataset:
    """The table with its cut-offs, if its periods have the same number of rows though their labels come and go."""
    for keys, key in ranked_lists(table):
        if found := _cutoffs(table, keys, key):
            note = (
                f"Each period lists only its top rows by {found.ranked!r}. An absent row counts as the last one "
                "listed, which is the most that it can be, and series that stay near that cut-off are not judged."
            )
            return table.but(cutoffs=found).noting(note)
    return table


def ranked_lists(table: Dataset) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """The ways in which a few periods look like lists of top rows, each as the arguments of `_cutoffs`."""
    keys: tuple[str, ...] = table.by + table.segments
    if not (keys and table.time) or table.is_events or np.ptp(table.leaves.sizes) == 0:
        return
    keys, rows = (*keys, *table.unused_text), table.some_periods
    sample = pick(table.frame, [table.time, *keys])[rows]
    periods, leaves = numbered_rows(pick(sample, [table.time])), numbered_rows(pick(sample, keys))
    for key in (*([key] for key in keys if len(keys) > 1), []):
        lists = numbered_rows(pick(sample, key)) if key else np.zeros(len(rows), int)
        if _full(lists, periods, leaves) is not None:
            yield keys, key


def _full(lists: Integers, periods: Integers, leaves: Integers) -> Mask | None:
    """For each list and period, whether it is cut off. None unless most rows are in lists that usually are."""
    shape = int(lists.max()) + 1, int(periods.max()) + 1
    if shape[0] * shape[1] > len(lists):
        return None
    counts = np.bincount(lists * shape[1] + periods, minlength=shape[0] * shape[1]).reshape(shape)
    list_of_leaf, most = np.zeros(leaves.max() + 1, int), counts.max(axis=1)
    list_of_leaf[leaves] = lists
    is_full = counts == most[:, None]
    is_cut = (most >= _SHORTEST_LIST) & (np.bincount(list_of_leaf) > most) & (is_full.mean(axis=1) >= 0.5)
    return is_full & is_cut[:, None] if 2 * counts[is_cut].sum() >= len(lists) else None


def _cutoffs(table: Dataset, keys: tuple[str, ...], key: list[str]) -> Cutoffs | None:
    """`keys` tell a period's rows apart, and `key`, if there is one, its lists."""
    ticks, periods = np.unique(table.clock.ticks(slice(None)), return_inverse=True)
    leaves = numbered_rows(pick(table.frame, keys))
    lists = numbered_rows(pick(table.frame, key)) if key else np.zeros(len(leaves), int)
    if (is_full := _full(lists, periods, leaves)) is None:
        return None
    cells, places = lists * len(ticks) + periods, leaves * len(ticks) + periods
    is_full_next = np.pad(is_full[:, 1:], ((0, 0), (0, 1))).ravel()
    leaving = np.flatnonzero(is_full.ravel()[cells] & is_full_next[cells] & ~np.isin(places + 1, places))
    used = {table.time, *table.by, *table.segments, *(metric.name for metric in table.metrics if not metric.adds_up)}
    others = (name for name in metric_columns(table.frame) if name not in used and not hints_at_average(name))
    names = dict.fromkeys([*(metric.name for metric in table.metrics if metric.adds_up), *others])
    if len(leaving) < _FEWEST_SWAPS or not names:
        return None
    columns = {name: np.nan_to_num(table.numbers(name)) for name in names}
    if (found := _ranking(columns, cells, leaving)) is None:
        return None
    ranked, last = found
    last = np.append(last, np.zeros(is_full.size - len(last), int)).reshape(is_full.shape)
    lowest = {name: np.where(is_full, values[last], 0) for name, values in columns.items()}
    cutoff = np.abs(lowest[ranked].ravel()[cells])
    is_clear, is_far = (columns[ranked] > a * cutoff + b * np.sqrt(cutoff) for a, b in (_CLEAR, _FAR))
    step, is_sent = step_of(ticks, table.clock.is_dated), np.isin(np.arange(is_full.size), cells).reshape(is_full.shape)
    is_judged = any(metric.name == ranked and metric.adds_up for metric in table.metrics)
    return Cutoffs(ranked, is_judged, step, ticks, is_sent, lowest, lists, is_clear, is_far) if step.size else None


def _ranking(columns: dict[str, Floats], cells: Integers, leaving: Integers) -> tuple[str, Integers] | None:
    """The column that the lists are sorted by, and the last row in each of the `cells`: a list in a period."""
    counts = np.bincount(cells)
    firsts, found = np.minimum(np.cumsum(counts) - counts, len(cells) - 1), []
    for name, values in columns.items():
        order = np.lexsort((values, cells))
        places = (np.argsort(order)[leaving] - firsts[cells[leaving]] + 0.5) / counts[cells[leaving]]
        if places.mean() + 2 * np.sqrt(1 / 12 / len(places)) < _LOW_PLACE:
            # Values crowd down to the cut-off in the ranked column. In those that merely go with it, they thin out.
            least, low, middle = (values[order[firsts + counts * tenths // 10]].sum() for tenths in (0, 1, 5))
            found.append(((least <= 0, (low - least) / max(middle - least, 1e-9)), name, order[firsts]))
    return min(found, key=lambda each: each[0])[1:] if found else None
