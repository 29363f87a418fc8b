"""What holds for every method, as a function of one sequence and as a kernel on a block."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import offbeat
from offbeat.methods import METHODS, Sample, grubbs_statistic

VALUES = [61, 58, 63, 60, 57, 62, 59, 64, 60, 56, 120, 59, 62, 58, 60, 63, 57, 61]
SPIKE = 10
VARIANTS = [pytest.param((name, {}), id=name) for name in METHODS]
VARIANTS += [pytest.param(("grubbs", {"iterate": True}), id="iterated_grubbs")]


@pytest.fixture(params=VARIANTS)
def variant(request):
    return request.param


@pytest.fixture
def method(variant):
    return partial(getattr(offbeat, variant[0]), **variant[1])


@pytest.fixture
def kernel(variant):
    return partial(METHODS[variant[0]], **variant[1])


@pytest.mark.filterwarnings("error")
def test_result_shape(method, variant):
    result = method(VALUES)
    assert isinstance(result, offbeat.Outliers)
    assert result.flagged.dtype == bool
    assert result.flagged.shape == result.scores.shape == (len(VALUES),)
    assert result.positions.tolist() == result.labels == [SPIKE] == [result.scores.argmax()]
    assert_array_equal(result.flagged, (np.array(VALUES) < result.lower) | (np.array(VALUES) > result.upper))
    assert bool(result.steps) == (variant[0] in {"grubbs", "esd", "dixon"})
    assert "120 (position 10) is an outlier" in repr(result).splitlines()[0]


def test_low_outliers_score_below_zero(method):
    assert_allclose(method([-value for value in VALUES]).scores, -method(VALUES).scores, atol=1e-12)


def test_missing_values_keep_their_place(method):
    result, whole = method([None, *VALUES, np.nan]), method(VALUES)
    assert result.labels == [SPIKE + 1]
    assert_allclose(result.scores, [np.nan, *whole.scores, np.nan], atol=1e-12)
    assert [step.position - 1 for step in result.steps] == [step.position for step in whole.steps]
    assert "Skipped 2 missing values" in repr(result)


def test_infinities_are_flagged_and_left_out(method):
    with pytest.warns(offbeat.DataWarning, match="2 infinite values are flagged") as caught:
        result = method([-np.inf, *VALUES, np.inf])
    assert caught[0].filename == __file__
    assert result.labels == [0, SPIKE + 1, len(VALUES) + 1]
    assert_allclose(result.scores, [-np.inf, *method(VALUES).scores, np.inf], atol=1e-12)


@pytest.mark.parametrize("unit", [2.0**-1060, 1e-300, 1e-160, 1e160, 1e300, 1e306])
def test_any_magnitude(method, unit):
    result = method(np.array(VALUES) * unit)
    assert result.labels == [SPIKE]
    assert_allclose(result.scores, method(VALUES).scores, rtol=1e-9 if unit > 1e-308 else 1e-4, atol=1e-12)
    assert "is an outlier" in repr(result)


@pytest.mark.parametrize("level", [10**9, 2**52, 2**62, -(2**62), 10**30])
def test_whole_numbers_at_any_level(method, level):
    result = method([level + value for value in VALUES])
    assert result.labels == [SPIKE]
    assert_allclose(result.scores, method(VALUES).scores, atol=1e-6)
    assert f"{level + 120} (position 10)" in repr(result)


@pytest.mark.filterwarnings("error")
def test_the_largest_float_is_just_an_outlier(method):
    assert method([*VALUES[:SPIKE], -np.finfo(float).max, *VALUES[SPIKE + 1 :]]).labels == [SPIKE]


def test_labels_come_from_a_pandas_index(method):
    days = pd.date_range("2024-03-01", periods=len(VALUES))
    result = method(pd.Series(VALUES, index=days))
    assert result.labels == [days[SPIKE]]
    assert "120 (label 2024-03-11)" in repr(result)


def test_the_input_and_the_result_cannot_change_each_other(method):
    values = np.array(VALUES, dtype=float)
    result = method(values)
    assert values.tolist() == VALUES
    values[:] = 0
    assert_array_equal(result.scores, method(VALUES).scores)


def test_results_can_be_pickled(method):
    result = method(VALUES)
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    assert_array_equal(copy.scores, result.scores)


@pytest.mark.parametrize("value", [0, 0.1, 1e300 / 3, -1e-300 / 7])
def test_equal_values_have_no_outliers(method, value):
    with pytest.warns(offbeat.DataWarning, match="all values are equal"):
        result = method([value] * 29)
    assert not result.flagged.any()
    assert not result.scores.any()
    assert "no outliers" in repr(result)


@pytest.mark.parametrize(
    ("values", "message"),
    [([], "empty"), ([None] * 4, "all 4 are missing"), ([np.inf] * 3, "or infinite"), ([1, None, 2], "at least 3")],
)
def test_too_few_values(method, values, message):
    with pytest.raises(offbeat.InputError, match=message):
        method(values)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("zscore", "threshold", 0),
        ("zscore", "threshold", "3"),
        ("tukey", "k", -1),
        ("adjusted_boxplot", "k", np.nan),
        ("modified_zscore", "threshold", None),
        ("grubbs", "alpha", 5),
        ("grubbs", "alternative", "high"),
        ("grubbs", "iterate", "no"),
        ("esd", "max_outliers", 0),
        ("esd", "max_outliers", 2.5),
        ("esd", "max_outliers", 10**30),
        ("dixon", "alpha", 0),
        ("hampel", "window", 1),
        ("hampel", "window", 8),
    ],
)
def test_a_bad_option_is_named(name, option, value):
    with pytest.raises(offbeat.InputError, match=f"`{option}="):
        getattr(offbeat, name)(VALUES, **{option: value})


def awkward_block(width):
    random = np.random.default_rng(width)
    block = random.standard_t(2, (16, width)) * 10.0 ** random.integers(-3, 9, (16, 1))
    block[0], block[1], block[2, 2:] = np.nan, 0.1, np.nan
    block[3, ::3], block[4, 1], block[5, 0], block[6, width // 2 :] = np.nan, np.inf, 1e300, np.nan
    block[7], block[8] = random.poisson(0.3, width), 1e12 + random.normal(size=width)
    block.flags.writeable = False
    return block


def outputs(verdict, row):
    steps = [column[verdict.steps.row == row] for column in verdict.steps[1:]] if verdict.steps else []
    doubts = [text for text, rows in verdict.doubts.items() if rows[row]]
    return [verdict.flagged[row], verdict.lower[row], verdict.upper[row], verdict.scores[row], doubts, *steps]


@pytest.mark.parametrize("width", [3, 8, 29, 365, 1100])
def test_rows_are_independent_to_the_last_bit(kernel, width):
    block = awkward_block(width)
    together = kernel(Sample(np.asfortranarray(block)))
    for row in range(len(block)):
        for ours, alone in zip(outputs(together, row), outputs(kernel(Sample(block[[row]])), 0), strict=True):
            assert_array_equal(ours, alone)


@pytest.mark.parametrize("width", [8, 365, 9000, 70_000])
def test_statistics_are_independent_to_the_last_bit(width):
    def statistics(block):
        sample = Sample(block)
        return np.stack([sample.n, sample.mean, sample.sd, sample.q1, sample.skew, *grubbs_statistic(sample)], axis=1)

    block = awkward_block(width)
    assert_array_equal(statistics(block), np.concatenate([statistics(row[None]) for row in block]))


def test_rows_that_cannot_be_tested_get_a_doubt_and_no_flags(kernel):
    verdict = kernel(Sample(awkward_block(20)))
    assert not verdict.flagged[:3].any()
    said = [[text for text, rows in verdict.doubts.items() if rows[row]] for row in range(3)]
    assert said[0] == said[2] == ["there are fewer than 3 values, too few to test"]
    assert said[1] == ["all values are equal, so there is nothing to test"]


@pytest.mark.parametrize("shape", [(0, 5), (3, 1), (1, 2)])
def test_tiny_blocks(kernel, shape):
    verdict = kernel(Sample(np.random.default_rng(0).normal(size=shape)))
    assert verdict.flagged.shape == verdict.scores.shape == shape
    assert not verdict.flagged.any()
