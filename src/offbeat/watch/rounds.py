"""One run of a monitor file: every monitor, then the state, then the messages."""

import os
import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from pathlib import Path

from offbeat import parallel
from offbeat.data.dataset import Dataset
from offbeat.errors import InputError
from offbeat.notes import Routine
from offbeat.verbs.loading import judged_apart
from offbeat.verbs.options import CheckOptions, WatchOptions
from offbeat.verbs.stories import STORIES
from offbeat.watch.configuration import Monitor, read_monitors
from offbeat.watch.delivery import deliver
from offbeat.watch.following import followed, key_of
from offbeat.watch.memory import Alert, Memory, News, State
from offbeat.watch.outcome import Listed, Report, Watch
from offbeat.watch.state import glanced, kept, state_path

MOST_MORNINGS = 3660
Loaded = tuple[CheckOptions, dict[str, Dataset], dict[str, str]]
"""A monitor's options, its sources by name, and why any others cannot be read."""


def watched(file: str | os.PathLike[str], options: WatchOptions) -> Watch:
    path = Path(file).expanduser()
    monitors, place = read_monitors(path), state_path(path)
    if options.ack:
        if options.dry_run or options.replay:
            raise InputError("`ack=` changes the state, so it cannot be part of a dry run.")
        return _accepted(place, options.ack, monitors)
    if options.replay:
        mornings = _mornings(options.replay, options.as_of or date.today())
        return Watch([_report(monitor, State(), mornings) for monitor in monitors], mode="replay")

    def reports(state: State) -> list[Report]:
        return [_report(monitor, state, [options.as_of]) for monitor in monitors]

    if options.dry_run:
        state = glanced(place)
        return Watch(reports(State() if _is_behind(options.as_of, state) else state), mode="dry")
    with kept(place) as (state, save):
        if not _is_behind(options.as_of, state):
            found = reports(state)
            state.as_of = _seconds(options.as_of)
            state.outbox += [news for report in found for news in report.news]
            # News is stored before it is sent, so a kill may repeat a message but cannot lose one.
            save()
            return Watch(found, failures=deliver(state, monitors, save))
    note = "The state has seen a later time than `as_of=`, so that morning was judged with no memory."
    return Watch(reports(State()), notes=[note], mode="dry")


def _seconds(moment: date | None) -> float:
    moment = moment or datetime.now()
    return (moment if isinstance(moment, datetime) else datetime.combine(moment, time())).timestamp()


def _is_behind(moment: date | None, state: State) -> bool:
    return moment is not None and state.as_of is not None and _seconds(moment) < state.as_of


def _mornings(first: date, last: date) -> list[date | None]:
    count = last.toordinal() - first.toordinal() + 1
    if not 0 < count <= MOST_MORNINGS:
        raise InputError(f"`replay=` takes a date up to {MOST_MORNINGS:,} days before today or `as_of=`, not {first}.")
    return [first + timedelta(number) for number in range(count)]


def _report(monitor: Monitor, state: State, mornings: Sequence[date | None]) -> Report:
    """Take a monitor through some mornings. Its data is read once."""
    report, load = Report(monitor.name, len(mornings)), cache(partial(_loaded, monitor))
    for morning in mornings:
        listed, errors = _morning(monitor, state, load, morning, report)
        news = [News(monitor.name, each.status, each.line) for each in listed if each.status != "ongoing"]
        report.error = " ".join(_as_keys(monitor.redacted(error)) for error in errors) or None
        if report.error and monitor.name not in state.broken:
            state.broken.append(monitor.name)
            news.append(News(monitor.name, "failed", f"{monitor.name}: {report.error}"))
        elif not report.error and monitor.name in state.broken:
            state.broken.remove(monitor.name)
            news.append(News(monitor.name, "mended", monitor.name))
        report.alerts += [each for each in listed if each.status != "ongoing" or len(mornings) == 1]
        report.news += news
        report.spoke += bool(news)
    report.notes = [monitor.redacted(note) for note in dict.fromkeys(report.notes)]
    return report


def _morning(
    monitor: Monitor, state: State, load: Callable[[], Loaded | str], morning: date | None, report: Report
) -> tuple[list[Listed], list[str]]:
    """A source that fails keeps its memory as it was, and its alerts stay open."""
    memories, listed = state.monitors.setdefault(monitor.name, {}), []
    if isinstance(loaded := load(), str):
        return _open(monitor.name, memories), [loaded]
    options, datasets, refused = loaded
    options, errors = replace(options, as_of=morning or options.as_of), dict(refused)
    for source, dataset in datasets.items():
        shape = repr((dataset.by, dataset.segments, options.every and tuple(options.every), dataset.clock.is_dated))
        memory = deepcopy(memories.get(source, Memory(shape)))
        if memory.shape != shape:
            report.notes.append("Its series are split or summed in a new way, so it starts with no memory.")
            memory = Memory(shape)
        try:
            with parallel.using(options.threads):
                found = followed(f"{monitor.name}\n{source}", dataset, options, memory, report.notes)
        except Exception as error:
            errors[source] = _reason(error)
            continue
        memories[source] = memory
        listed += [Listed(monitor.name, source, status, deepcopy(alert), morning) for status, alert in found]
        report.notes += [note for note in dataset.notes if not isinstance(note, Routine)]
    listed += _open(monitor.name, {source: memories[source] for source in errors if source in memories})
    for source in [source for source in memories if source not in datasets and source not in errors]:
        del memories[source]
        if source:
            rest = "only one table is left, which starts afresh" if "" in datasets else "it is not watched any more"
            text = f"It is no longer a source of its own: {rest}"
            story = dict.fromkeys(STORIES) | {"kind": "missing", "ongoing": False, "severity": "major", "text": text}
            alert = Alert(key_of(monitor.name, source), [], 0, 0, 0, 0, story | {"keys": {}, "zone": None}, "recovered")
            listed.append(Listed(monitor.name, source, "new", alert, morning))
    return listed, [f"In {source!r}: {error}" if source else error for source, error in errors.items()]


def _loaded(monitor: Monitor) -> Loaded | str:
    """Or why the monitor cannot run."""
    try:
        data, options = monitor.settled()
        with parallel.using(options.threads):
            datasets, sources = judged_apart(data, options, lambda dataset: dataset)
    except Exception as error:
        return _reason(error)
    return options, {each.name if sources.is_several else "": each for each in datasets}, dict(sources.refused)


def _reason(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"This is a fault in offbeat, not in your data. Please report it. {type(error).__name__}: {error}"


def _as_keys(message: str) -> str:
    """A message with the library's keywords as the monitor file has them.

    >>> _as_keys("Pass `dayfirst=False`, `max_age=` or `every='day'`.")
    "Pass dayfirst = false, max_age or every = 'day'."
    """
    message = re.sub(r"=(True|False)`", lambda found: found[0].lower(), message)
    return re.sub(r"`([a-z_]+)=([^`]*)`", lambda found: " = ".join(filter(None, found.groups())), message)


def _open(monitor: str, memories: dict[str, Memory]) -> list[Listed]:
    return [
        Listed(monitor, source, "ongoing", alert)
        for source, memory in memories.items()
        for alert in memory.alerts
        if alert.ending is None
    ]


def _accepted(place: Path, keys: Sequence[str], monitors: Sequence[Monitor]) -> Watch:
    if not place.exists():
        raise InputError("There is no alert to accept, since these monitors have not run yet.")
    with kept(place) as (state, save):
        known = {each.alert.key: each for m in monitors for each in _open(m.name, state.monitors.get(m.name, {}))}
        for key in keys:
            if key not in known:
                others = f"The open ones are {', '.join(list(known)[:20])}." if known else "None is open."
                raise InputError(f"No open alert has the key {key!r}. {others}")
            known[key].alert.accepted = True
        save()
    accepted = [known[key] for key in keys]
    names = dict.fromkeys(each.monitor for each in accepted)
    return Watch([Report(name, 0, [each for each in accepted if each.monitor == name]) for name in names], mode="ack")
