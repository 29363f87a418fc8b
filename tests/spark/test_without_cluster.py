"""What needs no Java: the missing extra, zones, and the joining of notes."""

import subprocess
import sys

import polars as pl
import pytest
from invented import day, stacked, traffic

import offbeat
from offbeat import InputError
from offbeat.tables.roles import load


@pytest.fixture
def extra():
    return pytest.importorskip("offbeat.spark", reason="PySpark is not installed; it comes with the spark extra")


@pytest.mark.parametrize("use", ["import offbeat.spark", "import offbeat; offbeat.spark.scan"])
def test_without_pyspark_the_error_names_the_extra(use):
    code = f"import sys; sys.modules['pyspark'] = None; {use}"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=False)
    assert 'pip install "offbeat[spark]"' in run.stderr.splitlines()[-1]


def test_sparks_names_of_zones(extra):
    names = ["Europe/Madrid", "Z", "GMT+08:00", "-03:00"]
    assert list(map(extra.roles.known_zone, names)) == ["Europe/Madrid", "UTC", "+08:00", "-03:00"]
    with pytest.raises(InputError, match=r"spark\.sql\.session\.timeZone"):
        extra.roles.known_zone("PST")


@pytest.mark.parametrize("verb", [offbeat.compare, offbeat.scan])
@pytest.mark.parametrize("buckets", [1, 2, 12])
def test_joined_notes_are_the_local_ones(extra, verb, buckets):
    """The joining reads the local verbs' sentences, so this fails if those change their form."""
    names = ["a: b; c", "b in 'series'", "c (d)", *"defghijkl"]
    pages = {name: traffic(seed=i).with_columns(flat=pl.col("visits") * (i > 4)) for i, name in enumerate(names)}
    pages |= {name: pages[name].filter(pl.col("date") != day(30 + i % 3)) for i, name in enumerate(names[:5])}
    pages["l"] = pages["l"].head(2)
    tallies = []
    for bucket in range(buckets):
        rows = stacked(**{name: pages[name] for name in names[bucket::buckets]})
        table = load(rows, by="page")
        notes = verb(rows, ["visits", "flat"], "date", "page").notes
        tallies.append(extra.notes.tally(table, table, notes))
    remarks, sizes = (pl.concat(tally[name] for tally in tallies) for name in ("remarks", "sizes"))
    local = verb(stacked(**pages), ["visits", "flat"], "date", "page").notes
    assert len(local) > 2
    assert sorted(extra.notes.joined(table, remarks, sizes)) == sorted(local)
