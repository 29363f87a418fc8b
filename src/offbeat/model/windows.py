"""Sums and medians along the rows of a block. Each gives a row the same bits whatever other rows share its block."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from offbeat.data.masks import extent
from offbeat.methods import row_medians
from offbeat.methods.arrays import Flags, Integers, row_sums
from offbeat.methods.quantiles import MAD_TO_SIGMA

Block = NDArray[np.floating[Any]]
"""One row per series and one column per step, or a single column that holds one number per series."""

TINY = 1e-18
"""Added to a denominator that may be zero where its numerator is."""


def total(*factors: Block) -> Block:
    """Each row's sum of the product of the factors."""
    return row_sums(*factors)[..., None]


def count(mask: Flags) -> Block:
    """The number of true values in each row, in the single precision that the model works in."""
    return mask.sum(axis=1, keepdims=True, dtype=np.int32).astype(np.float32)


def mean(block: Block, weight: Block) -> Block:
    """Each row's weighted mean, or zero."""
    return divided(total(block, weight), total(weight))


def median(block: Block, empty: float = 0) -> Block:
    """The median along the last axis, which is kept. NaN is skipped, and no values at all give `empty`."""
    middle = row_medians(block)[..., None].astype(block.dtype)
    middle[np.isnan(middle)] = empty
    return middle


def spread(deviations: Block) -> Block:
    """Each row's standard deviation about zero, from the median absolute deviation."""
    return MAD_TO_SIGMA * median(np.abs(deviations))


def divided(top: Block, bottom: Block) -> Block:
    """The ratio, or zero where both are."""
    return top / (bottom + TINY)


def at(block: NDArray[Any], columns: Integers) -> Any:
    """Each row's values in its own `columns`. A column beyond an end gives that end."""
    rows, width = block.shape
    inside = np.minimum(np.maximum(columns, 0), width - 1)
    return np.ascontiguousarray(block).take(inside + np.arange(0, rows * width, width)[:, None])


def bridged(block: Block) -> Block:
    """NaN replaced by the nearest earlier value, or else by the first value, or else by zero."""
    gaps = np.isnan(block)
    if not gaps.any():
        return block
    latest = np.maximum.accumulate(np.where(gaps, 0, np.arange(block.shape[1])), axis=1)
    return np.nan_to_num(at(block, np.maximum(latest, gaps.argmin(axis=1, keepdims=True))))


def running_median(block: Block, reach: int) -> Block:
    """The median within `reach` steps of each one. NaN is skipped. Near an end the window stops moving."""
    rows, width = block.shape
    reach = min(reach, width // 2)
    first, last = extent(~np.isnan(block))
    # Neighbouring windows nearly coincide, so a few per window length do, joined by straight lines.
    stride = max(1, reach // 2)
    middle = (first + last) // 2
    centres = np.arange(0, width, stride)
    centres = np.clip(centres, np.minimum(first + reach, middle), np.maximum(last - reach, middle))
    padded = np.full((rows, width + 2 * reach), np.nan, block.dtype)
    padded[:, reach : reach + width] = block
    windows = sliding_window_view(padded, 2 * reach + 1, axis=1)[np.arange(rows)[:, None], centres]
    medians = bridged(row_medians(windows).astype(block.dtype))
    slopes = np.diff(medians, axis=1, append=medians[:, -1:]) / np.float32(stride)
    between = (medians[..., None] + slopes[..., None] * np.arange(stride, dtype=block.dtype)).reshape(rows, -1)
    return between[:, :width]


def lagged(block: NDArray[Any], lag: int, fill: float = np.nan) -> NDArray[Any]:
    """The value `lag` steps earlier, or later if `lag` is negative."""
    moved = np.full_like(block, fill)
    if lag > 0:
        moved[:, lag:] = block[:, :-lag]
    else:
        moved[:, :lag] = block[:, -lag:]
    return moved


def sides(block: Block, reaches: Sequence[int], lag: int = 1) -> list[tuple[Block, Block]]:
    """For each reach, a power of two, the sums of that many values before and after each one, `lag` steps apart.

    Windows grow by doubling. Differences of a cumulative sum would lose their digits in a long row.
    """
    rows, width = block.shape
    furthest = min(max(reaches), 1 << (width // lag).bit_length())
    # With zeros between them the rows can be added up as one flat array, which is several times faster.
    margin = furthest * lag
    sums = np.zeros((rows + 2) * margin + rows * width, block.dtype)

    def window(offset: int) -> Block:
        return sums[margin + offset :][: rows * (width + margin)].reshape(rows, width + margin)[:, :width]

    window(0)[:] = block
    found = {1: (window(-lag), window(lag))}
    for doubling in range(furthest.bit_length() - 1):
        jump, halves, sums = lag << doubling, sums, np.empty_like(sums)
        np.add(halves[:-jump], halves[jump:], out=sums[:-jump])
        sums[-jump:] = 0
        if (reach := 2 << doubling) in reaches or reach == furthest:
            found[reach] = window(-reach * lag), window(lag)
    return [found[min(reach, furthest)] for reach in reaches]


def around(block: Block, reaches: Sequence[int], lag: int = 1) -> list[Block]:
    """Both `sides` together: sums of each value's neighbours that leave the value itself out."""
    return [before + after for before, after in sides(block, reaches, lag)]
