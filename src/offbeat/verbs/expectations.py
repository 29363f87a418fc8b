"""What was expected of some periods: of each total, and of its leaves so that they add up to it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.dataset import rate
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.data.timeline import Mask
from offbeat.methods.arrays import Floats
from offbeat.model import FittedModel
from offbeat.model.causes import Leaves, raked
from offbeat.model.comparing import against, paired
from offbeat.model.decomposition import TWICE
from offbeat.model.rhythm import rhythm_of
from offbeat.model.sums import Total
from offbeat.verbs.control import beside, levels
from offbeat.verbs.run import Run

MEMORY = 14
"""The mean age, in periods, of the history that shows each leaf's share of its total."""
ENOUGH_HISTORY = 14
"""With fewer periods before, a segment's own forecast is worth less than its plain share."""
SILENT_FOR = 3
"""A segment with nothing in so many periods before those asked about may be gone."""
SHARE_DAYS = 140
"""The history that a segment's share is forecast from, in days or longer periods."""
PRIOR_EVENTS = 1
"""A leaf's earlier rate is drawn towards its total's as if by the weight that would give so many more events."""


@dataclass(frozen=True)
class Expectation:
    """One metric. Masks have a line for each total."""

    run: Run
    segments: SegmentSeries
    metric: Metric
    lag: int | None
    """With `against`, how many periods earlier the expected values lie."""
    control: SegmentSeries | None
    _others: dict[tuple[str, str | None], "Expectation"] = field(default_factory=dict)

    def of(self, metric: Metric) -> "Expectation":
        """The same for another metric."""
        key = metric.name, metric.per
        return self if metric == self.metric else self._others.setdefault(key, replace(self, metric=metric))

    @cached_property
    def blocks(self) -> list[SeriesBlock]:
        batches = self.segments.batches(np.arange(self.segments.totals))
        return [block for batch in batches for block in self.run.blocks(batch, [self.metric])]

    @cached_property
    def _judged(self) -> list[SeriesBlock]:
        if self.control is None:
            return self.blocks
        reference = levels(self.control, self.metric)
        return [beside(reference[block.timeline.series], block) for block in self.blocks]

    @cached_property
    def models(self) -> list[FittedModel]:
        return [self.run.fit(block) for block in self._judged] if self.lag is None else []

    @cached_property
    def asked(self) -> Mask:
        """The periods that count: those with a value and something to expect."""
        if self.lag is not None:
            return np.concatenate([paired(block, block.judge, self.lag) for block in self._judged])
        return np.concatenate([m.block.judge & np.isfinite(m.block.values) & m.judged[:, None] for m in self.models])

    def total(self, periods: Mask) -> Total:
        if self.lag is None:
            totals = [model.total(periods[model.block.timeline.series], bool(self.control)) for model in self.models]
        else:
            totals = [against(block, periods[block.timeline.series], self.lag) for block in self._judged]
        mass = [
            (periods[b.timeline.series] * (1.0 if b.weights is None else b.weights)).sum(axis=1) for b in self.blocks
        ]
        return Total(*np.concatenate(totals, axis=1))._replace(mass=np.concatenate(mass))

    def leaves(self, parts: list[Mask]) -> list[Leaves]:
        """The leaves in each of some parts of the periods. For a rate, given the denominators that they really had."""
        tree, found = self.segments.tree, []
        sites = tree.members[0]
        for periods, nodes in zip(parts, self._nodes(parts), strict=True):
            total, (actual, weights) = self.total(periods), self.segments.leaf_sums(self.metric, periods)
            if self.metric.counts_distinct:
                # Counts of different values do not add up, so the leaves share out their total's.
                actual *= np.nan_to_num(rate(total.actual, np.bincount(sites, actual)))[sites]
            usual = self.segments.leaf_sums(self.metric, self._reference(periods))[0]
            if weights is not None:
                usual = weights * self.usual_rates(periods)
            elif nodes is not None:
                usual = raked(
                    tree, self._sharing(total.expected, usual), self._without_the_gone(nodes.expected, total.expected)
                )
            deviation = np.full(len(tree.cuts), np.nan) if nodes is None else nodes.deviation
            found.append(
                Leaves(
                    actual,
                    usual if weights is not None else self._sharing(total.expected, usual),
                    deviation,
                    self.lag is not None,
                )
            )
        return found

    def level(self, periods: Mask) -> Floats:
        """What a rate was expected to be in each total or, if some periods had nothing to divide by, what it was."""
        total, sites = self.total(periods), self.segments.tree.members[0]
        if (total.mass > 0).all():
            return total.expected / total.mass
        tops, weights = self.segments.leaf_sums(self.metric, self._reference(periods))
        return np.where(
            total.mass > 0,
            rate(total.expected, total.mass),
            rate(np.bincount(sites, tops), np.bincount(sites, weights)),
        )

    def usual_rates(self, periods: Mask) -> Floats:
        """What a rate was in each leaf, before some periods."""
        sites, (tops, weights) = (
            self.segments.tree.members[0],
            self.segments.leaf_sums(self.metric, self._reference(periods)),
        )
        assert weights is not None
        overall = np.nan_to_num(rate(np.bincount(sites, tops), np.bincount(sites, weights)))[sites]
        prior = PRIOR_EVENTS * self.metric.scale / np.where(overall == 0, 1, np.abs(overall))
        return (tops + prior * overall) / (weights + prior)

    def _without_the_gone(self, nodes: Floats, totals: Floats) -> Floats:
        """What is expected of the nodes. Those that have fallen silent get only what their total has room for."""
        tree, first = self.segments.tree, int(self.blocks[0].asked[0].argmax())
        is_gone = (self.segments.sums(self.metric).tops[:, first - SILENT_FOR : first] == 0).all(axis=1)
        family = tree.cuts * tree.totals + tree.sites
        sums, gone = (np.bincount(family, np.nan_to_num(nodes) * which)[family] for which in (1, is_gone))
        kept = np.clip(1 - np.nan_to_num(rate(sums - totals[tree.sites], gone)), 0, 1)
        return np.where(tree.cuts > 0, nodes * np.where(is_gone, kept, 1), totals[tree.sites])

    def _sharing(self, totals: Floats, leaves: Floats) -> Floats:
        """Leaves that add up to some totals. Each takes up the difference in proportion to its size."""
        sites = self.segments.tree.members[0]
        sizes = np.abs(leaves) + 1e-300
        return leaves + sizes * ((totals - np.bincount(sites, leaves)) / np.bincount(sites, sizes))[sites]

    def _reference(self, periods: Mask) -> Floats:
        """The weight of each period in what the leaves usually are."""
        if self.lag is not None:
            return np.roll(periods, -self.lag, axis=1) * 1.0
        learn = np.concatenate([block.learn & np.isfinite(block.values) for block in self.blocks])
        return learn * np.exp(-np.cumsum(learn[:, ::-1], axis=1)[:, ::-1] / MEMORY)

    def _nodes(self, parts: list[Mask]) -> list[Total] | list[None]:
        """For each part, what the model makes of each segment: of its rate, or of its share of the total."""
        segments, sites = self.segments, self.segments.tree.sites
        history = max(block.learn.sum(axis=1).max() for block in self.blocks)
        if self.lag is not None or history < ENOUGH_HISTORY or segments.count == segments.totals:
            return [None] * len(parts)
        # Shares are taken of a total without its incidents, and with what was expected in the periods asked about.
        whole = levels(segments, self.metric).copy()
        for model in self.models:
            lines, block = model.block.timeline.series, model.block
            usual = model.expected * (1 if block.weights is None else block.weights)
            whole[lines] = np.where((model.incident >= 0) | block.asked, usual, whole[lines])

        has_shares, first = self.metric.adds_up and np.nanmin(whole) >= 0, self._first_telling()

        def as_share(block: SeriesBlock) -> SeriesBlock:
            block = self.run.masking(block)
            return (beside(whole[sites[block.timeline.series]], block) if has_shares else block).since(first)

        def ask(model: FittedModel) -> Floats:
            totals = np.array([model.total(part[sites[model.block.timeline.series], first:]) for part in parts])
            return np.where(model.judged, totals, np.nan)

        shares = replace(self.run, masking=as_share)
        return [Total(*part) for part in np.concatenate(shares.each(ask, [self.metric]), axis=2)]

    def _first_telling(self) -> int:
        """The first period that bears on a segment's share. Old ones only show yearly patterns and known events."""
        block = self.blocks[0]
        rhythm, before = rhythm_of(block.timeline.step, self.run.period, block.values.shape[1]), block.asked[0].argmax()
        if not rhythm.year or before > rhythm.year * TWICE or any(each.events is not None for each in self.blocks):
            return 0
        return max(int(before - SHARE_DAYS * rhythm.per_day), 0)
