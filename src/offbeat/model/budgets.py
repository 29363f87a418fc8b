"""How a total and its segments share their false alarms."""

import numpy as np
import polars as pl

from offbeat.data.tree import SegmentTree
from offbeat.model.windows import Block

LARGE_SEGMENTS = 100
"""This many of the largest segments get equal parts of an allowance, and most of it. Smaller ones get ever less."""


def budgets(tree: SegmentTree, false_alarms: float, allowance: float) -> Block:
    """Each node's false alarms. A total has the full rate, and its segments share an allowance."""
    ranks = pl.DataFrame({"site": tree.sites, "share": tree.shares}).select(
        pl.col("share").rank("min", descending=True).over("site")
    )
    standing = np.minimum(LARGE_SEGMENTS / ranks.to_series().to_numpy(), 1)
    claims = np.maximum(standing**8, standing / 20) * (tree.cuts > 0)
    shares = claims / np.maximum(np.bincount(tree.sites, claims), 1e-300)[tree.sites]
    return false_alarms * np.where(tree.cuts > 0, np.minimum(allowance * shares, max(allowance / LARGE_SEGMENTS, 1)), 1)
