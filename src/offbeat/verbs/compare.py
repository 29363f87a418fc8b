"""The classic methods side by side."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat import parallel
from offbeat.data.calendar import Calendar, Labels
from offbeat.data.clock import DAY, HOUR
from offbeat.data.dataset import Dataset, Floats, result_names
from offbeat.data.events import calendar
from offbeat.data.groups import BATCH_CELLS, Integers
from offbeat.errors import InputError
from offbeat.methods import METHODS, Sample, assumptions, grubbs_statistic, tukey
from offbeat.reading import listing
from offbeat.report.views import ComparisonView
from offbeat.verbs.apart import SOURCE, Sources
from offbeat.verbs.loading import judged_apart
from offbeat.verbs.options import CompareOptions
from offbeat.verbs.remarks import Remark
from offbeat.verbs.result import Frame, Result
from offbeat.verbs.signatures import verb

if TYPE_CHECKING:
    import pandas as pd  # noqa: F401

Methods = dict[str, dict[str, Any]]

SAMPLED_SERIES, SAMPLED_VALUES = 32, 5_000
_LARGEST_BATCH = 4
"""The methods do little with each value, so threads wait for each other less if batches are this many times larger."""
SUMMARY = ("n", "mean", "sd", "median", "q1", "q3", "lower_fence", "upper_fence", "grubbs_g", "grubbs_p")
MOVING = ("hampel",)
"""The methods that have limits for each value, and not for each series."""
_LIMITS = [f"{name} {side}" for name in METHODS for side in ("lower", "upper")]
_OURS = ("time", "metric", "row", "value", "z", "votes", "event", *METHODS, *SUMMARY, *_LIMITS)


def choose_methods(asked: CompareOptions) -> Methods:
    """Each method with its options: its own, else the shared ones, else its defaults."""
    methods = [asked.methods] if isinstance(asked.methods, str) else asked.methods
    threshold, k, alpha = asked.threshold, asked.k, asked.alpha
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


@dataclass(frozen=True)
class EventNamer:
    """Names the known event in each row's period."""

    calendar: Calendar
    step: int

    @classmethod
    def of(cls, dataset: Dataset, options: CompareOptions) -> "EventNamer":
        apart = np.diff(pl.Series(dataset.clock.ticks(slice(None))).unique().sort().to_numpy())
        return cls(calendar(dataset, options.events, None, options.dayfirst), apart.min() if len(apart) else 1)

    def __call__(self, dataset: Dataset, metric: str) -> pl.Series:
        ticks = dataset.clock.ticks(slice(None)) if dataset.time else dataset.positions(np.arange(len(dataset.frame)))
        labels: Labels = {"metric": metric, "source": dataset.name, **{key: dataset.frame[key] for key in dataset.by}}
        return self.calendar.named(self.calendar.during(ticks, ticks + self.step, labels))


class Compared:
    """The verdicts on one source."""

    def __init__(self, table: Dataset, methods: Methods, namer: EventNamer | None = None) -> None:
        self.table, self._methods, self._namer = table, methods, namer
        height = table.frame.height
        self._threads = parallel.thread_count() if height > BATCH_CELLS else 1
        # The threads fill these in, each its own rows.
        self._z = {metric.name: np.empty(height) for metric in table.metrics}
        self._flags = {metric: {name: np.zeros(height, bool) for name in methods} for metric in self._z}
        sizes = {name: height if name in MOVING else len(table.groups.sizes) for name in methods}
        self._limits = {metric: {name: np.empty((2, size)) for name, size in sizes.items()} for metric in self._z}
        table.prepare()
        batches = table.groups.batches(scale=min(height // (2 * BATCH_CELLS * self._threads) + 1, _LARGEST_BATCH))
        with parallel.using(self._threads):
            remarks = [remark for some in parallel.run(self._judge, batches) for remark in some]
        self.remarks = remarks + _doubts(table)
        names = result_names(table.by + table.labels, _OURS)
        self._keys, self._labels = names[: len(table.by)], names[len(table.by) :]

    def _samples(self, series: Integers) -> tuple[dict[str, Sample], Callable[[Floats, Floats], None]]:
        """Each metric's block, and a way to store a block of results at the same rows of an array."""
        table, sizes = self.table, self.table.groups.sizes[series]
        rows = table.in_time_order(series)
        blocks = {metric: table.numbers(metric, rows) for metric in self._z}
        if callable(rows):
            return {m: Sample(block) for m, block in blocks.items()}, lambda to, block: np.copyto(rows(to), block)
        shortest, lasts = sizes.min(), (np.arange(len(sizes)), sizes - 1)
        for block in blocks.values():
            block[:, shortest:][np.arange(shortest, sizes.max()) >= sizes[:, None]] = np.nan

        def store(to: NDArray[Any], block: NDArray[Any]) -> None:
            if block.dtype == bool:  # Flags are few.
                to[rows.take(np.flatnonzero(block))] = True
            else:
                to[rows] = block
                to[rows[lasts]] = block[lasts]  # Padding repeats a line's last row, and has just overwritten it.

        lengths = sizes.astype(np.intp) if shortest < sizes.max() else None
        return {metric: Sample(block, lengths) for metric, block in blocks.items()}, store

    def _judge(self, series: Integers) -> list[Remark]:
        (samples, store), remarks = self._samples(series), []
        for metric, sample in samples.items():
            for name, options in self._methods.items():
                verdict = METHODS[name](sample, **options)
                store(self._flags[metric][name], verdict.flagged)
                for kept, limit in zip(self._limits[metric][name], (verdict.lower, verdict.upper), strict=True):
                    if name in MOVING:
                        store(kept, limit)
                    else:
                        kept[series] = limit[:, 0]
                remarks += [Remark(text, metric, series[failed]) for text, failed in verdict.doubts.items()]
            store(self._z[metric], sample.z)
        return remarks

    def _summarise(self, series: Integers) -> list[Floats]:
        """For each metric, the figures of `SUMMARY` in lines."""
        figures = []
        for sample in self._samples(series)[0].values():
            fences = tukey(sample, **self._methods.get("tukey", {}))
            spread = sample.median, sample.q1, sample.q3, fences.lower[:, 0], fences.upper[:, 0]
            figures.append(np.array([sample.n, sample.mean, sample.sd, *spread, *grubbs_statistic(sample)], float))
        return figures

    @cached_property
    def points(self) -> pl.DataFrame:
        table, parts = self.table, []
        names = zip(table.by + table.labels, self._keys + self._labels, strict=True)
        leading = [table.frame[name].alias(shown) for name, shown in names]
        leading += [table.clock.column.alias("time")] if table.time else []
        height = table.frame.height
        rows = pl.int_range(height, eager=True) if table.kept is None else pl.Series(table.kept, dtype=pl.Int64)
        for metric, flags in self._flags.items():
            made = [
                rows.alias("row"),
                _numbers(table.frame[metric].alias("value")),
                _numbers(pl.Series("z", self._z[metric])),
                *map(pl.Series, flags, flags.values()),
                pl.Series("votes", reduce(np.add, (flagged.view(np.int8) for flagged in flags.values()))),
            ]
            # As a frame of its own, the name is stored once and not for every row.
            name = pl.select(metric=pl.repeat(metric, height))
            frames = (
                pl.DataFrame(leading),
                name,
                pl.DataFrame([*made, *([self._namer(table, metric)] if self._namer else [])]),
            )
            parts.append(pl.concat([frame for frame in frames if frame.width], how="horizontal"))
        return pl.concat(parts)

    @cached_property
    def outliers(self) -> pl.DataFrame:
        return _strongest_first(self.points.filter(self.points["votes"] > 0))

    @cached_property
    def summary(self) -> pl.DataFrame:
        keys = [column.alias(name) for column, name in zip(self.table.groups.keys, self._keys, strict=True)]
        batches = self.table.groups.batches()
        with parallel.using(self._threads):
            figures = np.concatenate(parallel.run(self._summarise, batches), axis=2)
        parts = [
            pl.DataFrame(dict(zip(SUMMARY, lines, strict=True)), nan_to_null=True).select(
                pl.lit(metric).alias("metric"), pl.col("n").cast(pl.Int64), *SUMMARY[1:]
            )
            for metric, lines in zip(self._z, figures[:, :, np.argsort(np.concatenate(batches))], strict=True)
        ]
        return pl.concat(pl.DataFrame([*keys, *part]) for part in parts)

    def _limit_columns(self, moving: bool) -> list[pl.Series]:
        """Methods' limits, in the order of `points` if they are `moving` and otherwise in that of `summary`."""
        return [
            pl.Series(
                f"{name} {side}", np.concatenate([own[name][line] for own in self._limits.values()]), nan_to_null=True
            )
            for name in self._methods
            if (name in MOVING) == moving
            for line, side in enumerate(("lower", "upper"))
        ]

    def view(self, notes: tuple[str, ...]) -> ComparisonView:
        return ComparisonView(
            source=self.table.name,
            time_name=self.table.time,
            step=None,
            keys=self._keys,
            labels=self._labels,
            notes=notes,
            points=self.points.hstack(self._limit_columns(moving=True)),
            outliers=self.outliers,
            summary=self.summary.hstack(self._limit_columns(moving=False)),
            methods=tuple(self._methods),
            moving=tuple(name for name in self._methods if name in MOVING),
            metrics={metric.name: metric for metric in self.table.metrics},
        )


class Comparison(Result[Frame]):
    """The verdicts of several methods on every value. Tables are pandas if the data was, else Polars."""

    _TABLES = ("outliers",)

    def __init__(self, parts: Sequence[Compared], sources: Sources | None = None) -> None:
        self._parts = {part.table.name: part for part in parts}
        self._sources, self._table = sources or Sources(), parts[0].table
        self._remarks = [(part.table, part.remarks) for part in parts]

    @cached_property
    def points(self) -> Frame:
        """Every value in input order, with its z-score, each method's flag and their votes."""
        return self._table.hand_back(self._stacked("points"))

    @cached_property
    def outliers(self) -> Frame:
        """The points with a vote, strongest first."""
        return self._table.hand_back(self._outliers)

    @cached_property
    def summary(self) -> Frame:
        """The statistics behind the flags, one row for each series and metric."""
        return self._table.hand_back(self._stacked("summary"))

    @cached_property
    def _outliers(self) -> pl.DataFrame:
        found = self._stacked("outliers")
        return _strongest_first(found) if self._sources.is_several else found

    def _stacked(self, table: str, parts: Mapping[str, Any] | None = None) -> pl.DataFrame:
        return self._sources.stacked(
            {name: getattr(part, table) for name, part in (parts or self._parts).items()}, _OURS
        )

    @cached_property
    def view(self) -> ComparisonView:
        if not self._sources.is_several:
            return self._parts[self._table.name].view(self.notes)
        parts, refused = {name: part.view(()) for name, part in self._parts.items()}, self._sources.refused
        # Charts share one kind of axis, so they leave out sources with no dates if others have them.
        drawn = {name: view for name, view in parts.items() if self._parts[name].table.clock.is_dated} or parts
        names = list(dict.fromkeys([*self._outliers[SOURCE].unique(maintain_order=True), *refused, *parts]))
        return replace(
            next(iter(parts.values())),
            **self._sources.shared(parts, drawn, self.notes),
            sources=pl.DataFrame(
                {SOURCE: names, "refusal": pl.Series([refused.get(n) for n in names], dtype=pl.String)}
            ),
            points=self._stacked("points", drawn),
            outliers=_strongest_first(self._stacked("outliers", drawn)),
            summary=self._stacked("summary", drawn),
        )


def _strongest_first(flagged: pl.DataFrame) -> pl.DataFrame:
    strength = flagged["votes"].to_frame().with_columns(flagged["z"].abs().fill_null(np.inf))
    return flagged[strength.select(pl.arg_sort_by("votes", "z", descending=True, maintain_order=True)).to_series()]


@verb(CompareOptions, Comparison["pd.DataFrame"], Comparison[pl.DataFrame])
def compare(data: Any, options: CompareOptions) -> Comparison[Any]:
    """What does each classic method flag? By default the z-score, Tukey's fences and iterated Grubbs' test.

    `data` is a path, a table or a sequence of numbers; `value` names the metrics and `by` the columns that separate
    series. `methods` lists any of the eight methods, or maps each to its options. `threshold` is the z-score's limit,
    `k` Tukey's, and `alpha` that of the formal tests. Missing values are skipped and keep their place.

    >>> compare([20, 21, 19, 20, 22, 21, 20, 95]).outliers.select("row", "value", "votes").rows()
    [(7, 95.0, 2)]
    """
    chosen = choose_methods(options)

    def compared(dataset: Dataset) -> Compared:
        return Compared(dataset, chosen, None if options.events is None else EventNamer.of(dataset, options))

    return Comparison(*judged_apart(data, options, compared))


def _doubts(dataset: Dataset) -> list[Remark]:
    """Remarks on the assumptions that fail, from a sample of the series."""
    sizes, clock = dataset.groups.sizes, dataset.clock
    sample = np.unique(np.linspace(0, len(sizes) - 1, SAMPLED_SERIES).astype(int))
    sample = sample[sizes[sample] >= assumptions.FEWEST_VALUES]
    remarks, among = [], len(sample) * (len(sizes) > SAMPLED_SERIES)
    for series in dataset.groups.batches(sample):
        rows, seasons = dataset.lines(series, SAMPLED_VALUES), None
        if dataset.time is not None:
            ticks = clock.ticks(rows)
            seasons = {assumptions.WEEKLY: (ticks // DAY if clock.is_dated else ticks) % 7}
            seasons |= {assumptions.DAILY: ticks % DAY // HOUR} if clock.is_dated and (ticks % DAY).any() else {}
        real = np.arange(rows.shape[1]) < sizes[series, None]
        for metric in dataset.metrics:
            values = dataset.numbers(metric.name, rows)
            found = assumptions.failed_assumptions(np.where(real & np.isfinite(values), values, np.nan), seasons)
            remarks += [Remark(text, metric.name, series[failed], among) for text, failed in found.items()]
    return remarks


def _numbers(column: pl.Series) -> pl.Series:
    """Floats with null for NaN, without a copy of a column that has none."""
    floats = column.cast(pl.Float64)
    return floats.fill_nan(None) if column.dtype.is_float() and math.isnan(floats.sum()) else floats
