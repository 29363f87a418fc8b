"""A scan of a large Parquet file in several passes, each of which holds some of its series.

Each part is read and judged as if it were the whole table. That gives the answer of a single pass only if all parts
are understood alike and no series bears on another. Wherever that is in doubt, the file is left to a single pass.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.data.calendar import Calendar
from offbeat.data.frames import distinct_rows
from offbeat.data.groups import Groups
from offbeat.data.parts import SeriesInParts
from offbeat.data.series import SeparateSeries
from offbeat.data.timeline import newest
from offbeat.data.top_rows import ranked_lists
from offbeat.data.two_periods import two_periods
from offbeat.errors import InputError
from offbeat.reading.splitting import Parts
from offbeat.verbs.filters import filtered
from offbeat.verbs.findings import Findings, find
from offbeat.verbs.loading import in_periods, load
from offbeat.verbs.options import Options
from offbeat.verbs.run import Run, known_events
from offbeat.verbs.scan import Scan


class _NeedsWholeError(Exception):
    """The parts might not add up to the answer for the whole."""


def scan_in_passes(source: Any, options: Options) -> Scan[pl.DataFrame] | None:
    """The scan of a source, or None if it takes one pass. It cannot be cleaned, and its points have no true `row`."""
    if not options.by or options.segments or options.every or options.distinct:
        return None
    if parts := Parts.of(source, options.by):
        # A fault is reported by the single pass, which knows its place in the whole file.
        with parallel.using(options.threads), suppress(_NeedsWholeError, InputError):
            return Scan([filtered(_Passes(source, parts, options).findings(), options)])
    return None


class _Passes:
    def __init__(self, source: Any, parts: Parts, options: Options) -> None:
        self._source, self._parts, self._options = source, parts, options
        self._heights: dict[int, int] = {}
        self._meaning: tuple[Any, ...] = ()
        self._now: int | None = None
        self._times: pl.Series | None = None
        self._calendar: Calendar | None = None

    def findings(self) -> Findings:
        found, groups = zip(*map(self._judged, range(self._parts.count)), strict=True)
        keys, sizes = pl.concat((g.keys for g in groups), rechunk=True), np.concatenate([g.sizes for g in groups])
        outline = replace(found[0].run.dataset, frame=pl.concat(some.run.dataset.frame for some in found))
        outline = outline.but(groups=Groups(keys, np.cumsum(sizes) - sizes, sizes))
        has_every_row = sum(self._heights.values()) == self._parts.height
        if not has_every_row or distinct_rows(keys) < len(keys) or any(ranked_lists(outline)):
            raise _NeedsWholeError
        firsts = np.cumsum([0, *(len(some.sizes) for some in groups[:-1])])
        series = SeriesInParts(outline, firsts, self._series)
        run = replace(found[0].run, series=series, false_alarms=np.full(len(keys), self._options.false_alarms))
        numbered = [(some, pl.col("series") + first, first) for some, first in zip(found, firsts, strict=True)]
        return Findings(
            run,
            pl.concat((some.series.with_columns(number) for some, number, _ in numbered), rechunk=True),
            pl.concat((some.incidents.with_columns(number) for some, number, _ in numbered), rechunk=True),
            found[0].echoes,
            [replace(each, series=each.series + first) for some, _, first in numbered for each in some.remarks],
        )

    def _judged(self, number: int) -> tuple[Findings, Groups]:
        """A part's findings and groups. Of its rows they keep only a few periods, the same in every part."""
        part = (series := self._series(number)).dataset
        if self._times is None or self._calendar is None:
            self._times = part.clock.column[part.some_periods].unique()
            self._calendar = known_events(part, self._options)
        run = Run(series, self._calendar, self._options.period, np.full(series.count, self._options.false_alarms))
        rows = part.clock.column.is_in(self._times.implode())
        sample = replace(part, frame=part.frame.filter(rows).rechunk(), whole=None, kept=None, days=None, written={})
        findings = replace(find(run), run=replace(run, series=SeparateSeries(sample)))
        return findings, replace(part.groups, order=None)

    def _series(self, number: int) -> SeparateSeries:
        read = load(self._source, self._options, partial(self._parts.read, number))
        if not read.time or two_periods(read, dict(self._options.treat), self._options.dayfirst):
            raise _NeedsWholeError
        part = in_periods(read.but(now=self._now), self._options)
        span = part.clock.instants.min(), part.clock.instants.max()
        meaning = part.time, part.by, part.metrics, part.notes, part.frame.schema, part.stamps_end, part.timezone, span
        self._meaning, self._now, self._heights[number] = self._meaning or meaning, part.now, read.frame.height
        if meaning != self._meaning or part.resampled or part.unstacked or part.cutoffs:
            raise _NeedsWholeError
        return SeparateSeries(part, newest(part))
