"""The newest period, judged from the past alone."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import DAY, HOUR, SECOND
from offbeat.data.dataset import Dataset
from offbeat.data.segments import SegmentSeries
from offbeat.data.timeline import RETIRED_AFTER
from offbeat.data.two_periods import two_periods
from offbeat.errors import InputError
from offbeat.model.peers import among_families
from offbeat.verbs.filters import filtered
from offbeat.verbs.findings import Findings, find, prepare, retired
from offbeat.verbs.loading import in_periods, judged_apart
from offbeat.verbs.options import CheckOptions
from offbeat.verbs.remarks import Remark
from offbeat.verbs.run import Run, known_events
from offbeat.verbs.scan import Scan
from offbeat.verbs.signatures import verb

if TYPE_CHECKING:
    import pandas as pd  # noqa: F401

CHECK_ALLOWANCE = 150
"""In a check, a site's segments get the false alarms of this many single series: about one in twenty mornings."""
_NOT_JUDGED = "the newest period has no value or too little history, and was not judged"


class NoVerdictError(InputError):
    """The periods that were held out have no value, or too little history."""


@verb(CheckOptions, Scan["pd.DataFrame"], Scan[pl.DataFrame])
def check(data: Any, options: CheckOptions) -> Scan[Any]:
    """Are the `last` newest complete periods normal, judged only from those before them?

    An incident that began earlier and still goes on is reported from its start, and so is a series of `by` that has
    stopped sending rows. If the newest period ended more than `max_age` ago ("36h", "2d", or a number of days),
    this raises `InputError`. The other options are those of `scan`.

    >>> visits = [100 + day * 7 % 11 for day in range(40)]
    >>> check([*visits, 3]).incidents.select("kind", "start", "ongoing").rows()
    [('outage', 40, True)]
    """
    return Scan(*judged_apart(data, options, partial(_checked, options)))


def _checked(options: CheckOptions, dataset: Dataset) -> Findings:
    if not dataset.time and two_periods(dataset, dict(options.treat), options.dayfirst):
        raise InputError("This table compares two periods, and has no newest one to check. Use scan or explain.")
    dataset = in_periods(dataset, options)
    return held_out(run_of_check(dataset, options), options)


def run_of_check(dataset: Dataset, options: CheckOptions) -> Run:
    """A run that holds out the newest periods of a dataset that is `in_periods`."""
    if dataset.time is None and (dataset.labels or options.time is False):
        raise InputError(
            "These rows are a list, so none is the newest. Use scan, or name a date or a counter with `time=`."
        )
    if options.max_age is not None and not dataset.clock.is_dated:
        raise InputError("`max_age=` needs dates, and the data has none. Name the date column with `time=`.")
    masking = partial(holding_out_newest, options.last)
    return prepare(dataset, options, known_events(dataset, options), masking, CHECK_ALLOWANCE)


def held_out(run: Run, options: CheckOptions) -> Findings:
    """What there is to say of the periods that a run holds out. Refuses them if they are stale or cannot be judged."""
    dataset, run = run.dataset, replace(run, peers={})
    if isinstance(segments := run.series, SegmentSeries):
        for block in run.blocks(np.arange(segments.totals), [m for m in segments.metrics if not m.per]):
            run.peers[block.metric] = among_families(segments.sums(block.metric).tops, segments.tree, block)
    findings = find(run)
    totals = findings.series.filter(pl.col("series") < run.series.totals)
    asked = totals.filter("is_asked")
    if asked.height and isinstance(options.max_age, timedelta):
        _refuse_stale(dataset, asked.sort("stop").row(-1, named=True), options.max_age)
    if not asked["is_judged"].any():
        newest = f" ({dataset.clock.text(asked['last'].max())})" if asked.height and dataset.time else ""
        raise NoVerdictError(
            f"The newest period{newest} cannot be judged: it has no value, or too little history before it "
            f"({totals['n'].to_numpy().max()} values in all). Give at least two weeks of days, or 14 periods."
        )
    checked = asked.filter("is_judged").select(pl.col("first").max().over("step").min(), pl.max("last")).row(0)
    is_gone = (pl.col("series") >= run.series.totals) & (pl.col("kind") == "outage") & (pl.col("steps") > RETIRED_AFTER)
    unjudged = asked.filter(is_judged=False).partition_by("metric")
    span = dataset.clock.span_text(*checked)
    remarks = [
        Remark(f"checked {span}, with a baseline from earlier periods only", brief=f"{span} as the newest"),
        *findings.remarks,
        *(Remark(_NOT_JUDGED, part["metric"][0], part["series"].to_numpy()) for part in unjudged),
        retired(totals.filter(is_asked=False)["series"].n_unique() + findings.incidents.filter(is_gone).height),
    ]
    return filtered(
        replace(findings, incidents=findings.incidents.filter(~is_gone), remarks=remarks, checked=checked), options
    )


def holding_out_newest(last: int, block: SeriesBlock) -> SeriesBlock:
    """Hold out the `last` newest complete periods of each series that is not retired."""
    cells = np.arange(block.values.shape[1])
    age = np.where(block.complete, cells, -1).max(axis=1, keepdims=True) - cells
    return block.holding_out((age >= 0) & (age < last) & block.timeline.is_current[:, None])


def _refuse_stale(dataset: Dataset, newest: dict[str, Any], oldest: timedelta) -> None:
    age = dataset.now - newest["stop"]
    if age - dataset.delay > oldest.total_seconds() * SECOND:
        ago = f"{age / DAY:.1f} days" if age >= 2 * DAY else f"{age / HOUR:.1f} hours"
        raise InputError(
            f"The data is stale: its newest complete period is {dataset.clock.text(newest['last'])}, which ended "
            f"{ago} ago. Refresh the data, or allow more with `max_age=`."
        )
