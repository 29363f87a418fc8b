"""What becomes of an alert, going by the tracks of its members: it goes on, recovers, or is the new level."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from offbeat.model import FittedModel
from offbeat.model.incidents import NEARLY_NOTHING
from offbeat.report.wording import percent
from offbeat.verbs.run import Run
from offbeat.verbs.stories import SAME_START
from offbeat.watch.arrivals import Periods
from offbeat.watch.matching import Catalogue
from offbeat.watch.memory import Alert, Member
from offbeat.watch.recovery import EVIDENCE, Track, holding_out_from, track_of
from offbeat.watch.retelling import Teller

ECHO_TIMES = 2
"""After an incident, a check's baseline may be off for up to so many times as long as the incident lasted."""


class Tracker:
    def __init__(self, run: Run, periods: Periods, catalogue: Catalogue, teller: Teller) -> None:
        self._run, self._periods, self._catalogue, self._teller = run, periods, catalogue, teller
        self._metrics = {metric.name: metric for metric in run.series.metrics}
        self._fits: dict[tuple[str, int, int | None], tuple[FittedModel, int]] = {}
        """By metric, `base` and series: a model, and the series' line in it."""

    def prepare(self, alerts: Iterable[Alert]) -> None:
        """Fit the members of many alerts together, which is far quicker than one by one."""
        wanted = defaultdict[tuple[str, int], set[int]](set)
        for alert in alerts:
            for member in alert.members:
                series = self._catalogue.number(member.labels)
                if series is None or member.metric not in self._metrics:
                    continue
                if (member.metric, alert.base, series) not in self._fits:
                    wanted[member.metric, alert.base].add(series)
        for (metric, base), numbers in wanted.items():
            run = replace(self._run, masking=partial(holding_out_from, base))
            for model in run.each(lambda model: model, [self._metrics[metric]], np.array(sorted(numbers))):
                for line, number in enumerate(model.block.timeline.series.tolist()):
                    self._fits[metric, base, number] = model, line

    def _tracks(self, alert: Alert) -> list[Track]:
        """Those of the members that are still in the data."""
        self.prepare([alert])
        fits = ((m, self._fits.get((m.metric, alert.base, self._catalogue.number(m.labels)))) for m in alert.members)
        return [track_of(member, alert, *fit) for member, fit in fits if fit]

    def follow(self, alert: Alert, is_reported: bool, is_told: bool) -> None:
        """Bring an alert up to the newest period. If a check `is_reported` it in this run, it lasted until `last`."""
        newest, tracks = int(self._periods.starts[-1]), self._tracks(alert)
        if alert.ending:
            alert.followed = newest if alert.ending == "new_level" else alert.followed
            return
        if not tracks:
            self._without_series(alert)
            return
        is_current = is_reported and alert.last >= newest
        if not is_current and self.recovers(alert, alert.last + self._periods.length * is_reported):
            return
        off = [track for track in tracks if not (track.has_lasted and track.leans_back)]
        if not off and not is_current:
            self._close(alert, tracks, max(alert.last, alert.first), newest)
            return
        alert.followed = newest
        if not self._settles(alert, off, is_current) and not (is_told and is_current):
            alert.story = self._teller.retold(replace(alert, last=max(newest, alert.last)), tracks, is_ongoing=True)

    def _settles(self, alert: Alert, off: list[Track], is_current: bool) -> bool:
        """Close an alert as the new level, if the members that are `off` have been so for long, and stay there.

        An outage is no level, unless its traffic has moved elsewhere or the user has accepted it.
        """
        periods = round((alert.followed - alert.first) / self._periods.length) + 1
        if not off or periods < off[0].settling or any(track.has_lasted and track.is_moving for track in off):
            return False
        is_out = any(not t.has_lasted or t.is_out or (t.member.kind == "missing" and is_current) for t in off)
        if is_out and not (alert.accepted or alert.story.get("kind") == "move"):
            return False
        alert.ending, alert.last = "new_level", alert.followed
        alert.story = self._teller.retold(alert, off, is_ongoing=True)
        actual, expected = (0, 0) if is_out else off[0].means(slice(-(off[0].settling // 2), None))
        if expected:
            way = "higher" if actual > expected else "lower"
            alert.story["text"] += f". It has settled {percent(abs(actual / expected - 1), sign='')} {way}"
        return True

    def recovers(self, alert: Alert, earliest: int, before: int | None = None, needed: float = EVIDENCE) -> bool:
        """Close an alert if all its members are shown to be back, by a period from `earliest` on and `before` one."""
        tracks, lasts, shown = self._tracks(alert), [], []
        for track in tracks:
            stop = len(track.stops) if before is None else track.place(before)
            if not (found := track.recovery(track.place(earliest), stop, needed)):
                return False
            back, clear = found
            lasts.append(self._periods.starts[max(self._periods.place(track.starts[back]) - 1, 0)])
            shown.append(track.starts[clear])
        for track, last in zip(tracks, lasts, strict=True):
            track.member.last = max(int(last), alert.first)
        if tracks:
            self._close(alert, tracks, int(max(lasts)), int(max(shown)))
        return bool(tracks)

    def _close(self, alert: Alert, tracks: list[Track], last: int, shown: int) -> None:
        periods, alert.ending = self._periods, "recovered"
        if periods.place(last) < periods.place(alert.first) and "text" in alert.story:
            # Nothing of it is left, so the same periods are news again if they change back.
            alert.last = alert.followed = last
            alert.story |= {"ongoing": False, "text": f"The data no longer shows this: {alert.story['text']}"}
            return
        alert.last, alert.followed = max(last, alert.first), shown
        alert.story = self._teller.retold(alert, tracks, is_ongoing=False)
        back = periods.starts[min(periods.place(last) + 1, len(periods.starts) - 1)]
        alert.story["text"] += f". Back to normal since {self._teller.when(int(back))}"

    def _without_series(self, alert: Alert) -> None:
        """A series that has left the data is no longer high. If it was low, only the user can say that all is well."""
        if alert.members[0].way > 0 or alert.accepted:
            alert.ending = "recovered" if alert.members[0].way > 0 else "new_level"
            alert.story |= {"ongoing": False, "text": f"{alert.story['text']}. It is no longer in the data"}

    def sequel(self, alert: Alert) -> Member | None:
        """What a check is apt to miss after an alert's start: an outage on top of a fall, or a relapse."""
        for track in self._tracks(alert):
            earliest, member = track.place(alert.followed) + 1, track.member
            place = track.relapse(earliest) if alert.ending == "recovered" else track.worsening(earliest)
            if member.is_fault or place is None:
                continue
            actual, expected, tick = float(track.actual[place]), float(track.expected[place]), int(track.starts[place])
            if alert.ending != "recovered":
                was, due = track.means(slice(place))
                expected *= was / due if due else 1
            kind = "spike" if member.way > 0 else "outage" if actual <= NEARLY_NOTHING * expected else "drop"
            pace = abs(actual - expected) * float(track.weights[place])
            return replace(member, kind=kind, first=tick, last=tick, actual=actual, expected=expected, pace=pace)
        return None

    def reach(self, alert: Alert) -> int:
        """The tick up to which an alert that has ended may still mislead a check."""
        return alert.followed + SAME_START * self._periods.length + ECHO_TIMES * (alert.last - alert.first)

    def is_echo(self, incident: Member, alert: Alert) -> bool:
        """Whether an incident is only a check's surprise that a series has come back, or has stayed at its new level.

        An alert that had become the new level has recovered after all if its series is back.
        """
        own = (m for m in alert.members if m.metric == incident.metric and not m.is_fault)
        member = next((m for m in own if self._catalogue.relation(incident.labels, m.labels) != "apart"), None)
        if member is None or incident.is_fault or incident.first <= alert.first:
            return False
        is_return, has_settled = member.way != incident.way, alert.ending == "new_level"
        if not (is_return or has_settled):
            return False
        if alert.ending and incident.first > self.reach(alert) and not (is_return and has_settled):
            return False
        (track,) = self._tracks(replace(alert, members=[replace(member, labels=incident.labels)]))
        if track.beyond(incident, 0 if is_return else track.settled_gap(alert.last)):
            return False
        # That a check has seen it move is evidence enough.
        return not (is_return and has_settled) or self.recovers(alert, incident.first, needed=0)
