"""Lasting changes of level."""

from dataclasses import dataclass

import numpy as np

from offbeat.model.baseline import Evidence
from offbeat.model.tune import P
from offbeat.model.windows import TINY, Block, Index, Sums, count, lagged, mean, median, spread


@dataclass(frozen=True)
class Shifts:
    """One entry per shift, in order of row and start."""

    row: Index
    start: Index
    size: Block
    """The logarithm of new level over old."""
    score: Block

    def factor(self, shape: tuple[int, ...]) -> Block:
        """The level of each point, relative to that before its row's first shift."""
        jumps = np.zeros(shape)
        np.add.at(jumps, (self.row, self.start), self.size)
        return np.exp(np.clip(np.cumsum(jumps, axis=1), -60, 60))


def find_shifts(evidence: Evidence, season: Block, expected: Block, adjusted: Block, lasting: int, limit: Block) -> Shifts:
    """Compare the level after each step with that before it."""
    reach = round(lasting * P.L)
    trusted = evidence.trusted
    got, due, seen = (Sums(x, reach) for x in (evidence.weight * evidence.values, evidence.weight * season, trusted * 1.0))
    sides = (-reach, 0), (0, reach)
    (g0, g1), (d0, d1), (n0, n1) = ([s.between(*side) for side in sides] for s in (got, due, seen))
    pooled = (g0 + g1 + 1) / (d0 + d1 + TINY)
    valid = (np.minimum(n0, n1) >= reach / 2) & trusted
    jump = np.log((g1 + 0.5) / (d1 + 0.5 / pooled) * (d0 + 0.5 / pooled) / (g0 + 0.5))
    jump -= median(np.where(valid, jump, np.nan)) * np.clip(count(valid) / (4 * reach) - 0.5, 0, 1)
    error = np.sqrt(1 / (g0 + 1) + 1 / (g1 + 1))
    z = jump / error * valid
    wander = spread(np.where(valid, z, np.nan))
    k = count(valid) / reach
    wander = np.sqrt((k * np.minimum(wander, 1 + k / 2)**2 + 4 * 1.5) / (k + 4))
    z /= np.maximum(wander, 1)
    strength = np.abs(z)
    row, start = np.nonzero((strength > limit * P.shift / 4) & (np.abs(jump) > P.minshift))
    around = np.clip(start[:, None] + np.arange(-reach, reach + 1), 0, z.shape[1] - 1)
    peak = strength[row[:, None], around].argmax(axis=1) == reach
    row, start = row[peak], start[peak]
    return Shifts(row, start, jump[row, start], z[row, start])
