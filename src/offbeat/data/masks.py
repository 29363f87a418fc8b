"""Where the true values of a 2-D mask lie, row by row."""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]


def extent(mask: Flags) -> tuple[Integers, Integers]:
    """The first and the last true column of each row."""
    last = mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1, keepdims=True)
    return mask.argmax(axis=1, keepdims=True), np.where(mask.any(axis=1, keepdims=True), last, 0)


def runs(mask: Flags) -> tuple[Integers, Integers, Integers]:
    """The row, first column and last column of every run of true values, in order."""
    framed = np.zeros((len(mask), mask.shape[1] + 2), bool)
    framed[:, 1:-1] = mask
    row, column = np.divmod(np.flatnonzero(framed[:, 1:] != framed[:, :-1]), mask.shape[1] + 1)
    return row[::2], column[::2], column[1::2] - 1


def cells(row: Integers, start: Integers, end: Integers) -> tuple[Integers, tuple[Integers, Integers]]:
    """Every cell of some stretches: the number of its stretch, and its place in the block."""
    lengths = end - start + 1
    stretch = np.repeat(np.arange(len(row)), lengths)
    return stretch, (row[stretch], np.arange(len(stretch)) + (start - np.cumsum(lengths) + lengths)[stretch])
