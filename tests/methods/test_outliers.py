"""How a result reads."""

from pathlib import Path

import numpy as np
import pandas as pd

import offbeat

VISITS = pd.read_csv(Path(__file__).parents[2] / "examples" / "sessions.csv").iloc[:, -1].to_numpy()
MARKUP = pd.Series([3, 4, 5, 4, 90], index=[*"abcd", "</pre><b>\x1b[2J"])


def test_one_step_reads_as_a_verdict_and_its_evidence():
    assert repr(offbeat.grubbs(VISITS)).splitlines() == [
        "Grubbs' test, two-sided: 580 (position 119) is an outlier",
        "G = 5.92, U = 0.9034, critical 3.78 at alpha 0.05, p = 4.7e-07, n = 365",
    ]


def test_a_miss_names_the_value_that_was_tested():
    assert repr(offbeat.dixon([1, 2, 3, 5])).splitlines()[::2] == [
        "Dixon's test, two-sided: no outliers",
        "Tested 5 (position 3).",
    ]


def test_a_close_call_gets_more_digits():
    assert "G = 1.151, U = 0.006508, critical 1.154" in repr(offbeat.grubbs([4.1, 9.7, 4.6]))


def test_every_step_is_listed():
    headline, _, header, *rows = repr(offbeat.grubbs(VISITS, iterate=True)).splitlines()
    assert headline == "Grubbs' test, two-sided, iterated: 5 outliers"
    assert header.split() == ["step", "position", "value", "G", "U", "critical", "p", "outlier"]
    assert [row.split()[-1] for row in rows] == ["yes"] * 5 + ["no"]


def test_a_long_list_is_cut_and_starts_with_the_strongest():
    lines = repr(offbeat.tukey([*np.linspace(0, 1, 200), *range(10, 40)])).splitlines()
    assert lines[3].split()[:2] == ["229", "39"]
    assert lines[-1] == "and 10 more in .positions"


def test_labels_stay_text():
    result = offbeat.tukey(MARKUP)
    assert "\x1b" not in repr(result)
    assert "&lt;/pre&gt;&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_chart_and_page(tmp_path):
    result, path = offbeat.hampel(MARKUP), tmp_path / "report.html"
    assert "Hampel filter" in result.plot().to_json()
    page = result.to_html(path)
    assert page == path.read_text(encoding="utf-8")
    assert "is an outlier" in page
    assert "</pre><b>" not in page
