"""Growth and recurring patterns in the logarithms of a series, measured with medians."""

import math

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.methods.quantiles import MAD_TO_SIGMA
from offbeat.model.windows import Block, around, count, lagged, median, running_median, total


def growth_line(logs: Block, lag: int) -> Block:
    """A line with the typical change per step, or a flat one if the changes are too few or too mixed to tell."""
    change = logs - lagged(logs, lag)
    typical = median(change)
    size = count(~np.isnan(change))
    clear = (size >= 9) & (np.abs(typical) * np.sqrt(size) > 3 * median(np.abs(change - typical)))
    # One step makes `lag` changes alike. Where that is a large part of them, most of the others must agree.
    few = np.flatnonzero(size <= 3 * lag)
    clear[few] &= count(change[few] / typical[few] > 0.5) > 0.62 * size[few]
    return np.where(clear, typical / lag, 0) * np.arange(logs.shape[1], dtype=np.float32)


def typical_cycle(detail: Block, period: float) -> Block:
    """The median of each phase. Zero breaks ties, so of two cycles a pattern must show in both."""
    cycle, phase = (part.astype(np.intp) for part in np.divmod(np.arange(detail.shape[1]) + 0.5, period))
    phases = np.full((len(detail), math.ceil(period), cycle[-1] + 2), np.nan, np.float32)
    phases[:, phase, cycle] = detail
    seen = (~np.isnan(phases)).sum(axis=2)
    phases[..., -1] = np.where(seen % 2, np.nan, 0)
    # A phase that was seen once must not explain itself.
    alone = (seen == 1)[:, phase] & ~np.isnan(detail)
    return np.where(alone, 0, median(phases)[:, phase, 0])


def yearly_profile(logs: Block, counting: Block, year: float) -> Block:
    """What recurs on the same dates: a smooth profile if the years agree, and sharp features clear of the noise.

    `counting` is the variance that counting noise would give each logarithm at a level of 1.
    """
    lag = round(year)
    growth = growth_line(logs, lag)
    level = running_median(logs - growth, lag // 2) + growth
    detail = logs - level
    spread = MAD_TO_SIGMA * median(np.abs(detail))
    # An empty weekend says nothing about the weekday that falls on its date next year.
    detail[counting > np.exp(level) * np.maximum(2 * spread, 0.1) ** 2] = np.nan
    bounded = np.clip(detail, -4 * spread, 4 * spread)
    products = bounded * lagged(bounded, lag)
    paired = ~np.isnan(products)
    agree = total(products, paired) > 3 * np.sqrt(total(products**2, paired))
    typical = typical_cycle(detail, year)
    noise = MAD_TO_SIGMA * median(np.abs(logs - lagged(logs, 1))) / math.sqrt(2)
    clear = np.where(agree, noise, 2 * spread)
    broad, narrow = running_median(typical, lag // 12) * agree, running_median(typical, max(1, lag // 73))
    # Detail copies last year's noise into this year, so it is used only where, and near where, it is needed.
    needed = (np.abs(narrow - broad) > 2 * clear).astype(np.float32)
    profile = np.where(around(needed, [1 << (lag // 12).bit_length()])[0] + needed > 0, narrow, broad)
    return np.where(np.abs(typical - profile) > 2.5 * clear, typical, profile)


def troughs(lows: Block, period: int) -> Block:
    """The depth of what may be the weekend or night of a cycle not yet seen twice, at its phases in every cycle."""

    def near(*lags: int) -> Flags:
        return np.logical_or.reduce([lagged(lows, sign * lag) < 0 for lag in lags for sign in (-1, 1)])

    # Next to nothing is an outage, unless it comes back a cycle later.
    empty = (lows < math.log(0.1)) & (count((lows < math.log(0.1)) & near(period)) == 0)
    lows = np.where(empty, np.nan, lows)
    lows = np.where(near(1, period - 1, period), lows, np.nan)
    lows = np.where(count(lows < 0) > period / 7, lows, np.nan)
    return np.fmin(np.fmin.reduce([lagged(lows, lag) for lag in (-period, period)]), np.fmin(lows, 0))
