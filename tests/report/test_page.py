"""The reports, opened in a real browser."""

import re
import subprocess
import sys
from datetime import datetime
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from invented import EXAMPLES, day, pages, scan, stacked, traffic

import offbeat
from offbeat.cli import main
from offbeat.methods import METHODS
from offbeat.report import drawings

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=15_000)

MARKUP = "</script><b>'\"{{ 1 }}<img src=x>"
MARKS, FOCUS, TIP = "[data-table=marks] path", "[data-table=focus] rect", "#tip"
PHONE = {"viewport": {"width": 375, "height": 800}, "has_touch": True, "is_mobile": True}
SHIFTED = traffic(200, factors={range(150, 200): 0.6})


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def hover(page, mark):
    page.mouse.move(*middle(mark))


def facts(page):
    """What the tooltip says, by title."""
    expect(page.locator(TIP)).to_be_visible()
    titles, texts = (page.locator(f"{TIP} {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return {"when": page.locator(f"{TIP} strong").inner_text(), **dict(zip(titles, texts, strict=True))}


def figure(text):
    return float(re.sub(r"[^\d.−]", "", text).replace("−", "-"))


def period(page):
    return [page.get_by_label(end, exact=True).input_value() for end in ("From", "To")]


def y_labels(page):
    """From the top down."""
    labels = page.locator(".axes .y").all()
    return [label.text_content() for label in sorted(labels, key=lambda label: label.bounding_box()["y"])]


def overlap(one, other):
    sides = (("x", "width"), ("y", "height"))
    return all(one[at] < other[at] + other[size] and other[at] < one[at] + one[size] for at, size in sides)


def style(locator, name, part=None):
    return locator.evaluate("(node, [name, part]) => getComputedStyle(node, part)[name]", [name, part])


def rgb(colour):
    return [int(part) for part in re.findall(r"\d+", colour)]


def test_the_comparison_draws_and_answers_the_pointer(report):
    page = report(offbeat.compare(EXAMPLES / "sessions.csv"))
    expect(page.locator("h1")).to_have_text("7 of 365 values flagged, 5 by all 3 methods.")
    expect(page.locator(MARKS)).to_have_count(7)
    expect(page.locator("[data-table=box]")).to_have_count(3)
    hover(page, page.locator(MARKS).first)
    assert facts(page) == {"when": "day 45", "Value": "38", "z": "−3.75", "Flagged": "z-score, Tukey, Grubbs"}
    page.locator("tbody tr", has_text="510").click()
    expect(page.locator(MARKS)).to_have_count(1)
    expect(page.locator("figcaption")).to_contain_text("day 300: 510 sessions, flagged by z-score, Tukey, Grubbs")


def test_a_method_that_does_not_apply_has_no_vote_and_the_others_have_their_limits(report):
    page = report(offbeat.compare(EXAMPLES / "sessions.csv", methods=list(METHODS)))
    expect(page.locator("h1")).to_contain_text("5 by all 7 that apply")
    expect(page.locator("tbody tr").first).to_contain_text("all 7 that apply")
    assert "Dixon" not in page.locator("figure").inner_text() + page.locator("table").inner_text()
    drawn = page.locator("#chart [data-key$=limits]").evaluate_all("layers => layers.map(layer => layer.dataset.key)")
    names = ["z-score", "Tukey", "Grubbs", "ESD", "modified z", "adjusted box", "Hampel"]
    assert sorted(drawn) == sorted(f"{name} limits" for name in names)


def test_moving_between_incidents_series_and_metrics(report):
    site = stacked(**{"/a": traffic(300, factors={20: 5, 250: 3}), MARKUP: traffic(300, 1, factors={73: 0.3})})
    page = report(scan(site.with_columns(orders=traffic(600, 2)["visits"]).sort("date"), by="page", period=7))
    caption = page.locator("figcaption")
    expect(caption).to_have_text("/a: visits")
    page.locator("tbody tr", has_text="14 Mar 2024").click()
    expect(caption).to_contain_text(f"{MARKUP}: visits")
    hover(page, page.locator(FOCUS))
    assert facts(page)["when"] == "Thu 14 Mar 2024"
    assert page.locator("b, img").count() == 0

    page.get_by_role("button", name="Show the whole series").click()
    assert period(page) == [str(day(0)), str(day(299))]
    page.get_by_role("button", name="orders").click()
    expect(caption).to_contain_text(f"{MARKUP}: orders")
    page.get_by_role("combobox").select_option(label="/a")
    expect(caption).to_have_text("/a: orders")
    page.locator("tbody tr").first.press("Enter")
    expect(caption).to_contain_text("/a: visits#1 Visits in /a")
    page.get_by_role("button", name="Show the whole series").click()
    page.locator(".tag", has_text="#2").click()
    expect(caption).to_contain_text("/a: visits#2")


def test_rows_leave_the_keys_to_the_browser(report):
    page = report(scan(traffic(300, factors={20: 5, 120: 4, 250: 3})), viewport={"width": 900, "height": 400})
    page.evaluate("cancelled = []; addEventListener('keydown', e => e.defaultPrevented && cancelled.push(e.key))")
    rows = page.locator("tbody tr")
    rows.first.focus()
    for key in ("Tab", "Control+p", "PageDown"):
        page.keyboard.press(key)
    expect(rows.nth(1)).to_be_focused()
    assert page.evaluate("cancelled") == []


@pytest.mark.parametrize("series", [1, 40])
def test_one_month_of_six_years_by_dragging_or_by_its_dates(report, series):
    data = stacked(**{f"/{n}": traffic(2190, n, factors={30: 3 if n else 9}) for n in range(series)})
    page = report(scan(data, by="page"))
    x, y = middle(page.locator("#chart"))
    page.mouse.move(x, y)
    start = datetime.strptime(facts(page)["when"], "%a %d %b %Y").date()
    page.mouse.down()
    page.mouse.move(x + 14, y, steps=3)
    page.mouse.up()
    first, last = (datetime.fromisoformat(text).date() for text in period(page))
    assert abs((first - start).days) <= 1
    assert 25 <= (last - first).days <= 45

    page.get_by_label("From", exact=True).fill("2026-03-01")
    page.get_by_label("To", exact=True).fill("2026-03-31")
    box, seen = page.locator("#chart").bounding_box(), set()
    for across in np.linspace(box["x"] + 1, box["x"] + box["width"] - 1, 50):
        page.mouse.move(across, y)
        seen.add(page.locator(f"{TIP} strong").inner_text())
    assert seen == {f"{datetime(2026, 3, n):%a} {n} Mar 2026" for n in range(1, 32)}


def test_the_arrow_keys_skip_no_day(report):
    page = report(scan(data := traffic(2190)))
    for back in (1, 2, 3):
        page.locator("#chart svg").press("ArrowLeft")
        assert figure(facts(page)["Actual"]) == data["visits"][-back]


def test_another_metric_keeps_the_period_and_the_segment(report):
    site = pages(8, days=200).with_columns(orders=traffic(1600, 5)["visits"])
    hit = (pl.col("page") == "/f1/5") & (pl.col("date") == day(100))
    page = report(scan(site.with_columns(clicks=pl.when(hit).then(0).otherwise("clicks")), segments="page"))
    page.locator("tbody tr", has_text="/f1/5").click()
    before = period(page)
    assert str(day(0)) < before[0] < str(day(100)) < before[1] < str(day(199))
    page.get_by_role("button", name="orders").click()
    expect(page.locator("figcaption")).to_contain_text("/f1/5: orders")
    assert period(page) == before
    hover(page, page.locator(FOCUS))
    assert figure(facts(page)["Actual"]) == site.filter(hit)["orders"].item()
    page.get_by_role("combobox").select_option(label="Total")
    assert period(page) == before


def test_a_tap_shows_the_day_and_leaves_it_in_view(report):
    page = report(scan(data := traffic(factors={73: 3})), **PHONE)
    page.touchscreen.tap(*middle(page.locator(MARKS)))
    said, box = facts(page), page.locator(TIP).bounding_box()
    assert (said["when"], figure(said["Actual"])) == ("Thu 14 Mar 2024", data["visits"][73])
    assert 0 <= box["x"] <= 375 - box["width"]


def test_a_day_after_a_shift_has_the_old_level_and_the_loss_is_shaded(report):
    page = report(scan(SHIFTED))
    hover(page, page.locator("[data-key=loss] path"))
    said = facts(page)
    actual, old, gap = (figure(said[title]) for title in ("Actual", "Old level would give", "Difference"))
    assert actual / old == pytest.approx(0.6, abs=0.08)
    assert gap == pytest.approx(actual - old, abs=1)
    assert "Expected" not in said
    assert page.locator("[data-key=loss]").bounding_box()["x"] == pytest.approx(middle(page.locator(".tag"))[0], abs=1)


def test_numbers_on_a_phone_lie_clear_and_the_chosen_one_shows(report):
    page = report(scan(traffic(400, factors={100 + 4 * n: 2 + n / 4 for n in range(14)})), **PHONE)
    assert "#14" not in page.locator(".tag").all_text_contents()
    page.locator("tbody tr").last.tap()
    for _ in range(2):
        expect(page.locator(".tag.chosen")).to_have_text("#14")
        expect(page.locator(".tag.chosen")).to_be_in_viewport(ratio=1)
        tags, marks = ([part.bounding_box() for part in page.locator(some).all()] for some in (".tag", MARKS))
        assert len(tags) > 1
        assert not any(overlap(*pair) for pair in combinations(tags, 2))
        assert not any(overlap(tag, mark) for tag in tags for mark in marks)
        assert page.locator(".tag text").first.bounding_box()["height"] >= 12
        page.get_by_role("button", name="Show the whole series").tap()


@pytest.mark.parametrize("verb", [scan, offbeat.compare])
def test_a_chosen_row_has_its_dates_and_event_in_the_caption_and_the_event_is_a_span(report, verb):
    events = [(day(70), day(79), "Spring <b>sale"), (day(10), day(10), "Launch")]
    page = report(verb(traffic(factors={73: 3}), events=events))
    spans = page.locator("[data-table=events]")
    expect(spans.locator("text")).to_have_text(["Spring <b>sale", "Launch"])
    long, short = (rect.bounding_box()["width"] - 1 for rect in spans.locator("rect").all())
    assert long / short == pytest.approx(10, rel=0.02)
    page.locator("tbody tr").first.click()
    expect(page.locator("figcaption")).to_contain_text("14 Mar 2024 (Spring <b>sale)")


def test_dark_mode_is_dark_but_prints_light(report):
    page = report(scan(SHIFTED), color_scheme="dark")
    assert max(rgb(style(page.locator("body"), "backgroundColor"))) < 50
    assert min(rgb(style(page.locator("h1"), "color"))) > 200
    assert min(rgb(style(page.locator(".axes text").first, "fill"))) > 140
    page.emulate_media(media="print")
    assert rgb(style(page.locator("body"), "backgroundColor")) == [255, 255, 255]
    expect(page.locator(".controls")).to_be_hidden()


@pytest.mark.parametrize("methods", [["zscore", "tukey", "grubbs"], list(METHODS)])
def test_a_wide_table_folds_on_a_phone(report, methods):
    site = stacked(**{f"/a/rather/long/address/of/page/{n}": traffic(seed=n, factors={9: 9}) for n in range(3)})
    page = report(offbeat.compare(site, by="page", methods=methods), **PHONE)
    cells = [cell.bounding_box() for cell in page.locator("tbody tr").first.locator("td").all()]
    assert len(cells) >= 6
    assert all(0 <= cell["x"] <= 375 - cell["width"] for cell in cells)
    assert "votes" in style(page.locator("[data-header=votes]").first, "content", "::before")


def test_a_worse_position_is_red_and_lies_lower(report):
    places = np.random.default_rng(0).normal(np.where(np.arange(200) < 150, 9, 12), 0.1).round(2)
    page = report(scan(traffic(200, factors={20: 3}).with_columns(Position=places)))
    for kind, is_red in (("worse", True), ("spike", False)):
        red, green, _ = rgb(style(page.locator(f"[data-kind={kind}]"), "color", "::before"))
        assert (red > green) == is_red
    page.get_by_role("button", name="Position").click()
    assert (labels := list(map(figure, y_labels(page)))) == sorted(labels)
    expect(page.locator("#legend")).to_contain_text("loss")


def test_axes_and_the_pointer_keep_units(report):
    data = traffic().select(
        "date", Revenue=pl.format("${}.50", "visits"), Duration=pl.format("00:02:{}", 10 + pl.col("visits") % 40)
    )
    page = report(scan(data))
    page.get_by_role("button", name="Revenue").click()
    assert all(label.startswith("$") for label in y_labels(page))
    page.get_by_role("button", name="Duration").click()
    page.locator("#chart svg").press("ArrowLeft")
    assert facts(page)["Actual"] == f"2 min {data['Duration'][-1][-2:]} s"


def test_a_wide_band_does_not_flatten_the_values(report):
    shown = traffic(level=100_000, factors={70: 0.00002})["visits"]
    clicks = np.random.default_rng(0).binomial(shown, 0.03)
    data = traffic().select("date", Clicks=clicks, Impressions=shown, CTR=pl.lit(100 * clicks) / shown)
    page = report(scan(data.with_columns(pl.col("CTR").clip(2.8, 3.2))))
    page.get_by_role("button", name="CTR").click()
    line, chart = (page.locator(part).bounding_box()["height"] for part in ("[data-key=actual]", "#chart"))
    assert line > 0.4 * chart


def test_a_slow_change_is_a_row_that_shows_its_page(report):
    site = pages(8, days=420)
    fading = pl.when(page="/f3/3").then(0.3 ** (pl.int_range(pl.len()).over("page") / 365)).otherwise(1)
    page = report(scan(site.with_columns((pl.col("clicks") * fading).round()), segments="page"))
    page.locator("tr", has=page.locator("[data-kind=decline]"), has_text="/f3/3").click()
    expect(page.locator("figcaption")).to_contain_text("/f3/3: clicksClicks in /f3/3 falling")
    expect(page.locator("[data-key='four-week mean']")).to_be_visible()
    assert page.locator(FOCUS).bounding_box()["width"] > 300


@pytest.mark.parametrize("screen", [{}, PHONE])
def test_several_sources_open_on_an_overview(report, tmp_path, screen):
    (folder := tmp_path / "clients").mkdir()
    sources = {"aspen": traffic(200, 1), "birch": traffic(180, 2), "cedar": SHIFTED, "elm": traffic(3)}
    for name, table in sources.items():
        table.write_csv(folder / f"{name}.csv")
    page = report(scan(folder), **screen)
    rows = page.locator(".overview tbody tr")
    expect(rows.locator("th")).to_contain_text(["cedar", "elm", "birch stale", "aspen"])
    expect(page.locator("h1")).to_contain_text("1 stale")
    expect(rows.locator("svg")).to_have_count(3)
    assert rows.last.bounding_box()["y"] < page.locator("figure").bounding_box()["y"]
    change, actual, expected = map(figure, re.findall(r"[\d,]+", rows.first.locator(".week.bad").inner_text()))
    assert actual == SHIFTED["visits"][-7:].sum()
    assert (change, actual / expected) == pytest.approx((40, 0.6), rel=0.1)
    expect(rows.first).to_contain_text("% last week")
    rows.last.click()
    expect(page.locator("figcaption")).to_have_text("aspen: visits")
    page.locator(".sentences tr").first.click()
    expect(page.locator("figcaption")).to_contain_text("cedar: visits#1")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_phone_in_another_zone_reads_the_same_hours(report):
    hours = pl.datetime_range(datetime(2024, 3, 1), datetime(2024, 3, 9), "1h", time_zone="Asia/Tokyo", eager=True)
    visits = np.random.default_rng(0).poisson(500, len(hours))
    visits[24 + 13] = 2000
    phone = {"viewport": {"width": 360, "height": 900}, "timezone_id": "America/Los_Angeles"}
    page = report(scan(pl.DataFrame({"hour": hours, "visits": visits})), **phone)
    hover(page, page.locator(MARKS))
    expect(page.locator(TIP)).to_contain_text("Sat 2 Mar 2024 13:00Actual2,000")
    expect(page.locator("main tbody")).to_contain_text("2 Mar 2024 13:00")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_waterfall_names_its_causes_as_text(report):
    site = stacked(**{MARKUP: traffic(factors={130: 0.3})}, **{name: traffic(seed=ord(name)) for name in "abc"})
    page = report(offbeat.explain(site, start=day(130), end=day(130)))
    expect(page.locator("#chart .label").nth(2)).to_contain_text(MARKUP)
    assert page.locator("b, img").count() == 0


def test_a_change_beside_a_control_is_drawn_over_time_and_as_a_running_total(report):
    site = stacked(a=traffic(factors={range(126, 140): 1.2}), b=traffic(seed=1))
    page = report(offbeat.explain(site, day(126), day(139), control={"page": "b"}))
    expect(page.locator("#legend")).to_contain_text("95% range")
    page.select_option("#series", "Running total of the gap")
    expect(page.locator("#legend")).to_contain_text("gap so far")
    page.select_option("#series", "From expected to actual")
    expect(page.locator("#chart .label").first).to_contain_text("95% range")
    expect(page.locator("#range")).to_be_hidden()


def test_one_method_shows_its_evidence(report):
    page = report(offbeat.grubbs(pl.read_csv(EXAMPLES / "sessions.csv")["sessions"], alternative="greater"))
    expect(page.locator(MARKS)).to_have_count(1)
    expect(page.locator("pre")).to_contain_text("G = 5.92")


@pytest.mark.parametrize("values", [[0] * 9, [1e308, -1e308, 1, 2, 3, 4, None], [n * 1e-30 for n in range(9)]])
def test_extreme_values_are_drawn(report, values):
    page = report(offbeat.compare(values))
    assert not re.search("NaN|Infinity", page.inner_html("#chart"))
    assert y_labels(page)
    expect(page.locator(MARKS)).to_have_count(offbeat.compare(values).outliers.height)


def test_a_wide_chart_by_rank_gives_each_power_of_ten_the_same_room(report, monkeypatch):
    plain = drawings.band_chart
    monkeypatch.setattr(drawings, "band_chart", lambda *a, **k: drawings.by_rank(plain(*a, **k), is_wide=True))
    page = report(result := scan([100_000 // rank**2 for rank in range(1, 400)]))
    assert y_labels(page) == ["100K", "10K", "1K", "100", "10", "1", "0"]
    heights = [middle(page.locator(".axes .y").get_by_text(label, exact=True))[1] for label in ("100K", "10K", "1K")]
    assert heights[1] == pytest.approx(np.mean(heights), abs=1)
    assert result.plot().to_json().count("symlog") > 1


def test_series_with_one_name_can_each_be_chosen(report):
    data = stacked(**{"shop (not set)": traffic(), "other": traffic(seed=1)}, key="shop")
    page = report(scan(data.with_columns(pl.col("shop").replace("other", None)), by="shop"))
    expect(page.locator("option")).to_have_text(["shop (not set)", "shop (not set) (2)"])


def test_the_command_names_flags_in_the_notes_and_the_library_keywords(tmp_path):
    data = traffic().with_columns(pl.col("date").cast(pl.Datetime) + pl.duration(seconds=pl.col("visits") * 37))
    data.write_csv(tmp_path / "data.csv")
    assert main([str(tmp_path / "data.csv"), "--html", str(tmp_path / "page.html")]) == 0
    assert "use --every" in (tmp_path / "page.html").read_text("utf-8")
    assert "use `every=`" in offbeat.scan(tmp_path / "data.csv").to_html()


def test_doubts_stand_in_full_and_routine_notes_in_one_line():
    result = scan(traffic(30))
    for text in (result.to_html(), result._repr_html_()):
        assert re.findall("<li>(.*?)</li>", text) == [note for note in result.notes if "history is short" in note]
        assert "Read with time &#39;date&#39;" in text


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_the_page_is_written_within_a_limit_on_address_space(tmp_path):
    command = [sys.executable, "-m", "offbeat", EXAMPLES / "search_console.csv", "--threads=2", "--html=page.html"]
    subprocess.run(["sh", "-c", 'ulimit -v 8000000 && exec "$@"', "sh", *command], check=True, cwd=tmp_path)
    assert "Clicks" in (tmp_path / "page.html").read_text("utf-8")


def test_a_million_points_make_a_small_page_that_says_what_it_left_out():
    page = offbeat.compare(np.random.default_rng(0).lognormal(size=1_000_000), methods=["tukey"]).to_html()
    assert len(page.encode("utf-8")) < 5_000_000
    assert "of 1,000,000 points. Every flagged point is shown." in page


def test_many_series_make_a_small_page_that_says_what_it_left_out():
    values = np.random.default_rng(0).normal(size=400_000)
    table = pl.DataFrame({"page": np.arange(400_000) // 20, "visits": values})
    page = offbeat.compare(table, by="page", methods=["tukey"]).to_html()
    assert len(page.encode("utf-8")) < 5_000_000
    assert "Charts cover 200 of 20,000 series" in page


def test_the_notebook_fragment_has_the_verdict_and_no_script():
    fragment = scan(stacked(**{MARKUP: traffic(factors={73: 0.1}), "b": traffic()}), by="page")._repr_html_()
    assert "1 major incident." in fragment
    assert "&lt;/script&gt;&lt;b&gt;" in fragment
    assert "script>" not in fragment
