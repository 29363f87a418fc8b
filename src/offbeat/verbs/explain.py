"""What accounts for the gap between actual and expected in some period, and how sure that is."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock
from offbeat.data.dataset import Dataset, result_names
from offbeat.data.funnels import Factor, Funnel, columns_of, funnel_to, rate_named
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.data.two_periods import paired
from offbeat.errors import InputError
from offbeat.model.budgets import budgets
from offbeat.notes import Routine
from offbeat.reading import listing
from offbeat.report.views import TITLE, ExplanationView
from offbeat.verbs.accounts import account, drivers_of, periods_of
from offbeat.verbs.asked import cells_of, lag_of, window_of
from offbeat.verbs.control import control_rows
from offbeat.verbs.coverage import coverage
from offbeat.verbs.expectations import Expectation
from offbeat.verbs.filters import large_enough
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
FEWEST_BEFORE = 3
"""The periods of history that it takes to expect something."""
LEAST_SHARE = 2e-4
"""A smaller segment than this cannot account for much of a change in the total."""
CAUSES = ("metric", "actual", "expected", "impact", "share", "event")
TOTALS = ("metric", "actual", "expected", "impact", "left_over", "event", "verdict", "lower", "upper")
DRIVERS = ("metric", "numerator", "denominator", "actual", "expected", "impact")
_NO_DRIVERS = {"site": pl.Int64, **dict.fromkeys(DRIVERS[:3], pl.String), **dict.fromkeys(DRIVERS[3:], pl.Float64)}


class Explanation(Result[Frame]):
    """The causes of a period's change. Tables are pandas if the data was, else Polars."""

    _TABLES = ("causes", "totals", "drivers")

    def __init__(self, first: Expectation, cells: Integers, options: ExplainOptions) -> None:
        table, found = first.run.dataset, first.segments
        self._table, self._cells, self._expectations = table, cells, [first.of(metric) for metric in found.metrics]
        some_causes, some_totals, remarks = zip(*map(_explained, self._expectations), strict=True)
        self._remarks = [(table, [remark for some in remarks for remark in some])]
        drivers = [
            drivers_of(each, funnel, totals["site"].to_numpy())
            for each, totals in zip(self._expectations, some_totals, strict=True)
            if len(funnel := _funnel(each.metric, table, options.funnel)) > 1
        ]
        self._keys = result_names(table.by + table.segments, (*CAUSES, *TOTALS, *DRIVERS, "mix", "within", "move"))
        keys = [*map(pl.Series.alias, found.keys, self._keys)]

        def named(rows: pl.DataFrame, number: str, columns: tuple[str, ...]) -> pl.DataFrame:
            shown = keys if number == "node" else keys[: len(table.by)]
            return pl.DataFrame([*(key[rows[number]] for key in shown), *rows.select(columns)])

        impact, pair = pl.col("impact"), pl.struct("metric", pl.min_horizontal("node", "partner"))
        causes = pl.concat(some_causes).filter(large_enough(options, impact, impact / pl.col("expected").abs()))
        causes = causes.with_columns(
            move=pl.when(pl.col("partner").is_not_null()).then(pair).rank("dense").cast(pl.Int64)
        )
        self._causes = named(
            causes, "node", (*CAUSES, *(("mix", "within") * any(m.per for m in found.metrics)), "move")
        )
        self._totals = named(pl.concat(some_totals), "site", TOTALS)
        self._drivers = named(
            pl.concat([pl.DataFrame(schema=_NO_DRIVERS), *drivers], how="diagonal_relaxed"), "site", DRIVERS
        )

    @cached_property
    def causes(self) -> Frame:
        """The segments that account for the gap, largest first. A rate's `impact` is its `mix` plus its `within`.

        Where traffic has moved to a new address, the old and the new one have the same number under `move`.
        """
        return self._table.hand_back(self._causes)

    @cached_property
    def totals(self) -> Frame:
        """Each metric's gap, the 95% range of what was expected, what the causes leave over, and a verdict.

        That is "segments", "site-wide", "unusual" where there are no segments, "noise" or "unclear".
        """
        return self._table.hand_back(self._totals)

    @cached_property
    def drivers(self) -> Frame:
        """For each metric that is a product, such as revenue, what each factor adds to its gap."""
        return self._table.hand_back(self._drivers)

    @cached_property
    def view(self) -> ExplanationView:
        table, count, first = self._table, len(self._table.by), self._expectations[0]
        timeline, columns = first.segments.timeline, columns_of(table)

        def shown(frame: pl.DataFrame) -> pl.DataFrame:
            """Each site of `by` reads as a metric of its own."""
            frame = titled(frame, table)
            sites = [pl.lit(key).cast(pl.String).fill_null("") for key in frame.get_columns()[:count]]
            name = pl.format("{} ({})", "metric", pl.concat_str(sites, separator=", ")) if sites else pl.col("metric")
            return frame.with_columns(pl.col("metric").alias(TITLE), metric=name)[:, count:]

        def periods(expectation: Expectation) -> pl.DataFrame:
            rows = periods_of(expectation, self._cells)
            keys = (first.segments.keys[:, place][rows["site"]].alias(str(place)) for place in range(count))
            return shown(pl.DataFrame([*keys, *rows]))

        def ends(lag: int) -> tuple[Any, Any]:
            start, end = timeline.times(np.zeros(2, int), self._cells[[0, -1]] - lag)
            return start, end

        pairs = self._drivers.select("numerator", "denominator").unique().rows()
        return ExplanationView(
            source=table.name,
            time_name=table.time,
            step=timeline.step.name,
            keys=self._keys[count:],
            segments=self._keys[count:],
            notes=self.notes,
            metrics={metric.title: metric for metric in table.metrics},
            causes=shown(self._causes),
            totals=shown(self._totals),
            drivers=shown(self._drivers),
            factors={pair: rate_named(Factor(*pair), columns) for pair in pairs},
            period=ends(0),
            against=None if first.lag is None else ends(first.lag),
            names=table.periods,
            periods=lambda: pl.concat(map(periods, self._expectations)),
            has_control=first.control is not None,
            lacking=len(self._cells) - int(first.asked.any(axis=0).sum()),
        )


@verb(ExplainOptions, Explanation["pd.DataFrame"], Explanation[pl.DataFrame])
def explain(data: Any, options: ExplainOptions) -> Explanation[Any]:
    """What accounts for the gap between actual and expected from `start` to `end`, both included?

    What was expected comes from the periods before `start`, or is what the period of `against` had: "previous",
    "year" or a first date. `control` names untouched segments that show what the rest would have done, as in
    `{"page": "/blog/*"}`. `funnel` lists columns that lead to one another, where their names do not show it. Without
    `end`, the period is `start` alone. An export of two periods needs neither. Dates are date objects or ISO text.
    The other options are those of `scan`.

    >>> table = pl.DataFrame({"day": range(60)}).join(pl.DataFrame({"device": ["phone", "desktop"]}), how="cross")
    >>> fell = (pl.col("day") == 59) & (pl.col("device") == "phone")
    >>> table = table.with_columns(visits=pl.when(fell).then(400).otherwise(1000) + pl.col("day") * 7 % 11)
    >>> explain(table, start=59).causes["device"].to_list()
    ['phone']
    """
    if unused := [name for name in ("since", "severity") if getattr(options, name) is not None]:
        raise InputError(f"`{unused[0]}=` picks among incidents, and explain has none. Leave it out.")
    dataset = _loaded(data, options)
    if (options.start is None or not dataset.time) and (
        both := paired(dataset, treat=dict(options.treat), dayfirst=options.dayfirst)
    ):
        dataset, options = both, replace(options, start=1, end=1, against="previous", holidays=None, events=None)
    else:
        dataset = in_periods(dataset, options)
    window, control = window_of(dataset, options.start, options.end), None
    if not dataset.segments:
        dataset = dataset.noting(
            Routine("Only the total is judged; to look inside it, use `segments=`.", "no segments")
        )
        for series in dataset.groups.batches():
            dataset.in_time_order(series)  # Refuses repeated times, which would otherwise be summed.
    if options.control:
        rows = control_rows(dataset, options.control)
        segments, control = SegmentSeries(dataset, LEAST_SHARE, ~rows), SegmentSeries(dataset, np.inf, rows)
    else:
        segments = SegmentSeries(dataset, LEAST_SHARE)
    cells = cells_of(dataset, segments.timeline, window)
    lag = None if options.against is None else lag_of(dataset, segments.timeline, cells, options.against)
    false_alarms = budgets(segments.tree, options.false_alarms, ALLOWANCE)
    calendar, masking = known_events(dataset, options), partial(_among, cells)
    run = Run(segments, calendar, options.period, false_alarms, masking, fewest=FEWEST_BEFORE)
    return Explanation(Expectation(run, segments, segments.metrics[0], lag, control), cells, options)


def _loaded(data: Any, options: ExplainOptions) -> Dataset:
    """The data, in which the funnel's columns are among the metrics and the control's among the segments."""
    named = {name.casefold() for name in (*options.value, *options.segments, *options.by)}
    value = [name for name in options.funnel if options.value and name.casefold() not in named]
    segments = [name for name, _ in options.control if options.segments and name.casefold() not in named]
    dataset = load(data, replace(options, value=(*options.value, *value), segments=(*options.segments, *segments)))
    amounts = [metric.name for metric in dataset.metrics if metric.adds_up]
    if unknown := [name for name in options.funnel if name.casefold() not in map(str.casefold, amounts)]:
        raise InputError(f"`funnel=` takes columns that add up, which are {listing(amounts, 8)}, not {unknown[0]!r}.")
    return dataset


def _funnel(metric: Metric, dataset: Dataset, given: Funnel) -> Funnel:
    """The funnel that ends in a metric: a part of the one that was `given`, or else one that the columns show."""
    if not given:
        return funnel_to(metric, columns_of(dataset))
    spelled = {column.name.casefold(): column.name for column in dataset.metrics}
    funnel = tuple(spelled[name.casefold()] for name in given)
    return funnel[: funnel.index(metric.name) + 1] if metric.name in funnel else ()


def _among(cells: Integers, block: SeriesBlock) -> SeriesBlock:
    return block.holding_out(np.broadcast_to(np.isin(np.arange(block.values.shape[1]), cells), block.values.shape))


def _explained(expectation: Expectation) -> tuple[pl.DataFrame, pl.DataFrame, list[Remark]]:
    """One metric's causes, totals and remarks. Refuses a window that cannot be judged."""
    run, name, block = expectation.run, expectation.metric.name, expectation.blocks[0]
    when = run.dataset.clock.text(block.timeline.bounds()[0][0, block.asked[0].argmax()])
    present = np.concatenate([some.judge & np.isfinite(some.values) for some in expectation.blocks])
    if not present.any():
        raise InputError(f"The period from {when} has no complete data for {name!r}. Choose another.")
    if not expectation.asked.any():
        if expectation.control and not expectation.control.sums(expectation.metric).tops[0, block.asked[0]].any():
            raise InputError(f"The control has no {name!r} from {when} on, so it shows nothing. Choose another.")
        lacking = (
            "The period to compare with has no data"
            if expectation.lag
            else f"There is too little history before {when}"
        )
        raise InputError(
            f"{lacking} for {name!r}{' in the control' * bool(expectation.control)}, so nothing can be expected. "
            f"Give at least {FEWEST_BEFORE} periods before `start=`, or compare with another period by `against=`."
        )
    events = [] if block.events is None else np.unique(block.events[block.judge & (block.events >= 0)]).tolist()
    event = ", ".join(dict.fromkeys(run.calendar.events[number].name for number in events)) or None
    causes, totals = account(expectation, event, min(events, default=0) >= run.calendar.own)
    remarks = [remark for model in expectation.models for remark in coverage(model, run.dataset)[1]]
    is_asked, is_short = expectation.asked.any(axis=1), (block.asked[0] & ~expectation.asked).any(axis=1)
    remarks.append(Remark("there is no data for the period", name, np.flatnonzero(~is_asked)))
    short = "a part of the period lacks data, and is left out of both the actual and the expected total"
    return causes, totals, [*remarks, Remark(short, name, np.flatnonzero(is_asked & is_short))]
