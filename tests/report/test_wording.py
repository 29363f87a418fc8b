from datetime import date, datetime

import polars as pl
import pytest

from offbeat.report import wording
from offbeat.report.views import View


def view(step=None, keys=(), segments=()):
    return View(source="", time_name="day", step=step, keys=keys, segments=segments, notes=())


@pytest.mark.parametrize(
    ("step", "start", "end", "words"),
    [
        ("day", date(2024, 3, 4), date(2024, 3, 4), "4 Mar 2024"),
        ("day", datetime(2024, 3, 4), datetime(2024, 3, 6), "4 to 6 Mar 2024"),
        ("day", date(2024, 3, 30), date(2024, 4, 2), "30 Mar to 2 Apr 2024"),
        ("day", date(2023, 3, 4), date(2024, 3, 6), "4 Mar 2023 to 6 Mar 2024"),
        ("week", date(2024, 3, 4), date(2024, 3, 11), "weeks of 4 to 11 Mar 2024"),
        ("month", date(2024, 3, 1), date(2024, 5, 1), "Mar to May 2024"),
        ("hour", datetime(2024, 3, 4), datetime(2024, 3, 4, 2), "4 Mar 2024 00:00 to 02:00"),
        ("hour", datetime(2024, 3, 4, 23), datetime(2024, 3, 5), "4 Mar 2024 23:00 to 5 Mar 2024 00:00"),
        (None, 45, 47, "day 45 to 47"),
    ],
)
def test_periods(step, start, end, words):
    assert wording.period(view(step), start, end) == words


@pytest.mark.parametrize(
    ("device", "page", "name"),
    [
        ("mobile", "/help/*", "/help/* on mobile"),
        (None, "/", "/"),
        ("(not set)", None, "device (not set)"),
        (3, None, "device 3"),
        (None, None, "Total"),
    ],
)
def test_segment_names(device, page, name):
    keys = ("device", "page")
    assert wording.series_name(view(keys=keys, segments=keys), {"device": device, "page": page}) == name


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([580.0, 1500.0], ["580", "1,500"]),
        ([3.2, 7.0, None], ["3.2", "7.0", "-"]),
        ([1 / 30, 1 / 70], ["0.0333", "0.0143"]),
        ([1e9 + 0.25, 1e9 + 0.5], ["1,000,000,000.25", "1,000,000,000.50"]),
        ([1e-200, 2.5e-200], ["1e-200", "2.5e-200"]),
        ([1e300, float("inf")], ["1e+300", "inf"]),
    ],
)
def test_a_column_keeps_its_differences_at_any_size(values, cells):
    assert wording.numbers(pl.Series(values)) == cells
