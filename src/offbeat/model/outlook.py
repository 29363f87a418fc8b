"""The level of the month ahead, and how far sums over such stretches have missed it in the series' own past."""

from dataclasses import dataclass

import numpy as np

from offbeat.data.masks import Flags, Integers
from offbeat.model import coefficients
from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import Block, at, divided, lagged, mean, median, sides, total

AHEAD = 28
"""The steps whose mean level is forecast."""
REACHES = (2, 8, 16, 128)
"""The numbers of newest steps whose means are the predictors."""
PLAIN_REACHES, PLAIN_WANDERS = (7, 91), 3
"""Likewise for plain means, which count up to so many times the usual change from month to month."""
LARGEST_SWING = 0.7
"""Changes in the logarithm count up to this size, which is a halving or a doubling."""
YEARS_PRIOR = 6
"""How alike the years are is shrunk towards zero as if by this many more months."""
BACKTEST_MEMORY = 512
"""A backtest's errors fade over this many steps."""
BACKTEST_PRIOR, LINGERING = 3, 0.15
"""A backtest is shrunk, as if by 3 more windows, towards noise of which this share of the variance lingers."""


@dataclass(frozen=True)
class Outlook:
    """All in logarithms, without trend and seasons."""

    base: Block
    evidence: Block
    """A row of terms for each series, as `coefficients.OUTLOOK` weighs them."""
    drift: Block
    """The variance that the level gains with each step."""
    history: Block
    """The values as they were, odd ones and all."""
    weight: Block
    forecasts: Block
    """What the level ahead would have been taken for at each step."""
    variance: Block
    """That of the recent errors one step ahead."""

    @property
    def level(self) -> Block:
        return self.base + np.einsum("ij,j->i", self.evidence, np.array(coefficients.OUTLOOK, np.float32))[:, None]

    def backtest(self, steps: int) -> Block:
        """The standard deviation of the error in the mean of the next `steps`, had it been forecast at each step."""
        width = self.history.shape[1]
        sums, mass = (
            np.cumsum(np.pad(x, ((0, 0), (1, 0))), axis=1, dtype=float)
            for x in (self.history * self.weight, self.weight)
        )
        ahead = np.minimum(np.arange(width) + steps, width)
        sums, mass = sums[:, ahead] - sums[:, :-1], mass[:, ahead] - mass[:, :-1]
        seen = np.cumsum(self.weight, axis=1)
        weight = (mass > 3 / 4 * steps) * (seen > REACHES[1]) * np.exp((seen - seen[:, -1:]) / BACKTEST_MEMORY)
        size = mean(np.minimum(np.abs(divided(sums, mass) - self.forecasts), LARGEST_SWING), weight)
        windows, prior = total(weight) / max(steps, REACHES[1]), self.variance * (LINGERING + (1 - LINGERING) / steps)
        return np.sqrt((windows * np.pi / 2 * size**2 + BACKTEST_PRIOR * prior) / (windows + BACKTEST_PRIOR))


def outlook(
    clean: Block, raw: Block, trend: Block, learn: Flags, last: Integers, variance: Block, rhythm: Rhythm
) -> Outlook:
    """The outlook after each row's `last` step. `clean` is `raw` without its odd values; neither holds the `trend`."""
    weight = learn.astype(np.float32)
    history = clean + np.clip(raw - clean, -LARGEST_SWING, LARGEST_SWING) * weight
    sums, sizes = (sides(block, REACHES) for block in (clean * weight, weight))
    means = [
        divided(own[0] + clean / 1000, size[0] + np.float32(1 / 1000)) for own, size in zip(sums, sizes, strict=True)
    ]
    shortest, base, middle, longest = (at(block, last + 1) for block in means)

    # A series that wanders far for its noise is best forecast from its newest values, and a steady one from many.
    apart, both = means[1] - lagged(means[1], AHEAD, 0), weight * lagged(weight, AHEAD + REACHES[1], 0)
    wander = (total(np.abs(apart), both) + np.sqrt(variance) * AHEAD / 2) / (total(both) + AHEAD)
    restless = np.clip(np.log(wander / np.sqrt(variance) + 1 / 10), -1, 2)
    moves = [shortest - base, middle - base, longest - base]
    leads = [*moves, restless * moves[0], restless * moves[2], _last_years(history, weight, last, rhythm)]
    drift = np.maximum(np.pi / 2 * wander**2 - 2 * variance / REACHES[1], 0) / AHEAD
    # Plain means trust neither the cleaning nor the trend, and a forecast gains from being mixed with them.
    slope = median(np.diff(at(trend, np.maximum(last + np.arange(-2 * AHEAD, 1), 0)), axis=1))
    onward = at(trend, last) + AHEAD / 2 * slope
    ratios = np.exp(np.clip(raw + trend - onward - base, -3, 3)) * weight
    most = np.minimum(PLAIN_WANDERS * np.sqrt(drift * AHEAD), LARGEST_SWING)
    for reach in PLAIN_REACHES:
        columns = np.maximum(last + np.arange(1 - reach, 1), 0)
        plain = np.log(divided(total(at(ratios, columns)) + 1e-3, total(at(weight, columns)) + 1e-3))
        leads.append(np.clip(plain, -most, most))
    evidence = np.hstack([*leads, np.minimum(variance, 0.3)])
    return Outlook(base, evidence, drift, history, weight, (means[1] + means[2] + means[3] / 2) / 2.5, variance)


def _last_years(history: Block, weight: Block, last: Integers, rhythm: Rhythm) -> Block:
    """What the same month did in the last two years, times how alike the years have been."""
    if rhythm.year is None or history.shape[1] < rhythm.year + AHEAD:
        return np.zeros(last.shape, np.float32)
    per_year = round(rhythm.year / AHEAD)
    columns = last + 1 + np.arange(-3 * per_year * AHEAD, 0)
    mass = (at(weight, columns) * (columns >= 0)).reshape(len(last), -1, AHEAD)
    months = np.where(
        mass.sum(axis=2) > AHEAD / 2,
        divided((at(history, columns).reshape(mass.shape) * mass).sum(axis=2), mass.sum(axis=2)),
        np.nan,
    )
    changes = np.clip(np.diff(months, axis=1), -LARGEST_SWING, LARGEST_SWING)
    this, that = changes[:, per_year:], changes[:, :-per_year]
    paired = ~np.isnan(this + that)
    this, that, pairs = np.where(paired, this, 0), np.where(paired, that, 0), paired.sum(axis=1, keepdims=True)
    alike = divided(total(this, that), np.sqrt(total(this, this) * total(that, that))) * pairs / (pairs + YEARS_PRIOR)
    then = changes[:, [-per_year, -2 * per_year]]
    usual = divided(np.nansum(then, axis=1, keepdims=True), (~np.isnan(then)).sum(axis=1, keepdims=True))
    return (np.maximum(alike, 0) * usual).astype(np.float32)
