"""Many series of one kind as 2-D arrays, with one series in each row: what the model takes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.calendar import Calendar, Labels
from offbeat.data.clock import HOUR, may_be_clock_change
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import BATCH_CELLS, Integers
from offbeat.data.metrics import Metric
from offbeat.data.present import closed_weekend, unfinished
from offbeat.data.timeline import Mask, Timeline


@dataclass(frozen=True)
class SeriesBlock:
    timeline: Timeline
    metric: Metric
    values: Floats
    """NaN where there is none."""
    weights: Floats | None
    """A rate's denominators."""
    learn: Mask
    """The periods that the model may learn from."""
    asked: Mask
    """The periods that the verb asks about."""
    complete: Mask
    """The periods that the data covers in full. The others may have a value, but get no verdict."""
    absent: Mask
    """The periods that have no row or an empty cell and, where rows were summed, those that lack some."""
    is_forecast: bool = False
    """Whether the periods that are asked about are to be judged from earlier ones alone."""
    extents: Floats | None = None
    """Where rows were summed, how many times the usual number of them went into each period."""
    events: Integers | None = None
    """The known event in each period, or -1."""
    own_events: int = 0
    """The events with lower numbers than this are the user's own, and the others are holidays."""
    occasions: Integers | None = None
    """A number that like periods of like events share, such as every Good Friday or Easter Saturday; else -1."""
    before: tuple[Floats, Floats | None] | None = None
    """In a list of two periods, the values and weights of the older one."""
    trials: Floats | None = None
    ranking: Floats | None = None
    """The columns that `Metric` has by these names."""
    stack: tuple[str, ...] = ()
    """In a block that is `stacked`, its metrics' names. Each has equally many lines, and `metric` is the first."""

    @property
    def names(self) -> tuple[str, ...]:
        """Those of its metrics."""
        return self.stack or (self.metric.name,)

    def metric_of(self, lines: Integers) -> pl.Series:
        """The name of each line's metric."""
        return pl.Series("metric", self.names)[lines // (len(self.values) // len(self.names))]

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """By name, the fields that have an entry for each period."""
        return {each.name: array for each in fields(self) if isinstance(array := getattr(self, each.name), np.ndarray)}

    @property
    def judge(self) -> Mask:
        """The periods that get a verdict."""
        return self.asked & self.complete

    @property
    def announced(self) -> Mask:
        """The periods of the user's own events."""
        return (
            np.zeros_like(self.learn) if self.events is None else (self.events >= 0) & (self.events < self.own_events)
        )

    @cached_property
    def past(self) -> Mask:
        """The complete periods that come before any that are held out. Known events are among them."""
        return self.complete & ~np.logical_or.accumulate(self.asked, axis=1) if self.is_forecast else self.complete

    def since(self, cell: int) -> "SeriesBlock":
        """The block without its periods before this one."""
        line, lines = self.timeline, np.arange(len(self.values))
        later = replace(line, rows=line.rows[:, cell:], lengths=line.lengths - cell, origins=line.ticks(lines, cell))
        arrays: dict[str, Any] = {name: array[:, cell:] for name, array in self.arrays.items()}
        return replace(self, timeline=later, **arrays)

    def holding_out(self, asked: Mask) -> "SeriesBlock":
        """The block with only these periods to judge, and only earlier ones to learn from."""
        return replace(self, asked=asked, is_forecast=True, learn=self.learn & ~np.logical_or.accumulate(asked, axis=1))

    def knowing(self, calendar: Calendar, labels: Labels) -> "SeriesBlock":
        """The block with its known events, which the model does not take for normal."""
        if not calendar.events:
            return self
        starts, stops = self.timeline.bounds()
        events = calendar.during(starts, stops, labels)
        if self.timeline.step.size < 0:
            # Nearly every month has a holiday, so there they are part of the normal.
            events[events >= calendar.own] = -1
        occasions = calendar.occasions(events, starts, stops)
        events[events >= calendar.named_count] = -1
        return replace(
            self, events=events, own_events=calendar.own, occasions=occasions, learn=self.learn & (events < 0)
        )


def whole_block(
    dataset: Dataset,
    timeline: Timeline,
    metric: Metric,
    measured: tuple[Floats, Floats | None],
    absent: Mask,
    extents: Floats | None,
) -> SeriesBlock:
    """A block in which every complete period is both learnt from and judged."""
    values, weights = measured
    complete = timeline.inside & ~unfinished(dataset, timeline, values)
    is_thin: Mask | bool = False
    if extents is not None:
        complete &= ~np.isnan(extents)
        if dataset.resampled and not dataset.cutoffs:
            # An export may cut its first and last period short, but one in between has lost some of its rows.
            begun, unended = (np.logical_or.accumulate(complete[:, ::way], axis=1)[:, ::way] for way in (1, -1))
            is_thin = np.isnan(extents) & begun & unended & ~np.isnan(values)
    if timeline.step.is_dated and 0 < timeline.step.size <= HOUR and absent.any():
        absent = absent & ~may_be_clock_change(timeline.bounds()[0])
    complete &= ~closed_weekend(timeline, values)
    absent = (absent & complete) | is_thin
    return SeriesBlock(timeline, metric, values, weights, complete, timeline.inside, complete, absent, extents=extents)


def stacked(blocks: Iterable[SeriesBlock]) -> Iterator[SeriesBlock]:
    """Small blocks of like metrics on one timeline, laid under each other: one fit costs far less than many."""
    alike = defaultdict(list)
    for block in blocks:
        alike[id(block.timeline), block.metric.adds_up, block.weights is None, block.extents is None].append(block)
    for some in alike.values():
        most = max(BATCH_CELLS // some[0].values.size, 1)
        for first, *others in (some[start : start + most] for start in range(0, len(some), most)):
            if not others:
                yield first
                continue
            arrays: dict[str, Any] = {
                name: np.concatenate([getattr(block, name) for block in (first, *others)]) for name in first.arrays
            }
            stack = tuple(block.metric.name for block in (first, *others))
            yield replace(first, timeline=first.timeline.repeated(len(stack)), stack=stack, **arrays)
