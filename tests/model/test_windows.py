"""The fast windows against slow, obvious twins."""

import numpy as np
import pytest

from offbeat.data.masks import cells, runs
from offbeat.model.windows import running_median, sides


@pytest.mark.parametrize("width", [1, 2, 7, 8, 29, 100])
@pytest.mark.parametrize("lag", [1, 7])
def test_sides(width, lag):
    block, reaches = np.random.default_rng(0).random((3, width)), [32, 8, 2, 1]
    for reach, (before, after) in zip(reaches, sides(block, reaches, lag), strict=True):
        for t in range(width):
            assert before[:, t] == pytest.approx(block[:, t::-lag][:, 1 : reach + 1].sum(axis=1))
            assert after[:, t] == pytest.approx(block[:, t::lag][:, 1 : reach + 1].sum(axis=1))


def test_running_median_stops_at_the_ends_and_joins_its_windows_by_lines():
    row, reach = np.random.default_rng(0).random(30), 4
    row[[0, 1, 12, 28, 29]] = np.nan
    knots = np.arange(0, 30, reach // 2)
    medians = [np.nanmedian(row[centre - reach : centre + reach + 1]) for centre in knots.clip(2 + reach, 27 - reach)]
    assert running_median(row[None], reach)[0] == pytest.approx(np.interp(np.arange(30), knots, medians))


def test_the_cells_of_runs_are_the_mask():
    mask = np.random.default_rng(0).random((5, 20)) < 0.6
    row, start, end = runs(mask)
    stretch, place = cells(row, start, end)
    np.testing.assert_array_equal(place, np.nonzero(mask))
    assert np.bincount(stretch).tolist() == [
        len(run) for line in mask for run in "".join(" x"[int(v)] for v in line).split()
    ]
