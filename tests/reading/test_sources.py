"""Containers, folders, streams and the choice among tables."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from offbeat import InputError, read
from offbeat.reading import read_file

EXPORTS = Path(__file__).parents[1] / "data" / "exports"
FRAME = pl.DataFrame(
    {"date": [date(2024, 2, day) for day in (5, 6, 7, 8)], "page": ["/a", "/é", "/a", "/b"], "n": [1, 2, None, 4]}
).with_columns(rate=pl.Series([0.1234567890123, 2.5, 1e-12, 4.0]))
CSV = FRAME.write_csv().encode()
RECORDS = json.loads(FRAME.write_json())


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return stream.getvalue()


def workbook(cells):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, (value, form) in cells.items():
            sheet.write(place, value, book.add_format({"num_format": form}))
    return io.BytesIO(stream.getvalue())


CONTAINERS = {
    "cp1252": lambda: CSV.decode().encode("cp1252"),
    "bzip2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "gzip in zip": lambda: zipped(readme_txt=b"\0\1\2", data_csv_gz=gzip.compress(CSV)),
    "parquet": lambda: written(FRAME.reverse().write_parquet),
    "xlsx": lambda: written(FRAME.write_excel),
    "records": lambda: json.dumps(RECORDS, indent=1).encode(),
    "json lines": lambda: FRAME.write_ndjson().encode(),
    "nested": lambda: json.dumps({"meta": {"rows": 4}, "result": {"rows": RECORDS}}).encode(),
    "columns": lambda: json.dumps(FRAME.to_dict(as_series=False), default=str).encode(),
    "rows": lambda: json.dumps([FRAME.columns, *FRAME.rows()], default=str).encode(),
    "split": lambda: FRAME.to_pandas().to_json(orient="split", date_format="iso", double_precision=15).encode(),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(container):
    assert_frame_equal(read(io.BytesIO(CONTAINERS[container]())), FRAME, rel_tol=1e-14, abs_tol=0)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("[1, 2.5, null, NaN]", [(1,), (2.5,), (None,), (None,)]),
        ('{"rows": [{"keys": ["2024-02-05"], "m": {"clicks": 3}}]}', [(date(2024, 2, 5), 3)]),
        ('{"2024-02-06": 4, "2024-02-05": 3}', [(date(2024, 2, 5), 3), (date(2024, 2, 6), 4)]),
        ('{"2024-02-05": {"visits": 3}, "2024-02-06": {"visits": 4}}', [(date(2024, 2, 5), 3), (date(2024, 2, 6), 4)]),
        ('{"2024-02-05": {"visits": 3}, "2024-02-06": []}', [(date(2024, 2, 5), 3), (date(2024, 2, 6), None)]),
        ('{"a": {"0": 3, "1": 4}, "b": {"0": 5, "1": 6}}', [(0, 3, 5), (1, 4, 6)]),
    ],
)
def test_other_shapes_of_json(text, rows):
    assert read(io.StringIO(text)).rows() == rows


def test_cut_off_containers_are_refused():
    for name in ("xz", "gzip in zip", "parquet", "xlsx", "records", "json lines"):
        with pytest.raises(InputError, match="cut off"):
            read(io.BytesIO(CONTAINERS[name]()[:-25]))


def test_workbook_cells_keep_their_meaning_and_line():
    cells = {"B3": ("When", ""), "C3": ("Stay", ""), "D3": ("Visits", "")}
    for row, visits in ((4, 1), (5, 2), (6, "oops")):
        cells |= {f"B{row}": (datetime(2024, 2, row, 9), "d/m/yy h:mm"), f"C{row}": (time(0, 1, 5), "hh:mm:ss")}
        cells[f"D{row}"] = (visits, "")
    assert read(workbook(cells), value="Stay").row(0)[:2] == (datetime(2024, 2, 4, 9), 65)
    with pytest.raises(InputError, match="line 6 of 'Sheet1' has 'oops'"):
        read(workbook(cells))


def test_parquet_types_are_kept(tmp_path):
    frame = FRAME.with_columns(pl.col("page").cast(pl.Categorical), cost=Decimal("1.50"), paid=True)
    frame = frame.rename({"date": "^.*$", "n": "*"})
    frame.reverse().write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").equals(frame)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV)), encoding="ascii"))
    reading = read_file("-")
    assert reading.name == "standard input"
    assert_frame_equal(reading.table, FRAME)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_folder_or_pattern_is_one_table(tmp_path, kind):
    folder = tmp_path / "logs [2024]"
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for name, part in (("a", FRAME[3:]), ("b", FRAME[2:3]), ("c", FRAME[:2]), ("d", FRAME[:0])):
        getattr(part, f"write_{kind}")(folder / f"{name}.{kind}")
    assert_frame_equal(read(folder), FRAME)
    assert_frame_equal(read(folder / f"*.{kind}"), FRAME)
    assert_frame_equal(read(tmp_path / "**" / f"[ab].{kind}"), FRAME[2:])


@pytest.mark.parametrize("key", ["date", "page"])
def test_hive_folders_give_columns(tmp_path, key):
    for (label,), part in FRAME.partition_by(key, as_dict=True, include_key=False).items():
        folder = tmp_path / f"{key}={str(label).replace('/', '%2F')}"
        folder.mkdir()
        part.write_parquet(folder / "0.parquet")
    assert_frame_equal(read(tmp_path), FRAME, check_column_order=False)


def test_files_of_a_folder_are_typed_alike(tmp_path):
    (tmp_path / "a.csv").write_text("date,shop,n\n1/2/2024,10,1", encoding="utf-8")
    (tmp_path / "b.csv").write_text("date,shop,n,m\n13/2/2024,x,2.5,3", encoding="utf-8")
    assert read(tmp_path).rows() == [(date(2024, 2, 1), "10", 1, None), (date(2024, 2, 13), "x", 2.5, 3)]


@pytest.mark.parametrize("name", ["gsc_performance.zip", "youtube_studio_pt.zip", "plausible_export.zip"])
def test_an_unzipped_export_reads_like_the_zip(tmp_path, name):
    with zipfile.ZipFile(EXPORTS / name) as archive:
        archive.extractall(tmp_path)
    assert_frame_equal(read(tmp_path), read(EXPORTS / name))


def test_a_name_that_looks_like_a_pattern_is_a_file(tmp_path):
    FRAME.write_parquet(tmp_path / "a[1].parquet")
    FRAME[:1].write_parquet(tmp_path / "a1.parquet")
    assert_frame_equal(read(tmp_path / "a[1].parquet"), FRAME)


def test_what_is_not_there_is_named(tmp_path):
    for source, message in (
        (tmp_path / "no.csv", "no file"),
        (tmp_path, "no CSV"),
        ("https://example.invalid/a.csv", "never uses the network"),
    ):
        with pytest.raises(InputError, match=message):
            read(source)


def test_value_and_table_pick_among_tables():
    assert read(EXPORTS / "ga4_snapshot.csv", value="New users").columns == ["Nth day", "New users"]
    assert read(EXPORTS / "gsc_performance.zip", table="queries").columns[0] == "Top queries"
    assert read(EXPORTS / "meta_reach.csv", table="Instagram")["Primary"][0] == 876
    assert read(EXPORTS / "linkedin_content.xlsx", table="FOLLOWERS").columns == ["Date", "New followers"]
    assert read_file(EXPORTS / "youtube_studio_pt.zip", labels=["Origem do tráfego"]).table.height == 180
    [note] = read_file(EXPORTS / "meta_reach.csv").notes
    assert note == "Took the table 'Facebook reach'. Pick another with `table=`: 'Instagram reach'."
    with pytest.raises(InputError, match=r"no column 'Sales'.*'Users', 'New users'"):
        read(EXPORTS / "ga4_snapshot.csv", value="Sales")
    with pytest.raises(InputError, match=r"no table 'Ads'.*'Chart\.csv'"):
        read(EXPORTS / "gsc_performance.zip", table="Ads")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_only_large_files_are_compacted(tmp_path, kind):
    large = pl.concat([FRAME.drop("n")] * 60_000, rechunk=True).sort("date")
    for frame, dtype in ((FRAME, pl.String), (large, pl.Categorical)):
        getattr(frame, f"write_{kind}")(tmp_path / "data")
        table = read_file(tmp_path / "data", compact=True).table
        assert table["page"].dtype == dtype
        assert_frame_equal(table.cast({"page": pl.String}), frame)


def test_a_large_file_that_changes_further_down(tmp_path):
    start = "date,page,n\n" + "2024-02-05,/a,1\n" * 40_000
    path = tmp_path / "large.csv"
    path.write_text(start + '2024-02-06,5" pot,"1,200.5"\nTotal,,41200.5\n', encoding="utf-8")
    assert read(path).row(-1) == (date(2024, 2, 6), '5" pot', 1200.5)
    path.write_text(start + '2024-02-06,"a\nb",2\n2024-02-07,/a,oops\n', encoding="utf-8")
    with pytest.raises(InputError, match="line 40004 has 'oops'"):
        read(path)


CAPPED = """
import resource, sys
from offbeat import InputError, read
read(sys.argv[1])
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 500_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[2:]:
    try:
        read(path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_what_unpacks_past_the_limit_is_refused_in_little_memory(tmp_path):
    rows = b"1,2\n" * 2_500_000
    bombs = {"a.gz": gzip.compress(rows) * 101, "far.xlsx": workbook({"A1": (1, ""), "XFD1048576": (2, "")}).read()}
    for name, first in (("a.zip", "a.csv"), ("a.xlsx", "[Content_Types].xml")):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(first, rows)
            archive.filelist *= 101
    for name, content in bombs.items():
        (tmp_path / name).write_bytes(content)
    paths = [EXPORTS / "linkedin_content.xlsx", *(tmp_path / name for name in ("a.gz", "a.zip", "a.xlsx", "far.xlsx"))]
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, timeout=120, check=True
    )
    assert done.stdout.count("more than 1 GB") == 3
    assert "1,048,576 rows and 16,384 columns" in done.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 900 + "]" * 900, "too deep"),
        (json.dumps([{f"key{count}": 1} for count in range(5000)]), "no keys in common"),
        ("a" + "," * 50_000 + "\n1" * 5000, "too many"),
    ],
    ids=["deep", "sparse", "wide"],
)
def test_shapes_that_would_exhaust_memory_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(io.StringIO(text))


def test_a_folders_columns_are_typed_from_all_its_files(tmp_path):
    (tmp_path / "a.csv").write_text(
        "t,n\n2024-01-01T10:00+01:00,1\n2024-01-01T11:00+01:00,2\nTotal,3", encoding="utf-8"
    )
    (tmp_path / "b.csv").write_text("t,n\n2024-07-01T10:00+02:00,--", encoding="utf-8")
    assert [(time.isoformat(), n) for time, n in read(tmp_path).rows()[1:]] == [
        ("2024-01-01T11:00:00+01:00", 2),
        ("2024-07-01T10:00:00+02:00", None),
    ]
    (tmp_path / "b.csv").write_text("t,n\n2024-07-01T10:00+02:00,oops", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 2 of 'b\.csv' has 'oops'"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["^a$", "^.*$", "*", "^($"])
@pytest.mark.parametrize("column", FRAME.columns)
def test_columns_named_like_patterns(column, name):
    frame = pl.DataFrame({name if each.name == column else each.name: each for each in FRAME})
    text = pl.DataFrame({each.name: each.cast(pl.String) for each in frame})
    files = (frame.write_csv().encode(), frame.write_json().encode(), written(frame.write_parquet))
    for source in (text, *map(io.BytesIO, files)):
        table = read(source, value=frame.columns[2])
        assert (table.columns, table.rows()) == (frame.columns, frame.rows())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("form", ["€{}.00", "{},00\xa0€", "{},5 €"])
@pytest.mark.parametrize("length", [7, 31, 90])
def test_text_that_is_no_prose_is_decoded_all_the_same(length, form, encoding):
    costs = range(800, 800 + length)
    text = "Käufe;Cost\n" + "".join(f"{cost % 7};{form.format(cost)}\n" for cost in costs)
    table = read(io.BytesIO(text.encode(encoding)))
    assert table.columns == ["Käufe", "Cost"]
    assert table["Cost"].cast(pl.Int64).to_list() == list(costs)
