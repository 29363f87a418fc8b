"""Lasting changes of level."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from offbeat.methods.arrays import Flags, Integers
from offbeat.methods.quantiles import MAD_TO_SIGMA
from offbeat.model.baseline import Evidence
from offbeat.model.rhythm import Rhythm
from offbeat.model.tune import P
from offbeat.model.windows import TINY, Block, cells, count, median, sides, total


@dataclass(frozen=True)
class Shifts:
    """One entry per shift, in order of row and start."""

    row: Integers
    start: Integers
    size: Block
    """The logarithm of new level over old."""
    score: Block

    def __getitem__(self, which: Flags) -> "Shifts":
        return Shifts(self.row[which], self.start[which], self.size[which], self.score[which])

    def levels(self, like: Block) -> Block:
        """The logarithm of each point's level, relative to that before its row's first shift."""
        jumps = np.zeros_like(like)
        np.add.at(jumps, (self.row, self.start), self.size)
        shifted = np.unique(self.row)
        jumps[shifted] = np.cumsum(jumps[shifted], axis=1)
        return jumps


def find_shifts(evidence: Evidence, season: Block, adjusted: Block, rhythm: Rhythm, tail: Block) -> Shifts:
    """Compare the level from each step on with that before it, over windows of several lengths."""
    reaches = [rhythm.reach >> shift for shift in P.Ls]
    got, due, seen = evidence.weight * evidence.values, evidence.weight * season, evidence.trusted.astype(np.float32)
    before, after = sides(seen, reaches[-1:])[0]
    valid = np.minimum(before, after + seen) >= rhythm.lasting / 2
    if not valid.any():
        return Shifts(*np.nonzero(valid), got[valid], got[valid])
    windows = count(valid) / rhythm.lasting
    z, slope = np.zeros_like(got), None
    for reach, (g0, g1), (d0, d1) in reversed(list(zip(reaches, sides(got, reaches), sides(due, reaches), strict=True))):
        g1, d1 = g1 + got, d1 + due
        # Half an event on either side keeps the ratio finite where nothing happened.
        prior = (d0 + d1 + TINY) / (g0 + g1 + 1) / 2
        g0, g1 = g0 + 0.5, g1 + 0.5
        old, new = g0 / (d0 + prior), g1 / (d1 + prior)
        jump = np.log(new / old)
        if slope is None:
            slope = median(np.where(valid, jump, np.nan)) / reach * np.clip(windows / 8 - 0.5, 0, 1)
            size, level = jump - slope * reach, old
            if P.ms: unit = np.sqrt((1/g0+1/g1) * reach / 2)
        z += (jump - slope * reach) / np.sqrt(1 / g0 + 1 / g1)
    z /= len(reaches) ** 0.7
    wander = np.minimum(MAD_TO_SIGMA * median(np.where(valid, np.abs(z), np.nan)), 1 + windows / 2)
    z /= np.sqrt(np.maximum((windows * wander**2 + P.wk * P.w0) / (windows + P.wk), 1))
    z *= valid
    limit = -special.stdtrit(P.df0 + P.df1 * windows, tail * P.shift)
    row, start = np.nonzero((np.abs(z) > limit) & (np.abs(size) > P.minshift))
    if P.ms:
        k = np.abs(size[row, start]) > P.ms * unit[row, start]; row, start = row[k], start[k]
    return _placed(Shifts(row, start, size[row, start], z[row, start]), level, adjusted, rhythm.lasting)


def _placed(found: Shifts, level: Block, adjusted: Block, reach: int) -> Shifts:
    """Keep the strongest of each cluster of candidates, and move it to where the values cross halfway."""
    opens = np.ones(len(found.row), bool)
    opens[1:] = (np.diff(found.row) != 0) | (np.diff(found.start) > reach // 2) | (np.diff(found.score > 0) != 0)
    peaks = np.zeros_like(opens)
    peaks[np.lexsort((-np.abs(found.score), np.cumsum(opens)))[opens]] = True
    found = found[peaks]
    columns = np.clip(found.start[:, None] + np.arange(-reach // 2, reach // 2 + 1), 0, level.shape[1] - 1)
    progress = (adjusted[found.row[:, None], columns] - np.log(level[found.row, found.start, None])) / found.size[:, None]
    votes = np.clip(np.nan_to_num(progress - 0.5), -0.5, 0.5)
    # A gap must not be the start, so of equally good places take the last.
    best = (np.cumsum(votes, axis=1) - votes + np.where(np.isnan(progress), np.inf, 0)).argmin(axis=1)
    start = columns[np.arange(len(best)), best]
    order = np.lexsort((start, found.row))
    found = Shifts(found.row, start, found.size, found.score)[order]
    return found[(np.diff(found.row, prepend=-1) != 0) | (np.diff(found.start, prepend=-1) != 0)]


def split_passing(shifts: Shifts, shape: tuple[int, ...], rhythm: Rhythm) -> tuple[Shifts, Block]:
    """Take out the shifts that are soon undone. Gives the rest, and the sign of the dip or bump at each point."""
    soon = (np.diff(shifts.row) == 0) & (np.diff(shifts.start) <= P.soon * rhythm.lasting)
    undone = soon & (shifts.size[1:] * shifts.size[:-1] < 0)
    undone[1:] &= ~undone[:-1]
    first = np.flatnonzero(undone)
    stretch, place = cells(shifts.row[first], shifts.start[first], shifts.start[first + 1] - 1)
    passing = np.zeros(shape, np.float32)
    passing[place] = np.sign(shifts.size[first])[stretch]
    return shifts[~np.isin(np.arange(len(shifts.row)), [first, first + 1])], passing
