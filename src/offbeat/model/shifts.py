"""Lasting changes of level."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import special

from offbeat.data.masks import cells, extent
from offbeat.methods.arrays import Flags, Integers
from offbeat.methods.quantiles import MAD_TO_SIGMA
from offbeat.model.neighbours import Evidence
from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import TINY, Block, count, median, sides

BUDGET = 0.25
"""The chance of a false shift at one step, relative to that of a false spike or drop."""
SMALLEST = 0.005, 0.1
"""A shift must be twice the noise of one step, within these bounds, however certain a smaller one is."""
USUAL_WANDER, USUAL_WINDOWS = 2, 12
"""The variance believed of the statistic in a row without shifts, and the windows of data that this is worth."""


@dataclass(frozen=True)
class Shifts:
    """One entry per shift, in order of row and start."""

    row: Integers
    start: Integers
    size: Block
    """The logarithm of new level over old."""
    score: Block
    recovery: Flags
    """Whether it only brings back the level from before the previous one. It ends that one, but is no incident."""

    def __getitem__(self, which: Flags | Integers) -> "Shifts":
        return Shifts(**{name: entries[which] for name, entries in vars(self).items()})

    def ends(self, last: Integers) -> Integers:
        """The step before the next shift of the same row, or else that row's entry in `last`."""
        return np.where(np.diff(self.row, append=-1) == 0, np.roll(self.start, -1) - 1, last[self.row])

    def levels(self, like: Block) -> Block:
        """The logarithm of each point's level, relative to that before its row's first shift."""
        jumps, shifted = np.zeros_like(like), np.unique(self.row)
        jumps[self.row, self.start] = self.size
        jumps[shifted] = np.cumsum(jumps[shifted], axis=1)
        return jumps

    def near(self, block: Block, reach: int) -> Block:
        """For each shift, the `reach` values before its start and as many from it on; zero beyond the block."""
        columns = self.start[:, None] + np.arange(-reach, reach)
        inside = np.clip(columns, 0, block.shape[1] - 1)
        return np.where(inside == columns, block[self.row[:, None], inside], 0)


def find_shifts(evidence: Evidence, usable: Flags, season: Block, rhythm: Rhythm, noise: Block, tail: Block) -> Shifts:
    """Find the steps from which the level differs from that before, by more than the row usually wanders."""
    got, due = evidence.weight * evidence.values, evidence.weight * season
    seen = evidence.trusted.astype(np.float32)
    before, after = sides(seen, [rhythm.reach])[0]
    valid = np.minimum(before, after + seen) >= rhythm.lasting / 2
    windows = count(valid) / rhythm.lasting

    # Narrow windows show that a change is sudden and wide ones that it lasts, so their scores are added.
    reaches = [rhythm.reach >> halvings for halvings in range(4)]
    score = np.zeros_like(got)
    for reach, (g0, g1), (d0, d1) in zip(reaches, sides(got, reaches), sides(due, reaches), strict=True):
        old, new, error = _compare(g0, g1 + got, d0, d1 + due)
        jump = np.log(new / old)
        if reach == rhythm.reach:
            slope = median(np.where(valid, jump, np.nan)) / reach * np.clip(windows / 8 - 0.5, 0, 1)
        if reach == rhythm.reach // 4:
            nearby = old, new
        score += (jump - slope * reach) / error
    score /= 2.64  # About the standard deviation of the sum, were the noise independent.
    wander = np.minimum(MAD_TO_SIGMA * median(np.where(valid, np.abs(score), np.nan)), 1 + windows / 2)
    score *= valid / np.sqrt((windows * wander**2 + USUAL_WINDOWS * USUAL_WANDER) / (windows + USUAL_WINDOWS))
    limit = -special.stdtrit(np.minimum(4 + 6 * windows, 100), tail * BUDGET)

    row, start = np.nonzero(np.abs(score) > limit)
    found = Shifts(row, start, score[row, start], score[row, start], np.zeros(len(row), bool))
    found = _strongest(found, rhythm.lasting // 2)
    old, new = (level[found.row, found.start, None] for level in nearby)
    ratios = np.where(usable, evidence.values / season, np.nan)
    found = replace(found, start=_crossing(found, ratios, old, new, rhythm.lasting // 2))
    found = found[_abruptness(found, got, due, rhythm.reach) > np.maximum(0.9 * limit[found.row, 0], 2)]
    found = found[np.unique(found.row * got.shape[1] + found.start, return_index=True)[1]]
    (size, _), (at_once, error) = (_size(found, got, due, slope, reach) for reach in (rhythm.lasting, reaches[-1]))
    sign = np.sign(found.score)
    # The steep part of an S-curve outruns a line too, but only a step makes most of its change at once.
    sudden = sign * at_once + 2 * error > 0.6 * sign * size
    size = np.clip(size, at_once - 3 * error, at_once + 3 * error)
    return replace(found, size=size)[sudden & (sign * size > np.clip(2 * noise[found.row, 0], *SMALLEST))]


def _compare(g0: Block, g1: Block, d0: Block, d1: Block) -> tuple[Block, Block, Block]:
    """Two levels, from what was got and what was due, and the standard error of the logarithm of their ratio."""
    # Half an event on either side keeps the ratio finite where nothing happened.
    half = (d0 + d1 + TINY) / (g0 + g1 + 1) / 2
    g0, g1 = g0 + 0.5, g1 + 0.5
    return g0 / (d0 + half), g1 / (d1 + half), np.sqrt(1 / g0 + 1 / g1)


def _strongest(found: Shifts, gap: int) -> Shifts:
    """The strongest of each cluster of candidates in one direction."""
    opens = np.ones(len(found.row), bool)
    opens[1:] = (np.diff(found.row) != 0) | (np.diff(found.start) > gap) | np.diff(found.score > 0)
    return found[np.lexsort((-np.abs(found.score), np.cumsum(opens)))[opens]]


def _crossing(found: Shifts, ratios: Block, old: Block, new: Block, reach: int) -> Integers:
    """The observed step near each start that best parts values like the `old` level from values like the `new`."""
    progress = np.log(found.near(ratios, reach) / old) / np.log(new / old)
    votes = np.clip(np.nan_to_num(progress - 0.5), -0.5, 0.5)
    best = np.where(np.isnan(progress), np.inf, np.cumsum(votes, axis=1) - votes).argmin(axis=1)
    return np.clip(found.start - reach + best, 1, ratios.shape[1] - 1)


def _abruptness(found: Shifts, got: Block, due: Block, reach: int) -> Block:
    """The score of each step once a smooth curve through the values, or their logarithms, has explained what it can."""
    got, due = found.near(got, reach).astype(float), found.near(due, reach).astype(float)
    level = (got.sum(axis=1, keepdims=True) + TINY) / (due.sum(axis=1, keepdims=True) + TINY)
    weight, offsets = due * level, np.arange(-reach, reach) * np.ones_like(due)

    def without(x: Block, other: Block) -> Block:
        return x - other * ((weight * x * other).sum(axis=1) / ((weight * other**2).sum(axis=1) + TINY))[:, None]

    flat = np.ones_like(due)
    line = without(offsets, flat)
    # Young growth soon slows down, so the curve may bend where the window reaches back beyond the row's start.
    bow = without(without(offsets**2, flat), line) * ~due[:, : reach // 4].any(axis=1, keepdims=True)
    freedom, scores = np.maximum((due > 0).sum(axis=1) - 3, 1), []
    for curve in ((flat, line), (flat, line, bow)):
        step = reduce(without, curve, flat * (offsets >= 0))
        for values in (got / (weight + TINY), np.log((got + 0.5) / (weight + 0.5))):
            misfit = (weight * reduce(without, (*curve, step), values) ** 2).sum(axis=1) / freedom
            variance = (weight * step**2).sum(axis=1) * np.maximum(misfit / 2, 1)
            scores.append(np.sign(found.score) * (weight * step * values).sum(axis=1) / np.sqrt(variance + TINY))
    return np.min(scores, axis=0)


def _size(found: Shifts, got: Block, due: Block, slope: Block, reach: int) -> tuple[Block, Block]:
    """The logarithm of each step and its standard error, from the points near it that lie between its neighbours."""
    position = found.row * (got.shape[1] + 2 * reach) + found.start
    back, ahead = np.diff(position, prepend=-reach)[:, None], np.diff(position, append=np.inf)[:, None]
    offsets = np.arange(-reach, reach)
    halves = (offsets < 0) & (offsets >= -back), (offsets >= 0) & (offsets < ahead)
    old, new, error = _compare(*((found.near(x, reach) * half).sum(axis=1) for x in (got, due) for half in halves))
    return np.log(new / old) - slope[found.row, 0] * reach, error


def sort_out(
    found: Shifts, usable: Flags, young: Flags, fresh: Integers, rhythm: Rhythm
) -> tuple[Shifts, Shifts, Block]:
    """The shifts to model, those of them to report, and the sign of a passing dip or bump at each point.

    A shift that is soon undone makes one dip or bump with its undoing, and one in a row's last `fresh` steps is a dip
    or bump that still goes on. But in `young` rows, which have not yet shown their longest cycle twice, a brief level
    may be a weekend, so the baseline follows it without a word.
    """
    first, last = (column[:, 0] for column in extent(usable))
    ends = found.ends(last)
    undone = _undone(found, np.where(young[found.row, 0], 0, rhythm.lasting + 3), 1 / 2)
    brief = undone | np.roll(undone, 1)
    age = last[found.row] + 1 - found.start
    unsettled = ~brief & (ends == last[found.row]) & ~young[found.row, 0]
    unsettled &= age < np.minimum(fresh[found.row, 0], found.start - first[found.row])
    opening = found[undone | unsettled]
    stretch, place = cells(opening.row, opening.start, ends[undone | unsettled])
    passing = np.zeros(usable.shape, np.float32)
    passing[place] = np.sign(opening.size)[stretch]
    kept = found[~brief & ~unsettled]

    previous = np.where(np.diff(kept.row, prepend=-1) == 0, np.roll(kept.start, 1), first[kept.row])
    brief = np.minimum(kept.start - previous, kept.ends(last) + 1 - kept.start) < rhythm.longest / 3
    reported = kept[~(brief & young[kept.row, 0])]
    return kept, replace(reported, recovery=np.roll(_undone(reported, 4 * rhythm.lasting, 1 / 4), 1)), passing


def _undone(found: Shifts, within: Integers | int, left: float) -> Flags:
    """The shifts of which the next one, `within` so many steps, leaves less than the share `left`."""
    soon = (np.diff(found.row, append=-1) == 0) & (np.roll(found.start, -1) - found.start <= within)
    undone = soon & (np.abs(np.roll(found.size, -1) + found.size) < left * np.abs(found.size))
    return undone & ~np.roll(undone, 1)
