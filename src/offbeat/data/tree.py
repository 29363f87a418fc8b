"""The segments of a total: each dimension's values, URL folders and their combinations, as far as they exist."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.frames import bare
from offbeat.data.groups import BATCH_CELLS, Integers
from offbeat.data.timeline import Mask

NOT_SET = "(not set)"
FOLDER_DEPTH = 3
MOST_COMBINED = 3
# The least share of the total that makes a value, or a combination of values, worth judging.
LEAST_SHARE, LEAST_COMBINED_SHARE = 1e-5, 5e-4

_HOST = r"^((?:[a-zA-Z]+://[^/?#]+)|(?:[\w-]+(?:\.[\w-]+)+))"
_SPARSE = 8


@dataclass(frozen=True)
class SegmentTree:
    """A leaf is one combination of labels in the table; a node is a segment; a cut splits leaves into nodes.

    Each series of `by` is a site of its own, and the first nodes are the sites' totals.
    """

    keys: pl.DataFrame
    """Each node's site and labels, null meaning all."""
    leaf_of_row: Integers
    members: Integers
    """For each cut and leaf, the node that holds the leaf, or -1."""
    cuts: Integers
    """Each node's cut."""
    sites: Integers
    """Each node's site, which is also the node of its total."""
    shares: Floats
    """Each node's share of its site."""
    depths: Integers
    """The number of dimensions by which each node is narrowed."""
    is_value: Mask
    """Whether a node is one value of one dimension, such as a single page."""
    is_page: Mask
    """Whether a node lies within a single URL."""
    families: Integers
    """A number that the values of one dimension share, within a site and a top folder; -1 for other nodes."""
    skipped: int
    """How many values of a dimension are too small to judge alone."""

    @property
    def totals(self) -> int:
        return int((self.cuts == 0).sum())

    def sums(self, amounts: Floats, leaves: Integers, cells: Integers | int = 0, width: int = 1) -> Floats:
        """Amounts, each in some leaf and period, added up into one line for each node."""
        leaves, cells = np.asarray(leaves, np.intp), np.asarray(cells, np.intp)

        def of_cut(cut: int) -> Floats:
            (first, stop), nodes = np.searchsorted(self.cuts, [cut, cut + 1]), self.members[cut]
            places = (np.where(nodes < 0, stop - first, nodes - first).astype(np.intp) * width).take(leaves)
            places += cells
            return np.bincount(places, amounts, (stop - first + 1) * width)[:-width]

        with parallel.using(None if len(leaves) > BATCH_CELLS else 1):
            return np.concatenate(parallel.run(of_cut, range(len(self.members))), dtype=float).reshape(-1, width)

    def leaves(self, node: int) -> Integers:
        return np.flatnonzero(self.members[self.cuts[node]] == node)

    def overlaps(self, node: int, volumes: Floats) -> Floats:
        """How much of the leaves' volumes each node has in common with this one."""
        leaves = self.leaves(node)
        holders = self.members[:, leaves] + 1
        return np.bincount(holders.ravel(), np.tile(volumes[leaves], len(holders)), len(self.cuts) + 1)[1:]


@dataclass(frozen=True)
class _Level:
    """One way to split a dimension: by its values, or by folders of some depth."""

    labels: pl.Series
    codes: Integers
    """Each leaf's place in `labels`, or -1."""
    is_value: bool
    is_page: bool
    folders: Integers | None = None
    """For URLs, the code of each leaf's top folder."""


Cut = tuple[_Level | None, ...]
"""A level for each dimension, or None for all of it."""


def segment_tree(table: Dataset, sizes: list[Floats], most: int, least: float = LEAST_SHARE) -> SegmentTree:
    """The `most` largest segments. A leaf's size is its largest share in any of `sizes`, which have one value a row."""
    leaves = table.leaves
    leaf_of_row = leaves.of_rows()
    site = np.zeros(len(leaves.sizes), np.int64)
    site[leaf_of_row] = table.groups.of_rows()
    shares = [_shares(np.bincount(leaf_of_row, size), site) for size in sizes]
    share = _shares(np.max(shares, axis=0), site)
    dimensions = [_levels(bare(leaves.keys[name])) for name in table.segments]
    members, parts = zip(
        *parallel.run(lambda cut: _split(cut, dimensions, site, share, least), _cuts(dimensions)), strict=True
    )

    found = pl.concat(part.with_columns(cut=cut) for cut, part in enumerate(parts))
    is_distinct = pl.col("mark").is_first_distinct()
    is_largest = (pl.col("share") * is_distinct).rank("ordinal", descending=True) <= most
    found = found.with_columns(
        is_distinct=is_distinct, kept=is_distinct & ((pl.col("is_large") & is_largest) | (pl.col("cut") == 0))
    )
    found = found.with_columns(node=pl.when("kept").then(pl.col("kept").cum_sum().cast(pl.Int32) - 1).otherwise(-1))
    nodes = found.filter("kept")
    used, cuts = np.unique(nodes["cut"].to_numpy(), return_inverse=True)
    keys = [column[nodes["site"]] for column in table.groups.keys]
    keys += [nodes[f"label{i}"].alias(name) for i, name in enumerate(table.segments)]
    return SegmentTree(
        keys=pl.DataFrame(keys),
        leaf_of_row=leaf_of_row,
        members=np.array(
            [np.append(found.filter(cut=cut)["node"], np.int32(-1))[members[cut]] for cut in used], np.int32
        ),
        cuts=cuts,
        sites=nodes["site"].to_numpy(),
        shares=nodes["share"].to_numpy(),
        depths=sum(
            (nodes[f"label{i}"].is_not_null().to_numpy() for i in range(len(dimensions))), np.zeros(len(cuts), int)
        ),
        is_value=nodes["is_value"].to_numpy(),
        is_page=nodes["is_page"].to_numpy(),
        families=nodes.select(
            pl.when("is_value").then(pl.struct("cut", "site", "folder").rank("dense").cast(int)).otherwise(-1)
        )
        .to_series()
        .to_numpy(),
        skipped=found.filter("is_distinct", "is_value", kept=False).height,
    )


def _shares(volumes: Floats, site: Integers) -> Floats:
    volumes = volumes + 1e-300
    return volumes / np.bincount(site, volumes)[site]


def _split(
    cut: Cut, dimensions: list[list[_Level]], site: Integers, share: Floats, least: float
) -> tuple[Integers, pl.DataFrame]:
    """Each leaf's segment in one cut, or -1, and a row of facts about each of those segments."""
    levels = [level for level in cut if level]
    segments = _combine(site, levels)
    held = np.flatnonzero(segments >= 0)
    # Random tags add up alike only for segments with the same leaves.
    tags = np.random.default_rng(0).random(len(site))
    shares, marks = (np.bincount(segments[held], weights[held]) for weights in (share, tags))
    a_leaf = np.zeros(len(shares), np.int64)
    a_leaf[segments[held]] = held
    labels = {
        f"label{i}": level.labels.gather(level.codes[a_leaf]) if level else all_levels[0].labels.clear(len(a_leaf))
        for i, (level, all_levels) in enumerate(zip(cut, dimensions, strict=True))
    }
    facts = pl.DataFrame({"share": shares.astype(float), "mark": marks.astype(float), "site": site[a_leaf], **labels})
    return segments, facts.with_columns(
        folder=pl.Series(levels[0].folders[a_leaf])
        if levels and levels[0].folders is not None
        else pl.lit(0, pl.Int64),
        is_large=pl.col("share") >= (LEAST_COMBINED_SHARE if len(levels) > 1 else least),
        is_value=len(levels) == 1 and levels[0].is_value,
        is_page=any(level.is_page for level in levels),
    )


def _cuts(dimensions: list[list[_Level]]) -> list[Cut]:
    """Every choice of levels, the simplest first: of two names for the same leaves, the first is kept."""
    cuts: list[Cut] = [()]
    for levels in dimensions:
        grown = ((*cut, level) for cut, level in product(cuts, [None, *levels]))
        cuts = [cut for cut in grown if sum(map(bool, cut)) <= MOST_COMBINED]
    return sorted(cuts, key=lambda cut: (sum(map(bool, cut)), [level is None for level in cut]))


def _combine(site: Integers, levels: list[_Level]) -> Integers:
    """Number the combinations that exist. A leaf in no folder of some level gets -1."""
    nodes = site
    for level in levels:
        held = (nodes >= 0) & (level.codes >= 0)
        pairs = nodes[held] * len(level.labels) + level.codes[held]
        nodes = np.full(len(site), -1)
        nodes[held] = _dense_ranks(pairs)
    return nodes


def _dense_ranks(numbers: Integers) -> Integers:
    """Each whole number's place among the distinct ones. Counting is quicker than sorting, unless they are sparse."""
    if numbers.max(initial=0) > _SPARSE * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]


def _levels(column: pl.Series) -> list[_Level]:
    if column.has_nulls() or column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String).fill_null(NOT_SET).replace("", NOT_SET)
    labels, codes = _coded(column)
    folders = _folders(labels) if labels.dtype == pl.String else []
    coded = [(names, places[codes]) for names, places in map(_coded, folders) if len(names)]
    values = _Level(labels, codes, is_value=True, is_page=bool(folders), folders=coded[0][1] if coded else None)
    return [values, *(_Level(names, places, is_value=False, is_page=False) for names, places in coded)]


def _coded(column: pl.Series) -> tuple[pl.Series, Integers]:
    labels = column.drop_nulls().unique().sort()
    places = column.cast(pl.Enum(labels)).to_physical() if column.dtype == pl.String else column.rank("dense") - 1
    return labels, places.cast(pl.Int64).fill_null(-1).to_numpy()


def _folders(labels: pl.Series) -> list[pl.Series]:
    """For paths or URLs, each one's folder at every depth, or null where it lies less deep."""
    hosts, paths = labels.str.extract(_HOST + "/"), labels.str.replace(_HOST + "/", "/")
    if 2 * paths.str.starts_with("/").sum() < len(labels):
        return []
    several_hosts = hosts.drop_nulls().n_unique() > 1
    prefix = hosts.fill_null("") if several_hosts else ""
    depths = range(0 if several_hosts else 1, FOLDER_DEPTH + 1)
    return [prefix + paths.str.extract(rf"^(/(?:[^/?#]+/){{{depth}}})") + "*" for depth in depths]
