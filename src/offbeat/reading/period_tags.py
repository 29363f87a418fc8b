"""The words that say which of two periods a column or a row is of, such as "Last 28 days" and "1/1/25 - 1/31/25"."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from offbeat.errors import InputError
from offbeat.reading.dates.days import read_days

_OLDER = (
    r"prev|previous|prior|preceding|earlier|before|pre|old|older|ago|baseline|compar\w*|ly|py"
    r"|vorherige\w*|vorige\w*|vorher|vor(?:jahr|monat|woche|periode)\w*|vergleich\w*|pr[ée]c[ée]dent\w*|avant"
    r"|anterior\w*|antes|poprzedni\w*|předchozí\w*|föregående|forrige|edelli\w*|önceki|sebelumnya"
    r"|trước|предыдущ\w*|попередн\w*|前の|前[年月週期]\w*|之前|前|上一?[期个]\w*|이전"
)
_NEWER = r"current|curr?|this|now|today|after|post|new|newer|latest|recent|ty|cy|a[ck]?tu[ae]l\w*|nachher|huidige|après"
_LAST = (
    r"last|past|pass?ad[ao]|scors[ao]|letzte\w*|derni[eè]re?s?|[úu]ltim[aeio]s?|afgelopen|laatste|ostatni\w*|posledn\w*|senaste|seneste|siste"
    r"|viimei\w*|son"
    r"|terakhir|qua|последн\w*|останн\w*|過去|过去|最近|지난"
)
_UNITS = (
    r"(?:hour|day|week|month|quarter|year|period|range|date)s?|stunden|tage?n?|wochen?|monate?n?|jahre?s?|zeitraum"
    r"|heures|jours?|semaines?|mois|année|période|horas|d[ií]as?|semanas?|m[eê]s(?:es|[ei])?|a[ñn]n?o|per[ií]odo|giorni"
    r"|dagen|maand(?:en)?|jaar|dn[ií]|miesi\w+|měsíc\w*|dagar(?:na)?|dage|dager|mån[ae]de\w*|päivää|kuukautta|gün|ay"
    r"|hari|bulan|ngày|tháng|дн[еяі]\w*|месяц\w*|місяц\w*|日間?|[かヶ]月間?|天|[个個]月|일|개월"
    r"|same|to|vs|of|the|in|de[lr]?|d[ou]|l|l[ae]s?|los|an|à|même|mismo|mesmo|stesso|gleicher|im|mit|zu|kw"
)
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?"
)
_DAY = r"\d{8}|\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}|\d\d?\.? (?:de )?[^\W\d]{3,}\.? (?:de )?\d{4}"
_YEAR = r"(?:19|20)\d\d"
# The group is atomic, so that a long header cannot make the search try every way to split its digits.
_TAG = re.compile(
    rf"(?>\W*(?:{_DAY}|[qwh]?\d+[dwmy]?|(?:{_OLDER}|{_NEWER}|{_LAST}|{_UNITS}|{_MONTH})(?![^\W\d])))*\W*", re.IGNORECASE
)
_CHANGE = r"changed?|diff\w*|delta|δ|growth|[ywm]o[ywm]|\w*änderung|variaci[óo]n|varia[çz]\w+|variation|cambio|verschil"
_CUT = r"[\s_:|]+(?:- )?|(?<=[a-z])(?=[A-Z(])|(?<=[^\W\d])[-.](?=\w)"
_LONGEST = 120


@lru_cache(maxsize=4096)
def splits(name: str) -> dict[str, str]:
    """Each way to read a header as a tag and a metric. The tag may be empty.

    >>> splits("Clicks (Compare to)")
    {'': 'Clicks (Compare to)', 'Compare to': 'Clicks'}
    """
    cuts = [(name[: cut.start()], name[cut.end() :]) for cut in re.finditer(_CUT, name[:_LONGEST])]
    ways = [("", name), (name, ""), *cuts, *(cut[::-1] for cut in cuts)]
    spaced = ((tag.replace("_", " ").strip(" ()[]-"), rest) for tag, rest in ways)
    return {tag: rest for tag, rest in spaced if _TAG.fullmatch(tag) and rest.count("(") == rest.count(")")}


def both_periods(columns: Sequence[str], metric: str) -> list[str]:
    """The two columns that hold a metric which has no column of its own, or else none.

    >>> both_periods(["Page", "Last 28 days Clicks", "Previous 28 days Clicks"], "clicks")
    ['Last 28 days Clicks', 'Previous 28 days Clicks']
    """
    if metric.casefold() in map(str.casefold, columns):
        return []
    pair = [c for c in columns if not is_change(c) and metric.casefold() in map(str.casefold, splits(c).values())]
    return pair if len(pair) == 2 else []


def is_change(text: str) -> bool:
    """Whether a header or a cell is like "Clicks Difference" or "% change"."""
    return _has(_CHANGE, text.replace("_", " "))


def oldest_first(tags: Sequence[str], dayfirst: bool | None = None) -> tuple[str, str] | None:
    """Two tags in the order of time, or None if they do not show one.

    >>> oldest_first(["Last 28 days", "Previous 28 days"]), oldest_first(["12/1/24 - 12/31/24", "1/1/25 - 1/31/25"])
    (('Previous 28 days', 'Last 28 days'), ('12/1/24 - 12/31/24', '1/1/25 - 1/31/25'))
    """
    spaced = [tag.replace("_", " ") for tag in tags]
    if not all(len(tag) < _LONGEST and _TAG.fullmatch(tag) for tag in spaced):
        return None
    # "Pre-orders" are not the "Orders" of an earlier period, and in "Previous New users" the metric is "New users".
    if ("" in tags and _has("pre", "".join(spaced))) or any(_has(_OLDER, tag) and _has("new", tag) for tag in spaced):
        return None
    keys: list[Any] = list(map(_recency, spaced))
    if keys[0] == keys[1]:
        keys = _days(spaced, dayfirst) or _calendar_places(spaced)
    return None if keys[0] == keys[1] else (tags[0], tags[1]) if keys[0] < keys[1] else (tags[1], tags[0])


def _has(words: str, text: str) -> bool:
    return re.search(rf"(?i)(?<![^\W\d])(?:{words})(?![^\W\d])", text) is not None


def _recency(tag: str) -> int:
    """The "last 28 days" are the present, but "last month" is before this one, and the "previous" before that."""
    return -2 if _has(_OLDER, tag) else -(_has(_LAST, tag) and not re.search(r"\d", tag))


def _days(tags: Sequence[str], dayfirst: bool | None) -> list[Any] | None:
    """The last day that each tag names in full, if both do."""
    written = [re.findall(_DAY, tag) for tag in tags]
    if not all(written):
        return None
    readings = [read_days([*written[0], *written[1]], order)[0] for order in (True, False) if dayfirst in (None, order)]
    ends: list[list[Any]] = [[days[len(written[0]) - 1], days[-1]] for days in readings if None not in days]
    if len({first < second for first, second in ends}) > 1:
        raise InputError(
            f"Either of the periods {tags[0]!r} and {tags[1]!r} may be the newer, since day-first and month-first both "
            "fit. Say which with `dayfirst=True` or `dayfirst=False`."
        )
    return ends[0] if ends else None


def _calendar_places(tags: Sequence[str]) -> list[list[int]]:
    """The year, the month, quarter or week, and the day on which tags such as "Q1 2025" and "Jan 1 - Jan 31" end."""
    months = "jan feb mar apr may jun jul aug sep oct nov dec"
    places = []
    for tag in map(str.lower, tags):
        years = re.findall(rf"(?<!\d){_YEAR}(?!\d)", tag)
        named = [months.index(name[:3]) // 4 + 1 for name in re.findall(rf"\b(?:{_MONTH})\b", tag)]
        numbers = (
            re.findall(r"(?<!\d)\d\d?(?!\d)", tag) if years or named or re.search(r"\b(q|k?w|week) ?\d", tag) else []
        )
        places.append([int(part) for found in (years, named, numbers) for part in found[-1:]])
    if len(places[0]) != len(places[1]) or not places[0]:
        return [[], []]
    # With no year, December comes before January, Q4 before Q1, and week 52 before week 1.
    first, last = sorted(place[0] for place in places)
    is_turn = first == 1 and last in ((4,) if "q" in tags[0].lower() else (12, 52, 53))
    return places[::-1] if is_turn else places
