"""Columns that are the ratio of two others, up to the rounding that an export applies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.frames import pick, spread_rows
from offbeat.data.vocabulary import hints_at_amount, hints_at_average, spoken

Column = NDArray[np.float64]
Columns = Mapping[str, Column]

SAMPLE_ROWS = 500
MOST_DECIMALS = 9
_SCALES = np.array([1.0, 100.0, 1000.0])  # A fraction, a percentage, and a price per thousand.
_PARTNERS = 12
"""A ratio's parts are sought among this many columns on either side, and as many that share a word with its name."""
_PROBES, _FEWEST_ROWS, _AGREEMENT = 5, 5, 0.9


class Ratio(NamedTuple):
    """A column that holds `scale * top / per`."""

    top: str
    per: str
    scale: float


def sampled(frame: pl.DataFrame, names: Sequence[str]) -> dict[str, Column]:
    """The same few rows of some numeric columns, with NaN for all that is not finite."""
    rows = pick(frame, names)[spread_rows(frame.height, SAMPLE_ROWS)] if names else pl.DataFrame()
    columns = {column.name: column.alias("").cast(pl.Float64).to_numpy() for column in rows}
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in columns.items()}


def is_whole(values: Column) -> bool:
    return not (np.floor(values) < values).any()


def decimals_of(values: Column) -> int:
    """How many decimals the values were rounded to, or `MOST_DECIMALS` if they were not.

    >>> decimals_of(np.array([2.5, 3.25, np.nan])), decimals_of(np.array([1 / 3]))
    (2, 9)
    """
    known = values[np.abs(values) < 1e15]
    # Single precision keeps seven digits, so 2.94 may have become 2.9400001.
    slack = np.abs(known) * (1e-7 if (known == known.astype(np.float32)).all() else 1e-12)
    return next((d for d in range(MOST_DECIMALS) if (np.abs(known - known.round(d)) <= slack).all()), MOST_DECIMALS)


def find_ratios(sample: Columns) -> dict[str, Ratio]:
    """By name, each column that is a ratio. The work is in step with the number of columns."""
    names, found = list(sample), {}
    if len(names) < 3:
        return {}
    block = np.array(list(sample.values()))
    is_counted = np.array([is_whole(sample[name]) and not hints_at_average(name) for name in names])
    divides = is_counted | [hints_at_amount(name) for name in names]
    holders = defaultdict(list)
    for place, name in enumerate(names):
        for word in set(spoken(name).split()):
            holders[word].append(place)
    for place in np.flatnonzero(~is_counted).tolist():
        # The rarest words come first: in "ctr mobile", the second leads to the parts.
        namesakes = chain(*sorted((holders[word] for word in spoken(names[place]).split()), key=len))
        near = range(max(place - _PARTNERS, 0), min(place + _PARTNERS + 1, len(names)))
        others = range(len(names)) if len(names) <= 3 * _PARTNERS else chain(near, islice(namesakes, _PARTNERS))
        tops = np.array(sorted(set(others) - {place}))
        if best := _best_pair(block, block[place], tops, tops[divides[tops]]):
            found[names[place]] = Ratio(names[best[0]], names[best[1]], best[2])
    return found


def _best_pair(
    block: NDArray[np.float64], values: Column, tops: NDArray[np.intp], pers: NDArray[np.intp]
) -> tuple[int, int, float] | None:
    """The lines of `block` whose ratio gives most of the values, and its scale. Zeros would agree with too many."""
    rows = np.flatnonzero(np.abs(values) > 0)
    unit = 10.0 ** -decimals_of(values)
    if len(rows) < _FEWEST_ROWS or np.nanmax(values) / 2 - np.nanmin(values) / 2 <= unit:
        return None

    def agree(top: Column, per: Column, scale: Column, at: NDArray[np.intp]) -> Column:
        """1 or 0 in each row, or NaN where the ratio has no value."""
        with np.errstate(all="ignore"):
            error = np.abs(scale * top / per - values[at])
        return np.where(np.isfinite(error), error <= 0.51 * unit + 1e-4 * np.abs(values[at]), np.nan)

    probes = rows[spread_rows(len(rows), _PROBES)]
    few = block[tops[:, None], probes][:, None, None], block[pers[:, None], probes][:, None], _SCALES[:, None]
    probed = agree(*few, probes)
    top, per, scale = np.nonzero(((probed == 0).sum(axis=-1) <= 1) & ((probed == 1).sum(axis=-1) > 1))
    verdicts = agree(block[tops[top]][:, rows], block[pers[per]][:, rows], _SCALES[scale, None], rows)
    right, wrong = (verdicts == 1).sum(axis=1), (verdicts == 0).sum(axis=1)
    right *= (right >= np.maximum(_FEWEST_ROWS, _AGREEMENT * (right + wrong))) & (tops[top] != pers[per])
    if not right.any():
        return None
    best = right.argmax()
    return int(tops[top[best]]), int(pers[per[best]]), float(_SCALES[scale[best]])
