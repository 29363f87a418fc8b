"""Which files are one table, and which are judged apart."""

import io
import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from offbeat import InputError
from offbeat.reading import is_source, read_file, read_files

FIRST = date(2025, 1, 6)
CLIENTS = "alder birch cedar elm fir hazel larch maple oak pine rowan yew".split()  # noqa: SIM905


def site(seed, level=2000, count=180, name="Clicks"):
    values = np.random.default_rng(seed).poisson(level * np.resize([1, 1, 1, 1, 1, 0.7, 0.7], count))
    return pl.DataFrame({"Date": [FIRST + timedelta(day) for day in range(count)], name: values})


def pages(seed):
    return pl.concat(site(100 * seed + n, 300 / (n + 1)).with_columns(Page=pl.lit(f"/{n}")) for n in range(6)).sort(
        "Date", "Page"
    )


def early(table, shares):
    """A download made before its last days were final."""
    last = table["Date"].max()
    factor = pl.col("Date").replace_strict({last - timedelta(n): s for n, s in enumerate(shares[::-1])}, default=1.0)
    return table.with_columns((pl.col("Clicks") * factor).cast(pl.Int64))


@pytest.fixture
def folder(tmp_path):
    def write(tables):
        for name, table in tables.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            table.write_csv(tmp_path / name)
        return tmp_path

    return write


def one(source, **options):
    [reading] = read_files(source, **options)
    return reading.table


def heights(source, **options):
    return {reading.name: reading.table.height for reading in read_files(source, **options)}


@pytest.mark.parametrize("level", [3, 2000])
@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("new.csv", "before.csv"), ("export (1).csv", "export.csv")])
@pytest.mark.parametrize(
    ("overlap", "shares"), [(0, [1]), (30, [1]), (30, [0.6]), (30, [0.95, 0.9, 0.3]), (100, [0.9, 0.1])]
)
def test_successive_downloads(folder, level, names, overlap, shares):
    table = site(1, level)
    source = folder({names[0]: early(table[:100], shares), names[1]: table[100 - overlap :]})
    assert_frame_equal(one(source), table)


@pytest.mark.parametrize(("overlap", "shares"), [(1, [0.2]), (2, [0.6]), (3, [0.97, 0.9, 0.5]), (30, [0.97] * 20)])
def test_short_overlaps_and_long_restatements(folder, overlap, shares):
    table = site(1)
    assert_frame_equal(one(folder({"a.csv": early(table[:100], shares), "b.csv": table[100 - overlap :]})), table)


def test_a_rolling_week_downloaded_every_morning(folder):
    table = site(1, count=40)
    files = {f"gsc_{FIRST + timedelta(n)}.csv": early(table[n : n + 7], [0.98, 0.9, 0.5]) for n in range(34)}
    assert_frame_equal(one(folder(files)), early(table, [0.98, 0.9, 0.5]))


def test_copies_and_a_second_download_on_the_same_day(folder):
    table = pages(1)
    [reading] = read_files(folder({"a.csv": early(table, [0.5]), "a (1).csv": table, "backup.csv": table.reverse()}))
    assert_frame_equal(reading.table.sort("Date", "Page"), table)
    assert "Read 3 files as one table" in reading.notes[0] and "2,160 rows" in reading.notes[0]


def test_a_later_download_that_starts_in_the_middle_of_a_period(folder):
    months = pl.DataFrame({"Date": [date(2024, month, 1) for month in range(1, 13)], "Clicks": range(9000, 9012)})
    later = months[4:].with_columns(Clicks=pl.when(pl.col("Date").dt.month() == 5).then(3000).otherwise("Clicks"))
    assert_frame_equal(one(folder({"a.csv": early(months[:9], [0.5]), "b.csv": later})), months)


def test_the_day_of_the_export_and_row_numbers_do_not_keep_downloads_apart(folder):
    table = site(1)
    parts = {"a.csv": table[:100], "b.csv": table[70:]}
    files = {name: part.with_row_index().with_columns(Exported=part["Date"].max()) for name, part in parts.items()}
    assert_frame_equal(one(folder(files)).select("Date", "Clicks"), table)


@pytest.mark.parametrize("name", ["{}.csv", "part-0000{}.csv", "site{}/data.csv"])
@pytest.mark.parametrize("split", ["Page", "month", "chance"])
def test_parts_of_one_table(folder, name, split):
    table = pages(1)
    keys = {"month": table["Date"].dt.month(), "chance": pl.Series(np.random.default_rng(1).integers(0, 4, 1080))}
    key = keys.get(split, table["Page"])
    files = {name.format("abcdefg"[n]): table.filter(key == value) for n, value in enumerate(key.unique())}
    assert_frame_equal(one(folder(files)).sort("Date", "Page"), table)


@pytest.mark.parametrize("name", ["part-0000{}.csv", "events_00000000000{}.csv", "day=1/{}.csv", "events_{}.csv"])
def test_parts_whose_rows_repeat(folder, name):
    rng = np.random.default_rng(1)
    files = {name.format(n): pages(1).drop("Clicks")[rng.integers(0, 30, 200)] for n in range(3)}
    assert one(folder(files)).height == 600


def test_overlapping_downloads_of_events(folder):
    times = [datetime(2025, 1, 6) + timedelta(seconds=int(s)) for s in np.random.default_rng(1).integers(0, 900, 600)]
    table = pl.DataFrame({"time": sorted(times), "amount": 5})
    assert_frame_equal(one(folder({"a.csv": table[:400], "b.csv": table[251:]})), table, check_dtypes=False)


def test_downloads_whose_keys_repeat_and_that_share_one_day(folder):
    table = pl.concat([pages(1), pages(2)]).sort("Date", maintain_order=True)
    assert_frame_equal(one(folder({"a.csv": table[: 12 * 90], "b.csv": table[12 * 89 :]})), table)


def test_daily_files(folder):
    table = pages(1)[:120]
    days = table.partition_by("Date", as_dict=True)
    source = folder({f"with/{day}.csv": part for (day,), part in days.items()})
    folder({f"without/pages_{day:%Y%m%d}.csv": part.drop("Date") for (day,), part in days.items()})
    folder({f"with/{FIRST} (1).csv": early(days[FIRST,], [0.4])})
    assert_frame_equal(one(source / "with"), table)
    assert_frame_equal(one(source / "without"), table.rename({"Date": "date"}))


@pytest.mark.parametrize("level", [0.3, 3, 2000, 10**6])
@pytest.mark.parametrize("name", ["{name}.csv", "export ({n}).csv", "client{n}_2025-07-04.csv", "{name}/Dates.csv"])
def test_twelve_clients_of_one_size(folder, level, name):
    tables = {name.format(name=client, n=n): site(n, level) for n, client in enumerate(CLIENTS)}
    readings = read_files(folder(tables))
    assert len({reading.name for reading in readings}) == 12
    assert sorted(r.table["Clicks"].to_list() for r in readings) == sorted(
        t["Clicks"].to_list() for t in tables.values()
    )


@pytest.mark.parametrize("overlap", [4, 7, 30, 90])
@pytest.mark.parametrize("make", [site, pages])
def test_clients_whose_dates_partly_overlap(folder, overlap, make):
    cut = FIRST + timedelta(90)
    alder, birch = make(1).filter(pl.col("Date") < cut), make(2).filter(pl.col("Date") >= cut - timedelta(overlap))
    assert heights(folder({"alder.csv": alder, "birch.csv": birch})) == {"alder": alder.height, "birch": birch.height}


def test_clients_of_different_sizes_that_share_one_day(folder):
    assert heights(folder({"a.csv": site(1, 500)[:90], "b.csv": site(2, 9000)[89:]})) == {"a": 90, "b": 91}


def test_a_client_that_starts_when_the_others_end_continues_neither(folder):
    files = {"alder.csv": site(1)[:90], "birch.csv": site(2)[:90], "cedar.csv": site(3)[90:]}
    assert heights(folder(files)) == {"alder": 90, "birch": 90, "cedar": 90}


def test_a_client_that_differs_only_on_the_last_day(folder):
    assert len(read_files(folder({"alder.csv": site(1), "birch.csv": early(site(1), [0.1])}))) == 2


@pytest.mark.parametrize("name", ["{0}_2025-0{1}.csv", "{0}/2025-0{1}.csv", "2025-0{1}/{0}.csv"])
def test_each_clients_months_are_put_together(folder, name):
    files = {name.format(c, m + 1): site(n)[30 * m : 30 * m + 30] for n, c in enumerate(CLIENTS[:3]) for m in range(6)}
    readings = read_files(folder(files))
    assert [reading.name for reading in readings] == CLIENTS[:3]
    assert all(reading.table.equals(site(n)) for n, reading in enumerate(readings))


def search_console(table):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("Queries.csv", "Top queries,Clicks\ntea,5\npot,3\n")
        archive.writestr("Chart.csv", table.write_csv())
        archive.writestr("Filters.csv", "Filter,Value\nSearch type,Web\n")
    return stream.getvalue()


def test_zips_of_search_console(tmp_path):
    for n, client in enumerate(CLIENTS):
        (tmp_path / f"{client}.zip").write_bytes(search_console(site(n)[:100]))
    (tmp_path / "oak (1).zip").write_bytes(search_console(site(8)[60:]))
    assert heights(tmp_path) == dict.fromkeys(CLIENTS, 100) | {"oak": 180}
    for client in CLIENTS[:2]:
        zipfile.ZipFile(tmp_path / f"{client}.zip").extractall(tmp_path / "unzipped" / client)
    assert heights(tmp_path / "unzipped") == {"alder": 100, "birch": 100}


def test_a_zip_of_clients_is_like_their_folder():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for n, client in enumerate(CLIENTS[:3]):
            archive.writestr(f"monday/{client}.csv", site(n).write_csv())
    assert heights(io.BytesIO(stream.getvalue())) == dict.fromkeys(CLIENTS[:3], 180)


def test_other_columns_and_lists_of_sources(folder):
    cedar = site(3, name="Sessions").rename({"Date": "Day"})
    source = folder({"a/alder.csv": site(1), "a/birch.csv": site(2), "b/cedar.csv": cedar})
    lists = ([source / "a", str(source / "b" / "*.csv")], [*source.rglob("*.csv"), source / "a"])
    for given in (source, *lists):
        assert heights(given) == {"a/alder": 180, "a/birch": 180, "b/cedar": 180}
    reading = read_file(source)
    assert (reading.table.columns, reading.time) == (["source", "Date", "Clicks", "Sessions"], "Date")
    assert reading.table["Sessions"].drop_nulls().equals(cedar["Sessions"])
    assert (reading.table.row(4)[0], reading.where(4)) == ("a/birch", "line 3 of 'a/birch.csv'")


def test_lists_with_no_dates(folder):
    top = pl.DataFrame({"Page": ["/a", "/b", "/c"], "Clicks": [900, 500, 100]})
    source = folder({"x/alder.csv": top, "x/birch.csv": top.with_columns(pl.col("Clicks") + 1)})
    folder({"y/1.csv": top[:2], "y/2.csv": top[2:], "y/3.csv": top[2:]})
    assert heights(source / "x") == {"alder": 3, "birch": 3}
    assert_frame_equal(one(source / "y"), top)


def test_no_file_is_skipped_in_silence(folder):
    source = folder({"alder.csv": site(1), "empty.csv": site(1)[:0], "cedar.csv": site(3, name="Sessions")})
    others = {"report.pdf": b"%PDF", "readme.txt": b"Our exports\nVersion 2\n", "notes.csv": b"to do\ncall\n"}
    for name, content in others.items():
        (source / name).write_bytes(content)
    for given in (source, sorted(source.iterdir())):
        assert list(heights(given)) == ["alder", "cedar"]
        [reading] = read_files(given, value=["Clicks"])
        assert all(name in " ".join(reading.notes) for name in ("empty.csv", "cedar.csv", *others))


@pytest.mark.parametrize("name", ["broken.csv", "broken.txt"])
@pytest.mark.parametrize("ending", ['2025-07-09,"4', "2025-07-09,oops\n"])
def test_a_file_that_cannot_be_read_is_an_error(folder, name, ending):
    source = folder({"alder.csv": site(1)})
    (source / name).write_text(site(2).write_csv() + ending)
    with pytest.raises(InputError, match=name):
        read_files(source)
    with pytest.raises(InputError, match=r"no file.*lost\.csv"):
        read_files([source / "alder.csv", source / "lost.csv"])


def test_units_ends_and_ranges_survive_merging(tmp_path):
    (tmp_path / "a.csv").write_text("# 20250113-20250115\nWeek,Cost\n2025-01-13 - 2025-01-15,£3\n", encoding="utf-8")
    (tmp_path / "b.csv").write_text("# 20250106-20250112\nWeek,Cost\n2025-01-06 - 2025-01-12,£7\n", encoding="utf-8")
    reading = read_file(tmp_path)
    assert (reading.units, reading.covers) == ({"Cost": "£"}, (FIRST, date(2025, 1, 15)))
    assert reading.ends.to_list() == [date(2025, 1, 12), date(2025, 1, 15)]


def test_what_is_a_source(tmp_path):
    for source in ("a.csv", tmp_path, io.StringIO(), [tmp_path], ("a.csv", "b"), [str(tmp_path)], ["logs/*"]):
        assert is_source(source)
    for data in ([], [1, 2], ["1.5", "."], ["n/a", "--"], {"a": [1]}, np.ones(3), site(1), site(1).to_pandas()):
        assert not is_source(data)
    assert not is_source(site(1, name="cursor").to_pandas())
    with pytest.raises(InputError, match="DataFrame is not a file or a database"):
        read_files(site(1), sql="select 1")
