"""How well `offbeat.scan` and its peers find planted events: python -m benchmarks.accuracy

An event is found if a flag lies on it, or for a shift within three steps of its start. A run of flags is one alarm for
every three steps that it lasts, and an alarm that touches no event is false. Flags in the two weeks, or for hours the
two days, after a shift are excused.
"""

from collections import Counter

import numpy as np
import polars as pl

import offbeat
from benchmarks import drills
from benchmarks.measure import print_table
from benchmarks.simulate import DAY, GROUPS, HOUR, Simulated, suite

SERIES_PER_GROUP = 25
SHIFT_SLACK = 3
STEPS_PER_ALARM = 3


def scan(series: list[Simulated]) -> list[np.ndarray]:
    """Every step of each incident that `offbeat.scan` reports by default, and the first of each shift."""
    origin, frames = np.datetime64("2023-01-02", "ms"), []
    for number, one in enumerate(series):
        times = origin + np.arange(len(one.values)) * np.timedelta64(one.step, "s")
        frames.append(pl.DataFrame({"time": times, "value": one.values}).with_columns(series=number).drop_nans("value"))
    incidents = offbeat.scan(pl.concat(frames), value="value", time="time", by="series").incidents
    flags = [np.zeros(len(one.values), bool) for one in series]
    for number, kind, *times in incidents.select("series", "kind", "start", "end").rows():
        start, end = ((np.datetime64(time) - origin) // np.timedelta64(series[number].step, "s") for time in times)
        flags[number][start : (start if kind.startswith("shift") else end) + 1] = True
    return flags


def z_score(one: Simulated) -> np.ndarray:
    return np.abs(one.values - np.nanmean(one.values)) > 3 * np.nanstd(one.values, ddof=1)


def stl(one: Simulated, *, logarithm: bool = False) -> np.ndarray:
    """Remainders of a robust STL that lie three interquartile ranges beyond the quartiles."""
    from statsmodels.tsa.seasonal import STL

    seen = np.flatnonzero(~np.isnan(one.values))
    filled = np.interp(np.arange(len(one.values)), seen, one.values[seen])
    period = 24 if one.step == HOUR else 7
    if logarithm:
        # Wide smoothers, as a careful user would choose them; the defaults leave too little remainder.
        logs = np.log(filled + np.median(filled[filled > 0]) / 20)
        remainder = STL(logs, period=period, seasonal=51, trend=4 * period + 1, robust=True).fit().resid
    else:
        remainder = STL(filled, period=period, robust=True).fit().resid
    q1, q3 = np.quantile(remainder[seen], [0.25, 0.75])
    return ((remainder < q1 - 3 * (q3 - q1)) | (remainder > q3 + 3 * (q3 - q1))) & ~np.isnan(one.values)


DETECTORS = {
    "offbeat.scan": scan,
    "z-score over 3": lambda series: [z_score(one) for one in series],
    "robust STL, 3 IQR": lambda series: [stl(one) for one in series],
    "logarithm, smooth robust STL, 3 IQR": lambda series: [stl(one, logarithm=True) for one in series],
}


def tally(series: list[Simulated], flags: list[np.ndarray]) -> Counter:
    """Events, those found, and false alarms, in all and for shifts alone, with the years that were observed."""
    counts = Counter()
    for one, flagged in zip(series, flags, strict=True):
        excused = np.zeros_like(flagged)
        for event in one.events:
            shift = event.kind == "shift"
            start = max(event.start - SHIFT_SLACK * shift, 0)
            found = bool(flagged[start : event.end + SHIFT_SLACK * shift + 1].any())
            excused[start : event.end + shift * (48 if one.step == HOUR else 14) + 1] = True
            counts.update(events=1, found=found, shifts=shift, shifts_found=shift and found)
        for start, stop in np.flatnonzero(np.diff(flagged, prepend=False, append=False)).reshape(-1, 2):
            alarms = range(start, stop, STEPS_PER_ALARM)
            counts["false"] += sum(not excused[t : min(t + STEPS_PER_ALARM, stop)].any() for t in alarms)
        counts["years"] += np.isfinite(one.values).sum() * one.step / DAY / 365
    return counts


def f1(counts: Counter) -> float:
    """The harmonic mean of the share of events found and the share of alarms that were true."""
    return 2 * counts["found"] / (counts["events"] + counts["found"] + counts["false"])


def main() -> None:
    planted, clean = suite(SERIES_PER_GROUP, seed=11), suite(SERIES_PER_GROUP, seed=12, clean=True)
    groups = [slice(i * SERIES_PER_GROUP, (i + 1) * SERIES_PER_GROUP) for i in range(len(GROUPS))]
    overall, by_group = [], []
    for name, detector in DETECTORS.items():
        flags = detector(planted)
        counts, quiet = tally(planted, flags), tally(clean, detector(clean))
        figures = (
            f1(counts),
            counts["found"] / counts["events"],
            counts["found"] / (counts["found"] + counts["false"]),
            counts["shifts_found"] / counts["shifts"],
            quiet["false"] / quiet["years"],
        )
        overall.append((name, *(f"{figure:.2f}" for figure in figures)))
        by_group.append((name, *(f"{f1(tally(planted[group], flags[group])):.2f}" for group in groups)))
    print_table(("detector", "F1", "recall", "precision", "shifts found", "false alarms per clean year"), overall)
    print()
    print_table(("F1 by group", *GROUPS), by_group)
    print()
    print_table(("on simulated sites", "result"), drills.results())


if __name__ == "__main__":
    main()
