"""The result of `watch`, as tables and as text."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import polars as pl

from offbeat import spans
from offbeat.errors import as_flags
from offbeat.report.export import write_json
from offbeat.report.wording import count, plain
from offbeat.verbs.apart import SOURCE, joined
from offbeat.verbs.stories import STORIES
from offbeat.watch.memory import Alert, News, Status

_TYPES = {"ongoing": pl.Boolean, "accepted": pl.Boolean, "impact": pl.Float64, "change": pl.Float64, "story": pl.Int64}
"""Those of the columns that are not text, for when they hold no value."""


class Listed(NamedTuple):
    """An alert as one run saw it."""

    monitor: str
    source: str
    status: Status
    alert: Alert
    morning: date | None = None

    @property
    def text(self) -> str:
        return f"{self.source}: " * bool(self.source) + self.alert.story["text"]

    @property
    def line(self) -> str:
        """For a message. The key comes early, since a long line is cut."""
        return f"{self.monitor} ({self.alert.key}): {self.text}."

    @property
    def wants_attention(self) -> bool:
        """One that began and ended between two runs does so once."""
        return self.status in ("new", "ongoing") and not self.alert.accepted


@dataclass
class Report:
    """What one monitor had to say."""

    monitor: str
    runs: int
    alerts: list[Listed] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    spoke: int = 0
    """The number of runs with news."""
    error: str | None = None
    notes: list[str] = field(default_factory=list)


class Watch:
    """The alerts that are open or have just closed, and what failed."""

    def __init__(
        self,
        reports: Sequence[Report],
        failures: Sequence[str] = (),
        notes: Sequence[str] = (),
        mode: Literal["live", "dry", "replay", "ack"] = "live",
    ) -> None:
        self._reports, self._mode = reports, mode
        self._listed = [each for report in reports for each in report.alerts]
        self.failures = (*(f"Monitor {r.monitor!r} failed. {r.error}" for r in reports if r.error), *failures)
        """A sentence for each monitor that could not be judged, and each address that could not be notified."""
        self.notes = (*notes, *(f"In {report.monitor!r}: {note}" for report in reports for note in report.notes))

    @property
    def passed(self) -> bool | None:
        """True where the command exits with 0, False with 1, and None with 2, when something failed."""
        if self.failures:
            return None
        return self._mode == "replay" or not any(each.wants_attention for each in self._listed)

    @cached_property
    def alerts(self) -> pl.DataFrame:
        """One row for each alert that is open or has news. After a replay, one for each piece of news."""
        rows = [self._row(number, each) for number, each in enumerate(self._listed, 1)]
        leading = ["monitor", "key", "status", "accepted", *["morning"] * (self._mode == "replay"), "story"]
        keys = dict.fromkeys(name for row in rows for name in row if name not in (*leading, *STORIES))
        zones = [each.alert.story["zone"] for each in self._listed]
        return pl.DataFrame(
            _column(name, [row.get(name) for row in rows], zones) for name in (*leading, *keys, *STORIES)
        )

    def _row(self, number: int, each: Listed) -> dict[str, Any]:
        alert, story = each.alert, each.alert.story
        row = {"monitor": each.monitor, "key": alert.key, "status": each.status, "accepted": alert.accepted}
        row |= {"story": number, **({"morning": each.morning} if self._mode == "replay" else {})}
        row |= ({SOURCE: each.source} if each.source else {}) | story["keys"] | {name: story[name] for name in STORIES}
        return row | {name: spans.moment(name, row[name]) for name in ("start", "end") if isinstance(row[name], str)}

    @cached_property
    def monitors(self) -> pl.DataFrame:
        """One row for each monitor: its `runs`, on how many it `spoke`, its `new` alerts, and any `error`."""
        rows = [(r.monitor, r.runs, r.spoke, sum(a.status == "new" for a in r.alerts), r.error) for r in self._reports]
        schema = {"monitor": pl.String, "runs": pl.Int64, "spoke": pl.Int64, "new": pl.Int64, "error": pl.String}
        return pl.DataFrame(rows, schema, orient="row")

    def tables(self) -> dict[str, pl.DataFrame]:
        failures = pl.DataFrame({"text": self.failures}, {"text": pl.String})
        return {"alerts": self.alerts, "monitors": self.monitors, "failures": failures}

    def to_json(self) -> str:
        """What the command prints with `--format json`."""
        write_json(self.tables(), list(map(as_flags, self.notes)), stream := io.BytesIO())
        return stream.getvalue().decode()

    def __repr__(self) -> str:
        """A line for each alert, never folded, so that a log can be searched."""
        lines = []
        for each in self._listed:
            status = "accepted" if each.alert.accepted and each.status == "ongoing" else each.status.replace("_", " ")
            morning = f"{each.morning}  " * (self._mode == "replay")
            lines.append(f"{morning}{status:9}  {each.alert.key}  {each.monitor}: {each.text}")
        return "\n".join(map(plain, [*lines, *[""] * bool(lines), *self._verdicts()]))

    def _verdicts(self) -> list[str]:
        if self._mode == "ack":
            return [f"Accepted {count(len(self._listed), 'alert')}."]
        if self._mode == "replay":
            verdicts = [
                f"{monitor} would have spoken on {spoke:,} of {count(runs, 'morning')}, with {count(new, 'new alert')}."
                for monitor, runs, spoke, new, _ in self.monitors.rows()
            ]
        else:
            counts = Counter(each.status for each in self._listed)
            parts = [f"{counts[status]:,} {status.replace('_', ' ')}" for status in get_args(Status) if counts[status]]
            parts += [f"{failed:,} failed"] if (failed := sum(bool(report.error) for report in self._reports)) else []
            verdicts = [f"{count(len(self._reports), 'monitor')}: {', '.join(parts) or 'no alert'}."]
        return verdicts + ["Nothing was stored or sent."] * (self._mode != "live")


def _column(name: str, cells: list[Any], zones: list[str | None]) -> pl.Series:
    """Monitors may differ in the types of their keys and times."""
    if all(cell is None for cell in cells):
        return pl.Series(name, cells, _TYPES.get(name, pl.String))
    parts = [pl.Series([cell]) for cell in cells]
    if name in ("start", "end"):
        parts = [part.dt.convert_time_zone(zone) if zone else part for part, zone in zip(parts, zones, strict=True)]
    return joined(parts).alias(name)
