"""The eight classic methods, each for one sequence of numbers."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from offbeat import methods
from offbeat.data.sequences import to_offsets
from offbeat.errors import DataWarning, InputError
from offbeat.methods.bands import Z_OUT_OF_REACH, largest_z
from offbeat.methods.deviates import FEWER_TESTED
from offbeat.methods.gaps import LONGEST, TOO_LONG
from offbeat.methods.verdict import FEWEST, INFINITE, TOO_SHORT
from offbeat.report.evidence import Wording
from offbeat.verbs.outliers import Outliers

__all__ = ["Outliers", "adjusted_boxplot", "dixon", "esd", "grubbs", "hampel", "modified_zscore", "tukey", "zscore"]


def zscore(values: Any, threshold: float = 3) -> Outliers:
    """Flag values more than `threshold` standard deviations from the mean. The scores are z.

    Outliers inflate the standard deviation (which divides by n - 1), so a large one can hide a smaller one. Missing
    values are skipped and keep their place. Source: NIST/SEMATECH e-Handbook of Statistical Methods, 1.3.5.17.

    >>> zscore([12, 14, 13, 15, 11, 13, 14, 12, 13, 48, 14, 12])
    Z-score, threshold 3: 48 (position 9) is an outlier
    mean = 15.9167, sd = 10.1664, limits -14.5826 and 46.4159, n = 12
    position  value      z
           9     48  +3.16
    """
    return _judge(methods.zscore, values, Wording(f"Z-score, threshold {threshold}", "z"), threshold=threshold)


def tukey(values: Any, k: float = 1.5) -> Outliers:
    """Flag values more than `k` interquartile ranges (IQRs) below the first quartile or above the third.

    A score is the distance beyond the fence in IQRs, and 0 inside. Quartiles are NumPy's and R's default (type 7).
    Missing values are skipped and keep their place. Source: Tukey (1977), Exploratory Data Analysis.

    >>> tukey([12, 14, 13, 15, 11, None, 14, 12, 13, 48]).positions
    array([9])
    """
    return _judge(methods.tukey, values, Wording(f"Tukey's fences, k = {k}", "IQRs beyond"), k=k)


def grubbs(
    values: Any,
    alpha: float = 0.05,
    alternative: Literal["two-sided", "greater", "less"] = "two-sided",
    iterate: bool = False,
) -> Outliers:
    """Test whether the most extreme value of a normal sample is an outlier.

    `alternative="greater"` tests only the highest value and `"less"` only the lowest. With `iterate=True`, each
    outlier is removed and the rest are tested again. The scores are z-scores from the mean and standard deviation of
    the last step. Missing values are skipped and keep their place. Source: Grubbs (1969), Technometrics 11(1).

    >>> grubbs([199.31, 199.53, 200.19, 200.82, 201.92, 201.95, 202.18, 245.57])
    Grubbs' test, two-sided: 245.57 (position 7) is an outlier
    G = 2.47, U = 0.004931, critical 2.13 at alpha 0.05, p = 3e-07, n = 8
    """
    wording = Wording(f"Grubbs' test, {alternative}{', iterated' if iterate is True else ''}", "G", alpha)
    return _judge(methods.grubbs, values, wording, alpha=alpha, alternative=alternative, iterate=iterate)


def esd(values: Any, max_outliers: int | None = None, alpha: float = 0.05) -> Outliers:
    """Test a normal sample for up to `max_outliers` outliers, even ones that hide each other from Grubbs' test.

    `max_outliers` must be below half the number of values. The default is 1 below 12 values, 2 below 30, and then a
    fifth of them up to 1,000. The scores are z-scores from the mean and standard deviation of the step that follows the
    last outlier, or else of the last step. Missing values are skipped and keep their place. Source: Rosner (1983),
    Technometrics 25(2).

    >>> esd([20.3, 30.1, 20.9, 19.2, 20.1, 20.6, 19.8, 19.4, 30.4, 21.0, 19.9, 20.2], max_outliers=2).positions
    array([1, 8])
    """
    return _judge(methods.esd, values, Wording("Rosner's ESD test", "R", alpha), max_outliers=max_outliers, alpha=alpha)


def dixon(values: Any, alpha: float = 0.05) -> Outliers:
    """Test whether the value farthest from the mean of 3 to 30 normal values lies too far from its neighbours.

    The test is two-sided. The lowest and highest value score their gap as a share of the range (Q), and the others 0.
    Missing values are skipped and keep their place. Source: Dixon (1953), Biometrics 9(1).

    >>> dixon([48.59, 48.64, 62, 51.81, 52.28, 49.62, 50.29])
    Dixon's test, two-sided: 62 (position 2) is an outlier
    Q = 0.72, critical 0.57 at alpha 0.05, p = 0.0045, n = 7
    """
    return _judge(methods.dixon, values, Wording("Dixon's test, two-sided", "Q", alpha), alpha=alpha)


def modified_zscore(values: Any, threshold: float = 3.5) -> Outliers:
    """Flag values whose score, 0.6745 (value - median) / MAD, is beyond `threshold`. Outliers cannot hide each other.

    Where the median absolute deviation (MAD) is 0, the scale is 1.253314 times the mean absolute deviation. Missing
    values are skipped and keep their place. Source: Iglewicz and Hoaglin (1993), How to Detect and Handle Outliers.

    >>> modified_zscore([12, 14, 13, 48, 11]).scores.round(1)
    array([-0.7,  0.7,  0. , 23.6, -1.3])
    """
    wording = Wording(f"Modified z-score, threshold {threshold}", "score")
    return _judge(methods.modified_zscore, values, wording, threshold=threshold)


def adjusted_boxplot(values: Any, k: float = 1.5) -> Outliers:
    """Tukey's fences for skewed data: wider on the long side and narrower on the short one, by the medcouple.

    The box runs between Tukey's hinges. A score is the distance beyond the fence in box lengths, and 0 inside. Missing
    values are skipped and keep their place. Source: Hubert and Vandervieren (2008), Computational Statistics & Data
    Analysis 52(12).

    >>> views = [1, 2, 2, 3, 4, 6, 9, 14, 22, 45, 900]
    >>> tukey(views).labels, adjusted_boxplot(views).labels
    ([9, 10], [10])
    """
    return _judge(methods.adjusted_boxplot, values, Wording(f"Adjusted box plot, k = {k}", "IQRs beyond"), k=k)


def hampel(values: Any, window: int = 7, threshold: float = 3) -> Outliers:
    """Flag values that stand out from their neighbours, so that a trend does no harm.

    A score is (value - median) / (1.4826 MAD) over the `window` values centred on it, which is cut short at both ends
    of the sequence. Where the MAD is 0, the scale is 1.253314 times the window's mean absolute deviation. A missing
    value keeps its place, and leaves its windows one value short. Source: Pearson (2002), IEEE Transactions on Control
    Systems Technology 10(1).

    >>> hampel([10, 12, 15, 16, 45, 21, 22, 25, 27, 30, 33, 36, 40, 44, 47]).positions
    array([4])
    """
    wording = Wording(f"Hampel filter, window {window}, threshold {threshold}", "score")
    return _judge(methods.hampel, values, wording, window=window, threshold=threshold)


def _judge(kernel: Callable[..., methods.Verdict], values: Any, wording: Wording, **options: Any) -> Outliers:
    """Run a kernel on a block of one row, and turn its doubts into errors and warnings."""
    # The array is our own copy, so scores that are worked out later cannot see the caller's changes.
    offsets, index, origin = to_offsets(values)
    if len(offsets) == 0:
        raise InputError("There are no values to test: the sequence is empty.")
    sample = methods.Sample(offsets[None])
    verdict = kernel(sample, **options)
    n = int(sample.n[0])
    _refuse(verdict, offsets, n, wording.title.partition(",")[0])
    for doubt in verdict.doubts:
        if doubt == INFINITE:
            count = np.count_nonzero(np.isinf(offsets))
            doubt = (
                f"{count:,} infinite {'value is' if count == 1 else 'values are'} flagged and left out of the estimates"
            )
        elif doubt == Z_OUT_OF_REACH:
            doubt = f"with {n} values |z| cannot exceed {largest_z(n):.2f}; use the modified z-score or Grubbs' test"
        warnings.warn(f"{wording.title}: {doubt}.", DataWarning, stacklevel=3)
    return Outliers(verdict, offsets, origin, index, wording, n)


def _refuse(verdict: methods.Verdict, values: Any, n: int, name: str) -> None:
    if n == 0:
        what = "missing or infinite" if np.isinf(values).any() else "missing"
        raise InputError(f"There are no usable values: all {len(values):,} are {what}.")
    if TOO_SHORT in verdict.doubts:
        rest = f" (and {len(values) - n:,} missing or infinite)" if len(values) > n else ""
        raise InputError(f"{name} needs at least {FEWEST} values, but got {n}{rest}.")
    if TOO_LONG in verdict.doubts:
        raise InputError(f"{name} takes at most {LONGEST} values, but got {n:,}. Use Grubbs' test or ESD.")
    if FEWER_TESTED in verdict.doubts:
        raise InputError(f"`max_outliers=` must be below half the number of values: at most {(n - 1) // 2:,} here.")
