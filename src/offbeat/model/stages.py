"""The model's stages in order, from a prepared block to a band."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from offbeat.data.masks import extent
from offbeat.methods.arrays import Flags, Integers
from offbeat.model.baseline import fit_baseline, fit_growth
from offbeat.model.noise import NEAR, Shape, first_noise, fit_noise, turbulence
from offbeat.model.rhythm import Rhythm
from offbeat.model.scaling import Series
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
    first, last = extent(series.usable)
    lasting = rhythm.lasting_within(last - first + 1)[:, 0]
    groups = {int(steps): np.flatnonzero(lasting == steps) for steps in np.unique(lasting)}
    if len(groups) <= 1:
        return _fit_alike(series, rhythm, min(groups, default=rhythm.lasting), tail)
    fits = [_fit_alike(series[rows], rhythm, steps, tail[rows]) for steps, rows in groups.items()]
    return _merged(fits, list(groups.values()))


def _merged(fits: list[Fit], groups: list[Integers]) -> Fit:
    """The fits of groups of rows, as one fit with the rows back in their order."""
    order = np.argsort(np.concatenate(groups))
    names = "expected", "trend", "lower", "upper", "score", "astray"
    blocks = {name: np.concatenate([getattr(one, name) for one in fits])[order] for name in names}
    seasons = {name: np.concatenate([one.seasons[name] for one in fits])[order] for name in fits[0].seasons}
    placed = [vars(replace(one.shifts, row=rows[one.shifts.row])) for one, rows in zip(fits, groups, strict=True)]
    shifts = Shifts(**{name: np.concatenate([some[name] for some in placed]) for name in placed[0]})
    return replace(fits[0], seasons=seasons, shifts=shifts[np.lexsort((shifts.start, shifts.row))], **blocks)


def _fit_alike(series: Series, rhythm: Rhythm, lasting: int, tail: Block) -> Fit:
    """Fit rows in which a new level takes the same number of steps."""
    fresh, rhythm = rhythm.lasting * series.ahead, replace(rhythm, lasting=lasting)
    silent = find_silences((series.values == 0) & series.observed & (series.origin == 0), series.usable, rhythm, tail)
    series = replace(series, usable=series.usable & ~silent)
    first = sketch(series, rhythm)
    noise = first_noise(series, first)

    evidence = noise.evidence(series, first.expected, first.trusted)
    shifts = find_shifts(evidence, series.usable, first.season * first.yearly, rhythm, np.sqrt(first.variance), tail)
    shifts, reported, passing = sort_out(shifts, series.usable, first.young, fresh, rhythm)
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
    normal, size = -special.ndtri(tail).astype(np.float32), np.maximum(count(trusted), 2)
    # A trusted point has added its own error to the noise, so its limit is Thompson's tau.
    tau = np.maximum(student * np.sqrt(size / (size - 1 + student**2)), normal)
    limit = np.where(trusted, np.minimum(tau, student), student) * turbulence(series, shape, score, rhythm.reach)
    score *= normal / limit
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
