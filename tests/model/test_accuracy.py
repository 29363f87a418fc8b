"""The accuracy benchmark's scoring, and a floor under the product's own score."""

import numpy as np

from benchmarks.accuracy import f1, scan, tally
from benchmarks.simulate import DAY, Event, Simulated, suite


def test_scoring():
    one = Simulated(
        "steady", DAY, np.ones(365), [Event("spike", 10, 10), Event("outage", 50, 53), Event("shift", 90, 90)]
    )
    flagged = np.isin(np.arange(365), [11, 52, 93, 100, *range(200, 207)])
    counts = tally([one], [flagged])
    assert counts == {"events": 3, "found": 2, "false": 1 + 3, "shifts": 1, "shifts_found": 1, "years": 1}
    assert f1(counts) == 2 / (3 / 2 + 6 / 2)


def test_scan_finds_planted_events():
    planted = suite(20, seed=0)
    counts = tally(planted, scan(planted))
    assert f1(counts) > 0.79
    assert counts["shifts_found"] > 0.8 * counts["shifts"]
