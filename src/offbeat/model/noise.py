"""How far values stray from what is expected: counting noise, noise in proportion to the level, and their skew."""

from dataclasses import dataclass

import numpy as np

from offbeat.model.series import Series
from offbeat.model.tune import P
from offbeat.model.windows import TINY, Block, Mask, count, mean, total

COUNT_POWER = 0.63
"""The power that brings the far tails of Poisson counts closest to normal ones."""


@dataclass(frozen=True)
class Noise:
    """A value expected at m has the variance `counting * m / exposure + relative * m**2`."""

    counting: Block
    relative: Block
    power: Block
    """The Box-Cox power that makes the relative part symmetric: 0 for log-normal noise, 1 for normal."""

    def dispersion(self, series: Series, expected: Block) -> Block:
        """Variance over mean, which unlike the variance does not vanish where nothing is expected."""
        return self.counting / series.exposure + self.relative * expected + 1e-26


def fit_noise(series: Series, expected: Block, doubt: Block, trusted: Mask, before: Noise) -> Noise:
    """Share the squared errors between the two kinds of noise, by one step of Fisher scoring from `before`."""
    level = expected + series.grain / series.exposure / 4 + 1e-3
    variance = level * (before.dispersion(series, level) + doubt * level)
    error = series.values - expected
    squares = error**2 / variance / 0.973
    counting, relative = level / series.exposure / variance, level**2 / variance
    squares = squares * (1 - doubt * relative)
    cc, cr, rr = (total(x, trusted) for x in (counting**2, counting * relative, relative**2))
    cs, rs = total(counting * squares, trusted), total(relative * squares, trusted)
    everything = cs / (cc + TINY)
    # The data tell the two apart only if levels or weights vary; otherwise a count is taken for a Poisson one.
    guess = np.where(series.grain > 0, series.grain, everything / 2 * (series.exposure.shape[1] > 1))
    pull = 2 / (P.asd * np.maximum(everything, guess) + TINY) ** 2
    found = (cs - cr * rs / (rr + TINY) + pull * guess) / (np.maximum(cc - cr**2 / (rr + TINY), 0) + pull)
    floor = np.minimum(series.grain, np.where(series.grain < 0.2, 2 * everything, np.inf))
    a = np.maximum(np.minimum(found, everything), floor)
    b = np.maximum(rs - a * cr, 0) / (rr + TINY)

    # Skew left by the previous power moves it, as far as the sample can tell.
    shape = Shape(series, expected, doubt, Noise(a, b, before.power))
    z = shape.score(series.values, rounded=False)
    core = trusted
    z = z - mean(z, core)
    sway = 3 * mean(shape.deviation * (1 - shape.counted), core) * 0.8
    skew = mean(z * z * z, core)
    information = count(core) * sway**2 / 6
    power = (information * before.power - count(core) * sway * skew / 6 + P.power / P.powsd**2) / (information + 1 / P.powsd**2)
    return Noise(a, b, np.clip(power, 0.01, 1))


class Shape:
    """The distribution of each point: a power of value over expected is normal."""

    def __init__(self, series: Series, expected: Block, doubt: Block, noise: Noise) -> None:
        unit = noise.counting / series.exposure
        self.offset = unit * 0.3 + 1e-6
        self.centre = expected + self.offset
        self.slack = series.resolution / series.exposure / 2
        counting = unit * (expected + self.offset / 2)
        variance = counting + (noise.relative + doubt) * expected**2 + self.slack**2 / 3 + (1e-13 * self.centre) ** 2
        self.counted = counting / variance
        self.power = noise.power + (COUNT_POWER - noise.power) * self.counted
        self.deviation = np.sqrt(variance) / self.centre
        self.bias = (self.power - 1) * np.minimum(self.deviation, 1) / 2

    def score(self, values: Block, rounded: bool = True) -> Block:
        """Standard scores. A rounded value counts as the nearest that it could have been."""
        if rounded:
            values = values - np.clip(values - self.centre + self.offset, -self.slack, self.slack)
        logs = np.log((values + self.offset) / self.centre)
        return np.expm1(self.power * logs) / (self.power * self.deviation) - self.bias

    def value(self, score: Block) -> Block:
        """The inverse of `score`."""
        base = np.maximum(self.power * self.deviation * (score + self.bias), -1 + 1e-15)
        return self.centre * np.exp(np.minimum(np.log1p(base) / self.power, 200)) - self.offset + np.sign(score) * self.slack
