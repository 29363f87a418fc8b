"""The segments of a total: each dimension's values, URL folders and their combinations, as far as they exist."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from offbeat.tables.frames import pick
from offbeat.tables.groups import Integers, group
from offbeat.tables.table import Floats, Table

NOT_SET = "(not set)"
FOLDER_DEPTH = 3
MOST_COMBINED = 3
# The least share of the total that makes a value, or a combination of values, worth judging.
LEAST_SHARE, LEAST_COMBINED_SHARE = 1e-5, 5e-4

_HOST = r"^((?:[a-zA-Z]+://[^/?#]+)|(?:[\w-]+(?:\.[\w-]+)+))"


@dataclass(frozen=True)
class Lattice:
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
    is_value: Integers
    """Whether a node is one value of one dimension, such as a single page."""
    is_page: Integers
    """Whether a node lies within a single URL."""
    skipped: int
    """How many values of a dimension are too small to judge alone."""

    @property
    def totals(self) -> int:
        return int((self.cuts == 0).sum())

    def sums(self, amounts: Floats, leaves: Integers, cells: Integers | int = 0, width: int = 1) -> Floats:
        """Amounts, each in some leaf and period, added up into one line for each node."""
        sums = np.zeros((len(self.cuts), width))
        for cut, nodes in enumerate(self.members):
            first, stop = np.searchsorted(self.cuts, [cut, cut + 1])
            places = np.where(nodes < 0, stop - first, nodes - first).astype(np.int64) * width
            added = np.bincount(places[leaves] + cells, amounts, (stop - first + 1) * width)
            sums[first:stop] = added[:-width].reshape(-1, width)
        return sums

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


def lattice(table: Table, sizes: list[Floats], most: int, least: float = LEAST_SHARE) -> Lattice:
    """The `most` largest segments. A leaf's size is its largest share in any of `sizes`, which have one value a row."""
    leaves = group(pick(table.frame, table.by + table.segments), table.frame.height)
    leaf_of_row, count = leaves.of_rows(), len(leaves.sizes)
    site = np.zeros(count, np.int64)
    site[leaf_of_row] = table.groups.of_rows()
    volumes = [np.bincount(leaf_of_row, size, count) for size in sizes]
    volume = np.max([v / np.maximum(np.bincount(site, v), 1e-300)[site] for v in volumes], axis=0) + 1e-12 / count
    volume /= np.bincount(site, volume)[site]
    dimensions = [_levels(leaves.keys[name]) for name in table.segments]

    members, parts, skipped, first = [], [], 0, 0
    # Random marks add up alike only for segments with the same leaves.
    marks = np.random.default_rng(0).random(count)
    for cut in _cuts(dimensions):
        levels = [level for level in cut if level]
        nodes = _combine(site, levels)
        held = np.flatnonzero(nodes >= 0)
        share, mark = (np.bincount(nodes[held], weights[held]) for weights in (volume, marks))
        sample = np.zeros(len(share), np.int64)
        sample[nodes[held]] = held
        large = share >= (max(least, LEAST_COMBINED_SHARE) if len(levels) > 1 else least if levels else 0)
        is_value = len(levels) == 1 and levels[0].is_value
        skipped += int((~large).sum()) * is_value
        members.append(np.append(np.where(large, first + np.cumsum(large) - 1, -1), -1)[nodes].astype(np.int32))
        sample, first = sample[large], first + int(large.sum())
        facts = {
            "share": share[large],
            "mark": mark[large],
            "site": site[sample],
            "cut": np.full(len(sample), len(parts)),
        }
        labels = [
            (level.labels.gather(level.codes[sample]) if level else levels[0].labels.clear(len(sample))).alias(
                f"label{i}"
            )
            for i, (level, levels) in enumerate(zip(cut, dimensions, strict=True))
        ]
        is_page = any(level.is_page for level in levels)
        parts.append(pl.DataFrame(facts).with_columns(*labels, is_value=is_value, is_page=is_page))

    found = pl.concat(parts)
    distinct = found["mark"].is_first_distinct()
    kept = distinct & (((found["share"] * distinct).rank("ordinal", descending=True) <= most) | (found["cut"] == 0))
    skipped += int((distinct & ~kept & found["is_value"]).sum())
    renumbered = np.append(np.where(kept.to_numpy(), kept.cum_sum().to_numpy().astype(np.int32) - 1, -1), -1)
    found = found.filter(kept)
    used, cuts = np.unique(found["cut"].to_numpy(), return_inverse=True)
    keys = [column.gather(found["site"]) for column in table.groups.keys]
    keys += [found[f"label{i}"].alias(name) for i, name in enumerate(table.segments)]
    facts_of_nodes = (found[name].to_numpy() for name in ("site", "share", "is_value", "is_page"))
    nodes_of_leaves = np.array([renumbered[members[cut]] for cut in used], np.int32)
    return Lattice(pl.DataFrame(keys), leaf_of_row, nodes_of_leaves, cuts, *facts_of_nodes, skipped=skipped)  # type: ignore[misc]


def _cuts(dimensions: list[list[_Level]]) -> list[tuple[_Level | None, ...]]:
    """Every choice of levels, the simplest first: of two names for the same leaves, the first is kept."""
    cuts: list[tuple[_Level | None, ...]] = [()]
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
        nodes[held] = np.unique(pairs, return_inverse=True)[1]
    return nodes


def _levels(column: pl.Series) -> list[_Level]:
    if column.has_nulls() or column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String).fill_null(NOT_SET).replace("", NOT_SET)
    labels, codes = _coded(column)
    folders = _folders(labels) if labels.dtype == pl.String else []
    levels = [_Level(labels, codes, is_value=True, is_page=bool(folders))]
    for folder in folders:
        names, places = _coded(folder)
        levels += [_Level(names, places[codes], is_value=False, is_page=False)] if len(names) else []
    return levels


def _coded(column: pl.Series) -> tuple[pl.Series, Integers]:
    return column.drop_nulls().unique().sort(), column.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1


def _folders(labels: pl.Series) -> list[pl.Series]:
    """For paths or URLs, each one's folder at every depth, or null where it lies less deep."""
    hosts, paths = labels.str.extract(_HOST + "/"), labels.str.replace(_HOST + "/", "/")
    if 2 * paths.str.starts_with("/").sum() < len(labels):
        return []
    several_hosts = hosts.drop_nulls().n_unique() > 1
    prefix = hosts.fill_null("") if several_hosts else ""
    depths = range(0 if several_hosts else 1, FOLDER_DEPTH + 1)
    return [prefix + paths.str.extract(rf"^(/(?:[^/?#]+/){{{depth}}})") + "*" for depth in depths]
