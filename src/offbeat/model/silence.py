"""Runs of zeros that are outages however long they last, and even if no single zero would be unusual."""

import numpy as np
from scipy import special

from offbeat.data.masks import cells, runs
from offbeat.methods.arrays import Flags
from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import Block, lagged, sides

MARGIN = 3
"""Zeros cluster more than chance would have it, so a run must be this many e-folds less likely than a false alarm."""


def find_silences(zero: Flags, usable: Flags, rhythm: Rhythm, tail: Block) -> Flags:
    """The zeros in runs too long for chance, given how often the series was zero just before."""
    silent, counted, alive = np.zeros_like(zero), zero & usable, usable & ~zero
    if not counted.any():
        return silent
    row, start, end = runs(~alive)
    stretch, place = cells(row, start, end)
    lively, seen = (sides(x.astype(np.float32), [2 * rhythm.reach])[0][0][row, start] for x in (alive, usable))
    # The beta-binomial chance of so many zeros, which allows for the share of zeros being an estimate.
    chance, before, zeros = lively / (seen + 1), seen - lively + 1, np.bincount(stretch, counted[place])
    surprise = special.betaln(lively, before) - special.betaln(lively, before + zeros)
    # Zeros that were there a cycle earlier, such as a weekend's hours, are no surprise however many they are.
    opening = counted[place] & (place[1] < start[stretch] + rhythm.longest)
    was_alive = lagged(alive.astype(np.float32), rhythm.longest)[place] > 0
    new = np.bincount(stretch, opening & was_alive) > np.bincount(stretch, opening) * chance / 2
    silent[place] = (new & (surprise > MARGIN - np.log(tail[row, 0])))[stretch] & zero[place]
    return silent
