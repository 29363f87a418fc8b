"""The five rules that draw a band from the data and flag whatever lies outside it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.errors import InputError
from offbeat.methods import parameters
from offbeat.methods.arrays import Floats, Integers, pieces, quietly
from offbeat.methods.medcouple import medcouple
from offbeat.methods.quantiles import MEAN_AD_TO_SIGMA, mad_and_scale, robust_scale, row_medians
from offbeat.methods.sample import Sample
from offbeat.methods.verdict import Verdict, doubts_about, in_units, outside

Z_OUT_OF_REACH = "there are too few values for |z| to pass the threshold; use the modified z-score or Grubbs' test"
IQR_ZERO = "the IQR is 0, so every value off the quartiles is flagged"
MAD_ZERO = f"the MAD is 0, so the scale is {MEAN_AD_TO_SIGMA} times the mean absolute deviation from the median"
FLAT_WINDOW = "the MAD is 0 around a flagged value, so its window's mean absolute deviation sets the scale"

NORMAL_MAD = 0.6745
NORMAL_IQR = 1.349


def largest_z(n: Integers | int) -> Floats:
    """No |z| among n values can exceed this (Shiffler, 1988)."""
    return (n - 1) / np.sqrt(n)


@quietly
def zscore(sample: Sample, threshold: float = 3) -> Verdict:
    """Flag values more than `threshold` standard deviations from the mean."""
    threshold = parameters.positive("threshold", threshold)
    mean, reach = sample.mean[:, None], threshold * sample.sd[:, None]
    return Verdict(
        *outside(sample, mean - reach, mean + reach),
        doubts_about(sample, {Z_OUT_OF_REACH: largest_z(sample.n) <= threshold}),
        lambda: sample.z,
        estimates={"mean": sample.mean, "sd": sample.sd},
    )


@quietly
def modified_zscore(sample: Sample, threshold: float = 3.5) -> Verdict:
    """The z-score with the median and the MAD, which outliers cannot inflate."""
    threshold = parameters.positive("threshold", threshold)
    median = sample.median[:, None]
    mad, scale = mad_and_scale(sample.finite - median, 1 / NORMAL_MAD)
    reach = threshold * scale[:, None]
    return Verdict(
        *outside(sample, median - reach, median + reach),
        doubts_about(sample, {MAD_ZERO: mad == 0}),
        lambda: in_units(sample.values - median, scale[:, None]),
        estimates={"median": sample.median, "MAD": mad},
    )


@quietly
def tukey(sample: Sample, k: float = 1.5) -> Verdict:
    """Flag values more than `k` interquartile ranges beyond a quartile."""
    k = parameters.positive("k", k)
    return _fences(sample, sample.q1, sample.q3, k, k, {"Q1": sample.q1, "Q3": sample.q3})


@quietly
def adjusted_boxplot(sample: Sample, k: float = 1.5) -> Verdict:
    """Tukey's fences from the hinges, moved out on the long side of a skewed sample and in on the short side."""
    k = parameters.positive("k", k)
    skew = medcouple(sample)
    depth = ((sample.n + 1) // 2 - 1) / 2
    low, high = sample.at_rank(depth), sample.at_rank(sample.n - 1 - depth)
    below, above = np.exp(np.where(skew >= 0, -4, -3) * skew), np.exp(np.where(skew >= 0, 3, 4) * skew)
    estimates = {"lower hinge": low, "upper hinge": high, "medcouple": skew}
    return _fences(sample, low, high, k * below, k * above, estimates)


def _fences(
    sample: Sample, q1: Floats, q3: Floats, below: Floats | float, above: Floats | float, estimates: dict[str, Floats]
) -> Verdict:
    iqr = q3 - q1
    flagged, lower, upper = outside(sample, (q1 - below * iqr)[:, None], (q3 + above * iqr)[:, None])

    def beyond_in_iqrs() -> Floats:
        scale, tied = iqr.copy(), iqr == 0
        scale[tied] = NORMAL_IQR * robust_scale(sample.finite[tied] - q1[tied, None])
        return in_units(sample.values - np.clip(sample.values, lower, upper), scale[:, None])

    doubts = doubts_about(sample, {IQR_ZERO: iqr == 0})
    return Verdict(flagged, lower, upper, doubts, beyond_in_iqrs, estimates=estimates)


@quietly
def hampel(sample: Sample, window: int = 7, threshold: float = 3) -> Verdict:
    """Flag values more than `threshold` robust standard deviations from the median of a centred window."""
    window, threshold = parameters.whole("window", window, least=3), parameters.positive("threshold", threshold)
    if window % 2 == 0:
        raise InputError(f"A window of {window} values has no middle. Give an odd size, such as `window={window + 1}`.")
    series, width = sample.values.shape
    half = min(window // 2, width - 1)
    padded = np.full((series, width + 2 * half), np.nan)
    padded[:, half : half + width] = sample.finite
    windows = sliding_window_view(padded, 2 * half + 1, axis=1)
    median, mad, scale = np.empty((3, series, width))
    for rows in pieces(series, width * windows.shape[2]):
        for columns in pieces(width, windows.shape[2]):
            here = rows, columns
            median[here] = row_medians(windows[here])
            mad[here], scale[here] = mad_and_scale(windows[here] - median[here][..., None])
    if sample.infinite.any():
        # An infinity with no finite neighbour still needs a band to lie outside of.
        alone = np.isinf(sample.values) & np.isnan(median)
        median, scale = np.where(alone, sample.median[:, None], median), np.where(alone, 0.0, scale)
    flagged, lower, upper = outside(sample, median - threshold * scale, median + threshold * scale)
    doubts = doubts_about(sample, {FLAT_WINDOW: (flagged & (mad == 0)).any(axis=1)})
    return Verdict(flagged, lower, upper, doubts, lambda: in_units(sample.values - median, scale))
