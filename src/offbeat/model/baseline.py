"""The expected value of each point: growth, cycles and a local level, fitted to the trusted points."""

from dataclasses import dataclass

import numpy as np

from offbeat.data.masks import extent
from offbeat.methods.arrays import Flags
from offbeat.model.neighbours import Evidence, blend
from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import TINY, Block, around, lagged, mean, total

ALL_CYCLES, RECENT_CYCLES = 64, 8
"""The cycles to either side that give a pattern its shape, and those that let the shape change."""
MISFIT = 0.02
"""A pattern is known no better than to this share of its swing, which matters where there is next to no noise."""
STEEP = 0.03
"""However few points there are to measure a slope from, it is taken to be wrong by no more than this per step."""
BEND = 20
"""Turns a slope times its steepening near an end into a relative error. A line from zero is then within the band."""


@dataclass(frozen=True)
class Baseline:
    """`level * season` is the expected value."""

    level: Block
    season: Block
    doubt: Block
    """The relative variance of the expected value, beyond what is usual for its row."""
    cycles: dict[str, Flags]
    """For each cycle, the rows that have it."""


def fit_baseline(
    evidence: Evidence, rhythm: Rhythm, repeats: dict[str, Flags], known: Block, earlier: Block, *, final: bool
) -> Baseline:
    """Fit the cycles, then the level, given the `known` factors and an `earlier` estimate of the season.

    A fit that is not `final` saves time with fewer windows, and with cycles that do not change.
    """
    got = evidence.weight * evidence.values

    def overall(due: Block) -> Block:
        return total(got, evidence.trusted) / (total(due, evidence.trusted) + TINY)

    season, doubt, cycles = np.ones_like(known), np.zeros_like(known), dict(repeats)
    if seen_twice := {name: period for name, period in rhythm.cycles.items() if repeats[name].any()}:
        # Cycles are measured against a level too slow to take any part of them.
        due, reach = evidence.weight * known * earlier, [max(rhythm.reach // 2, 1 << rhythm.longest.bit_length() - 1)]
        slow = (around(got, reach)[0] + got + 1e-3 * overall(due)) / (around(due, reach)[0] + due + 1e-3)
        slow *= known * mean(earlier, evidence.trusted)
    for name, period in seen_twice.items():
        cycle = blend(evidence, slow * season, [ALL_CYCLES], period, repeats[name])
        season *= _stiffened(evidence, slow * season, cycle.factor)
        # With no other cycle to go by, the earlier estimate is all that there is.
        season = np.where(cycle.alone & repeats[name], earlier, season)
        doubt += cycle.doubt
        cycles[name] = cycle.used
        if final:
            season *= blend(evidence, slow * season, [RECENT_CYCLES], period, cycle.used).factor

    level = known * overall(evidence.weight * known * season)
    reaches = [rhythm.reach >> halvings for halvings in range(0, rhythm.reach.bit_length() - 1, 2 if final else 3)]
    local = blend(evidence, level * season, [*reaches, 1])
    misfit = MISFIT**2 * mean((season - 1) ** 2, evidence.trusted).clip(0, 1)
    return Baseline(level * local.factor, season, doubt + local.doubt + misfit, cycles)


def _stiffened(evidence: Evidence, level: Block, cycle: Block) -> Block:
    """The cycle, moved towards swings of a fixed size if those fit better than swings in proportion to the level."""
    trusted = evidence.trusted
    move = (cycle - 1) * (mean(level, trusted) - level)
    weighted = evidence.precision * move
    share = total(weighted * (evidence.values - level * cycle), trusted) / (total(weighted * move, trusted) + 10)
    return np.clip(cycle + np.clip(share, 0, 1) * move / (level + TINY), cycle / 4, cycle * 4)


def fit_growth(logs: Block, worth: Block, trusted: Flags, rhythm: Rhythm) -> tuple[Block, Block]:
    """A smooth curve with the local slope of `logs`, and the doubt of carrying that slope towards and past the ends.

    Without it, a window cut short by an end would lag behind a growing series. `worth` is one over each variance.
    """
    logs, reach = np.where(trusted, logs, 0), rhythm.reach
    rise, run = np.zeros_like(logs), np.zeros_like(logs)
    for lag in (reach // 8, reach // 2):
        earlier = lagged(worth, lag, 0)
        pair = lag * earlier * (worth / (worth + earlier + TINY))
        rise += lagged(pair * (logs - lagged(logs, lag, 0)), -lag // 2, 0)
        run += lagged(pair * lag, -lag // 2, 0)
    unsmoothed = rise, run
    rise, run = (around(x, [2 * reach])[0] + x for x in unsmoothed)
    # Slopes shrink towards zero by as much as the row's slopes are noise.
    raw = rise / (run + 1)
    signal = np.maximum(mean(rise * raw, trusted) - 1, 1e-6)
    slope = rise / (run + mean(run, trusted) * (1 / signal + 0.01) + TINY)
    error = mean((raw - mean(slope, trusted)) ** 2 + 1 / (run + 1), trusted)

    # At each end the last well-measured slope carries on, but not for ever.
    first, last = extent(trusted)
    steps, margin = np.arange(logs.shape[1]), np.minimum(reach // 2, (last - first) // 2)
    bend = np.zeros_like(slope)
    for inward, end, outside in ((1, first, steps < first + margin), (-1, last, steps > last - margin)):
        carry = np.take_along_axis(slope, end + inward * margin, axis=1)
        np.copyto(slope, carry, where=outside)
        # Growth from next to nothing, or decline towards it, is ever steeper towards that end.
        nearest = np.clip(end + inward * np.arange(reach), 0, logs.shape[1] - 1)
        gain, span = (total(np.take_along_axis(x, nearest, 1), np.arange(reach) < 2 * margin) for x in unsmoothed)
        steeper = np.maximum(inward * (gain / (span + 1) - carry) - 2 / np.sqrt(span + 1), 0)
        np.copyto(bend, BEND * np.maximum(inward * carry, 0) * steeper, where=outside)
    beyond = np.maximum(first - steps, steps - last).astype(np.float32)
    carried = np.clip(beyond + margin.astype(np.float32), 0, 2 * reach) ** 2
    doubt = np.minimum(error, STEEP**2) * carried + np.clip(bend * carried, 0, 1) ** 2
    return np.cumsum(slope * (beyond < reach), axis=1), doubt
