"""From flagged points, shifts and broken habits to incidents, each with its size and severity."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.data.masks import Flags, Integers, cells, extent, runs
from offbeat.model.windows import Block

KINDS = ("spike", "drop", "outage", "shift_up", "shift_down", "missing", "stuck")
SPIKE, DROP, OUTAGE, SHIFT_UP, SHIFT_DOWN, MISSING, STUCK = range(len(KINDS))

NEARLY_NOTHING = 0.1
"""A drop that leaves no more than this share of what was expected is an outage."""
STILL_OFF = 2.0
"""Points with a score beyond this keep an incident open between two flags."""


class Band(NamedTuple):
    """The verdict on every point. A score is beyond the normal quantile exactly where a value is outside."""

    expected: Block
    lower: Block
    upper: Block
    score: Block


@dataclass(frozen=True)
class Spans:
    """Where some incidents lie. Arrays of equal length, with one entry per incident."""

    series: Integers
    start: Integers
    end: Integers
    """The last column inside the incident."""
    kind: Integers
    """Positions in `KINDS`."""
    size: Block
    """For a shift, the logarithm of the new level over the old; else 0."""
    ramp: Integers
    """The steps that a shift takes to roll out."""


@dataclass(frozen=True)
class Incidents(Spans):
    ongoing: Flags
    actual: Block
    """The sum of the values, or their weighted mean if they have weights."""
    expected: Block
    """Likewise. For a shift, what the old level would have given."""
    steps: Integers
    """The number of points that count."""
    score: Block
    cost: Block
    """The gap between actual and expected, in the units of the values or, for a rate, of its numerator."""


def joined(*some: Spans) -> Spans:
    return Spans(*(np.concatenate(parts) for parts in zip(*(vars(spans).values() for spans in some), strict=True)))


def spans_of(row: Integers, start: Integers, end: Integers, kind: Integers | int, size: float = 0) -> Spans:
    return Spans(row, start, end, np.broadcast_to(kind, row.shape), np.full(row.shape, size, float), 0 * row)


def stretches(values: Block, band: Band, excursion: Block) -> Spans:
    """Join the flags on one side of the band that no normal point separates. An `excursion` counts as flags."""
    expected, lower, upper, score = band
    gap, width = np.isnan(values), values.shape[1]
    last = extent(~gap)[1][:, 0]
    # An empty weekend cannot show that an outage is over.
    empty = (lower == 0) & (values <= NEARLY_NOTHING * expected)
    high = (values > upper) | ((excursion > 0) & (values > expected))
    low = (values < lower) | ((excursion < 0) & (values < expected))
    found = []
    for kind, flagged, bridge in (
        (SPIKE, high, (score > STILL_OFF) | (excursion > 0)),
        (DROP, low, (score < -STILL_OFF) | (excursion < 0) | empty),
    ):
        lines = np.flatnonzero(flagged.any(axis=1))
        flags = np.flatnonzero(flagged[lines])
        row, start, end = runs(flagged[lines] | (bridge[lines] & ~high[lines] & ~low[lines]) | gap[lines])
        first, stop = np.searchsorted(flags, row * width + start), np.searchsorted(flags, row * width + end, "right")
        row, end, first, stop = (x[stop > first] for x in (lines[row], end, first, stop))
        found.append(
            spans_of(row, flags[first] % width, np.where(end >= last[row], last[row], flags[stop - 1] % width), kind)
        )
    return joined(*found)


def unshifted(spans: Spans, number: Integers, column: Integers, expected: Block, origin: Block) -> Block:
    """What some points would have been expected at without the shift of this `number`. Other spans change nothing."""
    progress = np.minimum((column - spans.start[number] + 1) / (spans.ramp[number] + 1), 1)
    return origin + (expected - origin) * np.exp(-spans.size[number] * progress)


def describe(
    spans: Spans, values: Block, weights: Block | None, band: Band, origin: Block
) -> tuple[Incidents, NDArray[np.int32]]:
    """Measure each span, and give each point the number of its incident, or -1. Of a shift only the first is marked."""
    is_shift, is_missing = np.isin(spans.kind, (SHIFT_UP, SHIFT_DOWN)), spans.kind == MISSING
    number, place = cells(spans.series, spans.start, spans.end)
    counts = ~np.isnan(values[place]) | is_missing[number]
    number, place = number[counts], (place[0][counts], place[1][counts])
    marks, brief = np.full(values.shape, -1, np.int32), ~is_shift[number]
    marks[spans.series[is_shift], spans.start[is_shift]] = np.flatnonzero(is_shift)
    marks[place[0][brief], place[1][brief]] = number[brief]

    def add(terms: Block) -> Block:
        return np.bincount(number, terms, len(spans.kind)).astype(float)

    got = np.where(np.isnan(values[place]), 0, values[place])
    due = np.where(
        is_shift[number],
        unshifted(spans, number, place[1], band.expected[place], origin[place[0], 0]),
        band.expected[place],
    )
    mass = np.ones(len(number)) if weights is None else np.where(is_missing[number], 1, weights[place])
    share = mass if weights is None else mass / add(mass)[number]
    actual, usual, steps = add(got * share), add(due * share), np.bincount(number, minlength=len(spans.kind))
    kind = np.where((spans.kind == DROP) & (np.abs(actual) <= NEARLY_NOTHING * usual), OUTAGE, spans.kind)
    ongoing = spans.end >= extent(~np.isnan(values))[1][spans.series, 0]
    together, cost = add(np.nan_to_num(band.score[place])) / np.sqrt(steps), np.abs(add((got - due) * mass))
    return Incidents(
        spans.series,
        spans.start,
        spans.end,
        kind,
        spans.size,
        spans.ramp,
        ongoing,
        actual,
        usual,
        steps,
        together,
        cost,
    ), marks
