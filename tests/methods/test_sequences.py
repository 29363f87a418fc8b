import array
import subprocess
import sys
from collections import deque
from datetime import date
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from offbeat import InputError
from offbeat.data.sequences import to_numbers, to_offsets

GAPPY = [1, None, 0]
DECIMALS = [Decimal(1), None, Decimal(0)]
PANDAS_TYPES = ["float32", "Int8", "UInt64", "Float64", "boolean", "object", "category", "int64[pyarrow]"]


@pytest.mark.parametrize("convert", [to_numbers, to_offsets])
@pytest.mark.parametrize(
    "values",
    [
        GAPPY,
        (Fraction(1), pd.NA, np.False_),
        [Decimal(1), Decimal("NaN"), np.int8(0)],
        deque(GAPPY),
        dict(enumerate(GAPPY)).values(),
        array.array("f", [1, np.nan, 0]),
        np.array([1, np.nan, 0], dtype=np.float16),
        np.array([1, np.nan, 0], dtype=">f8"),
        np.array([1, np.nan, 0], dtype=np.longdouble),
        np.array([1, pd.NaT, 0], dtype=object),
        np.ma.array([1, 7, 0], mask=[0, 1, 0], dtype=np.uint8),
        np.ma.array([1, "n/a", 0], mask=[0, 1, 0], dtype=object),
        *(pd.Series(GAPPY, dtype=dtype) for dtype in PANDAS_TYPES),
        pd.Series(DECIMALS, dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
        pd.array(GAPPY),
        pd.Index(GAPPY),
        *(pl.Series(GAPPY).cast(dtype) for dtype in (pl.Int64, pl.Int128, pl.Float32, pl.Boolean, pl.Decimal(9, 2))),
        pa.array(GAPPY),
        pa.array(DECIMALS),
        pa.array([True, None, False]),
        pa.array(GAPPY).dictionary_encode(),
        pa.chunked_array([[1], [None, 0]]),
    ],
)
def test_containers(convert, values):
    numbers, index, *_ = convert(values)
    assert_array_equal(numbers, np.array([1, np.nan, 0]), strict=True)
    assert (index is not None) == isinstance(values, pd.Series)


def test_ranges_and_generators():
    assert to_numbers(range(3))[0].tolist() == to_offsets(i for i in range(3))[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "make",
    [
        list,
        pl.Series,
        pa.array,
        lambda values: pd.Series(pd.array(values, dtype="Int64")),
        lambda values: pd.Series(values, dtype="int64[pyarrow]"),
        lambda values: np.ma.masked_equal([value or 0 for value in values], 0),
        lambda values: [value and Decimal(value) for value in values],
        lambda values: [value and np.uint64(value) for value in values],
    ],
)
def test_large_whole_numbers_keep_their_differences(make):
    values = [2**62 + 1, None, 2**62 + 2, 2**62 - 5]
    offsets, _, origin = to_offsets(make(values))
    assert [None if np.isnan(offset) else int(offset) + origin for offset in offsets] == values


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, "three"], "position 2 is 'three'"),
        (["1", "2"], "position 0 is '1'"),
        (pd.Series([None, "a"]), "position 1 is 'a'"),
        (pl.Series([None, "a"]), "position 1 is 'a'"),
        ([date(2024, 1, 1)], "a date and not a number"),
        (pd.Series(pd.date_range("2024", periods=3)), "datetime64"),
        ([1j, 2], "complex"),
        ([10**400, 1], "does not fit"),
        ([[1, 2], [3, 4]], r"shape \(2, 2\)"),
        ([[1, 2], [3]], "themselves sequences"),
        (pd.DataFrame({"a": [1]}), "got a table"),
        (pl.DataFrame({"a": [1]}), "got a table"),
        (pa.table({"a": [1]}), "got a table"),
        ("visits.csv", "For a file"),
        (Path("visits.csv"), "For a file"),
        ({1, 2}, "got set"),
        ({1: 2}, "got dict"),
        (5, "got int"),
        (None, "got NoneType"),
    ],
)
def test_what_is_not_a_sequence_of_numbers(values, message):
    with pytest.raises(InputError, match=message):
        to_numbers(values)


@pytest.mark.parametrize(
    "code",
    [
        "import offbeat; offbeat.grubbs([1, None, 2, 4]); assert not {'pandas', 'polars'} & set(sys.modules)",
        "sys.modules['pyarrow'] = None; import offbeat, pandas as pd;"
        "assert offbeat.tukey(pd.Series([1, None, 2, 3, 2, 50], dtype='Int64')).labels == [5]",
    ],
)
def test_no_library_is_needed_that_the_caller_did_not_use(code):
    assert subprocess.run([sys.executable, "-c", f"import sys; {code}"], check=False).returncode == 0
