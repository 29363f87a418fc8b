"""How far values stray from what is expected: counting noise, noise in proportion to the level, and their skew."""

from dataclasses import dataclass, replace

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.model.neighbours import Evidence, blend
from offbeat.model.scaling import Series
from offbeat.model.sketch import Sketch
from offbeat.model.windows import TINY, Block, around, count, mean, total

NEAR = 3.0
"""Points within this many standard deviations of the baseline are trusted."""
NEAR_VARIANCE = 0.973
"""The variance of a standard normal sample cut at `NEAR`."""
COUNT_POWER = np.float32(0.63)
"""The Box-Cox power that brings the far tails of Poisson counts closest to normal ones."""
LUMP_POWER = np.float32(0.3)
"""Likewise for the upper tail of a sum of events of many sizes, such as the revenue from a few orders."""
USUAL_POWER, POWER_RANGE = 0.4, 0.7
"""The mean and standard deviation of what is believed of the other noise's power. Gamma noise has a third."""
PRECISION = 1e-5
"""Relative differences below this are rounding."""


@dataclass(frozen=True)
class Noise:
    """A value expected at m has the variance `counting * m / exposure + relative * m**2`."""

    counting: Block
    relative: Block
    power: Block
    """The Box-Cox power that makes the relative part symmetric: 0 for log-normal noise, 1 for normal."""
    power_error: Block | float = 0
    """Each tail is given the benefit of this much doubt about the power."""

    def dispersion(self, series: Series, expected: Block) -> Block:
        """Variance over mean, which unlike the variance does not vanish where nothing is expected."""
        return (self.counting / series.exposure + PRECISION**2) + self.relative * expected

    def evidence(self, series: Series, expected: Block, trusted: Flags) -> Evidence:
        """What each point is worth under this noise."""
        weight = trusted / self.dispersion(series, expected)
        return Evidence(series.values, trusted, weight, weight / series.lifted(expected))


def first_noise(series: Series, first: Sketch) -> Noise:
    """A start for `fit_noise`."""
    counting = np.where(series.grain > 0, first.counting, first.variance / 2 * series.weighted)
    relative = np.maximum(first.variance - counting, first.variance / 4)
    return Noise(counting, relative, np.full_like(relative, USUAL_POWER))


def fit_noise(series: Series, expected: Block, doubt: Block, trusted: Flags, before: Noise) -> Noise:
    """Share the squared errors between the two kinds of noise, by one step of Fisher scoring from `before`."""
    level = series.lifted(expected)
    dispersion = before.dispersion(series, level) + doubt * level
    counting, relative = 1 / (series.exposure * dispersion), level / dispersion
    squares = (series.values - expected) ** 2 / (level * dispersion) * (1 - doubt * relative) / NEAR_VARIANCE
    cc, cr, rr = (total(x, trusted).astype(float) + TINY for x in (counting**2, counting * relative, relative**2))
    cs, rs = total(counting * squares, trusted), total(relative * squares, trusted)
    everything = cs / cc

    # The data tell the two kinds apart only if levels or weights vary, so a guess decides otherwise: counts are
    # Poisson, a rate's noise is mostly from sampling, and other values have at most that of 200 events.
    uncounted = 0.8 * everything if series.weighted else np.minimum(everything / 2, 1 / 200)
    guess = np.where(series.grain > 0, series.grain, uncounted)
    pull = 8 / (np.maximum(everything, guess) + TINY) ** 2
    found = (cs - cr * rs / rr + pull * guess) / (np.maximum(cc - cr**2 / rr, 0) + pull)
    # Whole numbers far steadier than Poisson counts, such as a stock level, are not counts of events.
    steady = (everything < series.grain / 2) & (mean(expected, trusted) > 0.9 * series.grain)
    found = np.maximum(np.minimum(found, everything), np.where(steady, everything / 2, series.grain))
    rest = np.maximum(rs - found * cr, 0) / rr
    return replace(before, counting=found.astype(np.float32), relative=rest.astype(np.float32))


class Shape:
    """The distribution of each point: a power of its value over its expected value is normal."""

    def __init__(self, series: Series, expected: Block, doubt: Block, noise: Noise) -> None:
        event = noise.counting / series.exposure
        # However little is expected, a few events or a step of rounding are within the noise.
        self.offset = 0.3 * event + (series.resolution / 4 + PRECISION)
        counting = event * np.maximum(expected + 0.15 * event, 0.4 * event)
        counting = np.maximum(counting, series.resolution**2 / 4 + PRECISION**2)
        variance = counting + (noise.relative + PRECISION**2 + doubt) * expected**2
        self.noise, self.centre, self.counted = noise, expected + self.offset, counting / variance
        self.lumpy = series.grain > 3 * series.resolution
        self.deviation = np.sqrt(variance) / self.centre
        # The mean of a skewed distribution lies above its middle.
        self.bias = (self._power(0) - 1) * np.clip(self.deviation, 0, 1) / 2

    def _power(self, side: Block | int) -> Block:
        own = np.clip(self.noise.power - side * self.noise.power_error, 0.01, 1)
        counts = np.where(self.lumpy & (side > 0), LUMP_POWER, COUNT_POWER) if self.lumpy.any() else COUNT_POWER
        return own + (counts - own) * self.counted

    def score(self, values: Block) -> Block:
        """How many standard deviations each value lies from the middle."""
        logs = np.log((values + self.offset) / self.centre)
        power = self._power(np.sign(logs))
        return np.expm1(power * logs) / (power * self.deviation) - self.bias

    def value(self, score: Block) -> Block:
        """The inverse of `score`, but never negative."""
        power = self._power(np.sign(score))
        base = np.clip(power * self.deviation * (score + self.bias), -1, np.inf)
        return np.clip(self.centre * np.exp(np.log1p(base) / power) - self.offset, 0, 1e30)

    def unskewed(self, score: Block, trusted: Flags) -> Noise:
        """The noise with the power that would leave the trusted scores symmetric, as far as their number can tell."""
        size, centred = count(trusted), score - mean(score, trusted)
        skew = mean(centred * centred * centred, trusted)
        # One unit of power adds three relative deviations of skew, of which the cut at NEAR hides half.
        sway = 1.5 * mean(self.deviation * (1 - self.counted), trusted)
        variance = 1 / (size * sway**2 / 6 + 1 / POWER_RANGE**2)
        power = np.clip(self.noise.power - variance * size * sway * skew / 6, 0, 1)
        return replace(self.noise, power=power, power_error=np.sqrt(variance) / 2)


def turbulence(series: Series, shape: Shape, score: Block, reach: int) -> Block:
    """A factor on each point's noise, for rows whose scores spread more at some levels or in some periods.

    Small anomalies count as if they were at `NEAR`, so that many of them widen the band. Clear ones, and
    runs that would otherwise hide themselves, do not count.
    """
    beyond = np.sign(score) * (series.usable & (np.abs(score) > NEAR))
    usable = series.usable & (np.abs(score) < 2 * NEAR) & (beyond * around(beyond, [4])[0] < 3)
    weight = usable.astype(np.float32)
    squares = np.clip(score * score, 0, NEAR**2) * weight
    average = mean(squares, usable) + 1e-9
    squares /= average
    height = np.log(shape.centre)
    height = np.clip(height - mean(height, usable), -1.5, 1.5)
    lean, leverage = total(height * (squares - 1), usable), total(height * height, usable) + 1
    # A score's square has a variance of 2, so this leaves out one standard error.
    exponent = np.sign(lean) * np.maximum(np.abs(lean) - np.sqrt(2 * leverage), 0) / leverage
    variance = np.exp(np.clip(exponent, -2, 1) * height)
    variance *= blend(Evidence(squares, usable, weight, weight / 4), variance, [reach]).factor
    # A few anomalies lift the average a little above 1. More than that is a heavy tail that trimming hid.
    variance *= np.maximum(average - 0.15, 1)
    # Calm periods earn a narrower band only up to a point, and counting noise is never calm.
    return np.sqrt(np.maximum(variance, 0.7 + 0.3 * shape.counted))
