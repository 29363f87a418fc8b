"""From flagged points and shifts to incidents."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offbeat.model.shifts import Shifts
from offbeat.model.tune import P
from offbeat.methods.arrays import Flags as Mask, Integers as Index
from offbeat.model.windows import Block, cells, extent, runs

KINDS = ("spike", "drop", "outage", "shift_up", "shift_down")
SPIKE, DROP, OUTAGE, SHIFT_UP, SHIFT_DOWN = range(5)

NEARLY_NOTHING = 0.1
"""A drop that leaves no more than this share of what was expected is an outage."""
STILL_OFF = 2.0
"""Points with a score beyond this keep an incident open between two flags."""


@dataclass(frozen=True)
class Incidents:
    """Arrays of equal length, with one entry per incident."""

    series: Index
    start: Index
    end: Index
    """The last column inside the incident."""
    kind: Index
    """Positions in `KINDS`."""
    ongoing: Mask
    actual: Block
    """The sum of the values, or their weighted mean if they have weights. So is `expected`."""
    expected: Block
    steps: Index
    """The number of observed points."""
    score: Block
    major: Mask


@dataclass(frozen=True)
class Points:
    """The verdict on every point, in the data's units."""

    values: Block
    weights: Block | None
    expected: Block
    lower: Block
    upper: Block
    score: Block


def stretches(points: Points, silent: Mask) -> tuple[Index, Index, Index]:
    """The row, start and end of each run of flags on one side of the band."""
    gap = np.isnan(points.values)
    # An empty weekend cannot show that an outage is over.
    empty = (points.lower == 0) & (points.values <= points.expected * NEARLY_NOTHING)
    above = (points.values > points.upper) | (silent > 0) & ~gap, gap | (points.score > STILL_OFF)
    below = (points.values < points.lower) | (silent < 0) & ~gap, gap | empty | (points.score < -STILL_OFF)
    found = []
    for flagged, bridge in (above, below):
        row, start, end = runs(flagged | bridge)
        width, flags = flagged.shape[1], np.flatnonzero(flagged)
        first, stop = np.searchsorted(flags, row * width + start), np.searchsorted(flags, row * width + end, "right")
        real = stop > first
        found.append((row[real], flags[first[real]] % width, flags[stop[real] - 1] % width, end[real]))
    return tuple(np.concatenate(parts) for parts in zip(*found, strict=True))


def describe(points: Points, spans, shifts: Shifts, before: Block) -> tuple[Incidents, NDArray[np.int32]]:
    """Measure the stretches and shifts, and number the points that belong to each."""
    row, start, end, open_until = spans
    brief = len(row)
    seen = ~np.isnan(points.values)
    last = extent(seen)[1][:, 0]
    followed = np.append(shifts.row[1:] == shifts.row[:-1], False)[: len(shifts.row)]
    shift_end = np.where(followed, np.roll(shifts.start, -1) - 1, last[shifts.row])
    ongoing = np.concatenate([open_until >= last[row], ~followed])
    end = np.where(ongoing[:brief], last[row], end)
    row, start, end = (np.concatenate(pair) for pair in ((row, shifts.row), (start, shifts.start), (end, shift_end)))

    number, place = cells(row, start, end)
    observed = seen[place]
    number, place = number[observed], (place[0][observed], place[1][observed])
    marks = np.full(seen.shape, -1, np.int32)
    marks[shifts.row, shifts.start] = np.arange(brief, len(row))
    inside = number < brief
    marks[place[0][inside], place[1][inside]] = number[inside]

    def add(terms: Block) -> Block:
        return np.bincount(number, terms, len(row)).astype(float)

    steps = np.bincount(number, minlength=len(row))
    weight = 1.0 if points.weights is None else points.weights[place] / add(points.weights[place])[number]
    with np.errstate(over="ignore", invalid="ignore"):
        actual = add(points.values[place] * weight)
        expected = add(np.where(inside, points.expected[place], before[place]) * weight)
        score = add(points.score[place]) / np.sqrt(np.maximum(steps, 1))
    score[brief:] = shifts.score
    gone = (actual >= 0) & (actual <= NEARLY_NOTHING * expected)
    kind = np.where(score > 0, SPIKE, np.where(gone, OUTAGE, DROP))
    kind[brief:] = np.where(shifts.size > 0, SHIFT_UP, SHIFT_DOWN)
    major = np.abs(score) > 8
    return Incidents(row, start, end, kind, ongoing, actual, expected, steps, score, major), marks
