"""Outliers among values with no order, such as one per page: Rosner's ESD test after a transform against skew."""

import numpy as np
from scipy import special

from offbeat.methods import Sample, esd, row_quantiles
from offbeat.model.scaling import Series
from offbeat.model.shifts import Shifts
from offbeat.model.stages import Fit
from offbeat.model.windows import TINY, Block, count, mean, median

POWERS = np.array([1, 0.5, 0])
"""The Box-Cox powers to choose from: no transform, the square root and the logarithm."""
SKEW_ERROR = 0.9
"""The standard error of the quantiles' skew in a normal sample, times the root of its size."""
MOST_FREEDOM = 60
"""No power fits the far tails exactly, so however many values there are, the tails are Student's t with this."""


def fit_unordered(series: Series, tail: Block) -> Fit:
    """Leave out what ESD finds, and put a band around the rest that a normal value leaves with the chance `tail`."""
    known = np.where(series.usable, series.values, np.nan).astype(float)
    if series.weighted:
        # Anscombe's square root steadies rates of few events, given an offset of three eighths of one.
        powers, offset = [np.full_like(tail, 0.5)], 0.375 * series.grain / series.exposure + 1e-6
    else:
        smallest = np.where(known > 0, known, 1).min(axis=1, keepdims=True)
        offset = smallest * np.where((known == 0).any(axis=1, keepdims=True), 1, 1e-6)
        powers = _plausible_powers(known + offset)
    expected, lower, upper, score = np.stack([_band(series, known, offset, power, tail) for power in powers], axis=1)
    # A few values cannot show their skew, so an outlier must be one under every power that might suit them.
    mildest = np.take_along_axis(score, np.abs(score).argmin(axis=0)[None], axis=0)[0]
    none = Shifts(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0), np.zeros(0), np.zeros(0, bool))
    middle = expected.mean(axis=0)
    return Fit(middle, middle, lower.min(axis=0), upper.max(axis=0), mildest, {}, none, np.zeros_like(known))


def _band(series: Series, known: Block, offset: Block, power: Block, tail: Block) -> Block:
    """The expected values, lower and upper limits and scores under one transform, stacked."""
    steadiness = np.sqrt(np.minimum(series.exposure, 1))
    middle = special.boxcox(median(np.where(series.exposure >= 1, known, np.nan)) + offset, power)
    deviations = (special.boxcox(series.values + offset, power) - middle) * steadiness

    trusted = series.usable & ~esd(Sample(np.where(series.usable, deviations, np.nan)), alpha=0.01).flagged
    centre, size = mean(deviations, trusted), np.maximum(count(trusted), 2)
    variance = mean((deviations - centre) ** 2, trusted) * (size + 1) / (size - 1)
    rounded = special.inv_boxcox(middle, power) + series.resolution / series.exposure / 2 + 1e-6
    rounding = (special.boxcox(rounded, power) - middle) * steadiness
    limit = np.maximum(np.sqrt(variance), rounding) * -special.stdtrit(1 / (1 / (size - 1) + 1 / MOST_FREEDOM), tail)

    def value(deviation: Block) -> Block:
        # Beyond the transform's range lies zero.
        return np.fmax(special.inv_boxcox(middle + deviation / steadiness, power) - offset, 0) * np.ones_like(known)

    score = (deviations - centre) / limit * -special.ndtri(tail)
    return np.stack([value(centre * steadiness), value(centre - limit), value(centre + limit), score])


def _plausible_powers(values: Block) -> list[Block]:
    """Each row's least and greatest power that leaves its outer quantiles about evenly around its median."""
    shares = (0.1, 0.5, 0.9)
    low, middle, high = (special.boxcox(row_quantiles(values, share)[:, None], POWERS) for share in shares)
    skew = np.abs(high + low - 2 * middle) / (high - low + TINY)
    poor = skew > skew.min(axis=1, keepdims=True) + SKEW_ERROR / np.sqrt(count(~np.isnan(values)))
    return [np.where(poor, 1, POWERS).min(axis=1, keepdims=True), np.where(poor, 0, POWERS).max(axis=1, keepdims=True)]
