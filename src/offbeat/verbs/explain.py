"""Which segments account for the gap between actual and expected in some period."""

from calendar import monthrange
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.data.calendar import span
from offbeat.data.clock import DAY
from offbeat.data.dataset import Dataset, result_names
from offbeat.data.resampling import Periods
from offbeat.data.site import Site, site
from offbeat.errors import InputError
from offbeat.report.views import ExplanationView
from offbeat.verbs.causes import causes_of
from offbeat.verbs.nodes import summable
from offbeat.verbs.options import ScanOptions, whole
from offbeat.verbs.remarks import Remark
from offbeat.verbs.result import Result, titled
from offbeat.verbs.settings import Settings, load_table, set_up

CAUSES = ("metric", "actual", "expected", "impact", "share", "event")
TOTALS = ("metric", "actual", "expected", "impact", "left_over", "event", "verdict")
LEAST_SHARE = 2e-4
"""A smaller segment than this cannot account for much of a change in the total."""


def explain(data: Any, start: Any, end: Any = None, **options: Unpack[ScanOptions]) -> "Explanation":
    """Which segments account for the gap between actual and expected from `start` to `end`, both included?

    What was expected comes from the periods before `start`. Without `end`, the period is `start` alone. Dates are
    date objects or ISO text. The other options are those of `scan`.

    >>> table = pl.DataFrame({"day": range(60)}).join(pl.DataFrame({"device": ["phone", "desktop"]}), how="cross")
    >>> fell = (pl.col("day") == 59) & (pl.col("device") == "phone")
    >>> table = table.with_columns(visits=pl.when(fell).then(400).otherwise(1000) + pl.col("day") * 7 % 11)
    >>> explain(table, start=59).causes["device"].to_list()
    ['phone']
    """
    with parallel.using(whole("threads", options.get("threads"))):
        periods, settings = set_up(load_table(data, options), options)
        table = periods.table
        window = span(table.clock, _moment(table, "start", start), _moment(table, "end", start if end is None else end))
        if window[1] <= window[0]:
            raise InputError(f"The period ends ({end}) before it starts ({start}). Swap `start=` and `end=`.")
        return Explanation(periods, replace(settings, window=window))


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
        return (date if len(text) <= len("2025-03-14") else datetime).fromisoformat(text)
    except ValueError:
        wanted = "a date such as 2025-03-14" if table.clock.is_dated else "a period's number, as the data has no dates"
        raise InputError(f"`{name}=` takes {wanted}, not {given!r}.") from None


class Explanation(Result):
    """The causes of a period's change. Tables are pandas if the data was, else Polars."""

    def __init__(self, periods: Periods, settings: Settings) -> None:
        table = self._table = periods.table
        metrics, self._remarks = summable(table)
        if not table.segments:
            self._remarks.append(Remark("only the total is judged; to look inside it, use `segments=`"))
            for series in table.groups.batches():
                table.in_time_order(series)  # Refuses repeated times, which would otherwise be summed.
        found = site(periods, metrics, LEAST_SHARE)
        self._step, (self._start, self._end) = found.timeline.step, _periods_asked(found, settings)
        some_causes, some_totals, remarks = zip(
            *(causes_of(found, metric, settings) for metric in metrics), strict=True
        )
        self._remarks += [remark for some in remarks for remark in some]

        self._keys = result_names(table.by + table.segments, (*CAUSES, *TOTALS, "mix", "within"))
        keys = [*map(pl.Series.alias, found.lattice.keys, self._keys)]
        causes, totals = pl.concat(some_causes), pl.concat(some_totals)
        columns = (*CAUSES, "mix", "within") if any(metric.per for metric in metrics) else CAUSES
        self._causes = pl.DataFrame([*(key[causes["node"]] for key in keys), *causes.select(columns)])
        self._totals = pl.DataFrame([*(key[totals["node"]] for key in keys[: len(table.by)]), *totals.select(TOTALS)])

    @cached_property
    def causes(self) -> Any:
        """The segments that account for the gap, largest first. A rate's `impact` is its `mix` plus its `within`."""
        return self._table.hand_back(self._causes)

    @cached_property
    def totals(self) -> Any:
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


def _periods_asked(found: Site, settings: Settings) -> pl.Series:
    """The first and last period of the window, which has to lie within the data."""
    assert settings.window is not None
    (first, stop), line, text = settings.window, found.timeline, found.table.clock.text
    starts, stops = (edges[0, : line.lengths[0]] for edges in line.bounds())
    cells = np.flatnonzero((stops > first) & (starts < stop))
    # A whole day was asked for, but today's hours may not all be in yet.
    day = DAY if found.table.clock.is_dated else 1
    if not len(cells) or first < starts[0] or stop - day >= stops[-1]:
        asked = found.table.clock.span_text(first, max(first, (stop - 1) // day * day))
        raise InputError(
            f"The period {asked} is not within the data, which runs from {text(starts[0])} to {text(starts[-1])}. "
            "Choose another with `start=` and `end=`."
        )
    return line.times(np.zeros(2, int), cells[[0, -1]])
