"""What every method gives, and the two ways to reach it: from a band, or from the values that a test removed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from offbeat.methods.arrays import EPSILON, Flags, Floats, Integers, lazy, pick
from offbeat.methods.sample import Sample

FEWEST = 3
TOO_SHORT = f"there are fewer than {FEWEST} values, too few to test"
CONSTANT = "all values are equal, so there is nothing to test"
INFINITE = "infinite values are flagged and left out of the estimates"
REST_EQUAL = "the other values are all equal, so the test cannot judge the size of the gap"


class Steps(NamedTuple):
    """Every step of a formal test, one entry each. A row's steps come in the order taken."""

    row: Integers
    position: Integers
    n: Integers
    statistic: Floats
    critical: Floats
    p_value: Floats
    u: Floats
    """The share of the sum of squares that is left without the value. NaN for Dixon's test."""


@dataclass
class Verdict:
    flagged: Flags
    lower: Floats
    """With `upper`, the band: shape (series, 1), or the block's for Hampel. NaN where a row was not judged."""
    upper: Floats
    doubts: dict[str, Flags]
    """Fragments of sentences, each with the rows that it concerns. Those that concern no row are left out."""
    find_scores: Callable[[], Floats]
    find_steps: Callable[[], Steps] | None = None
    estimates: dict[str, Floats] = field(default_factory=dict)
    """What each row's band was built from, by its usual name."""

    @lazy
    def scores(self) -> Floats:
        """Signed, so that negative is low. NaN for a missing value."""
        return self.find_scores()

    @lazy
    def steps(self) -> Steps | None:
        return self.find_steps() if self.find_steps else None


def doubts_about(sample: Sample, own: dict[str, Flags]) -> dict[str, Flags]:
    """The doubts that all methods share, then a method's own about the rows that could be tested."""
    enough = sample.n >= FEWEST
    doubts = {TOO_SHORT: ~enough, CONSTANT: enough & sample.constant, INFINITE: enough & sample.infinite}
    doubts |= {text: rows & testable(sample) for text, rows in own.items()}
    return {text: rows for text, rows in doubts.items() if np.count_nonzero(rows)}


def testable(sample: Sample) -> Flags:
    return (sample.n >= FEWEST) & ~sample.constant


def outside(sample: Sample, lower: Floats, upper: Floats) -> tuple[Flags, Floats, Floats]:
    """Flag what lies outside a band, and give the band back.

    A limit that should be 0.9 may come out as 0.8999999999999999. Where only rounding puts a value outside, the limit
    moves onto that value, so that flags and band agree exactly.
    """
    values, short = sample.values, sample.n[:, None] < FEWEST
    lower, upper = np.where(short, np.nan, lower), np.where(short, np.nan, upper)
    slack = _rounding(np.maximum(-lower, upper), upper - lower)
    flagged = _beyond(values, lower, upper)
    count = np.count_nonzero(flagged)
    # With many flags, a second pass rules out rounding faster than a look at each one.
    if count > values.size // 40 and count == np.count_nonzero(_beyond(values, lower - slack, upper + slack)):
        return flagged, lower, upper
    cells = np.flatnonzero(flagged)
    limits, found = cells if lower.size == values.size else cells // values.shape[1], values.take(cells)
    close = ~_beyond(found, (lower - slack).take(limits), (upper + slack).take(limits))
    if np.count_nonzero(close):
        flagged.put(cells[close], False)
        np.minimum.at(lower.reshape(-1), limits[close], found[close])
        np.maximum.at(upper.reshape(-1), limits[close], found[close])
    return flagged, lower, upper


def _beyond(values: Floats, lower: Floats, upper: Floats) -> Flags:
    return (values < lower) | (values > upper)


def _rounding(level: Floats, spread: Floats | float) -> Floats:
    """How far apart rounding may put two equal results at this level. Never a visible part of the spread."""
    return np.fmin(8 * EPSILON * np.minimum(level, 1e308), 1e-3 * spread)


def z_rounding(sample: Sample) -> Floats:
    """Two z-scores closer than this are a tie. Updating a mean step by step loses up to three more digits."""
    return _rounding(np.abs(sample.mean / sample.sd) + 1e3, 1.0)


def removed(
    sample: Sample, rows: Integers, positions: Integers, high: Flags, lower: Floats, upper: Floats
) -> tuple[Flags, Floats, Floats]:
    """Flag the values that a test removed from the low or `high` end, and fit its band between them and the rest.

    A test judges one value at a time, so its critical limits alone can leave another value on the wrong side.
    """
    series, ordered = len(sample.values), sample.ordered
    lows, highs = np.bincount(rows[~high], minlength=series), np.bincount(rows[high], minlength=series)
    top = sample.n - 1 - highs
    lower = np.where(lows > 0, np.maximum(lower, np.nextafter(pick(ordered, lows - 1), np.inf)), lower)
    upper = np.where(highs > 0, np.minimum(upper, np.nextafter(pick(ordered, top + 1), -np.inf)), upper)
    lower, upper = np.minimum(lower, pick(ordered, lows))[:, None], np.maximum(upper, pick(ordered, top))[:, None]
    flagged = _beyond(sample.values, lower, upper) if sample.infinite.any() else np.zeros(ordered.shape, dtype=bool)
    flagged[rows, positions] = True
    return flagged, lower, upper


def in_units(distances: Floats, scale: Floats) -> Floats:
    """Divide by a scale that may be 0: no distance is then still a score of 0."""
    return np.divide(distances, scale, out=distances, where=distances != 0)
