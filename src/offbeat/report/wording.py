"""Numbers, periods and series in the words a person would use."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

import polars as pl

from offbeat.data.metrics import Metric
from offbeat.report.views import View

Record = Mapping[str, Any]

# Control codes, line separators, and the overrides that would reverse the text after them.
CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
MISSING = "-"
NOT_SET = "(not set)"
TOTAL = "Total"
MOST_DIGITS = 15


def plain(text: str) -> str:
    r"""Text with its control codes spelled out, so that they cannot act on a terminal.

    >>> print(plain("\x1b[2Jhome"))
    \x1b[2Jhome
    """
    return re.sub(CONTROL, lambda code: ascii(code[0])[1:-1], text)


def number(value: float | None, digits: int = 4) -> str:
    """A number to so many significant digits, though never rounded left of its decimal point.

    >>> number(12345.6), number(114.5), number(0.031234), number(4.7e-7), number(None)
    ('12,346', '114.5', '0.03123', '4.7e-07', '-')
    """
    if value is None or math.isnan(value):
        return MISSING
    if not 1e-4 <= abs(value) < 10**MOST_DIGITS:
        return f"{value + 0:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - magnitude(value))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def against(actual: float | None, expected: float | None) -> tuple[str, str]:
    """A value and its estimate, the estimate rounded as far as leaves the gap between them clear.

    >>> against(412, 1483.2), against(1_000_450, 1_000_020.4)
    (('412', '1,480'), ('1,000,450', '1,000,020'))
    """
    if actual is None or not expected or not math.isfinite(actual - expected):
        return number(actual), number(expected)
    digits = min(MOST_DIGITS, max(3, magnitude(expected) - magnitude(actual - expected or expected) + 2))
    return number(actual, digits), number(float(f"{expected:.{digits}g}"), digits)


def decimals(values: pl.Series) -> int | None:
    """The decimal places that suit a whole column, or None if it needs powers of ten."""
    finite = values.cast(pl.Float64).filter(values.cast(pl.Float64).is_finite())
    sizes: Any = finite.abs().filter(finite != 0)
    if sizes.is_empty():
        return 0
    if sizes.max() >= 10**MOST_DIGITS or sizes.median() < 1e-6:
        return None
    spread: Any = (finite - finite.min()).max() or sizes.max()
    most = min(MOST_DIGITS, max(1, 2 - magnitude(min(sizes.median(), spread))))
    # Figures that were typed in, such as prices, keep a place or two more than computed ones are given.
    return next((places for places in range(most + 2) if (finite.round(places) == finite).all()), most)


def numbers(values: pl.Series) -> list[str]:
    """A short column of numbers with their decimal points in line."""
    places = decimals(values)
    return [number(value) if value is None or places is None else f"{value:z,.{places}f}" for value in values]


def percent(fraction: float | None, sign: str = "+") -> str:
    """A fraction in percent, with a decimal where rounding would make it look like none or all.

    >>> percent(-0.72), percent(0.034), percent(-0.997), percent(0.5, sign="")
    ('-72%', '+3.4%', '-99.7%', '50%')
    """
    if fraction is None or not math.isfinite(fraction):
        return ""
    digits = 3 if 0.99 < abs(fraction) < 1 else 2
    return f"{sign if fraction > 0 else ''}{number(100 * fraction, digits)}%"


def signed(value: float | None) -> str:
    return "" if value is None else ("+" if value > 0 else "") + number(value, 3)


def in_unit(metric: Metric, figure: str) -> str:
    """A figure with the unit that its column had.

    >>> in_unit(Metric("Cost", unit="$"), "-12"), in_unit(Metric("CTR", unit="%"), "3.2")
    ('-$12', '3.2%')
    >>> in_unit(Metric("Cost", unit="CHF"), "12"), in_unit(Metric("Time on page", unit="s"), "125")
    ('12 CHF', '2 min 5 s')
    """
    unit, digits = metric.unit, figure.lstrip("+-")
    if not unit or figure in ("", MISSING):
        return figure
    sign = figure.removesuffix(digits)
    if unit == "s" and math.isfinite(seconds := float(digits.replace(",", ""))) and seconds >= 60:
        hours, minutes = divmod(round(seconds / 60), 60)
        return sign + (f"{hours:,} h {minutes} min" if hours else "{} min {} s".format(*divmod(round(seconds), 60)))
    return f"{figure}%" if unit == "%" else f"{figure} {unit}" if unit.isalpha() else f"{sign}{unit}{digits}"


def affixes(metric: Metric) -> tuple[str, str]:
    """What stands before and after a small figure, for axes.

    >>> affixes(Metric("Cost", unit="$")), affixes(Metric("Cost", unit="CHF"))
    (('$', ''), ('', ' CHF'))
    """
    before, _, after = in_unit(metric, "1").partition("1")
    return before, after


def amount(metric: str, figure: str) -> str:
    """A count goes before its name, as in "412 clicks", and anything else after it, as in "CTR 3.2"."""
    return f"{figure} {metric}" if metric.endswith("s") and "." not in figure else f"{metric} {figure}"


def count(many: int, noun: str) -> str:
    return f"{many:,} {noun}{'' if many == 1 or noun.endswith('s') else 's'}"


def listed(words: Sequence[str], most: int = 4) -> str:
    """Words as a phrase: "a, b and c", or "a, b, c and 9 more"."""
    shown = [*words[: most - 1], f"{len(words) - most + 1:,} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def moment(view: View, when: Any) -> str:
    """One period: "14 Mar 2024", "Mar 2024", "14 Mar 2024 13:00" or "day 45"."""
    if not isinstance(when, date):
        return f"{view.time_name or 'row'} {when}"
    step = view.step or ""
    if step == "year":
        return f"{when.year}"
    if "month" in step or "quarter" in step:
        return f"{when:%b %Y}"
    day = f"{when.day} {when:%b %Y}"
    if isinstance(when, datetime) and (when.time() != time() or re.search("hour|minute|second", step)):
        return f"{day} {when.time().isoformat('auto' if when.second or when.microsecond else 'minutes')}"
    return f"week of {day}" if step == "week" else day


def period(view: View, start: Any, end: Any) -> str:
    """A run of periods, saying once what its ends share: "14 to 16 Mar 2024", "14 Mar 2024 13:00 to 15:00"."""
    first, last = moment(view, start), moment(view, end)
    if end is None or start == end:
        return first
    if not isinstance(start, date):
        return f"{first} to {end}"
    if ":" in first + last:
        return f"{first} to {last.removeprefix(first.rpartition(' ')[0] + ' ')}"
    if start.year == end.year:
        first = first.removesuffix(f" {start:%b %Y}" if start.month == end.month else f" {start.year}")
    return f"{first.replace('week', 'weeks')} to {last.removeprefix('week of ')}"


def series_name(view: View, record: Record) -> str:
    """What the keys of a row are called: "/help/* on mobile", "store 12", "Total", or "" if there are none."""
    own = [_label(key, record[key]) for key in view.keys if key not in view.segments]
    parts = [_label(key, record[key]) for key in view.segments if record[key] is not None]
    pages = [part for part in parts if part.startswith(("/", "http"))]
    others = [part for part in parts if part not in pages]
    segment = " on ".join(filter(None, [", ".join(pages), ", ".join(others)]))
    return ", ".join(filter(None, [*own, segment])) or (TOTAL if view.segments else "")


def row_name(view: View, record: Record) -> str:
    """What a row of a table with no time is called, or "" if it has no labels."""
    return ", ".join(_label(label, record[label]) for label in view.naming or view.labels if label in record)


def _label(column: str, value: Any) -> str:
    """A value that says nothing by itself, such as 12 or True, takes its column's name along."""
    text = NOT_SET if value is None or value == "" else str(value)
    mute = text.lower() in (NOT_SET, "true", "false") or re.fullmatch(r"[\d\s.:+-]*", text)
    return f"{column} {text}" if mute else text


def magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if math.isfinite(value) else 0
