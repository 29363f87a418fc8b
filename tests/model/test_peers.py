import numpy as np
import pytest

from benchmarks.blocks import block_of
from offbeat.model import fit
from offbeat.model.band import PEERS_KEENNESS
from offbeat.model.peers import from_peers

DAYS = 80
ASKED = np.arange(DAYS) == DAYS - 1


def family(seed):
    """Counts of 40 pages that share a week and each day's luck, and their true means."""
    rng = np.random.default_rng(seed)
    mean = rng.uniform(30, 200, (40, 1)) * np.where(np.arange(DAYS) % 7 > 4, 0.6, 1) * rng.lognormal(0, 0.1, DAYS)
    return rng.poisson(mean * rng.gamma(100, 0.01, mean.shape)).astype(float), mean


def judged(counts, false_alarms):
    return fit(block_of(counts, ahead=1), np.full(len(counts), false_alarms), peers=from_peers(counts, ~ASKED, ASKED))


def test_the_forecast_follows_the_day_but_not_the_broken_pages():
    counts, mean = family(0)
    counts[:4, -1] = 0
    peers = from_peers(counts, ~ASKED, ASKED)
    assert np.nanmean(peers.expected[:, -1] / mean[:, -1]) == pytest.approx(1, abs=0.05)
    assert peers.relative[0, 0] == pytest.approx(0.01, abs=0.004)


def test_false_alarms_come_at_the_asked_rate():
    flags = sum(judged(family(seed)[0], 365 * 0.02).flagged[:, -1].sum() for seed in range(100))
    assert flags == pytest.approx(0.01 * (1 + PEERS_KEENNESS) * 40 * 100, rel=0.35)


def test_peers_that_all_fall_are_all_flagged():
    counts, _ = family(1)
    counts[:, -1] //= 10
    assert judged(counts, 0.2).flagged[:, -1].all()


def test_a_page_that_goes_its_own_way_is_judged_alone():
    counts, _ = family(2)
    counts[0] = np.where(np.arange(DAYS) % 7 > 4, 500, 100)
    assert np.isnan(from_peers(counts, ~ASKED, ASKED).expected[:2, -1]).tolist() == [True, False]
