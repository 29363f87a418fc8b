"""Whether a feed has stopped, going by how far behind the present it usually is."""

from collections.abc import Sequence

from offbeat.data.clock import DAY, HOUR
from offbeat.data.masks import runs
from offbeat.verbs.run import Run
from offbeat.watch.arrivals import Periods

REMEMBERED_ARRIVALS, ESTABLISHED_ARRIVALS = 60, 7
"""So many arrivals are kept. With fewer than the second number, data may be later without an alert."""
PLAUSIBLE_LAG = 3 * DAY
"""On the first run, data that is no further behind is taken to be on time. Search Console takes two or three days."""
FEWEST_FOR_EXCEPTION, EXCEPTION_SHARE = 5, 0.05
"""Of at least so many waits, the longest and this share more were exceptions, and are no habit."""
SLACK_SHARE, SLACK_PERIODS, JITTER = 0.25, 3, 0.9
"""Late is by this share of the usual age, and by a day or so many shorter periods, allowing for the hour of the run."""


def age_of(run: Run, periods: Periods) -> int:
    """How long ago the newest period should have settled, not counting whole days of holidays and known events."""
    dataset = run.dataset
    assert dataset.now is not None
    age = max(dataset.now - dataset.delay - int(periods.stops[-1]), 0)
    stop, events = int(periods.stops[-1]), [e for e in run.calendar.events[: run.calendar.named_count] if not e.scope]
    days = {
        day for event in events for day in range(max(event.start, stop), min(event.stop, stop + age) - DAY + 1, DAY)
    }
    return max(age - DAY * len(days), 0) if periods.length <= DAY else age


def with_age(ages: Sequence[int], age: int, has_arrived: bool, periods: Periods) -> list[int]:
    """`Memory.ages` after a run that found the data this old."""
    if not ages:
        return [min(age, PLAUSIBLE_LAG + periods.length * (periods.length > DAY)), age]
    return [*ages, age][-REMEMBERED_ARRIVALS:] if has_arrived else [*ages[:-1], age]


def is_late(ages: Sequence[int], periods: Periods) -> bool:
    """Whether the data is clearly older than it used to get, or than its empty weekends and nights account for."""
    *earlier, age = ages
    _, first, last = runs(~periods.is_live[None, periods.recent])
    is_over = last < len(periods.stops[periods.recent]) - 1
    gaps = ((last - first + 1) * periods.length)[is_over].tolist()
    # One gap was an incident, and the longest of a few may have been.
    usual = max(_habit(earlier), min(earlier) + _habit(gaps + [0] * (FEWEST_FOR_EXCEPTION - len(gaps))))
    slack = min(DAY, max(SLACK_PERIODS * periods.length, HOUR))
    if len(earlier) < ESTABLISHED_ARRIVALS:
        slack = max(slack, periods.length) + DAY
    return age > usual + max(JITTER * slack, SLACK_SHARE * usual)


def _habit(waits: Sequence[int]) -> int:
    exceptions = (len(waits) >= FEWEST_FOR_EXCEPTION) + int(EXCEPTION_SHARE * len(waits))
    return sorted(waits)[-1 - exceptions]
