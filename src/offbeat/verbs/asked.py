"""The periods that `explain` is asked about, and those that it is to hold them against."""

from calendar import monthrange
from datetime import date
from numbers import Integral
from typing import Any

import numpy as np

from offbeat.data.clock import DAY
from offbeat.data.dataset import Dataset
from offbeat.data.events import span
from offbeat.data.groups import Integers
from offbeat.data.timeline import Timeline
from offbeat.errors import InputError
from offbeat.spans import moment

YEAR = 52 * 7 * DAY


def window_of(dataset: Dataset, start: Any, end: Any) -> tuple[int, int]:
    """The ticks from `start` to just past `end`."""
    if start is None:
        raise InputError("Say which period to explain with `start=`, and `end=` if it is longer than a day.")
    window = span(
        dataset.clock, _moment(dataset, "start", start), _moment(dataset, "end", start if end is None else end)
    )
    if window[1] <= window[0]:
        raise InputError(f"The period ends ({end}) before it starts ({start}). Swap `start=` and `end=`.")
    return window


def _moment(dataset: Dataset, name: str, given: Any) -> Any:
    try:
        if not dataset.clock.is_dated:
            return given if isinstance(given, Integral) else int(str(given))
        if isinstance(given, date):
            return given
        # A month, or a pandas period, stands for its last day as the end, and otherwise for its first.
        if hasattr(given, "start_time"):
            return (given.end_time if name == "end" else given.start_time).floor("us")
        if len(text := str(given)) == len("2025-03"):
            first = date.fromisoformat(f"{text}-01")
            return first.replace(day=monthrange(first.year, first.month)[1]) if name == "end" else first
        return moment(name, text)
    except ValueError:
        wanted = (
            "a date such as 2025-03-14" if dataset.clock.is_dated else "a period's number, as the data has no dates"
        )
        raise InputError(
            f"`{name}=` takes {'previous, year or ' * (name == 'against')}{wanted}, not {given!r}."
        ) from None


def cells_of(dataset: Dataset, timeline: Timeline, window: tuple[int, int]) -> Integers:
    """The periods that overlap a window, which has to lie within the data."""
    (first, stop), (starts, stops) = window, (edges[0, : timeline.lengths[0]] for edges in timeline.bounds())
    cells = np.flatnonzero((stops > first) & (starts < stop))
    # A whole day was asked for, but today's hours may not all be in yet.
    day = DAY if dataset.clock.is_dated else 1
    if not len(cells) or first < starts[0] or stop - day >= stops[-1]:
        asked = dataset.clock.span_text(first, max(first, (stop - 1) // day * day))
        raise InputError(
            f"The period {asked} is not within {_extent(dataset, starts)}: choose another with `start=` and `end=`."
        )
    return cells


def lag_of(dataset: Dataset, timeline: Timeline, cells: Integers, against: Any) -> int:
    """How many periods before `cells` those of `against` lie."""
    starts, stops = (edges[0, : timeline.lengths[0]] for edges in timeline.bounds())
    word = against.strip().lower() if isinstance(against, str) else None
    if word == "previous":
        first = cells[0] - len(cells)
    else:
        if word == "year" and not dataset.clock.is_dated:
            raise InputError("`against='year'` needs dates, and the data has none. Name the date column with `time=`.")
        begins = None if word == "year" else _moment(dataset, "against", against)
        tick = starts[cells[0]] - YEAR if begins is None else span(dataset.clock, begins, begins)[0]
        first = np.searchsorted(stops, tick, "right") if tick >= starts[0] else -1
    if first < 0 or first + len(cells) > len(starts):
        raise InputError(
            f"The period to compare with is not within {_extent(dataset, starts)}: choose another with `against=`."
        )
    if abs(cells[0] - first) < len(cells):
        raise InputError("The period to compare with overlaps the one to explain: choose another with `against=`.")
    return int(cells[0] - first)


def _extent(dataset: Dataset, starts: Integers) -> str:
    return f"the data, which runs from {dataset.clock.text(starts[0])} to {dataset.clock.text(starts[-1])}"
