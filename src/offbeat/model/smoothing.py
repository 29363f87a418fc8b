"""The expected value of each point from its neighbours on both sides, and never from the point itself."""

from dataclasses import dataclass

import numpy as np

from offbeat.data.masks import Flags, extent
from offbeat.model.autoregression import terms
from offbeat.model.decomposition import Decomposition
from offbeat.model.habits import find_far_runs, find_plateaus
from offbeat.model.noise import Noise, Shape, clipped_squares, hampel_weight, phase_variance
from offbeat.model.rhythm import Rhythm
from offbeat.model.scaling import Scaled
from offbeat.model.windows import TINY, Block, around, count, divided, mean, spread, total

BENDS = (3, 4, 6), (2, 3, 7)
"""Hampel's three limits, in standard deviations: about the medians' fit, and then about the sharper one."""
ORDINARY = 4
"""Points within this many standard deviations measure the noise."""
SEASON_CYCLES = 8
"""The cycles to either side that give a season its shape."""
PLAIN_SEASON = 0.3
"""A row is said to have a season if it takes at least this share of what other cycles suggest."""
NOISE_REACH, NOISE_PRIOR = 32, 16
"""The steps to either side that show the local noise, and how many more of the row's usual noise are added."""
MEAN_DEVIATION = 0.798
"""The mean absolute value of a standard normal score: the square root of 2 / pi."""
FEW_POINTS, PER_PHASE = 10, 4
"""Medians of n points understate the noise. Its variance is raised by 10 / n, and 4 / n for each seasonal phase."""


@dataclass(frozen=True)
class Smoothed:
    """All but `noise` are in logarithms or in multiples of its standard deviation."""

    expected: Block
    season: Block
    clean: Block
    """The values, with the odd ones moved towards what was expected and the gaps filled."""
    trust: Block
    weights: Block
    """Each row's weights of the autoregression."""
    noise: Noise
    phase: Block
    """The noise of each weekday or hour."""
    scale: Block
    """The noise of each point."""
    freedom: Block
    on_plateau: Flags
    """The points of long runs that are too high or too low as a whole."""
    excursion: Block
    """1 or -1 in those, and in surges and deep falls; else 0."""
    cycles: dict[str, Flags]


def smooth(parts: Decomposition, scaled: Scaled, rhythm: Rhythm, limit: Block) -> Smoothed:
    """Two rounds of cleaning the values, fitting the season, and averaging a forecast with a backcast."""
    values, known, learnt = np.nan_to_num(scaled.values), parts.trend + parts.calendar, parts.learn.astype(np.float32)
    season, level = parts.season, parts.level
    expected = known + season + level
    residual = np.where(parts.learn & (np.abs(parts.logs - expected) > 1e-6), parts.logs - expected, np.nan)
    # A median often is the point itself, which says nothing of the noise unless nearly all are.
    noise = Noise.rough(scaled, spread(residual) ** 2 * (4 * count(~np.isnan(residual)) > count(parts.learn)))
    shape = Shape(noise, coarse := scaled.from_logs(expected))
    score, phase = shape.score(values), np.ones_like(values)
    for _ in range(2):
        phase = phase_variance(score, phase, learnt, rhythm)
    end_variance = parts.end_variance / shape.deviation**2
    even = np.where(np.isnan(scaled.values), 0, score) / np.sqrt(phase + end_variance)
    plateaus = parts.excursion + find_plateaus(even, parts.learn, rhythm, limit)
    excursion = np.where(plateaus == 0, find_far_runs(even, divided(values, coarse), parts.learn, limit), plateaus)
    phases = sum(parts.repeats[name] * np.float32(period) for name, period in rhythm.cycles.items())
    score /= np.sqrt(phase * (1 + (FEW_POINTS + PER_PHASE * phases) / (total(learnt) + 1)) + end_variance)
    learnt *= excursion == 0

    first, last = extent(parts.learn)
    steps = np.arange(values.shape[1], dtype=np.float32)
    before, after = (
        np.maximum(side, 0) for side in (steps - first.astype(np.float32), last.astype(np.float32) - steps)
    )
    before, after = before / (before + 1) + np.float32(1e-6), after / (after + 1) + np.float32(1e-6)
    forward = before / (before + after)
    # Where less than one event is expected, as on an empty weekend, a zero says little about the noise.
    telling = np.minimum((coarse + scaled.grain / 50) * scaled.exposure / (scaled.grain + TINY), 1)
    for bends in BENDS:
        variance = shape.deviation**2 * phase
        precision = np.minimum(2 * mean(variance, learnt) / variance, 1)
        kept = hampel_weight(score, bends) * learnt
        clean, trust = expected + kept * precision * (parts.logs - expected), np.minimum(2 * kept, 1) * precision
        season, level, cycles = _season(clean - known, season, level, trust, parts.repeats, rhythm)
        adjusted = clean - known - season
        earlier, later = terms(adjusted)
        weights = earlier.fit(adjusted, trust * before)
        forecast, backcast = earlier.predict(weights), later.predict(weights)
        expected = known + season + backcast + forward * (forecast - backcast)

        middle = scaled.from_logs(expected)
        score = Shape(noise, middle).score(values)
        ordinary = (np.abs(score) < ORDINARY * np.sqrt(phase)) * learnt * telling
        shape = Shape(noise := noise.refitted(middle, score, phase, ordinary), middle)
        raw = shape.score(values)
        phase = phase_variance(raw, phase, ordinary, rhythm)
        score = raw / np.sqrt(phase)
        if bends is BENDS[0]:
            noise = noise.refitted(middle, raw, phase, ordinary).unskewed(shape, score, phase, ordinary)

    # The noise is the geometric mean of three estimates: the whole row's, and those nearby about either fit.
    squares, size = clipped_squares(score) * ordinary, total(ordinary)
    usual = (total(squares) - squares + 2) / (size - ordinary + 2)
    rough = clipped_squares(Shape(noise, coarse).score(values) / np.sqrt(phase * usual)) * ordinary
    nearby = around(ordinary, [NOISE_REACH])[0] + NOISE_PRIOR
    # Nearby, few points count, so mean absolute deviations are used: one odd day sways them less than squares.
    sharp, rough = (
        ((around(np.sqrt(block * ordinary) / MEAN_DEVIATION, [NOISE_REACH])[0] + NOISE_PRIOR) / nearby) ** 2
        for block in (squares / usual, rough)
    )
    # Near an end there is only the forecast, or only the backcast, which errs more than their mean.
    errors = (
        np.minimum((adjusted - fit) ** 2, ORDINARY**2 * variance) for fit in (forecast, expected - known - season)
    )
    lopsided = np.maximum(divided(*(total(error, trust * before) for error in errors)) - 1, 0) * (2 * forward - 1) ** 2
    scale = np.sqrt(phase * usual * np.cbrt(sharp * rough) * (1 + lopsided))

    spent = sum(cycles[name] * np.float32(period - 1) for name, period in rhythm.cycles.items())
    freedom = np.maximum(size - 1 - np.minimum(spent, size / 2), 2)
    return Smoothed(
        expected, season, clean, trust, weights, noise, np.sqrt(phase), scale, freedom, plateaus != 0, excursion, cycles
    )


def _season(
    logs: Block, earlier: Block, level: Block, trust: Block, repeats: dict[str, Flags], rhythm: Rhythm
) -> tuple[Block, Block, dict[str, Flags]]:
    """The season from other cycles alone, a level too slow to take any part of it, and the rows that have each."""
    reach = [max(4, 1 << max((rhythm.longest - 1).bit_length() - 1, 0))]
    rest = (logs - earlier - level) * trust
    level = level + (around(rest, reach)[0] + rest) / (around(trust, reach)[0] + trust + np.float32(0.1))
    season, cycles = np.zeros_like(logs), dict(repeats)
    for name, period in rhythm.cycles.items():
        if repeats[name].any():
            rest, seen = (logs - level - season) * trust, around(trust, [SEASON_CYCLES], period)[0]
            pattern = divided(around(rest, [SEASON_CYCLES], period)[0], seen)
            # Each row takes the share of the pattern that best predicts it, so noise makes no season.
            share = np.clip(divided(total(pattern, rest), total(pattern * trust, pattern)), 0, 1) * repeats[name]
            season = np.where((seen < 1 / 2) & repeats[name], earlier, season + share * pattern)
            cycles[name] = share > PLAIN_SEASON
    return season, level, cycles
