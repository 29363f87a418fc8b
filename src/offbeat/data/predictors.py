"""What predicts the rows of a list with no dates: the period before, or their impressions and position."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset, Floats, Unpaired, result_names
from offbeat.data.describing import describe
from offbeat.data.frames import bare
from offbeat.data.metrics import Metric
from offbeat.data.ratios import is_whole, sampled
from offbeat.data.two_periods import TwoPeriods, notes_on
from offbeat.data.vocabulary import CLICKS, IMPRESSIONS, says
from offbeat.notes import Routine
from offbeat.reading import listing, metric_columns
from offbeat.reading.period_tags import is_change

_WITHIN = 0.95
"""A count is a share of another if it is no larger in this share of the rows."""
_NEAR = 3
"""A row is near the end of a list within this many times the last row's value."""


def with_shares(table: Dataset, treat: Mapping[str, str]) -> Dataset:
    """The list with each count that is a share of another judged as one, and its rate and position no more."""
    numeric = [name for name in metric_columns(table.frame) if name not in table.labels + table.by]
    known = {metric.name: metric for metric in table.metrics}
    others = [name for name in numeric if name not in known]
    if others:
        known |= {
            m.name: m for m in describe(table.frame, others, numeric, per=None, treat=treat, units={}, is_panel=True)
        }
    shares = _shares(table.frame, list(known.values()))
    positions = {metric.per: metric.name for metric in known.values() if metric.is_position}
    amounts = {m.name for m in table.metrics if m.adds_up and m.name in shares}
    metrics, notes = [], []
    for metric in table.metrics:
        trials = shares.get(metric.name) if metric.adds_up else metric.per if metric.top else None
        ranking = positions.get(trials) if trials else None
        if metric.name in amounts:
            metrics.append(replace(metric, trials=trials, ranking=ranking))
        elif metric.top in amounts or (metric.is_position and metric.per in map(shares.get, amounts)):
            notes.append(metric.name)
        else:
            metrics.append(replace(metric, ranking=ranking))
    table = table.but(metrics=_with_secondary(metrics, shares))
    return (
        table.noting(Routine(f"Findings on {listing(notes)} are told under {listing(sorted(amounts))}."))
        if notes
        else table
    )


def _shares(frame: pl.DataFrame, metrics: Sequence[Metric]) -> dict[str, str]:
    """The counts that are a share of another, as a ratio or their names show, each with that other."""
    amounts = [metric.name for metric in metrics if metric.adds_up]
    pairs = [(metric.top, metric.per) for metric in metrics if metric.top and metric.per and not metric.is_derived]
    clicks, shown = ([name for name in amounts if says(words, name)] for words in (CLICKS, IMPRESSIONS))
    pairs += [(clicks[0], shown[0])] if len(clicks) == len(shown) == 1 and clicks != shown else []
    sample = sampled(frame, list({name for pair in pairs for name in pair}))
    return {
        top: per
        for top, per in reversed(pairs)
        if is_whole(sample[top]) and is_whole(sample[per]) and np.mean(~(sample[top] > sample[per])) >= _WITHIN
    }


def _with_secondary(metrics: Sequence[Metric], shares: Mapping[str, str]) -> tuple[Metric, ...]:
    """Beside clicks, their impressions are secondary, and so are averages beside what they are averages over."""
    names = {metric.name for metric in metrics}
    ranked = {metric.per for metric in metrics if metric.is_position} | {m.trials for m in metrics if m.ranking}
    secondary = {per for top, per in shares.items() if top in names and (per in ranked or says(IMPRESSIONS, per))}
    secondary |= {m.name for m in metrics if m.before and not m.adds_up and any(other.adds_up for other in metrics)}
    return tuple(
        sorted((replace(m, is_secondary=m.name in secondary) for m in metrics), key=lambda metric: metric.is_secondary)
    )


def compared(table: Dataset, found: TwoPeriods) -> Dataset:
    """A table of two periods as a list of the newer one, whose metrics know the older."""
    older, newer = found.sides
    taken = [*found.keys.columns, *newer.columns, *table.frame.columns]
    before = dict(zip(older.columns, result_names([f"{name} before" for name in older.columns], taken), strict=True))
    metrics = [
        replace(m, before=replace(m, name=before[m.name], per=before.get(m.per or ""), top=before.get(m.top or "")))
        for m in found.metrics
    ]
    columns = (
        found.keys.to_dict() | newer.to_dict() | {before[name]: column for name, column in older.to_dict().items()}
    )
    metrics = list(_with_secondary(metrics, _shares(newer, metrics)))
    cut = _below_cutoffs(columns, metrics)

    # A column that is named after a pair, as "Clicks Difference" is in any language, follows from it.
    whole = table.frame if table.whole is None or found.rows else table.whole
    used = {column for own in found.columns.values() for column in own}
    for metric in (metric for metric in table.metrics if metric.name not in used and not is_change(metric.name)):
        if not (metric.per or found.rows or any(name.casefold() in metric.name.casefold() for name in found.columns)):
            columns[metric.name] = whole[metric.name]
            metrics.append(replace(metric, is_secondary=True))

    frame = pl.DataFrame(columns)
    rows = found.rows[1] if found.rows else np.arange(frame.height)
    source = table if found.rows else replace(table, frame=whole, whole=None, kept=None)
    named = {metric.name: found.columns.get(metric.name, (metric.name,))[-1] for metric in metrics}
    return Dataset(
        frame,
        tuple(metrics),
        by=table.by,
        labels=tuple(name for name in found.keys.columns if name not in table.by),
        notes=(*notes_on(table, found, metrics), *cut),
        name=table.name,
        kept=table.positions(np.where(rows >= 0, rows, found.rows[0])) if found.rows else None,
        pandas=table.pandas,
        periods=found.names,
        unpaired=Unpaired(source, named, rows),
    )


def _below_cutoffs(columns: dict[str, pl.Series], metrics: Sequence[Metric]) -> list[str]:
    """In a list of top rows, give an absent row the most that it can have had. Returns notes on that.

    Such a list ends well above 1, and most of the rows that one period lacks are near the end in the other.
    """
    amounts = [(metric.before.name, metric.name) for metric in metrics if metric.before and metric.adds_up]
    if not amounts:
        return []
    sides: list[Floats] = [bare(columns[name]).to_numpy() for name in amounts[0]]
    ends, notes = [np.min(side, where=side > 0, initial=np.inf) for side in sides], []
    for own, other, period in ((0, 1, "older"), (1, 0, "newer")):
        absent = (sides[own] == 0) & (sides[other] > 0)
        near = sides[other][absent] <= _NEAR * ends[other]
        if _NEAR < ends[own] < np.inf and near.sum() >= max(len(near) / 2, 2):
            guess = np.minimum(ends[own], (sides[other] * sides[own].sum() / sides[other].sum()).round())
            columns[amounts[0][own]] = pl.Series(np.where(absent, guess, sides[own]))
            for pair in amounts[1:]:
                column = bare(columns[pair[own]])
                columns[pair[own]] = column.set(pl.Series(absent) & (column == 0), None)
            notes.append(
                f"The {period} period lists only its top rows, so a row that it lacks had at most {ends[own]:,g} "
                f"in {amounts[0][1]!r}, and is given up to that."
            )
    return notes
