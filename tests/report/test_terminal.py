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


def with_incidents(result, *changes):
    """The result's view, with one incident for each mapping of changed columns."""
    first = result.view.incidents.row(0, named=True)
    rows = [first | {"id": index} | change for index, change in enumerate(changes, 1)]
    return replace(result.view, incidents=pl.DataFrame(rows, schema=result.view.incidents.schema))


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
    view = with_incidents(drop, {"actual": 412, "expected": 1483.2, "change": -0.722, "severity": "major"})
    assert "#1  major  drop  14 Mar 2024: 412 visits, expected about 1,480 (-72%)" in render(view)
    assert render(view).endswith("\n1 major incident.")


def test_a_shift_is_a_lasting_change(drop):
    view = with_incidents(drop, {"kind": "shift_down", "ongoing": True, "end": day(139), "change": -0.31})
    assert "since 14 Mar 2024: visits about 31% lower" in render(view)


@pytest.mark.parametrize("expected", [0.0, None, float("inf"), float("nan"), 1e-300])
def test_no_percentage_without_a_change(drop, expected):
    text = render(with_incidents(drop, {"actual": 9, "expected": expected, "change": None}))
    assert "9 visits" in text
    assert "%" not in text


def test_metrics_that_moved_together_are_one_entry_and_the_largest_leads():
    visits = traffic(factors={30: 0.1, 73: 0.5})
    both = visits.with_columns(orders=traffic(seed=1, level=700, factors={73: 0.4})["visits"])
    entries = r"31 Jan 2024: \d+ visits.* 14 Mar 2024: \d+ visits, [^#]* #3 \w+ drop and \d+ orders"
    assert re.search(entries, words(scan(both)))


def test_known_events_stand_apart(drop):
    text = render(with_incidents(drop, {"event": "Strike"}, {"start": day(3), "end": day(3)}))
    assert re.search(r"Unexplained\n#2 .*Explained by known events\n#1 .*Strike", text, re.DOTALL)


def test_what_is_left_out_is_counted(drop):
    view = with_incidents(drop, *[{"start": day(n), "end": day(n), "severity": "major"} for n in range(30)])
    assert re.findall(r"#(\d+)", render(view, limit=3)) == ["1", "2", "3"]
    assert "Not shown: 27 smaller incidents (27 major)." in render(view, limit=3)
    assert len(render(replace(view, checked=(day(0), day(29)))).splitlines()) <= 15


def test_quiet_results_say_so():
    assert words(scan(traffic())).endswith("Nothing unusual.")
    assert words(offbeat.check(traffic())).endswith("Checked 19 May 2024: nothing unusual.")
    assert words(offbeat.compare([1, 2, 3, 4, 5])).endswith("No method flags any of the 5 values.")


@pytest.mark.parametrize(
    ("falling", "verdict"),
    [
        ("b", r"b \S+ \S+ -\S+ \d+% Left over .* b accounts for .* of the fall in visits\.$"),
        ("abcd", r"The fall in visits is site-wide\.$"),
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
