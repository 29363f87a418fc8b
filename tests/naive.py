"""Slow, obvious twins of the classic methods. Each takes a list of floats in which NaN is missing."""

import math
import statistics
from fractions import Fraction

from scipy import integrate, stats


def present(values):
    return [value for value in values if math.isfinite(value)]


def robust_scale(values):
    median = statistics.median(values)
    distances = [abs(value - median) for value in values]
    return 1.4826 * statistics.median(distances) or 1.253314 * statistics.fmean(distances)


def hampel_bands(values, window, threshold):
    for i in range(len(values)):
        near = present(values[max(0, i - window // 2) : i + window // 2 + 1])
        median, reach = (statistics.median(near), threshold * robust_scale(near)) if near else (math.nan, math.nan)
        yield median - reach, median + reach


def medcouple(values):
    values = present(values)
    median, ties = statistics.median(values), values.count(statistics.median(values))
    leans = [
        ((high - median) - (median - low)) / (high - low)
        for high in values
        for low in values
        if low <= median <= high and low < high
    ]
    for i in range(ties):
        leans += [(i + j > ties - 1) - (i + j < ties - 1) for j in range(ties)]
    return statistics.median(leans)


def deviate_steps(values, most, alpha=0.05, alternative="two-sided"):
    """(position, G, critical, p) for each removal, starting afresh each time, in exact arithmetic."""
    rest = {i: Fraction(value) for i, value in enumerate(values) if math.isfinite(value)}
    distance = {"two-sided": abs, "greater": lambda gap: gap, "less": lambda gap: -gap}[alternative]
    sides = 2 if alternative == "two-sided" else 1
    for _ in range(most):
        n = len(rest)
        if n < 3 or len(set(rest.values())) == 1:
            return
        mean = sum(rest.values()) / n
        position = max(rest, key=lambda i: distance(rest[i] - mean))
        g2 = (rest[position] - mean) ** 2 * (n - 1) / sum((value - mean) ** 2 for value in rest.values())
        room = (n - 1) ** 2 - n * g2
        t = math.sqrt(min(n * (n - 2) * g2 / room, 1e300)) if room else math.inf
        limit = stats.t.isf(alpha / sides / n, n - 2)
        critical = (n - 1) * limit / math.sqrt(n * (n - 2 + limit**2))
        yield position, math.sqrt(g2), critical, min(1, sides * n * stats.t.sf(t, n - 2))
        del rest[position]


def dixon_r10_tail(n, q):
    """The chance that the top gap is more than q of the range, by adaptive integration over both extremes."""

    def density(high, low):
        under = (math.erf((high - q * (high - low)) / 2**0.5) - math.erf(low / 2**0.5)) / 2
        return n * (n - 1) * math.exp(-(low**2 + high**2) / 2) / (2 * math.pi) * under ** (n - 2)

    return integrate.dblquad(density, -9, 9, lambda low: low, 12, epsabs=1e-18, epsrel=1e-9)[0]
