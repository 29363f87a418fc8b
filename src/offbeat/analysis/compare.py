"""The classic methods side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.analysis.assumptions import doubts
from offbeat.analysis.options import whole
from offbeat.analysis.remarks import Remark, as_notes
from offbeat.analysis.result import Result
from offbeat.errors import InputError
from offbeat.methods import METHODS, Sample, grubbs_statistic
from offbeat.report.views import ComparisonView
from offbeat.tables.events import calendar
from offbeat.tables.grid import Mask
from offbeat.tables.groups import Integers, batches
from offbeat.tables.roles import listing, load
from offbeat.tables.table import Floats, Table, result_names

Methods = dict[str, dict[str, Any]]

DEFAULT_METHODS = ("zscore", "tukey", "grubbs")
SUMMARY = ("n", "mean", "sd", "median", "q1", "q3", "lower_fence", "upper_fence", "grubbs_g", "grubbs_p")
_OURS = ("time", "metric", "row", "value", "z", "votes", "event", *METHODS, *SUMMARY)


def compare(
    data: Any,
    value: Any = None,
    time: Any = None,
    by: Any = None,
    *,
    methods: str | Sequence[str] | Mapping[str, Mapping[str, Any] | None] = DEFAULT_METHODS,
    threshold: float = 3.0,
    k: float = 1.5,
    alpha: float = 0.05,
    events: Any = None,
    table: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    threads: int | None = None,
) -> "Comparison":
    """What does each classic method flag? By default the z-score, Tukey's fences and iterated Grubbs' test.

    `data` is a path, a table or a sequence of numbers; `value` names the metrics and `by` the columns that separate
    series. `methods` lists any of the eight methods, or maps each to its options. `threshold` is the z-score's limit,
    `k` Tukey's, and `alpha` that of the formal tests. Missing values are skipped and keep their place.

    >>> compare([20, 21, 19, 20, 22, 21, 20, 95]).outliers.select("row", "value", "votes").rows()
    [(7, 95.0, 2)]
    """
    chosen = choose_methods(methods, threshold, k, alpha)
    with parallel.using(whole("threads", threads)):
        found = load(data, value=value, time=time, by=by, table=table, dayfirst=dayfirst, decimal=decimal)
        return Comparison(found, chosen, _event_names(found, events, dayfirst))


def choose_methods(methods: Any, threshold: float, k: float, alpha: float) -> Methods:
    """Each method with its options: its own, else the shared ones, else its defaults."""
    methods = [methods] if isinstance(methods, str) else DEFAULT_METHODS if methods is None else methods
    given = methods if isinstance(methods, Mapping) else dict.fromkeys(methods)
    shared: Methods = {"zscore": {"threshold": threshold}, "tukey": {"k": k}, "esd": {"alpha": alpha}}
    shared |= {"grubbs": {"alpha": alpha, "iterate": True}, "dixon": {"alpha": alpha}}
    if not given:
        raise InputError(f"`methods=` is empty; choose from {listing(list(METHODS))}.")
    for name, options in given.items():
        if name not in METHODS:
            raise InputError(f"There is no method {name!r}; `methods=` takes {listing(list(METHODS))}.")
        known = list(signature(METHODS[name]).parameters)[1:]
        if unknown := [option for option in options or () if option not in known]:
            raise InputError(f"Method {name!r} has no option {unknown[0]!r}; it takes {listing(known)}.")
    return {name: {**shared.get(name, {}), **(options or {})} for name, options in given.items()}


def _event_names(table: Table, events: Any, dayfirst: bool | None) -> pl.Series | None:
    if events is None:
        return None
    known, ticks = calendar(table.clock, events, None, dayfirst), table.clock.ticks(slice(None))
    apart = np.diff(pl.Series(ticks).unique().sort().to_numpy())
    return known.named(known.during(ticks, ticks + (apart.min() if len(apart) else 1)))


@dataclass(frozen=True)
class _Found:
    """One metric's results, which the threads fill in: by row, and `summary` by series."""

    z: Floats
    flags: dict[str, Mask]
    summary: Floats


class Comparison(Result):
    """The verdicts of several methods on every value. Tables are pandas if the data was, else Polars."""

    def __init__(self, table: Table, methods: Methods, events: pl.Series | None = None) -> None:
        self._table, self._methods, self._events = table, methods, events
        height, sizes = table.frame.height, table.groups.sizes
        self._found = {
            metric.name: _Found(
                np.empty(height),
                {name: np.empty(height, bool) for name in methods},
                np.empty((len(SUMMARY), len(sizes))),
            )
            for metric in table.metrics
        }
        table.prepare()
        remarks = [remark for some in parallel.run(self._judge, batches(sizes)) for remark in some]
        self.notes = (*table.notes, *as_notes(table, remarks), *doubts(table))
        names = result_names(table.by + table.labels, _OURS)
        self._keys, self._labels = names[: len(table.by)], names[len(table.by) :]

    def _judge(self, series: Integers) -> list[Remark]:
        rows, remarks = self._table.in_time_order(series), []
        rows = rows if isinstance(rows, slice) else rows.ravel()
        k = self._methods.get("tukey", {}).get("k", 1.5)
        for metric, found in self._found.items():
            sample = Sample(self._table.numbers(metric, rows).reshape(len(series), -1))
            for name, options in self._methods.items():
                verdict = METHODS[name](sample, **options)
                found.flags[name][rows] = verdict.flagged.ravel()
                remarks += [Remark(text, metric, series[failed]) for text, failed in verdict.doubts.items()]
            found.z[rows] = sample.z.ravel()
            with np.errstate(over="ignore", invalid="ignore"):
                reach = k * (sample.q3 - sample.q1)
                spread = sample.median, sample.q1, sample.q3, sample.q1 - reach, sample.q3 + reach
            found.summary[:, series] = sample.n, sample.mean, sample.sd, *spread, *grubbs_statistic(sample)
        return remarks

    @cached_property
    def points(self) -> Any:
        """Every value in input order, with its z-score, each method's flag and their votes."""
        return self._table.hand_back(self._points)

    @cached_property
    def outliers(self) -> Any:
        """The points with a vote, strongest first."""
        return self._table.hand_back(self._outliers)

    @cached_property
    def summary(self) -> Any:
        """The statistics behind the flags, one row for each series and metric."""
        return self._table.hand_back(self._summary)

    @cached_property
    def _points(self) -> pl.DataFrame:
        table, parts = self._table, []
        names = zip(table.by + table.labels, self._keys + self._labels, strict=True)
        leading = [table.frame[name].alias(shown) for name, shown in names]
        leading += [table.clock.column.alias("time")] if table.time else []
        rows = pl.Series("row", table.positions(np.arange(table.frame.height)))
        for metric, found in self._found.items():
            votes = np.zeros(len(rows), np.int8)
            for flags in found.flags.values():
                votes += flags.view(np.int8)
            columns = [
                *leading,
                pl.Series("metric", [metric]).new_from_index(0, len(rows)),
                rows,
                _nulled(table.frame[metric].cast(pl.Float64).alias("value")),
                _nulled(pl.Series("z", found.z)),
                *(pl.Series(name, flags) for name, flags in found.flags.items()),
                pl.Series("votes", votes),
            ]
            parts.append(pl.DataFrame(columns if self._events is None else [*columns, self._events]))
        return pl.concat(parts)

    @cached_property
    def _outliers(self) -> pl.DataFrame:
        flagged = self._points.filter(self._points["votes"] > 0)
        strength = flagged["votes"].to_frame().with_columns(flagged["z"].abs().fill_null(np.inf))
        return flagged[strength.select(pl.arg_sort_by("votes", "z", descending=True, maintain_order=True)).to_series()]

    @cached_property
    def _summary(self) -> pl.DataFrame:
        keys = [column.alias(name) for column, name in zip(self._table.groups.keys, self._keys, strict=True)]
        parts = [
            pl.DataFrame(dict(zip(SUMMARY, found.summary, strict=True)), nan_to_null=True)
            .select(pl.lit(metric).alias("metric"), pl.col("n").cast(pl.Int64), *SUMMARY[1:])
            .get_columns()
            for metric, found in self._found.items()
        ]
        return pl.concat(pl.DataFrame([*keys, *part]) for part in parts)

    @cached_property
    def view(self) -> ComparisonView:
        return ComparisonView(
            source=self._table.name,
            time_name=self._table.time,
            step=None,
            keys=self._keys,
            labels=self._labels,
            notes=self.notes,
            points=self._points,
            outliers=self._outliers,
            summary=self._summary,
            methods=tuple(self._methods),
            threshold=self._methods.get("zscore", {}).get("threshold", 3.0),
        )


def _nulled(column: pl.Series) -> pl.Series:
    """NaN as null, without a copy of a column that has none."""
    return column.fill_nan(None) if np.isnan(column.sum()) else column
