"""A first fit made of medians. It is coarse, but no anomaly can bend it, so it shows which points to trust."""

import math
from dataclasses import dataclass

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.methods.quantiles import MAD_TO_SIGMA
from offbeat.model.rhythm import Rhythm
from offbeat.model.series import Series
from offbeat.model.windows import Block, around, count, extent, lagged, median, running_median, total

TWICE = 1.9
"""The cycles that a row must span to show a pattern: two, less the few newest steps that may be held out."""
FAR = 3.5
"""Points this many standard deviations from the sketch are not trusted."""


@dataclass(frozen=True)
class Sketch:
    """`expected` is a level times `season` times `yearly`."""

    expected: Block
    season: Block
    yearly: Block
    slip: Block
    """Relative variance at the sharp edges of the yearly pattern, which leap years move by a step."""
    variance: Block
    """Each row's noise, relative to its level."""
    counting: Block
    """The part of it that is taken for counting noise."""
    trusted: Flags
    adjusted: Block
    """The logarithms of the values without their seasons; NaN where they are not usable."""
    repeats: dict[str, Flags]
    """For each cycle, the rows that are long enough to show it."""


def sketch(series: Series, rhythm: Rhythm) -> Sketch:
    """Polish the logarithms with medians: overall growth, each cycle, the year, then the local level."""
    offset = np.maximum(series.grain, 1e-3)
    logs = np.log(np.where(series.usable, series.values + offset, np.nan))
    first, last = extent(series.usable)
    length = last - first + 1
    repeats = {name: length >= TWICE * period for name, period in rhythm.cycles.items()}

    lags = np.full(len(logs), 2)
    for name, period in rhythm.cycles.items():
        lags[repeats[name][:, 0]] = period
    growth, season, yearly = (np.zeros_like(logs) for _ in range(3))
    for lag in np.unique(lags):
        growth[lags == lag] = _line(logs[lags == lag], lag)
    for name, period in rhythm.cycles.items():
        if repeats[name].any():
            rest = logs - growth - season
            season += _typical(rest - running_median(rest, max(period // 2, rhythm.lasting)), period) * repeats[name]
    if rhythm.year and (long := length[:, 0] >= TWICE * rhythm.year).any():
        yearly[long] = _yearly(
            (logs - season)[long], (series.grain / series.exposure / np.exp(season))[long], rhythm.year
        )
    adjusted = logs - season - yearly
    level = running_median(adjusted - growth, rhythm.lasting) + growth
    residual, expected = adjusted - level, np.exp(np.clip(level + season + yearly, -15, 15))

    # A median of few cycles often is the point itself, whose residual of zero says nothing of the noise.
    telling, size = np.abs(residual) > 1e-6, count(series.usable)
    variance = (MAD_TO_SIGMA * median(np.where(telling, np.abs(residual), np.nan))) ** 2 * (4 * count(telling) > size)
    variance = np.maximum(variance, series.resolution**2 / 4)
    # Small counts tie so often that their medians cannot show how noisy they are.
    counting = np.where(series.grain > 0.2, series.grain, np.minimum(series.grain, 4 * variance))
    floor = counting / series.exposure / np.sqrt(expected * (series.values + offset))
    allowed = np.maximum(variance / np.minimum(series.exposure, 1), floor) * (1 + 20 / (size + 1))
    trusted = residual**2 <= FAR**2 * allowed + 1e-10
    for name, period in rhythm.cycles.items():
        if not repeats[name].all():
            trusted |= _troughs(np.where(trusted | repeats[name], np.nan, residual), period)
    slip = np.zeros_like(variance)
    if yearly.any():
        edge = np.fmax(*((yearly - lagged(yearly, lag)) ** 2 for lag in (-1, 1)))
        slip = np.where(edge > 9 * variance, edge / 6, 0)
    return Sketch(expected, np.exp(season), np.exp(yearly), slip, variance, counting, trusted, adjusted, repeats)


def _line(logs: Block, lag: int) -> Block:
    """A line with the typical change per step, or a flat one if that is within its own error of zero."""
    change = logs - lagged(logs, lag)
    typical = median(change)
    error = median(np.abs(change - typical)) / np.sqrt(count(~np.isnan(change)) + 1)
    return np.where(np.abs(typical) > 3 * error, typical / int(lag), 0) * np.arange(logs.shape[1], dtype=np.float32)


def _typical(detail: Block, period: float) -> Block:
    """The median of each phase. Zero breaks ties, so of two cycles a pattern must show in both."""
    cycle, phase = (part.astype(np.intp) for part in np.divmod(np.arange(detail.shape[1]) + 0.5, period))
    phases = np.full((len(detail), math.ceil(period), cycle[-1] + 2), np.nan, np.float32)
    phases[:, phase, cycle] = detail
    seen = (~np.isnan(phases)).sum(axis=2)
    phases[..., -1] = np.where(seen % 2, np.nan, 0)
    # A phase that was seen once must not explain itself.
    alone = (seen == 1)[:, phase] & ~np.isnan(detail)
    return np.where(alone, 0, median(phases)[:, phase, 0])


def _yearly(logs: Block, counting: Block, year: float) -> Block:
    """What recurs on the same dates: a smooth profile if the years agree, and sharp features clear of the noise."""
    lag = round(year)
    growth = _line(logs, lag)
    level = running_median(logs - growth, lag // 2) + growth
    detail = logs - level
    spread = MAD_TO_SIGMA * median(np.abs(detail))
    # An empty weekend says nothing about the weekday that falls on its date next year.
    detail[counting > np.exp(level) * (2 * spread) ** 2] = np.nan
    bounded = np.clip(detail, -4 * spread, 4 * spread)
    products = bounded * lagged(bounded, lag)
    paired = ~np.isnan(products)
    agree = total(products, paired) > 3 * np.sqrt(total(products**2, paired))
    typical = _typical(detail, year)
    noise = MAD_TO_SIGMA * median(np.abs(logs - lagged(logs, 1))) / math.sqrt(2)
    clear = np.where(agree, noise, 2 * spread)
    broad, narrow = running_median(typical, lag // 12) * agree, running_median(typical, max(1, lag // 73))
    # Detail copies last year's noise into this year, so it is used only where, and near where, it is needed.
    needed = (np.abs(narrow - broad) > 2 * clear).astype(np.float32)
    profile = np.where(around(needed, [1 << (lag // 12).bit_length()])[0] + needed > 0, narrow, broad)
    return np.where(np.abs(typical - profile) > 2.5 * clear, typical, profile)


def _troughs(outliers: Block, period: int) -> Flags:
    """Low points that may well be the weekend or the night of a cycle that has not come round twice."""
    low = outliers < 0

    def recurs(lag: int) -> Flags:
        return count(low[:, lag:] & low[:, :-lag]) > 0

    low &= (recurs(1) | recurs(period - 1)) & (recurs(period) | (outliers > math.log(0.1)))
    return low & (count(low) > period / 7)
