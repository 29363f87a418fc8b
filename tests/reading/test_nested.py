"""Nested fields, and the shapes of JSON that APIs reply with."""

import io
import json
from datetime import date, datetime, timedelta

import polars as pl
import pytest

from offbeat import InputError
from offbeat.reading import json_parsing, metric_columns, read_file, type_frame

EPOCHS = [1741046400 + 3600 * hour for hour in range(3)]
HOURS = [datetime(2025, 3, 4) + timedelta(hours=hour) for hour in range(3)]


@pytest.fixture(params=["by Python", "by Polars"])
def read(request, monkeypatch):
    if request.param == "by Polars":
        monkeypatch.setattr(json_parsing, "LONG", 20)
    return lambda node: read_file(io.StringIO(node if isinstance(node, str) else json.dumps(node, indent=1)))


@pytest.mark.parametrize(
    "node",
    [
        [[epoch, 5] for epoch in EPOCHS],
        {"data": [[1000 * epoch, 5] for epoch in EPOCHS]},
        [{"target": "visits", "datapoints": [[5, epoch] for epoch in EPOCHS]}],
        {"data": {"result": [{"metric": {"job": "web"}, "values": [[epoch, "5"] for epoch in EPOCHS]}]}},
    ],
)
def test_pairs_of_epoch_and_value(read, node):
    reading = read(node)
    assert (reading.time, reading.table.select("time", "value").rows()) == ("time", [(hour, 5) for hour in HOURS])


def test_what_only_resembles_a_series(read):
    ids = [[10**9 + 7919 * n % 101, n] for n in range(40)]
    assert read(ids).time is None
    assert read([["ts", "visits"], *([epoch, 5] for epoch in EPOCHS)]).table.columns == ["ts", "visits"]
    order = {"date": "2025-03-01", "amount": 5, "steps": [{"date": "2025-03-02"}, {"date": "2025-03-03"}]}
    assert read([order, order]).table["amount"].to_list() == [5, 5]


def test_a_pair_with_no_time_and_a_document_that_was_pasted(read):
    text = json.dumps([[EPOCHS[0], 1], [None, 9], [EPOCHS[2], 2]])
    for wrapped in (text, f"```json\n{text}\n```\n", f"// visits\n{text}"):
        assert read(wrapped).table.rows() == [(HOURS[0], 1), (HOURS[2], 2)]


def test_records_that_each_hold_a_series(read):
    points = {"a": [[EPOCHS[0], 1], [EPOCHS[1], None]], "none": [], "b": [[EPOCHS[0], 3]]}
    table = read([{"name": name, "data": data} for name, data in points.items()]).table
    assert table.rows() == [(HOURS[0], 1, "a"), (HOURS[0], 3, "b"), (HOURS[1], None, "a")]
    table = read([{"page": page, "days": [{"date": f"2025-03-0{n}", "n": n} for n in (1, 2)]} for page in "ab"]).table
    assert table.rows() == [(date(2025, 3, n), n, page) for n in (1, 2) for page in "ab"]


def test_the_reply_of_the_ga4_data_api(read):
    rows = [("20250304", "Spain", "524", "0.5"), ("20250303", "Peru", "505", "0.25")]
    reply = {
        "dimensionHeaders": [{"name": "date"}, {"name": "country"}],
        "metricHeaders": [{"name": "sessions", "type": "TYPE_INTEGER"}, {"name": "bounceRate", "type": "TYPE_FLOAT"}],
        "rows": [
            {"dimensionValues": [{"value": v} for v in row[:2]], "metricValues": [{"value": v} for v in row[2:]]}
            for row in rows
        ],
        "totals": [{"metricValues": [{"value": "1029"}, {"value": "0.4"}]}],
        "rowCount": 2,
    }
    for node in (reply, {"reports": [reply]}):
        table = read(node).table
        assert table.columns == ["date", "country", "sessions", "bounceRate"]
        assert table.rows() == [(date(2025, 3, 3), "Peru", 505, 0.25), (date(2025, 3, 4), "Spain", 524, 0.5)]
    with pytest.raises(InputError, match="no data rows"):
        read({"metricHeaders": reply["metricHeaders"]})


EVENTS = [
    {
        "event_date": f"2025010{day}",
        "event_timestamp": 1736121600_000000 + 86_400_000_000 * (day - 6) + 1234567,
        "event_name": 'say "]}" \\',
        "event_params": [
            {"key": "page_location", "value": {"string_value": "/a", "int_value": None}},
            {"key": "ga_session_id", "value": {"string_value": None, "int_value": 17}},
        ],
        "user_pseudo_id": f"1234567.{day}00",
        "user_first_touch_timestamp": 1736121600_000000 + day,
        "device": None if day == 7 else {"category": "mobile", "web_info": {"browser": "Safari"}},
        "items": [],
    }
    for day in (6, 7, 8)
]


def test_ga4s_export_to_bigquery(read):
    stream = io.BytesIO()
    pl.DataFrame(EVENTS).write_parquet(stream)
    lines = "\n".join(map(json.dumps, EVENTS))
    parquet = read_file(io.BytesIO(stream.getvalue()))
    for reading in (read(EVENTS), read(lines), parquet, type_frame(pl.DataFrame(EVENTS))):
        table = reading.table
        assert (reading.time, table["event_date"][0], metric_columns(table)) == ("event_date", date(2025, 1, 6), [])
        assert table["device.web_info.browser"].to_list() == ["Safari", None, "Safari"]
        assert table.select("event_name", "user_pseudo_id").row(0) == (EVENTS[0]["event_name"], "1234567.600")


def test_a_nested_name_may_be_named_or_taken_already():
    frame = pl.DataFrame({"a.b": [1], "a": [{"b": 2, "*": "007"}]})
    assert type_frame(frame, labels=["a.*"]).table.to_dicts() == [{"a.b": 1, "a.b_2": 2, "a.*": "007"}]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('[{"a": 1}, {"a": 2}, {"a": 3.5, "b": {"c": 4}}]', [(1, None), (2, None), (3.5, 4)]),
        ('[{"a": 1.0}, {"a": "n/a"}, {"a": "1,200"}]', [(1,), (None,), (1200,)]),
        ('[{"a": 1.5}, {"a": NaN}, {"a": 2}]', [(1.5,), (None,), (2,)]),
        ('{"x": {}, "y": {"z": [{"a": 1.0}, {"a": 2.0}, {"a": 3}]}, "n": 3}', [(1,), (2,), (3,)]),
        ('{"a": 1, "b": 2}\n\n{"a": 3, "b": 4}\r\n', [(1, 2), (3, 4)]),
        ('{"a": 1,\n "b": 2}\n{"a": 3,\n "b": 4}', [(1, 2), (3, 4)]),
        (json.dumps([{"n": n, "name": "x" * 9} for n in range(300)] + [{"late": 1}]), None),
    ],
)
def test_both_parsers_give_the_same(read, text, rows):
    table = read(text).table
    assert table.rows() == rows if rows else table["late"].sum() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"rows": [{"a": 1},\n{"a": 2},\n{"a": 3}],\n"n": oops}', "line 4"),
        ('{"rows": [{"a": 1},\n{"a": oops},\n{"a": 3}]}', "line 2"),
        ('[{"a": 1}, {"a": 2}, {"a": 3', "cut off"),
        ('[{"a": 1}, {"a": 2}, {"a": 3}}]{', "broken"),
        (json.dumps([{f"key{count}": 1} for count in range(3000)]), "no keys in common"),
    ],
)
def test_broken_json(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
