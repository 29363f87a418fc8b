"""A sharper verdict on the newest counts, from series that move together, such as the pages of one folder.

One small page tells little about its own week or its own noise, and nothing about what kind of day this is. Its peers
tell all three, which leaves only its level to be learnt from its own past.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offbeat.data.block import SeriesBlock
from offbeat.data.tree import SegmentTree
from offbeat.methods.arrays import Flags, Floats, quietly

HISTORY, WARM_UP, MEMORY = 63, 7, 8
"""The steps looked back on, those of them that only start the level, and the mean age of a level's evidence."""
FEWEST_PEERS, LEAST_COUNT = 8, 10
"""It takes this many peers with this many events a step to tell their noise from that of counting."""
MOST_MISFIT = 1.5
"""A series whose past errors were larger than its peers', in variance, goes its own way and is judged alone."""


@dataclass(frozen=True)
class Peers:
    """What peers lead one to expect, NaN where they say nothing, and each row's variance relative to its square."""

    expected: Floats
    relative: Floats

    def __getitem__(self, rows: NDArray[np.integer]) -> "Peers":
        return Peers(self.expected[rows], self.relative[rows])


@quietly
def from_peers(counts: Floats, past: Flags, asked: Flags) -> Peers:
    """Forecast the `asked` columns of a family of counts from its `past` ones and from each other."""
    nothing = Peers(np.full(counts.shape, np.nan), np.zeros((len(counts), 1)))
    earlier = np.flatnonzero(past)[-HISTORY:]
    values, known = counts[:, np.concatenate([earlier, np.flatnonzero(asked)])], len(earlier)
    whole = np.isfinite(values).all(axis=1) & (values >= 0).all(axis=1) & (values % 1 == 0).all(axis=1)
    if known < 4 * WARM_UP or not whole.any():
        return nothing
    values = values[whole]
    size = values[:, known - 4 * WARM_UP : known].mean(axis=1, keepdims=True)
    if (size >= LEAST_COUNT).sum() < FEWEST_PEERS:
        return nothing

    common = _common_factor(values, size)
    age = np.arange(values.shape[1]) - np.arange(known)[:, None]
    memory = np.where(age > 0, np.exp(-age / MEMORY), 0)
    expected = np.einsum("ij,jk->ik", values[:, :known], memory) / np.einsum("j,jk->k", common[:known], memory) * common
    due, squares = expected[:, WARM_UP:known], (values - expected)[:, WARM_UP:known] ** 2
    excess = (squares - due).sum(axis=1) / (due**2).sum(axis=1)
    relative = max(float(np.median(excess[size[:, 0] >= LEAST_COUNT])), 0)
    fits = ((squares + 1e-9) / (due + relative * due**2 + 1e-9)).mean(axis=1) < MOST_MISFIT
    nothing.expected[np.ix_(np.flatnonzero(whole)[fits], asked)] = expected[fits, known:]
    return Peers(nothing.expected, nothing.relative + relative)


def _common_factor(values: Floats, size: Floats) -> Floats:
    """How far each step lies above or below the usual for the family, leaving out those that stray from the rest."""
    large = size[:, 0] >= LEAST_COUNT
    common = np.median(values[large] / size[large], axis=0)
    # Past a hundred events, a series' noise is mostly its own, so it is worth no more than a smaller one.
    weight = 1 / (1 + size / 100)
    for _ in range(2):
        due = size * common
        near = (values - due) ** 2 <= 2.5**2 * (due + due**2 / 50)
        common = (weight * values * near).sum(axis=0) / (weight * size * near).sum(axis=0)
    return common


def among_families(counts: Floats, tree: SegmentTree, totals: SeriesBlock) -> Peers:
    """What each value of a dimension is expected to do in the judged periods, given its family."""
    peers = Peers(np.full(counts.shape, np.nan, np.float32), np.zeros((len(counts), 1)))
    for total, known in enumerate(~np.isnan(totals.values)):
        for family in np.unique(tree.families[(tree.sites == total) & (tree.families >= 0)]):
            members = tree.families == family
            found = from_peers(counts[members], totals.learn[total] & known, totals.judge[total] & known)
            peers.expected[members], peers.relative[members] = found.expected, found.relative
    return peers
