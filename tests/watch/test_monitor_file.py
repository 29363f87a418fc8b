"""The monitor file, the command and the result."""

import json
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime

import polars as pl
import pytest
from invented import day, stacked, traffic

import offbeat
from offbeat import InputError
from offbeat.cli import main

OUTAGE = traffic(130, factors={range(101, 104): 0.02})


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('name = "x"\ndata = "data.parquet"\nsegmnts = "a"', ["'x'", "'segmnts'", "Did you mean 'segments'?"]),
        ('name = "x"\ndata = "data.parquet"\nmax-age = 2', ["Did you mean 'max_age'?"]),
        ('name = "x"\ndata = "data.parquet"\ndirection = "below"', ["'x'", "direction takes down or up"]),
        ('name = "x"\ndata = "data.parquet"\ndayfirst = "no"', ["dayfirst takes true or false"]),
        ('name = "x"\ndata = "data.parquet"\nholidays = ["US"]', ["holidays takes one text"]),
        ('name = "x"\ndata = "data.parquet"\nnotify = 3', ["notify must be a list"]),
        ('name = "x"\ndata = "${NO_SUCH_FOLDER}/a.csv"', ["NO_SUCH_FOLDER is not set"]),
        ('name = "x"\ndata = "nowhere.csv"', ["nowhere.csv"]),
        ('name = "x"', ["data must name a file"]),
        ('data = "data.parquet"', ["'monitor 2'", "needs a name"]),
        ('name = "site"\ndata = "data.parquet"', ["'monitor 2'", "also called 'site'"]),
    ],
)
def test_a_mistake_in_one_monitor_is_named_and_spares_the_others(site, lines, words):
    result = site.given(OUTAGE, f"[[monitor]]\n{lines}").on(102)
    assert [word for word in words if word not in result.failures[0]] == []
    assert result.alerts["monitor"].to_list() == ["site"] and result.passed is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no monitor"),
        ('[monitor]\nname = "a"', "Start each with"),
        ('[[monitors]]\nname = "a"', "Did you mean 'monitor'"),
        ('notfy = "a"\n[[monitor]]', "Did you mean 'notify'"),
        ('[[monitor]]\ndata = "C:\\Users\\a.csv"', "line 2.*'single'"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(site, text, words):
    site.path.write_text(text)
    with pytest.raises(InputError, match=words):
        site.on(102)
    assert not site.state.exists()


def test_a_database_with_defaults_variables_and_a_byte_order_mark(site, monkeypatch):
    with closing(sqlite3.connect(site.folder / "shop.db")) as database, database:
        database.execute("create table daily (day, visits)")
        database.executemany("insert into daily values (?, ?)", OUTAGE.cast({"date": str}).rows())
    monkeypatch.setenv("SHOP", "shop")
    text = "data = 'sqlite:///${SHOP}.db'\ndirection = 'up'\nsql = \"select * from daily where day <> '${AS_IT_IS}'\"\n"
    text += "[[monitor]]\nname = 'rises'\n[[monitor]]\nname = 'falls'\ndirection = 'down'\nsince = 2024-01-01\n"
    site.path.write_text(text, "utf-8-sig", newline="\r\n")
    assert site.alerts(102, "monitor", "kind") == [("falls", "outage")]


def test_each_source_of_a_folder_is_followed_alone(site):
    (folder := site.folder / "clients").mkdir()
    for name, table in {"ann": OUTAGE, "bob": traffic(130, 1), "cy": traffic(130, 2)}.items():
        table.write_csv(folder / f"{name}.csv")
    site.path.write_text('[[monitor]]\nname = "clients"\ndata = "clients"')
    assert site.news([101, 102, 105], "source") == [(102, "new", "a", "ann"), (105, "recovered", "a", "ann")]
    (folder / "cy.csv").unlink()
    assert site.news([106, 107], "source", "kind") == [(106, "new", "a", "cy", "missing")]


def test_a_monitor_that_is_split_in_a_new_way_starts_afresh(site):
    table = stacked(a=OUTAGE)
    site.given(table).on(102)
    result = site.given(table, 'segments = "page"\nevery = "day"').on(103)
    assert result.alerts["status"].to_list() == ["new"] and "no memory" in result.notes[0]


def test_an_alert_about_a_metric_that_is_no_longer_watched_ends(site):
    table = OUTAGE.with_columns(orders=traffic(130, 1)["visits"])
    site.given(table, 'value = "visits"').on(102)
    result = site.given(table, 'value = "orders"').on(103)
    assert result.passed and "'visits' is no longer" in result.notes[0]


def test_rows_with_no_dates(site):
    values = OUTAGE.select(step=pl.int_range(130), visits="visits")
    site.given(values[:102], 'time = "step"\nperiod = 7')
    assert site.alerts(None, "status", "start") == [("new", 101)]
    site.holds(values[:105])
    assert site.alerts(None, "status", "end") == [("recovered", 103)]


def test_a_list_is_not_taken_for_a_series(site):
    site.given(OUTAGE.select(page=pl.format("/page-{}", pl.int_range(130)), clicks="visits"))
    assert "These rows are a list" in site.on(None).failures[0]


def test_times_keep_their_zone_and_keys_their_type(site):
    stamps = pl.col("date").cast(pl.Datetime).dt.offset_by("9h").dt.replace_time_zone("Asia/Tokyo")
    site.given(OUTAGE.with_columns(stamps, status=404), 'by = "status"').on(102)
    ((start, label),) = site.alerts(103, "start", "status_")
    assert (start.isoformat(), label) == (f"{datetime(2024, 4, 11, 9).isoformat()}+09:00", 404)


def test_the_command_and_its_statuses(site, capsys):
    def run(*arguments):
        return main(["watch", str(site.path), *map(str, arguments)]), capsys.readouterr()

    site.given(OUTAGE)
    status, said = run("--as-of", day(101))
    assert (status, said.out) == (0, "1 monitor: no alert.\n")
    status, said = run("--as-of", day(102), "--format", "json")
    (alert,) = json.loads(said.out)["alerts"]
    story = json.loads(offbeat.check(OUTAGE, as_of=day(102)).to_json())["stories"][0]
    assert status == 1 and alert == story | {"monitor": "site", "key": alert["key"], "status": "new", "accepted": False}
    status, said = run("--ack", "nothing")
    assert status == 2 and alert["key"] in said.err
    assert run("--ack", alert["key"])[0] == 0
    status, said = run("--as-of", day(103), "--format", "json")
    assert status == 0 and said.out == site.on(103).to_json()
    assert run("--output", site.state)[0] == 2
    assert site.alerts(103, "accepted") == [(True,)]


def test_a_result_can_be_pickled(site):
    result = site.given(OUTAGE).on(102)
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json() and isinstance(result, offbeat.Watch)


def test_watch_stays_a_function_and_loads_nothing_heavy():
    code = (
        "import offbeat, sys; assert 'polars' not in sys.modules; from offbeat.watch.rounds import watched; "
        "assert callable(offbeat.watch) and 'apprise' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
