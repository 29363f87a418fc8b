"""The two detectors, and the result that they share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offbeat.methods.arrays import Flags, Floats, quietly
from offbeat.model.incidents import Incidents, Points, describe, find_stretches
from offbeat.model.peers import Peers, among_peers
from offbeat.model.rhythm import Rhythm, rhythm_of
from offbeat.model.scaling import Series, prepare
from offbeat.model.stages import Fit, fit
from offbeat.model.unordered import fit_unordered
from offbeat.model.windows import Block, count, mean

FALSE_ALARMS = 0.2
"""False incidents per year of a clean series, unless another number is asked for."""
FEWEST_POINTS = 5
"""A row with fewer usable points is not judged."""


@dataclass(frozen=True)
class Detection:
    """What a detector found. Arrays have the shape and the units of the values, unless they are per row."""

    expected: Block
    lower: Block
    upper: Block
    score: Block
    """Like a standard normal score in a clean series; NaN at a gap."""
    trend: Block
    season: Block
    """`trend + season` is `expected`."""
    flagged: Flags
    """Exactly the values outside `lower` to `upper`."""
    incident: NDArray[np.int32]
    """A position in `incidents`, or -1. Of a shift only the first step is marked."""
    judged: Flags
    """Per row: false if it is too short, in which case its other arrays hold NaN."""
    seasons: dict[str, Flags]
    """Per row: whether it has the "daily", "weekly" or "yearly" pattern, or that of the given "period"."""
    incidents: Incidents
    with_peers: Flags
    """Where the expected value already follows whatever moved the peers."""


def detect(
    values: Floats,
    *,
    step: float | None,
    period: int | None = None,
    false_alarms: float | Floats = FALSE_ALARMS,
    weights: Floats | None = None,
    held_out: Flags | None = None,
    peers: Peers | None = None,
) -> Detection:
    """Find the spikes, drops, outages and shifts in each row of a regular grid, given its trend and seasons.

    `step` is in seconds, or None for a counter; `period` replaces the cycles that follow from it. `false_alarms`, one
    number or one per row, counts per year, or per 365 steps if they are longer than a day. With `weights` the values
    are rates and the weights their denominators. Points that are `held_out` are judged, but inform nothing.
    `peers` sharpens the verdict where a `forecast` from similar series is to hand.

    NaN, or a weight of zero, is a gap. Infinity is flagged and left out of the estimates. No row's result depends on
    the other rows. The model is described in docs/model.md.

    >>> visits = np.tile([100.0, 104, 98, 101, 95, 40, 42], 6) + np.arange(42) % 5
    >>> visits[22] = 45
    >>> found = detect(visits[None], step=86_400)
    >>> found.incidents.start.tolist(), found.incidents.expected.round(-1).tolist()
    ([22], [110.0])
    """
    rhythm = rhythm_of(step, period)

    def model(series: Series, tail: Block) -> Fit:
        alone = fit(series, rhythm, tail)
        return alone if peers is None else among_peers(alone, series, tail, peers)

    return _judge(model, values, weights, held_out, rhythm, false_alarms, True)


def detect_unordered(
    values: Floats, *, false_alarms: float | Floats = FALSE_ALARMS, weights: Floats | None = None
) -> Detection:
    """Find outliers in rows whose order means nothing, by Rosner's (1983) ESD test after a transform against skew.

    Every flagged point is an incident of its own. `false_alarms` counts per 365 values; the rest is as in `detect`.

    >>> clicks = np.array([[3.0, 12, 7, 45, 20, 5, 90, 9, 15, 31, 4, 160, 11, 26, 8, 90_000]])
    >>> detect_unordered(clicks).incidents.start.tolist()
    [15]
    """
    return _judge(fit_unordered, values, weights, None, rhythm_of(None, 1), false_alarms, False)


@quietly
def _judge(
    model: Callable[[Series, Block], Fit],
    values: Floats,
    weights: Floats | None,
    held_out: Flags | None,
    rhythm: Rhythm,
    false_alarms: float | Floats,
    ordered: bool,
) -> Detection:
    """Prepare the block for a `model`, and turn its fit into incidents in the data's units."""
    if weights is not None:
        values = np.where((weights > 0) & (weights < np.inf), values, np.nan)
    usable = np.isfinite(values) if held_out is None else np.isfinite(values) & ~held_out
    judged = count(usable) >= FEWEST_POINTS
    series = prepare(np.where(judged, values, np.nan), weights, usable & judged, held_out, rhythm.longest)
    tail = np.broadcast_to(np.reshape(false_alarms, (-1, 1)) / rhythm.per_year / 2, judged.shape).clip(1e-30, 0.25)
    fitted = model(series, tail)

    scale = np.where(judged, series.scale, np.nan)
    expected, trend, lower, upper = (
        block * scale + series.origin for block in (fitted.expected, fitted.trend, fitted.lower, fitted.upper)
    )
    score = np.where(series.observed, fitted.score, np.nan).astype(float)
    spread = scale * np.sqrt(mean((series.values - mean(series.values, usable)) ** 2, usable))
    points = Points(values, weights, expected, lower, upper, score, series.origin, spread)
    flagged = (values < lower) | (values > upper)
    if ordered:
        stretches = find_stretches(points, fitted.astray)
    else:
        row, column = np.nonzero(flagged)
        stretches = row, column, column, np.zeros(len(row), bool)
    incidents, marks = describe(points, stretches, fitted.shifts, rhythm.per_year)
    seasons = {name: rows[:, 0] for name, rows in fitted.seasons.items()}
    pooled = np.broadcast_to(fitted.with_peers, values.shape)
    return Detection(
        expected, lower, upper, score, trend, expected - trend, flagged, marks, judged[:, 0], seasons, incidents, pooled
    )
