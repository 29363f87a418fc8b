"""How far values stray from what is expected: counting noise, noise in proportion to the level, and their skew."""

from dataclasses import dataclass, replace

import numpy as np

from offbeat.data.masks import Flags, extent
from offbeat.model.rhythm import Rhythm
from offbeat.model.scaling import Scaled
from offbeat.model.windows import TINY, Block, around, at, divided, mean, median, total

CLIP, CLIPPED_VARIANCE = 3.0, 0.995
"""Scores are cut at this size before they are squared. A standard normal sample then has this variance."""
POISSON_POWER = 0.63
"""The Box-Cox power that brings the far tails of Poisson counts closest to normal ones."""
LUMP_POWER = 0.3
"""Likewise for the upper tail of a sum of events of many sizes, such as the revenue from a few orders."""
LEAST_POWER, FIRST_POWER, POWER_ERROR = 0.01, 0.1, 0.8
"""Other noise is first taken for nearly log-normal, which a power of 0 makes normal, give or take this much."""
CONTINUITY = 0.3
"""This share of an event is added to counts before they are transformed, so that zero has a finite score."""
GUESS_WORTH = 8
"""Where the data cannot tell the two kinds of noise apart, a guess at the counting noise is worth this many points."""
UNCOUNTED = 1 / 200
"""The guess for values that are not counts: at most the counting noise of 200 events."""
PHASE_CYCLES, CALMEST_PHASE = 32, 0.1
"""The cycles to either side that show how noisy a weekday or hour is, and the least share of the usual variance."""
PRECISION = 1e-5
"""Relative differences below this are rounding."""
_POISSON, _LUMP = np.float32(POISSON_POWER), np.float32(LUMP_POWER)


@dataclass(frozen=True)
class Noise:
    """A value expected at m has the variance `counting * m / exposure + relative * m**2`."""

    scaled: Scaled
    counting: Block
    relative: Block
    power: Block
    """The Box-Cox power that makes the noise symmetric: 0 for log-normal noise, 1 for normal."""
    power_error: Block | float = 0
    """Its standard error. Falls are given the benefit of that doubt, since logarithms stretch them most."""

    @classmethod
    def rough(cls, scaled: Scaled, variance: Block) -> "Noise":
        """A start for `refitted`, from the variance of the logarithms at the typical level."""
        # Small counts tie so often that their medians cannot show how noisy they are.
        counting = np.where(scaled.grain > 1 / 5, scaled.grain, np.minimum(scaled.grain, 4 * variance))
        return cls(scaled, counting, np.maximum(variance - counting, variance / 4), np.full_like(variance, FIRST_POWER))

    def refitted(self, expected: Block, score: Block, phase: Block, weight: Block) -> "Noise":
        """Share the squared scores between the two kinds of noise, by one step of Fisher scoring."""
        grain, exposure = self.scaled.grain, self.scaled.exposure
        level = expected + (grain / exposure / 4 + PRECISION)
        per_counting = 1 / (self.counting + (self.relative + PRECISION**2) * level * exposure)
        per_relative, squares = per_counting * level * exposure, clipped_squares(score, phase) * weight
        counted, related = per_counting * weight, per_relative * weight
        pairs = (counted, per_counting), (counted, per_relative), (related, per_relative)
        cc, cr, rr = (total(*pair).astype(float) + TINY for pair in pairs)
        cs, rs = total(per_counting, squares), total(per_relative, squares)
        everything = cs / cc
        # The data tell the two kinds apart only if levels or weights vary. Otherwise counts are taken for Poisson.
        guess = np.where(grain > 0, grain, np.minimum(everything / 2, UNCOUNTED))
        pull = GUESS_WORTH / (np.maximum(everything, guess) + TINY) ** 2
        counting = (cs - cr * rs / rr + pull * guess) / (np.maximum(cc - cr**2 / rr, 0) + pull)
        # Whole numbers far steadier than Poisson counts, such as a stock level, are not counts of events.
        is_steady = (everything < grain / 2) & (mean(expected, weight) > 0.9 * grain)
        counting = np.maximum(np.minimum(counting, everything), np.where(is_steady, everything / 2, grain))
        relative = np.maximum(rs - counting * cr, 0) / rr
        return replace(self, counting=counting.astype(np.float32), relative=relative.astype(np.float32))

    def unskewed(self, shape: "Shape", score: Block, phase: Block, weight: Block) -> "Noise":
        """The noise with the power that would leave the scores symmetric, as far as their number can tell."""
        weight = weight * (np.abs(score) < CLIP)
        centred = score - mean(score, weight)
        # One unit of power adds three relative deviations of skew, of which the cut hides half. Skew has variance 6/n.
        sway = 3 / 2 * shape.deviation * np.sqrt(phase) * (1 - shape.poisson)
        variance = 1 / (total(sway * weight, sway) / 6 + 1 / POWER_ERROR**2)
        power = self.power - variance * total(sway * weight, centred * centred * centred) / 6
        return replace(self, power=np.clip(power, LEAST_POWER, 1), power_error=np.sqrt(variance))


class Shape:
    """The distribution of each point: a power of its value over its expected value is normal (Box and Cox, 1964)."""

    def __init__(self, noise: Noise, expected: Block) -> None:
        scaled = noise.scaled
        event = noise.counting / scaled.exposure
        # However little is expected, a few events or a step of rounding are within the noise.
        floor = scaled.rounding**2 + PRECISION**2
        counting = np.maximum(event * np.maximum(expected, CONTINUITY * event + expected / 2), floor)
        variance = counting + (noise.relative + PRECISION**2) * expected**2
        # Counts that come in clusters, such as page views, have more counting noise than Poisson's, and more skew.
        pure = np.where(scaled.grain > 0, np.minimum(divided(scaled.grain, noise.counting), 1), 1)
        self.offset = CONTINUITY * event * pure + (scaled.rounding / 2 + PRECISION)
        self.centre = expected + self.offset
        self.deviation = np.sqrt(variance) / self.centre
        self.poisson = np.maximum(counting * pure, floor) / variance
        """The share of the variance that no calm spell can take away."""
        few = np.minimum(2 * scaled.grain / self.centre, 1)
        self._share = np.maximum(self.poisson, few * counting / variance)
        self._own = noise.power, np.minimum(noise.power + noise.power_error, 1)
        self._lumpy = scaled.lumpy

    def _power(self, is_high: Flags) -> Block:
        counts = np.where(self._lumpy & is_high, _LUMP, _POISSON) if self._lumpy.any() else _POISSON
        own = np.where(is_high, *self._own)
        return own + (counts - own) * self._share

    def _bias(self, power: Block) -> Block:
        """The expected value of counts is their mean, which lies above the middle of their skewed distribution."""
        return (power - 1) * np.minimum(self.deviation, 1) * self._share / 2

    def score(self, values: Block) -> Block:
        """How many standard deviations each value lies from the middle."""
        logs = np.log((values + self.offset) / self.centre)
        power = self._power(logs > 0)
        return np.expm1(power * logs) / (power * self.deviation) - self._bias(power)

    def score_of_fall(self, logs: Block) -> Block:
        """How many standard deviations a fall by so much in the logarithm is, to second order."""
        return logs / (1 + self._own[1] * logs / 2) / self.deviation

    def value(self, score: Block) -> Block:
        """The inverse of `score`, but never negative."""
        power = self._power(score > 0)
        base = np.maximum(power * self.deviation * (score + self._bias(power)), -1)
        return np.clip(self.centre * np.exp(np.log1p(base) / power) - self.offset, 0, 1e30)


def clipped_squares(score: Block, variance: Block | float = 1) -> Block:
    """The squares of scores that are due to have this variance."""
    return np.minimum(score * score, CLIP**2 * variance) / np.float32(CLIPPED_VARIANCE)


def phase_variance(score: Block, earlier: Block, weight: Block, rhythm: Rhythm) -> Block:
    """How many times the usual variance each weekday or hour has, as far as other cycles help to predict that.

    An `earlier` estimate says where to cut the scores.
    """
    squares, factor = clipped_squares(score, earlier), np.ones_like(score)
    for period in rhythm.cycles.values():
        if 2 * period <= score.shape[1]:
            relative = squares / factor
            excess = (divided(relative, mean(relative, weight)) - 1) * weight
            elsewhere = divided(*(around(block, [PHASE_CYCLES], period)[0] for block in (excess, weight)))
            share = np.clip(divided(total(elsewhere, excess), total(elsewhere * weight, elsewhere)), 0, 1)
            own = np.maximum(1 + share * elsewhere, 0) + np.float32(1e-3)
            # The usual is that of the middling phase, as it is in a first estimate from medians.
            newest = np.maximum(extent(weight > 0)[1] - np.arange(period), 0)
            usual = median(np.where(at(weight, newest) > 0, at(own, newest), np.nan), 1)
            factor *= np.maximum(own / usual, CALMEST_PHASE)
    return factor


def hampel_weight(score: Block, bends: tuple[float, float, float]) -> Block:
    """Hampel's three-part weight: a score counts in full, then no more than the first bend, then less, then not."""
    full, held, none = bends
    size = np.abs(score) + np.float32(1e-9)
    return np.clip(np.minimum(full, full * (none - size) / (none - held)) / size, 0, 1)
