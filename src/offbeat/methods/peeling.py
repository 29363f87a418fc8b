"""Take the value farthest from the mean off each row, again and again: the walk behind Grubbs' and Rosner's tests.

Starting afresh after each removal would cost a pass over the data. Instead a round lines up the next few values at
both ends, and each step only updates the mean and the sum of squares.
"""

from typing import NamedTuple

import numpy as np

from offbeat.methods.arrays import Flags, Floats, Integers, pick
from offbeat.methods.sample import Sample
from offbeat.methods.verdict import FEWEST, testable, z_rounding

COLLAPSE = 1e-4
"""Once the sum of squares has shrunk to this share, updates have cost four digits and a fresh round begins."""
SIDES = {"two-sided": 2, "greater": 1, "less": 1}


class Peeled(NamedTuple):
    """One entry for each step. `n`, `mean` and `sd` still include the value that the step removes."""

    row: Integers
    position: Integers
    high: Flags
    n: Integers
    mean: Floats
    sd: Floats
    statistic: Floats
    critical: Floats
    u: Floats
    rest_equal: Flags


def peel(sample: Sample, most: Integers, alpha: float, alternative: str, *, until_miss: bool) -> Peeled:
    """Take up to `most` steps in each row, ending early if the rest are all equal or, on request, at the first miss."""
    rounds, rows, rest = [], np.arange(len(most)), sample
    left = np.where(testable(sample), np.minimum(most, sample.n - FEWEST + 1), 0)
    # Most rows miss at once, so start with one step. Each row sets its own pace, which keeps its rounding its own.
    depth = np.ones_like(left) if until_miss else left
    while True:
        steps = _round(rest, np.minimum(left, depth), alpha, alternative, until_miss)
        rounds.append(steps._replace(row=rows[steps.row]))
        taken = np.bincount(steps.row, minlength=len(left))
        left = left - taken
        if until_miss:
            left[steps.row[steps.statistic <= steps.critical]] = 0
        going = left > 0
        if not going.any():
            return Peeled(*map(np.concatenate, zip(*rounds, strict=True)))
        rest = _without(rest, going, steps)
        rows, left = rows[going], np.where(testable(rest), left[going], 0)
        depth = 12 + 4 * taken[going]


def critical_g(n: Integers, tail: float) -> Floats:
    """The G that the largest of n normal values passes with probability `tail`, by the t bound."""
    from scipy.special import stdtrit

    sizes, inverse = np.unique(n, return_inverse=True)
    t = stdtrit(sizes - 2, tail / sizes)
    return ((sizes - 1) / np.sqrt(sizes * (1 + (sizes - 2) / t**2)))[inverse].reshape(n.shape)


def _round(sample: Sample, most: Integers, alpha: float, alternative: str, until_miss: bool) -> Peeled:
    """Steps in the sample's own z-scores, so that the mean starts at 0 and the sum of squares at n - 1.

    Two-dimensional arrays here have one line for each step and one column for each series.
    """
    series, depth = len(most), int(most.max(initial=1))
    at, z = _line_up(sample, np.maximum(most, 1), depth)
    next_low = np.arange(series) * 2 * depth
    next_high, going, top = next_low + depth, most > 0, np.full(series, alternative == "greater")

    n = sample.n - np.arange(depth)[:, None]
    critical = critical_g(n, alpha / SIDES[alternative])
    taken, high = np.zeros((2, depth, series), dtype=bool)
    cell = np.zeros((depth, series), dtype=np.intp)
    means, gaps, squares = np.zeros((3, depth + 1, series))
    squares[0], rest, tie = sample.n - 1, n - 1.0, z_rounding(sample)
    floor, weight, limit = COLLAPSE * squares[0], n / rest, critical**2 / rest
    for step in range(depth):
        mean = means[step]
        if alternative == "two-sided":
            # When both ends are equally far from the mean, the earlier position goes first.
            top = z[next_high] + z[next_low] - 2 * mean > np.copysign(tie, at[next_high] - at[next_low])
        taken[step], high[step], cell[step] = going, top, np.where(top, next_high, next_low)
        gaps[step] = gap = z[cell[step]] - mean
        means[step + 1] = mean - gap / rest[step]
        squares[step + 1] = squares[step] - gap * gap * weight[step]
        going = going & (squares[step + 1] > floor)
        if until_miss:
            going &= gap * gap > limit[step] * squares[step]
        if not np.count_nonzero(going):
            break
        next_high, next_low = next_high + top, next_low + ~top

    here = _, row = np.nonzero(taken & (np.arange(depth)[:, None] < most))
    sd, after = np.sqrt(squares[here] / rest[here]), squares[1:][here]
    steps = Peeled(
        row=row,
        position=at[cell[here]],
        high=high[here],
        n=n[here],
        mean=sample.mean[row] + sample.sd[row] * means[here],
        sd=sample.sd[row] * sd,
        statistic=np.abs(gaps[here]) / sd,
        critical=critical[here],
        u=after / squares[here],
        rest_equal=np.zeros(len(row), dtype=bool),
    )
    # A small p-value hangs on the digits of U, so after a collapse U comes from the remaining values themselves.
    collapsed = np.flatnonzero(after <= floor[row])
    if len(collapsed):
        collapsed = collapsed[np.argsort(row[collapsed])]
        remaining = _without(sample, np.isin(np.arange(series), row[collapsed]), steps)
        steps.u[collapsed] = (remaining.sd / steps.sd[collapsed]) ** 2 * (remaining.n - 1) / remaining.n
        steps.rest_equal[collapsed] = remaining.constant
    return steps


def _line_up(sample: Sample, wanted: Integers, depth: int) -> tuple[Integers, Floats]:
    """Flat positions and z-scores: for each row, `depth` places for its lowest values, then as many for its highest."""
    values = sample.finite
    lowest = _first(values, values <= pick(sample.ordered, wanted - 1)[:, None], depth, 1)
    highest = _first(values, values >= pick(sample.ordered, sample.n - wanted)[:, None], depth, -1)
    positions = np.concatenate([lowest, highest], axis=1)
    return positions.ravel(), sample.standardise(np.take_along_axis(values, positions, axis=1)).ravel()


def _first(values: Floats, chosen: Flags, depth: int, sign: int) -> Integers:
    """The positions of each row's `depth` lowest chosen values (highest, for a negative sign), earliest tie first."""
    if depth == 1:
        return chosen.argmax(axis=1)[:, None]
    series, width = values.shape
    cells = np.flatnonzero(chosen)
    rows = cells // width
    cells = np.append(cells[np.lexsort((sign * values.take(cells), rows))], 0)
    return cells.take(np.searchsorted(rows, np.arange(series))[:, None] + np.arange(depth), mode="clip") % width


def _without(sample: Sample, rows: Flags, steps: Peeled) -> Sample:
    """The chosen rows, less the values that these steps removed."""
    values, ours = sample.finite[rows], rows[steps.row]
    values[(np.cumsum(rows) - 1)[steps.row[ours]], steps.position[ours]] = np.nan
    return Sample(values)
