import base64
from datetime import UTC, date, datetime
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import EXAMPLES, day, scan, stacked, traffic

import offbeat
from offbeat.methods import METHODS
from offbeat.report import drawings, figures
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
    assert table(chart, "limits")["value"][:5].to_list() == pytest.approx(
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
    assert steps["name"].to_list() == ["95% range", "Expected", "b", "Left over", "Actual"]
    assert steps["from"][2:].to_list() == pytest.approx(steps["to"][1:-1].to_list())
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


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_drawn_with_its_own_limits(name):
    values = np.random.default_rng(1).normal(size=(2, 25))
    values[:, 7] = 9
    data = pl.DataFrame({"shop": ["a"] * 25 + ["b"] * 20, "sales": values.ravel()[:45]})
    chart = offbeat.compare(data, by="shop", methods=[name]).plot(series="b")
    alone = getattr(offbeat, name)(values[1, :20], **{"iterate": True} if name == "grubbs" else {})
    drawn = table(chart, "line").select("lower", "upper") if name == "hampel" else table(chart, "limits")[1:, "value"]
    assert pytest.approx(np.array([alone.lower, alone.upper])) == drawn.to_numpy().T


def test_a_method_votes_only_in_the_series_that_it_applies_to():
    values = [*range(39), 900, *range(9), 900]
    data = pl.DataFrame({"shop": ["long"] * 40 + ["short"] * 10, "sales": values})
    assert "2 by all methods that apply" in repr(offbeat.compare(data, by="shop", methods=["dixon", "tukey"]))
    assert "No method applies to the 50 values." in repr(offbeat.compare(values, methods=["dixon"]))


def test_the_old_level_adds_up_to_what_the_shift_expected():
    result = scan(traffic(200, factors={range(150, 200): 0.6}))
    line = table(result.plot(), "line").drop_nulls("unshifted")
    assert line["unshifted"].sum() == pytest.approx(result.incidents["expected"].item())
    assert line["gap"].sum() == pytest.approx(result.stories["impact"].item())
    assert not {"unshifted", "event"} & set(result.points.columns)


def test_events_are_labelled_spans_in_the_series_that_they_concern(tmp_path):
    events = pl.DataFrame({"start": [day(70)], "end": [day(72)], "name": ["Spring sale"], "page": ["b"]})
    result = scan(stacked(a=traffic(), b=traffic(seed=1)), by="page", events=events)
    assert "Spring sale" in svg_text(result.plot(series="b"), tmp_path)
    assert "Spring sale" not in svg_text(result.plot(series="a"), tmp_path)
    first, last = table(result.plot(series="b"), "events").select("x", "end").row(0)
    assert (first / drawings.DAY_MS, last - first) == ((day(70) - date(1970, 1, 1)).days - 0.5, 3 * drawings.DAY_MS)


def test_pictures_keep_units_and_put_the_best_position_on_top(tmp_path):
    result = offbeat.scan(EXAMPLES / "search_console.csv")
    assert "3.0%" in svg_text(result.plot(metric="CTR"), tmp_path)
    for metric, rises in (("Position", False), ("Clicks", True)):
        first, last = y_scale(result.plot(metric=metric))["range"]
        assert (first > last) == rises


def y_scale(chart):
    encodings = (layer.get("encoding", {}) for layer in chart.to_dict()["vconcat"][0]["layer"])
    return next(encoding["y"]["scale"] for encoding in encodings if "y" in encoding)


def test_a_wide_band_does_not_flatten_a_picture():
    chart = offbeat.compare([1, 2, 4, 2, 1, 3, 4], methods={"hampel": {"threshold": 1000}}).plot()
    assert table(chart, "line")["upper"].min() > 100
    assert y_scale(chart)["domain"] == pytest.approx([1 - 3 * drawings.LOOSE_REACH, 4 + 3 * drawings.LOOSE_REACH])


def test_a_notebook_gets_a_picture_unless_a_renderer_was_chosen():
    chart = offbeat.tukey([1, 2, 3, 4, 50]).plot().properties(title="Sales")
    data, _ = chart._repr_mimebundle_()
    assert list(data) == ["image/png"]
    assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")
    with alt.renderers.enable("html"):
        assert "text/html" in chart._repr_mimebundle_()
