"""An alert's row in the result: as a check told it, or from the alert's own tracks once no check does."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from offbeat.data.clock import DAY, Step
from offbeat.data.dataset import result_names
from offbeat.model.incidents import NEARLY_NOTHING
from offbeat.report import wording
from offbeat.report.telling import story_text
from offbeat.report.views import View
from offbeat.verbs.run import Run
from offbeat.verbs.stories import STORIES
from offbeat.watch.arrivals import Periods
from offbeat.watch.matching import Catalogue
from offbeat.watch.memory import Alert
from offbeat.watch.recovery import Track

Story = dict[str, Any]
ALERTS = ("monitor", "key", "status", "accepted", "morning", "story", "source")
"""The columns that alerts may have besides those of a story."""
LONGEST_MONTH = 31 * DAY


class Teller:
    def __init__(self, run: Run, periods: Periods, catalogue: Catalogue) -> None:
        dataset, self._run, self._periods, self._catalogue = run.dataset, run, periods, catalogue
        self._metrics = {metric.name: metric for metric in dataset.metrics}
        size = int(periods.stops[-1] - periods.starts[-1])
        self._step = Step(-round(size / LONGEST_MONTH) if size >= 28 * DAY else size, dataset.clock.is_dated)
        keys = result_names(dataset.by + dataset.segments, (*ALERTS, *STORIES))
        self._view = View(
            source="",
            time_name=dataset.time,
            step=self._step.name if size == periods.length or self._step.is_long else None,
            keys=keys,
            segments=keys[len(dataset.by) :],
            notes=(),
            metrics={metric.title: metric for metric in dataset.metrics},
        )

    def stored(self, story: Story, series: int | None) -> Story:
        """A story's row as it goes into the state."""
        times = {name: story[name].isoformat() for name in ("start", "end") if isinstance(story[name], date)}
        row = {name: story[name] for name in STORIES} | times
        return row | {"keys": {} if series is None else self._keys(series), "zone": self._run.dataset.clock.zone}

    def _keys(self, series: int) -> dict[str, Any]:
        labels = (key[series] for key in self._run.series.keys)
        plain = (label if isinstance(label, int | float | None) else str(label) for label in labels)
        return dict(zip(self._view.keys, plain, strict=True))

    def _stamp(self, tick: int) -> Any:
        """The stamp of the period that holds a tick."""
        periods, clock = self._periods, self._periods.clock
        if clock.stamps_end and self._step.is_long and (place := periods.place(tick)) < len(periods.stops):
            tick = periods.stops[place] - DAY
        # An hour that the clocks skipped has no stamp.
        stamps = clock.times(tick + np.array([0, DAY // 24 * clock.is_dated]))
        return stamps.drop_nulls()[0]

    def when(self, tick: int) -> str:
        return wording.moment(self._view, self._stamp(tick))

    def retold(self, alert: Alert, tracks: Sequence[Track], is_ongoing: bool) -> Story:
        """From its first period to its last, summed over the members that are like the one that leads."""
        lead = tracks[0].member
        metric, members, count = self._metrics[lead.metric], list[Story](), 0
        for track in tracks:
            last = track.member.last if alert.ending == "recovered" else alert.last
            own, of = slice(track.place(last) + 1), self._metrics[track.member.metric]
            steps = len(track.actual[own])
            if track.member.kind == "missing" or not steps:
                steps = round((last - alert.first) / self._periods.length) + 1
                means = track.member.actual, track.member.expected
            else:
                means = track.means(own)
            actual, expected = (mean * (steps if of.adds_up else 1) for mean in means)
            series, count = self._catalogue.number(track.member.labels), count or steps
            assert series is not None
            figures = {"metric": of.title, "kind": track.member.kind, "actual": actual, "expected": expected}
            members.append(self._keys(series) | figures | {"moved": True, "is_alike": track.member.way == lead.way})
        alike = [m for m in members if m["metric"] == metric.title and m["is_alike"]][: None if metric.adds_up else 1]
        actual, expected = (sum(member[name] for member in alike) for name in ("actual", "expected"))
        is_move = alert.story.get("kind") == "move" and any(
            member["metric"] == metric.title and not member["is_alike"] for member in members
        )
        if is_move or lead.is_fault:
            kind = "move" if is_move else lead.kind
        elif alert.ending == "new_level" or not expected:
            kind = "shift_up" if lead.way > 0 else "shift_down"
        else:
            kind = "spike" if lead.way > 0 else "outage" if abs(actual) <= NEARLY_NOTHING * expected else "drop"
        # Where a check gave no percentage, the baseline is too near zero for one.
        has_share = expected and (lead.way < 0 or alert.story.get("change", 0) is not None)
        story = members[0] | {
            "kind": kind,
            "start": self._stamp(alert.first),
            "end": self._stamp(alert.last),
            "ongoing": is_ongoing,
            "actual": actual,
            "expected": expected,
            "steps": count,
            "impact": actual - expected,
            "change": (actual - expected) / abs(expected) if has_share else None,
            "severity": alert.story.get("severity", "major"),
            "event": None,
            "driver": alert.story.get("driver"),
        }
        story |= {"text": story_text(self._view, story, members, ()), "metric": metric.name}
        return self.stored(story, self._catalogue.number(lead.labels))

    def of_late_data(self, alert: Alert) -> Story:
        newest = int(self._periods.starts[max(self._periods.place(alert.first) - 1, 0)])
        story = dict.fromkeys(STORIES) | {
            "metric": self._run.dataset.metrics[0].name,
            "kind": "missing",
            "start": self._stamp(alert.first),
            "end": self._stamp(alert.last),
            "ongoing": True,
            "severity": "major",
            "text": f"The data is late: there is nothing complete after {self.when(newest)}",
        }
        return self.stored(story, None)
