"""One run over one source of a monitor: which alerts begin, go on and end."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from offbeat.data.clock import Clock
from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask
from offbeat.errors import InputError
from offbeat.model.habits import ESTABLISHED
from offbeat.model.incidents import STILL_OFF
from offbeat.model.rhythm import LASTING_DAYS
from offbeat.verbs.check import NoVerdictError, held_out, holding_out_newest, run_of_check
from offbeat.verbs.findings import Findings
from offbeat.verbs.loading import in_periods
from offbeat.verbs.options import CheckOptions
from offbeat.verbs.ranked import Ranked
from offbeat.verbs.run import Run
from offbeat.verbs.stories import SAME_START
from offbeat.watch import arrivals, lateness
from offbeat.watch.endings import Tracker
from offbeat.watch.matching import Catalogue, belongs
from offbeat.watch.memory import Alert, Member, Memory, Status
from offbeat.watch.retelling import Teller

KEY_LENGTH = 8
_IS_REAL = pl.col("kind").is_in(["missing", "stuck"]) | (pl.col("score").abs() >= STILL_OFF).fill_null(True)
"""After a long dip, a check may report the days since as a run of odd ones, though together they are as expected."""


def followed(
    name: str, dataset: Dataset, options: CheckOptions, memory: Memory, notes: list[str]
) -> list[tuple[Status, Alert]]:
    """Bring a source's memory up to date, and give the alerts that are open or have news. `name` sets keys apart."""
    _refuse_emptied(dataset, options, memory)
    run = run_of_check(in_periods(dataset, options), options)
    periods = arrivals.periods_of(run)
    if not len(periods.stops):
        raise InputError("The data has no complete period yet. Give at least two weeks of days, or 14 periods.")
    metrics = {metric.name for metric in run.series.metrics}
    for alert in [a for a in memory.alerts if a.members and metrics.isdisjoint(m.metric for m in a.members)]:
        memory.alerts.remove(alert)
        if alert.ending is None:
            notes.append(
                f"{alert.members[0].metric!r} is no longer among its metrics, so alert {alert.key} was dropped."
            )
    before = {alert.key: alert.ending for alert in memory.alerts}
    _Round(name, run, options, memory, periods).go()
    listed: list[tuple[Status, Alert]] = []
    for alert in memory.alerts:
        if alert.key not in before:
            listed.append(("new", alert))
        elif alert.ending is None or alert.ending != before[alert.key]:
            listed.append((alert.ending or "ongoing", alert))
    oldest = periods.starts[periods.recent][0]
    memory.alerts = [alert for alert in memory.alerts if alert.ending is None or alert.followed >= oldest]
    return listed


def _refuse_emptied(dataset: Dataset, options: CheckOptions, memory: Memory) -> None:
    """A broken join may empty a whole column. No check can tell, since the history has gone too."""
    columns = (metric.name for metric in dataset.metrics if metric.name in dataset.frame.columns)
    filled = {name: np.mean(np.abs(dataset.numbers(name)) > 0) for name in columns}
    for name in memory.metrics:
        if not filled.get(name) and (name in filled or not options.value):
            raise InputError(
                f"Column {name!r} had values in the last run, and now has none in any row. "
                "Mend the data, or name the metrics that are left with `value=`."
            )
    memory.metrics = [name for name, share in filled.items() if share > 1 / 2]


def key_of(*identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:KEY_LENGTH]


class _Round:
    def __init__(self, name: str, run: Run, options: CheckOptions, memory: Memory, periods: arrivals.Periods) -> None:
        self.name, self.run, self.options, self.memory, self.periods = name, run, options, memory, periods
        self.catalogue = Catalogue(run.series)
        self.teller = Teller(run, periods, self.catalogue)
        self.tracker = Tracker(run, periods, self.catalogue, self.teller)
        self.reported: set[str] = set()
        """The alerts that a check has reported in this run."""
        self.told: set[str] = set()
        """Those of them whose `story` is that check's, and is whole."""
        self.by_site: defaultdict[tuple[str | None, ...], list[Alert]] = defaultdict(list)
        self.late = [alert for alert in memory.alerts if not alert.members]
        self.keys = {alert.key for alert in memory.alerts}
        for alert in (alert for alert in memory.alerts if alert.members):
            self._near(alert.members[0]).append(alert)

    def _near(self, member: Member) -> list[Alert]:
        """The alerts of the same site."""
        return self.by_site[self.catalogue.site(member.labels)]

    def go(self) -> None:
        memory, periods = self.memory, self.periods
        has_arrived = int(periods.stops[-1]) not in memory.digests
        due, memory.digests = arrivals.unjudged(periods, arrivals.digests_of(self.run, periods), memory.digests)
        for findings in (findings for findings in self._checks(due) if findings.incidents.height):
            incidents = findings.incidents.filter(_IS_REAL)
            # A segment may be new in a period that is still filling.
            incidents = incidents.filter(self._ticks(incidents)[0] < periods.stops[-1])
            if incidents["event"].has_nulls():
                self._take(replace(findings, incidents=incidents))
        self._follow()
        if periods.clock.is_dated:
            age = lateness.age_of(self.run, periods)
            memory.ages = lateness.with_age(memory.ages, age, has_arrived, periods)
            self._note_lateness(self.options.max_age is None and lateness.is_late(memory.ages, periods), age)

    def _checks(self, due: Mask) -> Iterator[Findings]:
        """Oldest first. The newest period is judged in every run, since the monitor's options may have changed."""
        stops, options = self.periods.stops, self.options

        groups = arrivals.windows(self.periods, due)
        count = max(options.last, len(stops) - groups.pop()[0] if due[-1] else 0)
        for first, last in (group for group in groups if group[0] < len(stops) - count):
            with suppress(NoVerdictError):
                masking = partial(arrivals.holding_out_stops, stops[first], stops[last])
                yield held_out(replace(self.run, masking=masking), replace(options, max_age=None))
        try:
            newest = held_out(replace(self.run, masking=partial(holding_out_newest, count)), options)
        except NoVerdictError:
            if self.periods.is_live[-1] or self.periods.is_live.sum() < ESTABLISHED:
                raise
            return  # As on a Monday, for a series that has no weekends.
        # If the data has shrunk, what is now the newest period is an old one.
        if due[-1] or stops[-1] == max(self.memory.digests):
            yield newest

    def _take(self, findings: Findings) -> None:
        """Give each unexplained incident of a check to an alert."""
        ranked = Ranked(findings, 0, 0)
        incidents = ranked.incidents.filter(pl.col("event").is_null())
        by_story = incidents.partition_by("story", as_dict=True)
        for story in ranked.told(ranked.stories.filter(pl.col("event").is_null())).iter_rows(named=True):
            rows = by_story.get((story["story"],), incidents.clear())
            is_lead = (pl.col("series") == story["series"]) & (pl.col("metric") == story["metric"])
            members = list(self._members(rows.sort(~is_lead, maintain_order=True)))
            for alert, own in self._owners(members):
                start = own[0].first
                self._report(alert, own)
                if len(own) == len(members) and start == alert.first and own[0].last >= alert.last:
                    alert.story = self.teller.stored(story, story["series"])
                    if len(own) == len(alert.members):
                        self.told.add(alert.key)
                else:
                    alert.story.setdefault("severity", story["severity"])

    def _ticks(self, incidents: pl.DataFrame) -> tuple[Integers, Integers]:
        """Those of each incident's first and last period. An hour that the clocks skipped has no stamp."""
        length, last = self.periods.length, incidents["stop"].to_numpy() - 1
        guesses = last - (incidents["last"] - incidents["first"]).to_numpy() * length, last
        first, last = (
            np.where(
                stamps.is_null(), guess, Clock(stamps.to_physical().fill_null(0).cast(stamps.dtype)).ticks(slice(None))
            )
            for stamps, guess in zip(incidents.select("start", "end"), guesses, strict=True)
        )
        return first, np.minimum(last, self.periods.stops[-1] - 1)

    def _members(self, incidents: pl.DataFrame) -> Iterator[Member]:
        sums = {metric.name for metric in self.run.series.metrics if metric.adds_up}
        firsts, lasts = (ticks.tolist() for ticks in self._ticks(incidents))
        for row, first, last in zip(incidents.iter_rows(named=True), firsts, lasts, strict=True):
            steps = max(row["steps"], 1)
            actual, expected = (row[name] / (steps if row["metric"] in sums else 1) for name in ("actual", "expected"))
            labels = self.catalogue.labels(row["series"])
            yield Member(labels, row["metric"], row["kind"], first, last, actual, expected, row["cost"] / steps)

    def _owners(self, members: list[Member]) -> Iterable[tuple[Alert, list[Member]]]:
        """A story's members by alert. A story may hold two events, if the second began a few days after the first."""
        owned: dict[str, tuple[Alert, list[Member]]] = {}
        rest = []
        for member in members:
            if alert := self._owner(member):
                owned.setdefault(alert.key, (alert, []))[1].append(member)
            elif not self._is_known(member):
                rest.append(member)
        fresh: list[Member] = []
        for member in rest:
            together = (own for alert, own in owned.values() if alert.ending is None and member.first <= alert.first)
            next(together, fresh).append(member)
        if fresh:
            owned[""] = self._raised(fresh), fresh
        return [(alert, sorted(own, key=members.index)) for alert, own in owned.values() if alert.ending != "recovered"]

    def _owner(self, member: Member) -> Alert | None:
        """Of the alerts that account for an incident, the one whose start is nearest to its own."""
        alerts = [a for a in self._near(member) if belongs(member, a, self.catalogue, self.periods.length)]
        for alert in sorted(alerts, key=lambda alert: abs(alert.first - member.first)):
            # It may have ended in the periods between, if those had no run of their own.
            is_apart = alert.ending is None and self.periods.place(member.first) > self.periods.place(alert.last) + 1
            if not (is_apart and self.tracker.recovers(alert, alert.last + self.periods.length, before=member.first)):
                return alert
        return None

    def _is_known(self, member: Member) -> bool:
        """Whether an incident is only the gap that a late feed left, or an alert's echo."""
        is_over = member.kind in ("missing", "outage") and member.last < self.periods.starts[-1]
        for alert in self.late:
            is_gap = abs(member.first - alert.first) <= self.periods.length
            if is_gap and (is_over or (member.kind == "missing" and self._is_unfed(alert))):
                return True
        return any(self.tracker.is_echo(member, alert) for alert in self._near(member))

    def _raised(self, members: list[Member], on_top_of: Alert | None = None) -> Alert:
        lead = members[0]
        first = self._start_of(lead)
        # The model would learn from an incident that has only just ended, and then expect too little or too much.
        recent = (a.base for a in self._over(lead) if first - a.base <= LASTING_DAYS * self.periods.length)
        base = on_top_of.base if on_top_of else min([first, *recent])
        key = self._key(lead.labels, lead.metric, first)
        alert = Alert(key, members, first, lead.last, base, lead.last, is_on_top=bool(on_top_of))
        self.memory.alerts.append(alert)
        self._near(lead).append(alert)
        return alert

    def _key(self, *identity: object) -> str:
        key = key_of(self.name, *identity)
        while key in self.keys:
            key = key_of(key)
        self.keys.add(key)
        return key

    def _over(self, member: Member) -> list[Alert]:
        """The alerts of the same series that had recovered before the member's last period."""
        over = (a for a in self._near(member) if a.ending == "recovered" and a.followed < member.last)
        return [alert for alert in over if any(map(member.is_of, alert.members))]

    def _start_of(self, member: Member) -> int:
        """A check may date a relapse from the start of the incident before it."""
        ends = (self.periods.stops[self.periods.place(alert.followed)] for alert in self._over(member))
        return int(max([member.first, *ends]))

    def _report(self, alert: Alert, members: list[Member]) -> None:
        """Members give way to those that name the same change anew. The others stay until they are back."""

        def stays(old: Member) -> bool:
            alike = (new for new in members if new.metric == old.metric)
            return all(self.catalogue.relation(old.labels, new.labels) == "apart" for new in alike)

        for new in members:
            new.first = min([new.first, *(old.first for old in alert.members if old.is_of(new))])
        lead, *others = alert.members
        alert.members = [*filter(stays, [lead]), *members, *filter(stays, others)]
        # The start that a check gives may wander, so it is taken only while the alert is young.
        if not alert.is_on_top and alert.last - alert.first <= SAME_START * self.periods.length:
            alert.first = min(alert.first, self._start_of(members[0]))
            alert.base = min(alert.base, alert.first)
        alert.last = max(alert.last, *(member.last for member in members))
        self.reported.add(alert.key)
        self.told.discard(alert.key)

    def _follow(self) -> None:
        newest, tracker = self.periods.starts[-1], self.tracker
        alerts = [alert for alert in self.memory.alerts if alert.members]
        going = [alert for alert in alerts if alert.ending is None or alert.key in self.reported]
        # One period is too little to know an incident by again.
        fragile = [a for a in alerts if a.ending == "recovered" and a.first < a.last and newest <= tracker.reach(a)]
        tracker.prepare(going + fragile)
        for alert in going + fragile:
            is_reported, is_over = alert.key in self.reported, alert.ending == "recovered"
            if (is_reported or is_over) and (sequel := tracker.sequel(alert)) and not self._has_alert(sequel, alert):
                tracker.follow(self._raised([sequel], None if is_over else alert), is_reported=True, is_told=False)
            tracker.follow(alert, is_reported, alert.key in self.told)

    def _has_alert(self, sequel: Member, earlier: Alert) -> bool:
        later = (a for a in self._near(sequel) if a.first > earlier.first and (not a.ending or a.last >= sequel.first))
        return any(
            member.way == sequel.way and self.catalogue.relation(sequel.labels, member.labels) != "apart"
            for alert in later
            for member in alert.members
        )

    def _is_unfed(self, late: Alert) -> bool:
        """Whether nothing has come since an alert about late data began."""
        is_empty = not self.periods.is_live[self.periods.place(late.first) :].any()
        return is_empty and late.ending is None and self.options.max_age is None

    def _note_lateness(self, is_late: bool, age: int) -> None:
        alert = next((alert for alert in self.late if alert.ending is None), None)
        stop = int(self.periods.stops[-1])
        # Having been late for long is no reason to be thought on time.
        if is_late or (alert and self._is_unfed(alert)):
            if alert is None:
                self.memory.alerts.append(alert := Alert(self._key(stop), [], stop, stop, stop, stop))
            alert.last = alert.followed = max(
                alert.first, stop + (age // self.periods.length - 1) * self.periods.length
            )
            alert.story = self.teller.of_late_data(alert)
        elif alert:
            text = f"The data is arriving again, and reaches {self.teller.when(int(self.periods.starts[-1]))}"
            alert.ending, alert.story = "recovered", alert.story | {"ongoing": False, "text": text}
