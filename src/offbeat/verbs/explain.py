"""Which segments account for the gap between actual and expected in some period."""

from calendar import monthrange
from datetime import date
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import DAY
from offbeat.data.dataset import Dataset, result_names
from offbeat.data.events import span
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.errors import InputError
from offbeat.model.budgets import budgets
from offbeat.model.causes import Sums, causes_of, sums_of
from offbeat.report.views import ExplanationView
from offbeat.spans import moment
from offbeat.verbs.coverage import coverage
from offbeat.verbs.loading import in_periods, load
from offbeat.verbs.options import ExplainOptions
from offbeat.verbs.remarks import Remark
from offbeat.verbs.result import Frame, Result, titled
from offbeat.verbs.run import Run, known_events
from offbeat.verbs.signatures import verb

if TYPE_CHECKING:
    import pandas as pd  # noqa: F401

ALLOWANCE = 40
"""Whoever asks about a period has a reason to, so segments share more false alarms than in a scan."""
VERDICTS = {"noise": "the change is within the usual noise", "site-wide": "the change is site-wide"}
CAUSES = ("metric", "actual", "expected", "impact", "share", "event")
TOTALS = ("metric", "actual", "expected", "impact", "left_over", "event", "verdict")
LEAST_SHARE = 2e-4
"""A smaller segment than this cannot account for much of a change in the total."""


def _moment(table: Dataset, name: str, given: Any) -> Any:
    try:
        if not table.clock.is_dated:
            return given if isinstance(given, Integral) else int(str(given))
        if isinstance(given, date):
            return given
        # A month, or a pandas period, stands for its first day as the start and for its last as the end.
        if hasattr(given, "start_time"):
            return (given.start_time if name == "start" else given.end_time).floor("us")
        if len(text := str(given)) == len("2025-03"):
            first = date.fromisoformat(f"{text}-01")
            return first if name == "start" else first.replace(day=monthrange(first.year, first.month)[1])
        return moment(name, text)
    except ValueError:
        wanted = "a date such as 2025-03-14" if table.clock.is_dated else "a period's number, as the data has no dates"
        raise InputError(f"`{name}=` takes {wanted}, not {given!r}.") from None


class Explanation(Result[Frame]):
    """The causes of a period's change. Tables are pandas if the data was, else Polars."""

    _TABLES = ("causes", "totals")

    def __init__(self, run: Run, found: SegmentSeries, window: tuple[int, int]) -> None:
        table, metrics = run.dataset, found.metrics
        self._table, self._step, (self._start, self._end) = table, found.timeline.step, _periods_asked(found, window)
        some_causes, some_totals, remarks = zip(*(_explained(run, found, metric) for metric in metrics), strict=True)
        self._remarks = [(table, [remark for some in remarks for remark in some])]

        self._keys = result_names(table.by + table.segments, (*CAUSES, *TOTALS, "mix", "within"))
        keys = [*map(pl.Series.alias, found.keys, self._keys)]
        causes, totals = pl.concat(some_causes), pl.concat(some_totals)
        columns = (*CAUSES, "mix", "within") if any(metric.per for metric in metrics) else CAUSES
        self._causes = pl.DataFrame([*(key[causes["node"]] for key in keys), *causes.select(columns)])
        self._totals = pl.DataFrame([*(key[totals["node"]] for key in keys[: len(table.by)]), *totals.select(TOTALS)])

    @cached_property
    def causes(self) -> Frame:
        """The segments that account for the gap, largest first. A rate's `impact` is its `mix` plus its `within`."""
        return self._table.hand_back(self._causes)

    @cached_property
    def totals(self) -> Frame:
        """Each metric's gap, what the causes leave over, and a verdict: "segments", "site-wide" or "noise"."""
        return self._table.hand_back(self._totals)

    @cached_property
    def view(self) -> ExplanationView:
        table, count = self._table, len(self._table.by)

        def shown(frame: pl.DataFrame) -> pl.DataFrame:
            """Each site of `by` reads as a metric of its own."""
            frame = titled(frame, table)
            sites = [pl.lit(key).cast(pl.String).fill_null("") for key in frame.get_columns()[:count]]
            name = pl.format("{} ({})", "metric", pl.concat_str(sites, separator=", ")) if sites else pl.col("metric")
            return frame.with_columns(metric=name)[:, count:]

        return ExplanationView(
            source=table.name,
            time_name=table.time,
            step=self._step.name,
            keys=self._keys[count:],
            segments=self._keys[count:],
            notes=self.notes,
            causes=shown(self._causes),
            totals=shown(self._totals),
            start=self._start,
            end=self._end,
        )


def _periods_asked(found: SegmentSeries, window: tuple[int, int]) -> pl.Series:
    """The first and last period of the window, which has to lie within the data."""
    (first, stop), line, text = window, found.timeline, found.dataset.clock.text
    starts, stops = (edges[0, : line.lengths[0]] for edges in line.bounds())
    cells = np.flatnonzero((stops > first) & (starts < stop))
    # A whole day was asked for, but today's hours may not all be in yet.
    day = DAY if found.dataset.clock.is_dated else 1
    if not len(cells) or first < starts[0] or stop - day >= stops[-1]:
        asked = found.dataset.clock.span_text(first, max(first, (stop - 1) // day * day))
        raise InputError(
            f"The period {asked} is not within the data, which runs from {text(starts[0])} to {text(starts[-1])}. "
            "Choose another with `start=` and `end=`."
        )
    return line.times(np.zeros(2, int), cells[[0, -1]])


@verb(ExplainOptions, Explanation["pd.DataFrame"], Explanation[pl.DataFrame])
def explain(data: Any, options: ExplainOptions) -> Explanation[Any]:
    """Which segments account for the gap between actual and expected from `start` to `end`, both included?

    What was expected comes from the periods before `start`. Without `end`, the period is `start` alone. Dates are
    date objects or ISO text. The other options are those of `scan`.

    >>> table = pl.DataFrame({"day": range(60)}).join(pl.DataFrame({"device": ["phone", "desktop"]}), how="cross")
    >>> fell = (pl.col("day") == 59) & (pl.col("device") == "phone")
    >>> table = table.with_columns(visits=pl.when(fell).then(400).otherwise(1000) + pl.col("day") * 7 % 11)
    >>> explain(table, start=59).causes["device"].to_list()
    ['phone']
    """
    dataset, start, end = in_periods(load(data, options), options), options.start, options.end
    if start is None:
        raise InputError("Say which period to explain with `start=`, and `end=` if it is longer than a day.")
    last = _moment(dataset, "end", start if end is None else end)
    window = span(dataset.clock, _moment(dataset, "start", start), last)
    if window[1] <= window[0]:
        raise InputError(f"The period ends ({end}) before it starts ({start}). Swap `start=` and `end=`.")
    if not dataset.segments:
        dataset = dataset.noting("Only the total is judged; to look inside it, use `segments=`.")
        for series in dataset.groups.batches():
            dataset.in_time_order(series)  # Refuses repeated times, which would otherwise be summed.
    segments = SegmentSeries(dataset, LEAST_SHARE)
    false_alarms = budgets(segments.tree, options.false_alarms, ALLOWANCE)
    run = Run(segments, known_events(dataset, options), options.period, false_alarms, partial(_between, *window))
    return Explanation(run, segments, window)


def _between(first: int, stop: int, block: SeriesBlock) -> SeriesBlock:
    """Hold out the periods that overlap these ticks."""
    starts, stops = block.timeline.bounds()
    return block.holding_out((stops > first) & (starts < stop))


def _explained(run: Run, segments: SegmentSeries, metric: Metric) -> tuple[pl.DataFrame, pl.DataFrame, list[Remark]]:
    """One metric's causes, totals and remarks. Refuses a window that cannot be judged."""
    totals = np.arange(segments.totals)
    models = run.each(lambda model: model, [metric], totals)
    block = models[0].block
    when = run.dataset.clock.text(block.timeline.bounds()[0][0, block.asked[0].argmax()])
    if not any((model.block.judge & ~np.isnan(model.block.values)).any() for model in models):
        raise InputError(f"The period from {when} has no complete data for {metric.name!r}. Choose another.")
    if all(np.isnan(model.upper[model.block.judge]).all() for model in models):
        raise InputError(
            f"There is too little history before {when} to say what was expected. "
            "Give at least two weeks of days, or 14 other periods, before `start=`."
        )
    events = [] if block.events is None else np.unique(block.events[block.judge & (block.events >= 0)]).tolist()
    event = ", ".join(dict.fromkeys(run.calendar.events[number].name for number in events)) or None

    def summed(metric: Metric) -> Sums:
        return Sums(*np.concatenate(run.each(sums_of, [metric]), axis=1))

    bases, is_holiday = summed(Metric(metric.per)) if metric.per else None, min(events, default=0) >= run.calendar.own
    causes, sums = causes_of(segments.tree, metric, summed(metric), bases, segments.volumes(metric), event, is_holiday)
    remarks = [remark for model in models for remark in coverage(model, run.dataset)[1]]
    remarks.append(Remark("there is no data for the period", metric.name, np.setdiff1d(totals, sums["node"])))
    remarks += [
        Remark(text, metric.name, sums.filter(verdict=name)["node"].to_numpy()) for name, text in VERDICTS.items()
    ]
    return causes, sums, remarks
