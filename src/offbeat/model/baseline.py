"""The expected value of each point, from the trusted points around it and never from the point itself."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from offbeat.model.rhythm import Rhythm
from offbeat.model.tune import P
from offbeat.model.windows import TINY, Block, Mask, Sums, count, extent, fold, lagged, mean, total, unfold


@dataclass(frozen=True)
class Baseline:
    """`trend * season` is the expected value."""

    trend: Block
    season: Block
    doubt: Block
    """Relative variance to add where a point has fewer trusted neighbours than most."""
    cycles: dict[str, Mask]
    broad: Block


@dataclass(frozen=True)
class Evidence:
    """The values, and how much each is worth."""

    values: Block
    trusted: Mask
    weight: Block
    """Mean over variance, the weight of quasi-likelihood; zero where a point is not trusted."""
    precision: Block
    """One over variance."""


def fit_baseline(evidence: Evidence, rhythm: Rhythm, known: Block, season: Block) -> Baseline:
    """Fit growth, cycles and level in turn, given the `known` factors and an earlier estimate of the `season`."""
    width, weight = known.shape[1], evidence.weight
    weighted = weight * evidence.values
    base = known * _growth(weighted, weight * known * season, rhythm.lasting // 2)
    wide = max(2 * rhythm.lasting, *rhythm.cycles.values(), 0)
    got = Sums(weighted, wide)
    due = weight * base * season
    overall = total(weighted, evidence.trusted) / (total(due, evidence.trusted) + TINY)
    base = base * overall
    due = due * overall
    near = Sums(due, wide).between(-wide // 2, wide // 2 + 1)
    level = base * (got.between(-wide // 2, wide // 2 + 1) + 1e-3) / (near + 1e-3)
    level = level * mean(season, evidence.trusted)

    first, last = extent(evidence.trusted)
    season, doubt, cycles = np.ones_like(known), np.zeros_like(known), {}
    for name, period in rhythm.cycles.items():
        twice = last - first + 1 >= 1.5 * period
        cycles[name] = twice[:, 0]
        if twice.any():
            sums = [fold(x, period, 0) for x in (weighted, weight * level * season)]
            same = [Sums(x, width) for x in sums]
            windows = ([unfold(s.around(radius), period, width) for s in same] for radius in (width, P.local))
            factor, extra, gains = _blend(evidence, level * season, windows, twice, 1 - 1e-9)
            season, doubt, cycles[name] = season * factor, doubt + extra, gains[:, 0]

    due = weight * base * season
    overall = total(weighted, evidence.trusted) / (total(due, evidence.trusted) + TINY)
    base = base * overall
    due_sums = Sums(due * overall, wide)
    radii = [wide] + [r for r in (3**k for k in range(9, -1, -1)) if r <= wide / 2]
    windows = ([got.around(radius), due_sums.around(radius)] for radius in radii)
    factor, extra, _ = _blend(evidence, base * season, windows, np.True_, P.bcap)
    return Baseline(base * factor, season, doubt + extra, cycles, level * season)


def _blend(evidence: Evidence, base: Block, windows: Iterable[list[Block]], allowed: Mask, cap: float) -> tuple[Block, Block, Mask]:
    """Correct `base` from ever nearer neighbours, each time by as much as helps to predict the trusted points."""
    trusted = evidence.trusted
    factor, doubt, used = np.ones_like(base), np.zeros_like(base), np.zeros((len(base), 1), bool)
    pull = evidence.precision * base
    mass, target = pull * base, pull * evidence.values
    size = np.maximum(count(trusted), 1)
    for got, due in windows:
        cover = np.minimum(due / (total(due, trusted) / size + TINY), 1)
        move = (got - factor * due) / (due + TINY)
        tried = move * cover
        weighted = mass * tried
        agreement = total(tried * target - weighted * factor, trusted)
        share = np.clip(agreement / (total(weighted * move, trusted) + TINY), 0, cap)
        gain = share * agreement
        share *= allowed & (gain > P.sig)
        kept = cover / (share * cover + (1 - share))
        doubt += (share * agreement / (total(mass * factor**2, trusted) + TINY)) * (1 - kept)
        factor = factor + share * kept * move
        used |= share > 0
    return factor, doubt, used


def _growth(got: Block, due: Block, cell: int) -> Block:
    """A smooth curve that follows the local rate of growth, so that windows cut short by an end are not biased."""
    width = got.shape[1]
    starts = np.arange(0, width, cell)
    got, weight, moment = (fold(x, cell, 0).sum(axis=2) for x in (got, due, due * np.arange(width)))
    when = moment / (weight + TINY) / cell
    prior = 0.5
    logs = np.log((got + prior) / (weight + prior))
    weight = np.minimum(got + prior, weight * 1e6) * (weight > 0)
    rise, run = np.zeros_like(logs), np.zeros_like(logs)
    for lag in (1, 2, 3, 4):
        other = lagged(weight, lag, 0)
        apart = when - lagged(when, lag, 0)
        pair = weight * other / (weight + other + TINY) * apart
        r = P.cellsr
        rise += Sums(pair * (logs - lagged(logs, lag, 0)), r + 4).between(-r + lag, r + 1)
        run += Sums(pair * apart, r + 4).between(-r + lag, r + 1)
    slope = rise / (run + TINY)
    seen = weight > 0
    typical = total(run, seen) / np.maximum(count(seen), 1)
    signal = np.maximum(total(slope * rise, seen) / np.maximum(count(seen), 1) - 2 * P.ridge, 0)
    slope = rise / (np.maximum(run, typical / 4) + typical * 2 * P.ridge / (signal + 1e-9) + TINY)
    return np.exp(np.clip(np.cumsum(np.repeat(slope / cell, cell, axis=1)[:, :width], axis=1), -60, 60))
