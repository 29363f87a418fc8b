"""The fast routines against slow twins, NumPy and SciPy, at sizes that reach each of their paths."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import offbeat
from offbeat import methods
from offbeat.methods import quantiles
from offbeat.methods.sample import LONG_ROW

pytestmark = pytest.mark.filterwarnings("ignore::offbeat.DataWarning")
SHAPES = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: random.lognormal(sigma=2, size=n),
    "left_skewed_counts": lambda random, n: -random.geometric(0.3, n) * 1.0,
    "sparse": lambda random, n: random.poisson(0.3, n) * 1.0,
    "gappy": lambda random, n: np.where(np.arange(n) % 5 == 4, np.nan, random.standard_cauchy(n)),
}


@pytest.fixture(params=SHAPES)
def draw(request):
    return lambda n: SHAPES[request.param](np.random.default_rng(n), n)


def assert_steps(result, expected):
    assert_allclose([step[:4] for step in result.steps], np.array(expected), rtol=1e-8, atol=1e-290)


@pytest.mark.parametrize("n", [9, 40, 120])
def test_esd(draw, n):
    values = draw(n)
    expected = list(naive.deviate_steps(values.tolist(), n // 3))
    found = max((number for number, (_, g, critical, _) in enumerate(expected, 1) if g > critical), default=0)
    result = offbeat.esd(values, max_outliers=n // 3)
    assert_steps(result, expected)
    assert result.labels == sorted(step[0] for step in expected[:found])


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_iterated_grubbs(draw, alternative):
    values, expected = draw(200), []
    for step in naive.deviate_steps(values.tolist(), 200, alternative=alternative):
        expected.append(step)
        if step[3] >= 0.05:
            break
    assert_steps(offbeat.grubbs(values, alternative=alternative, iterate=True), expected)


def test_iterated_grubbs_keeps_its_digits_as_the_spread_collapses():
    values = [*(1e7**power * (-1) ** power for power in range(1, 43)), 1, 2, 3, 5, 4, 3.5]
    result = offbeat.grubbs(values, iterate=True)
    assert result.labels == list(range(42))
    assert_steps(result, list(naive.deviate_steps(values, 43)))


def test_thousands_of_steps_end_where_a_fresh_test_would():
    values = np.random.default_rng(0).lognormal(sigma=2, size=50_000)
    result = offbeat.grubbs(values, iterate=True)
    (fresh,) = offbeat.grubbs(values[~result.flagged]).steps
    assert len(result.steps) > 2000
    assert result.steps[-1][1:] == pytest.approx(fresh[1:], rel=1e-8)
    assert fresh.p_value >= 0.05


@pytest.mark.parametrize("n", [4, 7, 50, 51, 1300])
def test_medcouple(draw, n):
    values = draw(n)
    verdict = methods.adjusted_boxplot(methods.Sample(values[None]))
    assert verdict.estimates["medcouple"][0] == pytest.approx(naive.medcouple(values.tolist()), abs=1e-12)


@pytest.mark.parametrize(("n", "window"), [(5, 31), (60, 3), (60, 7), (700, 101)])
def test_hampel(draw, n, window):
    values = draw(n)
    result = offbeat.hampel(values, window=window, threshold=2.5)
    expected = list(naive.hampel_bands(values.tolist(), window, 2.5))
    assert_allclose(np.stack([result.lower, result.upper], axis=1), expected, atol=1e-12)


def test_hampel_flags_an_infinity_that_has_no_neighbours():
    assert offbeat.hampel([1, 3, 2, None, np.inf, None], window=3).labels == [4]


@pytest.mark.parametrize(("n", "q"), [(3, 0.3), (5, 0.05), (7, 0.99)])
def test_dixon_p_value(n, q):
    (step,) = offbeat.dixon([*np.linspace(0, (1 - q) / 2, n - 2), 1 - q, 1]).steps
    assert step.p_value == pytest.approx(min(1, 2 * naive.dixon_r10_tail(n, step.statistic)), rel=1e-7)
    assert 2 * naive.dixon_r10_tail(n, step.critical) == pytest.approx(0.05, rel=1e-7)


def test_dixon_takes_30_values_at_most():
    assert offbeat.dixon([*range(29), None, 99]).labels == [30]
    with pytest.raises(offbeat.InputError, match="at most 30 values, but got 31"):
        offbeat.dixon(range(31))


@pytest.mark.parametrize("n", [10, 365, LONG_ROW * 3 // 2])
def test_sample_statistics(draw, n):
    values = draw(n)
    sample, kept = methods.Sample(values[None]), values[~np.isnan(values)]
    ours = [sample.n, sample.mean, sample.sd, sample.skew, sample.q1, sample.median, sample.q3]
    theirs = [len(kept), kept.mean(), kept.std(ddof=1), stats.skew(kept), *np.quantile(kept, [0.25, 0.5, 0.75])]
    assert_allclose(np.ravel(ours), theirs, rtol=1e-10)
    assert_allclose(sample.z[0], (values - theirs[1]) / theirs[2], atol=1e-10)


def test_selection_recovers_from_a_misleading_probe():
    row = np.arange(200_000.0)
    row[np.random.default_rng(0).integers(len(row), size=int(len(row) ** quantiles.PROBE_POWER))] = -1
    assert quantiles.select(row, len(row), (len(row) - 1) / 2) == np.median(row)


def test_z_is_exact_at_a_high_level():
    small = np.array([[3.0, 1, 4, 1, 5, 9, 2]])
    assert_allclose(methods.Sample(small + 1e15).z, methods.Sample(small).z, rtol=1e-12)


def test_row_helpers(draw):
    block = draw(360).reshape(4, 10, 9)
    assert_allclose(methods.row_medians(block), np.nanmedian(block, axis=-1))
    assert_allclose(methods.row_quantiles(block, 0.9), np.nanquantile(block, 0.9, axis=-1))
    scales = methods.robust_scale(block - methods.row_medians(block)[..., None])
    assert_allclose(scales.ravel(), [naive.robust_scale(naive.present(row)) for row in block.reshape(-1, 9)])


def test_row_medians_of_rows_with_nothing_finite():
    rows = np.array([[np.nan, np.nan], [np.inf, np.nan], [-1.5e308, 1.5e308]])
    assert_array_equal(methods.row_medians(rows), [np.nan, np.inf, 0])


def test_fence_scores_count_iqrs_beyond_the_fence():
    assert offbeat.tukey([-40, 1, 2, 3, 4, 5, 6, 14, 120]).scores.tolist() == [-9, 0, 0, 0, 0, 0, 0, 0.5, 27]
    small, large = offbeat.tukey([0] * 10 + [1, 30]).scores[-2:]
    assert large == pytest.approx(30 * small)
