"""Sums and medians along the rows of a block.

Each gives a row the same bits whatever other rows share its block, and however far it is padded.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from offbeat.data.masks import extent
from offbeat.methods import row_medians
from offbeat.methods.arrays import Flags

Block = NDArray[np.floating[Any]]
"""One row per series and one column per step, or a single column that holds one number per series."""

TINY = 1e-18
"""Added to a denominator that may be zero where its numerator is."""


def total(block: Block, where: Flags) -> Block:
    """Each row's sum over `where`. A plain sum would group its terms by the padded width, and round differently."""
    return np.add.reduce(block, axis=1, where=where, keepdims=True)


def count(mask: Flags) -> Block:
    """The number of true values in each row, in the single precision that the model works in."""
    return mask.sum(axis=1, keepdims=True, dtype=np.int32).astype(np.float32)


def mean(block: Block, where: Flags) -> Block:
    """Each row's mean over `where`, or zero."""
    return total(block, where) / np.maximum(count(where), 1)


def median(block: Block, empty: float = 0) -> Block:
    """The median along the last axis, which is kept. NaN is skipped, and no values at all give `empty`."""
    middle = row_medians(block)[..., None]
    return np.where(np.isnan(middle), empty, middle).astype(block.dtype)


def running_median(block: Block, reach: int, closed: Flags | bool = False) -> Block:
    """The median within `reach` steps of each one.

    The start of a row is mirrored, so that a first level soon counts as one, and so is the end of a `closed` row. At
    any other end the window stops moving, so that the newest values have no more say than any others.
    """
    rows, width = block.shape
    reach = min(reach, width)
    first, last = extent(~np.isnan(block))
    mirrored = np.pad(block, ((0, 0), (reach, reach)), constant_values=np.nan)
    offsets, lines = np.arange(1, reach + 1), np.arange(rows)[:, None]
    after = np.where(closed, mirrored[lines, last + reach - offsets], np.nan)
    mirrored[lines, first + reach - offsets] = mirrored[lines, first + reach + offsets]
    mirrored[lines, last + reach + offsets] = after
    # Neighbouring windows nearly coincide, so a few per window length do, and time stays linear in the width.
    stride = max(1, reach * 2 // 5)
    centres = np.maximum(
        np.minimum(np.arange(0, width, stride) + stride // 2, last - np.where(closed, 0, reach)), first
    )
    windows = sliding_window_view(mirrored, 2 * reach + 1, axis=1)
    medians = median(windows[lines, centres])
    return np.repeat(medians[..., 0], stride, axis=1)[:, :width]


def lagged(block: Block, lag: int, fill: float = np.nan) -> Block:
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
        return sums[margin + offset :][: rows * (width + margin)].reshape(rows, -1)[:, :width]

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
