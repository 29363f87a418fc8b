"""What the length of a step implies: the cycles to look for, and how long a change must last to be a new level."""

import math
from dataclasses import dataclass

import numpy as np

from offbeat.methods.arrays import Integers

DAY = 86_400
WEEK = 7 * DAY
YEAR = 31_556_952
ROOM = 4.1
"""A row must be this many times as long as a new level takes. Four weeks of days, or two years of months, are not."""


@dataclass(frozen=True)
class Rhythm:
    """The time scales of a grid, in steps."""

    cycles: dict[str, int]
    """Short patterns by name, shortest first. Each row uses those that it has seen twice and that help."""
    year: float | None
    """The length of a yearly pattern that is too long to be one of the cycles."""
    lasting: int
    """A departure of more steps than this is a new level; a shorter one is a spike or a drop."""
    per_year: float
    """The steps that share one year's budget of false alarms."""

    @property
    def longest(self) -> int:
        """The longest cycle, or 1."""
        return max(self.cycles.values(), default=1)

    @property
    def reach(self) -> int:
        """How far to either side the local level looks: a power of two, up to twice `lasting`."""
        return 1 << self.lasting.bit_length()

    def lasting_within(self, lengths: Integers) -> Integers:
        """`lasting` for rows of these lengths: halved until they have `ROOM`, but not below 8 days or 4 weeks."""
        halvings = np.ceil(np.log2(np.maximum(ROOM * self.lasting / lengths, 1))).astype(np.intp)
        return np.maximum(self.lasting >> halvings, 8 if self.lasting >= 16 else 4)


def rhythm_of(step: float | None, period: int | None) -> Rhythm:
    """The rhythm of a grid with `step` seconds per step. A counter is taken for days without a year."""
    seconds = step or DAY
    lengths = {"daily": DAY / seconds, "weekly": WEEK / seconds, "yearly": YEAR / seconds}
    year = lengths.pop("yearly") if seconds <= 2 * WEEK else None
    cycles = {name: round(n) for name, n in lengths.items() if n > 1.5 and math.isclose(n, round(n), abs_tol=0.01)}
    if period:
        cycles = {"period": period} if period > 1 else {}
    # A generous fortnight of days; half a week of hours or minutes, which outlasts a weekend; six weeks or months.
    lasting = max(16, round(WEEK / 2 / max(seconds, 60))) if seconds <= DAY else 6
    return Rhythm(cycles, year if step and not period else None, lasting, 365 * max(1, DAY / seconds))
