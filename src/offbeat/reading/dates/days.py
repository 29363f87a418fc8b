"""Days as people write them: 2024-02-05, 20240205, 5/2/24, Mon, Feb 5, 2024, 5 de fev. de 2024, 2024-02 and 2024-W06.

A column has few distinct days however long it is, so each spelling is read once, in plain Python.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from itertools import pairwise, product

from offbeat.reading.cells import quoted

Days = list[date | None]

_LANGUAGES = "en es pt de fr it nl pl ru tr id sv da no fi cs uk ro hu el ca sk bg ms he ar hi hr sl lt lv et sr fil"
_ENGLISH_MONTHS = "january february march april may june july august september october november december"
_ENGLISH_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_FILLERS = (
    r"de|del|den|du|of|the|at|um|à|às|st|nd|rd|th|er|o|g|gada|г|р|week|semana|semaine|woche|vom|from|feira"
    r"|ngày|năm|thứ|cn|hai|ba|tư|sáu|bảy|chủ|nhật|[年月日火水木金土曜년월일화수목금토요]+|日?[周週星].*"
)
RANGE = r"\s(?:[-–~]|to)\s(?=.*\d)|(?<=\d{4}-\d\d-\d\d)[,/](?=\d{4}-)"
"""What stands between the first and the last day of a range."""
_WORD = r"[^\d\s.,،/'’()\-]+"
_WRITTEN_DAY = (
    r"(?<!\d)(?:(?:19|20)\d{6}|\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?\.? (?:de )?\w+\.? (?:de )?\d{4}"
    r"|[^\W\d]+\.? \d\d?, \d{4})(?!\d)"
)


def read_days(
    texts: Sequence[str], dayfirst: bool | None = None, context: str = "", *, monthly: bool = False
) -> tuple[Days, str | None]:
    """Each text's day or None, and a doubt if day-first and month-first both fit.

    `context` is the text around the column, and `monthly` says that its name calls its rows months.
    """
    readings = _readings(texts)
    if len(readings) == 1:
        [days] = readings.values()
        # Told the order, a column that only fits the other one is still read: there is nothing else it could mean.
        return days, None
    order = _settle(readings, texts, context, monthly) if dayfirst is None else "dmy" if dayfirst else "mdy"
    if order:
        return readings[order], None
    pairs = list(zip(texts, readings["dmy"], readings["mdy"], strict=True))
    if all(first and second for _, first, second in pairs if first or second):
        text = next(text for text, first, second in pairs if first != second)
        cause = f"has dates such as {quoted(text)}, and day-first and month-first both fit all of them"
    else:
        examples = (quoted(next(row[0] for row in pairs if row[side] and not row[3 - side])) for side in (1, 2))
        cause = f"mixes day-first and month-first dates, such as {' and '.join(examples)}"
    return readings["dmy"], cause


def might_be_day(text: str) -> bool:
    """A quick look that spares most text the search for month names."""
    return len(text) < 60 and bool(
        re.search(r"(?<!\d)(?:19|20)\d\d|\d[-/.] ?\d\d?[-/.] ?\d|^(?:\d\d?\.?[- /])?[^\W\d]{3,}\.?[- /]'?\d\d$", text)
        and not re.search(r"[_|?=#@:]|^/|//|[^\W\d]{3,} [^\W\d]{3,} [^\W\d]{3,}", text)
    )


def days_in(text: str) -> list[date]:
    """The days that titles and comments name beyond doubt."""
    readings = (_readings([found]) for found in re.findall(_WRITTEN_DAY, text)[-20:])
    return [day for reading in readings if len(reading) == 1 for [day] in reading.values() if day]


def month_numbers(texts: Sequence[str]) -> list[int | None]:
    """The months that names such as "March" or "mars" stand for."""
    return [day.month if day else None for day in read_days([f"{text} 2000" for text in texts])[0]]


def weekday_numbers(texts: Sequence[str]) -> list[int | None]:
    """The weekday that each text names beside its month, from 1 for Monday."""
    words = [re.findall(_WORD, _normal(text)) for text in texts]
    known = _known_words({word for own in words for word in own})
    return [next((-known[word] for word in own if known.get(word, 0) < 0), None) for own in words]


def first_of_range(text: str) -> str:
    return re.split(RANGE, text, maxsplit=1)[0]


def _readings(texts: Sequence[str]) -> dict[str, Days]:
    """The different readings that fit the most texts, by the order of day, month and year."""
    spellings = _without_words([_normal(text) for text in texts])
    # "Jan-24" is a month if the months change faster than the numbers, or go round with no 30th. Else it has no year.
    short = [re.fullmatch(r"\W*M(\d+)\W+(\d\d)\W*", text) for text in spellings]
    months, numbers = ({found[part] for found in short if found} for part in (1, 2))
    if len(months) <= len(numbers) and (len(months) < 10 or numbers & {"30", "31"}):
        spellings = ["" if found else text for text, found in zip(spellings, short, strict=True)]
    in_figures = any(re.match(r"\W*\d\d?\W+\d", text) for text in spellings)
    orders = ("dmy", "mdy", "ymd") if in_figures else ("dmy",)
    readings = {order: [_day(text, order) for text in spellings] for order in orders}
    fewest_unread = min(days.count(None) for days in readings.values())
    readings = {order: days for order, days in readings.items() if days.count(None) == fewest_unread}
    if (year_first := readings.pop("ymd", None)) and all(_is_likelier(year_first, days) for days in readings.values()):
        return {"ymd": year_first}
    return {"dmy": readings["dmy"]} if readings.get("dmy") == readings.get("mdy") else readings


def _is_likelier(year_first: Days, other: Days) -> bool:
    """24/03/01 to 24/03/31 is a month of 2024, not the same day in 31 years; 01/01/19 to 01/12/24 is not in 2001."""
    ours, theirs = (sorted({day for day in days if day}) for days in (year_first, other))
    recent = bool(ours) and 2010 <= ours[0].year <= ours[-1].year <= date.today().year + 1
    shorter = 4 * len({day.year for day in ours}) <= len({day.year for day in theirs})
    return recent and shorter and _evenly_spaced(ours) >= _evenly_spaced(theirs)


def _settle(readings: dict[str, Days], texts: Sequence[str], context: str, monthly: bool) -> str | None:
    """The one order that the file gives evidence for."""
    if [day is None for day in readings["dmy"]] != [day is None for day in readings["mdy"]]:
        return None
    days = {order: sorted({day for day in days if day}) for order, days in readings.items()}
    named = days_in(re.sub(r"\b\d\d?/\d\d?/\d+", "", context))
    pairs = [(int(a), int(b)) for a, b in re.findall(r"(?<![\d/.-])(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}(?!\d)", context)]
    inside = {order: sum(min(named) <= day <= max(named) for day in days[order] if named[1:]) for order in days}
    evidence = (
        # Half may lie outside the printed range, when the report compares it with an earlier one.
        [order for order in days if 2 * inside[order] >= len(days[order]) and inside[order] == max(inside.values())],
        [order for order in days if monthly and all(day.day == 1 for day in days[order])],
        [order for order in days if _evenly_spaced(days[order])],
        # No country writes the month first with points.
        ["dmy"] if any(re.search(r"\d\. ?\d+\. ?\d", text) for text in texts) else [],
        # The weakest: a spreadsheet rewrites a column of dates in its own order, and leaves the titles as they were.
        [order for order, side in (("dmy", 0), ("mdy", 1)) if any(pair[side] > 12 for pair in pairs)],
    )
    return next((orders[0] for orders in evidence if len(orders) == 1), None)


def _evenly_spaced(days: list[date]) -> bool:
    """Whether days follow each other as a report's do. 1 to 7 March does either way: as days, or as months."""
    months = [12 * day.year + day.month for day in days]
    steps = months if len({day.day for day in days}) == 1 else [day.toordinal() for day in days]
    return len(days) > 4 and len({after - before for before, after in pairwise(steps)}) == 1


def _normal(text: str) -> str:
    """Lower case, with a range cut down to its first day."""
    # Turkish İ leaves a loose dot, and Hebrew joins "in" to the month.
    text = re.sub("[\u0307\u200e\u200f]|(?<=[0-9] )ב", "", unicodedata.normalize("NFKC", text).lower()).strip()
    text = first_of_range(text)
    # Vietnamese numbers its weekdays as well as its months.
    return re.sub(r"(?:thg|tháng) ?(\d+)", r"M\1 ", re.sub(r"^thứ? \d,", "", text))


def _without_words(texts: list[str]) -> list[str]:
    """Drop weekdays and fillers, and write month names as M1 to M12."""
    found = {word for text in texts if might_be_day(text) for word in re.findall(_WORD, text)}
    best = _known_words(found)

    def replace(text: str) -> str:
        # The last one, because "mar" is also Tuesday in Spanish and French.
        month = next((word for word in reversed(list(re.finditer(_WORD, text))) if best.get(word[0], 0) > 0), None)
        if month:
            text = f"{text[: month.start()]} M{best[month[0]]} {text[month.end() :]}"
        return re.sub(_WORD, lambda word: " " if word[0] in best or re.fullmatch(_FILLERS, word[0]) else word[0], text)

    return [replace(text) for text in texts] if found else texts


def _known_words(found: set[str]) -> dict[str, int]:
    """The months and weekdays among these words, in the language that knows the most of them."""
    words = {word for word in found if not re.fullmatch(f"{_FILLERS}|[qwM]", word)}
    best: dict[str, int] = {}
    for language in _LANGUAGES.split():
        if len(best) == len(words) or len(words) > 40:
            break
        known = {word: number for word in words if (number := _vocabulary(language).get(word)) is not None}
        best = max(best, known, key=len)
    return best


@cache
def _vocabulary(language: str) -> dict[str, int]:
    """A language's months by number, and its weekdays as -1 to -7, whole and cut short."""
    words: dict[str, int] = {}
    for name, month in _calendar_names(language):
        for word in re.findall(_WORD, _normal(name)):
            if not re.fullmatch(_FILLERS, word):
                words |= dict.fromkeys((word[:3], word[:4], word), month)
    return words


def _calendar_names(language: str) -> Iterator[tuple[str, int]]:
    # English is the commonest by far, and loading any locale takes longer than reading a small file.
    if language == "en":
        yield from ((name, -day) for day, name in enumerate(_ENGLISH_DAYS.split(), 1))
        yield from ((name, month) for month, name in enumerate(_ENGLISH_MONTHS.split(), 1))
        return
    from babel import Locale

    locale = Locale(language)
    for kind, names in ((-1, locale.days), (1, locale.months)):
        for width, context in product(("wide", "abbreviated"), ("format", "stand-alone")):
            yield from (
                (name, kind * number) for number, (_, name) in enumerate(sorted(names[context][width].items()), 1)
            )
    if language == "de":
        yield "Mrz", 3  # As Excel writes it.


def _day(text: str, order: str) -> date | None:
    try:
        if week := re.fullmatch(r"(\d{4})[- ]?w(\d\d?)(?:-(\d))?", text):
            return date.fromisocalendar(int(week[1]), int(week[2]), int(week[3] or 1))
        text = re.sub(r"-?q([1-4])", lambda quarter: f" M{3 * int(quarter[1]) - 2} ", text)
        if re.search(r"[^\d\s.,،/'’()M-]", text):
            return None
        month = re.search(r"M(\d+)", text)
        numbers = re.findall(r"(?<![M\d])\d+", re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", text))
        year_first = len(numbers[0]) == 4 or (order == "ymd" and not month)
        if month:
            order = (
                ("y" if text.lstrip().startswith("M") else "Y") if len(numbers) == 1 else "yd" if year_first else "dy"
            )
        elif len(numbers) == 2:
            # 2024.1 and 1.2024 are more often numbers than months.
            order = "" if re.fullmatch(r"\d+[.,]\d+", text) else "ym" if len(numbers[0]) == 4 else "mY"
        elif year_first:
            order = "ymd"
        parts = dict(zip(order, numbers, strict=True))
        written = parts.get("y") or parts["Y"]
        year = int(written)
        if len(written) == 2 and "y" in parts:
            year += 2000 if year < 70 else 1900
        day = date(year, int(month[1] if month else parts["m"]), int(parts.get("d", 1)))
    except (ValueError, IndexError, KeyError, OverflowError):
        return None
    return day if year >= 1000 else None
