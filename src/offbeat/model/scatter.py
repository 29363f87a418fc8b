"""Values in a list that something predicts: the period before, or a denominator and a position.

    expected = base * factor(position)
    variance of log(value / expected) = dispersion * Poisson's variance + scatter

The factor is what all rows share. The dispersion is above 1 where events come in clumps, as one visitor's views do,
and the scatter is what even the largest rows differ by. All three are fitted to the list itself.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from offbeat.data.block import SeriesBlock
from offbeat.data.masks import Flags
from offbeat.methods.arrays import quietly
from offbeat.model.incidents import Band
from offbeat.model.scaling import Scaled
from offbeat.model.windows import TINY, Block, at, count, divided, mean, median, spread, total

KNOTS = np.log([1, 2, 3, 5, 8, 12, 20, 40, 100])
"""The positions between which the logarithm of a rate is a straight line in the logarithm of the position."""
STIFFNESS = 10
"""The penalty on a bend at a knot: a change of a third in the slope is one standard deviation."""
HEAD, SAMPLED = 512, 1024
"""The fit uses so many of the largest rows, and up to so many of the others, ever more thinly."""
SMALL, FEWEST_LARGE = 10, 8
"""Rows of fewer events than this show nothing of the variance, unless they are among so many of the largest."""
ROUNDS, LONGEST_STEP = 16, 1.5
FACTOR_WIDTH, VARIANCE_WIDTH = 2.385, 0.612
"""The widths of Cauchy's weights that are 95% efficient for a normal mean, and that give a normal deviation."""
EFFICIENCY, FEWEST_FREEDOM, MOST_FREEDOM = 0.4, 2, 20
"""The degrees of freedom that a row gives the variance. Real scatter has heavy tails, however many rows show it."""
LEAST_SCATTER, UNKNOWN_SCATTER = 0.03**2, 0.5**2
"""For counts, the scatter below which none is believed; and the scatter where too few rows show it."""
FEWEST_SHOWING = 4
"""Fewer rows than this show neither the scatter nor a change that all share."""
MOST_SHARE = 0.1
"""No row gets more than this share of a list's false alarms, however large it is."""
WEIGHTY, TENFOLD = 0.01, np.log(10)
"""However restless two periods are, scatter excuses no more than a tenfold change in a row with this share of all."""
FEWEST_FOR_MIDDLE, APART = 25, 5
"""Of so many rows, one that changed by so many robust deviations more than the middle one is not taken for scatter."""
HUGE = 1e100
"""Values beyond this or below its inverse are not predicted, which keeps squares in range."""
FEWEST_EVENTS = 10
"""A gap of fewer clicks, or whatever is counted, is never an incident."""
CLUMPED = 0.5
"""This share of the dispersion is taken for the size of a clump, which may be absent by chance as one event may."""


class Rows(NamedTuple):
    """What the model needs of each value."""

    value: Block
    base: Block
    grain: Block
    """What one event, such as a click, adds to the value."""
    carried: Block
    """The same for the base, or 0 if that is exact."""
    place: Block
    """The position, in knots."""
    size: Block
    """The events behind the value and its base, or -1 for a row that shows nothing of the factor."""

    def residuals(self, factor: Block) -> tuple[Block, Block]:
        """The residuals and Poisson's variance of them.

        The inverse hyperbolic sine is a logarithm for large values, and a straight line about zero.
        """
        unit, expected = 2 * self.grain, self.base * factor
        level = np.abs(np.where(self.carried > 0, (self.value + expected) / 2, expected))
        poisson = (self.grain + self.carried * factor) * level / (level**2 + unit**2)
        return np.arcsinh(self.value / unit) - np.arcsinh(expected / unit), poisson


def predicted_band(block: SeriesBlock, values: Block, scaled: Scaled, known: Flags, alarms: Block) -> Band:
    """The band around what is predicted. A list's false `alarms` on either side go to its rows by their size."""
    rows, is_predicted, is_count = _rows(block, values, scaled, known)
    head, width = min(values.shape[1], HEAD), values.shape[1]
    ranks = np.union1d(np.arange(head), np.geomspace(head, width, SAMPLED).astype(int) - 1)
    order = np.argsort(-rows.size, axis=1)[:, ranks]
    sample = Rows(*(at(part, order) for part in rows))
    is_large = (sample.size > 0) & ((sample.size >= 2 * SMALL) | (ranks < FEWEST_LARGE))
    curve, doubt, dispersion, scatter = _fit(sample, is_large, 1 if block.ranking is None else len(KNOTS))

    if block.before:
        curve = np.where(count(is_large) < FEWEST_SHOWING, 0, curve)
    clump, least = np.maximum(CLUMPED * dispersion, 1), FEWEST_EVENTS * rows.grain * is_count
    rows = rows._replace(grain=rows.grain * clump, carried=rows.carried * clump)
    factor = np.exp(_along(curve, rows.place))
    expected, (residual, poisson) = rows.base * factor, rows.residuals(factor)
    scatter = np.where(count(is_large) < FEWEST_SHOWING, UNKNOWN_SCATTER, np.maximum(scatter, LEAST_SCATTER * is_count))
    excess = (dispersion / clump - 1) * poisson + scatter + _along(doubt, rows.place)
    events = np.maximum(np.abs(rows.value), np.abs(expected)) / rows.grain
    share = divided(events, total(events))
    normal = -special.ndtri(np.clip(alarms * np.minimum(share, MOST_SHARE), 1e-30, 1 / 4))
    freedom = np.minimum(FEWEST_FREEDOM + EFFICIENCY * count(is_large), MOST_FREEDOM)
    # Student's quantile from the normal one (Wallace, 1959), which is many times faster than the exact function.
    excess *= freedom * np.expm1((normal * (8 * freedom + 3) / (8 * freedom + 1)) ** 2 / freedom)
    if block.before and block.metric.adds_up and not block.metric.is_secondary:
        excess = np.where(share > WEIGHTY, np.minimum(excess, TENFOLD**2), excess)

    # Counts are nearly normal on a square root above their mean, and on the power 2/3 below it.
    unit, level = 2 * rows.grain, np.abs(expected)
    reach, root = normal * np.sqrt(rows.grain + rows.carried * factor), np.cbrt(level)
    high = np.maximum((np.sqrt(level) + reach / 2) ** 2, level + least)
    low = np.minimum(np.maximum(root**2 - 2 / 3 * reach * np.sqrt(root), 0) ** 1.5, level - least)
    centre = np.arcsinh(expected / unit)
    below, above = (np.sqrt((np.arcsinh(limit / unit) - np.abs(centre)) ** 2 + excess) for limit in (low, high))
    lower, upper = (unit * np.sinh(np.clip(limit, -200, 200)) for limit in (centre - below, centre + above))
    lower = np.where((known & (values < 0)).any(axis=1, keepdims=True), lower, np.maximum(lower, 0))
    score = normal * residual / np.where(residual > 0, above, below)
    # What nothing predicts, such as the position of a new row, is taken as it comes.
    own = np.nan_to_num(values, posinf=0, neginf=0)
    expected, lower, upper = (np.where(is_predicted, part, own) for part in (expected, lower, upper))
    return Band(expected, lower, upper, np.where(np.isinf(values), values, score * is_predicted))


@quietly
def shared_factor(expected: Block, block: SeriesBlock) -> Block:
    """What each list of a block carries the older period by, or NaN."""
    factors = expected / (block.before[0] if block.before else np.nan)
    return median(np.where(np.isfinite(factors), factors, np.nan), empty=np.nan)[:, 0]


def _rows(block: SeriesBlock, values: Block, scaled: Scaled, known: Flags) -> tuple[Rows, Flags, Flags]:
    """A block as `Rows`, with the values that have a prediction, and the lists that hold counts."""
    weights = 1.0 if block.weights is None else block.weights
    base, old_weights = block.before or (np.ones_like(values) if block.trials is None else block.trials, None)
    is_predicted = ((np.abs(values) < HUGE) & (scaled.unit > 1 / HUGE)) | np.isinf(values)
    is_predicted &= (np.abs(base) < HUGE) & ((base > 0) | (block.trials is None))
    is_predicted &= True if old_weights is None else old_weights > 0
    value, base = np.where(known & is_predicted, values, 0), np.where(is_predicted, base, 0)
    # New and lost rows show nothing of the change that the others share.
    is_used = known & is_predicted & (((value != 0) & (base != 0)) if block.before else True)

    if block.weights is None:
        is_count = (value == value.round()).all(axis=1, keepdims=True) & block.metric.adds_up
        event = 1.0 * is_count
    else:
        is_count = (scaled.grain > 0) & ~scaled.lumpy
        event = scaled.grain * scaled.unit * median(np.where(known, weights, np.nan), empty=1)
    if not is_count.all():
        # Other values are taken for sums of events of the size that would give a typical row its deviation.
        usual = base * divided(*(mean(np.abs(part), is_used * np.nan_to_num(weights)) for part in (value, base)))
        level = np.abs(usual) + np.abs(value)
        implied = median(np.where(is_used & (level > 0), ((value - usual) / np.sqrt(level)) ** 2 * weights, np.nan))
        event = np.where(is_count, event, implied + 1e-9 * median(np.where(level > 0, level, np.nan), 1))
    grain = np.where(is_predicted, event / weights, 1)
    carried = np.where(is_predicted, event / (1 if old_weights is None else old_weights), 0) * bool(block.before)

    place = np.zeros_like(values)
    if block.ranking is not None:
        logs = np.log(np.where(block.ranking > 0, block.ranking, np.nan))
        place = np.interp(np.where(np.isnan(logs), median(logs), logs), KNOTS, np.arange(len(KNOTS)))
    events, bases = np.abs(value) / grain, np.abs(base) / grain
    size = events + bases if block.before else 2 * bases * divided(total(events), total(is_used * bases))
    # Rows of one size go by their value and position, so that the order of the table changes nothing.
    size = np.where(is_used, size + 1e-6 * events + 1e-8 * place + TINY, -1)
    return Rows(value, base, grain, carried, place, size), is_predicted, is_count


def _fit(rows: Rows, is_large: Flags, knots: int) -> tuple[Block, Block, Block, Block]:
    """The logarithm of the factor at each knot and its variance there, the dispersion and the scatter.

    Each round takes one step of reweighted least squares, and one towards the likeliest variances under Cauchy's law.
    """
    is_used = rows.size > 0
    design = np.maximum(1 - np.abs(rows.place[:, None] - np.arange(knots)[:, None]), 0)
    bends = np.diff(np.diff(np.eye(knots), axis=0) / np.diff(KNOTS[:knots])[:, None], axis=0)
    penalty = STIFFNESS * bends.T @ bends
    start = divided(*(total(is_used * np.abs(part) / rows.grain) for part in (rows.value, rows.base)))
    curve = np.log(np.where(start > 0, start, np.where(total(rows.carried) > 0, 1, TINY))) * np.ones(knots)
    dispersion, scatter = np.ones_like(start), np.full_like(start, UNKNOWN_SCATTER)
    if (is_paired := (total(rows.carried) > 0) & (count(is_large) >= FEWEST_FOR_MIDDLE)).any():
        # Start from the middle row and the rows near it, or a folder that has fallen would pass for scatter.
        residual = np.where(is_large, rows.residuals(np.exp(curve[:, :1]))[0], np.nan)
        deviation = spread(residual - (middle := median(residual)))
        curve, scatter = curve + is_paired * middle, np.where(is_paired, deviation**2 + 1e-12, scatter)
        is_large = is_large & ~(is_paired & (np.abs(residual - middle) > APART * deviation) & (deviation > 0))
    for _ in range(ROUNDS):
        factor = np.exp(_along(curve, rows.place))
        (residual, poisson), expected = rows.residuals(factor), rows.base * factor
        slope, variance = expected / np.hypot(expected, 2 * rows.grain), dispersion * poisson + scatter
        weight = is_used * slope / (variance + (residual / FACTOR_WIDTH) ** 2)
        information = np.einsum("rin,rjn->rij", design * (weight * slope)[:, None], design)
        covariance = np.linalg.inv(information + penalty + 1e-3 * np.eye(knots))
        gradient = (design * (weight * residual)[:, None]).sum(axis=2) - (penalty * curve[:, None]).sum(axis=2)
        curve = curve + np.clip((covariance * gradient[:, None]).sum(axis=2), -LONGEST_STEP, LONGEST_STEP)

        # This is 1 on average where the variance is right. Each part moves by its mean where that part matters.
        surprise = 2 * residual**2 / (residual**2 + VARIANCE_WIDTH**2 * variance)
        dispersion = np.maximum(dispersion * mean(surprise, is_large * poisson / variance) ** 2, 1)
        scatter = np.maximum(scatter * mean(surprise, is_large / variance) ** 2, 1e-12)
    # Counting noise may hide some scatter: up to about the standard error of its estimate.
    hidden = mean((1 - scatter / variance) ** 2, is_large / variance**2) / (EFFICIENCY * total(is_large / variance**2))
    doubt = np.minimum(np.diagonal(covariance, axis1=1, axis2=2), 1)
    return curve, doubt, dispersion, scatter + np.sqrt(2 * np.nan_to_num(hidden))


def _along(curve: Block, place: Block) -> Block:
    """The straight lines between a curve's knots."""
    if curve.shape[1] == 1:
        return curve
    below = place.astype(int)
    return at(curve, below) + (place - below) * at(np.diff(curve, axis=1), below)
