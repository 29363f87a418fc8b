"""Untouched segments that show what the rest would have done."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.dataset import Dataset, rate
from offbeat.data.frames import bare, matching
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.data.timeline import Mask
from offbeat.errors import InputError
from offbeat.methods.arrays import Floats
from offbeat.reading import listing

Control = Sequence[tuple[str, tuple[str, ...]]]
"""Columns, each with the labels that make a row part of the control. `*` stands for any text."""


def control_rows(dataset: Dataset, control: Control) -> Mask:
    """Which rows are the control. Some must be, and some must not."""
    keys, inside = dataset.leaves.keys, np.ones(len(dataset.leaves.sizes), bool)
    for given, patterns in control:
        column = next((name for name in dataset.segments if name.casefold() == given.casefold()), None)
        if column is None:
            there = f"one of {listing(dataset.segments)}" if dataset.segments else "a column of `segments=`"
            raise InputError(f"The control's column {given!r} does not split the total: `control=` takes {there}.")
        labels = bare(keys[column]).cast(str)
        # A path also matches the pages of any host.
        paths = labels.str.replace(r"^[a-zA-Z]+://[^/?#]+", "").str.to_lowercase()
        inside &= np.any(
            [matching(texts, text.lower()) for text in patterns for texts in (paths, labels.str.to_lowercase())], axis=0
        )
        if not inside.any():
            some = listing(labels.drop_nulls().unique(maintain_order=True).to_list(), 4)
            raise InputError(f"The control {listing(patterns)} matches nothing in {column!r}, whose labels are {some}.")
    if inside.all():
        raise InputError("The control matches every row, so nothing is left to explain: narrow `control=`.")
    return inside[dataset.leaves.of_rows()]


def beside(reference: Floats, block: SeriesBlock) -> SeriesBlock:
    """A block as multiples of a reference for each period. As weights, that brings its sums back to their own units."""
    weights = np.nan_to_num(reference * (1 if block.weights is None else block.weights)).clip(0)
    ratio = Metric(block.metric.name, adds_up=False, per="reference")
    return replace(
        block,
        metric=ratio,
        values=rate(block.values, weights if block.weights is None else reference),
        weights=weights,
        extents=None,
    )


def levels(segments: SegmentSeries, metric: Metric) -> Floats:
    """The values of each total."""
    sums, totals = segments.sums(metric), slice(segments.totals)
    return sums.tops[totals] if sums.weights is None else rate(sums.tops[totals], sums.weights[totals])
