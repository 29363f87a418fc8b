"""How far values stray from what is expected: counting noise, noise in proportion to the level, and their skew."""

from dataclasses import dataclass, replace

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.model.series import Series
from offbeat.model.tune import P
from offbeat.model.windows import TINY, Block, count, mean, total

COUNT_POWER = 0.63
"""The power that brings the far tails of Poisson counts closest to normal ones."""
PRECISION = 1e-5
"""Relative differences below this are rounding."""


@dataclass(frozen=True)
class Noise:
    """A value expected at m has the variance `counting * m / exposure + relative * m**2`."""

    counting: Block
    relative: Block
    power: Block
    """The Box-Cox power that makes the relative part symmetric: 0 for log-normal noise, 1 for normal."""

    def dispersion(self, series: Series, expected: Block) -> Block:
        """Variance over mean, which unlike the variance does not vanish where nothing is expected."""
        return (self.counting / series.exposure + PRECISION**2) + self.relative * expected


def first_noise(series: Series, spread: Block) -> Noise:
    """A start for `fit_noise`, from each row's relative standard deviation."""
    variance = np.maximum(spread**2, series.resolution**2 / 4)
    counting = np.minimum(series.grain, 4 * variance)
    if series.exposure.shape[1] > 1:
        counting = np.where(series.grain > 0, counting, variance / 2)
    return Noise(counting, np.maximum(variance - counting, variance / 4), np.full_like(spread, P.power))


def fit_noise(series: Series, expected: Block, doubt: Block, trusted: Flags, before: Noise) -> Noise:
    """Share the squared errors between the two kinds of noise, by one step of Fisher scoring from `before`."""
    level = series.lifted(expected)
    dispersion = before.dispersion(series, level) + doubt * level
    counting, relative = 1 / (series.exposure * dispersion), level / dispersion
    squares = (series.values - expected) ** 2 / (level * dispersion) * (1 - doubt * relative) / P.trimv
    cc, cr, rr = (total(x, trusted).astype(float) + TINY for x in (counting**2, counting * relative, relative**2))
    cs, rs = total(counting * squares, trusted), total(relative * squares, trusted)
    everything = cs / cc
    # The data tell the two apart only if levels or weights vary; otherwise a count is taken for a Poisson one.
    guess = np.where(series.grain > 0, series.grain, everything / 2 * (series.exposure.shape[1] > 1))
    pull = 2 / (P.asd * np.maximum(everything, guess) + TINY) ** 2
    found = (cs - cr * rs / rr + pull * guess) / (np.maximum(cc - cr**2 / rr, 0) + pull)
    steady = (everything < series.grain / 2) & (mean(expected, trusted) > series.grain * 0.9)
    a = np.maximum(np.clip(found, 0, everything), np.where(steady, everything / 2, series.grain))
    return Noise(a.astype(np.float32), (np.maximum(rs - a * cr, 0) / rr).astype(np.float32), before.power)


class Shape:
    """The distribution of each point: a power of value over expected is normal."""

    def __init__(self, series: Series, expected: Block, doubt: Block, noise: Noise) -> None:
        unit = noise.counting / series.exposure
        rounding = series.resolution / 2
        self.noise = noise
        self.offset = unit * P.off + (rounding / 2 + PRECISION)
        self.centre = expected + self.offset
        counting = np.maximum(unit * (expected + unit * P.off2), rounding**2 + PRECISION**2)
        variance = counting + (noise.relative + PRECISION**2 + doubt) * expected**2
        self.counted = counting / variance
        self.power = noise.power + (P.cp - noise.power) * self.counted
        self.deviation = np.sqrt(variance) / self.centre
        self.bias = (self.power - 1) * np.clip(self.deviation, 0, P.bias) / 2

    def score(self, values: Block) -> Block:
        """How many standard deviations each value lies from the middle."""
        logs = np.log((values + self.offset) / self.centre)
        return np.expm1(self.power * logs) / (self.power * self.deviation) - self.bias

    def value(self, score: Block) -> Block:
        """The inverse of `score`, but never negative."""
        base = np.clip(self.power * self.deviation * (score + self.bias), -1 + 1e-7, np.inf)
        return np.clip(self.centre * np.exp(np.log1p(base) / self.power) - self.offset, 0, 1e30)

    def unskewed(self, score: Block, trusted: Flags) -> Noise:
        """The noise with the power that would leave the trusted scores symmetric, as far as their number can tell."""
        size = count(trusted)
        centred = score - mean(score, trusted)
        skew = mean(centred * centred * centred, trusted)
        # One unit of power adds three relative deviations of skew, of which trimming hides a part.
        sway = P.sway * mean(self.deviation * (1 - self.counted), trusted)
        change = size * sway * skew / (size * sway**2 + 6 / P.powsd**2)
        return replace(self.noise, power=np.clip(self.noise.power - change, 0.01, 1))
