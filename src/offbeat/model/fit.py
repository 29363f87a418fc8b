"""The model's stages in order, from a prepared block to a band."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from offbeat.methods.arrays import Flags
from offbeat.model.baseline import fit_baseline, fit_growth
from offbeat.model.noise import NEAR, Shape, first_noise, fit_noise, turbulence
from offbeat.model.rhythm import Rhythm
from offbeat.model.series import Series
from offbeat.model.shifts import Shifts, find_shifts, sort_out
from offbeat.model.silence import find_silences
from offbeat.model.sketch import sketch
from offbeat.model.windows import Block, count, mean

MOST_FREEDOM = 200
"""However long a row is, the shape of its far tails is an assumption, so they are those of Student's t with this."""


@dataclass(frozen=True)
class Fit:
    """A verdict on every point, in the units of its `Series`."""

    expected: Block
    trend: Block
    lower: Block
    upper: Block
    score: Block
    seasons: dict[str, Flags]
    shifts: Shifts
    astray: Block
    """1 or -1 at points that are too high or too low as a run, whatever the band says of each; else 0."""
    with_peers: Flags | bool = False


def fit(series: Series, rhythm: Rhythm, tail: Block) -> Fit:
    """Fit every row. `tail` is the chance that a normal point may have of lying beyond either side of the band."""
    silent = find_silences((series.values == 0) & series.observed & (series.origin == 0), series.usable, rhythm, tail)
    series = replace(series, usable=series.usable & ~silent)
    first = sketch(series, rhythm)
    noise = first_noise(series, first)

    evidence = noise.evidence(series, first.expected, first.trusted)
    shifts = find_shifts(evidence, series.usable, first.season * first.yearly, rhythm, np.sqrt(first.variance), tail)
    shifts, reported, passing = sort_out(shifts, series.usable, first.young, rhythm)
    series = replace(series, usable=series.usable & (passing == 0) & (first.excuse == 0))
    expected, season, trusted = first.expected, first.season, first.trusted & series.usable

    evidence = noise.evidence(series, expected, trusted)
    steps = shifts.levels(expected)
    growth, unsure = fit_growth(first.adjusted - steps, evidence.weight * expected, trusted, rhythm)
    known = np.exp(np.clip(growth + steps - mean(growth + steps, trusted), -15, 15)) * first.yearly

    # The first round judges anew which points to trust, now against a sharp baseline; the second is final.
    for final in (False, True):
        baseline = fit_baseline(evidence, rhythm, first.repeats, known, season, final=final)
        season, doubt = baseline.season, baseline.doubt + unsure + first.excuse
        expected = baseline.level * season
        noise = fit_noise(series, expected, doubt, trusted, noise)
        shape = Shape(series, expected, doubt, noise)
        score = shape.score(series.values)
        freedom = _freedom(count(trusted), baseline.cycles, rhythm)
        if not final:
            trusted = series.usable & (np.abs(score) < NEAR * (1 + 5 / freedom))
            noise = shape.unskewed(score, trusted)
            evidence = noise.evidence(series, expected, trusted)

    student = -special.stdtrit(1 / (1 / freedom + 1 / MOST_FREEDOM), tail).astype(np.float32)
    limit = student * turbulence(series, shape, score, rhythm.reach)
    score *= -special.ndtri(tail).astype(np.float32) / limit
    lower = np.maximum(shape.value(-limit), _pulse(series, expected, first.trusted) * (first.excuse == 0))
    seasons = dict(baseline.cycles)
    if rhythm.year:
        seasons["yearly"] = count((first.yearly != 1) & series.usable) > 0
    trend = baseline.level / first.yearly
    return Fit(expected, trend, lower, shape.value(limit), score, seasons, reported, passing - silent)


def _pulse(series: Series, expected: Block, trusted: Flags) -> Block:
    """Half an event where a count has always been in the hundreds: there zero is an outage, however wide the band."""
    event = series.resolution / series.exposure * (series.grain > 0)
    least = np.minimum(np.where(trusted, series.values, np.inf).min(axis=1, keepdims=True), expected)
    return np.where(least >= 100 * event, event / 2, 0)


def _freedom(size: Block, cycles: dict[str, Flags], rhythm: Rhythm) -> Block:
    """The degrees of freedom behind each row's noise."""
    spent = sum(cycles[name] * np.float32(period - 1) for name, period in rhythm.cycles.items())
    return np.maximum(size - 1 - np.minimum(spent, size / 2), 2)
