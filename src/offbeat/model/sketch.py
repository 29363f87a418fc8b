"""A first fit made of medians. It is coarse, but no anomaly can bend it, so it shows which points to trust."""

from dataclasses import dataclass

import numpy as np

from offbeat.model.rhythm import Rhythm
from offbeat.model.series import Series
from offbeat.model.windows import (
    TINY,
    Block,
    Mask,
    count,
    extent,
    fold,
    lagged,
    median,
    running_median,
    spread,
    total,
    unfold,
)
from offbeat.model.tune import P


@dataclass(frozen=True)
class Sketch:
    """`expected` is a level times `season` times `yearly`."""

    expected: Block
    season: Block
    yearly: Block
    noise: Block
    """Each row's relative standard deviation."""
    trusted: Mask
    adjusted: Block
    """The logarithms of the values without their seasons, NaN where they are not usable."""


def sketch(series: Series, rhythm: Rhythm) -> Sketch:
    """Polish the logarithms with medians: overall growth, each cycle, the year, then the local level."""
    offset = np.maximum(series.grain, 0.01)
    logs = np.log(np.where(series.usable, series.values + offset, np.nan))
    window = 2 * rhythm.lasting + 1
    lag = max(rhythm.cycles.values(), default=2)
    growth = median(logs - lagged(logs, lag)) / lag * np.arange(logs.shape[1])
    first, last = extent(series.usable)
    length = last - first + 1
    growth *= length >= 2 * lag + 2

    rest = logs - growth
    season = np.zeros_like(logs)
    freedom = np.maximum(count(series.usable), 2) - 1.0
    if rhythm.cycles:
        detail = rest - running_median(rest, max(window, lag))
        for period in rhythm.cycles.values():
            season += _typical(detail - season, period) * (length >= 2 * period)
    rest -= season
    yearly = np.zeros_like(logs)
    if rhythm.year and (long := length[:, 0] >= 2 * int(rhythm.year)).any():
        yearly[long] = _yearly(rest[long], rhythm.year)
        rest -= yearly

    level = running_median(rest, window)
    residual = rest - level
    # A median of few cycles often is the point itself, whose residual of zero says nothing of the noise.
    noise = spread(np.where(np.abs(residual) > 1e-14, residual, np.nan))
    noise = np.where(count(np.abs(residual) > 1e-14) * 4 > count(series.usable), noise, 0)
    fitted = np.exp(level + growth + season + yearly)
    counting = series.grain / series.exposure / np.sqrt(fitted * (series.values + offset))
    variance = np.maximum(noise**2 / np.minimum(series.exposure, 1), counting) + (series.resolution / fitted) ** 2 / 4
    trusted = residual**2 <= P.t0**2 * (1 + 10 / freedom) * variance
    return Sketch(fitted, np.exp(season), np.exp(yearly), noise, trusted, rest + growth)


def _typical(detail: Block, period: float) -> Block:
    """The median of each phase. Zero breaks ties, so of two cycles a pattern must show in both."""
    phases = fold(detail, period, np.nan).swapaxes(1, 2)
    even = (~np.isnan(phases)).sum(axis=2, keepdims=True) % 2 == 0
    profile = median(np.concatenate([phases, np.where(even, 0, np.nan)], axis=2))
    return unfold(np.broadcast_to(profile, phases.shape).swapaxes(1, 2), period, detail.shape[1])


def _yearly(rest: Block, year: float) -> Block:
    """What recurs on the same dates: a smooth profile, and sharp features where they stand well clear of the noise."""
    change = rest - lagged(rest, round(year))
    rest = rest - median(change) / round(year) * np.arange(rest.shape[1])
    detail = rest - running_median(rest, round(year))
    noise = spread(rest - lagged(rest, 1)) / np.sqrt(2)
    typical = _typical(detail, year)
    smooth = running_median(typical, 2 * round(year / 73) + 1)
    profile = np.where(np.abs(typical - smooth) > 2 * noise, typical, smooth)
    return profile * 1
