"""What holds for every row, however odd."""

import dataclasses

import numpy as np
import pytest

from benchmarks.blocks import fitted
from offbeat.model import KINDS

POINTWISE = ("expected", "lower", "upper", "score", "trend", "flagged")
GRIDS = [
    (None, 1),
    (None, 9),
    (86_400, 40),
    (86_400, 150),
    (86_400, 800),
    (3_600, 400),
    (60, 90),
    (604_800, 120),
    (2_629_746, 40),
]


def odd_rows(width, seed=0):
    """Rows of many kinds, with gaps, infinities, late starts and padding."""
    rng = np.random.default_rng(seed)
    t = np.arange(width)
    week = np.where(t % 7 > 4, 0.3, 1)
    rows = [
        *(np.full(width, level) for level in (0, 0.1, 7, -3, np.nan, np.inf, 1e308)),
        *(rng.poisson(level * week) for level in (0.05, 1, 30, 1e6)),
        *(rng.lognormal(0, 0.1, width) * size for size in (1e-300, 1, 1e300, -1)),
        *(rng.poisson(500 * week * np.where(t > width * 0.6, after, 1)) for after in (0, 0.4, 3, 1e5)),
        rng.poisson(500 * (t > width / 3)),
        rng.normal(0, 1, width),
        rng.normal(1e9, 0.2, width),
        rng.standard_cauchy(width),
        rng.lognormal(0, 4, width),
        rng.normal(0, 1, width).cumsum(),
        rng.gamma(rng.poisson(0.5, width), 40),
        rng.lognormal(0, 0.6, width) * (rng.random(width) < t / width * 3),
        np.exp(t / width * 12) * rng.lognormal(0, 0.05, width),
    ]
    clean = np.array(rows, float)
    holed = np.where(rng.random(clean.shape) < 0.1, np.nan, clean)
    holed[rng.random(clean.shape) < 0.01] = np.inf
    holed[rng.random(clean.shape) < 0.01] = -np.inf
    holed[(t < rng.integers(width // 3 + 1, size=(len(rows), 1)))] = np.nan
    holed[(t >= width - rng.integers(width // 8 + 1, size=(len(rows), 1)))] = np.nan
    block = np.vstack([clean, holed])
    block.flags.writeable = False
    return block


def run(values, step, weights=None):
    if step == "unordered":
        return fitted(values, ordered=False, weights=weights)
    return fitted(values, step=step, weights=weights)


@pytest.fixture(params=[*GRIDS, ("unordered", 3), ("unordered", 60)], ids=str)
def grid(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def case(request, grid):
    step, width = grid
    values = odd_rows(width)
    return values, step, np.random.default_rng(1).poisson(3, values.shape) * 10.0 if request.param else None


def test_band_flags_and_incidents_agree(case):
    values, step, weights = case
    found, incidents = (found := run(values, step, weights)), found.incidents
    seen = np.where(weights > 0, values, np.nan) if weights is not None else values
    assert (found.flagged == ((seen < found.lower) | (seen > found.upper))).all()
    assert found.flagged[np.isinf(seen) & found.judged[:, None]].all()
    assert (found.judged == (np.isfinite(seen).sum(axis=1) >= 5)).all()
    assert np.isnan(found.expected[~found.judged]).all()
    assert np.isfinite(found.expected[found.judged]).all()
    assert ((found.lower <= found.expected) & (found.expected <= found.upper))[found.judged].all()
    assert (np.isnan(found.score) == (np.isnan(seen) | ~found.judged[:, None])).all()
    assert not (found.lower[~(np.isfinite(seen) & (seen < 0)).any(axis=1)] < 0).any()

    row, column = np.nonzero(found.flagged)
    number = found.incident[row, column]
    assert (number >= 0).all()
    assert (incidents.series[number] == row).all()
    assert ((incidents.start[number] <= column) & (column <= incidents.end[number])).all()
    assert not any(KINDS[kind].startswith("shift") for kind in incidents.kind[number])
    assert not np.isnan(seen[incidents.series, incidents.start]).any()
    assert not np.isnan(incidents.expected).any()


def test_a_row_gives_the_same_bits_alone(case):
    values, step, weights = case
    together = run(values, step, weights)
    for row in range(0, len(values), 1 if values.shape[1] < 100 else 3):
        alone = run(values[row : row + 1], step, None if weights is None else weights[row : row + 1])
        for name in POINTWISE:
            np.testing.assert_array_equal(getattr(alone, name)[0], getattr(together, name)[row], f"{name} {row}")
        for field in dataclasses.fields(alone.incidents)[1:]:
            own = getattr(together.incidents, field.name)[together.incidents.series == row]
            np.testing.assert_array_equal(getattr(alone.incidents, field.name), own)


def test_most_points_are_normal(case):
    values, step, weights = case
    found = run(values, step, weights)
    # Two of the rows are made of two levels far apart, and which of those is the normal one is a matter of taste.
    assert ((found.flagged & np.isfinite(values) & (values != 0)).mean(axis=1) > 0.45).sum() <= 2


@pytest.mark.parametrize(("step", "width"), GRIDS[1:])
def test_held_out_values_have_no_influence(step, width):
    values = odd_rows(width)
    first = fitted(values, step=step, ahead=3)
    for other in (0, -17, 1e12, np.nan):
        second = fitted(np.where(np.arange(width) >= width - 3, other, values), step=step, ahead=3)
        for name in ("expected", "lower", "upper", "trend"):
            np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_incidents_add_up_their_points():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(50, 1, (1, 80)), rng.uniform(90, 110, (1, 80))
    values[0, 40:43] = 80, np.nan, 90
    for given, share in ((None, [1, 1]), (weights, weights[0, [40, 42]] / weights[0, [40, 42]].sum())):
        found = fitted(values, step=None, weights=given)
        assert (found.incidents.start.tolist(), found.incidents.steps.tolist()) == ([40], [2])
        assert found.incidents.actual == pytest.approx([np.dot([80, 90], share)])
        assert found.incidents.expected == pytest.approx([np.dot(found.expected[0, [40, 42]], share)])


def test_each_row_may_have_its_own_dial():
    values = np.tile(np.random.default_rng(0).normal(50, 3, 100), (2, 1))
    both = fitted(values, step=None, false_alarms=np.array([5, 1e-5]))
    for row, dial in enumerate((5, 1e-5)):
        assert (both.upper[row] == fitted(values[:1], step=None, false_alarms=dial).upper).all()
    assert (both.upper[0] < both.upper[1]).all()
