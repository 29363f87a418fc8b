from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import EXAMPLES, day, scan, stacked, traffic

import offbeat
from offbeat.report import figures
from offbeat.report.charts import save
from offbeat.report.thinning import NEIGHBOURS


def table(chart, name, panel=0):
    return pl.DataFrame(chart.datasets[f"{name}_{panel}"], infer_schema_length=None)


def titles(chart):
    return [part["title"] for part in chart.to_dict(validate=False)["vconcat"] if "title" in part]


def svg_text(chart, folder):
    save(chart, folder / "chart.svg")
    return " ".join(ElementTree.parse(folder / "chart.svg").getroot().itertext())


@pytest.fixture(scope="module")
def pages():
    parts = {f"/p{n}": traffic(seed=n, factors={50: 2 + n}) for n in range(6)}
    return scan(stacked(**parts), by="page")


def test_the_comparison_has_its_limits_marks_and_box():
    chart = offbeat.compare(EXAMPLES / "sessions.csv").plot()
    values = pl.read_csv(EXAMPLES / "sessions.csv")["sessions"]
    mean, sd = values.mean(), values.std()
    assert table(chart, "limits")["value"].to_list() == pytest.approx(
        [mean, mean - 3 * sd, mean + 3 * sd, 114.5, 382.5]
    )
    assert table(chart, "marks").filter(kind="Tukey")["x"].to_list() == [59, 118]
    inside = values.filter(values.is_between(114.5, 382.5))
    assert table(chart, "box").select("low", "median", "high").row(0) == (inside.min(), 248, inside.max())
    assert len(chart.to_dict()["vconcat"]) == 1


def test_marks_are_what_lies_outside_the_band_and_gaps_are_gaps():
    data = traffic(factors={30: 0.3, 90: 2.5}).filter(~pl.col("date").is_between(day(60), day(64)))
    chart = scan(data).plot()
    line = table(chart, "line")
    outside = line.filter(~pl.col("value").is_between(pl.col("lower"), pl.col("upper")))
    assert table(chart, "marks").select("x", "kind").rows() == list(zip(outside["x"], ["drop", "spike"], strict=True))
    assert line["value"].is_null().arg_true().to_list() == [60, 61, 62, 63, 64]


def test_the_series_that_matter_most_come_first(pages):
    assert titles(pages.plot()) == [f"/p{n}: visits" for n in (5, 4, 3, 2)]
    assert "4 of 6 series" in pages.plot().to_dict(validate=False)["title"]["text"][0]


def test_series_and_parts_on_request(pages, tmp_path):
    assert titles(pages.plot(series=["/p0", "/p1"])) == ["/p1: visits", "/p0: visits"]
    drawn = svg_text(pages.plot(series="/p0", components=True), tmp_path)
    assert all(word in drawn for word in ("/p0: visits", "trend", "season", "remainder"))


@pytest.mark.parametrize(("choice", "hint"), [({"series": "/p9"}, "'/p0'"), ({"metric": "clicks"}, "'visits'")])
def test_a_wrong_choice_is_told_what_there_is(pages, choice, hint):
    with pytest.raises(offbeat.InputError, match=hint):
        pages.plot(**choice)


@pytest.mark.parametrize("method", [offbeat.compare, offbeat.tukey])
def test_thinning_keeps_every_flagged_point_and_long_gaps(method):
    values = np.random.default_rng(0).standard_t(3, 100_000)
    values[50_000:51_000] = np.nan
    chart, flagged = method(values).plot(), offbeat.tukey(values).positions
    assert len(flagged) > 5000
    assert set(table(chart, "marks")["x"]) >= set(flagged)
    line = table(chart, "line")
    assert line.height < 5000
    assert (line["value"].min(), line["value"].max()) == (np.nanmin(values), np.nanmax(values))
    assert line.filter(pl.col("value").is_null())["x"].is_between(50_000, 50_999).sum() > 5


def test_too_many_flagged_points_cost_whole_charts(pages, monkeypatch):
    monkeypatch.setattr(figures, "MOST_MARKS", 2)
    assert titles(pages.plot()) == ["/p5: visits", "/p4: visits"]


def test_a_dated_index_is_a_time_axis_on_its_own_clock():
    index = pd.date_range("2024-03-01", periods=20, freq="h", tz="Asia/Tokyo")
    chart = offbeat.tukey(pd.Series([*range(19), 99], index)).plot()
    assert table(chart, "marks")["x"].item() == datetime(2024, 3, 1, 19, tzinfo=UTC).timestamp() * 1000


def test_the_waterfall_leads_from_expected_to_actual():
    site = stacked(**{name: traffic(seed=ord(name), factors={130: 0.3} if name == "b" else {}) for name in "abcd"})
    steps = table(offbeat.explain(site, start=day(130), end=day(130)).plot(), "steps")
    assert steps["name"].to_list() == ["Expected", "b", "Left over", "Actual"]
    assert steps["from"][1:].to_list() == pytest.approx(steps["to"][:-1].to_list())
    assert steps["to"][-1] == site.filter(date=day(130))["visits"].sum()


@pytest.mark.parametrize("verb", [offbeat.compare, scan])
def test_awkward_names_and_keys_are_drawn(verb, tmp_path):
    one = traffic(factors={50: 3}).rename({"visits": "a.b['x\"][0]"})
    data = pl.concat(one.with_columns(pl.lit(key, pl.Int8).alias("key")) for key in (7, None)).rename({"key": "^.*$"})
    drawn = svg_text(verb(data, by="^.*$").plot(), tmp_path)
    assert "^.*$ 7: a.b['x\"][0]" in drawn
    assert "^.*$ (not set)" in drawn


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<svg")])
def test_the_suffix_decides_the_format(tmp_path, name, start):
    save(offbeat.tukey([1, 2, 3, 4, 5]).plot(), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(offbeat.InputError, match=r"\.png, \.svg or \.pdf"):
        save(offbeat.tukey([1, 2, 3, 4, 5]).plot(), tmp_path / "a.gif")
    assert list(tmp_path.iterdir()) == []


def test_both_ends_of_a_listed_incident_keep_their_neighbours():
    data = traffic(9000, factors={4000: 0.1, 4001: 0.1, 4002: 0.1})
    days = table(scan(data, period=7).plot(), "line")["x"] // 86_400_000 - data["date"].cast(pl.Int32)[0]
    assert set(range(4000 - NEIGHBOURS, 4002 + NEIGHBOURS + 1)) <= set(days)
    assert len(days) < 4000
