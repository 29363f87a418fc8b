"""Data that is usually there, and is not."""

import numpy as np

from offbeat.data.masks import cells, runs
from offbeat.methods.arrays import Flags, Integers

ESTABLISHED = 10
"""A series with fewer values has not shown how often it sends them, and is not missed."""
CLOSED_SHARE = 0.5
"""A weekday, or an hour of the week, that has no value this often is not expected to have one."""
RARE_SHARE, MOST_A_YEAR = 0.02, 8
"""A gap is reported if others like it start in at most this share of the periods, and this many times a year."""


def find_missing(absent: Flags, present: Flags, cycle: int, per_year: float) -> tuple[Integers, Integers, Integers]:
    """The row, start and end of each gap that its series is not in the habit of having.

    Phases of the `cycle` that are usually empty, such as weekends, neither count towards a gap nor end one.
    """
    absent = absent & np.logical_or.accumulate(present, axis=1) if absent.any() else absent
    lines = np.flatnonzero(absent.any(axis=1) & (present.sum(axis=1) >= ESTABLISHED))
    absent, present = absent[lines], present[lines]
    # A gap that still goes on says nothing about habits.
    settled = absent & np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1]
    lacking, having = (_same_phase(mask, cycle) for mask in (settled, present))
    due = absent & ((lacking < CLOSED_SHARE * (lacking + having)) | (lacking + having < 2) & (having > 0))
    row, start, end = runs(~present)
    gap, place = cells(row, start, end)
    gap, column = gap[due[place]], place[1][due[place]]
    gaps, first, length = np.unique(gap, return_index=True, return_counts=True)
    row, start, end = row[gaps], column[first], column[first + length - 1]

    # Others like it are the gaps of the same series that are at least half as long.
    width = present.shape[1] + 1
    ordered = np.sort(row * width + length)
    alike = np.searchsorted(ordered, (row + 1) * width) - np.searchsorted(ordered, row * width + (length + 1) // 2) - 1
    periods = present.sum(axis=1)[row]
    is_rare = alike <= np.minimum(RARE_SHARE * periods, MOST_A_YEAR * np.maximum(periods / per_year, 1))
    return lines[row[is_rare]], start[is_rare], end[is_rare]


def _same_phase(mask: Flags, cycle: int) -> Integers:
    """For each cell, how many of its row's cells at the same phase of the cycle are true."""
    rows, width = mask.shape
    folded = np.pad(mask, ((0, 0), (0, -width % cycle))).reshape(rows, -(-width // cycle), cycle)
    return folded.sum(axis=1)[:, np.arange(width) % cycle]
