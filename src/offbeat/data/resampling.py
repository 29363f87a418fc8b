"""Rows summed into hours, days, weeks or months, knowing which of those periods the data only partly covers."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.clock import DAY, HOUR, Clock, Step
from offbeat.data.dataset import Dataset, Floats, Resampled
from offbeat.data.metrics import Metric
from offbeat.errors import InputError

EVERY = {"hour": ("1h", HOUR), "day": ("1d", DAY), "week": ("1w", 7 * DAY), "month": ("1mo", -1)}

# A day that is an hour short, or a month that is a day short, is still judged, by what it does hold.
_WHOLE = 0.955


def summed(table: Dataset, every: str | None) -> Dataset:
    if every is None:
        return table
    unit = str(every).lower().removesuffix("s")
    if unit not in EVERY:
        raise InputError(f"`every=` takes hour, day, week or month, not {every!r}.")
    if table.time is None or not table.clock.is_dated:
        raise InputError("`every=` needs dates, and the data has none. Name the date column with `time=`.")
    if unit == "hour" and table.clock.column.dtype == pl.Date:
        raise InputError(f"Column {table.time!r} has dates without hours. Use `every='day'` or longer.")
    interval, size = EVERY[unit]
    step, starts = Step(size, is_dated=True), table.clock.column.dt.truncate(interval).alias("period")
    cells = table.leaves
    rows = pl.DataFrame({"series": table.groups.of_rows(), "cell": cells.of_rows()}).with_columns(
        starts,
        instant=table.clock.instants,
        tick=table.clock.ticks(slice(None)),
        start=Clock(starts).ticks(slice(None)),
    )
    rows = rows.with_columns(
        is_log=pl.lit(True) if table.metrics[0].counts_rows else pl.col("series").is_in(_logs(rows))
    )
    sums, metrics = _sums(table, rows)

    def extents_of(some: pl.DataFrame) -> Floats:
        return sums.join(_extents(some, step), ["series", "start"], "left", maintain_order="left")["extent"].to_numpy()

    blanks = {metric.name: np.isnan(table.numbers(metric.name)) & metric.adds_up for metric in table.metrics}
    of_all = extents_of(rows)
    extents = {name: extents_of(rows.filter(~blank)) if blank.any() else of_all for name, blank in blanks.items()}

    frame = cells.keys[sums["cell"]].get_columns() if cells.keys.width else []
    frame += [sums["period"].alias(table.time), *(sums[f"sum{i}"].alias(name) for i, name in enumerate(metrics))]
    averaged = [repr(metric.name) for metric in table.metrics if not (metric.adds_up or metric.per)]
    note = f"Rows were summed by {unit}" + (", from Monday" if unit == "week" else "")
    note += f", and {', '.join(averaged)} averaged." if averaged else "."
    result = replace(
        table,
        frame=pl.DataFrame({column.name: column for column in frame}),
        whole=None,
        kept=None,
        notes=(*table.notes, note),
    )
    places = rows.join(sums.with_row_index(), ["cell", "period"], "left", maintain_order="left")["index"].to_numpy()
    return replace(result, resampled=Resampled(table, step, places, extents, sums["is_log"].to_numpy()))


def _sums(table: Dataset, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Columns sum0, sum1... for each cell and period, and the names that they stand for."""
    parts = [Metric(name) for metric in table.metrics for name in (metric.top, metric.per) if name]
    wanted = {metric.name: metric for metric in [*parts, *table.metrics] if not metric.is_derived}
    totals = []
    for i, metric in enumerate(wanted.values()):
        tops, weights = table.amounts(metric)
        rows = rows.with_columns(pl.Series(f"sum{i}", tops, nan_to_null=True))
        top = pl.col(f"sum{i}")
        if weights is not None:
            rows = rows.with_columns(pl.Series(f"per{i}", weights))
            totals.append(top.sum() / pl.col(f"per{i}").sum())
        else:
            totals.append(pl.when(top.count() > 0).then(top.sum()) if metric.adds_up else top.mean())
    # In a fixed order, so that sums of fractions come out the same whatever the order of the rows.
    ordered = rows.sort("cell", "period", "tick")
    sums = ordered.group_by("cell", "period", maintain_order=True).agg(pl.first("series", "start", "is_log"), *totals)
    return sums, list(wanted)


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
    thin = density < _WHOLE * density.median() - 3 * (density - density.median()).abs().median()
    thin &= pl.col("len") < pl.col("len").median()
    extent = pl.when("is_log").then(1.0).otherwise(pl.col("len") / pl.col("len").median())
    is_partial = late | early | (thin & ~pl.col("is_log"))
    return found.select("series", "start", extent=pl.when(~is_partial).then(extent).over("series"))
