"""The detector: sketch, shifts, baseline, noise, band, incidents."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from offbeat.model.baseline import Evidence, fit_baseline
from offbeat.model.incidents import Incidents, Points, describe, stretches
from offbeat.model.noise import Noise, Shape, fit_noise
from offbeat.model.rhythm import rhythm_of
from offbeat.model.series import prepare
from offbeat.model.shifts import Shifts, find_shifts
from offbeat.model.sketch import sketch
from offbeat.model.tune import P
from offbeat.model.windows import Block, Mask, count

FALSE_ALARMS = 0.25
FEWEST_POINTS = 5


@dataclass(frozen=True)
class Detection:
    """What `detect` found. Arrays have the shape and the units of the values, unless they are per row."""

    expected: Block
    lower: Block
    upper: Block
    score: Block
    trend: Block
    season: Block
    flagged: Mask
    incident: NDArray[np.int32]
    judged: Mask
    seasons: dict[str, Mask]
    incidents: Incidents


def detect(
    values: Block,
    *,
    step: float | None,
    period: int | None = None,
    false_alarms: float | Block = FALSE_ALARMS,
    weights: Block | None = None,
    held_out: Mask | None = None,
) -> Detection:
    """Find spikes, drops, outages and shifts in each row."""
    rhythm = rhythm_of(step, period)
    if weights is not None:
        values = np.where(weights > 0, values, np.nan)
    usable = np.isfinite(values) if held_out is None else np.isfinite(values) & ~held_out
    judged = count(usable) >= FEWEST_POINTS
    series = prepare(values, weights, usable & judged, rhythm)
    tail = np.minimum(np.reshape(false_alarms, (-1, 1)) / rhythm.per_year / 2, 0.25)

    first = sketch(series, rhythm)
    expected, season, trusted = first.expected, first.season, first.trusted
    counting = np.minimum(series.grain, np.where(series.grain < 0.2, first.noise**2, np.inf))
    noise = Noise(counting, np.maximum(first.noise**2 - counting, first.noise**2 / 4) + series.resolution**2 / 12 * (counting < series.grain), np.full_like(counting, P.power))
    for turn in range(P.passes):
        weight = trusted / noise.dispersion(series, expected)
        evidence = Evidence(series.values, trusted, weight, weight / (expected + series.grain / series.exposure / 4 + 1e-3))
        if turn == 0:
            shifts = find_shifts(evidence, season * first.yearly, expected, first.adjusted, rhythm.lasting, -special.ndtri(tail / 4))
            known = shifts.factor(values.shape) * first.yearly
        baseline = fit_baseline(evidence, rhythm, known, season)
        season = baseline.season
        expected = baseline.trend * season
        noise = fit_noise(series, expected, baseline.doubt, trusted, noise)
        shape = Shape(series, expected, baseline.doubt, noise)
        score = shape.score(series.values)
        freedom = np.maximum(count(trusted) - 1, 2)
        trusted = series.usable & (np.abs(score) < P.t1 * (1 + 2.5 / freedom))

    limit = -special.stdtrit(freedom, tail)
    blank = np.where(judged, 0, np.nan)
    lower = series.restore(np.maximum(shape.value(-limit), 0)) + blank
    upper = series.restore(shape.value(limit)) + blank
    fitted = series.restore(expected) + blank
    trend = series.restore(baseline.trend / first.yearly) + blank
    score = score + blank + np.where(np.isnan(values), np.nan, 0)
    points = Points(values, weights, fitted, lower, upper, score)
    jumps = np.zeros(values.shape)
    jumps[shifts.row, shifts.start] = shifts.size
    latest = np.maximum.accumulate(np.where(jumps != 0, np.arange(values.shape[1]), 0), axis=1)
    before = series.restore(expected * np.exp(-np.take_along_axis(jumps, latest, axis=1)))
    incidents, marks = describe(points, stretches(points, series.silent), shifts, before)
    seasons = {**baseline.cycles, "yearly": (first.yearly != 1).any(axis=1)} if rhythm.year else baseline.cycles
    flagged = (values < lower) | (values > upper)
    return Detection(fitted, lower, upper, score, trend, fitted - trend, flagged, marks, judged[:, 0], seasons, incidents)
