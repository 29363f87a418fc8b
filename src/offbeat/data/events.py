"""The user's table of events and a country's holidays, read into a calendar."""

import os
import re
from collections.abc import Sequence
from datetime import date, datetime
from difflib import get_close_matches
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.calendar import Calendar, Event
from offbeat.data.clock import DAY, Clock, weekday
from offbeat.data.dataset import Dataset
from offbeat.data.frames import bare, pick, to_polars
from offbeat.errors import InputError
from offbeat.reading import listing, read_file, type_frame

_NAMES = ("name", "event", "title", "label", "description")
_NAME, _START, _END = (
    re.compile(words, re.IGNORECASE) for words in ("|".join(_NAMES), "start|from|begin", r"end|to\b|until")
)
SATURDAY = 5
MAIN_REGIONS = {"GB": "ENG"}
"""Countries whose national list lacks days that nearly everyone has off, such as Easter Monday, and whose to take."""
_SHAPE = "An events table needs a date (or a start and an end) and a name, as in 'start,end,name'."


def calendar(dataset: Dataset, events: Any, holidays: str | None, dayfirst: bool | None) -> Calendar:
    """The user's events and a country's holidays, in the ticks of the dataset's clock."""
    clock, columns = dataset.clock, ("metric", "source", *dataset.by, *dataset.segments)
    own = [] if events is None else _own_events(clock, events, dayfirst, columns)
    public = [] if holidays is None else _holidays(clock, holidays)
    return Calendar(
        (*own, *public, *_long_weekends(public)), len(own), len(own) + len(public), DAY if clock.is_dated else 1
    )


def _own_events(clock: Clock, events: Any, dayfirst: bool | None, keys: Sequence[str]) -> list[Event]:
    """A column that is named like one of the `keys` limits each event to the series with that label."""
    is_file = isinstance(events, str | os.PathLike)
    if isinstance(events, list | tuple) and all(isinstance(row, list | tuple) and len(row) in (2, 3) for row in events):
        events = {
            "start": [row[0] for row in events],
            "end": [row[-2] for row in events],
            "name": [row[-1] for row in events],
        }
    if isinstance(events, dict) and all(isinstance(name, str) for name in events.values()):
        events = {"date": list(events), "name": list(events.values())}
    try:
        options: dict[str, Any] = {"dayfirst": dayfirst, "labels": (*_NAMES, *keys)}
        reading = read_file(events, **options) if is_file else type_frame(to_polars(events), **options)
    except InputError as error:
        raise InputError(f"The events could not be read. {error}") from error
    frame = reading.table
    # The reader leaves out a row that has numbers and no date. Here that would lose an event.
    if lost := [note for note in reading.notes if "has no date" in note]:
        raise InputError(f"The events could not all be read. {lost[0]} {_SHAPE}")
    if frame.is_empty():
        return []
    spelled = {key.casefold(): key for key in keys}
    # An events table's own "name" is the event's, even if the data has a key of that name too.
    titles = [c.name for c in frame if c.name.lower() in _NAMES]
    title = next((name for name in titles if name.casefold() not in spelled), titles[0] if titles else None)
    limits = {spelled[c.name.casefold()]: bare(c) for c in frame if c.name.casefold() in spelled and c.name != title}
    frame = pick(frame, [name for name in frame.columns if name.casefold() not in spelled or name == title])
    is_time = (lambda dtype: dtype in (pl.Date, pl.Datetime)) if clock.is_dated else (lambda dtype: dtype.is_numeric())
    texts = [c for c in frame if c.name.lower() in _NAMES or c.dtype in (pl.String, pl.Categorical, pl.Enum)]
    when = [c for c in frame if is_time(c.dtype) and c.name.lower() not in _NAMES]
    if begins := [c for c in when if _START.search(c.name)]:
        when = begins[:1] + [c for c in when if _END.search(c.name) and c is not begins[0]]
    if not when or not texts:
        missing = "name" if when else "date" if clock.is_dated else "period number (the data has no dates)"
        raise InputError(f"The events have no {missing} among {listing(frame.columns)}. {_SHAPE}")
    names = next((column for column in texts if _NAME.search(column.name)), texts[0])
    spans = []
    for row, (start, end, name) in enumerate(zip(when[0], when[:2][-1], names, strict=True)):
        if start is None or name is None:
            raise InputError(f"The event on {reading.where(row)} has no {'date' if name else 'name'}. {_SHAPE}")
        first, stop = span(clock, start, start if end is None else end)
        if stop <= first:
            raise InputError(
                f"The event on {reading.where(row)} ends ({end}) before it starts ({start}). Swap the two."
            )
        cells = ((key, column[row]) for key, column in limits.items())
        scope = tuple((key, str(cell).strip()) for key, cell in cells if cell not in (None, ""))
        spans.append(Event(first, stop, str(name), scope))
    return spans


def span(clock: Clock, start: Any, end: Any) -> tuple[int, int]:
    """The ticks from `start` to just past `end`. A date as the end includes that whole day, as do two midnights."""
    if not clock.is_dated:
        return int(start), int(end) + 1
    first, last = clock.tick_of(start), clock.tick_of(end)
    return first, last + (DAY if not isinstance(end, datetime) or first % DAY == last % DAY == 0 else 1)


def _holidays(clock: Clock, place: str) -> list[Event]:
    import holidays

    if not clock.is_dated:
        raise InputError("Holidays need dates, and the data has none. Name the date column with `time=`.")
    first, last = clock.column.min(), clock.column.max()
    assert isinstance(first, date) and isinstance(last, date)
    country, region = _place(str(place))
    years = range(first.year, last.year + 1)
    days = holidays.country_holidays(country, subdiv=region or MAIN_REGIONS.get(country), years=years, language="en_US")
    return [Event(*span(clock, day, day), name) for day, name in sorted(days.items())]


def _long_weekends(holidays: list[Event]) -> list[Event]:
    """The weekend days next to each holiday, and a single working day between it and a weekend."""
    days, found = {holiday.start for holiday in holidays}, []

    def is_free(tick: int) -> bool:
        return tick in days or bool(weekday(np.array(tick)) >= SATURDAY)

    for holiday, way in product(holidays, (-DAY, DAY)):
        tick = holiday.start + way
        while (
            weekday(np.array(holiday.start)) < SATURDAY
            and tick not in days
            and (is_free(tick) or (tick == holiday.start + way and is_free(tick + way)))
        ):
            found.append(
                Event(
                    tick,
                    tick + DAY,
                    f"{holiday.name} {'weekend' if is_free(tick) else 'bridge'} {tick - holiday.start:+}",
                )
            )
            tick += way
    return found


def _place(place: str) -> tuple[str, str | None]:
    """A country and region from 'US', 'usa', 'United States' or 'US-CA'."""
    import holidays
    from holidays.registry import COUNTRIES

    codes = {alias.upper(): aliases[1] for key, aliases in COUNTRIES.items() for alias in (key, *aliases)}
    spelled = place.strip().replace(" ", "_")
    if whole := codes.get(spelled.upper().replace("-", "_")):
        return whole, None
    name, _, region = spelled.partition("-")
    country = codes.get(name.upper())
    if country is None:
        near = dict.fromkeys(codes[alias] for alias in get_close_matches(name.upper(), codes, 6, 0.5))
        titles = {aliases[1]: key.replace("_", " ").title() for key, aliases in COUNTRIES.items()}
        hint = f"Near matches: {', '.join(f'{code} ({titles[code]})' for code in near)}. " if near else ""
        raise InputError(f"There are no holidays for {place!r}. {hint}`holidays=` takes a code such as US or US-CA.")
    regions = holidays.country_holidays(country).subdivisions
    match = next((known for known in regions if known.upper() == region.upper()), None)
    if match is None:
        raise InputError(f"{country} has no region {region!r}. Its regions are: {', '.join(regions) or 'none'}.")
    return country, match
