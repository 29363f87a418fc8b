"""Any supported spelling reads back equal, and any bytes give a table or an InputError."""

import csv
import gzip
import io
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from offbeat import InputError, read

EXPORTS = [path.read_bytes() for path in sorted((Path(__file__).parents[1] / "data" / "exports").iterdir())]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
DAYS = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%a, %b %d, %Y",
    "%d %B %Y",
    "%Y-%m-%dT00:00:00+02:00",
]


@SEEDED
@given(
    start=st.dates(date(2000, 1, 1), date(2030, 1, 1)),
    rows=st.lists(st.tuples(st.integers(0, 10**7), st.none() | st.integers(-(10**8), 10**8)), min_size=14, max_size=30),
    day=st.sampled_from(DAYS),
    marks=st.sampled_from([("", "."), (",", "."), (".", ","), ("\xa0", ","), ("'", "."), ("", ",")]),
    unit=st.sampled_from(["{}", "{}%", "£{}", "{} €"]),
    missing=st.sampled_from(["", "--", "n/a"]),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Käufe im Monat"], []], [["# Start"], ["Site", "example.com"]]]),
    total=st.sampled_from([None, "", "Total"]),
    pack=st.sampled_from([bytes, gzip.compress]),
    random=st.randoms(use_true_random=False),
)
def test_round_trip(start, rows, day, marks, unit, missing, separator, encoding, quoting, title, total, pack, random):
    def spell(number, form):
        return format(number, form).translate({ord(","): marks[0], ord("."): marks[1]})

    rows = [
        (start + timedelta(n), "Café, 5", count, cents and cents / 100)
        for n, (count, cents) in enumerate([*rows, (1, 150)])
    ]
    lines = [
        [when.strftime(day), label, spell(count, ",d"), missing if cost is None else unit.format(spell(cost, ",.2f"))]
        for when, label, count, cost in rows
    ]
    random.shuffle(lines)
    if total is not None:
        lines.insert(random.choice([0, len(lines)]), [total, "", spell(sum(row[2] for row in rows), ",d"), ""])
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, quoting=quoting).writerows(
        [*title, ["Day", "Ad", "Orders", "Cost"], *lines]
    )
    assert read(io.BytesIO(pack(stream.getvalue().encode(encoding)))).rows() == rows


PIECES = [
    *'\n\n\n,,,;\t"#-.:%{}[] 0',
    "2024-02-05",
    "1/2/24",
    "1,234",
    "Total",
    "Date",
    "year",
    "Nth day",
    "9" * 30,
    "é",
]


@st.composite
def damaged_exports(draw):
    data = draw(st.sampled_from(EXPORTS))
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, 300)) :]


@settings(SEEDED, max_examples=400)
@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode()) | damaged_exports())
def test_any_bytes_give_a_table_or_an_input_error(data):
    with suppress(InputError):
        table = read(io.BytesIO(data))
        assert isinstance(table, pl.DataFrame)
        assert table.height > 0
