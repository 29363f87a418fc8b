"""One bucket's share of a scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from offbeat.data.calendar import Calendar
from offbeat.data.dataset import Dataset
from offbeat.data.metrics import Metric
from offbeat.spark.buckets import ORDER, Tables, sizes
from offbeat.spark.source import is_past
from offbeat.verbs.options import Options
from offbeat.verbs.ranked import COMPONENTS, POINTS, SIZE, Ranked
from offbeat.verbs.remarks import Remark, tally
from offbeat.verbs.scan import scanned
from offbeat.verbs.stories import WEIGHT


@dataclass(frozen=True)
class Scanner:
    """The options, and what a bucket has to know about the table as a whole."""

    options: Options
    metrics: tuple[Metric, ...]
    known: Calendar
    now: int | None
    newest: int | None

    def __call__(self, names: Sequence[str], table: Dataset, numbers: pl.DataFrame | None = None) -> Tables:
        """The tables with these `names`, with incidents and stories numbered within the bucket.

        `numbers` changes that. It has this bucket's incidents as the whole table numbers them: their `story`, their
        `id`, and the columns after that up to `start`.
        """
        if not is_past(table, self.options.as_of).any():  # type: ignore[arg-type]
            return {"sizes": sizes(table, None)}
        dataset = replace(table, now=self.now, kept=table.kept if table.time else None)
        ranked = Ranked(scanned(self.options, dataset, self.known, self.newest), 1, 1, self.metrics)
        tables = {name: _table(name, ranked, table) for name in names}
        if numbers is None:
            return tables
        own = _placed(ranked.named_incidents, table)
        pairs = _identities(own["story"], *own[:, : numbers.width - 1]).join(_identities(*numbers), "identity")

        def renumbered(found: pl.DataFrame) -> pl.DataFrame:
            name, old = ("incident", "id") if "incident" in found.columns else ("story", "story")
            known = pairs.unique(old)
            return found.with_columns(found[name].replace_strict(known[old], known[f"{old}_right"], default=None))

        return {name: renumbered(found) for name, found in tables.items()}


def _table(name: str, ranked: Ranked, table: Dataset) -> pl.DataFrame:
    match name:
        case "incidents":
            return _placed(ranked.named_incidents, table).with_columns(_order(ranked, ranked.incidents, SIZE, "id"))
        case "story_order":
            return ranked.stories.select("story", _order(ranked, ranked.stories, WEIGHT, "story"))
        case "stories":
            return ranked.named_stories(ranked.told(_placed(ranked.stories, table, ("start", "end"))))
        case "trends":
            return ranked.trends
        case "points" | "components":
            return _placed(ranked.named(ranked.points, POINTS if name == "points" else COMPONENTS), table)
        case "sizes":
            return sizes(table, ranked.table)
    # What a bucket has made of its own rows, such as a running total, reaches the notes as remarks do.
    remarks = [Remark(note.removesuffix(".")) for note in ranked.table.source.notes]
    # The totals that a list tells in a routine note would be those of this bucket alone.
    remarks += [remark for remark in ranked.findings.remarks if table.time or remark.brief != ""]
    return tally(ranked.table, remarks)


def _order(ranked: Ranked, found: pl.DataFrame, terms: Sequence[str], number: str) -> pl.Series:
    """What rows of all buckets are sorted by: the local `terms`, then the series, then their `number` in the bucket."""
    keys = (key[found["series"]] for key in ranked.findings.run.series.keys)
    return _struct(*found.select(pl.col(*terms).cast(pl.Float64)), *keys, found[number]).alias(ORDER)


def _placed(
    found: pl.DataFrame, table: Dataset, names: Sequence[str] = ("row", "time", "start", "end")
) -> pl.DataFrame:
    """With no time column, times are positions, which the local scan counted within this bucket."""
    places = [] if table.time else [c for c in found if c.name in names]
    return found.with_columns(pl.Series(c.name, table.positions(c.to_numpy()), pl.Int64) for c in places)


def _identities(story: pl.Series, number: pl.Series, *telling: pl.Series) -> pl.DataFrame:
    """The numbers of incidents, beside the columns that tell each from all others: keys, metric, kind and start."""
    return pl.DataFrame({"story": story, "id": number, "identity": _struct(*telling)})


def _struct(*columns: pl.Series) -> pl.Series:
    return pl.DataFrame(column.alias(f"part{i}") for i, column in enumerate(columns)).to_struct()
