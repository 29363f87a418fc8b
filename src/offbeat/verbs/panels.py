"""A grid of series put to the model, and the model's answer as rows of incidents and points."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from offbeat.data.calendar import Calendar
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Mask, Timeline
from offbeat.model import KINDS, Detection, Peers, detect, detect_unordered
from offbeat.model.incidents import OUTAGE, SHIFT_DOWN, SHIFT_UP
from offbeat.verbs.settings import Settings
from offbeat.verbs.timing import closed_weekend, known_events, stretched, stretches, unfinished

SHIFTS = [SHIFT_UP, SHIFT_DOWN]
EVENT_REACH = 3
"""A shift that starts within this many periods of the user's own event is put down to it."""


@dataclass(frozen=True)
class Panel:
    grid: Timeline
    metric: Metric
    values: Floats
    weights: Floats | None
    incomplete: Mask
    """Periods that the data only partly covers. They have a value but no verdict."""
    events: Integers | None
    """The known event in each period, or -1."""
    window: Mask | None
    """The periods that `check` or `explain` asks about."""
    detection: Detection
    calendar: Calendar

    @property
    def marks(self) -> Integers:
        """What tells a series' incidents apart, in any panel that holds it."""
        found = self.detection.incidents
        return 2 * found.start.astype(np.int64) + np.isin(found.kind, SHIFTS)

    def incidents(self, more: Iterable[pl.Series] = ()) -> pl.DataFrame:
        """One row for each incident, with `more` columns if given. With a window, only those that reach into it."""
        found, grid = self.detection.incidents, self.grid
        events = self._accounting_events()
        numbers = {name: getattr(found, name) for name in ("ongoing", "actual", "expected", "steps", "score", "major")}
        if not self.metric.adds_up and self.weights is None:
            numbers |= {name: numbers[name] / found.steps for name in ("actual", "expected")}
        incidents = pl.DataFrame({"series": grid.series[found.series].astype(np.int64), "mark": self.marks} | numbers)
        incidents = incidents.with_columns(
            *more,
            self.calendar.named(events),
            metric=pl.lit(self.metric.name),
            kind=pl.Series(KINDS).gather(found.kind),
            start=grid.times(found.series, found.start),
            end=grid.times(found.series, found.end),
            last_tick=grid.ticks(found.series, found.end),
            row=grid.rows[found.series, found.start],
            is_holiday=events >= self.calendar.own,
        )
        if self.window is None:
            return incidents
        return incidents.filter(self._count(self.window) > 0)

    def _count(self, where: Mask) -> Integers:
        """How many of each incident's points lie in these periods."""
        labels = self.detection.incident[where]
        return np.bincount(labels[labels >= 0], minlength=len(self.marks))

    def _accounting_events(self) -> Integers:
        """For each incident, the event that covers at least half of it, or -1."""
        found, labels = self.detection.incidents, self.detection.incident
        events = np.full(len(found.start), -1)
        if self.events is None:
            return events
        covered = (self.events >= 0) & (labels >= 0)
        events[labels[covered][::-1]] = self.events[covered][::-1]
        events[2 * self._count(covered) < self._count(labels >= 0)] = -1
        shifts = np.isin(found.kind, SHIFTS)
        near = np.clip(found.start[shifts, None] + np.arange(-EVENT_REACH, EVENT_REACH + 1), 0, labels.shape[1] - 1)
        nearby = self.events[found.series[shifts, None], near]
        events[shifts] = np.where(nearby < self.calendar.own, nearby, -1).max(axis=1)
        lasted = self.grid.ticks(found.series, found.end + 1) - self.grid.ticks(found.series, found.start)
        return np.where((found.kind != OUTAGE) | self.calendar.excuses_outage(events, lasted), events, -1)

    def points(self, table: Dataset | None) -> pl.DataFrame:
        """One row for each period, gaps included. `table` is the one whose rows the grid holds, if it is the user's."""
        grid, fit = self.grid, self.detection
        lines, cells = np.nonzero(grid.inside)
        rows, values, times = grid.rows[lines, cells], self.values[lines, cells], grid.times(lines, cells)
        if table and len(twins := grid.twins[2]):
            lines, cells, rows = (np.append(*pair) for pair in zip((lines, cells, rows), grid.twins, strict=True))
            values = np.append(values, table.measure(self.metric, twins)[0])
            times = times.append(grid.clock.column.gather(twins))
        lower, upper = (np.where(self.incomplete, np.nan, limit)[lines, cells] for limit in (fit.lower, fit.upper))
        numbers = {"value": values, "expected": fit.expected[lines, cells], "lower": lower, "upper": upper}
        numbers |= {name: getattr(fit, name)[lines, cells] for name in ("score", "trend", "season")}
        points = pl.DataFrame(numbers, nan_to_null=True).with_columns(
            times,
            series=grid.series[lines].astype(np.int64),
            row=pl.Series(table.positions(rows)).set(pl.Series(rows < 0), None) if table else pl.lit(None, pl.Int64),
            flagged=(values < lower) | (values > upper),
            mark=np.append(self.marks, -1)[fit.incident[lines, cells]],
            tick=grid.ticks(lines, cells),
            is_gap=(rows < 0) & np.isnan(values),
            is_asked=True if self.window is None else self.window[lines, cells],
        )
        return points.filter(times.is_not_null())


def judge(
    table: Dataset,
    grid: Timeline,
    metric: Metric,
    measured: tuple[Floats, Floats | None],
    extents: Floats | None,
    settings: Settings,
    false_alarms: float | Floats,
    peers: Peers | None = None,
) -> Panel:
    """Run the model on the complete periods, keeping known events and the window out of its baseline."""
    values, weights = measured
    incomplete = unfinished(table, grid, values, settings.now) | (False if extents is None else np.isnan(extents))
    events, window, usable = known_events(grid, settings.calendar), None, ~incomplete
    if settings.last:
        arrived = usable & ((grid.rows >= 0) | ~np.isnan(values))
        newest = np.where(arrived, np.arange(values.shape[1]), -1).max(axis=1, keepdims=True)
        age = newest - np.arange(values.shape[1])
        window = (age >= 0) & (age < settings.last)
    elif settings.window:
        starts, stops = grid.bounds()
        usable &= starts < settings.window[1]
        window = usable & (stops > settings.window[0])
    held_out = window if events is None else (events >= 0) | (False if window is None else window)
    judged = np.where(usable & ~closed_weekend(grid, values), values, np.nan)
    if table.time is None and settings.period is None and window is None:
        fit = detect_unordered(judged, false_alarms=false_alarms, weights=weights)
    else:
        stretch = stretches(grid, judged, held_out, extents) if metric.adds_up else None
        fit = detect(
            judged if stretch is None else judged / stretch,
            step=grid.step.seconds,
            period=settings.period,
            false_alarms=false_alarms,
            weights=weights,
            held_out=held_out,
            peers=None if stretch is not None else peers,
        )
        fit = fit if stretch is None else stretched(fit, judged, stretch)
    return Panel(grid, metric, values, weights, incomplete, events, window, fit, settings.calendar)
