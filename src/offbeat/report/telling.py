"""Stories and trends as sentences."""

from collections.abc import Sequence

from offbeat.data.metrics import Metric
from offbeat.report import wording
from offbeat.report.views import Course, View
from offbeat.report.wording import Record, against, in_unit, listed, moment, number, percent, period, series_name

HELD_SHARE = 0.2
"""A factor that carries less than this share of a change has held."""
HELD_POSITION = 0.05
"""So has a position that moved by less than this share of itself."""
MOST_NAMED = 3
MILLION = 1_000_000
CHECK_TAGGING = "Check tagging and redirects"


def story_text(view: View, story: Record, members: Sequence[Record], courses: Sequence[Course]) -> str:
    """What happened, where and when, what it cost, and what drove it. The first of the `members` leads."""
    metric, kind = view.metric(story["metric"]), story["kind"]
    own = [member for member in members if member["metric"] == story["metric"]]
    when = _when(view, story) + (f" ({story['event']})" if story["event"] else "")
    if kind == "move":
        movers = [member for member in own if member["moved"]]
        left, came = (
            _names(view, [m for m in movers if (m["actual"] > m["expected"]) == way]) for way in (False, True)
        )
        gained = sum(max(member["actual"] - member["expected"], 0) for member in movers)
        sizes = f"{_amount(metric, story['impact'])} lost and {_amount(metric, gained)} gained"
        return f"{capital(metric.title)} moved from {left} to {came} {when}: {sizes}. {CHECK_TAGGING}"
    where = _names(view, own)
    is_part = where not in ("", wording.TOTAL)
    subject = capital(metric.title) + f" in {where}" * is_part
    change = _change(metric, story, when, is_part and bool(view.segments))
    told = {metric.title, *(course.metric.title for course in courses)}
    others = {member["metric"]: member for member in reversed(members) if member["metric"] not in told}
    details = [course_text(course) for course in courses if not (course.metric.is_position and _has_held(course))]
    details += [_briefly(view.metric(name), member) for name, member in reversed(others.items())]
    details = details[: 2 * MOST_NAMED] + [f"{len(details) - 2 * MOST_NAMED:,} more changed"] * (
        len(details) > 2 * MOST_NAMED
    )
    return f"{subject} {change}" + (f": {', '.join(details)}" if details else "")


def _change(metric: Metric, story: Record, when: str, is_part: bool) -> str:
    kind, impact = story["kind"], story["impact"]
    actual, expected = (in_unit(metric, figure) for figure in against(story["actual"], story["expected"]))
    if kind == "missing" and story["actual"]:
        return f"partly missing {when}, {actual} against about {expected}"
    if kind == "missing":
        return f"missing {when}" + f", about {expected} expected" * metric.adds_up
    if kind == "stuck":
        return f"stuck at {in_unit(metric, number(story['actual'] / (story['steps'] if metric.adds_up else 1)))} {when}"
    if metric.is_position:
        return f"{moved(metric, story['actual'], story['expected'])} {when}, by {_places(abs(impact))}"
    if not story["expected"] and metric.adds_up and (kind == "shift_up" or is_part or when.startswith("for ")):
        return f"new {when}, {actual} {'so far' if story['ongoing'] else 'in all'}"
    size = f"{percent(abs(story['change']), sign='')} " if story["change"] is not None else ""
    change = "at zero" if story["actual"] == 0 else f"{size}{'higher' if impact > 0 else 'lower'}"
    if not metric.adds_up or not size:
        return f"{change} {when}, {actual} against about {expected}"
    cost = _cost(metric, impact, story["actual"] % 1 == 0) + " so far" * (story["ongoing"] and story["steps"] > 1)
    return f"{change} {when}, {cost}" + f" ({actual} against about {expected})" * (not kind.startswith("shift"))


def _when(view: View, story: Record) -> str:
    if name := wording.row_name(view, story):
        return f"for {name}"
    first = moment(view, story["start"])
    if story["ongoing"] and story["start"] != story["end"]:
        return f"since {first.replace('week', 'the week')}"
    if story["start"] != story["end"]:
        span = period(view, story["start"], story["end"])
        return f"in the {span}" if span.startswith("week") else f"from {span}"
    if view.step in ("week", "month", "quarter", "year"):
        return f"in {first.replace('week', 'the week')}"
    return f"{'on' if view.step or view.time_name == 'day' else 'at'} {first}"


def _names(view: View, members: Sequence[Record]) -> str:
    names = list(dict.fromkeys(series_name(view, member) for member in members))
    return names[0] if wording.TOTAL in names[:1] else listed([n for n in names if n != wording.TOTAL], MOST_NAMED)


def _has_held(course: Course) -> bool:
    metric, actual, expected, share = course
    return abs(actual - expected) < HELD_POSITION * expected if metric.is_position else abs(share) < HELD_SHARE


def course_text(course: Course) -> str:
    """As in "orders held" or "order value fell from 60 to 42"."""
    metric, actual, expected, _ = course
    name = _within(metric.familiar_name or metric.title)
    if _has_held(course):
        return f"{name} held"
    return (
        f"{name} {'rose' if actual > expected else 'fell'}"
        if metric.adds_up
        else f"{name} {moved(metric, actual, expected)}"
    )


def _briefly(metric: Metric, member: Record) -> str:
    if member["kind"] in ("missing", "stuck"):
        return f"{_within(metric.title)} {member['kind']}"
    return course_text(Course(metric, member["actual"], member["expected"], share=1))


def moved(metric: Metric, actual: float, expected: float) -> str:
    """As in "fell from 60 to 42"."""
    if metric.is_position:
        return f"{'slipped' if actual > expected else 'improved'} from {expected:.1f} to {actual:.1f}"
    now, then = (in_unit(metric, figure) for figure in against(actual, expected))
    return f"{'rose' if actual > expected else 'fell'} from {then} to {now}"


def _places(many: float) -> str:
    return f"{many:.1f} places"


def _amount(metric: Metric, impact: float, is_whole: bool = True) -> str:
    """An estimate, so in hundreds once it is large, and then in millions."""
    size = abs(impact)
    if MILLION <= size < MILLION**2 and metric.unit != "s":
        return in_unit(metric, number(size / MILLION, 3) + " million")
    return in_unit(
        metric, number(round(size, -2) if size >= 10_000 else round(size) if is_whole and size >= 1 else size, 3)
    )


def _cost(metric: Metric, impact: float, is_whole: bool = True) -> str:
    """More errors or more spend are no gain."""
    is_plain = metric.lower_is_better or metric.is_outlay
    return f"{_amount(metric, impact, is_whole)} {(('less', 'more') if is_plain else ('lost', 'gained'))[impact > 0]}"


def capital(name: str) -> str:
    return name[:1].upper() + name[1:] if name.replace(" ", "").isalpha() else name


def _within(name: str) -> str:
    """A column's name inside a sentence: "Impressions" loses its capital, and "CTR" and "Brno_1" do not."""
    is_plain = all(word.isalpha() and word[1:].islower() for word in name.split() if len(word) > 1)
    return name.lower() if is_plain else name


def trend_text(view: View, trend: Record) -> str:
    metric, where = view.metric(trend["metric"]), series_name(view, trend)
    is_part = any(trend[key] is not None for key in view.segments)
    subject = capital(metric.title) + (f" in {where}" if where not in ("", wording.TOTAL) else "")
    way = "growing" if trend["impact"] > 0 else "falling"
    pace = f"{percent(abs(trend['per_month']), sign='')} a month{' against the total' * is_part}"
    sizes = f"{percent(trend['change'])} in all, about {_cost(metric, trend['impact'])}"
    return f"{subject} {way} {pace} since {trend['start']:%b %Y}: {sizes}"
