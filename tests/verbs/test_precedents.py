"""A holiday or an event that has happened before is expected to do what it did then."""

from datetime import date, timedelta

import holidays
import polars as pl
from invented import MONDAY, scan, traffic

import offbeat

FRIDAYS = [date(2024, 11, 29), date(2025, 11, 28), date(2026, 11, 27)]
SALES = {"date": FRIDAYS, "name": ["Black Friday"] * 3}


def shop(last):
    factors = {(friday - MONDAY).days: factor for friday, factor in zip(FRIDAYS, (3, 3, last), strict=True)}
    return traffic((FRIDAYS[-1] - MONDAY).days + 1, factors=factors)


def test_a_sale_like_the_last_two_is_normal_and_half_of_it_is_an_unexplained_drop():
    assert offbeat.check(shop(3), events=SALES).incidents.is_empty()
    halved = offbeat.check(shop(1.5), events=SALES)
    assert halved.incidents.select("kind", "event").rows() == [("drop", None)] and not halved.passed


def test_a_firm_that_closes_on_holidays_may_close_on_a_new_one():
    closed = holidays.country_holidays("NL", years=[2024, 2025])
    table = traffic(730).with_columns(pl.col("visits") * ~pl.col("date").is_in(list(closed)))
    assert date(2025, 5, 5) in closed and date(2024, 5, 5) not in closed
    assert scan(table, holidays="NL").passed


def test_one_that_stays_open_may_not():
    assert not scan(traffic(730, factors={(date(2025, 5, 5) - MONDAY).days: 0}), holidays="NL").passed


def test_easter_in_britain_is_quiet_from_friday_to_monday():
    fridays = date(2024, 3, 29), date(2025, 4, 18), date(2026, 4, 3)
    quiet = {(friday + timedelta(n) - MONDAY).days: 0.55 for friday in fridays for n in range(4)}
    assert scan(traffic(1000, factors=quiet), holidays="GB").passed


def test_an_event_lends_its_name_to_a_change_that_rolls_out_during_it():
    factors = {n: 1 - 0.5 * min((n - 200) / 14, 1) for n in range(200, 300)}
    update = {"start": [MONDAY + timedelta(200)], "end": [MONDAY + timedelta(214)], "name": ["Core update"]}
    found = scan(traffic(300, factors=factors), events=update).incidents
    assert found.select("kind", "event").rows() == [("shift_down", "Core update")]


def test_a_date_that_is_absent_every_year_is_not_missing():
    table = traffic(1000).filter(pl.col("date").dt.strftime("%m-%d") != "12-25", pl.col("date") != date(2025, 3, 5))
    assert scan(table).incidents.select("kind", "start").rows() == [("missing", date(2025, 3, 5))]
