"""Tables that compare two periods: in a pair of columns for each metric, or in a pair of rows for each thing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset, result_names
from offbeat.data.describing import describe
from offbeat.data.frames import bare, numbered_rows, pick, spread_rows, telling
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.notes import Routine
from offbeat.reading import listing, metric_columns
from offbeat.reading.period_tags import is_change, oldest_first, splits
from offbeat.reading.totals import is_total

PERIOD, UNTAGGED, UNNAMED = "period", "Current", "value"
_MOST_TAGS = 6
"""A metric with more tags than this is a series in columns, and no comparison."""
_GLANCE = 200
_REPEATS = 0.05
"""If more than this share of the rows repeat the labels of another in their period, the rows are events."""


@dataclass(frozen=True)
class TwoPeriods:
    """The same rows of things in either period. Each pair has the older period first."""

    names: tuple[str, str]
    keys: pl.DataFrame
    """The columns that name the rows."""
    sides: tuple[pl.DataFrame, pl.DataFrame]
    """The numbers, under their plain names."""
    columns: Mapping[str, tuple[str, str]]
    """For each plain name, the user's columns."""
    rows: tuple[Integers, Integers] | None = None
    """If the periods have rows of their own, where those are in the dataset's frame, or -1."""
    metrics: tuple[Metric, ...] = ()

    @property
    def note(self) -> str:
        return f"The table compares two periods: {self.names[1]!r} is the newer, and {self.names[0]!r} the older."


def paired(table: Dataset, *, treat: Mapping[str, str] | None = None, dayfirst: bool | None = None) -> Dataset | None:
    """A table of two periods in long form, with the times 0 and 1 and their names in `periods`; any other gives None.

    The labels that it takes to tell rows apart become segments. Where a row is absent or empty, its amounts are 0.
    """
    found = two_periods(table, treat or {}, dayfirst)
    if found is None:
        return None
    keys, height = found.keys, found.sides[0].height
    time, row = result_names([PERIOD, "row"], [*keys.columns, *found.columns])
    labels = [name for name in keys.columns if name not in table.by]
    segments = table.segments or (telling(keys, table.by, labels)[0] if len(labels) > 1 else labels)
    keys = pick(keys, [*table.by, *segments]) if segments else pick(keys, table.by)
    columns = keys.to_dict() | ({} if segments else {row: pl.int_range(height, eager=True)})
    steps = [
        pl.DataFrame({time: np.full(height, step)} | columns | side.to_dict()) for step, side in enumerate(found.sides)
    ]
    return Dataset(
        pl.concat(steps, rechunk=True),
        found.metrics,
        time,
        table.by,
        tuple(segments) or (row,),
        notes=notes_on(table, found, found.metrics),
        name=table.name,
        pandas=table.pandas,
        periods=found.names,
    )


def notes_on(table: Dataset, found: TwoPeriods, metrics: Sequence[Metric]) -> tuple[str, ...]:
    """The table's notes, without those on the roles that its columns had before they were paired."""
    kept = (note for note in table.notes if not (note.startswith(("The metric", "Times repeat")) or "the time" in note))
    names = [metric.name for metric in metrics]
    return (*kept, found.note, Routine(f"The metric{'s are' if len(names) > 1 else ' is'} {listing(names, 12)}."))


def two_periods(table: Dataset, treat: Mapping[str, str], dayfirst: bool | None) -> TwoPeriods | None:
    """The two periods of a table, if its metrics have two. Each rate gets the denominator of its own period."""
    if table.stacked or any(m.is_derived or m.counts_rows or m.counts_distinct for m in table.metrics):
        return None
    wanted = {metric.name: metric for metric in table.metrics}
    numeric = [name for name in dict.fromkeys([*metric_columns(table.frame), *wanted]) if name != table.time]
    numeric = [name for name in numeric if name not in table.labels + table.by + table.segments]
    found = _in_columns(table, numeric, dayfirst) or _in_rows(table, numeric, dayfirst)
    names = [name for name, own in found.columns.items() if {*own} <= {*wanted}] if found else []
    if not (found and names):
        return None
    sample = spread_rows(found.sides[0].height, 10 * _GLANCE)
    metrics = describe(
        pl.concat(side[sample] for side in found.sides),
        names,
        list(found.columns),
        per=None,
        treat={name: treat[column] for name, own in found.columns.items() for column in own if column in treat},
        units={name: unit for name in names if (unit := wanted[found.columns[name][1]].unit)},
        is_panel=True,
    )
    older, newer = (_filled(side, metrics) for side in found.sides)
    return replace(found, sides=(older, newer), metrics=metrics)


def _filled(side: pl.DataFrame, metrics: Sequence[Metric]) -> pl.DataFrame:
    """Exports leave the amounts of an absent row empty, and give it the position 0. Here it is the other way round."""
    amounts = {name for metric in metrics for name in (metric.name if metric.adds_up else None, metric.per) if name}
    columns = {name: bare(side[name]).fill_nan(0).fill_null(0) for name in amounts}
    columns |= {m.name: bare(side[m.name]).replace(0, None) for m in metrics if m.is_position}
    return pl.DataFrame(side.to_dict() | columns)


def _numbers(frame: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame({name: bare(frame[column]).cast(pl.Float64) for name, column in columns.items()})


def _in_columns(table: Dataset, numeric: Sequence[str], dayfirst: bool | None) -> TwoPeriods | None:
    # A rank tracker's "Current date" says when a row was measured. Any other time makes the rows a series.
    if table.time and not any(tag and rest.casefold() == "date" for tag, rest in splits(table.time).items()):
        return None
    readings: dict[str, dict[str, tuple[str, str, str]]] = defaultdict(dict)
    for name in (name for name in numeric if not is_change(name)):
        for tag, metric in splits(name).items():
            readings[metric.casefold()][tag.casefold()] = tag, metric, name
    pairs = defaultdict(list)
    for tagged in (tagged for tagged in readings.values() if len(tagged) <= _MOST_TAGS):
        for tags in filter(None, (oldest_first(both, dayfirst) for both in combinations(tagged, 2))):
            pairs[tags].append([tagged[tag] for tag in tags])
    if not pairs:
        return None
    # The tags that pair the most columns; then those that leave the shortest name; then those that fewest follow.
    later = Counter(older for older, _ in pairs)
    best = min(pairs, key=lambda tags: (-len(pairs[tags]), len(pairs[tags][0][0][1]), sum(later[tag] for tag in tags)))
    frame = table.frame if table.whole is None else table.whole
    labels = [*table.by, *table.segments, *table.labels, *(table.unused_text if table.time else ())]
    names = result_names([newer[1] or UNNAMED for _, newer in pairs[best]], labels)
    columns = {name: (older[2], newer[2]) for name, (older, newer) in zip(names, pairs[best], strict=True)}
    older, newer = (_numbers(frame, {name: own[side] for name, own in columns.items()}) for side in (0, 1))
    first, second = (tag or UNTAGGED for tag, _, _ in pairs[best][0])
    return TwoPeriods((first, second), pick(frame, labels), (older, newer), columns)


def _in_rows(table: Dataset, numeric: Sequence[str], dayfirst: bool | None) -> TwoPeriods | None:
    frame = table.frame
    labels = [*table.segments, *table.unused_text] if table.time else list(table.labels)
    found = (each for name in ([table.time] if table.time else labels) if (each := _periods_in(table, name, dayfirst)))
    if (periods := next(found, None)) is None or labels in ([], [periods[0]]):
        return None
    name, names, sides = periods
    labels = [label for label in labels if label != name]
    keys = pick(frame, [*table.by, *labels])
    listed = np.flatnonzero(sides[0] | sides[1])
    line, side = numbered_rows(keys)[listed], sides[1].to_numpy()[listed].astype(int)
    if (repeats := 1 - np.count_nonzero(np.bincount(2 * line + side)) / len(line)) > _REPEATS:
        return None
    if repeats:
        places = pl.DataFrame({"line": line, "side": side})
        line = numbered_rows(places.select("line", turn=pl.int_range(pl.len()).over("line", "side")))
    rows = np.full((2, line.max() + 1), -1)
    rows[side, line] = listed
    rows = rows[:, rows.max(axis=0) >= 0]
    shown = np.where(rows[1] >= 0, rows[1], rows[0])
    order = np.argsort(shown)
    order = order[~_are_totals(pick(frame, labels), table.numbers(table.metrics[0].name))[shown[order]]]
    rows, numbers = rows[:, order], _numbers(frame, {name: name for name in numeric})
    older, newer = (pl.concat([numbers, numbers.clear(1)])[own] for own in rows)  # -1 is the empty row at the end.
    columns = {name: (name, name) for name in numeric}
    return TwoPeriods(names, keys[shown[order]], (older, newer), columns, (rows[0], rows[1]))


def _periods_in(
    table: Dataset, name: str, dayfirst: bool | None
) -> tuple[str, tuple[str, str], list[pl.Series]] | None:
    """If a column holds two periods: its name, their names and the rows of each."""
    column = bare(table.frame[name])
    if column[spread_rows(len(column), _GLANCE)].drop_nulls().n_unique() > 3:
        return None
    tags = column.drop_nulls().unique().sort().to_list()
    if name != table.time:
        tags = [tag for tag in tags if isinstance(tag, str) and not is_change(tag)]
        tags = list(oldest_first(tags, dayfirst) or ()) if len(tags) == 2 else []
    if len(tags) != 2:
        return None
    return name, (str(tags[0]), str(tags[1])), [column.eq_missing(tag) for tag in tags]


def _are_totals(labels: pl.DataFrame, values: np.ndarray) -> np.ndarray:
    """Each period's total has no name, or is called so, and is as large as all its other rows."""
    totals = np.zeros(labels.height, bool)
    for row in (
        pl.Series(np.nan_to_num(values)).to_frame("value").with_row_index().top_k(_MOST_TAGS, by="value")["index"]
    ):
        totals[row] = all(cell is None or is_total(cell) for cell in labels.row(row))
    return totals if np.nansum(values[totals]) >= 0.99 * np.nansum(values[~totals]) else totals & False
