"""Medians, quantiles and robust scales that skip NaN, many times faster than NumPy's `nanquantile`."""

import numpy as np

from offbeat import parallel
from offbeat.methods.arrays import Floats, Integers, pick, quietly, row_sums

MAD_TO_SIGMA = 1.4826
MEAN_AD_TO_SIGMA = 1.253314
SIFTED = 1 << 18
PROBE_POWER = 2 / 3
"""A probe holds the number of values to this power, as in Floyd and Rivest's (1975) selection."""


def row_medians(values: Floats) -> Floats:
    """The median along the last axis, skipping NaN. A row with no values gives NaN."""
    return row_quantiles(values, 0.5)


@quietly
def row_quantiles(values: Floats, share: float) -> Floats:
    """A quantile (R's type 7, NumPy's default) along the last axis, skipping NaN."""
    if values.size == 0:
        return np.full(values.shape[:-1], np.nan)
    width = values.shape[-1]
    ordered = np.sort(values, axis=-1).reshape(-1, width)
    n = np.full(len(ordered), width)
    gappy = np.flatnonzero(np.isnan(ordered[:, -1]))
    n[gappy] = np.isnan(ordered.take(gappy, axis=0)).argmax(axis=1)
    return at_rank(ordered, (n - 1) * share).reshape(values.shape[:-1])


def robust_scale(deviations: Floats) -> Floats:
    """The spread along the last axis of deviations from a median, in standard deviations of a normal sample."""
    return mad_and_scale(deviations)[1]


@quietly
def mad_and_scale(deviations: Floats, mad_to_sigma: float = MAD_TO_SIGMA) -> tuple[Floats, Floats]:
    """The median absolute deviation, and the standard deviation that it stands for."""
    distances = np.abs(deviations)
    mad = row_medians(distances)
    scale = np.asarray(mad_to_sigma * mad)
    # Sparse counts often have a MAD of zero, which would make every other value infinitely far.
    tied = distances[mad == 0]
    shares = tied / (~np.isnan(tied)).sum(axis=-1, keepdims=True)
    scale[mad == 0] = MEAN_AD_TO_SIGMA * row_sums(np.fmax(shares, 0))
    return mad, scale


def at_rank(ordered: Floats, rank: Floats) -> Floats:
    """Each sorted row's value at a rank that counts from 0 and may fall between two values."""
    whole = rank.astype(np.intp)
    fraction = rank - whole
    return _between(pick(ordered, whole), pick(ordered, whole + (fraction > 0)), fraction)


def select(row: Floats, n: int, rank: float) -> Floats:
    """`at_rank` for one long unsorted row of `n` values: a random probe tells which few are worth sorting."""
    ranks: Integers = np.array([np.floor(rank), np.ceil(rank)], dtype=np.intp)
    probe = row[np.random.default_rng(0).integers(len(row), size=int(len(row) ** PROBE_POWER))]
    probe = np.sort(np.append(probe[~np.isnan(probe)], [-np.inf, np.inf]))
    middle, margin = len(probe) * rank / max(n, 1), 2 * np.sqrt(len(probe)) + 1  # Four standard errors, at least.
    low, high = probe.take([int(middle - margin), int(middle + margin)], mode="clip")

    def sift(piece: slice) -> tuple[int, int, Floats]:
        under = row[piece] < low
        inside = under ^ (row[piece] <= high)
        kept = row[piece].compress(inside) if low < high else row[:0]
        return int(np.count_nonzero(under)), int(np.count_nonzero(inside)), kept

    unders, insides, near = zip(
        *parallel.run(sift, [slice(i, i + SIFTED) for i in range(0, len(row), SIFTED)]), strict=True
    )
    below, within = sum(unders), sum(insides)
    if not below <= ranks[0] <= ranks[1] < below + within:
        return at_rank(np.sort(row)[None], np.array([rank]))
    ends = np.full(2, low) if low == high else np.sort(np.concatenate(near))[ranks - below]
    return _between(ends[:1], ends[1:], rank - ranks[:1])


def _between(low: Floats, high: Floats, fraction: Floats) -> Floats:
    value = low + (high - low) * fraction
    if np.isfinite(value).all():
        return value
    # The weighted form survives an infinite gap, but is not exact for equal values.
    return np.where(np.isfinite(value), value, np.where(low == high, low, low * (1 - fraction) + high * fraction))
