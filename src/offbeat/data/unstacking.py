"""Several metrics in one column, with their names in another, as a column for each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset, Unstacked, result_names
from offbeat.data.describing import describe
from offbeat.data.frames import bare, numbered_rows, pick, spread_rows
from offbeat.data.ratios import is_whole
from offbeat.data.vocabulary import hints_at_amount, hints_at_average, spoken

MOST_METRICS = 100
"""With more names than this, each stays a series of the one column."""
_HOLDS_NAMES = re.compile(
    r"(metric|measure(ment)?|kpi|indicator|variable|stat(istic)?|m[eé]tri(ca|que|k)|kennzahl|指標|指标)s?( name)?"
)
_GLANCE, _FEWEST_VALUES = 2000, 10


def stacked_column(frame: pl.DataFrame, naming: Sequence[str], values: Sequence[str]) -> str | None:
    """The one of the `naming` columns that says which metric each of the `values` is."""
    is_plain = [not (hints_at_amount(n) or hints_at_average(n)) or spoken(n) == "count" for n in values]
    texts = [name for name in naming if not frame[name].dtype.is_numeric()]
    if not (texts and any(is_plain)):
        return None
    sample = pick(frame, [*texts, values[is_plain.index(True)]])[spread_rows(frame.height, _GLANCE)]
    numbers = bare(sample[:, -1]).cast(pl.Float64).to_numpy()
    named = (name for name in texts if _HOLDS_NAMES.fullmatch(spoken(name)))
    shown = (name for name in texts if len(values) == 1 and _are_metrics(bare(sample[name]).cast(pl.String), numbers))
    return next(named, None) or next(shown, None)


def _are_metrics(labels: pl.Series, numbers: np.ndarray) -> bool:
    """Whether labels are named like different metrics, or one has counts and another has fractions of 1."""
    names = labels.drop_nulls().unique().to_list()
    if len(names) > MOST_METRICS or any("/" in name.replace(" / ", "") for name in names):
        return False
    hinting = [name for name in names if hints_at_amount(name) or hints_at_average(name)]
    # "Organic traffic" and "Paid traffic" are parts of one metric.
    if 2 * len(hinting) >= len(names) and len({tuple(spoken(name).split()[-1:]) for name in hinting}) > 1:
        return True
    parts = (numbers[labels.eq_missing(name).to_numpy() & (np.abs(numbers) > 0)] for name in names)
    kinds = {(is_whole(part), np.abs(part).max() <= 1) for part in parts if len(part) >= _FEWEST_VALUES}
    return {(True, False), (False, True)} <= kinds


def unstacked(table: Dataset, treat: Mapping[str, str]) -> Dataset:
    """The table with each stacked metric as a column, so that each is summed or averaged as it should be."""
    if table.stacked is None or table.time is None or len(table.metrics) > 1 or table.metrics[0].is_derived:
        return table
    labels = bare(table.frame[table.stacked]).cast(pl.String).fill_null("")
    names = labels.unique().sort()
    if len(names) > MOST_METRICS:
        return table
    by = tuple(name for name in table.by if name != table.stacked)
    keys = pick(table.frame, [table.time, *by, *table.segments])
    places = pl.DataFrame({"cell": numbered_rows(keys), "label": labels})
    # Rows that repeat stay rows of their own, to be summed or refused as in any other table.
    line = numbered_rows(places.select("cell", turn=pl.int_range(pl.len()).over("cell", "label")))
    rows = np.full((len(names), line.max() + 1), -1)
    rows[names.search_sorted(labels).to_numpy(), line] = np.arange(len(line))
    keys, metrics = keys[rows.max(axis=0)], result_names(names.to_list(), keys.columns)
    numbers = np.append(table.numbers(table.metrics[0].name), np.nan)[rows]
    wide = pl.DataFrame(dict(zip(metrics, numbers, strict=True)), nan_to_null=True)
    is_panel = bool(by or table.segments)
    described = describe(wide, metrics, metrics, per=None, treat=treat, units={}, is_panel=is_panel)
    periods = numbered_rows(pick(keys, [table.time, *by]))
    for metric, own, values in zip(described, rows, numbers, strict=True):
        if table.segments and metric.adds_up:
            values[(own < 0) & (np.bincount(periods, own >= 0)[periods] > 0)] = 0
    positions = dict(zip(metrics, np.where(rows < 0, -1, table.positions(rows)), strict=True))
    return replace(
        table,
        frame=pl.DataFrame(keys.to_dict() | dict(zip(metrics, numbers, strict=True)), nan_to_null=True),
        metrics=described,
        by=by,
        whole=None,
        kept=None,
        days=table.days_of(rows.max(axis=0)),
        unstacked=Unstacked(table, positions),
    )
