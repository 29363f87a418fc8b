"""offbeat beside the fastest other way that we know to do the same work."""

import numpy as np
import polars as pl
import scikit_posthocs
from scipy import stats
from statsmodels.tsa.seasonal import STL

import offbeat
from benchmarks import tables
from benchmarks.measure import command, duration, print_table, process, race

Z_AND_TUKEY = ["zscore", "tukey"]


def polars_queries(table, keys=("page",)):
    """The z and Tukey flags by windows and by a join, on both of Polars' engines."""
    clicks, keys = pl.col("clicks"), list(keys)
    q1, q3 = (clicks.quantile(share, "linear") for share in (0.25, 0.75))
    limits = {"mean": clicks.mean(), "sd": clicks.std(), "low": q1 - 1.5 * (q3 - q1), "high": q3 + 1.5 * (q3 - q1)}
    flags = {"zscore": (clicks - pl.col("mean")).abs() > 3 * pl.col("sd"), "tukey": ~clicks.is_between("low", "high")}
    lazy = table.lazy()
    windowed = lazy.with_columns(**{name: limit.over(keys) for name, limit in limits.items()})
    joined = lazy.join(lazy.group_by(keys).agg(**limits), keys, maintain_order="left")
    return [
        lambda query=query, engine=engine: query.select(**flags).collect(engine=engine)
        for query in (windowed, joined)
        for engine in ("in-memory", "streaming")
    ]


def same_flags(ours, theirs):
    return ours.select(Z_AND_TUKEY).equals(theirs.fill_null(False))


def beside(work, peer, ours, theirs, agree=None, scale=1.0):
    """One row of the table. `theirs` lists rival ways, of which the fastest counts; `scale` extends its time."""
    (mine, *others), (answer, *answers) = race(ours, *theirs)
    if agree and not all(agree(answer, other) for other in answers):
        raise AssertionError(f"The answers differ: {work}")
    best = min(others) * scale
    return work, duration(mine), peer, duration(best), f"{best / mine:,.1f}×"


def beside_polars(work, table, keys=("page",)):
    def ours():
        return offbeat.compare(table, value="clicks", by=keys, methods=Z_AND_TUKEY).points

    return beside(work, "best Polars query", ours, polars_queries(table, keys), same_flags)


def methods():
    many, million = tables.numbers(10_000_000), tables.numbers(1_000_000, outliers=500)

    def fences():
        q1, q3 = np.quantile(many, [0.25, 0.75])
        return (many < q1 - 1.5 * (q3 - q1)) | (many > q3 + 1.5 * (q3 - q1))

    def rosner():
        return scikit_posthocs.outliers_gesd(million, outliers=1000, hypo=True)

    z = [lambda: np.abs(stats.zscore(many, ddof=1)) > 3]
    yield beside(
        "`zscore`, 10 million values", "`scipy.stats.zscore`", lambda: offbeat.zscore(many).flagged, z, np.array_equal
    )
    yield beside(
        "`tukey`, 10 million values", "`numpy.quantile`", lambda: offbeat.tukey(many).flagged, [fences], np.array_equal
    )
    yield beside(
        "`esd`, 1 million values, up to 1,000 outliers",
        "scikit-posthocs",
        lambda: offbeat.esd(million, max_outliers=1000).flagged,
        [rosner],
        np.array_equal,
    )


def scanning():
    table, fitted = tables.pages(10_000), 100
    lines = table["clicks"].head(fitted * 365).to_numpy().reshape(fitted, 365).astype(float)
    yield beside(
        "`scan(by=)`, 10,000 × 365",
        f"robust STL, from {fitted} series",
        lambda: offbeat.scan(table, by="page").incidents,
        [lambda: [STL(line, period=7, robust=True).fit() for line in lines]],
        scale=10_000 / fitted,
    )


def files(folder):
    table = tables.pages(13_700, order="date")
    table.write_csv(clean := folder / "clean.csv")
    spelled = {
        "date": pl.col("date").dt.strftime("%d.%m.%Y"),
        "clicks": pl.col("clicks").cast(pl.String).str.replace(r"(\d)(\d{3})$", "$1.$2"),
    }
    (messy := folder / "messy.csv").write_text(
        "Report\n\n" + table.with_columns(**spelled).write_csv(separator=";"), "utf-8"
    )
    polars = [lambda: pl.read_csv(clean, try_parse_dates=True)]
    yield beside(
        "`read`, clean CSV, 5 million rows",
        "`polars.read_csv`",
        lambda: offbeat.read(clean),
        polars,
        pl.DataFrame.equals,
    )
    yield beside(
        "`read`, the same as German Excel saves it",
        "the same, clean file",
        lambda: offbeat.read(messy),
        polars,
        pl.DataFrame.equals,
    )
    table.sort("page", maintain_order=True).write_csv(clean)
    yield beside(
        "`read`, clean CSV in page order, which it sorts",
        "`polars.read_csv`",
        lambda: offbeat.read(clean),
        polars,
        lambda ours, theirs: ours.equals(theirs.sort("date", maintain_order=True)),
    )
    tables.nested(1400).write_json(nested := folder / "nested.json")
    yield beside(
        "`read`, 59 MB of nested JSON",
        "`polars.read_json`",
        lambda: offbeat.read(nested),
        [lambda: pl.read_json(nested)],
        lambda ours, theirs: ours["metrics.clicks"].sum() == theirs["metrics"].struct["clicks"].sum(),
    )
    imports = [lambda: process("-c", "import pandas, scipy.stats")]
    for verb in "scan", "compare":
        work = f"`offbeat {verb}`, small CSV, whole process"
        yield beside(
            work,
            "`import pandas, scipy.stats`",
            lambda verb=verb: command(verb, "examples/search_console.csv"),
            imports,
        )


def main(folder):
    def rows():
        for order in "key", "date":
            yield beside_polars(
                f"`compare(by=)`, z and Tukey, 30,000 × 365, {order} order", tables.pages(30_000, order=order)
            )
        yield from methods()
        yield from scanning()
        yield from files(folder)

    print_table(["work", "offbeat", "beside", "its time", "speed-up"], rows())
