"""Periods that come after all that the model may learn from, judged from the past alone.

A robust exponential smoother (Gelper, Fried and Croux, 2010) cleans the newest values in the order that they came. The
next step is predicted from those by autoregression, and later ones lean more and more on a regression for the month
ahead. The noise follows from the recent errors.
"""

from dataclasses import dataclass

import numpy as np

from offbeat.data.masks import Flags, Integers, extent
from offbeat.model import coefficients
from offbeat.model.autoregression import terms
from offbeat.model.decomposition import Decomposition
from offbeat.model.noise import Shape
from offbeat.model.outlook import Outlook, outlook
from offbeat.model.rhythm import Rhythm
from offbeat.model.scaling import Scaled
from offbeat.model.smoothing import Smoothed
from offbeat.model.windows import Block, at, mean, median

RECENT = 96
"""The steps that the smoother runs over."""
LEVEL_RATE, SCALE_RATE, HUBER = 0.4, 0.05, 3.5
"""How fast the smoother's level and scale follow its errors, which are first cut at so many scales."""
REJECTED, STILL_OFF = 5.5, 0.5
"""An error of this many scales is not followed at all, nor are the next while they keep this share of it."""
STEEP_STEP, PLAIN_STEP = 0.6, 15
"""Nor is a fresh step followed if it changes the logarithm by this much, nearly a halving, and has this score."""
SHOCK = 0.08
"""Real traffic has shocks that no calm history foretells. This much noise is added to that of the logarithm."""
SHOCK_TIMES = 3
"""But never more than this many times the row's own, so that a constant is still held to account."""
ERROR_REACHES = (1, 4, 16, RECENT)
"""The numbers of recent errors whose mean sizes predict that of the next."""
LARGEST_ERROR, ERROR_FLOOR = 10, 0.15
"""Errors count up to this many scales. Their means are raised by this share of the usual, to keep them from zero."""
MEAN_TO_DEVIATION = 1.2533
"""The standard deviation of a normal sample, as a multiple of its mean absolute value."""
FADING = 0.75
"""The share of the next step's forecast that is left with each further step."""


@dataclass(frozen=True)
class Forecast:
    expected: Block
    """In logarithms, for the steps after each row's `last` and those in an `excursion`."""
    last: Integers
    unit: Block
    """The usual error, in standard deviations of the `Shape`, that `evidence` is relative to."""
    evidence: Block
    """A row of terms for each series, as `coefficients.SPREAD` weighs them."""
    scale: Block
    variance: Block
    """That of each step's logarithm."""
    excursion: Block
    """1 or -1 in a run of errors that has not been followed and reaches the newest steps."""
    outlook: Outlook
    fresh: Flags
    """Which of the shifts have not yet lasted. They are still incidents, and are left to the smoother."""


def forecast(parts: Decomposition, smoothed: Smoothed, scaled: Scaled, rhythm: Rhythm) -> Forecast:
    """Forecast the steps after the last that was learnt from."""
    seen = parts.learn & ~smoothed.on_plateau
    steps, (first, last) = np.arange(seen.shape[1]), extent(seen)
    shifts = parts.shifts
    fresh = last[shifts.row, 0] - shifts.start < rhythm.settling
    trend = parts.trend - shifts[fresh].path(parts.logs)
    known = trend + parts.calendar + smoothed.season
    adjusted, clean = parts.logs - known, smoothed.clean - known
    deviation = Shape(smoothed.noise, scaled.from_logs(smoothed.expected)).deviation
    # Adding the offset makes the logarithms of small counts scatter less than the counts.
    noise = deviation * smoothed.phase * (1 - scaled.offset * np.exp(-smoothed.expected)).clip(1 / 4, 1)

    recent = np.maximum(last + np.arange(1 - min(RECENT, seen.shape[1]), 1), 0)
    usable = at(seen, recent) & (np.diff(recent, prepend=-1) > 0)
    opening = at(smoothed.expected - known, np.maximum(recent[:, :1], first))
    values, typical = np.where(usable, at(adjusted, recent), np.nan), at(noise, recent)
    plain = np.abs(
        at(shifts[fresh & (shifts.ramp == 0) & (np.abs(shifts.score) > PLAIN_STEP)].path(parts.logs), recent)
    )
    bars = np.where(plain > STEEP_STEP, STILL_OFF * plain, np.inf)
    state = _Smoother(opening[:, 0], values, typical, at(parts.extra_variance, recent), bars, rhythm.settling)
    rows, columns = np.arange(len(seen))[:, None], np.where(np.diff(recent, prepend=-1) > 0, recent, recent[:, -1:])
    clean[rows, columns] = state.clean
    clean = np.where(steps > last, state.level[:, None], clean)

    earlier, _ = terms(clean)
    next_step = earlier.predict(earlier.fit(clean, smoothed.trust * (steps > first)))
    weight = (usable & (recent > first)).astype(np.float32)
    errors = np.nan_to_num(np.abs(values - at(next_step, recent)) / typical)
    errors = np.minimum(errors, LARGEST_ERROR * state.scale[:, None]) * weight
    unit = (errors.sum(axis=1, keepdims=True) + 1) / (weight.sum(axis=1, keepdims=True) + 1)
    means = [
        mean(np.ascontiguousarray(errors[:, -n:] - unit), np.ascontiguousarray(weight[:, -n:])) + unit
        for n in ERROR_REACHES[:-1]
    ]
    size = unit * at(noise, last + 1)
    year_ago = _year_ago(adjusted, seen, last + 1, rhythm.year)
    evidence = np.hstack(
        [
            np.ones_like(unit),
            *(np.log(recent_mean / unit + ERROR_FLOOR) for recent_mean in means),
            np.log(np.maximum(np.minimum(unit / state.scale[:, None], 4), 1 / 4)),
            np.log1p((year_ago / size) ** 2 / 9),
            np.abs(at(smoothed.season, last + 1)).clip(0, 1),
        ]
    )
    unit = unit * MEAN_TO_DEVIATION
    ahead = outlook(clean, adjusted, trend, seen, last, (unit * mean(typical, weight)) ** 2 + 1e-12, rhythm)
    beyond = np.maximum(steps - last - 1, 0).astype(np.float32)
    expected = known + ahead.level + (at(next_step, last + 1) - ahead.level) * np.float32(FADING) ** beyond
    scale = (
        unit
        * np.exp(np.einsum("ij,j->i", evidence, np.array(coefficients.SPREAD, np.float32)))[:, None]
        * smoothed.phase
    )
    shock = np.minimum(SHOCK / deviation, SHOCK_TIMES * scale) * (scaled.origin == 0)
    scale = np.sqrt(scale**2 + shock**2 + ahead.drift * beyond / noise**2)

    excursion = np.zeros_like(clean)
    excursion[rows, columns] = state.run[:, None] * (np.arange(recent.shape[1]) >= recent.shape[1] - state.age[:, None])
    goes_on = state.goes_on(np.where(np.isnan(scaled.values), np.nan, adjusted), noise) & (steps > last)
    excursion += state.run[:, None] * np.logical_and.accumulate(goes_on | (steps <= last), axis=1) * goes_on
    expected = np.where((excursion != 0) & (steps <= last), known + state.level[:, None], expected)
    return Forecast(
        expected.astype(np.float32),
        last,
        unit * at(smoothed.phase, last + 1),
        evidence,
        scale,
        (scale * deviation) ** 2 + parts.extra_variance,
        excursion,
        ahead,
        fresh,
    )


class _Smoother:
    """Runs over the columns of `values`, whose usual errors are `noise`. Attributes hold its last state.

    An error beyond `bars` is rejected whatever the noise.
    """

    def __init__(
        self, level: Block, values: Block, noise: Block, extra_variance: Block, bars: Block, settling: int
    ) -> None:
        changes = np.abs(np.diff(values, axis=1)) / noise[:, 1:]
        self.level, self.scale = level, np.maximum(median(changes, 1)[:, 0], 1)
        self.run, self.age, self.depth = (np.zeros_like(level) for _ in range(3))
        """The sign, length and mean error of the run of rejected values that is going on."""
        self.clean = np.empty_like(values)
        self._settling, known = settling, ~np.isnan(values)
        for step, (value, is_known) in enumerate(zip(values.T, known.T, strict=True)):
            error, deviation = np.where(is_known, value - self.level, 0), self.scale * noise[:, step]
            is_followed, bar = is_known, bars[:, step]
            # Most steps are calm in every row, and then there is no run to keep up.
            if self.run.any() or (np.abs(error) > np.minimum(REJECTED * deviation, bar)).any():
                shock = np.minimum(SHOCK, SHOCK_TIMES * deviation)
                bar = np.minimum(REJECTED * np.sqrt(deviation**2 + shock**2 / 2 + extra_variance[:, step]), bar)
                is_followed = is_known & ~self._rejects(error, bar, ~is_known)
            most = HUBER * deviation
            cut = np.minimum(np.maximum(error, -most), most) * is_followed
            self.clean[:, step] = self.level + cut
            self.level = self.level + LEVEL_RATE * cut
            self.scale = np.maximum(
                self.scale * np.sqrt(1 + SCALE_RATE * ((cut / deviation) ** 2 - is_followed)), 1 / 2
            )

    def _rejects(self, error: Block, bar: Block, is_gap: Flags) -> Flags:
        """Which errors open a run or carry it on. A run that has lasted becomes the level."""
        depth = (self.depth * self.age + error) / (self.age + 1)
        goes_on = (self.run * error > STILL_OFF * np.abs(self.depth)) & (np.abs(depth) > bar) & (self.run != 0)
        opens = ~goes_on & (np.abs(error) > bar)
        waits = is_gap & (self.run != 0)
        self.run = np.where(opens, np.sign(error), self.run * (goes_on | waits))
        self.depth = np.where(opens, error, np.where(goes_on, depth, self.depth))
        self.age = np.where(opens, 1, (self.age + 1) * (goes_on | waits))
        settles = self.age > self._settling
        self.level, self.run, self.age = self.level + settles * self.depth, self.run * ~settles, self.age * ~settles
        return opens | goes_on

    def goes_on(self, values: Block, noise: Block) -> Flags:
        """Which later values would carry on the run."""
        error = self.run[:, None] * (values - self.level[:, None])
        return error > STILL_OFF * np.maximum(np.abs(self.depth[:, None]), REJECTED * self.scale[:, None] * noise)


def _year_ago(adjusted: Block, seen: Flags, step: Integers, year: float | None) -> Block:
    """How far the same weekday, or the same date, was from the steps before it a year earlier."""
    if year is None or adjusted.shape[1] <= year:
        return np.zeros(step.shape, np.float32)
    columns = step - int(year) + np.arange(-7, 2)
    then = np.where(at(seen, columns) & (columns >= 0), at(adjusted, columns), np.nan)
    return np.nan_to_num(np.abs(then[:, -2:] - median(then[:, :-2], np.nan))).max(axis=1, keepdims=True)
