"""Every method and verb through every interface, at three sizes: time should grow in step with the input."""

import warnings
from functools import partial

import polars as pl

import offbeat
from benchmarks import tables
from benchmarks.measure import command, duration, print_table, seconds
from offbeat.methods import METHODS

VERBS = {
    "compare": (lambda data: offbeat.compare(data, by="page").outliers, ["--by", "page"]),
    "scan": (lambda data: offbeat.scan(data, by="page").incidents, ["--by", "page"]),
    "check": (lambda data: offbeat.check(data, by="page").incidents, ["--by", "page"]),
    "clean": (lambda data: offbeat.scan(data, by="page").clean(), ["--by", "page"]),
    "explain": (
        lambda data: offbeat.explain(data, "2024-01-28", segments="page").causes,
        ["--segments", "page", "--start", "2024-01-28"],
    ),
    "read": (offbeat.read, []),
}


def cell(runs):
    return " / ".join(duration(seconds(run)) for run in runs)


def methods():
    arrays = [tables.numbers(count) for count in (28, 100_000, 1_000_000)]
    for name in METHODS:
        sized = arrays[:1] if name == "dixon" else arrays
        forms = sized, [pl.Series(array).to_pandas() for array in sized], list(map(pl.Series, sized))
        yield f"`{name}`", *(cell(partial(getattr(offbeat, name), values) for values in form) for form in forms)


def verbs(folder):
    frames = [tables.pages(1, 28), tables.pages(1_000, order="date"), tables.pages(10_000, order="date")]
    in_pandas, paths = [frame.to_pandas() for frame in frames], [folder / f"{i}.csv" for i in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        frame.write_csv(path)
    for verb, (run, flags) in VERBS.items():
        commands = (partial(command, verb, path, *flags, "--format", "csv") for path in paths)
        yield f"`{verb}`", *(cell(partial(run, data) for data in form) for form in (frames, in_pandas)), cell(commands)


def main(folder):
    warnings.simplefilter("ignore", offbeat.DataWarning)
    print_table(["28 / 100,000 / 1 million values", "NumPy", "pandas", "Polars"], methods())
    print()
    print_table(["28 / 365,000 / 3.65 million rows", "Polars", "pandas", "command, CSV to CSV"], verbs(folder))
