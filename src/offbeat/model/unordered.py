"""Outliers among values with no order, such as one per page: Rosner's ESD test after a transform against skew."""

import numpy as np
from scipy import special

from offbeat.methods import Sample, esd, row_quantiles
from offbeat.model.fit import Fit
from offbeat.model.series import Series
from offbeat.model.shifts import Shifts
from offbeat.model.windows import TINY, Block, count, mean, median

POWERS = np.array([1, 0.5, 0])
"""The Box-Cox powers to choose from: no transform, the square root and the logarithm."""


def fit_unordered(series: Series, tail: Block) -> Fit:
    """Leave out what ESD finds, and put a band around the rest that a normal value leaves with the chance `tail`."""
    known = np.where(series.usable, series.values, np.nan).astype(float)
    smallest = np.where(known > 0, known, 1).min(axis=1, keepdims=True)
    offset = smallest * np.where((known == 0).any(axis=1, keepdims=True), 1, 1e-6)
    # Rates of few events are often zero, which a logarithm would make extreme.
    power = _least_skewed(known + offset, POWERS[:2] if series.weighted else POWERS)
    transformed = special.boxcox(series.values + offset, power)
    steadiness = np.sqrt(np.minimum(series.exposure, 1))
    middle = median(np.where(series.usable, transformed, np.nan))
    deviations = (transformed - middle) * steadiness

    trusted = series.usable & ~esd(Sample(np.where(series.usable, deviations, np.nan))).flagged
    centre, size = mean(deviations, trusted), np.maximum(count(trusted), 2)
    variance = mean((deviations - centre) ** 2, trusted) * (size + 1) / (size - 1)
    expected = special.inv_boxcox(middle + centre, power)
    rounding = special.boxcox(expected + series.resolution / 2 + 1e-6, power) - (middle + centre)
    limit = np.maximum(np.sqrt(variance), rounding) * -special.stdtrit(size - 1, tail)

    def value(deviation: Block) -> Block:
        # Beyond the transform's range lies zero.
        return np.fmax(special.inv_boxcox(middle + deviation / steadiness, power) - offset, 0) * np.ones_like(known)

    expected = (expected - offset) * np.ones_like(known)
    score = (deviations - centre) / limit * -special.ndtri(tail)
    none = Shifts(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0), np.zeros(0))
    return Fit(expected, expected, value(centre - limit), value(centre + limit), score, {}, none, np.zeros_like(known))


def _least_skewed(values: Block, powers: Block) -> Block:
    """Each row's power that leaves its outer quantiles most evenly around its median, which outliers cannot sway."""
    shares = (0.1, 0.5, 0.9)
    low, middle, high = (special.boxcox(row_quantiles(values, share)[:, None], powers) for share in shares)
    return powers[(np.abs(high + low - 2 * middle) / (high - low + TINY)).argmin(axis=1), None]
