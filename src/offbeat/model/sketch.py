"""A first fit made of medians. It is coarse, but no anomaly can bend it, so it shows which points to trust."""

import math
from dataclasses import dataclass

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.methods.quantiles import MAD_TO_SIGMA
from offbeat.model.rhythm import Rhythm
from offbeat.model.series import Series
from offbeat.model.tune import P
from offbeat.model.windows import Block, count, extent, lagged, median, running_median, total

TWICE = 1.9
"""The cycles that a row must span to show a pattern: two, less the few newest steps that may be held out."""


@dataclass(frozen=True)
class Sketch:
    """`expected` is a level times `season` times `yearly`."""

    expected: Block
    season: Block
    yearly: Block
    noise: Block
    """Each row's relative standard deviation."""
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

    slope = _slope(logs, 2)
    season = np.zeros_like(logs)
    for name, period in rhythm.cycles.items():
        slope = np.where(repeats[name], _slope(logs, period), slope)
    steps = np.arange(logs.shape[1], dtype=np.float32)
    growth = slope * steps
    for name, period in rhythm.cycles.items():
        if repeats[name].any():
            rest = logs - growth - season
            season += _typical(rest - running_median(rest, max(period // 2, rhythm.lasting)), period) * repeats[name]
    adjusted, yearly = logs - season, np.zeros_like(logs)
    if rhythm.year and (long := length[:, 0] >= TWICE * rhythm.year).any():
        yearly[long] = _yearly(adjusted[long], rhythm.year)
        adjusted -= yearly

    level = running_median(adjusted - growth, rhythm.lasting) + growth
    residual = adjusted - level
    # A median of few cycles often is the point itself, whose residual of zero says nothing of the noise.
    telling = np.abs(residual) > 1e-6
    size = count(series.usable)
    noise = MAD_TO_SIGMA * median(np.where(telling, np.abs(residual), np.nan)) * (4 * count(telling) > size)
    expected = np.exp(np.clip(level + season + yearly, -15, 15))
    counting = series.grain / series.exposure / np.sqrt(expected * (series.values + offset))
    counting *= (noise**2 > series.grain / 4) | (series.grain > 0.05)
    variance = np.maximum(noise**2 / np.minimum(series.exposure, 1), counting) + (series.resolution / 2 / expected) ** 2
    trusted = residual**2 <= P.t0**2 * (1 + P.small / (size + 1)) * variance + 1e-10

    for name, period in rhythm.cycles.items():
        # Before a cycle has come round twice, a few low steps may well be its weekend or its night.
        low = ~trusted & (residual < 0) & (residual > math.log(0.1)) & ~repeats[name]
        trusted |= low & (count(low) > period / 7)
    return Sketch(expected, np.exp(season), np.exp(yearly), noise, trusted, adjusted, repeats)


def _slope(logs: Block, lag: int) -> Block:
    """The typical change per step, unless it is within its own error of zero."""
    change = logs - lagged(logs, lag)
    typical = median(change)
    error = median(np.abs(change - typical)) / np.sqrt(count(~np.isnan(change)) + 1)
    return np.where(np.abs(typical) > 3 * error, typical / lag, 0)


def _typical(detail: Block, period: float) -> Block:
    """The median of each phase. Zero breaks ties, so of two cycles a pattern must show in both."""
    cycle, phase = (part.astype(np.intp) for part in np.divmod(np.arange(detail.shape[1]), period))
    phases = np.full((len(detail), math.ceil(period), cycle[-1] + 2), np.nan, np.float32)
    phases[:, phase, cycle] = detail
    seen = (~np.isnan(phases)).sum(axis=2)
    phases[..., -1] = np.where(seen % 2, np.nan, 0)
    # A phase that was seen once must not explain itself.
    alone = (seen == 1)[:, phase] & ~np.isnan(detail)
    return np.where(alone, 0, median(phases)[:, phase, 0])


def _yearly(logs: Block, year: float) -> Block:
    """What recurs on the same dates: a smooth profile if the years agree, and sharp features clear of the noise."""
    lag = round(year)
    rest = logs - _slope(logs, lag) * np.arange(logs.shape[1], dtype=np.float32)
    detail = rest - running_median(rest, lag // 2)
    noise = MAD_TO_SIGMA * median(np.abs(detail))
    bounded = np.clip(detail, -4 * noise, 4 * noise)
    products = bounded * lagged(bounded, lag)
    paired = ~np.isnan(products)
    agree = total(products, paired) > 3 * np.sqrt(total(products**2, paired))
    typical = _typical(detail, year)
    smooth = running_median(np.where(np.isnan(logs), np.nan, typical) if P.ynan else typical, max(1, lag // 73)) * agree
    jitter = MAD_TO_SIGMA * median(np.abs(rest - lagged(rest, 1))) / math.sqrt(2)
    return np.where(np.abs(typical - smooth) > np.where(agree, 2 * jitter, 3 * noise), typical, smooth)
