"""Predict each point from the trusted points around it, and never from the point itself."""

from dataclasses import dataclass

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.model.windows import TINY, Block, around, count, total


@dataclass(frozen=True)
class Evidence:
    """Values, and how much each is worth."""

    values: Block
    trusted: Flags
    weight: Block
    """Mean over variance, the weight of quasi-likelihood; zero where a point is not trusted."""
    precision: Block
    """One over variance, likewise."""


@dataclass(frozen=True)
class Blend:
    """A correction to multiply a prediction by."""

    factor: Block
    doubt: Block
    """Relative variance to add where a point has fewer trusted neighbours than most."""
    used: Flags
    """The rows in which any neighbours helped."""
    alone: Flags
    """The points that have no trusted neighbour in the last window."""


def blend(evidence: Evidence, base: Block, reaches: list[int], lag: int = 1, allowed: Flags | bool = True) -> Blend:
    """Correct `base` from windows of neighbours `lag` steps apart, widest first, in the `allowed` rows.

    Each window offers a move: from the estimate so far to its own ratio of values to `base`. A row takes the share of
    the move that best predicts its trusted points, so a steady row ends up with wide windows and a restless one with
    narrow ones.
    """
    trusted = evidence.trusted
    factor, doubt, used = np.ones_like(base), np.zeros_like(base), np.zeros((len(base), 1), bool)
    pull = evidence.precision * base
    mass, target = pull * base, pull * evidence.values
    size, information = np.maximum(count(trusted), 1), total(mass, trusted) + TINY
    windows = (around(evidence.weight * x, reaches, lag) for x in (evidence.values, base))
    lopsided = np.ones_like(size)
    for got, due in zip(*windows, strict=True):
        usual = total(due, trusted) / size + TINY
        cover = np.clip(due / usual, 0, 1)
        move = (got - factor * due) / (due + TINY)
        tried = move * cover
        weighted = mass * tried
        agreement, spread = total(tried * target - weighted * factor, trusted), total(weighted * move, trusted)
        share = np.clip(agreement / (spread + TINY), 0, 1)
        # A gain of one in the sum of squared scores is what chance alone would give.
        share *= allowed & (share * agreement > 1)
        # A window with holes is noisier, so it moves the estimate less, and what that loses becomes doubt.
        noisy = np.maximum(1 - share, 1 / (1 + usual * spread / information)) + 1e-7
        kept = cover / (cover + noisy * (1 - cover))
        factor += share * kept * move
        doubt += share * agreement / information * (1 - kept) * lopsided
        used |= share > 0
        # A drifting level is further from a mean over one side than from a mean over both.
        lopsided = 3 - 2 * cover
    return Blend(np.clip(factor, 0, np.inf), doubt, used, cover == 0)
