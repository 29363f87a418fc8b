"""What is told, and when, as mornings go by. Day 0 is a Monday, and the morning of day n sees the days before it."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from invented import day, pages, stacked, traffic


def changed(*changes, days=150, **options):
    """Traffic in which the days from each first to before each stop are multiplied by a factor."""
    return traffic(days, factors={range(first, stop): factor for first, stop, factor in changes}, **options)


def times(table, factor, first, stop=999, *where, metric="clicks"):
    during = pl.all_horizontal(pl.col("date").is_between(day(first), day(stop), "left"), *where)
    return table.with_columns((pl.col(metric) * pl.when(during).then(factor).otherwise(1)).round().cast(int))


COURSES = {
    "nothing": ([], []),
    "spike": ([(101, 102, 3)], [(102, "new", "a"), (103, "recovered", "a")]),
    "outage": ([(101, 104, 0.02)], [(102, "new", "a"), (105, "recovered", "a")]),
    "long dip": ([(101, 111, 0.55)], [(102, "new", "a"), (112, "recovered", "a")]),
    "fall": ([(101, 150, 0.6)], [(102, "new", "a"), (117, "new_level", "a")]),
    "rise": ([(102, 150, 2)], [(103, "new", "a"), (118, "new_level", "a")]),
    "outage that stays": ([(101, 150, 0)], [(102, "new", "a")]),
    "outage that starts at noon": ([(101, 102, 0.5), (102, 105, 0)], [(102, "new", "a"), (106, "recovered", "a")]),
    "half the way back": ([(101, 104, 0.02), (104, 110, 0.6)], [(102, "new", "a"), (111, "recovered", "a")]),
    "half the way back for good": ([(101, 104, 0.02), (104, 150, 0.6)], [(102, "new", "a"), (117, "new_level", "a")]),
    "relapse": (
        [(101, 104, 0.02), (106, 109, 0.02)],
        [(102, "new", "a"), (105, "recovered", "a"), (107, "new", "b"), (110, "recovered", "b")],
    ),
    "relapse for good": (
        [(101, 105, 0.6), (106, 150, 0.6)],
        [(102, "new", "a"), (106, "recovered", "a"), (107, "new", "b"), (122, "new_level", "b")],
    ),
    "outage during a fall": (
        [(101, 150, 0.6), (108, 110, 0)],
        [(102, "new", "a"), (109, "new", "b"), (111, "recovered", "b"), (117, "new_level", "a")],
    ),
    "back from a new level": ([(101, 121, 0.5)], [(102, "new", "a"), (117, "new_level", "a"), (122, "recovered", "a")]),
    "outage after a spike": (
        [(101, 102, 3), (102, 103, 0)],
        [(102, "new", "a"), (103, "recovered", "a"), (103, "new", "b"), (104, "recovered", "b")],
    ),
}


@pytest.mark.parametrize("course", COURSES)
def test_each_event_is_told_once_and_so_is_its_end(site, course):
    changes, news = COURSES[course]
    assert site.given(changed(*changes)).news(range(100, 128)) == news


def test_a_slow_return_is_no_new_level(site):
    table = traffic(150, factors=dict(zip(range(101, 125), np.linspace(0.3, 1, 24), strict=True)))
    (new, (morning, *end)) = site.given(table).news(range(101, 130))
    assert (new, end) == ((102, "new", "a"), ["recovered", "a"]) and morning > 117


def test_the_figures_of_an_alert_follow_it_to_its_end(site):
    table, whole = changed((101, 104, 0.02)), changed()
    site.given(table).news(range(102, 105))
    ((kind, start, end, ongoing, impact, text),) = site.alerts(105, "kind", "start", "end", "ongoing", "impact", "text")
    assert (kind, start, end, ongoing) == ("outage", day(101), day(103), False)
    assert impact == pytest.approx(table["visits"][101:104].sum() - whole["visits"][101:104].sum(), rel=0.06)
    assert text.endswith("Back to normal since 14 Apr 2024")


def test_an_empty_weekend_does_not_end_an_outage(site):
    table = changed((101, 107, 0)).with_columns(pl.col("visits") * (pl.col("date").dt.weekday() < 6))
    assert site.given(table).news(range(101, 112)) == [(102, "new", "a"), (108, "recovered", "a")]


def test_an_outage_stays_open_when_the_time_before_it_has_left_the_data(site):
    table = changed((101, 150, 0), days=155)
    site.given(table).on(102)
    site.holds(table[103:])
    assert site.alerts(145, "status", "kind") == [("ongoing", "outage")]
    assert site.news(range(151, 155)) == [(152, "recovered", "a")]


def test_an_accepted_outage_may_become_the_level_and_is_then_left_alone(site):
    ((key,),) = site.given(changed((101, 150, 0))).alerts(102, "key")
    site.on(None, ack=key)
    assert site.on(103).passed
    assert site.news(range(104, 130)) == [(117, "new_level", "a")]


def test_a_series_with_no_rows_is_never_a_new_level(site):
    table = stacked(a=traffic(140), b=traffic(140, seed=1).filter(~pl.col("date").is_between(day(101), day(129))))
    news = site.given(table, 'by = "page"').news([101, 102, 103, 118, 125, 131, 132], "page", "kind")
    assert news == [(102, "new", "a", "b", "missing"), (131, "recovered", "a", "b", "missing")]


def test_a_stuck_value_is_open_until_it_moves(site):
    table = traffic(140).with_columns(
        pl.when(pl.col("date").is_between(day(98), day(124))).then(1111).otherwise("visits").alias("visits")
    )
    site.given(table).news(range(100, 108))
    assert site.alerts(108, "kind") == [("stuck",)]
    assert [status for _, status, _ in site.news(range(109, 128))] == ["recovered"]


def test_a_fall_that_turns_out_to_be_stuck_keeps_its_key(site):
    is_stuck = pl.col("date").is_between(day(101), day(110))
    site.given(changed().with_columns(visits=pl.when(is_stuck).then(200).otherwise("visits")))
    assert site.news(range(101, 114), "kind") == [(102, "new", "a", "drop"), (112, "recovered", "a", "stuck")]


def test_a_rate_recovers_too(site):
    sessions = traffic(120, level=20_000)["visits"]
    share = np.where((np.arange(120) >= 101) & (np.arange(120) < 104), 0.02, 0.05)
    table = traffic(120).select("date", sessions=sessions, orders=np.random.default_rng(0).binomial(sessions, share))
    site.given(table, 'value = "orders"\nper = "sessions"')
    assert site.news(range(101, 107), "metric") == [(102, "new", "a", "orders"), (105, "recovered", "a", "orders")]


def test_values_below_zero(site):
    profit = np.random.default_rng(0).normal(0, 10, 130) - 200 * (np.arange(130) >= 101)
    news = site.given(traffic(130).select("date", profit=profit)).news(range(101, 120))
    assert news == [(102, "new", "a"), (117, "new_level", "a")]


def test_hours_that_are_watched_hourly_or_daily(site):
    hours, start = np.arange(24 * 30), datetime(2024, 1, 1)
    mean = 500 * (1.2 + np.sin(hours * np.pi / 12)) * np.where((hours >= 604) & (hours < 607), 0.02, 1)
    stamps = [start + timedelta(hours=int(hour)) for hour in hours]
    site.given(pl.DataFrame({"time": stamps, "visits": np.random.default_rng(0).poisson(mean)}))
    assert site.news(stamps[603:611]) == [(stamps[605], "new", "a"), (stamps[608], "recovered", "a")]
    site.state.unlink()
    assert site.news([25, 26, 27], "start", "end") == [(26, "new", "a", stamps[604], stamps[606])]


def test_weeks(site):
    site.given(changed((280, 400, 0.5), days=400), 'every = "week"')
    assert site.news(range(280, 336, 7)) == [(287, "new", "a"), (322, "new_level", "a")]


def test_the_first_run_says_nothing_of_history(site):
    assert site.given(changed((50, 53, 0), (70, 150, 0.6), (97, 98, 3))).news([100, 101]) == []


@pytest.mark.parametrize("pause", [3, 45])
def test_an_incident_between_two_runs_is_told_once(site, pause):
    site.given(changed((101, 102, 0))).on(101)
    result = site.on(101 + pause)
    assert result.alerts.select("status", "start", "end", "ongoing").rows() == [("new", day(101), day(101), False)]
    assert result.passed is False
    assert site.news([101 + pause, 102 + pause]) == []


def test_a_recovery_and_a_relapse_between_two_runs(site):
    site.given(changed((101, 102, 0), (104, 106, 0)))
    assert site.news([102, 105]) == [(102, "new", "a"), (105, "recovered", "a"), (105, "new", "b")]


@pytest.mark.parametrize("first", [97, 60])
def test_restated_periods_are_judged_again(site, first):
    site.given(changed()).on(100)
    site.holds(changed((first, first + 2, 0.3)))
    assert site.news([101, 101, 102], "start", "end") == [(101, "new", "a", day(first), day(first + 1))]


def test_a_restatement_in_one_small_series_is_noticed(site):
    table = stacked(large=traffic(110, level=90_000), small=traffic(110, 1, level=300))
    site.given(table, 'by = "page"').on(100)
    site.holds(times(table, 0.2, 95, 96, pl.col("page") == "small", metric="visits"))
    assert site.news([101], "page", "start") == [(101, "new", "a", "small", day(95))]


def test_a_restatement_closes_an_alert_and_its_reversal_opens_another(site):
    broken = changed((99, 100, 0.3))
    ((first,),) = site.given(broken).alerts(100, "key")
    site.holds(changed())
    ((status, key, text),) = site.alerts(100, "status", "key", "text")
    assert (status, key) == ("recovered", first) and text.startswith("The data no longer shows this")
    site.holds(broken)
    ((status, key),) = site.alerts(100, "status", "key")
    assert status == "new" and key != first


def test_an_incident_is_not_told_again_when_it_is_restated(site):
    site.given(changed((101, 103, 0.3))).news(range(101, 106))
    site.holds(changed((101, 103, 0.35)))
    assert site.news([106, 107]) == []


def test_a_new_unit_is_no_news_and_ends_no_alert(site):
    table = changed((60, 62, 0), (101, 150, 0.5))
    site.given(table).on(102)
    site.holds(table.with_columns(pl.col("visits") * 100))
    assert site.alerts(103) == [("ongoing",)]


def test_known_events_raise_nothing_and_end_nothing(site):
    (site.folder / "events.csv").write_text(f"date,name\n{day(101)},Sale\n{day(106)},Sale again\n")
    site.given(changed((101, 102, 3), (105, 106, 0.4), (107, 109, 0.4)), 'events = "events.csv"')
    assert site.news(range(101, 112)) == [(106, "new", "a"), (110, "recovered", "a")]


def test_filters_apply(site):
    site.given(changed((101, 102, 3), (104, 105, 0.7), (108, 109, 0.2)), "min_change = 0.5", top='direction = "down"')
    assert site.news(range(101, 111)) == [(109, "new", "a"), (110, "recovered", "a")]


def test_a_key_outlasts_a_refined_segment(site):
    table = times(pages(24, 110), 0.1, 101, 102, pl.col("page").str.starts_with("/f1/"))
    site.given(times(table, 0.1, 102, 105, pl.col("page") == "/f1/1"), 'segments = "page"')
    seen = [row for morning in range(102, 107) for row in site.alerts(morning, "key", "status", "page")]
    assert len({key for key, *_ in seen}) == 1
    assert [status for _, status, _ in seen] == ["new", "ongoing", "ongoing", "ongoing", "recovered"]
    assert (seen[0][2], seen[-1][2]) == ("/f1/*", "/f1/1")


def test_a_key_outlasts_a_new_leading_metric(site):
    table = changed((101, 105, 0.3)).with_columns(revenue=changed((102, 107, 0.3), seed=1)["visits"] * 7.5)
    assert site.given(table).news(range(101, 110)) == [(102, "new", "a"), (108, "recovered", "a")]


@pytest.mark.parametrize("second", [pl.col("page") == "/f2/2", pl.lit(True)], ids=["another page", "the whole site"])
@pytest.mark.parametrize("later", [2, 6])
def test_two_events_have_two_keys(site, second, later):
    table = times(pages(24, 115), 0, 101, 999, pl.col("page") == "/f1/1")
    site.given(times(table, 0.05, 101 + later, 103 + later, second), 'segments = "page"')
    news = site.news(range(102, 106 + later))
    assert news == [(102, "new", "a"), (102 + later, "new", "b"), (104 + later, "recovered", "b")]


def test_an_alert_is_open_until_all_its_segments_are_back(site):
    table = times(pages(24, 115), 0, 101, 103, pl.col("page") == "/f1/1")
    site.given(times(table, 0, 101, 107, pl.col("page") == "/f2/2"), 'segments = "page"')
    assert site.news(range(102, 110)) == [(102, "new", "a"), (108, "recovered", "a")]


def test_a_page_that_has_moved_becomes_the_new_level(site):
    has_moved = (pl.col("page") == "/f1/1") & (pl.col("date") >= day(101))
    site.given(
        pages(24, 125).with_columns(page=pl.when(has_moved).then(pl.lit("/f2/new")).otherwise("page")),
        'segments = "page"',
    )
    new, end = site.news(range(101, 122), "kind")
    assert (new[:3], end) == ((102, "new", "a"), (117, "new_level", "a", "move"))


@pytest.mark.parametrize("emptied", [None, 0])
def test_a_column_that_is_emptied_throughout_fails_the_monitor(site, emptied):
    table = traffic().with_columns(orders=traffic(seed=1)["visits"])
    assert site.given(table).on(100).passed
    site.holds(table.with_columns(orders=pl.lit(emptied, pl.Int64)))
    assert "'orders' had values in the last run" in site.on(101).failures[0]
    assert site.given(table, 'value = "visits"').on(102).passed


def test_a_fall_that_goes_on_deepening_has_not_settled(site):
    site.given(traffic(140, factors={100 + n: 0.7 * 0.96**n for n in range(40)}))
    assert site.news(range(101, 125)) == [(101, "new", "a")]
