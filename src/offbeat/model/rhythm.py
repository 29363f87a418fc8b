"""What the length of a step implies: the cycles to look for, and how long a change must last to be a new level."""

import math
from dataclasses import dataclass

from offbeat.data.clock import DAY, MONTH_SECONDS, SECOND, Step

LASTING_DAYS, LASTING_LONGER_STEPS = 16, 6
"""A change is a new level after a generous fortnight of days, or after six weeks or months."""
ROOM = 4.1
"""A series must be this many times as long as a new level takes. Four weeks of days are not."""
_DAY, _YEAR = DAY // SECOND, 12 * MONTH_SECONDS


@dataclass(frozen=True)
class Rhythm:
    """The time scales of a block, in steps."""

    cycles: dict[str, int]
    """Short patterns by name, shortest first. Each row uses those that it has seen twice and that help."""
    year: float | None
    """The length of a yearly pattern that is too long to be one of the cycles."""
    lasting: int
    """A departure of more steps than this is a new level; a shorter one is a spike or a drop."""
    settling: int
    """`lasting` for a long history. A check goes on reporting a change for this many steps."""
    per_day: float
    """The steps in a day, or 1 if they are longer."""

    @property
    def longest(self) -> int:
        """The longest cycle, or 1."""
        return max(self.cycles.values(), default=1)

    @property
    def per_year(self) -> float:
        """The steps that share one year's budget of false alarms."""
        return 365 * self.per_day


def rhythm_of(step: Step, period: int | None, length: int) -> Rhythm:
    """The rhythm of series of this length. A counter is taken for days without a year."""
    seconds = step.seconds or _DAY
    lengths = {"daily": _DAY / seconds, "weekly": 7 * _DAY / seconds, "yearly": _YEAR / seconds}
    year = lengths.pop("yearly") if seconds <= 14 * _DAY else None
    cycles = {name: round(n) for name, n in lengths.items() if n > 1.5 and math.isclose(n, round(n), abs_tol=0.01)}
    if period:
        cycles = {"period": period}
    # Half a week of hours or minutes outlasts a weekend.
    half_week = round(3.5 * _DAY / max(seconds, 60))
    settling = max(LASTING_DAYS, half_week) if seconds <= _DAY else LASTING_LONGER_STEPS
    halvings = math.ceil(math.log2(max(ROOM * settling / length, 1)))
    lasting = max(settling >> halvings, min(settling, LASTING_DAYS) // 2, 4)
    return Rhythm(cycles, year if step.seconds and not period else None, lasting, settling, max(1, _DAY / seconds))
