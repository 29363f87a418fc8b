"""The detector: sketch, shifts, baseline, noise, band, incidents."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from offbeat.methods.arrays import Flags as Mask, quietly
from offbeat.model.baseline import Evidence, fit_baseline, growth, blend
from offbeat.model.incidents import Incidents, Points, describe, stretches
from offbeat.model.noise import Noise, Shape, fit_noise, first_noise
from offbeat.model.rhythm import rhythm_of
from offbeat.model.series import prepare, silences
from offbeat.model.shifts import Shifts, find_shifts, split_passing
from offbeat.model.sketch import sketch
from offbeat.model.tune import P
from offbeat.model.windows import Block, count, mean, total
np.empty(30 << 20, np.uint8)

FALSE_ALARMS = 0.15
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


@quietly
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
    tail = np.minimum(np.reshape(false_alarms, (-1, 1)) / rhythm.per_year / 2, 0.25) * np.ones(judged.shape)
    silent = silences(series, values == 0, rhythm, tail)
    series = replace(series, usable=series.usable & ~silent)

    first = sketch(series, rhythm)
    expected, season, trusted = first.expected, first.season, first.trusted
    noise = first_noise(series, first.noise)
    for turn in range(2):
        weight = trusted / noise.dispersion(series, expected)
        evidence = Evidence(series.values, trusted, weight, weight / series.lifted(expected))
        if turn == 0:
            shifts = find_shifts(evidence, season * first.yearly, first.adjusted, rhythm, tail)
            shifts, passing = split_passing(shifts, values.shape, rhythm)
            if passing.any():
                series = replace(series, usable=series.usable & (passing == 0))
                trusted = trusted & series.usable
                evidence = Evidence(series.values, trusted, weight * trusted, evidence.precision * trusted)
            steps = shifts.levels(expected)
            curve = steps + growth(first.adjusted - steps, evidence.weight * expected, trusted, rhythm)
            known = np.exp(np.clip(curve - mean(curve, trusted), -15, 15)) * first.yearly
        baseline = fit_baseline(evidence, rhythm, first.repeats, known, season, turn or P.full)
        season = baseline.season
        expected = baseline.level * season
        noise = fit_noise(series, expected, baseline.doubt, trusted, noise)
        shape = Shape(series, expected, baseline.doubt, noise)
        score = shape.score(series.values)
        spent = sum(baseline.cycles[name][:, None] * np.float32(period - 1) for name, period in rhythm.cycles.items())
        size = count(trusted)
        freedom = np.maximum((size - 1 - np.minimum(P.dfs * spent, size / 2)) * P.dfk, 2)
        if turn == 0:
            trusted = series.usable & (np.abs(score) < P.t1 * (1 + P.t1s / freedom))
            noise = shape.unskewed(score, trusted)

    use = series.usable
    u = use.astype(np.float32)
    sq = np.clip(score**2, 0, P.vcap) * u
    m = mean(sq, use) + 1e-9
    sq = sq / m
    x = np.log(series.lifted(expected))
    x = np.clip(x - mean(x, use), -1.5, 1.5)
    g = total(x * (sq - 1), use) / (total(x * x, use) + 2 / P.gam**2)
    f = np.exp(np.clip(g, -1, 1) * x)
    f *= blend(Evidence(sq, use, u, u / 2), f, [rhythm.reach], sig=P.vs).factor
    f = np.sqrt(np.clip(f * np.maximum(m, 1) ** P.vm, P.vfloor, np.inf))
    t = -special.stdtrit(freedom, tail)
    limit = t.astype(np.float32) * f
    score = score / (f * (t / -special.ndtri(tail)))
    series = replace(series, scale=np.where(judged, series.scale, np.nan))
    lower = shape.value(-limit)
    lower = np.where((lower == 0) & (series.origin != 0), -np.inf, series.restore(lower))
    upper = series.restore(shape.value(limit))
    fitted = series.restore(expected)
    trend = series.restore(baseline.level / first.yearly)
    score = np.where(np.isnan(values) | ~judged, np.nan, score)
    points = Points(values, weights, fitted, lower, upper, score)
    jumps = np.zeros(values.shape)
    jumps[shifts.row, shifts.start] = shifts.size
    latest = np.maximum.accumulate(np.where(jumps != 0, np.arange(values.shape[1]), 0), axis=1)
    before = series.restore(expected * np.exp(-np.take_along_axis(jumps, latest, axis=1)))
    incidents, marks = describe(points, stretches(points, passing - silent), shifts, before)
    seasons = {**baseline.cycles, "yearly": (first.yearly != 1).any(axis=1)} if rhythm.year else baseline.cycles
    flagged = (values < lower) | (values > upper)
    return Detection(fitted, lower, upper, score, trend, fitted - trend, flagged, marks, judged[:, 0], seasons, incidents)
