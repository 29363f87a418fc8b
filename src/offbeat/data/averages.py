"""Which columns are averages, and of what.

In any language, an amount is larger in rows with larger counts, and an average is not.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from offbeat.data import vocabulary
from offbeat.data.ratios import Column, Columns, is_whole
from offbeat.data.vocabulary import hints_at_amount, hints_at_average, says
from offbeat.reading.names import is_count

_MOST_YARDSTICKS, _FEWEST_ROWS = 4, 12
_WIDE = 4
"""A count varies widely if the mean of its largest third is this many times that of its smallest."""
_GROWS, _FLAT_IF_WIDE, _FLAT = 0.6, 0.5, 0.25
"""Limits on the elasticity of a column to a count, which is 1 for an amount and 0 for an average."""
_POISSON = (0.6, 1.6)
"""The range of variance over mean in which whole numbers look like counts of events."""
_FEW_EVENTS = 10
_STRAY_SHARE = 0.05
"""An average may have a value in this share of all rows though its weight is zero there."""


class _Yardstick(NamedTuple):
    """A count, by the rows that hold its smallest and its largest third."""

    name: str
    thirds: np.ndarray
    contrast: float
    """The logarithm of the ratio of their means."""

    @property
    def is_wide(self) -> bool:
        return bool(self.contrast > np.log(_WIDE))


def find_averages(sample: Columns, names: Sequence[str], is_panel: bool) -> set[str]:
    """Those of `names` that cannot be added up. `is_panel` says that rows are of different things, such as pages."""
    counts = [name for name, values in sample.items() if is_whole(values) and not hints_at_average(name)]
    found = filter(None, (_yardstick(name, sample[name]) for name in counts))
    # Two unrelated series side by side say nothing of each other, unless one is known to measure traffic.
    telling = (each for each in found if is_count(each.name) or (is_panel and each.is_wide))
    yardsticks = sorted(telling, key=lambda each: (not is_count(each.name), -each.contrast))[:_MOST_YARDSTICKS]
    return {name for name in names if _is_average(name, sample[name], [y for y in yardsticks if y.name != name])}


def _yardstick(name: str, counts: Column) -> _Yardstick | None:
    rows = np.flatnonzero(counts > 0)
    if len(rows) < _FEWEST_ROWS:
        return None
    rows, third = rows[np.argsort(counts[rows], kind="stable")], len(rows) // 3
    thirds = np.array([rows[:third], rows[-third:]])
    low, high = np.log(counts[thirds].clip(max=1e300).mean(axis=1))
    return _Yardstick(name, thirds, high - low) if high > low else None


def _is_average(name: str, values: Column, yardsticks: list[_Yardstick]) -> bool:
    whole, known = is_whole(values), values[~np.isnan(values)]
    if says(vocabulary.AVERAGED, name) or (says(vocabulary.QUOTIENT, name) and not whole):
        return True
    if hints_at_amount(name):
        return False
    ranges = [(each, *_elasticity(values, each)) for each in yardsticks]
    if any(least > _GROWS for _, least, _ in ranges):
        return False
    if hints_at_average(name) or (not whole and known.min() >= 0 and known.max() <= 1):
        return True
    flat = [each for each, _, most in ranges if most < (_FLAT_IF_WIDE if each.is_wide else _FLAT)]
    if not (flat and whole):
        return bool(flat)
    # Whole numbers that keep their size may still count something that has nothing to do with traffic.
    own = _yardstick(name, values)
    if vocabulary.is_plural(name) or own is None or (own.is_wide and not any(is_count(each.name) for each in flat)):
        return False
    usual = known.clip(*np.quantile(known, [0.01, 0.99]))
    is_poisson = _POISSON[0] * usual.mean() < usual.var() < _POISSON[1] * usual.mean()
    return not is_poisson or (usual.mean() >= _FEW_EVENTS and any(each.is_wide for each in flat))


def _elasticity(values: Column, yardstick: _Yardstick) -> tuple[float, float]:
    """The power of a count that a column follows, less and plus two standard errors. NaN if it cannot be told."""
    thirds = [np.abs(part[~np.isnan(part)]) for part in values[yardstick.thirds]]
    if min(map(len, thirds)) < _FEWEST_ROWS // 3:
        return np.nan, np.nan
    # A spike would widen the error until nothing could be told.
    thirds = [np.minimum(part, np.sort(part)[-1 - len(part) // 20]) for part in thirds]
    with np.errstate(all="ignore"):
        low, high = np.log([part.mean() for part in thirds])
        error = np.sqrt(sum(part.var() / part.mean() ** 2 / len(part) for part in thirds))
        return (high - low - 2 * error) / yardstick.contrast, (high - low + 2 * error) / yardstick.contrast


def weight_of(name: str, sample: Columns, amounts: Sequence[str], denominators: Collection[str]) -> str | None:
    """The column that an average was taken over. `denominators` are those of the table's ratios, in any language."""
    likely = vocabulary.likely_weights(name, amounts)
    for weight in [*likely, *(denominators if says(vocabulary.POSITION, name) else ())]:
        has_none = ~(sample[weight] > 0) & (np.abs(sample[name]) > 0)
        if has_none.mean() <= _STRAY_SHARE and not hints_at_average(weight):
            return weight
    return None
