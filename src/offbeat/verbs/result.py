"""What the results of all verbs have in common: notes, and ways to be shown."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from offbeat.data.dataset import Dataset
from offbeat.report.views import View
from offbeat.verbs.remarks import Remark, sentences, tally

if TYPE_CHECKING:
    import altair


class Result:
    _table: Dataset
    _remarks: list[Remark]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was read, what was chosen for you and what to doubt."""
        table = self._table
        metrics = [metric.name for metric in table.metrics]
        return (*table.notes, *sentences(self.tally, metrics, len(table.groups.sizes)))

    @cached_property
    def tally(self) -> pl.DataFrame:
        """The notes before they are put into words, for joining with those of other parts of the data."""
        return tally(self._table, self._remarks)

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

        metric = next((known.title for known in self._table.metrics if known.name == metric), metric)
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
    titles = {metric.name: metric.title for metric in table.metrics if metric.is_derived}
    return frame.with_columns(frame["metric"].replace(titles)) if titles else frame
