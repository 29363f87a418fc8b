"""A first fit made of medians. It is coarse, but no anomaly can bend it, so it shows which points to trust."""

from dataclasses import dataclass

import numpy as np

from offbeat.data.masks import extent
from offbeat.methods.arrays import Flags
from offbeat.methods.quantiles import MAD_TO_SIGMA
from offbeat.model.profiles import growth_line, troughs, typical_cycle, yearly_profile
from offbeat.model.rhythm import Rhythm
from offbeat.model.scaling import Series
from offbeat.model.windows import Block, count, lagged, mean, median, running_median

TWICE = 1.9
"""The cycles that a row must span to show a pattern: two, less the few newest steps that may be held out."""
RIGID = 0.06
"""How far the sketch's pattern may be out even at the usual level, as a share of its depth."""
FAR = 3.5
"""Points this many standard deviations from the sketch are not trusted, or more where there are few to go by."""


@dataclass(frozen=True)
class Sketch:
    """`expected` is a level times `season` times `yearly`."""

    expected: Block
    season: Block
    yearly: Block
    excuse: Block
    """Extra relative variance at points whose season is in doubt. They inform nothing."""
    variance: Block
    """Each row's noise, relative to its level."""
    counting: Block
    """A first guess at `Noise.counting`."""
    trusted: Flags
    adjusted: Block
    """The logarithms of the values without their seasons; NaN where they are not usable."""
    repeats: dict[str, Flags]
    """For each cycle, the rows that are long enough to show it."""

    @property
    def young(self) -> Flags:
        """The rows that are too short for some cycle."""
        return ~np.logical_and.reduce([np.ones(self.variance.shape, bool), *self.repeats.values()])


def sketch(series: Series, rhythm: Rhythm) -> Sketch:
    """Polish the logarithms with medians: overall growth, each cycle, the year, then the local level."""
    positive = series.values + np.maximum(series.grain, 1e-3)
    logs = np.log(np.where(series.usable, positive, np.nan))
    first, last = extent(series.usable)
    length = last - first + 1
    repeats = {name: length >= TWICE * period for name, period in rhythm.cycles.items()}
    growth, season = _growth_and_season(logs, rhythm, repeats)
    yearly = np.zeros_like(logs)
    if rhythm.year and (long := length[:, 0] >= TWICE * rhythm.year).any():
        sampling = series.grain / series.exposure / np.exp(season)
        yearly[long] = yearly_profile((logs - season)[long], sampling[long], rhythm.year)
    adjusted = logs - season - yearly
    level = running_median(adjusted - growth, rhythm.lasting, ~series.ahead) + growth
    residual, expected = adjusted - level, np.exp(np.clip(level + season + yearly, -15, 15))

    variance = np.maximum(_variance(residual, series.usable), series.resolution**2 / 4)
    # Small counts tie so often that their medians cannot show how noisy they are.
    small = series.grain[:, 0] > 0.2
    counting = np.where(small[:, None], series.grain, np.minimum(series.grain, 4 * variance))
    pattern, between = np.exp(season), np.sqrt(expected * positive)
    # Noise need not shrink with the level at the weekend, and a few weeks cannot spare the points that show it.
    scatter = variance / np.minimum(series.exposure, 1) / np.clip(pattern, 1 - np.float32(0.75) * (length < 64), 1)
    # A pattern may keep its size while the level moves, which these ratios cannot follow.
    scatter = np.maximum(scatter, (season * (RIGID + np.abs(level - mean(level, series.usable)) / 4)) ** 2)
    # The logarithms of small counts scatter less the higher they are, or a burst among them would pass for noise.
    scatter[small] *= np.minimum(expected[small] / between[small], 1)
    deviation = np.sqrt(np.maximum(scatter, counting / series.exposure / between) + 1e-11)
    trusted = np.abs(residual) <= FAR * np.sqrt(1 + 20 / (count(series.usable) + 1)) * deviation

    excuse = np.zeros_like(variance)
    if yearly.any():
        # Leap years move the sharp edges of a yearly pattern by a step.
        edge = np.fmax(*((yearly - lagged(yearly, lag)) ** 2 for lag in (-1, 1)))
        excuse = np.where(edge > 9 * variance, edge / 6, 0)
    for name, period in rhythm.cycles.items():
        if (low := (residual < -3 * deviation) & ~repeats[name]).any():
            excuse = np.maximum(excuse, troughs(np.where(low, residual, np.nan), period) ** 2 / 4)
    return Sketch(expected, pattern, np.exp(yearly), excuse, variance, counting, trusted, adjusted, repeats)


def _growth_and_season(logs: Block, rhythm: Rhythm, repeats: dict[str, Flags]) -> tuple[Block, Block]:
    # Changes over a row's longest cycle hold no season.
    lags = np.full(len(logs), 2)
    for name, period in rhythm.cycles.items():
        lags[repeats[name][:, 0]] = period
    growth, season = np.zeros_like(logs), np.zeros_like(logs)
    for lag in set(lags.tolist()):
        growth[lags == lag] = growth_line(logs[lags == lag], lag)
    for name, period in rhythm.cycles.items():
        if repeats[name].any():
            rest, reach = logs - growth - season, max(period // 2, rhythm.lasting)
            cycle = typical_cycle(rest - running_median(rest, max(reach, 2 * period)), period)
            if rhythm.lasting < 2 * period:
                # A median over so few cycles still has some of the cycle in it.
                cycle = typical_cycle(rest - running_median(rest - cycle, reach), period)
            season += cycle * repeats[name]
    return growth, season


def _variance(residual: Block, usable: Flags) -> Block:
    # A median of few cycles often is the point itself, whose residual of zero says nothing of the noise.
    # One zero is counted all the same, so that a week can hold a weekend and an anomaly.
    telling = np.abs(residual) > 1e-6
    deviation = MAD_TO_SIGMA * median(np.pad(np.where(telling, np.abs(residual), np.nan), ((0, 0), (1, 0))))
    return deviation**2 * (4 * count(telling) > count(usable))
