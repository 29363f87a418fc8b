"""A scan in passes gives the answer of a single pass, or leaves the file to one."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.cli import main
from offbeat.reading import splitting
from offbeat.verbs import passes
from offbeat.verbs.options import Options

PAGES, DAYS, FIRST = 60, 300, date(2024, 1, 1)
DAY, PAGE = (pl.col("date") - FIRST).dt.total_days(), pl.col("page").str.strip_prefix("/p").cast(int)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(splitting, "PART_CELLS", 12_000)


def site():
    """Every tenth page declines slowly, and there are some spikes."""
    rng, (day, page) = np.random.default_rng(0), np.indices((DAYS, PAGES)).reshape(2, -1)
    shown = rng.poisson(
        (3000 + 20 * page) * np.where(page % 10, 1, 0.997**day) * (1 + 3 * (rng.random(len(day)) < 0.003))
    )
    dates = [FIRST + timedelta(int(n)) for n in day]
    return pl.DataFrame(
        {"date": dates, "page": [f"/p{n}" for n in page], "impressions": shown, "clicks": rng.binomial(shown, 0.1)}
    )


def saved(table, folder):
    table.write_parquet(path := folder / "site.parquet")
    return str(path)


SHAPES = {
    "date order": lambda table: table,
    "shuffled": lambda table: table.sample(fraction=1, shuffle=True, seed=1),
    "late starts and early ends": lambda table: table.filter(
        DAY.is_between((PAGE % 7 == 0) * PAGE, DAYS - (PAGE == 3) * 20)
    ),
    "empty cells and keys": lambda table: table.with_columns(
        pl.when((DAY % 70 != 50) | (PAGE % 3 > 0)).then("clicks"), pl.when(PAGE > 0).then("page")
    ),
    "other types and names": lambda table: table.with_columns(
        pl.col("page").cast(pl.Enum(table["page"].unique())), **{"^.*$": pl.lit("a"), "more": pl.struct(b=pl.lit("b"))}
    ),
    "dates as text": lambda table: table.with_columns(pl.col("date").cast(pl.String)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options",
    [{}, {"holidays": "US", "direction": "up", "as_of": "2024-10-01", "value": "clicks"}],
)
def test_passes_give_the_answer_of_one(tmp_path, shape, options):
    path = saved(SHAPES[shape](site()), tmp_path)
    parted, whole = passes.scan_in_passes(path, Options(by="Page", **options)), offbeat.scan(path, by="Page", **options)
    assert whole.incidents.height
    assert all(parted.tables()[name].equals(table) for name, table in whole.tables().items())
    assert sorted(parted.notes) == sorted(whole.notes)
    assert repr(parted) == repr(whole)
    assert parted.points.drop("row").equals(whole.points.drop("row"))


def test_the_command_prints_the_same(tmp_path, monkeypatch, capsys):
    path, said = saved(site().with_columns(market=PAGE % 2, page=PAGE // 2), tmp_path), []
    for cells in 12_000, 10**9:
        monkeypatch.setattr(splitting, "PART_CELLS", cells)
        assert main(["scan", path, "--by", "page", "--by", "market"]) == 0
        said.append(capsys.readouterr())
    assert said[0] == said[1]


DOUBTFUL = {
    "top rows": lambda table: table.filter(pl.col("clicks").rank("ordinal", descending=True).over("date") <= 30),
    "one series runs on": lambda table: table.filter((DAY < DAYS - 5) | (PAGE == 3)),
    "rows with no date": lambda table: table.with_columns(pl.when(DAY != 9).then("date")),
    "a row twice": lambda table: pl.concat([table, table.tail(1)]),
    "fewer series than parts": lambda table: table.with_columns(date=pl.int_range(pl.len()), page=pl.lit("/")),
    "no time": lambda table: table.with_columns(date=pl.lit("x")),
}


@pytest.mark.parametrize("doubt", DOUBTFUL)
def test_series_that_bear_on_each_other_are_left_to_one_pass(tmp_path, doubt):
    path = saved(DOUBTFUL[doubt](site()), tmp_path)
    assert splitting.Parts.of(path, ["page"])
    assert passes.scan_in_passes(path, Options(by="page")) is None


def test_other_sources_and_unknown_keys_are_left_to_one_pass(tmp_path):
    site().write_csv(text := tmp_path / "site.csv")
    (broken := tmp_path / "broken.parquet").write_bytes(b"PAR1 and nothing more")
    for source, by in (text, "page"), (broken, "page"), (tmp_path, "page"), (saved(site(), tmp_path), "url"):
        assert passes.scan_in_passes(str(source), Options(by=by)) is None
