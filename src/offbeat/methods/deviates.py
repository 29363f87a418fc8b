"""The tests of the extreme studentised deviate: Grubbs' (1969) for one outlier, Rosner's (1983) for several."""

import numpy as np

from offbeat.methods import parameters
from offbeat.methods.arrays import Flags, Floats, Integers, quietly
from offbeat.methods.peeling import COLLAPSE, SIDES, Peeled, peel
from offbeat.methods.sample import Sample
from offbeat.methods.verdict import FEWEST, REST_EQUAL, Steps, Verdict, doubts_about, in_units, removed, testable

FEWER_TESTED = "`max_outliers=` must be below half the number of values, so fewer were tested"


@quietly
def grubbs(sample: Sample, alpha: float = 0.05, alternative: str = "two-sided", iterate: bool = False) -> Verdict:
    """Test the most extreme value; with `iterate`, remove it and repeat until a test is not significant."""
    alpha = parameters.significance(alpha)
    parameters.one_of("alternative", alternative, tuple(SIDES))
    parameters.one_of("iterate", iterate, (True, False))
    most = sample.n if iterate else np.ones_like(sample.n)
    return _verdict(sample, peel(sample, most, alpha, alternative, until_miss=True), alternative, {})


@quietly
def esd(sample: Sample, max_outliers: int | None = None, alpha: float = 0.05) -> Verdict:
    """Remove `max_outliers` extreme values in turn, and flag all of them up to the last significant one."""
    alpha = parameters.significance(alpha)
    if max_outliers is None:
        # Below 30 values, each further step adds false alarms beyond alpha.
        asked = np.where(sample.n < 30, 1 + (sample.n >= 12), np.minimum(sample.n // 5, 1000))
    else:
        asked = np.full_like(sample.n, min(parameters.whole("max_outliers", max_outliers, least=1), sample.values.size))
    allowed = (sample.n - 1) // 2
    steps = peel(sample, np.minimum(asked, allowed), alpha, "two-sided", until_miss=False)
    return _verdict(sample, steps, "two-sided", {FEWER_TESTED: asked > allowed})


@quietly
def grubbs_statistic(sample: Sample) -> tuple[Floats, Floats]:
    """G and the two-sided p-value of each row's most extreme value. NaN where the row cannot be tested."""
    low, high = sample.standardise(np.stack([sample.minimum, sample.maximum]).T).T
    g, n = np.where(testable(sample), np.maximum(-low, high), np.nan), sample.n
    u = 1 - n * (g / (n - 1)) ** 2
    rows = np.flatnonzero(u <= COLLAPSE)
    if len(rows):
        u[rows] = peel(Sample(sample.values[rows]), np.ones_like(rows), 0.05, "two-sided", until_miss=True).u
    return g, _p_value(u, n, sides=2)


def _p_value(u: Floats, n: Integers, sides: int) -> Floats:
    """The t bound, written in U: the usual form in G loses its digits just where p is small."""
    from scipy.special import betainc

    return np.minimum(1, sides * n / 2 * betainc((n - 2) / 2, 0.5, u))


def _verdict(sample: Sample, steps: Peeled, alternative: str, doubts: dict[str, Flags]) -> Verdict:
    series, number = len(sample.n), sample.n[steps.row] - steps.n
    significant = steps.statistic > steps.critical
    found = np.zeros(series, dtype=np.intp)
    np.maximum.at(found, steps.row[significant], number[significant] + 1)
    out = number < found[steps.row]

    # The band is that of the step that cleared the remaining values, or else of the last one.
    last = np.bincount(steps.row, minlength=series) - 1
    deciding = np.flatnonzero(number == np.minimum(found, last)[steps.row])
    mean, (sd, critical) = np.where(sample.n >= FEWEST, sample.mean, np.nan), np.zeros((2, series))
    for column, values in (mean, steps.mean), (sd, steps.sd), (critical, steps.critical):
        column[steps.row[deciding]] = values[deciding]
    lower = mean - (np.inf if alternative == "greater" else critical * sd)
    upper = mean + (np.inf if alternative == "less" else critical * sd)

    def find_steps() -> Steps:
        p = _p_value(steps.u, steps.n, SIDES[alternative])
        return Steps(steps.row, steps.position, steps.n, steps.statistic, steps.critical, p, steps.u)

    rest_equal = np.bincount(steps.row[steps.rest_equal], minlength=series) > 0
    return Verdict(
        *removed(sample, steps.row[out], steps.position[out], steps.high[out], lower, upper),
        doubts_about(sample, doubts | {REST_EQUAL: rest_equal}),
        lambda: in_units(sample.values - mean[:, None], sd[:, None]),
        find_steps,
    )
