"""Columns that are the sum of others, as all users are the new and the returning ones."""

import numpy as np

from offbeat.data.ratios import Columns

_TOLERANCE = 1e-9
_ROWS_PER_COLUMN = 2
"""With fewer rows than this, columns may add up by chance."""


def find_sums(sample: Columns) -> dict[str, dict[str, int]]:
    """By name, each column that smaller ones add up to in every row, with their signs. Smaller sums come first.

    >>> net, discounts = np.arange(9.0, 17), -np.arange(8.0) % 3 - 3
    >>> find_sums({"gross": net - discounts, "discounts": discounts, "net": net})
    {'gross': {'discounts': -1, 'net': 1}}
    """
    sizes = {name: np.nansum(np.abs(values)) for name, values in sample.items()}
    names = sorted(filter(sizes.get, sizes), key=sizes.__getitem__)
    if len(names) < 3:
        return {}
    table = np.column_stack([sample[name] for name in names])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < _ROWS_PER_COLUMN * len(names) or np.linalg.matrix_rank(table) == len(names):
        return {}
    found: dict[str, dict[str, int]] = {}
    for place, name in enumerate(names):
        smaller = [other for other in range(place) if names[other] not in found]
        signs = np.linalg.lstsq(table[:, smaller], table[:, place], rcond=None)[0].round().clip(-1, 1)
        if np.count_nonzero(signs) > 1 and np.allclose(table[:, smaller] @ signs, table[:, place], _TOLERANCE):
            found[name] = {names[other]: int(sign) for other, sign in zip(smaller, signs, strict=True) if sign}
    return found
