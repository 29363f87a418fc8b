"""A block of series, with the statistics that several methods need, each worked out once and on first use."""

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from offbeat.methods.arrays import Flags, Floats, Integers, lazy, pick, pieces, row_sums
from offbeat.methods.quantiles import at_rank, select

LONG_ROW = 1 << 19
"""From this length, finding a few quantiles is faster than sorting."""


class Moments(NamedTuple):
    """Each row's mean and standard deviation, in a `unit` in which squares neither overflow nor vanish."""

    unit: Floats
    mean: Floats
    remainder: Floats
    """What rounding took from the mean, where the level is so high that this matters beside the spread."""
    sd: Floats


class Sample:
    """Series as the rows of a float64 block, which is never changed. Statistics skip NaN and infinity."""

    def __init__(self, values: Floats, lengths: Integers | None = None) -> None:
        """Give `lengths` if rows are padded with NaN on the right."""
        self.lengths = lengths
        self.values: Floats = np.ascontiguousarray(values, dtype=np.float64)

    @lazy
    def _sums(self) -> Floats:
        return self._row_sums(self.values)

    def _row_sums(self, *factors: Floats, start: int = 0) -> Floats:
        """`row_sums` of the columns from `start` on, without the padding.

        Padding would change the order of additions, and so make a mean's last digit depend on other rows.
        """
        if self.lengths is None:
            return row_sums(*factors)
        stops = np.maximum(self.lengths - start, 0)
        return np.concatenate([row_sums(*(f[lines, : stops[lines.start]] for f in factors)) for lines in self._alike])

    @lazy
    def _alike(self) -> list[slice]:
        """The stretches of rows that have one length."""
        assert self.lengths is not None
        return list(starmap(slice, pairwise([0, *(np.flatnonzero(np.diff(self.lengths)) + 1), len(self.lengths)])))

    @lazy
    def _absent(self) -> Flags | None:
        """The cells that are not finite. Most blocks have none but padding, which their sums show at no extra cost."""
        return None if np.isfinite(self._sums).all() else ~np.isfinite(self.values)

    @lazy
    def n(self) -> Integers:
        """The number of finite values."""
        series, width = self.values.shape
        if self._absent is None:
            return np.full(series, width) if self.lengths is None else self.lengths
        return width - np.einsum("ij->i", self._absent, dtype=np.intp)

    @lazy
    def infinite(self) -> Flags:
        """Whether the row holds an infinity."""
        if self._absent is None or not (cells := np.isinf(self.values)).any():
            return np.zeros(len(self.values), dtype=bool)
        return np.asarray(cells.any(axis=1))

    @lazy
    def finite(self) -> Floats:
        """The values, with NaN in place of infinity."""
        return np.where(np.isinf(self.values), np.nan, self.values) if self.infinite.any() else self.values

    @lazy
    def ordered(self) -> Floats:
        """Each row's finite values in ascending order, then NaN."""
        return np.sort(self.finite, axis=1)

    @lazy
    def minimum(self) -> Floats:
        return self.ordered[:, 0]

    @lazy
    def maximum(self) -> Floats:
        return pick(self.ordered, self.n - 1)

    def at_rank(self, rank: Floats) -> Floats:
        """The value at a rank that counts from 0 and may fall between two values."""
        if len(self.values) == 1 and self.n[0] >= LONG_ROW and "ordered" not in vars(self):
            return select(self.finite[0], self.n[0], rank[0])
        return at_rank(self.ordered, rank)

    @lazy
    def q1(self) -> Floats:
        return self.at_rank((self.n - 1) * 0.25)

    @lazy
    def median(self) -> Floats:
        return self.at_rank((self.n - 1) * 0.5)

    @lazy
    def q3(self) -> Floats:
        return self.at_rank((self.n - 1) * 0.75)

    @lazy
    def _moments(self) -> Moments:
        filled = self._zero_filled(self.values)
        moments = self._two_pass(filled)
        rows = np.flatnonzero(~((moments.sd > 1e-140) & (moments.sd < 1e140)) & (self.n > 1))
        if len(rows):
            # Dividing by a power of two changes no digit.
            unit = np.ldexp(0.5, np.frexp(np.fmax.reduce(np.abs(filled[rows]), axis=1))[1])
            scaled = Sample(self.values[rows] / unit[:, None], None if self.lengths is None else self.lengths[rows])
            again = scaled._two_pass(scaled._zero_filled(scaled.values))._replace(unit=unit)
            for column, better in zip(moments, again, strict=True):
                column[rows] = better
        return moments

    @lazy
    def mean(self) -> Floats:
        return self._moments.mean * self._moments.unit

    @lazy
    def sd(self) -> Floats:
        """The standard deviation, dividing by n - 1."""
        return self._moments.sd * self._moments.unit

    @lazy
    def constant(self) -> Flags:
        """Whether the row has finite values, and they are all equal."""
        return (self._moments.sd == 0) | (self.n == 1)

    def standardise(self, values: Floats) -> Floats:
        """The z-scores of some values from each row. In a constant row they are 0."""
        unit, mean, remainder, sd = (column[:, None] for column in self._moments)
        z = (values if (unit == 1).all() else values / unit) - mean
        if remainder.any():
            z -= remainder
        z /= np.where(sd == 0, 1, sd)
        return z

    @lazy
    def z(self) -> Floats:
        return self.standardise(self.values)

    @lazy
    def skew(self) -> Floats:
        """The third standardised moment, with no correction for small samples."""
        z = self._zero_filled(self.z)
        return self._row_sums(z, z, z) * np.sqrt(self.n / (self.n - 1.0) ** 3)

    def _zero_filled(self, block: Floats) -> Floats:
        return block if self._absent is None else np.where(self._absent, 0.0, block)

    def _two_pass(self, filled: Floats) -> Moments:
        """The corrected two-pass algorithm (Chan, Golub and LeVeque, 1983). Equal values get an sd of exactly 0."""
        n, absent = self.n, self._absent
        sums = self._sums if absent is None else self._row_sums(filled)
        guess, errors, squares = sums / n, np.zeros(len(n)), np.zeros(len(n))
        for piece in pieces(filled.shape[1]):
            deviations = filled[:, piece] - guess[:, None]
            if absent is not None:
                np.putmask(deviations, absent[:, piece], 0.0)
            errors += self._row_sums(deviations, start=piece.start)
            squares += self._row_sums(deviations, deviations, start=piece.start)
        correction = errors / n
        sd = np.sqrt(np.maximum(squares - errors * correction, 0) / (n - 1))
        mean = guess + correction
        remainder = guess - mean + correction
        return Moments(np.ones(len(n)), mean, np.where(np.abs(remainder) > 1e-12 * sd, remainder, 0.0), sd)
