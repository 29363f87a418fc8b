"""What the length of a step implies: the cycles to look for, and how long a change must last to be a new level."""

from dataclasses import dataclass

DAY = 86_400
WEEK = 7 * DAY
YEAR = 31_556_952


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


def rhythm_of(step: float | None, period: int | None) -> Rhythm:
    """The rhythm of a grid with `step` seconds per step, or of a counter. `period` replaces the calendar's cycles."""
    seconds = step or DAY
    lengths = {"daily": DAY / seconds, "weekly": WEEK / seconds, "yearly": YEAR / seconds}
    year = lengths["yearly"] if step and lengths["yearly"] > 13 else None
    if year or not step:
        del lengths["yearly"]
    cycles = {name: round(n) for name, n in lengths.items() if n > 1.5 and abs(n - round(n)) < 0.01 * min(n, 5)}
    if period:
        cycles, year = ({"period": period} if period > 1 else {}), None
    # Two weeks of days; half a week of hours or minutes, which outlasts a weekend; six weeks or months.
    lasting = max(14, round(WEEK / seconds / 2)) if seconds <= DAY else 6
    return Rhythm(cycles, year, lasting, max(365, 365 * DAY / seconds))
