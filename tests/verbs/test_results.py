"""What every result offers to programs."""

import inspect
import json
import pickle
from dataclasses import fields
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from invented import day, lines, stacked, traffic

import offbeat
from offbeat import InputError, check, compare, explain, scan
from offbeat.cli import main
from offbeat.verbs.options import Options

TABLE = stacked(a=traffic(factors={50: 3, 139: 0.1}), b=traffic(seed=1))
CALLS = [("scan", {}), ("scan", {"by": "page"}), ("check", {}), ("compare", {}), ("explain", {"start": "2024-05-19"})]


@pytest.mark.parametrize(("verb", "options"), CALLS)
@pytest.mark.parametrize("table", [TABLE, TABLE.to_pandas()], ids=["polars", "pandas"])
def test_a_result_survives_pickling(verb, options, table):
    result = getattr(offbeat, verb)(table, **options)
    text = repr(result)
    again = pickle.loads(pickle.dumps(result))
    assert (repr(again), again.to_json()) == (text, result.to_json())
    if verb != "explain":
        assert again.points.equals(result.points)


@pytest.mark.parametrize(("verb", "options"), CALLS)
def test_json_is_what_the_command_prints(verb, options, tmp_path, capsys):
    TABLE.write_csv(path := tmp_path / "site.csv")
    main([verb, str(path), "--format", "json", *(f"--{name}={value}" for name, value in options.items())])
    assert json.loads(capsys.readouterr().out) == json.loads(getattr(offbeat, verb)(path, **options).to_json())


def test_passed_is_false_for_an_unexplained_incident():
    assert check(traffic()).passed and not check(TABLE).passed
    assert check(TABLE, events={day(139): "Migration"}).passed


def test_as_of_replays_a_morning():
    assert lines(check(TABLE, as_of=day(51)), "page", "kind", "start") == [("a", "spike", day(50))]
    assert check(TABLE, as_of=str(day(50))).points["time"].to_list() == [day(49)]
    assert lines(scan(TABLE, as_of=datetime(2024, 2, 20, 23, 59))) == []
    assert scan(TABLE, as_of=day(60)).clean().height == TABLE.height
    with pytest.raises(InputError, match="starts after 2020-01-01"):
        scan(TABLE, as_of="2020-01-01")


def test_a_series_is_cleaned_into_a_series():
    table = traffic(factors={50: 3})
    visits = table.to_pandas().set_index("date")["visits"]
    cleaned = scan(visits).clean()
    assert isinstance(cleaned, pd.Series) and cleaned.name == "visits" and cleaned.index.equals(visits.index)
    assert (cleaned != visits).to_numpy().nonzero()[0].tolist() == [50]
    assert (scan(table["visits"], period=7).clean() != table["visits"]).arg_true().to_list() == [50]


def test_groups_separate_series():
    by_page = scan(TABLE.to_pandas(), by="page").incidents
    assert scan(TABLE.to_pandas().groupby("page")).incidents.equals(by_page)
    nixtla = TABLE.select(unique_id=(pl.col("page") == "b").cast(int), ds="date", y="visits")
    assert lines(scan(nixtla), "unique_id", "start") == lines(scan(nixtla, by="unique_id"), "unique_id", "start")
    assert scan(nixtla).points["unique_id"].null_count() == 0
    for groups in TABLE.group_by("page"), TABLE.to_pandas().groupby("page")["visits"]:
        with pytest.raises(InputError, match="`by=`"):
            compare(groups)


def test_signatures_follow_from_the_options():
    for verb, leading in ((scan, ["value", "time", "by"]), (check, ["last", "max_age"]), (explain, ["start", "end"])):
        names = list(inspect.signature(verb).parameters)
        assert names[: len(leading) + 1] == ["data", *leading] and {f.name for f in fields(Options)} <= set(names)
    with pytest.raises(TypeError, match=r"scan\(\) got an unexpected keyword argument 'colour'"):
        scan(TABLE, colour=True)
