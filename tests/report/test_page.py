"""The reports, opened in a real browser."""

import shutil
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from invented import EXAMPLES, day, scan, stacked, traffic

import offbeat

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=15_000)

MARKUP = "</script><b>'\"{{ 1 }}<img src=x>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKS, TOOLTIP = "#chart .flagged_marks path", "#vg-tooltip-element.visible"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def report(browser, tmp_path):
    """Opens a result's report. The test fails if the page logs an error or asks for anything."""
    faults, path = [], tmp_path / "report.html"

    def opened(result, **context):
        result.to_html(path)
        page = browser.new_page(offline=True, **context)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("#chart svg, #chart canvas")
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert faults == []


def hover(page, mark):
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_the_comparison_draws_and_answers_the_pointer(report):
    page = report(offbeat.compare(EXAMPLES / "sessions.csv"))
    expect(page.locator("h1")).to_have_text("7 of 365 values flagged, 5 by all 3 methods.")
    expect(page.locator(MARKS)).to_have_count(7)
    expect(page.locator("#chart .boxplot_marks path")).to_be_visible()
    hover(page, page.locator(MARKS).first)
    expect(page.locator(TOOLTIP)).to_contain_text("day 45Value38z−3.75Flaggedz-score, Tukey, Grubbs")
    hover(page, page.locator("#chart .hover_marks line").nth(1))
    expect(page.locator(TOOLTIP)).to_contain_text("day 2Value222")
    page.locator("tbody tr", has_text="510").click()
    expect(page.locator(MARKS)).to_have_count(2)


def test_moving_between_incidents_series_and_metrics(report):
    site = stacked(**{"/a": traffic(300, factors={20: 5, 250: 3}), MARKUP: traffic(300, 1, factors={73: 0.3})})
    page = report(scan(site.with_columns(orders=traffic(600, 2)["visits"]).sort("date"), by="page", period=7))
    caption, focus = page.locator("figcaption"), page.locator("#chart .focus_marks path")
    expect(caption).to_have_text("/a: visits")
    page.locator("tbody tr", has_text="14 Mar 2024").click()
    expect(caption).to_contain_text(f"{MARKUP}: visits")
    expect(focus).to_be_visible()
    hover(page, focus)
    expect(page.locator(TOOLTIP)).to_contain_text("Thu 14 Mar 2024")
    assert page.locator("b, img").count() == 0

    page.get_by_role("button", name="Show the whole series").click()
    expect(page.locator("#chart .hover_marks line")).to_have_count(300)
    page.get_by_role("button", name="orders").click()
    expect(caption).to_have_text(f"{MARKUP}: orders")
    page.get_by_label("Series").select_option(label="/a")
    expect(caption).to_have_text("/a: orders")
    page.locator("tbody tr").first.press("Enter")
    expect(caption).to_contain_text("/a: visits#1 spike")


def test_a_phone_in_another_zone_reads_the_same_hours(report):
    hours = pl.datetime_range(datetime(2024, 3, 1), datetime(2024, 3, 9), "1h", time_zone="Asia/Tokyo", eager=True)
    visits = np.random.default_rng(0).poisson(500, len(hours))
    visits[24 + 13] = 2000
    phone = {"viewport": {"width": 360, "height": 900}, "timezone_id": "America/Los_Angeles"}
    page = report(scan(pl.DataFrame({"hour": hours, "visits": visits})), **phone)
    hover(page, page.locator(MARKS))
    expect(page.locator(TOOLTIP)).to_contain_text("Sat 2 Mar 2024 13:00Actual2,000")
    expect(page.locator("main tbody")).to_contain_text("2 Mar 2024 13:00")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_waterfall_names_its_causes_as_text(report):
    site = stacked(**{MARKUP: traffic(factors={130: 0.3})}, **{name: traffic(seed=ord(name)) for name in "abc"})
    page = report(offbeat.explain(site, start=day(130), end=day(130)))
    expect(page.locator("#chart")).to_contain_text(MARKUP)
    hover(page, page.locator("#chart .mark-rect path").first)
    expect(page.locator(TOOLTIP)).to_contain_text(MARKUP)
    assert page.locator("b, img").count() == 0


def test_one_method_shows_its_evidence(report):
    page = report(offbeat.grubbs(pl.read_csv(EXAMPLES / "sessions.csv")["sessions"], alternative="greater"))
    expect(page.locator(MARKS)).to_have_count(1)
    expect(page.locator("pre")).to_contain_text("G = 5.92")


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
