"""Lasting changes of level, whether they come at once or roll out over weeks.

Steps at which the level after differs from that before are candidates. Each is fitted with a step or a ramp, and a
logistic regression on how well that fits says whether it is a shift or the series' usual wandering.
"""

from dataclasses import dataclass, replace

import numpy as np

from offbeat.data.masks import Flags, Integers, cells, extent
from offbeat.model import coefficients
from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import Block, count, divided, lagged, mean, median, running_median, sides, spread, total

WINSOR = 2.0
"""Values are cut to this many standard deviations from a robust fit before they are averaged."""
CANDIDATE_SIZE, CANDIDATE_WANDERS, CANDIDATE_ERRORS = 0.17, (1.2, 3), 2.5
"""A candidate changes the logarithm by this much, kept within so many usual changes, and by so many errors."""
CLEAR_SIZE, CLEAR_WANDERS = 0.24, 4.5
"""A shift that is smaller than this must be so many times the usual change."""
JUMP_STEPS, CLEAR_JUMP, GREATEST_JUMP = 4, 3, 10
"""Or the mean of so many steps must jump by so many times its usual change. Beyond the last, that adds no evidence."""
SMALLEST = 0.08
"""However certain it is, a shift must be this large or twice the noise of one step."""
USUAL_WANDER, USUAL_WINDOWS = 2, 4
"""The variance believed of changes in level, as a multiple of what noise gives, and the windows that this is worth."""
RAMPS = (0, 1 / 2, 7 / 8, 21 / 16)
"""The lengths of a rollout, in windows: for days, none, and about one, two and three weeks."""
RAMP_PENALTY = 50
"""A ramp must lower the sum of squared scores by this much to be preferred to a step. Errors hang together."""
PLAIN_SIZE = 0.35
"""Up to this size in logarithms, a larger change is more likely to be a shift whatever the noise."""
LEAST_LOG_ODDS, USUAL_LIMIT, ODDS_PER_DEVIATION = -1.75, 3.45, 2.0
"""What a shift must score at the default number of false alarms, whose limit this is, and how that grows with it."""
ANNOUNCED_LOG_ODDS = 2.5
"""What a named event adds to that score: its days are about twelve times as likely to start a shift as others."""
SUDDEN_SHARE, MEDIAN_ERROR = 0.3, 1.25
"""The share of a shift that the slopes beside it must leave, and the standard error of a median over a mean's."""
RETURNED = 0.5
"""A shift is over once the level is back to within this share of it."""
SOON, OVERSHOOT = 4, 1.5
"""A return within this many times `lasting`, by no more than so many times the shift, is no shift of its own."""
PLAIN_SHARE = 0.15
"""The share of a shift that must show in the plain medians of four weeks before and after its start."""


@dataclass(frozen=True)
class Shifts:
    """One entry per shift, in order of row and start."""

    row: Integers
    start: Integers
    ramp: Integers
    """The steps after `start` until the new level is reached."""
    end: Integers
    old: Block
    size: Block
    """The logarithm of the new level over the old."""
    score: Block
    evidence: Block
    """A row of terms for each, as `coefficients.SHIFT` weighs them."""
    reported: Flags

    def __getitem__(self, which: Flags | Integers) -> "Shifts":
        return Shifts(**{name: entries[which] for name, entries in vars(self).items()})

    def path(self, like: Block) -> Block:
        """The logarithm of each point's level, relative to that before its row's first shift."""
        jumps, shifted = np.zeros_like(like), np.unique(self.row)
        shift, place = cells(self.row, self.start, np.minimum(self.start + self.ramp, like.shape[1] - 1))
        np.add.at(jumps, place, (self.size / (self.ramp + 1))[shift])
        jumps[shifted] = np.cumsum(jumps[shifted], axis=1)
        return jumps

    def has_next(self) -> Flags:
        """Whether another shift of the same row follows."""
        return np.diff(self.row, append=-1) == 0


def window_of(rhythm: Rhythm) -> int:
    """The steps over which a level is measured: the largest power of two within `lasting`."""
    return 1 << rhythm.lasting.bit_length() - 1


def accepted(found: Shifts, logs: Block, growth: Block, rhythm: Rhythm, limit: Block, announced: Flags) -> Shifts:
    """The candidates that are shifts, with their ends. `limit` is each row's normal quantile.

    A shift is likelier in the periods of a named event, which are `announced`.
    """
    needed = limit[found.row, 0]
    log_odds = np.einsum("ij,j->i", found.evidence, np.array(coefficients.SHIFT))
    middle = np.minimum(found.start + found.ramp // 2, logs.shape[1] - 1)
    is_announced = announced[found.row, found.start] | announced[found.row, middle]
    log_odds += ANNOUNCED_LOG_ODDS * is_announced
    is_likely = log_odds > LEAST_LOG_ODDS + ODDS_PER_DEVIATION * (needed - USUAL_LIMIT)
    found = found[(found.reported | is_announced) & is_likely & (np.abs(found.score) > needed - is_announced)]
    found = found[np.lexsort((found.start, found.row))]
    window = window_of(rhythm)
    # Two candidates may settle on one change.
    is_near = np.roll(found.start, -1) - found.start - found.ramp < window // 2
    found = found[~np.roll(found.has_next() & is_near & (np.roll(found.size, -1) * found.size > 0), 1)]
    return _with_ends(found, logs + growth, growth, rhythm)


def candidates(logs: Block, weight: Block, least_noise: Block, rhythm: Rhythm) -> Shifts:
    """The changes of level that may be shifts, in logarithms that have had their seasons and growth taken out."""
    window, known = window_of(rhythm), ~np.isnan(logs)
    level = running_median(logs, 3 * window // 4)
    noise = np.maximum(spread(np.where(logs == level, np.nan, logs - level)), least_noise)
    calm = np.nan_to_num(level + np.clip(logs - level, -WINSOR * noise, WINSOR * noise))
    before, after = _means_beside(calm, weight, known, window)
    change, error, quarter = after - before, noise * np.float32(np.sqrt(2 / window)), window // 4

    # How much the level usually changes from one window to the next. Few windows may all hold the shift itself.
    windows = count(~np.isnan(change[:, ::quarter])) / 8
    wander = np.minimum(spread(change[:, ::quarter]), error * (3 / 2 + windows))
    wander = np.sqrt((windows * wander**2 + USUAL_WINDOWS * USUAL_WANDER * error**2) / (windows + USUAL_WINDOWS))
    least = np.clip(CANDIDATE_SIZE, *(times * wander for times in CANDIDATE_WANDERS))
    least = np.maximum(least, np.maximum(CANDIDATE_ERRORS * error, np.minimum(2 * noise, SMALLEST)))
    # Leaving out the steps in between shows a rollout in full.
    apart = lagged(after, -quarter) - lagged(before, quarter)
    change = np.where(np.isnan(apart), change, (change + apart) / 2)
    row, centre = np.nonzero((np.abs(change) > least) & known)
    change = change[row, centre]
    opens = np.ones(len(row), bool)
    opens[1:] = (np.diff(row) != 0) | (np.diff(centre) > quarter) | np.diff(change > 0)
    peaks = np.lexsort((-np.abs(change), np.cumsum(opens)))[opens]
    row, centre, sign = row[peaks], centre[peaks], np.sign(change[peaks])

    first, last = (edge[row, 0] for edge in extent(known))
    near = _Surroundings(logs, weight, row, centre, window)
    start, ramp = near.best_ramp(sign[:, None], noise[row], last - centre)
    old, size, evidence = near.evidence(start, ramp, noise[row], wander[row])
    is_sudden = near.is_sudden(start, ramp, size[:, None], noise[row])
    start = centre + start[:, 0]
    lines, line = np.unique(row, return_inverse=True)
    jump = np.subtract(*_means_beside(calm[lines], weight[lines], known[lines], JUMP_STEPS)[::-1])
    usual_jump = np.maximum(spread(jump)[line, 0], noise[row, 0] / np.sqrt(JUMP_STEPS))
    abrupt = np.nan_to_num(sign * jump[line, np.clip(start, 0, last)] / usual_jump)
    evidence = np.column_stack([evidence, np.log(np.clip(abrupt, 1, GREATEST_JUMP))])
    sides_seen = np.clip([start - first, last + 1 - start - ramp[:, 0]], 1, window)
    score = size / (noise[row, 0] * np.sqrt((1 / sides_seen).sum(axis=0)))
    is_clear = np.abs(size) > np.minimum(CLEAR_SIZE, CLEAR_WANDERS * wander[row, 0])
    is_clear |= abrupt > CLEAR_JUMP
    found = Shifts(row, start, ramp[:, 0], last, old, size, score, evidence, is_clear)
    is_sound = (sign * size > 4 / 5 * least[row, 0]) & is_sudden & np.isfinite(evidence).all(axis=1)
    is_sound &= np.minimum(start - first, last + 1 - start) >= window // 2
    return found[is_sound]


def _means_beside(logs: Block, weight: Block, known: Flags, steps: int) -> tuple[Block, Block]:
    """The mean of so many steps before each point, and that of as many from it on. Half of them must be known."""
    (sum0, sum1), (mass0, mass1), (seen0, seen1) = (
        sides(block, [steps])[0] for block in (logs * weight, weight, known.astype(np.float32))
    )
    before = np.where(seen0 >= steps / 2, sum0 / mass0, np.nan)
    return before, lagged(np.where(seen1 >= steps / 2, sum1 / mass1, np.nan), 1)


class _Surroundings:
    """Three windows of values to either side of each candidate, one candidate to a row."""

    def __init__(self, logs: Block, weight: Block, row: Integers, centre: Integers, window: int) -> None:
        self.window, self.offsets = window, np.arange(-3 * window, 3 * window)
        columns = centre[:, None] + self.offsets
        inside = np.clip(columns, 0, logs.shape[1] - 1)
        self.logs = np.where(inside == columns, logs[row[:, None], inside], np.nan)
        self.weight = np.where(inside == columns, weight[row[:, None], inside], 0)

    def level(self, first: Integers | int, stop: Integers | int) -> Block:
        return median(np.where((self.offsets >= first) & (self.offsets < stop), self.logs, np.nan), np.nan)

    def levels(self, start: Integers, ramp: Integers, width: int) -> tuple[Block, Block]:
        """The medians of so many steps before a ramp, and after it."""
        return self.level(start - width, start), self.level(start + ramp, start + ramp + width)

    def best_ramp(self, sign: Block, noise: Block, room: Integers) -> tuple[Integers, Integers]:
        """The start and length of the ramp that fits best by least squares. `room` is the steps left in each row."""
        window, ramps = self.window, np.array([int(share * self.window) for share in RAMPS])[:, None]
        places = np.arange(3 * window // 2, 4 * window)
        starts, known = self.offsets[places], ~np.isnan(self.logs)
        is_allowed = known[:, None, places] & (np.abs(starts + ramps // 2) <= 3 * window // 4)
        is_allowed &= starts + ramps + (ramps > 0) * window // 4 <= room[:, None, None]
        # A ramp is the mean of the steps that start within it, so its cost follows from two running sums.
        bend = (ramps * (ramps + 2) / (ramps + 1) / 6) * mean(self.weight, known.astype(np.float32))[..., None]
        old, new = self.level(-window, -window // 8), self.level(window // 8, window)
        for _ in range(2):
            size = sign * np.maximum(sign * (new - old), noise / window)
            votes = np.nan_to_num(np.clip((self.logs - old) / size, -1 / 4, 5 / 4) - 1 / 2) * self.weight
            twice = np.cumsum(np.cumsum(np.pad(votes, ((0, 0), (2, 0))), axis=1, dtype=float), axis=1)
            cost = 2 * (twice[:, places + ramps + 1] - twice[:, None, places]) / (ramps + 1) - bend
            cost = np.nan_to_num(cost * (size / noise)[..., None] ** 2) + RAMP_PENALTY * (ramps > 0)
            best = np.where(is_allowed, cost, np.inf).reshape(len(sign), ramps.size * len(places)).argmin(axis=1)
            start, ramp = starts[best % len(places), None], ramps[best // len(places)]
            old, new = self.levels(start, ramp, 5 * window // 4)
        return start, ramp

    def is_sudden(self, start: Integers, ramp: Integers, size: Block, noise: Block) -> Flags:
        """Whether most of a change is left once the slopes on both sides, beyond their errors, have had their share."""
        half = self.window // 2
        slopes = (
            np.subtract(*self.levels(middle, 0 * ramp, half)[::-1]) / half
            for middle in (start - half, start + ramp + half)
        )
        error = MEDIAN_ERROR * noise / half**1.5
        slope = np.maximum(
            np.nan_to_num(
                np.sign(size) * divided(np.nansum(both := list(slopes), axis=0), (~np.isnan(both)).sum(axis=0))
            )
            - error,
            0,
        )
        return (slope * (self.window + ramp) < (1 - SUDDEN_SHARE) * np.abs(size))[:, 0]

    def evidence(self, start: Integers, ramp: Integers, noise: Block, wander: Block) -> tuple[Block, Block, Block]:
        """The old level, the size of the change, and the terms of the logistic regression."""
        old, new = self.levels(start, ramp, 5 * self.window // 4)
        progress = np.clip((self.offsets - start + 1) / (ramp + 1), 0, 1)
        fitted = old + (new - old) * progress
        distance = np.maximum(start - self.offsets, self.offsets - start - ramp + 1)
        cut = WINSOR * (spread(np.where(distance <= self.window, self.logs - fitted, np.nan)) + noise / 2)
        calm = np.nan_to_num(fitted + np.clip(self.logs - fitted, -cut, cut))

        def regressed(reach: int, *terms: Block) -> tuple[Block, Block]:
            """The size of the ramp beside other `terms`, and the standard deviation that is left."""
            weight, left = self.weight * (distance <= reach), [calm, progress, *terms, np.ones_like(calm)]
            while len(left) > 1:
                term = left.pop()
                slopes = [divided(total(other * weight, term), total(term * weight, term)) for other in left]
                left = [other - slope * term for other, slope in zip(left, slopes, strict=True)]
            return slopes[0], np.sqrt(mean(left[0] ** 2, weight)) + noise / 10

        size, misfit = regressed(self.window)
        wider, wide_misfit = regressed(2 * self.window)
        beside_trend, _ = regressed(2 * self.window, self.offsets * np.ones_like(calm))
        sizes = (np.log(np.abs(size) / unit) for unit in (misfit, wide_misfit, noise, wander))
        shares = (np.clip(part / size, 0, 5 / 4) for part in (wider, beside_trend))
        plain = np.log(np.minimum(np.abs(size) / PLAIN_SIZE, 1))
        return old[:, 0], size[:, 0], np.hstack([np.ones_like(size), size < 0, plain, *sizes, *shares])


def _with_ends(found: Shifts, logs: Block, growth: Block, rhythm: Rhythm) -> Shifts:
    """End each shift where its level has returned. Leave out the brief ones, and report no mere recovery."""
    window, steps = window_of(rhythm), np.arange(logs.shape[1])
    old = found.old + growth[found.row, np.maximum(found.start - window // 2, 0)]
    progress = (logs[found.row] - old[:, None]) / found.size[:, None]
    since = steps >= (found.start + found.ramp // 2)[:, None]

    def evidence_above(share: float) -> Block:
        return np.cumsum(np.clip(np.nan_to_num(progress - share), -1 / 2, 1 / 2) * since, axis=1)

    # Page's (1954) cumulative sum tells that the level is back, and the peak of another tells since when.
    lasts = evidence_above(RETURNED)
    is_back = np.maximum.accumulate(lasts, axis=1) - lasts > RETURNED * window * 2 / 3
    is_over, noticed = is_back.any(axis=1), is_back.argmax(axis=1)
    peak = np.where(steps <= noticed[:, None], evidence_above(1 / 2), -np.inf).argmax(axis=1)
    end = np.where(is_over, np.maximum(peak, found.start), found.end)

    start, ramp, size = (np.roll(entries, -1) for entries in (found.start, found.ramp, found.size))
    is_undone = (
        is_over & found.has_next() & (size * found.size < 0) & (start <= noticed) & (start + ramp >= end - window // 2)
    )
    is_undone &= ~np.roll(is_undone, 1)
    length = (end := np.where(is_undone, start + ramp // 2 - 1, end)) - found.start + 1
    has_recovery = is_undone & (length <= SOON * rhythm.lasting) & (np.abs(size) < OVERSHOOT * np.abs(found.size))
    is_brief = is_over & (length < 3 * rhythm.lasting / 4)
    found = replace(found, end=end, reported=~np.roll(has_recovery, 1))
    return found[~is_brief & ~np.roll(is_brief & has_recovery, 1)]


def borne_out(shifts: Shifts, values: Block, rhythm: Rhythm) -> Shifts:
    """The shifts to report. Plain medians must show them too, whatever growth or season was expected."""
    found, steps = shifts[shifts.reported], np.arange(7 * window_of(rhythm) // 4)

    def level(first: Integers, last: Integers) -> Block:
        columns = first[:, None] + steps
        inside = np.clip(columns, 0, values.shape[1] - 1)
        known = np.where((columns == inside) & (columns <= last[:, None]), values[found.row[:, None], inside], np.nan)
        return median(known)[:, 0]

    old, new = level(found.start - len(steps), found.start - 1), level(found.start, found.end)
    return found[np.sign(found.size) * (new - old) > PLAIN_SHARE * np.abs(np.expm1(found.size)) * old]
