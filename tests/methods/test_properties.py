"""Properties of all methods, on whole numbers: these are rich in ties and in values that sit exactly on a limit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from offbeat.methods import METHODS, Sample

VARIANTS = [(name, {}) for name in METHODS]
VARIANTS += [("grubbs", {"iterate": True}), ("grubbs", {"iterate": True, "alternative": "less"})]
VARIANTS += [("zscore", {"threshold": 2}), ("esd", {"max_outliers": 4})]
each_method = pytest.mark.parametrize(("name", "options"), VARIANTS)
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
counts = st.lists(st.integers(0, 6) | st.integers(0, 12) | st.integers(-300, 300) | st.none(), min_size=3, max_size=34)
anything = st.lists(st.floats() | st.floats(-5, 5), min_size=1, max_size=34)


def judge(name, options, values):
    return METHODS[name](Sample(np.array([values], dtype=float)), **options)


@each_method
@seeded
@given(counts, st.sampled_from([1e-200, 1e-9, 0.1, 1 / 3, 1, np.pi, 1e200]), st.sampled_from([0, -7, 0.3, 1e3, -1e6]))
def test_flags_ignore_units_and_offset(name, options, values, unit, offset):
    moved = (np.array(values, dtype=float) + offset) * unit
    assert_array_equal(judge(name, options, moved).flagged, judge(name, options, values).flagged)


@each_method
@seeded
@given(counts | anything)
def test_flags_agree_with_the_band(name, options, values):
    values = np.array(values, dtype=float)
    verdict = judge(name, options, values)
    flagged, beyond = verdict.flagged[0], ((values < verdict.lower) | (values > verdict.upper))[0]
    split_tie = flagged & np.isin(values, values[~flagged]) & (verdict.steps is not None)
    assert_array_equal(flagged & ~split_tie, beyond)


@pytest.mark.parametrize("name", ["zscore", "tukey", "modified_zscore", "adjusted_boxplot"])
@seeded
@given(counts, st.randoms(use_true_random=False))
def test_flags_follow_a_shuffle(name, values, random):
    order = random.sample(range(len(values)), len(values))
    assert_array_equal(judge(name, {}, [values[i] for i in order]).flagged, judge(name, {}, values).flagged[:, order])
