"""Each formal test rejects clean normal samples as often as it says."""

import numpy as np
import pytest

from offbeat.methods import METHODS, Sample

SAMPLES = 20_000


def rejected(name, n, alpha, **options):
    sample = Sample(np.random.default_rng(n).normal(size=(SAMPLES, n)))
    verdict = METHODS[name](sample, alpha=alpha, **options)
    return verdict.flagged.any(axis=1).mean()


def noise(alpha):
    return 3.5 * np.sqrt(alpha * (1 - alpha) / SAMPLES)


@pytest.mark.parametrize("alpha", [0.01, 0.05])
@pytest.mark.parametrize("n", [3, 10, 30, 100])
@pytest.mark.parametrize("options", [{}, {"alternative": "greater"}, {"alternative": "less"}, {"iterate": True}])
def test_grubbs(n, alpha, options):
    assert rejected("grubbs", n, alpha, **options) == pytest.approx(alpha, abs=noise(alpha))


@pytest.mark.parametrize("alpha", [0.01, 0.05])
@pytest.mark.parametrize("n", [5, 11, 40, 100])
def test_esd(n, alpha):
    assert rejected("esd", n, alpha) == pytest.approx(alpha, abs=noise(alpha))


@pytest.mark.parametrize("n", [12, 20, 30])
def test_rosners_critical_values_are_a_little_lenient_for_small_samples(n):
    assert 0.05 - noise(0.05) < rejected("esd", n, 0.05) < 0.063 + noise(0.05)


@pytest.mark.parametrize("alpha", [0.01, 0.05])
@pytest.mark.parametrize("n", [3, 7, 8, 10, 11, 13, 14, 30])
def test_dixon(n, alpha):
    # Doubling the one-sided p is a little strict, as the end farther from the mean may have the smaller ratio.
    assert 0.9 * alpha - noise(alpha) < rejected("dixon", n, alpha) < alpha + noise(alpha)
