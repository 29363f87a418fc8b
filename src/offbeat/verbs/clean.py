"""The user's own table, without its glitches."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.bulk_export import POSITION
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.ratios import MOST_DECIMALS, decimals_of
from offbeat.data.running import steps_of
from offbeat.errors import InputError
from offbeat.verbs.consistency import Repairs, keep_consistent, keep_positions
from offbeat.verbs.options import CleanOptions
from offbeat.verbs.ranked import Ranked
from offbeat.verbs.rewriting import Cells, rewritten
from offbeat.verbs.run import Run

GLITCHES = ["spike", "drop", "outage"]
_NONE = np.empty(0, int), np.empty(0)
_TARGETS = {"expected": pl.col("expected"), "clip": pl.col("value").clip("lower", "upper"), "drop": pl.col("value")}


def cleaned(sources: Sequence[Ranked], options: CleanOptions, as_written: bool) -> list[Any]:
    """Each source's table. With `as_written`, the labels of a file stay its text."""
    counts = {
        name: sum(getattr(source, table).height for source in sources)
        for name, table in (("id", "incidents"), ("story", "stories"))
    }
    chosen = _chosen(counts, options)
    return [_cleaned(source, source.incidents.filter(chosen), options.how, as_written) for source in sources]


def _chosen(counts: dict[str, int], options: CleanOptions) -> pl.Expr:
    named = []
    for column, given, subject in (
        ("id", options.ids, "incident has the id"),
        ("story", options.stories, "story has the number"),
    ):
        if given is None:
            continue
        wanted, count = list(given) if isinstance(given, Iterable) else [given], counts[column]
        if unknown := [one for one in wanted if not (isinstance(one, Integral) and 1 <= int(one) <= count)]:
            known = f"they run from 1 to {count}" if count else "the scan found none"
            raise InputError(f"No {subject} {unknown[0]!r}: {known}.")
        named.append(pl.col(column).is_in([int(one) for one in wanted]))
    chosen = pl.any_horizontal(named) if named else pl.col("event").is_null()
    return (
        chosen & pl.col("kind").is_in(GLITCHES) & (options.severity is None or pl.col("severity") == options.severity)
    )


def _cleaned(found: Ranked, incidents: pl.DataFrame, how: str, as_written: bool) -> Any:
    table = found.table.source
    if any(metric.counts_rows or metric.counts_distinct for metric in table.metrics):
        raise InputError(
            "A log of events has no values to repair. Count its rows by period first, and clean that table."
        )
    targets = {
        metric.name: _targets(found, metric, own, how)
        for metric in table.metrics
        if (own := incidents.filter(metric=metric.name)).height
    }
    if pairs := table.unpaired:
        moved = {name: (pairs.rows[rows], values) for name, (rows, values) in targets.items()}
        targets = {pairs.columns[name]: (rows[rows >= 0], values[rows >= 0]) for name, (rows, values) in moved.items()}
        table = pairs.source
    cells = (
        {n: (table.positions(rows), v) for n, (rows, v) in targets.items()} if how == "drop" else _cells(table, targets)
    )
    if stack := table.unstacked:
        rows = np.concatenate([np.empty(0, int), *(stack.rows[name][own] for name, (own, _) in cells.items())])
        values = np.concatenate([[], *(own for _, own in cells.values())])
        table, cells = stack.source, {stack.source.metrics[0].name: (rows[rows >= 0], values[rows >= 0])}
    kept = np.ones((table.frame if table.whole is None else table.whole).height, bool)
    for rows, _ in cells.values() if how == "drop" else ():
        kept[rows] = False
    return rewritten(table, {} if how == "drop" else cells, kept, as_written)


def _targets(found: Ranked, metric: Metric, incidents: pl.DataFrame, how: str) -> tuple[Integers, Floats]:
    """The rows of a dataset that some incidents lie in, and what they should hold, at their column's rounding."""
    run, table = found.findings.run, found.table.source
    points = found.points_of(incidents).join(incidents.select("series", "kind", incident="id"), ["series", "incident"])
    # An outage is repaired from end to end, though on a quiet day it may not leave the band.
    points = points.filter(pl.col("flagged") | (pl.col("kind") == "outage")).drop_nulls(["value", "lower"])
    points = points.with_columns(target=_TARGETS[how])
    is_summed = bool(table.segments) or run.dataset.resampled is not None
    rows, values = _shared_out(run, metric, points) if is_summed else _direct(table, metric, points.drop_nulls("row"))
    if (decimals := decimals_of(table.numbers(metric.name))) == MOST_DECIMALS:
        return rows, values
    units = values * 10.0**decimals
    if is_summed:
        # Rounding the running total keeps a repair that is spread over many small rows at its full size.
        units = np.diff(np.cumsum(units).round(), prepend=0)
    elif how == "clip":
        units = np.where(values > table.numbers(metric.name, rows), np.ceil(units), np.floor(units))
    return rows, units.round() / 10.0**decimals


def _cells(table: Dataset, targets: dict[str, tuple[Integers, Floats]]) -> Cells:
    """The cells of the user's table that change: those of the `targets`, and those that depend on them."""
    repairs, position = Repairs(table.frame if table.whole is None else table.whole), None
    for metric in table.metrics:
        repaired = zip(targets.get(metric.name, _NONE), _emptied(table, metric, targets), strict=True)
        rows, values = map(np.concatenate, repaired)
        if metric.name == POSITION and POSITION not in repairs.frame.columns:
            position = table.positions(rows), values
        elif metric.is_cumulative:
            repairs.put(metric.name, *_accumulated(table, repairs.old(metric.name), metric.name, rows, values))
        else:
            repairs.put(metric.name, table.positions(rows), values)
    if targets:
        keep_consistent(repairs, table.metrics)
        keep_positions(repairs, position)
    touched = {name: np.flatnonzero(repairs.touched(name)) for name in repairs.changed}
    return {name: (rows, repairs.new(name)[rows]) for name, rows in touched.items() if len(rows)}


def _emptied(table: Dataset, metric: Metric, targets: dict[str, tuple[Integers, Floats]]) -> tuple[Integers, Floats]:
    """The rows where an average is 0 for want of a weight that is now repaired, and its series' usual value."""
    if metric.top or metric.per is None or metric.per not in targets:
        return _NONE
    values, weights, (rows, repaired) = table.numbers(metric.name), table.numbers(metric.per), targets[metric.per]
    rows = rows[(weights[rows] == 0) & (values[rows] == 0) & (repaired > 0)]
    known = pl.DataFrame({"part": table.leaves.of_rows(), "value": np.where(weights > 0, values, np.nan)})
    usual = known.select(pl.col("value").fill_nan(None).median().over("part").fill_null(0)).to_series()
    return rows, usual.to_numpy()[rows]


def _accumulated(
    table: Dataset, totals: Floats, name: str, rows: Integers, increments: Floats
) -> tuple[Integers, Floats]:
    """A running total with new increments in some rows: the positions of all that follow them, and their values."""
    steps = steps_of(table, totals[table.positions(np.arange(table.frame.height))])
    changes = np.zeros(table.frame.height)
    changes[rows] = increments - table.numbers(name, rows)
    own = np.nan_to_num(changes[steps.rows] * steps.periods, posinf=0, neginf=0)
    runs = pl.DataFrame({"run": np.cumsum(steps.is_first | steps.is_reset), "change": own})
    shifts = runs.select(pl.col("change").cum_sum().over("run")).to_series().to_numpy()
    return table.positions(steps.rows[shifts != 0]), (steps.values + shifts)[shifts != 0]


def _direct(table: Dataset, metric: Metric, points: pl.DataFrame) -> tuple[Integers, Floats]:
    rows, targets = points["row"].to_numpy(), points["target"].to_numpy()
    rows = rows if table.kept is None else np.searchsorted(table.kept, rows)
    return rows, targets * table.numbers(metric.per, rows) if metric.per and metric.is_derived else targets


def _shared_out(run: Run, metric: Metric, points: pl.DataFrame) -> tuple[Integers, Floats]:
    """Spread the repair of a sum over those of its rows that are off, by how far off their usual each is."""
    dataset = run.dataset
    part_of_row = dataset.of_source_rows(run.series.part_of_row())
    time = dataset.clock.column.gather(dataset.of_source_rows(np.arange(dataset.frame.height)))
    amounts, weights = dataset.source.amounts(metric)
    columns = {
        "part": part_of_row.astype(np.int64),
        "time": time,
        "amount": amounts,
        "weight": 1.0 if weights is None else weights,
    }
    rows = pl.DataFrame(columns, nan_to_null=True).with_row_index("row").drop_nulls()
    size, amount = pl.col("amount").abs(), pl.col("amount")
    rows = rows.with_columns(
        usual=pl.col("weight") * (amount / pl.col("weight")).filter(size.is_finite()).median().over("part")
    )
    parts = run.series.members(points["series"].unique().to_numpy())
    # Rows that are absent cannot be repaired, and those that are there must not make up for them.
    typical = rows.group_by("part").agg(typical=pl.col("usual").abs().sum() / rows["time"].n_unique())
    parts = parts.join(typical, "part").with_columns(pl.col("typical").sum().over("series"))
    found = points.select("series", "time", "value", "target").join(parts, "series").join(rows, ["part", "time"])
    point, usual, value = ["series", "time"], pl.col("usual"), pl.col("value")
    # Each sum over a point is a column of its own: one inside another would be worked out again for every point.
    found = found.with_columns(
        mass=pl.lit(1.0) if metric.adds_up else pl.col("weight").sum().over(point),
        presence=usual.abs().sum().over(point) / pl.col("typical"),
        usual_sum=usual.sum().over(point),
    )
    target = pl.col("target") * pl.when(metric.adds_up & (pl.col("presence") < 0.9)).then("presence").otherwise(1)
    change = (target - value) * pl.col("mass")
    # A weekend's rows are all below their usual, so that is first scaled to the period's target.
    due = (usual * target * pl.col("mass") / pl.col("usual_sum")).fill_nan(0)
    basis = ((due - amount) * change.sign()).clip(0) ** 2 / (size + due.abs() + 1e-9) + 1e-9
    found = found.filter(change * (pl.col("target") - value) > 0).with_columns(basis=basis)
    found = found.with_columns(change=(change * pl.col("basis") / pl.col("basis").sum().over(point)).fill_nan(0))
    new = found.group_by("row").agg(pl.first("amount", "weight"), pl.col("change").sum()).sort("row")
    total = pl.when(amount >= 0).then((amount + pl.col("change")).clip(0)).otherwise(amount + pl.col("change"))
    new = new.filter(pl.col("weight") > 0).select("row", total if metric.is_derived else total / pl.col("weight"))
    return new["row"].to_numpy(), new.to_series(1).to_numpy()
