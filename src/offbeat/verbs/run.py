"""The one run that `scan`, `check` and `explain` share: blocks of series, put to the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from offbeat import parallel
from offbeat.data.block import SeriesBlock, stacked
from offbeat.data.calendar import Calendar, Labels
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.events import calendar
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.data.series import SeparateSeries
from offbeat.model import FittedModel, fit
from offbeat.model.fitted import FEWEST_POINTS
from offbeat.model.peers import Peers
from offbeat.verbs.loading import require_two_seasons
from offbeat.verbs.options import Options

Answer = TypeVar("Answer")
Masking = Callable[[SeriesBlock], SeriesBlock]
"""Narrows down which periods of a block are learnt from and which are judged. This is where the verbs differ."""


def everything(block: SeriesBlock) -> SeriesBlock:
    return block


@dataclass(frozen=True)
class Run:
    series: SeparateSeries | SegmentSeries
    calendar: Calendar
    period: int | None
    false_alarms: Floats
    """One number for each series."""
    masking: Masking = everything
    threads: int = field(default_factory=parallel.thread_count)
    peers: dict[Metric, Peers] = field(default_factory=dict)
    fewest: int = FEWEST_POINTS

    @property
    def dataset(self) -> Dataset:
        return self.series.dataset

    def each(
        self, ask: Callable[[FittedModel], Answer], metrics: Sequence[Metric] = (), chosen: Integers | None = None
    ) -> list[Answer]:
        """Fit the model to all series and metrics, or to some, and `ask` each fit. Only the answers are kept.

        One fit may hold several metrics.
        """
        # A list's metrics are each predicted from other columns, and peers are those of one metric.
        arranged = iter if self.dataset.time is None or self.peers else stacked

        def work(batch: Integers) -> list[Answer]:
            return [ask(self.fit(block)) for block in arranged(self.blocks(batch, metrics or self.series.metrics))]

        with parallel.using(self.threads):
            batches = self.series.batches(np.arange(self.series.count) if chosen is None else chosen)
            return [answer for some in parallel.run(work, batches) for answer in some]

    def blocks(self, batch: Integers, metrics: Sequence[Metric]) -> list[SeriesBlock]:
        found = []
        for block in self.series.blocks(batch, metrics):
            keys = {key.name: key[block.timeline.series] for key in self.series.keys if self.calendar.events}
            labels: Labels = {"metric": block.metric.name, "source": self.dataset.name, **keys}
            found.append(self.masking(block.knowing(self.calendar, labels)))
        return found

    def fit(self, block: SeriesBlock) -> FittedModel:
        ordered = self.dataset.time is not None or self.period is not None or block.is_forecast
        lines, peers = block.timeline.series, self.peers.get(block.metric)
        return fit(
            block,
            self.false_alarms[lines],
            self.period,
            ordered=ordered,
            peers=peers and peers[lines],
            fewest=self.fewest,
        )


def known_events(dataset: Dataset, options: Options) -> Calendar:
    """The calendar of a dataset that is about to be judged. Refuses one that is too short for its season."""
    require_two_seasons(dataset.groups.sizes.max(), options.period)
    return calendar(dataset, options.events, options.holidays, options.dayfirst)
