"""The expected value of each point, from the trusted points around it and never from the point itself."""

from dataclasses import dataclass

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.model.rhythm import Rhythm
from offbeat.model.tune import P
from offbeat.model.windows import TINY, Block, around, count, lagged, mean, total


@dataclass(frozen=True)
class Evidence:
    """The values, and how much each is worth."""

    values: Block
    trusted: Flags
    weight: Block
    """Mean over variance, the weight of quasi-likelihood; zero where a point is not trusted."""
    precision: Block
    """One over variance, likewise."""


@dataclass(frozen=True)
class Blend:
    factor: Block
    doubt: Block
    """Relative variance to add where a point has fewer trusted neighbours than most."""
    used: Flags
    """The rows in which any neighbours helped."""


@dataclass(frozen=True)
class Baseline:
    """`level * season` is the expected value."""

    level: Block
    season: Block
    doubt: Block
    cycles: dict[str, Flags]
    """For each cycle, the rows that have it."""


def fit_baseline(evidence: Evidence, rhythm: Rhythm, repeats: dict[str, Flags], known: Block, earlier: Block, last) -> Baseline:
    """Fit the cycles, then the level, given the `known` factors and an `earlier` estimate of the season."""
    got, due = evidence.weight * evidence.values, evidence.weight * known * earlier
    overall = total(got, evidence.trusted) / (total(due, evidence.trusted) + TINY)
    season, doubt, cycles = np.ones_like(known), np.zeros_like(known), {}
    if any(rows.any() for rows in repeats.values()):
        reach = [max(rhythm.reach // 2, 1 << rhythm.longest.bit_length() - 1)]
        level = (around(got, reach)[0] + got + overall * 1e-3) / (around(due, reach)[0] + due + 1e-3)
        level *= known * mean(earlier, evidence.trusted)
    for name, period in rhythm.cycles.items():
        cycles[name] = repeats[name][:, 0]
        if repeats[name].any():
            cycle = blend(evidence, level * season, P.cyc if last else P.cyc[:1], period, repeats[name])
            season, doubt, cycles[name] = season * cycle.factor, doubt + cycle.doubt, cycle.used[:, 0]

    overall = total(got, evidence.trusted) / (total(evidence.weight * known * season, evidence.trusted) + TINY)
    reaches = sorted({max(1, rhythm.reach >> shift) for shift in range(0, 20, 2)} - P.drop, reverse=True)
    local = blend(evidence, known * overall * season, reaches)
    return Baseline(known * overall * local.factor, season, doubt + local.doubt, cycles)


def blend(evidence: Evidence, base: Block, reaches: list[int], lag: int = 1, allowed: Flags | bool = True, sig=None) -> Blend:
    """Correct `base` from ever nearer neighbours, each time by as much as helps to predict the trusted points."""
    trusted = evidence.trusted
    factor, doubt, used = np.ones_like(base), np.zeros_like(base), np.zeros((len(base), 1), bool)
    pull = evidence.precision * base
    mass, target = pull * base, pull * evidence.values
    size, information = np.maximum(count(trusted), 1), total(mass, trusted) + TINY
    sums = (around(evidence.weight * x, reaches, lag) for x in (evidence.values, base))
    lopsided = 1
    for got, due in zip(*sums, strict=True):
        usual = total(due, trusted) / size + TINY
        cover = np.clip(due / usual, 0, 1)
        move = (got - factor * due) / (due + TINY)
        tried = move * cover
        weighted = mass * tried
        agreement, spread = total(tried * target - weighted * factor, trusted), total(weighted * move, trusted)
        share = np.clip(agreement / (spread + TINY), 0, 1)
        share *= allowed & (share * agreement > (sig or P.sig))
        slack = np.maximum(1 - share, 1 / (1 + usual * spread / information)) + 1e-7
        kept = cover / (cover + slack * (1 - cover))
        doubt += share * agreement / information * (1 - kept) * lopsided
        factor += share * kept * move
        used |= share > 0
        if lag == 1:
            lopsided = 1 + P.lop * (1 - cover)
    return Blend(np.clip(factor, 0, np.inf), doubt, used)


def growth(logs: Block, worth: Block, trusted: Flags, rhythm: Rhythm) -> Block:
    """A smooth curve that follows the local rate of growth, so that windows cut short by an end are not biased."""
    logs = np.where(trusted, logs, 0)
    rise, run = np.zeros_like(logs), np.zeros_like(logs)
    for lag in (rhythm.reach // 8, rhythm.reach // 2):
        earlier = lagged(worth, lag, 0)
        pair = lag * earlier * (worth / (worth + earlier + TINY))
        rise += lagged(pair * (logs - lagged(logs, lag, 0)), -lag // 2, 0)
        run += lagged(pair * lag, -lag // 2, 0)
    rise, run = (around(x, [rhythm.reach * P.gr])[0] + x for x in (rise, run))
    signal = np.maximum(mean(rise * (rise / (run + TINY)), trusted) - P.ridge, 1e-6)
    slope = rise / (run + mean(run, trusted) * (P.ridge / signal + 0.01) + TINY)
    return np.cumsum(slope, axis=1)
