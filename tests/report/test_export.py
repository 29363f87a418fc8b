import csv
import io
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from offbeat.report import export


def csv_rows(frame):
    export.write_csv(frame, stream := io.BytesIO())
    return list(csv.reader(io.StringIO(stream.getvalue().decode("utf-8"), newline="")))


def parsed_json(frame):
    export.write_json({"points": frame}, ["A «note»."], stream := io.BytesIO())
    return json.loads(stream.getvalue(), parse_constant=pytest.fail)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r=1", '=A("a,b")'])
def test_formulas_become_text(text, dtype):
    assert csv_rows(pl.DataFrame({text: pl.Series([text], dtype=dtype)})) == [["'" + text]] * 2


def test_numbers_and_other_text_stay():
    frame = pl.DataFrame({"^.*$": [-5], "b": [-0.25], "c": ["-3.5"], "d": ["a=b"], "e": [None], "f": [True]})
    assert csv_rows(frame) == [frame.columns, ["-5", "-0.25", "-3.5", "a=b", "", "true"]]


def test_times_are_iso_in_both_formats():
    frame = pl.DataFrame({"day": [date(2024, 3, 1)], "naive": [datetime(2024, 3, 1, 13)], "span": [timedelta(1)]})
    frame = frame.with_columns(zoned=pl.col("naive").dt.replace_time_zone("Europe/Berlin"))
    times = ["2024-03-01", "2024-03-01T13:00:00", "P1D", "2024-03-01T13:00:00+01:00"]
    assert csv_rows(frame)[1] == list(parsed_json(frame)["points"][0].values()) == times


def test_json_is_valid_whatever_the_numbers():
    frame = pl.DataFrame({"": [float("nan"), float("-inf")], "price": [Decimal("1.5"), None]})
    records = [{"": None, "price": 1.5}, {"": None, "price": None}]
    assert parsed_json(frame) == {"points": records, "notes": ["A «note»."]}


@pytest.mark.parametrize("rows", [0, 3, 7])
def test_every_row_is_written_once(monkeypatch, rows):
    monkeypatch.setattr(export, "ROWS_AT_ONCE", 3)
    frame = pl.select(n=pl.int_range(rows))
    assert csv_rows(frame) == [["n"], *[[str(n)] for n in range(rows)]]
    assert parsed_json(frame)["points"] == frame.to_dicts()
