"""The expected value of each point: growth, cycles and a local level, fitted to the trusted points."""

from dataclasses import dataclass

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.model.neighbours import Evidence, blend
from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import TINY, Block, around, extent, lagged, mean, total

ALL_CYCLES, RECENT_CYCLES = 64, 8
"""The cycles to either side that give a pattern its shape, and those that let the shape change."""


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
    return Baseline(level * local.factor, season, doubt + local.doubt, cycles)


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
    rise, run = (around(x, [2 * reach])[0] + x for x in (rise, run))
    # Slopes shrink towards zero by as much as the row's slopes are noise.
    raw = rise / (run + 1)
    signal = np.maximum(mean(rise * raw, trusted) - 1, 1e-6)
    slope = rise / (run + mean(run, trusted) * (1 / signal + 0.01) + TINY)
    error = mean((raw - mean(slope, trusted)) ** 2 + 1 / (run + 1), trusted)

    # At each end the last well-measured slope carries on, but not for ever.
    first, last = extent(trusted)
    steps, margin = np.arange(logs.shape[1]), np.minimum(reach // 2, (last - first) // 2)
    for outside, inner in ((steps < first + margin, first + margin), (steps > last - margin, last - margin)):
        slope = np.where(outside, np.take_along_axis(slope, inner, axis=1), slope)
    beyond = np.maximum(first - steps, steps - last).astype(np.float32)
    carried = np.clip(beyond + margin.astype(np.float32), 0, 2 * reach)
    return np.cumsum(slope * (beyond < reach), axis=1), error * carried**2
