"""What the other metrics of a series did during a story: the factors that drove it, and its position."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.dataset import rate
from offbeat.data.funnels import columns_of, factors, funnel_to, rate_named
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.methods.arrays import Floats
from offbeat.model.drivers import factor_values, shapley
from offbeat.report.views import Course
from offbeat.verbs.run import Run

BEFORE = 28
"""A story is set against this many periods before it."""


class _Sums(NamedTuple):
    """A metric's sums, or a rate's means, with an entry for each story."""

    during: Floats
    before: Floats


def courses(stories: pl.DataFrame, run: Run) -> dict[int, list[Course]]:
    """By story, the course of each factor of the metric that leads it, and then that of any position."""
    metrics, found = columns_of(run.dataset), defaultdict[int, list[Course]](list)
    stories = stories.filter(~pl.col("kind").is_in(["move", "missing", "stuck"]))
    leading = set(stories["metric"]) if run.dataset.time else set()
    for metric in (metric for metric in metrics if metric.name in leading):
        if len(funnel := funnel_to(metric, metrics)) < 2:
            continue
        own = stories.filter(metric=metric.name)
        stages = [_sums(own, run, next(m for m in metrics if m.name == name)) for name in funnel]
        during, before = (np.array(side) for side in zip(*stages, strict=True))
        # The ratios were expected to stay as before, and the stages to be as large as the model expected the last.
        usual = before * rate(own["own_expected"].to_numpy(), before[-1])
        actual, expected = factor_values(during, usual)
        parts = shapley(actual, expected)
        actual[1:][during[:-1] == 0] = np.nan  # With no impressions there is no CTR to speak of.
        shares = np.nan_to_num(rate(parts * np.sign(parts.sum(axis=0)), np.abs(parts.sum(axis=0))))
        lines = list(zip((rate_named(one, metrics) for one in factors(funnel)), actual, expected, shares, strict=True))
        lines += [(m, *_sums(own, run, m), 0 * shares[0]) for m in metrics if m.is_position and m.per in funnel]
        for other, now, then, share in lines:
            for story, *figures in zip(own["story"], now * other.scale, then * other.scale, share, strict=True):
                found[story] += [Course(other, *map(float, figures))] if np.isfinite(figures).all() else []
    return found


def _sums(stories: pl.DataFrame, run: Run, metric: Metric) -> _Sums:
    series, first, last = (stories[name].to_numpy() for name in ("series", "first", "last"))
    sums = np.zeros((2, 2, len(series)))
    for batch in run.series.batches(np.unique(series)):
        for block in run.blocks(batch, [metric]):
            own, line = _lines(block.timeline.series, series)
            known = np.isfinite(block.values) & block.complete
            mass = known * (1.0 if block.weights is None else block.weights)
            edges = np.maximum(first[own] - BEFORE, 0), first[own], last[own] + 1
            for place, terms in enumerate((np.where(known, block.values, 0) * mass, mass)):
                running = np.cumsum(np.pad(terms, ((0, 0), (1, 0))), axis=1)
                sums[place][:, own] = np.diff([running[line, edge] for edge in edges], axis=0)[::-1]
    return _Sums(*(sums[0] if metric.adds_up else rate(sums[0], sums[1])))


def _lines(held: Integers, wanted: Integers) -> tuple[Integers, Integers]:
    """Which of the `wanted` series a block holds, and on which of its lines."""
    own, order = np.flatnonzero(np.isin(wanted, held)), np.argsort(held)
    return own, order[np.searchsorted(held, wanted[own], sorter=order)]
