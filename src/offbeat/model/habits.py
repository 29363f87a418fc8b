"""Runs of points that break a series' habits, though no one point of them need be unusual."""

import numpy as np
from scipy import special

from offbeat.data.masks import cells, extent, runs
from offbeat.methods.arrays import Flags, Integers
from offbeat.model.rhythm import Rhythm
from offbeat.model.scaling import Scaled
from offbeat.model.windows import Block, around, at, count, lagged, sides, spread

ESTABLISHED = 10
"""A series with fewer values has not shown how often it sends them, and is not missed."""
CLOSED_SHARE = 0.5
"""A weekday, or an hour of the week, that has no value this often is not expected to have one."""
CLOSURE = 2
"""Nor is a date that lay in a gap a year before or after, with values this many steps to either side."""
RARE_SHARE, MOST_A_YEAR = 0.02, 8
"""A gap is reported if others like it start in at most this share of the periods, and this many times a year."""
MARGIN = 3
"""Zeros and repeats cluster, so a run of them must be this many e-folds less likely than a false alarm."""
FAINT, SUDDEN_FROM, SUDDEN_STEPS = 0.02, 0.2, 4
"""This share of a row's typical value is next to nothing, if so many steps before it averaged the larger share."""
LAUNCH_SURPRISE = 9
"""Leading zeros are the time before a launch if chance would give them once in e to this power."""
SHORTEST_STUCK = 4
"""Fewer equal values in a row are never stuck."""
DEEP_FALL, SURGE, FAR_SCORE = 0.4, 2, 1.5
"""Points in a row that are each under or over so many times the expected, and so far out, are judged together."""
SURGE_MARGIN = 2.5
"""Together, those of a surge must be so many times the limit."""
PLATEAU_REACHES, PLATEAU_HEIGHT, PLATEAU_MARGIN = (4, 16, 64, 256), 2.5, 2.5
"""A mean within these reaches must be this many deviations out, and so many times the limit for such means."""


def find_silences(scaled: Scaled, usable: Flags, rhythm: Rhythm, tail: Block) -> Flags:
    """The points of next to nothing, in runs too long for chance given how often the series was so just before."""
    is_faint = (scaled.values <= FAINT) & (scaled.origin == 0)
    silent = np.zeros_like(is_faint)
    if not len(lines := np.flatnonzero((is_faint & usable).any(axis=1))):
        return silent
    values, is_faint, alive, tail = (
        np.nan_to_num(scaled.values[lines]),
        is_faint[lines],
        (usable & ~is_faint)[lines],
        tail[lines],
    )
    row, start, end = runs(~alive)
    stretch, place = cells(row, start, end)
    counted, before = is_faint & usable[lines], [2 << rhythm.lasting.bit_length()]
    lively = sides(alive.astype(np.float32), before)[0][0][row, start]
    # Those that were there a cycle earlier, such as a weekend's hours, are no surprise however many they are.
    opening = counted[place] & (place[1] < start[stretch] + rhythm.longest)
    was_alive = lagged(alive.astype(np.float32), rhythm.longest)[place] > 0
    fresh = np.bincount(stretch, opening & was_alive, len(row)) / np.maximum(np.bincount(stretch, opening, len(row)), 1)
    # A series that dwindles has not fallen silent until it is zero.
    was_high = sides(values, [SUDDEN_STEPS])[0][0][row, start] > SUDDEN_STEPS * SUDDEN_FROM
    is_sudden = was_high | (np.bincount(stretch, values[place] > 0, len(row)) == 0)
    least = MARGIN * (scaled.grain[lines][row, 0] > 0) - np.log(tail[row, 0])
    length, found = np.bincount(stretch, counted[place], len(row)), np.zeros_like(counted)
    # A second round, because one outage does not make the next a habit.
    for _ in range(2):
        quiet = sides((counted & ~found).astype(np.float32), before)[0][0][row, start]
        is_silence = (
            is_sudden & (fresh > lively / (lively + quiet + 1) / 2) & (_surprise(length, quiet, lively) > least)
        )
        found[place] = is_silence[stretch] & is_faint[place]
    silent[lines] = found
    return silent


def find_launches(values: Block, rhythm: Rhythm) -> Integers:
    """The step at which each row began, if it was zero for long before and has hardly been since; else 0."""
    begun = np.logical_or.accumulate(np.abs(values) > 0, axis=1)
    before, zeros, others = count((values == 0) & ~begun), count((values == 0) & begun), count(np.abs(values) > 0)
    is_launch = (
        (before >= rhythm.lasting / 2)
        & (others >= rhythm.lasting / 2)
        & (_surprise(before, zeros, others) > LAUNCH_SURPRISE)
    )
    return begun.argmax(axis=1, keepdims=True) * is_launch


def find_stuck(values: Block, tail: Block) -> tuple[Integers, Integers, Integers]:
    """The row, start and end of each run that repeats one value past all chance. The first of them is no repeat."""
    repeats = np.zeros(values.shape, bool)
    repeats[:, 1:] = (values[:, 1:] == values[:, :-1]) & (values[:, 1:] != 0)
    row, start, end = runs(repeats)
    length = end - start + 1
    longest, repeated = np.zeros((2, len(values)), int), np.bincount(row, length, len(values))
    if not (length >= SHORTEST_STUCK - 1).any():
        return row[:0], start[:0], end[:0]
    # A price or a stock level stands still again and again. So each run is held against the longest of the others.
    np.maximum.at(longest[0], row, length)
    np.maximum.at(longest[1], row, np.where(length < longest[0, row], length, 0))
    changes = count(np.isfinite(values) & (values != 0) & ~repeats)[row, 0] - 1
    surprise = _surprise(length, repeated[row] - length, np.maximum(changes, 1e-9))
    is_stuck = (
        (length >= SHORTEST_STUCK - 1) & (surprise > MARGIN - np.log(tail[row, 0])) & (length > 2 * longest[1, row])
    )
    is_stuck &= (changes >= ESTABLISHED) & (changes > repeated[row] - length)
    return row[is_stuck], start[is_stuck], end[is_stuck]


def _surprise(length: Block | Integers, hits: Block | Integers, misses: Block) -> Block:
    """Minus the logarithm of the beta-binomial chance of so many hits in a row, after these hits and misses."""
    return special.betaln(misses, hits + 1) - special.betaln(misses, hits + 1 + length)


def find_far_runs(score: Block, ratio: Block, known: Flags, limit: Block) -> Block:
    """1 or -1 in surges and deep falls: runs far from what was expected that are too far out together; else 0.

    `ratio` is value over expected.
    """
    found = np.zeros_like(score)
    # Errors hang together, so a run must pass the limit by a margin. Real traffic surges more often than it falls.
    for way, is_far, least in ((-1, ratio < DEEP_FALL, limit + 1), (1, ratio > SURGE, SURGE_MARGIN * limit)):
        row, start, end = runs((way * score > FAR_SCORE) & is_far & known)
        run, place = cells(row, start, end)
        # Stouffer's (1949) sum, with each score cut so that no one point carries a run.
        together = np.bincount(run, np.minimum(way * score[place], least[place[0], 0]), len(row))
        found[place] = way * (together > least[row, 0] * np.sqrt(end - start + 1))[run] * (end > start)[run]
    return found


def find_plateaus(score: Block, known: Flags, rhythm: Rhythm, limit: Block) -> Block:
    """1 or -1 in long runs of points whose mean is too high or too low; else 0."""
    found, calm = np.zeros_like(score), np.clip(score, -2 * PLATEAU_HEIGHT, 2 * PLATEAU_HEIGHT) * known
    reaches = [reach for reach in PLATEAU_REACHES if reach <= max(rhythm.lasting // 4, PLATEAU_REACHES[0])]
    for reach, sums in zip(reaches, around(calm, reaches), strict=True):
        means = (sums + calm) / np.float32(2 * reach + 1)
        if (lines := np.flatnonzero((np.abs(means) > PLATEAU_HEIGHT).any(axis=1))).size:
            usual = spread(np.where(known[lines], means[lines], np.nan))
            height = np.maximum(PLATEAU_MARGIN * limit[lines] * usual, PLATEAU_HEIGHT)
            sign = np.sign(means[lines]) * (np.abs(means[lines]) > height)
            near = np.sign(around(sign, [reach])[0] + sign)
            # The run takes in the points nearby that are nearly as far out, or that lie between two such.
            is_off = near * calm[lines] > PLATEAU_HEIGHT * 2 / 3
            is_off |= np.minimum(*sides(is_off.astype(np.float32), [2])[0]) > 0
            found[lines] = np.where(is_off, near, found[lines])
    # A run that reaches the last known point but one goes on for as long as later points lean its way.
    edge = np.maximum(extent(known)[1] - 1, 0)
    way, later = at(found, edge), np.arange(score.shape[1]) > edge
    if not way.any():
        return found
    return np.where(later & np.logical_and.accumulate(~later | (way * score > PLATEAU_HEIGHT / 3), axis=1), way, found)


def find_missing(absent: Flags, present: Flags, rhythm: Rhythm) -> tuple[Integers, Integers, Integers]:
    """The row, start and end of each gap that its series is not in the habit of having.

    Phases of a cycle that are usually empty, such as weekends, neither count towards a gap nor end one.
    """
    absent = absent & np.logical_or.accumulate(present, axis=1) if absent.any() else absent
    lines = np.flatnonzero(absent.any(axis=1) & (present.sum(axis=1) >= ESTABLISHED))
    absent, present = absent[lines], present[lines]
    # A gap that still goes on says nothing about habits.
    settled = absent & np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1]
    lacking, having = (_same_phase(mask, rhythm.longest) for mask in (settled, present))
    due = absent & ((lacking < CLOSED_SHARE * (lacking + having)) | (lacking + having < 2) & (having > 0))
    if rhythm.year and rhythm.per_day == 1:
        brief = absent & lagged(present, CLOSURE, False) & lagged(present, -CLOSURE, False)
        years = [way * lag for way in (-1, 1) for lag in (int(rhythm.year), int(rhythm.year) + 1)]
        due &= ~np.any([lagged(brief, lag, False) for lag in years if abs(lag) < brief.shape[1]], axis=0)
    row, start, end = runs(~present)
    gap, place = cells(row, start, end)
    gap, column = gap[due[place]], place[1][due[place]]
    gaps, first, length = np.unique(gap, return_index=True, return_counts=True)
    row, start, end = row[gaps], column[first], column[first + length - 1]

    # Others like it are the gaps of the same series that are at least half as long.
    width = present.shape[1] + 1
    ordered = np.sort(row * width + length)
    alike = np.searchsorted(ordered, (row + 1) * width) - np.searchsorted(ordered, row * width + (length + 1) // 2) - 1
    periods = present.sum(axis=1)[row]
    is_rare = alike <= np.minimum(RARE_SHARE * periods, MOST_A_YEAR * np.maximum(periods / rhythm.per_year, 1))
    return lines[row[is_rare]], start[is_rare], end[is_rare]


def _same_phase(mask: Flags, cycle: int) -> Integers:
    """For each cell, how many of its row's cells at the same phase of the cycle are true."""
    rows, width = mask.shape
    folded = np.pad(mask, ((0, 0), (0, -width % cycle))).reshape(rows, -(-width // cycle), cycle)
    return folded.sum(axis=1)[:, np.arange(width) % cycle]
