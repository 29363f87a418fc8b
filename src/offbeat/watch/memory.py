"""What is remembered from one run to the next. These fields are the state's format: see `state.VERSION`.

Times are ticks of the source's `Clock`, and any tick within a period stands for that period.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["new", "ongoing", "recovered", "new_level"]
SeriesName = list[str | None]
"""A series' keys as text: those of `by`, then those of `segments`."""


@dataclass
class Member:
    """One metric of one series in an alert, as it was last reported."""

    labels: SeriesName
    metric: str
    kind: str
    first: int
    last: int
    actual: float
    """In a mean period."""
    expected: float
    pace: float
    """What it gains or loses in a period; for a rate, in the numerator."""

    @property
    def way(self) -> int:
        """1 for a rise, and -1 for a fall or a fault."""
        return 1 if self.actual > self.expected and not self.is_fault else -1

    @property
    def is_fault(self) -> bool:
        return self.kind in ("missing", "stuck")

    def is_of(self, other: "Member") -> bool:
        """Whether both are of the same metric of the same series."""
        return (self.labels, self.metric) == (other.labels, other.metric)


@dataclass
class Alert:
    key: str
    members: list[Member]
    """The one that leads comes first. An alert about a feed that has stopped has none."""
    first: int
    last: int
    """The last period that is known to belong to it."""
    base: int
    """What is expected comes from the time before this: `first`, or the start of an alert shortly before."""
    followed: int
    """The newest period that has been looked at for it. Once it has recovered, the one that showed this."""
    story: dict[str, Any] = field(default_factory=dict)
    """Its row in the result, with times as ISO text and the series' labels under "keys"."""
    ending: Literal["recovered", "new_level"] | None = None
    accepted: bool = False
    is_on_top: bool = False
    """Whether it worsens another alert. It is then over when the series is back at the level of that one."""


@dataclass
class Memory:
    """Of one source of one monitor."""

    shape: str
    """What its series are split and summed by. Under another shape, none of the rest would mean the same."""
    digests: dict[int, float] = field(default_factory=dict)
    """A number for each recent period that was judged, by the tick at which that stops. See `arrivals`."""
    ages: list[int] = field(default_factory=list)
    """After each arrival of data, how old the newest period was seen to get. The last is still growing."""
    alerts: list[Alert] = field(default_factory=list)
    """The open ones, and closed ones for as long as their periods may be judged again."""
    metrics: list[str] = field(default_factory=list)
    """Those that had a value other than zero in most rows."""


@dataclass
class News:
    """One line of a message."""

    monitor: str
    status: str
    text: str
    reached: list[str] = field(default_factory=list)
    """The addresses that have it, as `delivery` tags them."""


@dataclass
class State:
    as_of: float | None = None
    """What the last run took for now, in seconds since 1970."""
    monitors: dict[str, dict[str, Memory]] = field(default_factory=dict)
    """By monitor, and then by source, which is "" where there is only one."""
    broken: list[str] = field(default_factory=list)
    """The monitors whose failure has been told."""
    outbox: list[News] = field(default_factory=list)
    """What has not reached all its addresses."""


def state_from(document: Any) -> State:
    """From the JSON of one."""
    state = State(**document)
    state.outbox = [News(**news) for news in document["outbox"]]
    for sources in document["monitors"].values():
        for source, stored in sources.items():
            memory = sources[source] = Memory(**stored)
            memory.digests = {int(stop): digest for stop, digest in stored["digests"].items()}
            memory.alerts = [
                Alert(**alert | {"members": [Member(**member) for member in alert["members"]]})
                for alert in stored["alerts"]
            ]
    return state
