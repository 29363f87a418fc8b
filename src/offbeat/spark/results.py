"""Results whose tables are Spark DataFrames."""

from collections.abc import Sequence
from functools import cached_property, partial

import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from offbeat.data.dataset import Dataset
from offbeat.data.metrics import Metric
from offbeat.errors import InputError
from offbeat.spark.buckets import ORDER, SKIPPED, Work
from offbeat.spark.parcels import BUCKET
from offbeat.spark.sampling import from_spark
from offbeat.spark.source import Source, column, numbered, unpacked, unweighed_batches
from offbeat.verbs.loading import require_two_seasons
from offbeat.verbs.remarks import MOST_NAMES, sentences

BUCKETS_A_PARTITION = 32
_PLACE = "_offbeat_place"


class Result:
    """The first pass over the data. It keeps the short tables on the cluster, and brings back only the notes."""

    _SHORT: tuple[str, ...]
    _LONG: tuple[str, ...]

    def __init__(self, source: Source, work: Work, metrics: Sequence[Metric], notes: tuple[str, ...]) -> None:
        """`work` takes the names of the tables to make, before the arguments that any `Work` has."""
        self._source, self._work, self._metrics = source, work, [metric.name for metric in metrics]
        examples = work((*self._SHORT, *self._LONG), source.example)
        self._names = {*SKIPPED, *(name for example in examples.values() for name in example.columns)}
        self._cached = list[DataFrame]()
        with unweighed_batches(source.columns.sparkSession):
            self._found = self._kept(source.spread(partial(work, (*self._SHORT, "remarks", "sizes"))))
            self._sizes = pl.DataFrame(unpacked(self._found, "sizes").toArrow())
        remarks = pl.DataFrame(unpacked(self._found, "remarks").toArrow())
        count, rows = self.skipped.agg(sql.count("*"), sql.sum("rows")).collect()[0]
        faults = self._faults() if count else []
        if not (total := int(self._sizes["series"].sum())):
            self.unpersist()
            raise InputError(f"None of the {count:,} series can be judged. {faults[0]}")
        if count > len(faults):
            faults.append(f"In all, {count:,} series were left out; .skipped lists them.")
        table = source.roles.table
        if dateless := source.height - self._sizes["rows"].sum() - (rows or 0):
            notes += (f"Rows with no {table.time!r} were left out: {dateless:,} of {source.height:,}.",)
        self.notes = tuple(dict.fromkeys([*notes, *faults, *sentences(remarks, self._metrics, total)]))
        """Sentences on what was chosen for you, what was left out and what to doubt."""

    @cached_property
    def skipped(self) -> DataFrame:
        """The series that could not be judged and are in no other table, with their number of `rows` and `reason`."""
        return self._named(unpacked(self._found, "skipped"))

    def unpersist(self) -> None:
        """Free what is kept on the cluster. The tables still work, but each use then judges the data again."""
        for table in self._cached:
            table.unpersist()

    def _kept(self, answer: DataFrame) -> DataFrame:
        """A short answer, cached in few partitions, since each costs a task in every query that follows."""
        self._cached.append(answer.repartition(-(-self._source.buckets // BUCKETS_A_PARTITION)).persist())
        return self._cached[-1]

    def _faults(self) -> list[str]:
        roles, first = self._source.roles, self.skipped.orderBy(*map(column, self.skipped.columns)).limit(MOST_NAMES)
        found = from_spark(first.toArrow(), first.columns, roles.zone)
        series = Dataset(found, (), by=tuple(found.columns[: len(roles.table.by)]))
        keys = zip(series.groups.of_rows(), found["reason"], strict=True)
        return [f"Series {series.series_name(key)} was left out. {reason}" for key, reason in keys]

    def _named(self, table: DataFrame) -> DataFrame:
        """Spark ignores case, so a user's `Kind` needs its underscore as much as `kind` does."""
        return table.toDF(*(name + "_" * (name.lower() in self._names - {name}) for name in table.columns))

    def _in_metric_order(self) -> Column:
        return sql.array_position(sql.array(*map(sql.lit, self._metrics)), sql.col("metric"))

    def _second_pass(self, name: str, incidents: DataFrame | None = None) -> DataFrame:
        return self._named(unpacked(self._source.spread(partial(self._work, [name]), incidents), name))

    def __repr__(self) -> str:
        name, series = self._SHORT[0], self._sizes["series"].sum()
        count = unpacked(self._found, name).count()
        found = f"{count:,} {name[:-1] if count == 1 else name} in {series:,} series of {self._source.height:,} rows"
        title = f"{type(self).__name__} on Spark: {found}. See .{name}.show()."
        return "\n".join([title, *(f"- {note}" for note in self.notes)])


class Comparison(Result):
    """The verdicts of several methods on every value."""

    _SHORT, _LONG = ("outliers", "summary"), ("points",)

    @cached_property
    def points(self) -> DataFrame:
        """Every value with its z-score, each method's flag and their votes, in no order. Each use reads the data."""
        return self._second_pass("points")

    @cached_property
    def outliers(self) -> DataFrame:
        """The points with a vote, strongest first."""
        strength = sql.desc("votes"), sql.coalesce(sql.abs("z"), sql.lit(float("inf"))).desc()
        return self._named(unpacked(self._found, "outliers")).orderBy(*strength, self._in_metric_order(), "row")

    @cached_property
    def summary(self) -> DataFrame:
        """The statistics behind the flags, one row for each series and metric, in no order."""
        return self._named(unpacked(self._found, "summary"))


class Scan(Result):
    """Incidents, and the points behind them."""

    _SHORT, _LONG = ("incidents", "story_order"), ("stories", "trends", "points", "components")

    def __init__(
        self, source: Source, work: Work, metrics: Sequence[Metric], notes: tuple[str, ...], period: int | None
    ) -> None:
        super().__init__(source, work, metrics, notes)
        try:
            require_two_seasons(self._sizes["longest"].to_numpy().max(), period)
        except InputError:
            self.unpersist()
            raise

    @cached_property
    def incidents(self) -> DataFrame:
        """One row for each incident; within a metric, the largest impact first."""
        return self._ranked.drop(BUCKET)

    @cached_property
    def stories(self) -> DataFrame:
        """One row for each event, the weightiest first. The first use reads the data."""
        return self._kept(self._second_pass("stories", self._numbers)).orderBy("story")

    @cached_property
    def trends(self) -> DataFrame:
        """Sustained slow changes; within a metric, the largest loss first. The first use reads the data."""
        found = self._kept(self._second_pass("trends"))
        keys = map(column, found.columns[: found.columns.index("metric")])
        return found.orderBy(self._in_metric_order(), "impact", *keys)

    @cached_property
    def points(self) -> DataFrame:
        """Each value with what was expected and its band, in no order. Each use reads the data."""
        return self._second_pass("points", self._numbers)

    @cached_property
    def components(self) -> DataFrame:
        """Each value as the sum of its trend, season and remainder, in no order. Each use reads the data."""
        return self._second_pass("components")

    @cached_property
    def _ranked(self) -> DataFrame:
        """The incidents with their bucket, and with the numbers that they and their stories have in the whole table."""
        found = self._named(unpacked(self._found, "incidents", BUCKET))
        stories = _counted(unpacked(self._found, "story_order", BUCKET), _PLACE)
        told = found.join(stories, [BUCKET, "story"]).withColumn("story", sql.col(_PLACE))
        return _counted(told.drop("id"), "id").select(*(column(name) for name in found.columns if name != ORDER))

    @cached_property
    def _numbers(self) -> DataFrame:
        """What `Scanner` needs in order to number its tables as `incidents` does."""
        names = self._ranked.columns
        telling = ["story", *names[: names.index("start") + 1]]
        return self._ranked.select(*(column(name).alias(f"c{i}") for i, name in enumerate(telling)), BUCKET)


def _counted(table: DataFrame, name: str) -> DataFrame:
    """The rows sorted by their `ORDER`, and numbered from 1 in its place."""
    terms = [f"{ORDER}.{term}" for term in table.select(f"{ORDER}.*").columns]
    return numbered(table.orderBy(*terms).drop(ORDER), name).withColumn(name, sql.col(name) + 1)
