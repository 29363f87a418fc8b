"""From flagged points and shifts to incidents."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offbeat.data.masks import cells, extent, runs
from offbeat.methods.arrays import Flags, Integers
from offbeat.model.shifts import Shifts
from offbeat.model.windows import Block

KINDS = ("spike", "drop", "outage", "shift_up", "shift_down", "missing")
SPIKE, DROP, OUTAGE, SHIFT_UP, SHIFT_DOWN, MISSING = range(len(KINDS))

NEARLY_NOTHING = 0.1
"""A drop that leaves no more than this share of what was expected is an outage."""
STILL_OFF = 2.0
"""Points with a score beyond this keep an incident open between two flags."""

Stretches = tuple[Integers, Integers, Integers, Flags]
"""The row, start and end of some spikes and drops, and whether each is ongoing."""


@dataclass(frozen=True)
class Incidents:
    """Arrays of equal length, with one entry per incident."""

    series: Integers
    start: Integers
    end: Integers
    """The last column inside the incident."""
    kind: Integers
    """Positions in `KINDS`."""
    ongoing: Flags
    actual: Block
    """The sum of the values, or their weighted mean if they have weights."""
    expected: Block
    """Likewise. For a shift, what the old level would have given."""
    steps: Integers
    """The number of observed points."""
    score: Block
    major: Flags


@dataclass(frozen=True)
class Points:
    """The verdict on every point, in the data's units."""

    values: Block
    weights: Block | None
    expected: Block
    lower: Block
    upper: Block
    score: Block
    origin: Block
    """The value that each row's shifts are ratios from."""
    spread: Block
    """Each row's plain standard deviation, with its seasons and anomalies."""


def find_stretches(points: Points, astray: Block) -> Stretches:
    """Join the flags on one side of the band that no normal point separates."""
    values = points.values
    gap, width = np.isnan(values), values.shape[1]
    last = extent(~gap)[1][:, 0]
    # An empty weekend cannot show that an outage is over.
    empty = (points.lower == 0) & (values <= NEARLY_NOTHING * points.expected)
    high = (values > points.upper) | ((astray > 0) & (points.score > 0))
    low = (values < points.lower) | ((astray < 0) & (values < points.expected))
    found = []
    for flagged, bridge in (
        (high, (points.score > STILL_OFF) | (astray > 0)),
        (low, (points.score < -STILL_OFF) | (astray < 0) | empty),
    ):
        row, start, end = runs(flagged | (bridge & ~high & ~low) | gap)
        flags = np.flatnonzero(flagged)
        first, stop = np.searchsorted(flags, row * width + start), np.searchsorted(flags, row * width + end, "right")
        row, end, first, stop = (x[stop > first] for x in (row, end, first, stop))
        ongoing = end >= last[row]
        found.append((row, flags[first] % width, np.where(ongoing, last[row], flags[stop - 1] % width), ongoing))
    row, start, end, ongoing = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return row, start, end, ongoing


def describe(
    points: Points, stretches: Stretches, shifts: Shifts, per_year: float
) -> tuple[Incidents, NDArray[np.int32]]:
    """Measure the stretches and then the shifts, and give each point the number of its incident, or -1."""
    seen, brief = ~np.isnan(points.values), len(stretches[0])
    first, last = (column[:, 0] for column in extent(seen))
    ends, shifts = shifts.ends(last)[~shifts.recovery], shifts[~shifts.recovery]
    row, start, end = np.hstack([stretches[:3], (shifts.row, shifts.start, ends)])
    ongoing = np.append(stretches[3], ends == last[shifts.row])
    number, place = cells(row, start, end)
    number, place = number[seen[place]], (place[0][seen[place]], place[1][seen[place]])

    marks = np.full(seen.shape, -1, np.int32)
    marks[shifts.row, shifts.start] = np.arange(brief, len(row))
    marks[place[0][number < brief], place[1][number < brief]] = number[number < brief]

    def add(terms: Block) -> Block:
        return np.bincount(number, terms, len(row)).astype(float)

    size = np.append(np.zeros(brief), shifts.size)
    values, expected = points.values[place], points.expected[place]
    expected += (expected - points.origin[place[0], 0]) * np.expm1(-size)[number]
    share = 1.0 if points.weights is None else points.weights[place] / add(points.weights[place])[number]
    actual, due, steps = add(values * share), add(expected * share), np.bincount(number, minlength=len(row))
    score = np.append((add(points.score[place]) / np.sqrt(steps))[:brief], shifts.score)

    kind = np.where(actual > due, SPIKE, np.where(np.abs(actual) <= NEARLY_NOTHING * due, OUTAGE, DROP))
    kind[brief:] = np.where(shifts.size > 0, SHIFT_UP, SHIFT_DOWN)
    peak = np.zeros(len(row))
    np.maximum.at(peak, number, np.abs(values - expected) / points.spread[place[0], 0])
    years = np.maximum((last - first + 1) / per_year, 1)[row]
    major = _stands_out(row, peak * (size == 0), years) | ((kind == OUTAGE) & (score < -10))
    major[brief:] = np.abs(actual - due)[brief:] > 0.2 * np.abs(due[brief:])
    return Incidents(row, start, end, kind, ongoing, actual, due, steps, score, major), marks


def _stands_out(row: Integers, peak: Block, years: Block) -> Flags:
    """Whether a peak dominates a chart of its row, or is plain to see there and among the three largest of a year."""
    order = np.lexsort((-peak, row))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(row)) - np.searchsorted(row[order], row[order])
    return (peak > 4) | ((peak > 1.5) & (rank < 3 * years))
