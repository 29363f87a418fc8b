"""Series are found alike however their rows are arranged."""

import numpy as np
import polars as pl
import pytest

from offbeat.data import arrangements
from offbeat.data.arrangements import group

KEYS = {
    "text": lambda n: {"a": pl.Series([f"/{i}" for i in n])},
    "empty beside zero": lambda n: {"a": pl.Series(n - 3).replace(5, None)},
    "several": lambda n: {
        "a": pl.Series([str(i % 3) if i % 3 else None for i in n]),
        "b": pl.Series(n // 3, dtype=pl.Int8),
    },
    "too wide for one integer": lambda n: {"a": pl.Series((n - 6) * 10**18)},
    "fractions": lambda n: {"a": pl.Series(n / 4)},
}


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("order", ["key", "time", "shuffled"])
@pytest.mark.parametrize(("step", "has_repeat"), [(1, False), (1, True), (10**17, False)])
def test_groups_hold_the_rows_of_each_key(monkeypatch, keys, order, step, has_repeat):
    monkeypatch.setattr(arrangements, "_PIECE", 7)
    series, times = np.indices((12, 20)).reshape(2, -1)
    times[41] -= has_repeat
    rows = {"key": np.arange(240), "time": np.arange(240).reshape(12, 20).T.ravel()}
    rows = rows.get(order, np.random.default_rng(0).permutation(240))
    series, times = series[rows], (times[rows] - 9) * step
    table = pl.DataFrame(KEYS[keys](series))
    found = group(table, 240, times)
    lines = found.rows(np.arange(12))
    assert sorted(map(sorted, lines.tolist())) == sorted(np.flatnonzero(series == n).tolist() for n in range(12))
    assert found.keys[found.of_rows()].equals(table)
    assert not found.is_timed or (np.diff(times[lines]) > 0).all()
    assert found.is_timed or has_repeat or order == "shuffled"
