"""Outliers among values with no order, such as one per page.

Values that something predicts go to `scatter`. The others get a test of the gaps in their tail if that is long, and
else Rosner's ESD test after a transform against skew.
"""

import numpy as np
from scipy import special

from offbeat.data.block import SeriesBlock
from offbeat.data.masks import Flags
from offbeat.methods import Sample, esd, row_quantiles
from offbeat.model.incidents import DROP, OUTAGE, SPIKE, Band, Spans, spans_of
from offbeat.model.long_tails import tail_band
from offbeat.model.scaling import Scaled
from offbeat.model.scatter import predicted_band
from offbeat.model.windows import TINY, Block, at, count, divided, mean, median

POWERS = np.array([1, 0.5, 0])
"""The Box-Cox powers to choose from: no transform, the square root and the logarithm."""
SKEW_ERROR = 0.9
"""The standard error of the quantiles' skew in a normal sample, times the root of its size."""
MOST_FREEDOM = 60
"""No power fits the far tails exactly, so however many values there are, the tails are Student's t with this."""
SUSPECT = 0.01
"""The level of the ESD test that sets values aside before the band is drawn."""
FULL_LIST = 365
"""A list has a year's false alarms, however long it is. Plain values have less if they are fewer than this."""
SECONDARY_SHARE = 0.01
"""A metric that is there to account for another gets this share of the false alarms."""
TAIL_SHARE, FEWEST_IN_TAIL = 0.2, 5
"""The share of the highest values that show how long the tail is, and the fewest that can."""
COMMON_SHARE, COMMON_COUNT = 0.005, 5
"""A value that occurs this often is one of the usual ones, however far it lies from the rest."""


def list_band(block: SeriesBlock, values: Block, scaled: Scaled, known: Flags, tail: Block) -> Band:
    """The band in the data's units. `tail` is the chance that a normal value may have of lying beyond either side."""
    size, alarms = count(known), tail * FULL_LIST * (SECONDARY_SHARE if block.metric.is_secondary else 1)
    if block.metric.is_predicted or block.weights is not None:
        band = predicted_band(block, values, scaled, known, alarms)
    else:
        is_long, band = tail_band(np.where(known & (scaled.origin == 0), values, np.nan), values, alarms)
        if not is_long.all():
            *limits, score = _plain_band(scaled, known, alarms)
            plain = *map(scaled.to_data, limits), score
            band = Band(*(np.where(is_long, *pair) for pair in zip(band, plain, strict=True)))
    expected, lower, upper = (np.where(size > 0, part, np.nan) for part in band[:3])
    return Band(expected, lower, upper, np.where((size > 0) & ~np.isnan(values), band.score, np.nan))


def list_spans(block: SeriesBlock, values: Block, band: Band) -> Spans:
    """An incident for each value outside the band. An amount that has gone since the older period is an outage."""
    row, column = place = np.nonzero((values < band.lower) | (values > band.upper))
    is_lost = (values[place] == 0) & (block.before is not None and block.metric.adds_up)
    return spans_of(row, column, column, np.select([values[place] > band.upper[place], is_lost], [SPIKE, OUTAGE], DROP))


def _plain_band(scaled: Scaled, known: Flags, alarms: Block) -> Band:
    """Leave out what ESD finds, and put a band around the rest that so many normal values leave on either side."""
    tail = alarms / np.maximum(count(known), FULL_LIST)
    values = np.where(known, scaled.values, np.nan).astype(float)
    smallest = np.where(values > 0, values, 1).min(axis=1, keepdims=True)
    offset = smallest * np.where((values == 0).any(axis=1, keepdims=True), 1, 1e-6)
    powers = _plausible_powers(values + offset)
    one, other = (_band(scaled, values, offset, power, tail) for power in powers)
    # A few values cannot show their skew, so an outlier must be one under every power that might suit them.
    score = np.where(np.abs(one.score) <= np.abs(other.score), one.score, other.score)
    expected = (one.expected + other.expected) / 2 * np.ones_like(values)
    lower, upper = np.minimum(one.lower, other.lower), np.maximum(one.upper, other.upper)
    ordered = np.sort(values, axis=1)
    least, most = _common(ordered)
    lower, wider = (
        np.fmin(lower, least),
        np.fmax(upper, np.fmax(most, _tail_end(ordered, powers[1] < 1, alarms / FULL_LIST))),
    )
    shrink = divided(np.log((upper + offset) / (expected + offset)), np.log((wider + offset) / (expected + offset)))
    score, upper = score * np.where(score > 0, shrink, 1), wider
    return Band(expected, lower, upper, score)


def _tail_end(ordered: Block, is_skewed: Flags, tail: Block) -> Block:
    """Where a skewed row's tail is due to end, by Pareto's law."""
    size = count(~np.isnan(ordered)).astype(int)
    held = np.maximum(TAIL_SHARE * size, FEWEST_IN_TAIL).astype(int)
    ranks = np.arange(1, min(held.max(), ordered.shape[1]) + 1)
    logs = np.log(at(ordered, size - np.append(ranks, ranks[-1] + 1)))
    # Each gap between the highest logarithms, times its rank, is a draw of one exponential variable (Hill, 1975).
    gaps = np.where(ranks <= held, -np.diff(logs, axis=1) * ranks, np.nan)
    is_rest = np.isfinite(gaps) & (ranks > held / 4)
    index = mean(np.where(is_rest, gaps, 0), is_rest.astype(float))
    start = np.maximum(held // 4, 1)
    end = at(ordered, size - start - 1) * (start / size / tail) ** (index * (1 + 1 / np.sqrt(held)))
    return np.where(is_skewed & (size > 2 * FEWEST_IN_TAIL), end, np.nan)


def _common(ordered: Block) -> tuple[Block, Block]:
    """The least and the greatest value that is common in each sorted row, or NaN."""
    size = count(~np.isnan(ordered))
    times = np.maximum(COMMON_SHARE * size, COMMON_COUNT).astype(int)
    ahead = np.arange(ordered.shape[1]) + times - 1
    common = np.where((ordered == at(ordered, ahead)) & (ahead < size), ordered, np.nan)
    return np.fmin.reduce(common, axis=1, keepdims=True) * (1 - 1e-6), np.fmax.reduce(common, axis=1, keepdims=True) * (
        1 + 1e-6
    )


def _band(scaled: Scaled, values: Block, offset: Block, power: Block, tail: Block) -> Band:
    """The band under one transform."""
    known = ~np.isnan(values)
    middle = special.boxcox(median(values) + offset, power)
    deviations = special.boxcox(np.nan_to_num(scaled.values) + offset, power) - middle

    trusted = known & ~esd(Sample(np.where(known, deviations, np.nan)), alpha=SUSPECT).flagged
    centre, size = mean(deviations, trusted.astype(float)), np.maximum(count(trusted), 2)
    variance = mean((deviations - centre) ** 2, trusted.astype(float)) * (size + 1) / (size - 1)
    rounded = special.inv_boxcox(middle, power) + np.maximum(scaled.rounding, scaled.grain / 2) + 1e-6
    rounding = special.boxcox(rounded, power) - middle
    limit = np.maximum(np.sqrt(variance), rounding) * -special.stdtrit(1 / (1 / (size - 1) + 1 / MOST_FREEDOM), tail)

    def value(deviation: Block) -> Block:
        # Beyond the transform's range lies zero.
        return np.fmax(special.inv_boxcox(middle + deviation, power) - offset, 0)

    score = (deviations - centre) / limit * -special.ndtri(tail)
    return Band(value(centre), value(centre - limit), value(centre + limit), score)


def _plausible_powers(values: Block) -> list[Block]:
    """Each row's least and greatest power that leaves its outer quantiles about evenly around its median."""
    shares = (0.1, 0.5, 0.9)
    low, middle, high = (special.boxcox(row_quantiles(values, share)[:, None], POWERS) for share in shares)
    skew = np.abs(high + low - 2 * middle) / (high - low + TINY)
    poor = skew > skew.min(axis=1, keepdims=True) + SKEW_ERROR / np.sqrt(count(~np.isnan(values)))
    return [np.where(poor, 1, POWERS).min(axis=1, keepdims=True), np.where(poor, 0, POWERS).max(axis=1, keepdims=True)]
