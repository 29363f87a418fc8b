"""Dixon's test (1951, 1953): is the gap at one end of a small sample too large a share of its range?"""

from bisect import bisect_left
from functools import cache, lru_cache
from math import factorial, pi

import numpy as np

from offbeat.methods import parameters
from offbeat.methods.arrays import Floats, pick, quietly
from offbeat.methods.sample import Sample
from offbeat.methods.verdict import FEWEST, REST_EQUAL, Steps, Verdict, doubts_about, removed, testable, z_rounding

LONGEST = 30
TOO_LONG = f"there are more than {LONGEST} values, too many for Dixon's test; use Grubbs' test or ESD"

# By sample size, Dixon's ratios r10, r11, r21 and r22: how many neighbours the gap spans,
# and how many values the range leaves out at the far end.
SPAN = np.where(np.arange(LONGEST + 1) < 11, 1, 2)
TRIM = np.digitize(np.arange(LONGEST + 1), [8, 14])


@quietly
def dixon(sample: Sample, alpha: float = 0.05) -> Verdict:
    """Test the end that lies farther from the mean, two-sided."""
    alpha = parameters.significance(alpha)
    tested = testable(sample) & (sample.n <= LONGEST)
    n, rows = np.where(tested, sample.n, 0), np.flatnonzero(tested)
    sizes = np.flatnonzero(np.bincount(n[rows])).tolist()
    criticals = np.zeros(LONGEST + 1)
    criticals[sizes] = [_critical(size, alpha / 2) for size in sizes]
    critical = criticals[n]

    # Each array has the low end first, then the high end. Halves keep the widest range from overflowing.
    end = np.stack([sample.minimum, sample.maximum])
    near = pick(sample.ordered, np.stack([SPAN[n], n - 1 - SPAN[n]]))
    far = pick(sample.ordered, np.stack([n - 1 - TRIM[n], TRIM[n]]))
    ratios = np.where(end == near, 0, (end / 2 - near / 2) / (end / 2 - far / 2))
    limits = near + (near - far) * critical / (1 - critical)
    limits[:, (sample.n < FEWEST) | (sample.n > LONGEST)] = np.nan

    lean = sample.standardise(end.T).sum(axis=1)
    high = lean >= -z_rounding(sample)
    q = np.where(high, ratios[1], ratios[0])
    position = (sample.values == np.where(high, end[1], end[0])[:, None]).argmax(axis=1)
    out = np.flatnonzero(tested & (q > critical))

    def find_scores() -> Floats:
        beyond = sample.values - np.clip(sample.values, end[0, :, None], end[1, :, None])  # 0, infinite or missing.
        at_end = sample.values == end[..., None]
        scores = beyond - at_end[0] * ratios[0, :, None] + at_end[1] * ratios[1, :, None]
        return np.where(np.isnan(limits[0, :, None]), np.nan, scores)

    def find_steps() -> Steps:
        p = np.empty(len(n))
        for size in sizes:
            p[n == size] = np.minimum(1, 2 * _tail(size, q[n == size]))
        return Steps(rows, position[rows], n[rows], q[rows], critical[rows], p[rows], np.full(len(rows), np.nan))

    rest_equal = tested & np.where(high, near[1] == far[1], near[0] == far[0])
    doubts = doubts_about(sample, {TOO_LONG: sample.n > LONGEST, REST_EQUAL: rest_equal})
    return Verdict(*removed(sample, out, position[out], high[out], *limits), doubts, find_scores, find_steps)


@lru_cache(maxsize=1024)
def _critical(n: int, tail: float) -> float:
    grid = 1 << 44
    return (bisect_left(range(grid), True, key=lambda i: bool(_tail(n, np.float64(i / grid)) < tail)) - 1) / grid


def _tail(n: int, q: Floats | np.float64) -> Floats:
    """The chance that the ratio at one given end of n normal values exceeds q."""
    power, curve = _tail_curve(n)
    return (1 - q) ** power * np.exp(curve(q))


@cache
def _tail_curve(n: int) -> tuple[int, np.polynomial.Chebyshev]:
    """The tail is a power of 1 - q times a smooth factor, so a polynomial through a few integrals gives nine digits.

    Given the top value and the bottom of the range, the values between them are independent, and the ratio exceeds q
    when fewer than `span` of them lie in the top q of the range.
    """
    from scipy.special import ndtr

    span, trim = int(SPAN[n]), int(TRIM[n])
    between = n - trim - 2
    power = between - span + 1
    step = 0.15
    bottom = np.arange(-8, 6, step)[:, None]
    nodes, weights = np.polynomial.legendre.leggauss(64)
    width = 7.5 * (nodes + 1)
    top = bottom + width
    orders = factorial(n) / factorial(trim) / factorial(between)
    density = orders * ndtr(bottom) ** trim * np.exp(-(bottom**2 + top**2) / 2) / (2 * pi) * step * 7.5 * weights

    def log_factor(q: Floats) -> Floats:
        cut = ndtr(top - q[:, None, None] * width)
        under, over = cut - ndtr(bottom), ndtr(top) - cut
        chance = under**power * (1 if span == 1 else under + between * over)
        return np.log((density * chance).sum(axis=(1, 2)) / (1 - q) ** power)

    return power, np.polynomial.Chebyshev.interpolate(log_factor, 47, domain=[0, 1])
