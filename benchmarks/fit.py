"""Fit the model's coefficients on real daily series, and write them to src/offbeat/model/coefficients.py.

python dev.py fit TABLE [--without SOURCE ...]

The table has the columns `source`, `series`, `time` and `value`. Series that are not daily are passed over. Every
source has the same say, since its series move together. Leave some out to judge the model on sources it has not seen.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import optimize, special

import offbeat
from benchmarks.blocks import fitted
from offbeat.model import coefficients, outlook
from offbeat.model.noise import Shape

HISTORY, LEAST_HISTORY, SIZEABLE = 1100, 120, 30
"""A stretch has up to so many days before its cut, at least so many, and so many events on a usual day."""
STRETCHES_PER_SOURCE, ROWS_AT_ONCE = 400, 120
PLANTED_SIZES, PLANTED_RAMPS, PLANTED_DIP, FALL_SHARE = (0.2, 0.9), (0, 0, 7, 14), 21, 2 / 3
"""Planted shifts: the range of their logarithms, the days they roll out over, how long a dip lasts, and their sign."""
SHIFT_DAYS, SHIFT_SLACK = 420, 4
"""The length of the series that shifts are planted in, and the days by which one may be misplaced."""
FALL_WEIGHT = 1.3
"""The error scale is fitted with falls weighing this much, and rises as much less: falls are what checks are for."""

MEANINGS = {
    "LEVEL": "The next level, from the moves of `autoregression.terms`. The mean of each series' own weights.",
    "SPREAD": "The logarithm of the next error's scale, from `Forecast.evidence`. Laplace maximum likelihood.",
    "OUTLOOK": "The level of the month ahead, from `Outlook.evidence`. Least absolute deviations.",
    "RANGE": "The 2.5% and 97.5% quantiles of a month's error, in units of `Outlook.backtest`.",
    "SHIFT": "The log odds that a candidate is a planted shift and not a series' own wandering. Logistic regression.",
}


class Stretches(NamedTuple):
    """Each row ends `outlook.AHEAD` days after its cut."""

    values: np.ndarray
    first_days: np.ndarray
    sources: np.ndarray

    def fits(self, values, ahead=0):
        for start in range(0, len(values), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            yield fitted(values[rows], first_days=self.first_days[rows], ahead=ahead)

    @property
    def weights(self):
        _, source, counts = np.unique(self.sources, return_inverse=True, return_counts=True)
        return 1 / counts[source]


def stretches(table, per_source=STRETCHES_PER_SOURCE, seed=0, after=outlook.AHEAD):
    """Random stretches of each source, cut on a day that is sizeable and no outage."""
    rng, found = np.random.default_rng(seed), []
    for (source,), rows in table.sort("source", "series", "time").group_by("source", maintain_order=True):
        cuts = []
        for series in rows.partition_by("series"):
            days = series.select(pl.col("time").dt.date(), pl.col("value").cast(float))
            if days["time"].is_unique().all():
                days = days.upsample("time", every="1d")
                usual = days["value"].rolling_median(28, min_samples=24).shift(1)
                is_whole = days["value"].is_not_null().cast(int).rolling_min(after).shift(1 - after) == 1
                places = (is_whole & (usual >= SIZEABLE) & (days["value"] > usual / 10)).arg_true()
                padded = np.append(np.full(HISTORY, np.nan), days["value"].to_numpy())
                cuts += [(padded, days["time"].to_physical()[0], cut) for cut in places if cut >= LEAST_HISTORY]
        for padded, first_day, cut in (cuts[i] for i in rng.permutation(len(cuts))[:per_source]):
            found.append((padded[cut : cut + HISTORY + after], first_day + cut - HISTORY, source))
    return Stretches(*map(np.array, zip(*found, strict=True)))


def minimised(loss, size):
    return optimize.minimize(loss, np.zeros(size), jac=True).x


def fit_level(some):
    own = np.concatenate([model.stages.smoothed.weights for model in some.fits(some.values)])
    return np.average(own, axis=0, weights=some.weights)


def fit_spread(some):
    terms, errors = [], []
    # Each stretch gives several mornings.
    for extra in range(0, outlook.AHEAD, 9):
        for model in some.fits(some.values[:, : HISTORY + 1 + extra], ahead=1):
            ahead, scaled = model.stages.ahead, model.scaled
            score = Shape(model.stages.smoothed.noise, scaled.from_logs(ahead.expected)).score(scaled.values)
            terms.append(ahead.evidence)
            errors.append(score[:, -1] / ahead.unit[:, 0])
    terms, errors = np.concatenate(terms), np.clip(np.concatenate(errors), -15, 15)
    weights = np.resize(some.weights, len(errors))
    sizes = np.abs(errors) * np.where(errors < 0, FALL_WEIGHT, 2 - FALL_WEIGHT) * np.sqrt(np.pi / 2)

    def loss(beta):
        relative = sizes * np.exp(-terms @ beta)
        return weights @ (terms @ beta + relative), terms.T @ (weights * (1 - relative))

    return minimised(loss, terms.shape[1])


def _months(some):
    """The logarithm of each month's actual over its expected, its backtest's deviation, and the evidence."""
    found = []
    for model in some.fits(some.values, ahead=outlook.AHEAD):
        total = model.total(model.block.judge)
        error = np.log(total.actual / np.maximum(total.expected, 1))
        found.append(
            np.column_stack(
                [error, model.stages.ahead.outlook.backtest(outlook.AHEAD)[:, 0], model.stages.ahead.outlook.evidence]
            )
        )
    found = np.concatenate(found)
    return found[:, 0], found[:, 1], found[:, 2:]


def fit_outlook(some):
    errors, _, terms = _months(some)

    def loss(change):
        left = errors - terms @ change
        size = np.hypot(left, 0.01)
        return some.weights @ np.minimum(size, 1), -terms.T @ (some.weights * (size < 1) * left / size)

    return coefficients.OUTLOOK + minimised(loss, terms.shape[1])


def fit_range(some):
    errors, deviations, _ = _months(some)
    return np.quantile(errors / deviations, [0.025, 0.975], weights=some.weights, method="inverted_cdf")


def fit_shift(some):
    rng, plain = np.random.default_rng(0), some.values[:, -SHIFT_DAYS:]
    some, count = some._replace(first_days=some.first_days + some.values.shape[1] - SHIFT_DAYS), (len(plain), 1)
    start, ramp = rng.integers(SHIFT_DAYS - 120, SHIFT_DAYS - 40, count), rng.choice(PLANTED_RAMPS, count)
    size = np.exp(rng.uniform(*np.log(PLANTED_SIZES), count)) * np.where(rng.random(count) < FALL_SHARE, -1, 1)
    since, is_dip = np.arange(SHIFT_DAYS) - start, (ramp == 0) & (rng.random(count) < 1 / 3)
    planted = np.round(
        plain * np.exp(size * np.clip((since + 1) / (ramp + 1), 0, 1) * ~(is_dip & (since >= PLANTED_DIP)))
    )
    terms, labels = [], []
    for label, values in enumerate((plain, planted)):
        for number, model in enumerate(some.fits(values)):
            found = model.stages.parts.candidates
            row = found.row + number * ROWS_AT_ONCE
            late = found.start - start[row, 0]
            is_it = (late >= -SHIFT_SLACK) & (late <= SHIFT_SLACK + ramp[row, 0]) & (found.size * size[row, 0] > 0)
            terms.append(found.evidence[is_it] if label else found.evidence)
            labels += [label] * len(terms[-1])
    terms, labels = np.concatenate(terms), np.array(labels)

    def loss(beta):
        odds = terms @ beta
        return (np.logaddexp(0, odds) - labels * odds).sum(), terms.T @ (special.expit(odds) - labels)

    return minimised(loss, terms.shape[1])


def fit_all(some):
    """Fit each set in turn, with those before it in use."""
    steps = {"SHIFT": fit_shift, "LEVEL": fit_level, "SPREAD": fit_spread, "OUTLOOK": fit_outlook, "RANGE": fit_range}
    for name, step in steps.items():
        setattr(coefficients, name, tuple(round(float(number), 3) for number in step(some)))
    return {name: getattr(coefficients, name) for name in MEANINGS}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("table")
    parser.add_argument("--without", nargs="+", default=[])
    given = parser.parse_args()
    some = stretches(offbeat.read(given.table).filter(~pl.col("source").is_in(given.without)))
    head = f'"""Written by `python dev.py fit`, from real daily series of {len(set(some.sources))} sources."""\n\n'
    lines = [f'{name} = {numbers}\n"""{MEANINGS[name]}"""\n' for name, numbers in fit_all(some).items()]
    Path(coefficients.__file__).write_text(head + "".join(lines), "utf-8")
    print(*lines, sep="")


if __name__ == "__main__":
    main()
