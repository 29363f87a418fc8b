"""Any one-dimensional container of numbers as a float64 array, without importing the library that made it."""

import math
import sys
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from itertools import compress
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.errors import InputError

HIGH_LEVEL = 2.0**44
"""Above this, float64 keeps too few digits after the point to place a limit between two whole numbers."""


def to_numbers(values: Any) -> tuple[NDArray[np.float64], Any]:
    """A new array with NaN for each missing value, and the index if `values` is a pandas Series, else None.

    >>> to_numbers([1, None, 2.5])
    (array([1. , nan, 2.5]), None)
    """
    pandas = sys.modules.get("pandas")
    return _floats(_cells(_sequence(values))), values.index if pandas and isinstance(values, pandas.Series) else None


def to_offsets(values: Any) -> tuple[NDArray[np.float64], Any, int]:
    """`to_numbers`, counted from an origin that comes third. It is 0 unless floats would blur large exact numbers.

    >>> offsets, _, origin = to_offsets([2**60, 2**60 + 1, 2**60 + 3])
    >>> [origin + int(offset) - 2**60 for offset in offsets]
    [0, 1, 3]
    """
    values = _sequence(values)
    numbers, index = to_numbers(values)
    probe = np.abs(numbers[:: len(numbers) // 100 + 1])
    mostly_high = np.count_nonzero(probe > HIGH_LEVEL) > np.count_nonzero(probe <= HIGH_LEVEL)
    if not mostly_high or getattr(getattr(values, "dtype", None), "kind", None) == "f":
        return numbers, index, 0
    # Containers turn whole numbers into floats when some are missing, so ask for the Python objects.
    to_list = next((getattr(values, name) for name in ("to_pylist", "tolist") if hasattr(values, name)), None)
    finite = np.isfinite(numbers)
    exact = [int(c) if isinstance(c, np.integer) else c for c in compress(to_list() if to_list else values, finite)]
    if not exact or any(isinstance(cell, float | np.floating) for cell in exact):
        return numbers, index, 0
    origin = int(exact[np.argpartition(numbers[finite], len(exact) // 2)[len(exact) // 2]])
    numbers[finite] = [cell - origin for cell in exact]
    return numbers, index, origin


def _sequence(values: Any) -> Any:
    """Something that has an order and can be read twice."""
    if isinstance(values, str | bytes | PathLike):
        raise InputError("Expected numbers, but got text or a path. For a file, use offbeat.compare or offbeat.scan.")
    if hasattr(type(values), "columns"):
        raise InputError("Expected one column of numbers, but got a table. Pick a column, or use offbeat.compare.")
    # Polars cannot hand NumPy its 128-bit integers.
    if hasattr(values, "__array__") and not type(getattr(values, "dtype", None)).__name__.endswith("Int128"):
        return values
    if isinstance(values, Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"Expected a sequence of numbers, such as a list, but got {type(values).__name__}.")
    return values if isinstance(values, list | tuple) else list(values)


def _cells(values: Any) -> NDArray[Any]:
    """The values in a NumPy array of whatever type they have."""
    try:
        cells = np.asanyarray(values)
    except ValueError:
        raise InputError("Expected one sequence of numbers, but some of its items are themselves sequences.") from None
    if cells.ndim != 1:
        raise InputError(
            f"Expected one sequence of numbers, but got an array of shape {cells.shape}. "
            "Pass one row or column of it, or use offbeat.compare for many series."
        )
    # One word in a list makes NumPy turn the numbers into text too, which would hide the culprit.
    return np.array(values, dtype=object) if cells.dtype.kind in "US" else cells


def _floats(cells: NDArray[Any]) -> NDArray[np.float64]:
    if isinstance(cells, np.ma.MaskedArray):
        numbers = _floats(np.asarray(cells.filled(0)))
        numbers[np.ma.getmaskarray(cells)] = np.nan
        return numbers
    if cells.dtype.kind in "biuf":
        return np.array(cells, dtype=np.float64)
    if cells.dtype.kind not in "OT":
        raise InputError(f"Expected real numbers, but the values are of type {cells.dtype}. Convert them first.")
    pandas = sys.modules.get("pandas")
    blanks = {type(None), type(np.ma.masked), *((type(pandas.NA), type(pandas.NaT)) if pandas else ())}
    kinds = set(map(type, cells)) - blanks
    if wrong := {kind for kind in kinds if not issubclass(kind, Real | Decimal | np.bool_)}:
        position, cell = next((i, cell) for i, cell in enumerate(cells) if type(cell) in wrong)
        raise InputError(
            f"The value at position {position} is {cell!r:.60}, a {type(cell).__name__} and not a number. "
            "Convert the values to numbers first, with None for those that are missing."
        )
    try:
        return np.array([math.nan if type(cell) in blanks else cell for cell in cells], dtype=np.float64)
    except (OverflowError, ValueError) as error:
        raise InputError(f"A value does not fit a floating-point number ({error}). Rescale or remove it.") from None
