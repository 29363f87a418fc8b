"""What the results of all verbs have in common: notes, and ways to be shown."""

import io
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import polars as pl

from offbeat.data.dataset import Dataset
from offbeat.errors import as_flags
from offbeat.report.views import View
from offbeat.verbs.apart import Sources
from offbeat.verbs.remarks import Remark, sentences, tally

if TYPE_CHECKING:
    import altair

Frame = TypeVar("Frame")
"""The type of a result's tables: pandas' if the data was pandas, and otherwise Polars'."""


class Result(Generic[Frame]):
    _TABLES: ClassVar[tuple[str, ...]]
    """The tables that go into JSON. Each has a Polars twin whose name starts with an underscore."""
    _table: Dataset
    _remarks: list[tuple[Dataset, list[Remark]]]
    """For each source that was judged."""
    _sources = Sources()

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was read, what was chosen for you and what to doubt."""
        notes = []
        for table, remarks in self._remarks:
            metrics = [metric.name for metric in table.metrics]
            notes.append(
                (table.name, [*table.notes, *sentences(tally(table, remarks), metrics, len(table.groups.sizes))])
            )
        return self._sources.told(notes)

    @cached_property
    def tally(self) -> pl.DataFrame:
        """The notes before they are put into words, for joining with those of other parts of the data."""
        return tally(*self._remarks[0])

    def tables(self, most: int | None = None) -> dict[str, pl.DataFrame]:
        """The short tables by name, in Polars. The first is the main one."""
        return {name: getattr(self, f"_{name}") for name in self._TABLES[:most]}

    def to_json(self) -> str:
        """What the command prints with `--format json`: one object with the short tables and the notes."""
        from offbeat.report.export import write_json

        write_json(self.tables(), list(map(as_flags, self.notes)), stream := io.BytesIO())
        return stream.getvalue().decode()

    def __getstate__(self) -> dict[str, Any]:
        """The view can be made again, and holds functions."""
        return {name: value for name, value in vars(self).items() if name != "view"}

    @cached_property
    def view(self) -> View:
        raise NotImplementedError

    def plot(
        self, *, metric: str | None = None, series: Any = None, components: bool = False
    ) -> "altair.TopLevelMixin":
        """An Altair chart of what matters most, or of one `metric` and `series`.

        For a scan, `components` adds the trend, season and remainder.
        """
        from offbeat.report.charts import chart

        metric = next(
            (known.title for table, _ in self._remarks for known in table.metrics if known.name == metric), metric
        )
        return chart(self.view, metric=metric, series=series, components=components)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one page that works offline. It is also written to `path`, if given."""
        from offbeat.report.page import page
        from offbeat.report.saving import write_text

        text = page(self.view)
        if path is not None:
            write_text(path, text)
        return text

    def __repr__(self) -> str:
        from offbeat.report.terminal import render

        return render(self.view)

    def _repr_html_(self) -> str:
        from offbeat.report.page import fragment

        return fragment(self.view)


def titled(frame: pl.DataFrame, table: Dataset) -> pl.DataFrame:
    """A result table for people to read: where clicks were judged per impression, its metric says so."""
    titles = {metric.name: metric.title for metric in table.metrics if metric.title != metric.name}
    return frame.with_columns(frame["metric"].replace(titles)) if titles else frame
