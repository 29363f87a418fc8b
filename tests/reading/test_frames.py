"""Typing a frame that is already in memory."""

from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from offbeat import InputError, read
from offbeat.reading import metric_columns, type_frame


def test_rows_keep_their_places_and_the_input_is_not_changed():
    frame = pl.DataFrame({"*": ["14/02/2024", "13/02/2024", "Total"], "^.*$": ["1,200", "--", "1,200"]})
    before = frame.rows()
    reading = type_frame(frame)
    assert reading.table.rows() == [(date(2024, 2, 14), 1200), (date(2024, 2, 13), None), (None, 1200)]
    assert reading.time == "*"
    assert "row 2" in reading.notes[0]
    assert frame.rows() == before


def test_a_total_with_no_dates_loses_its_numbers():
    frame = pl.DataFrame({"page": ["/a", "/b", "Total"], "n": [1, 2, 3]})
    assert type_frame(frame).table["n"].to_list() == [1, 2, None]
    assert frame["n"].to_list() == [1, 2, 3]


def test_typed_columns_are_left_alone():
    frame = pl.DataFrame(
        {
            "t": [datetime(2024, 1, 2), datetime(2024, 1, 1)],
            "x": [1.0, float("nan")],
            "tags": [[1], [2]],
            "ok": [True, None],
        }
    )
    reading = type_frame(frame)
    assert_frame_equal(reading.table, frame)
    assert (reading.time, reading.notes) == ("t", ())


def test_categorical_and_integer_dates():
    days = [date(2024, 2, 5), date(2024, 2, 6)]
    for column in (pl.Series(["2024-02-05", "2024-02-06"], dtype=pl.Categorical), pl.Series([20240205, 20240206])):
        assert type_frame(pl.DataFrame({"date": column, "n": [1, 2]})).table["date"].to_list() == days


def test_a_stray_word_outside_the_sample_is_found():
    with pytest.raises(InputError, match=r"row 5001 \(counting from 0\) has 'oops'"):
        type_frame(pl.DataFrame({"n": ["1"] * 5001 + ["oops"] + ["2"] * 5000}))


def test_read_takes_a_pandas_table():
    assert read(pd.DataFrame({"read": ["5 Feb 2024"], "n": ["3%"]})).rows() == [(date(2024, 2, 5), 3)]


def test_metrics_are_told_by_name():
    metrics = ["Clicks", "paid", "Visits per day", "Week 0", "30 days", "Time on page", "data", "Hours", "Price index"]
    others = ["id", "userId", "ID del país", "zip code", "Year", "Day of week", "Nth day", "Unnamed: 0", "index", "月"]
    assert metric_columns(pl.DataFrame({name: [1] for name in metrics + others} | {"ok": [True]})) == metrics


def test_a_column_with_an_empty_name_keeps_it():
    assert type_frame(pl.DataFrame({"": ["1,200"]})).table.to_dict(as_series=False) == {"": [1200]}
