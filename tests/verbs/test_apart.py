"""Files that do not fit together are judged apart, and none passes unjudged."""

import json
import pickle
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from invented import day, lines, noted, scan, stacked, traffic

from offbeat import InputError, check, compare, explain, read
from offbeat.cli import main

CLIENTS = {
    "alder": traffic(level=500, factors={50: 2}),
    "birch": traffic(seed=1, level=9000),
    "cedar": traffic(seed=2, level=3000, factors={139: 0.05}),
}


@pytest.fixture(autouse=True)
def clients(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("all").mkdir()
    for name, table in CLIENTS.items():
        table.write_csv(f"all/{name}.csv")


@pytest.mark.parametrize("source", ["all", "all/*.csv", [f"all/{name}.csv" for name in CLIENTS]])
def test_each_source_is_judged_as_it_would_be_alone(source):
    result = scan(source)
    assert lines(result, "id", "source", "start") == [(1, "cedar", day(139)), (2, "alder", day(50))]
    assert result.incidents.columns[:3] == ["id", "source", "metric"]
    for name, table in CLIENTS.items():
        assert result.points.filter(source=name).drop("source", "incident").equals(scan(table).points.drop("incident"))
        assert compare(source).points.filter(source=name).drop("source").equals(compare(table).points)
    assert result.points.filter(source="alder", time=day(50))["incident"].item() == 2
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()


def test_clean_picks_incidents_of_the_whole_result():
    cleaned = scan("all").clean(ids=2)
    assert cleaned.height == 420
    assert cleaned.filter(pl.col("visits") != pl.col("visits_original")).select("source", "date").rows() == [
        ("alder", day(50))
    ]


@pytest.mark.parametrize("verb", [scan, compare])
@pytest.mark.parametrize("with_list", [False, True])
def test_sources_may_have_other_metrics_keys_and_times(verb, with_list):
    parts = stacked("source", ads=traffic(factors={9: 5}), mail=traffic(seed=1)).rename({"visits": "orders"})
    parts.write_csv("all/dogwood.csv")
    hours = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 6, 19), "1h", eager=True, time_zone="Asia/Tokyo")
    traffic(factors={9: 5}).select(at=hours, hits="visits").write_parquet("all/elm.parquet")
    if with_list:
        traffic(factors={9: 50}).select(page=pl.format("/{}", pl.int_range(140)), views="visits").write_csv(
            "all/fir.csv"
        )
    result = verb("all")
    assert result.points.columns[0] == "source" and set(result.points["source_"]) >= {"ads", None}
    assert set(result.points["metric"]) == {"visits", "orders", "hits", *["views"] * with_list}
    assert str(result.points.filter(source="elm")["time"][0])[:10] == "2024-01-01"
    assert all(name in repr(result) and name in result.to_html() for name in ["dogwood", "elm", *["fir"] * with_list])
    assert result.plot(series="dogwood").to_dict(validate=False) and json.loads(result.to_json())
    if verb is scan:
        assert result.clean().height == 140 * (6 + with_list)


def test_the_terminal_has_a_line_for_each_worst_first(capsys):
    traffic(130, seed=5, level=70).write_csv("all/aspen.csv")
    assert main(["check", *sorted(map(str, Path("all").iterdir()))]) == 1
    out = capsys.readouterr().out
    firsts = [line.split()[0] for line in out.splitlines() if line.startswith(("aspen", *CLIENTS))]
    assert firsts == ["cedar", "aspen", "alder", "birch"] and "(stale)" in out and "nothing unusual" in out
    assert check("all").view.sources.select("source", "newest", "is_stale").row(1) == ("aspen", day(129), True)


BROKEN = {
    "lacks the column": (traffic().rename({"visits": "users"}).write_csv(), "no column 'visits'"),
    "is too short": (traffic(3, level=70, start=day(137)).write_csv(), "too little history"),
    "is damaged": (traffic(seed=9).write_csv() + "2024-05-20,oops\n2024-05-21,4\n", "oops"),
    "has no rows": ("date,visits\n", "no rows"),
    "is empty": ("", "no rows"),
    "is stale": (traffic(100, seed=7, level=70).write_csv(), "stale"),
}


@pytest.mark.parametrize(("text", "reason"), BROKEN.values(), ids=BROKEN)
@pytest.mark.parametrize("others", [["birch"], ["alder", "birch"], ["birch", "cedar"]])
def test_a_source_that_cannot_be_judged_does_not_pass(text, reason, others, capsys):
    Path("all/elm.csv").write_text(text)
    files = [f"all/{name}.csv" for name in [*others, "elm"]]
    result = check(files, value="visits", as_of=day(140), max_age="2d")
    assert list(result.refused) == ["elm"] and noted(result, "'elm' was not judged", reason)
    assert set(result.points["source"]) == set(others) and result.passed is (False if "cedar" in others else None)
    status = main(["check", *files, "--value", "visits", "--as-of", str(day(140)), "--max-age", "2d"])
    assert status == (1 if "cedar" in others else 2) and "not judged" in capsys.readouterr().out


def test_a_source_that_lacks_a_key_or_is_short_is_named_in_a_scan():
    stacked(a=traffic(), b=traffic(seed=1)).write_csv("all/dogwood.csv")
    assert set(scan("all", by="page").refused) == set(compare("all", by="page").view.sources["source"]) - {"dogwood"}
    traffic(3, level=70).write_csv("all/elm.csv")
    assert list(scan("all").refused) == ["elm"]
    with pytest.raises(InputError, match=r"None of the 5 sources.*no column 'country'"):
        scan("all", by="country")


def test_a_damaged_part_of_one_table_is_an_error():
    Path("parts").mkdir()
    for month in range(3):
        traffic()[30 * month : 30 * month + 30].write_csv(f"parts/{month}.csv")
    Path("parts/README.txt").write_text("Exports of the shop.")
    assert "source" not in scan("parts", value="visits").points and noted(scan("parts"), "README")
    Path("parts/3.csv").write_text("date,visits\n2024-04-01,5\n2024-04-02,oops\n2024-04-03,4\n")
    with pytest.raises(InputError, match="oops"):
        scan("parts")


def test_explain_takes_one_source():
    with pytest.raises(InputError, match=r"separate sources \('alder', 'birch', 'cedar'\)"):
        explain("all", day(139))


def test_an_event_can_belong_to_one_source():
    events = {"date": [day(139)], "name": ["Move"], "source": ["cedar"]}
    assert check("all", events=events).passed and not check("all", events=events | {"source": ["alder"]}).passed


def test_every_verb_takes_a_query_and_an_encoding():
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("create table daily (date text, visits integer)")
        database.executemany("insert into daily values (?, ?)", CLIENTS["cedar"].cast({"date": str}).rows())
        database.commit()
        query = {"sql": "select * from daily"}
        assert read(database, **query).equals(CLIENTS["cedar"]) and not check(database, **query).passed
    assert compare("shop.db", **query).outliers["time"][0] == day(139)
    assert explain("sqlite:///shop.db", day(139), **query).totals["actual"].item() == CLIENTS["cedar"]["visits"][139]
    Path("gbk.csv").write_bytes(CLIENTS["cedar"].rename({"visits": "访客数"}).write_csv().encode("gbk"))
    assert lines(scan("gbk.csv", encoding="gbk"), "metric") == [("访客数",)]


def test_a_year_that_is_left_out_does_not_follow_as_of():
    table = traffic().with_columns(pl.col("date").dt.strftime("%a %d %B"))
    table.write_csv("yearless.csv")
    assert check("yearless.csv", as_of=day(100)).points["time"].to_list() == [day(99)]
