import re
import subprocess
import sys
from dataclasses import replace
from datetime import datetime

import polars as pl
import pytest
from invented import EXAMPLES, day, scan, stacked, traffic
from rich.cells import cell_len

import offbeat
from offbeat.report.comparisons import METHODS
from offbeat.report.terminal import render, table

LONG = "https://example.com/日本語のページ/" + "folder/" * 12


def words(result, **options):
    return " ".join(render(result.view, **options).split())


def widest(text):
    return max(map(cell_len, text.splitlines()))


@pytest.fixture(scope="module")
def drop():
    return scan(traffic(factors={73: 0.3}))


def test_the_three_method_table():
    lines = render(offbeat.compare(EXAMPLES / "sessions.csv").view).splitlines()
    assert lines[2].split() == ["day", "sessions", "z", "z-score", "Tukey", "Grubbs", "votes"]
    assert lines[3].split() == ["120", "580", "5.92", "yes", "yes", "yes", "3"]
    assert lines[9].split() == ["118", "385", "2.44", "-", "yes", "-", "1"]
    assert lines[-1] == "7 of 365 values flagged, 5 by all 3 methods."


@pytest.mark.parametrize("methods", [None, ["zscore", "tukey", "grubbs", "esd"], list(METHODS)])
def test_long_names_and_many_methods_fit_without_cutting_figures(methods):
    one = traffic(28, factors={9: 900}).with_columns(**{"Average engagement time": pl.col("visits") * 2})
    result = offbeat.compare(stacked(**{LONG + "a": one, LONG + "b": one}), by="page", methods=methods)
    text = render(result.view)
    assert widest(text) <= 80
    assert re.search(rf"10 Jan 2024 .* {one['visits'].max():,} ", text)


def test_an_incident_in_plain_words(drop):
    actual, expected = drop.incidents.select("actual", "expected").row(0)
    figures = rf"{expected - actual:.0f} lost \({actual:.0f} against about {round(expected, -1):,.0f}\)"
    assert re.search(rf"#1 major drop Visits 7\d% lower on 14 Mar 2024, {figures} 1 major incident.$", words(drop))


def test_a_shift_is_a_lasting_change():
    text = words(scan(traffic(factors={range(73, 140): 0.6})))
    assert re.search(r"Visits (39|40|41)% lower since 14 Mar 2024, 2\d,\d00 lost so far", text)


def test_known_events_stand_apart():
    events = {"date": [day(73)], "name": ["Strike"]}
    text = render(scan(traffic(factors={73: 0.2, 30: 0.6}), events=events).view)
    assert re.search(r"Unexplained\n#1 .*Explained by known events\n#2 .*Strike", text, re.DOTALL)


def test_what_is_left_out_is_counted():
    view = scan(
        stacked(**{f"/{n}": traffic(seed=n, factors={40 + n: 0.2}) for n in range(30)}),
        by="page",
        severity="major",
        min_change=0.5,
    ).view
    assert re.findall(r"#(\d+)", render(view, limit=3)) == ["1", "2", "3"]
    assert "Not shown: 27 smaller incidents (27 major)." in render(view, limit=3)
    assert re.findall(r"#(\d+)", render(replace(view, checked=(day(0), day(29)))))[-1] == "8"


def test_quiet_results_say_so():
    assert words(scan(traffic())).endswith("Nothing unusual.")
    assert words(offbeat.check(traffic())).endswith("Checked 19 May 2024: nothing unusual.")
    assert words(offbeat.compare([1, 2, 3, 4, 5])).endswith("No method flags any of the 5 values.")


@pytest.mark.parametrize(
    ("falling", "verdict"),
    [
        ("b", r"b \S+ \S+ -\S+ \d+% Left over .* b accounts for .* of the fall\.$"),
        ("abcd", r"Visits fell \d+%. The fall is site-wide\.$"),
        ("", r"The change in visits is within the usual noise\.$"),
    ],
)
def test_explanations(falling, verdict):
    parts = {name: traffic(seed=ord(name), factors={130: 0.4} if name in falling else {}) for name in "abcd"}
    assert re.search(verdict, words(offbeat.explain(stacked(**parts), start=day(130), end=day(130))))


@pytest.mark.parametrize("verb", [offbeat.compare, scan])
def test_markup_and_control_codes_stay_text(verb):
    name, one = "[red]\x1b[2J:smile:", traffic(factors={73: 4}).rename({"visits": "[/b]\x07"})
    result = verb(stacked("^.*$", **{name: one, "other": one}), by="^.*$")
    assert r"[red]\x1b[2J:smile:" in render(result.view, width=120)
    assert r"[/b]\x07" in render(result.view)
    colourless = re.sub(r"\x1b\[[\d;]*m", "", coloured := render(result.view, color=True))
    assert coloured != colourless
    assert colourless.split() == render(result.view).split()


def test_a_wide_table_goes_on_in_blocks_and_loses_no_column():
    frame = pl.DataFrame({"page": [LONG + "end", "\x1b"], **{f"column{n}": [1000.5 + n, None] for n in range(20)}})
    text = table(frame)
    assert widest(text) <= 80
    assert all(f"column{n}" in text and f"{1000.5 + n}" in text for n in range(20))
    assert text.count("/end") == text.count(r"\x1b") == text.count("page") > 1


def test_wide_letters_keep_the_columns_in_line():
    lines = table(pl.DataFrame({"^.*$": ["日本語", "a"], "クリック": [1, 200]})).splitlines()
    assert len({cell_len(line) for line in lines}) == 1


def test_times_are_never_cut_and_no_limit_shows_every_row():
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 3), "1h", time_zone="UTC", eager=True)
    lines = table(times.to_frame("time"), limit=None).splitlines()
    assert (len(lines), lines[-1]) == (50, "2024-01-03 00:00+00:00")


def test_text_needs_no_chart_library():
    code = "import sys, offbeat.report.terminal; sys.exit(bool({'altair', 'jinja2', 'vl_convert'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
