"""Which segments account for a gap between actual and expected.

The finest segments, the leaves, each have an actual and an expected amount, so every segment's figures add up. Of the
segments that differ from the rest of their site by more than their usual noise, the first cause is the one whose change
is largest and most concentrated. Its leaves are set aside, and the search goes on among the others.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from offbeat.data.groups import Integers
from offbeat.data.tree import SegmentTree
from offbeat.methods.arrays import Floats, quietly

MOST_CAUSES = 10
QUESTIONS = 365
"""False alarms are counted over this many questions, as they are over the days of a year."""
BEND = 0.3
"""A segment's weight grows with its move in logarithms up to about this size, and beyond it with the root of that."""
PER_DIMENSION = 0.995
"""Each dimension that a segment is narrowed by leaves it this share of its weight, so the plainer name wins a tie."""
STANDS_OUT = 0.7
"""In logarithms, a cause has moved twice as far as the rest of its site, or further than that by this much."""
LEAST_OF_GAP, LEAST_OF_TOTAL = 0.025, 0.005
"""A cause moves at least these shares of the gap, or of what the first cause moved, and of the expected total."""
LEAST_UNTRIED = 0.25
"""The first of those shares for a segment whose usual noise is not known."""
FROM_NOTHING = 200
"""What comes from nothing counts as having grown this many times."""
USUAL_SCATTER = 0.08
"""With no history to go by, the logarithm of a large segment's share is taken to have this standard deviation."""
FEWEST_LEAVES, LARGEST_LEAVES = 10, 50
"""It takes this many leaves to measure their noise. That of large ones is measured on at most so many."""
MEDIAN_SQUARE = 0.455
"""The median of the square of a standard normal variable."""
FEWEST_RAKED = 20
"""A segment's own forecast counts for half where so many events are expected of it."""


@dataclass(frozen=True)
class Leaves:
    actual: Floats
    expected: Floats
    deviation: Floats
    """For each node, the standard deviation of the logarithm of its share of the total; NaN if that is not known."""
    is_compared: bool = False
    """Whether the expected amounts are those of one other period. The leaves then show how much they usually differ."""


@quietly
def raked(tree: SegmentTree, leaves: Floats, nodes: Floats) -> Floats:
    """Leaves scaled to add up to what is expected of each node, or NaN (Deming and Stephan, 1940).

    Combinations go first and single values last, so that those are met most closely.
    """
    leaves = leaves.copy()
    firsts = np.searchsorted(tree.cuts, range(len(tree.members)))
    for holders in tree.members[np.lexsort((np.bincount(tree.cuts), -tree.depths[firsts]))]:
        sums = np.bincount(holders + 1, leaves, len(nodes) + 1)[1:]
        trust = np.where(tree.cuts > 0, np.abs(sums) / (np.abs(sums) + FEWEST_RAKED), 1)
        factors = np.where(
            np.isfinite(nodes / sums) & ((nodes / sums >= 0) | (tree.cuts == 0)), 1 + trust * (nodes / sums - 1), 1
        )
        leaves *= np.append(factors, 1)[holders]
    return leaves


@quietly
def find_causes(tree: SegmentTree, leaves: Leaves, false_alarms: Floats) -> tuple[Integers, Integers]:
    """The nodes that are causes, and each leaf's place among them or -1. Each node has its `false_alarms`."""
    limits = -special.ndtri(np.minimum(false_alarms / QUESTIONS, 1) / 2)
    everything, sites = np.arange(len(leaves.actual)), tree.sites
    # Amounts of both signs, such as profits, have no ratios. They are moved up until they have.
    lift = 2 * np.maximum(-np.minimum(leaves.actual, leaves.expected), 0)
    own = np.array([leaves.actual + lift, leaves.expected + lift])
    actual, expected = left = np.array([tree.sums(amounts, everything)[:, 0] for amounts in own])
    whole, dispersion = expected.copy(), _dispersion(*own)
    is_part = actual + expected < (1 - 1e-6) * (actual + expected)[sites]
    largest = np.abs(actual - expected)[: tree.totals]
    variance = (
        np.where(
            np.isnan(leaves.deviation),
            _scatter(*own) if leaves.is_compared else USUAL_SCATTER,
            leaves.deviation / np.maximum(1 - whole / whole[sites], 1 / 10),
        )
        ** 2
    )
    causes, owner = np.empty(0, int), np.full(len(everything), -1)
    for _ in range(MOST_CAUSES):
        actual, expected = left.clip(0)
        rest = actual[sites] - actual, expected[sites] - expected
        own_move, rest_move = _move(actual, expected), np.where(rest[1] > whole[sites] / 1000, _move(*rest), 0)
        common = np.maximum(expected * np.exp(rest_move), actual / FROM_NOTHING)
        # Square roots make counting noise even, and logarithms the rest. Each must find the move beyond its limit.
        counting = 4 * (np.sqrt(actual) - np.sqrt(common)) ** 2 / dispersion
        score = 1 / np.sqrt(
            1 / counting * (np.isnan(leaves.deviation) | (expected < whole)) + variance / (own_move - rest_move) ** 2
        )
        is_cause = (
            (score > limits)
            & (np.abs(actual - expected) > np.maximum(LEAST_OF_GAP * largest[sites], LEAST_OF_TOTAL * whole[sites]))
            & is_part
        )
        is_cause &= (
            np.abs(actual - expected)
            > (np.isnan(leaves.deviation) & (not leaves.is_compared)) * LEAST_UNTRIED * largest[sites]
        )
        is_cause &= np.abs(own_move) - np.abs(rest_move) > np.minimum(np.abs(rest_move), STANDS_OUT) * (
            own_move * rest_move > 0
        )
        weights = np.abs((actual - expected) * own_move) / np.sqrt(BEND + np.abs(own_move)) * PER_DIMENSION**tree.depths
        best = _best_of_each_site(np.flatnonzero(is_cause), weights, sites)
        if not len(best):
            break
        place = np.full(len(sites) + 1, -1)
        place[best] = len(causes) + np.arange(len(best))
        claims = place[tree.members[np.unique(tree.cuts[best])]].max(axis=0)
        claimed = np.flatnonzero((claims >= 0) & (owner < 0))
        owner[claimed], causes = claims[claimed], np.append(causes, best)
        largest[sites[best]] = np.maximum(largest[sites[best]], np.abs(actual - expected)[best])
        left = left - [tree.sums(amounts[claimed], claimed)[:, 0] for amounts in own]
    return causes, owner


def _move(actual: Floats, expected: Floats) -> Floats:
    return np.nan_to_num(np.log(np.clip(actual / expected, 1 / FROM_NOTHING, FROM_NOTHING)))


def _scatter(actual: Floats, expected: Floats) -> float:
    """The standard deviation of the largest leaves' moves, from their median distance to the median."""
    moves = _move(actual, expected)[np.argsort(-expected)[:LARGEST_LEAVES]]
    scatter = np.median(np.abs(moves - np.median(moves))) / np.sqrt(MEDIAN_SQUARE)
    return max(scatter, USUAL_SCATTER) if len(moves) >= FEWEST_LEAVES else USUAL_SCATTER


def _dispersion(actual: Floats, expected: Floats) -> float:
    """How many times Poisson's variance the smaller leaves show. Whole numbers are taken to have at least that."""
    common = expected * actual.sum() / expected.sum()
    smaller = (common > 0) & (common <= np.median(common[common > 0] if (common > 0).any() else 0))
    least = float((actual % 1 == 0).all())
    return max(
        np.median((actual - common)[smaller] ** 2 / common[smaller]) / MEDIAN_SQUARE
        if smaller.sum() >= FEWEST_LEAVES
        else 0,
        least,
        1e-12,
    )


def _best_of_each_site(nodes: Integers, weights: Floats, sites: Integers) -> Integers:
    ranked = nodes[np.argsort(-weights[nodes], stable=True)]
    return ranked[np.unique(sites[ranked], return_index=True)[1]]
