"""Rows summed into periods of any length, knowing which of those periods the data only partly covers."""

from calendar import day_name
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.clock import DAY, SECOND, Clock, Step
from offbeat.data.dataset import Dataset, Floats, Resampled
from offbeat.data.frames import bare
from offbeat.data.metrics import Metric
from offbeat.data.stamps import WEEK, WHOLE, has_split_weeks
from offbeat.errors import InputError
from offbeat.notes import Routine
from offbeat.spans import Every

_LOG_PERIODS = (86_400, 3600, 900, 300, 60)
_FEWEST_PERIODS = 60
"""A log is counted by the longest of those periods, in seconds, that it has this many of."""
_SUNDAY_WEEKS = Every(WEEK // SECOND, weekday=6)


def period_for(table: Dataset, asked: Every | None) -> Every | None:
    """The period that the rows are to be summed by, if they are."""
    if asked in (None, Every(WEEK // SECOND)) and has_split_weeks(table):
        return _SUNDAY_WEEKS
    is_counted = any(metric.counts_rows or metric.counts_distinct for metric in table.metrics)
    if asked or not (is_counted or (table.is_events and table.time)):
        return asked
    if table.clock.column.dtype != pl.Datetime:
        # Segments add up their rows themselves.
        return Every(_LOG_PERIODS[0]) if is_counted or not table.segments else None
    reach = np.ptp(table.clock.ticks([table.clock.instants.argmin(), table.clock.instants.argmax()])) / SECOND
    return Every(next((size for size in _LOG_PERIODS if reach >= _FEWEST_PERIODS * size), _LOG_PERIODS[-1]))


def summed(table: Dataset, every: Every | None, is_live: bool = False) -> Dataset:
    """If the data `is_live`, a yesterday whose rows stop early had an outage, and was not cut short by an export."""
    if every is None:
        return table
    if table.time is None or not table.clock.is_dated:
        raise InputError("Sums and counts by period need dates, and the data has none. Name them with `time=`.")
    step = Step(every.seconds * SECOND or -every.months, is_dated=True)
    if step.size > 0 and step.size % DAY and table.clock.column.dtype == pl.Date:
        raise InputError(f"Column {table.time!r} has dates without hours. Use `every='day'` or longer.")
    starts, cells = _starts(table.clock.column, every).alias("period"), table.leaves
    rows = pl.DataFrame({"series": table.groups.of_rows(), "cell": cells.of_rows()}).with_columns(
        starts,
        instant=table.clock.instants,
        tick=table.clock.ticks(slice(None)),
        start=Clock(starts).ticks(slice(None)),
    )
    is_log = table.is_events or any(metric.counts_distinct for metric in table.metrics)
    rows = rows.with_columns(is_log=pl.lit(True) if is_log else pl.col("series").is_in(_logs(rows)))
    # Where the table says how many days each row covers, weeks are whole or not by that.
    days = table.days if step.size == WEEK else None
    sums, metrics = _sums(table, rows if days is None else rows.with_columns(is_log=False))
    places = rows.join(sums.with_row_index(), ["cell", "period"], "left", maintain_order="left")["index"].to_numpy()
    if days is not None:
        days = np.bincount(
            places, days * rows.select(pl.struct("cell", "tick").is_first_distinct()).to_series().to_numpy()
        )

    frame = cells.keys[sums["cell"]].get_columns() if cells.keys.width else []
    frame += [sums["period"].alias(table.time), *(sums[f"sum{i}"].alias(name) for i, name in enumerate(metrics))]
    averaged = [repr(metric.name) for metric in table.metrics if not (metric.adds_up or metric.top)]
    note = f"Rows were summed by {step.name}" + f", from {day_name[every.weekday]}" * (step.size % WEEK == 0)
    note += f", and {', '.join(averaged)} averaged." if averaged else "."
    extents = _extents_by_metric(table, rows, sums, step) if days is None else {}
    if is_live and step.size == DAY and table.now is not None:
        is_yesterday = (table.now - table.delay - sums["start"].to_numpy()) // DAY == 1
        extents = {name: np.where(is_yesterday & np.isnan(own), 1, own) for name, own in extents.items()}
    return replace(
        table,
        frame=pl.DataFrame({column.name: column for column in frame}),
        whole=None,
        kept=None,
        notes=(*table.notes, note if averaged else Routine(note, f"rows summed by {step.name}")),
        stamps_end=False,
        days=days,
        is_events=False,
        resampled=Resampled(table, step, places, extents, sums["is_log"].to_numpy()),
    )


def _starts(times: pl.Series, every: Every) -> pl.Series:
    """The start of each time's period. Days and longer periods follow the wall clock."""
    days, rest = divmod(every.seconds, DAY // SECOND)
    if every.months or rest or days % 7:
        return times.dt.truncate(f"{every.months}mo" if every.months else f"{every.seconds}s" if rest else f"{days}d")
    shift = f"{every.weekday}d"
    return times.dt.offset_by(f"-{shift}").dt.truncate(f"{days // 7}w").dt.offset_by(shift)


def _sums(table: Dataset, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Columns sum0, sum1... for each cell and period, and the names that they stand for."""
    parts = [Metric(name) for metric in table.metrics for name in (metric.top, metric.per) if name]
    wanted = {metric.name: metric for metric in [*parts, *table.metrics] if not metric.is_derived}
    totals, columns = [], []
    for i, metric in enumerate(wanted.values()):
        top = pl.col(f"sum{i}")
        if metric.counts_distinct:
            columns.append(identities(table, metric).alias(f"sum{i}"))
            totals.append(top.drop_nulls().n_unique())
            continue
        tops, weights = table.amounts(metric)
        columns.append(pl.Series(f"sum{i}", tops, nan_to_null=True))
        if weights is not None:
            columns.append(pl.Series(f"per{i}", weights))
            totals.append(top.sum() / pl.col(f"per{i}").sum())
        else:
            totals.append(pl.when(top.count() > 0).then(top.sum()) if metric.adds_up else top.mean())
    # In a fixed order, so that sums of fractions come out the same whatever the order of the rows.
    ordered = rows.with_columns(columns).sort("cell", "period", "tick")
    sums = ordered.group_by("cell", "period", maintain_order=True).agg(pl.first("series", "start", "is_log"), *totals)
    return sums, list(wanted)


def identities(table: Dataset, metric: Metric) -> pl.Series:
    """A number for each value of a column whose different values are counted, or null where its cell is empty."""
    column = bare(table.frame[metric.name])
    column = column.fill_nan(None) if column.dtype.is_float() else column
    is_empty = column.is_null() | (column.eq_missing("") if column.dtype in (pl.String, pl.Categorical) else False)
    return column.hash().set(is_empty, None)


def _extents_by_metric(table: Dataset, rows: pl.DataFrame, sums: pl.DataFrame, step: Step) -> dict[str, Floats]:
    def extents_of(some: pl.DataFrame) -> Floats:
        return sums.join(_extents(some, step), ["series", "start"], "left", maintain_order="left")["extent"].to_numpy()

    of_all, extents = extents_of(rows), {}
    for metric in table.metrics:
        is_summed = metric.adds_up and not metric.counts_distinct
        blank = np.isnan(table.numbers(metric.name)) if is_summed else np.zeros(1, bool)
        extents[metric.name] = extents_of(rows.filter(~blank)) if blank.any() else of_all
    return extents


def _logs(rows: pl.DataFrame) -> list[int]:
    """The series whose times repeat or come at no steady pace."""
    apart = pl.col("apart")
    gaps = rows.sort("cell", "tick").select(
        "series", apart=pl.when(pl.col("cell").diff() == 0).then(pl.col("tick").diff())
    )
    multiples = apart / apart.quantile(0.1, "lower").clip(1)
    is_log = ((apart == 0).mean() > 0.01) | (((multiples - multiples.round()).abs() > 0.15).mean() > 0.3)
    return gaps.group_by("series").agg(is_log=is_log).filter("is_log")["series"].to_list()


def _extents(rows: pl.DataFrame, step: Step) -> pl.DataFrame:
    """Each series' periods by their number of rows, null where those start late, stop early or are too few."""
    tick, start, apart = pl.col("tick"), pl.col("start"), pl.col("tick").diff().over("series")
    times = (
        rows.select("series", "is_log", "start", "tick", "instant")
        .unique()
        .sort("series", "tick")
        .with_columns(apart=apart)
    )
    times = times.with_columns(
        pace=pl.col("apart").replace(0, None).min().over("series").fill_null(0),
        wait=pl.col("apart").mean().over("series").fill_null(0),
    )
    found = times.group_by("series", "start").agg(
        pl.len(), pl.first("pace", "wait", "is_log"), first=tick.min(), last=tick.max()
    )
    found = found.with_columns(stop=pl.Series(step.after(found["start"].to_numpy(), 1)))
    is_first, is_last = start == start.min(), start == start.max()
    luck = 3 * (pl.col("wait") - pl.col("pace")) * pl.col("is_log")

    def unusual(idle: pl.Expr, edge: pl.Expr, least: pl.Expr) -> pl.Expr:
        return edge & (idle > pl.max_horizontal(idle.filter(~edge).quantile(0.9), least) + luck)

    late = unusual(pl.col("first") - start, is_first, pl.col("pace") - 1)
    early = unusual(pl.col("stop") - pl.col("last"), is_last, pl.col("pace"))
    density = pl.col("len") / (pl.col("stop") - start)
    thin = density < WHOLE * density.median() - 3 * (density - density.median()).abs().median()
    thin &= pl.col("len") < pl.col("len").median()
    extent = pl.when("is_log").then(1.0).otherwise(pl.col("len") / pl.col("len").median())
    is_partial = late | early | (thin & ~pl.col("is_log"))
    return found.select("series", "start", extent=pl.when(~is_partial).then(extent).over("series"))
