"""Columns that are the sum of others, as all users are the new and the returning ones."""

import numpy as np

from offbeat.data.ratios import Columns

_ROWS_PER_COLUMN = 2
"""With fewer rows than this, columns may add up by chance."""


def find_sums(sample: Columns) -> dict[str, list[str]]:
    """By name, each column that is the sum of others in every row, with those. The smaller sums come first.

    >>> a, b = np.arange(1.0, 9), np.arange(8.0) ** 2
    >>> find_sums({"all": a + b, "new": a, "old": b})
    {'all': ['new', 'old']}
    """
    names = sorted((name for name in sample if np.nansum(sample[name]) > 0), key=lambda name: np.nansum(sample[name]))
    if len(names) < 3:
        return {}
    table = np.column_stack([sample[name] for name in names])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < _ROWS_PER_COLUMN * len(names) or np.linalg.matrix_rank(table) == len(names):
        return {}
    found: dict[str, list[str]] = {}
    for place, name in enumerate(names):
        smaller = [other for other in range(place) if names[other] not in found]
        weights = np.linalg.lstsq(table[:, smaller], table[:, place], rcond=None)[0]
        parts = [other for other, weight in zip(smaller, weights, strict=True) if round(weight) == 1]
        if len(parts) > 1 and np.allclose(table[:, parts].sum(axis=1), table[:, place], rtol=1e-9):
            found[name] = [names[part] for part in parts]
    return found
