"""Every segment of a site put to the model, each with its share of the false alarms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.data.dataset import Dataset, Floats, rate
from offbeat.data.groups import Integers, batches
from offbeat.data.metrics import Metric
from offbeat.data.site import Site
from offbeat.errors import InputError
from offbeat.model import Peers, forecast
from offbeat.reading import listing
from offbeat.verbs.panels import Panel, judge
from offbeat.verbs.remarks import Remark
from offbeat.verbs.settings import Settings

Answer = TypeVar("Answer")

LARGE_SEGMENTS = 100
"""This many of the largest segments get equal parts of an allowance, and most of it. Smaller ones get ever less."""


@dataclass(frozen=True)
class Segments:
    """One metric's segments, ready for the model."""

    site: Site
    metric: Metric
    settings: Settings
    false_alarms: Floats

    @cached_property
    def sums(self) -> tuple[Floats, Floats | None]:
        return self.site.sums(self.metric)

    @cached_property
    def peers(self) -> Peers | None:
        """For a check of counts, what each value of a dimension is expected to do, given its family."""
        (counts, weights), lattice = self.sums, self.site.lattice
        if not self.settings.last or weights is not None:
            return None
        peers = Peers(np.full(counts.shape, np.nan, np.float32), np.zeros((len(counts), 1)))
        for total in range(lattice.totals):
            panel = self._panel(np.array([total]))
            assert panel.window is not None
            asked = panel.window[0] & ~np.isnan(counts[total])
            past = ~np.isnan(counts[total]) & ~panel.incomplete[0] & (np.cumsum(panel.window[0]) == 0)
            past &= True if panel.events is None else panel.events[0] < 0
            for family in np.unique(lattice.families[(lattice.sites == total) & (lattice.families >= 0)]):
                members = lattice.families == family
                found = forecast(counts[members], past, asked)
                peers.expected[members], peers.relative[members] = found.expected, found.relative
        return peers

    def each(self, nodes: Integers, ask: Callable[[Panel], Answer]) -> list[Answer]:
        peers = self.peers

        def work(batch: Integers) -> Answer:
            some = nodes[batch]
            return ask(self._panel(some, peers and Peers(peers.expected[some], peers.relative[some])))

        return parallel.run(work, batches(np.full(len(nodes), self.sums[0].shape[1])))

    def _panel(self, nodes: Integers, peers: Peers | None = None) -> Panel:
        (tops, weights), found = self.sums, self.site
        measured = (tops[nodes], None) if weights is None else (rate(tops[nodes], weights[nodes]), weights[nodes])
        grid, extents = found.grid(nodes), found.extents.get(self.metric.name)
        extents = None if extents is None else extents[found.lattice.sites[nodes]]
        return judge(found.table, grid, self.metric, measured, extents, self.settings, self.false_alarms[nodes], peers)


def summable(table: Dataset) -> tuple[list[Metric], list[Remark]]:
    """The metrics that have a total, and a note on the others."""
    metrics = [metric for metric in table.metrics if metric.adds_up or metric.per or not table.segments]
    if len(metrics) == len(table.metrics):
        return metrics, []
    others = listing([metric.name for metric in table.metrics if metric not in metrics])
    remedy = "Name a weight with `per=`, or judge each series alone with `by=`"
    if not metrics:
        raise InputError(f"{others} cannot be added up over segments, so there is no total. {remedy}.")
    return metrics, [Remark(f"{others} cannot be added up over segments, and was not judged. {remedy}")]


def budgets(found: Site, false_alarms: float, allowance: float) -> Floats:
    """Each node's false alarms. A total has the full rate, and its segments share an allowance."""
    lattice = found.lattice
    ranks = pl.DataFrame({"site": lattice.sites, "share": lattice.shares}).select(
        pl.col("share").rank("min", descending=True).over("site")
    )
    standing = np.minimum(LARGE_SEGMENTS / ranks.to_series().to_numpy(), 1)
    claims = np.maximum(standing**8, standing / 20) * (lattice.cuts > 0)
    shares = claims / np.maximum(np.bincount(lattice.sites, claims), 1e-300)[lattice.sites]
    return false_alarms * np.where(
        lattice.cuts > 0, np.minimum(allowance * shares, max(allowance / LARGE_SEGMENTS, 1)), 1
    )
