"""The user's own table, without its glitches."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset, Floats, result_names
from offbeat.data.frames import UNNAMED, bare, to_pandas_column
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Mask
from offbeat.errors import InputError
from offbeat.verbs.options import CleanOptions
from offbeat.verbs.run import Run

GLITCHES = ["spike", "drop", "outage"]
_TARGETS = {"expected": pl.col("expected"), "clip": pl.col("value").clip("lower", "upper"), "drop": pl.col("value")}


def cleaned(
    run: Run, incidents: pl.DataFrame, points_of: Callable[[pl.DataFrame], pl.DataFrame], options: CleanOptions
) -> Any:
    source, chosen, how = run.dataset.source, _chosen(incidents, options.ids, options.severity), options.how
    if source.metrics[0].counts_rows:
        raise InputError(
            "A log of events has no values to repair. Count its rows by period first, and clean that table."
        )
    is_summed = bool(source.segments) or run.dataset.resampled is not None
    repairs: dict[str, tuple[Integers, Floats]] = {}
    for metric in source.metrics:
        if (own := chosen.filter(metric=metric.name)).height:
            # An outage is repaired from end to end, though on a quiet day it may not leave the band.
            points = points_of(own).join(own.select("series", "kind", incident="id"), ["series", "incident"])
            points = points.filter(pl.col("flagged") | (pl.col("kind") == "outage")).drop_nulls(["value", "lower"])
            points = points.with_columns(target=_TARGETS[how])
            rows, values = _shared_out(run, metric, points) if is_summed else _direct(source, metric, points)
            repairs[metric.name] = source.positions(rows), values
    frame = source.frame if source.whole is None else source.whole
    kept, changed = np.ones(frame.height, bool), {}
    for name, (rows, values) in repairs.items():
        if how == "drop":
            kept[rows] = False
        elif len(rows):
            changed[name] = _replaced(bare(frame[name]), rows, values, "spread" if is_summed else how)
    return _rewritten(source, frame, changed, kept)


def _chosen(incidents: pl.DataFrame, ids: Any, severity: str | None) -> pl.DataFrame:
    chosen = incidents.filter(pl.col("event").is_null())
    if ids is not None:
        wanted = list(ids) if isinstance(ids, Iterable) else [ids]
        if unknown := [one for one in wanted if not (isinstance(one, Integral) and 1 <= int(one) <= incidents.height)]:
            known = f"they run from 1 to {incidents.height}" if incidents.height else "the scan found none"
            raise InputError(f"No incident has the id {unknown[0]!r}: {known}.")
        chosen = incidents.filter(pl.col("id").is_in([int(one) for one in wanted]))
    return chosen.filter(pl.col("kind").is_in(GLITCHES), severity is None or pl.col("severity") == severity)


def _direct(table: Dataset, metric: Metric, points: pl.DataFrame) -> tuple[Integers, Floats]:
    rows, targets = points["row"].to_numpy(), points["target"].to_numpy()
    rows = rows if table.kept is None else np.searchsorted(table.kept, rows)
    return rows, targets * table.numbers(metric.per, rows) if metric.per and metric.is_derived else targets


def _shared_out(run: Run, metric: Metric, points: pl.DataFrame) -> tuple[Integers, Floats]:
    """Spread the repair of a sum over those of its rows that are off, by how far off their usual each is."""
    source, part_of_row, time = run.dataset.source, run.series.part_of_row(), run.dataset.clock.column
    if resampled := run.dataset.resampled:
        part_of_row, time = part_of_row[resampled.row_of_source], time.gather(resampled.row_of_source)
    amounts, weights = source.amounts(metric)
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
    point = ["series", "time"]
    mass = pl.lit(1.0) if metric.adds_up else pl.col("weight").sum().over(point)
    presence = pl.col("usual").abs().sum().over(point) / pl.col("typical")
    target = pl.col("target") * pl.when(metric.adds_up & (presence < 0.9)).then(presence).otherwise(1)
    change = (target - pl.col("value")) * mass
    found = found.filter(change * (pl.col("target") - pl.col("value")) > 0)
    # A weekend's rows are all below their usual, so that is first scaled to the period's target.
    usual = (pl.col("usual") * target * mass / pl.col("usual").sum().over(point)).fill_nan(0)
    basis = ((usual - amount) * change.sign()).clip(0) ** 2 / (size + usual.abs() + 1e-9) + 1e-9
    found = found.with_columns(change=(change * basis / basis.sum().over(point)).fill_nan(0))
    new = found.group_by("row").agg(pl.first("amount", "weight"), pl.col("change").sum()).sort("row")
    total = pl.when(amount >= 0).then((amount + pl.col("change")).clip(0)).otherwise(amount + pl.col("change"))
    new = new.filter(pl.col("weight") > 0).select("row", total if metric.is_derived else total / pl.col("weight"))
    return new["row"].to_numpy(), new.to_series(1).to_numpy()


def _rewritten(table: Dataset, frame: pl.DataFrame, changed: dict[str, pl.Series], kept: Mask) -> Any:
    metrics = [metric.name for metric in table.metrics]
    originals = dict(zip(metrics, result_names([f"{name}_original" for name in metrics], frame.columns), strict=True))
    if table.is_column and table.pandas is None:
        return changed.get(metrics[0], frame[metrics[0]]).alias(metrics[0]).filter(kept)
    if table.pandas is None:
        columns = frame.to_dict() | changed | {new: frame[name] for name, new in originals.items()}
        return pl.DataFrame(columns).filter(kept)

    given = table.pandas
    result = given.to_frame(UNNAMED if given.name is None else given.name).copy() if given.ndim == 1 else given.copy()
    if in_index := [name for name in result.index.names if str(name) in originals and name not in result]:
        result = result.reset_index(in_index)
    labels = {str(label): label for label in result.columns}
    for name, new in originals.items():
        result[new] = before = result[labels[name]]
        if name in changed:
            result[labels[name]] = to_pandas_column(changed[name])
            if before.dtype.kind in "iuf":
                result[labels[name]] = result[labels[name]].astype(before.dtype)
    if given.ndim == 1 and len(originals) == 1 and not in_index:
        return result[kept].iloc[:, 0].rename(given.name)
    return result[kept]


def _replaced(column: pl.Series, rows: Integers, values: Floats, how: str) -> pl.Series:
    numbers = column.cast(pl.Float64).to_numpy()
    known = numbers[np.isfinite(numbers)]
    if (known == known.round()).all():
        values = {
            "expected": values.round(),
            "clip": np.where(values > numbers[rows], np.ceil(values), np.floor(values)),
            # Rounding the running total keeps a repair that is spread over many small rows at its full size.
            "spread": np.diff(np.cumsum(values).round(), prepend=0),
        }[how]
    new = pl.Series(values).cast(column.dtype, strict=False).fill_null(column.gather(rows))
    places = np.arange(len(column))
    places[rows] = len(column) + np.arange(len(rows))
    return pl.concat([column, new]).gather(places)
