"""Sums and medians along the rows of a block.

Each gives a row the same bits whatever other rows share its block, and however far it is padded.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Block = NDArray[np.float64]
"""One row per series and one column per step, or a single column that holds one number per series."""
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]

TINY = 1e-100
"""Added to a denominator that may be zero, where the numerator is zero too."""
MAD_TO_SIGMA = 1.4826


def total(block: Block, where: Mask) -> Block:
    """Each row's sum over `where`. A plain sum would group its terms by the padded width, and round differently."""
    return np.add.reduce(block, axis=1, where=where, keepdims=True)


def count(mask: Mask) -> Index:
    """The number of true values in each row."""
    return mask.sum(axis=1, keepdims=True)


def mean(block: Block, where: Mask) -> Block:
    """Each row's mean over `where`, or zero."""
    return total(block, where) / np.maximum(count(where), 1)


def median(block: Block) -> Block:
    """The median along the last axis, which is kept. NaN is skipped, and nothing at all gives zero."""
    ordered = np.sort(block, axis=-1).reshape(-1, block.shape[-1])
    size = np.full(len(ordered), block.shape[-1])
    holed = np.flatnonzero(np.isnan(ordered[:, -1]))
    size[holed] -= np.isnan(ordered[holed]).sum(axis=1)
    rows = np.arange(len(ordered))
    middle = ordered[rows, (size - 1) // 2] / 2 + ordered[rows, size // 2] / 2
    middle[size == 0] = 0
    return middle.reshape(*block.shape[:-1], 1)


def spread(deviations: Block) -> Block:
    """Each row's median distance from zero, in standard deviations of a normal sample."""
    return MAD_TO_SIGMA * median(np.abs(deviations))


def extent(mask: Mask) -> tuple[Index, Index]:
    """The first and the last true column of each row."""
    return mask.argmax(axis=1, keepdims=True), mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1, keepdims=True)


def running_median(block: Block, window: int) -> Block:
    """The median of the `window` steps around each one; near a row's ends, of its first or last `window` steps."""
    rows, width = block.shape
    # Neighbouring windows nearly coincide, so a few per window length do, and time stays linear in the width.
    stride = max(1, window // 6)
    first, last = extent(~np.isnan(block))
    starts = np.arange(0, width, stride) + stride // 2 - window // 2
    starts = np.minimum(np.maximum(starts, first), np.maximum(last - window + 1, 0))
    windows = sliding_window_view(block, min(window, width), axis=1)[np.arange(rows)[:, None], starts]
    return np.repeat(median(windows)[..., 0], stride, axis=1)[:, :width]


def lagged(block: Block, lag: int, fill: float = np.nan) -> Block:
    """The value `lag` steps earlier, or later if `lag` is negative."""
    moved = np.full_like(block, fill)
    if lag > 0:
        moved[:, lag:] = block[:, :-lag]
    else:
        moved[:, :lag] = block[:, -lag:]
    return moved


class Sums:
    """Sums over any window along axis 1, up to `reach` steps away, from one cumulative sum."""

    def __init__(self, block: Block, reach: int) -> None:
        self._width = width = block.shape[1]
        self._reach = reach = min(reach, width)
        self._running = np.empty((len(block), width + 2 * reach + 1, *block.shape[2:]))
        self._running[:, : reach + 1] = 0
        np.cumsum(block, axis=1, out=self._running[:, reach + 1 : reach + 1 + width])
        self._running[:, reach + 1 + width :] = self._running[:, reach + width, None]

    def _up_to(self, offset: int) -> Block:
        start = self._reach + min(max(offset, -self._reach), self._reach + 1)
        return self._running[:, start : start + self._width]

    def between(self, start: int, stop: int) -> Block:
        """For each step t, the sum from t + start up to, but without, t + stop."""
        return self._up_to(stop) - self._up_to(start)

    def around(self, radius: int) -> Block:
        """For each step, the sum of the `radius` steps on either side, without the step itself."""
        return self.between(-radius, 0) + self.between(1, radius + 1)


def fold(block: Block, period: float, fill: float) -> Block:
    """Cut each row into cycles: (series, cycle, phase). A fractional period leaves some cycles a step short."""
    cycles, length = math.ceil(block.shape[1] / period) + (period % 1 > 0), math.ceil(period)
    folded = np.full((len(block), cycles * length), fill)
    folded[:, _places(block.shape[1], period)] = block
    return folded.reshape(len(block), cycles, length)


def unfold(folded: Block, period: float, width: int) -> Block:
    """Undo `fold`."""
    return folded.reshape(len(folded), -1)[:, _places(width, period)]


def _places(width: int, period: float) -> Index | slice:
    if period % 1 == 0:
        return slice(width)
    cycle, phase = np.divmod(np.arange(width), period)
    return (cycle * math.ceil(period) + phase // 1).astype(np.intp)


def runs(mask: Mask) -> tuple[Index, Index, Index]:
    """The row, first column and last column of every run of true values, in order."""
    row, column = np.divmod(np.flatnonzero(np.diff(mask, prepend=False, append=False)), mask.shape[1] + 1)
    return row[::2], column[::2], column[1::2] - 1


def cells(row: Index, start: Index, end: Index) -> tuple[Index, tuple[Index, Index]]:
    """Every cell of some stretches: the number of its stretch, and its place in the block."""
    lengths = end - start + 1
    stretch = np.repeat(np.arange(len(row)), lengths)
    return stretch, (row[stretch], np.arange(len(stretch)) + (start - np.cumsum(lengths) + lengths)[stretch])
