"""Times that lie far from all the others, such as the 1970 that stands in for an empty date."""

from datetime import date

import numpy as np

from offbeat.data.clock import DAY
from offbeat.data.dataset import Dataset
from offbeat.data.frames import spread_rows

_STRAY_SHARE = 0.05
"""At either end, at most this share of the distinct times can be strays, or two of them."""
_FEWEST_STEPS = 50
"""A stray is more than this many usual steps away, and farther than the other times reach."""
_LATE = 10
"""Data may resume after a long pause. So a late time that is not in the future must be this many times as far."""
_GLANCE, _FEWEST_TIMES, _MOST_NAMED = 500, 8, 3


def without_strays(table: Dataset) -> Dataset:
    if table.time is None:
        return table
    clock = table.clock
    seen = np.unique(clock.instants[spread_rows(table.frame.height, _GLANCE)]).astype(float)
    low, high = seen[[len(seen) // 4, -1 - len(seen) // 4]]
    if max(low - clock.instants.min(), clock.instants.max() - high) < 1.5 * (high - low):
        return table
    ticks = clock.ticks(slice(None))
    times = np.unique(ticks)
    if len(times) < _FEWEST_TIMES:
        return table
    edge, gaps = max(2, int(_STRAY_SHARE * len(times))), np.diff(times.astype(float))
    far = max(gaps[edge:-edge].sum() / (1 - 2 * _STRAY_SHARE), _FEWEST_STEPS * np.median(gaps))
    is_ahead = clock.is_dated & (times[1:] > clock.tick_of(date.today()) + 2 * DAY)
    early = np.flatnonzero(gaps[:edge] > far)
    late = np.flatnonzero((gaps > np.where(is_ahead, far, _LATE * far))[-edge:]) + len(gaps) - edge
    first, last = times[early.max(initial=-1) + 1], times[late.min(initial=len(gaps))]
    strays = times[(times < first) | (times > last)]
    if not len(strays):
        return table
    named = ", ".join(map(clock.text, strays[:_MOST_NAMED])) + " and others" * (len(strays) > _MOST_NAMED)
    note = f"Rows whose {table.time!r} lies far from all the others were left out: {named}."
    return table.part(np.flatnonzero((ticks >= first) & (ticks <= last))).noting(note)
