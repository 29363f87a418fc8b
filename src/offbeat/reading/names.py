"""What a column's name says about it, in the languages that exports commonly come in."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

import polars as pl

from offbeat.errors import InputError

# From the finest unit to the coarsest, so that "Date + hour" names hours and "Year month" months.
_UNITS = {
    "minute": "minute|minuto|minuut|minuta|минута|分|분",
    "hour": "hour|stunde|hora|heure|ora|uur|godzina|hodina|timme|час|saat|jam|giờ|時間|小时|小時|時|时|시간",
    "week": "week|yearweek|woche|kw|semana|semaine|settimana|tydzień|týden|vecka|uge|неделя|hafta|minggu|tuần|週|周|주",
    "weekday": "weekday|dow|dayofweek|wochentag",
    "day": "day|tag|día|dia|jour|giorno|dag|dzień|den|день|gün|hari|ngày|päivä|日|天|일",
    "month": "month|yearmonth|monat|mes|mês|mois|mese|maand|miesiąc|měsíc|månad|месяц|ay|bulan|tháng|月|월",
    "quarter": "quarter|quartal|trimestre|kwartaal|квартал",
    "year": "year|yr|jahr|año|ano|année|anno|jaar|rok|år|год|yıl|tahun|năm|年|년",
    "date": "date|datetime|timestamp|ds|dt|ts|period|datum|fecha|dato|дата|tarih|tanggal|日付|日期|날짜",
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words.split("|")}
_ORDINAL = r"n|nth|index|índice|indice|ter|te|nº|[eé]n[eé]simo|ennesim[oa]|n?i?ème|第|目|thứ|ke|й|я"
_FILLER = (
    rf"{_ORDINAL}|ga|of|the|iso|utc|number|num|no|nr|de|del|do|da|du|la|der|des|event|y+m*d*h*m*"
    r"|start(ing)?|beginning|commencing|end(ing|ed)?"
)
_END = r"end(s|ed|ing)?|stop|to|until|through|(berichts|wochen)?ende|enddatum|bis|fin|fim|fine|término|einde|hasta"
_ID = r"ids?|[ug]uid|sku|isbn|ean|zip|(zip|post)?code|version|(user|client|customer|account|campaign|page|order)id"
_ROW_NUMBER = r"|#|index|level_\d+|unnamed: \d+|__index_level_\d+__|\.\.\.1|row|row[ _]?(nr|num|number)|no\.?|nr\.?"
_ENGLISH_COUNTS = r"clicks|impr|impressions|sessions|users|visits|visitors|views|pageviews|reach|orders|count"
_AMOUNTS = r"followers?|subscribers|fans|likes|shares|plays|downloads|installs|volume|traffic|revenue|sales|spend|cost"
_CONTINENTAL_COUNTS = (
    r"klicks|impressionen|sitzungen|nutzer|besuche|besucher|(seiten)?aufrufe|clics|impresiones|sesiones|usu[aá]rios"
    r"|visitas|cliques|impressões|sessões|utilizadores|visualizações|clic|impressioni|sessioni|utenti|visualizzazioni"
    r"|klikken|vertoningen|sessies|gebruikers|(pagina)?weergaven|kullanıcı(lar)?|oturum(lar)?|pengguna|sesi"
    r"|brugere|sessioner|korisnici|sesije|utilizatori|sesiuni|χρήστες|người|phiên"
)

POSITION_SUMS = ("sum_position", "sum_top_position")
"""What Search Console's bulk export has in place of a position, which follows from them."""


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"日付|日期|時間|小[时時]|[第目年月日天週周]|[a-zß-ɏḀ-ỿº]+|[^\W\d_a-z]+|\d+", spaced)


@lru_cache(maxsize=1024)
def time_unit(name: str) -> str | None:
    """The finest unit of time that a name mentions: "week" for "ISO week of the year"."""
    units = {_UNIT_OF.get(word) for word in _words(name)}
    if {"day", "week"} <= units:
        return "weekday"
    return next((unit for unit in _UNITS if unit in units), None)


@lru_cache(maxsize=1024)
def date_part(name: str) -> str | None:
    """The unit that a column counts, if its name says nothing else: "Hour" does, "Visits per hour" does not."""
    # In Trends' "date: (Ireland)", the word is what people searched for.
    name = re.sub(r"(?<!: )[(（].*", "", name)
    plain = all(word in _UNIT_OF or re.fullmatch(_FILLER, word) for word in _words(name))
    return time_unit(name) if plain else None


def is_clock(name: str) -> bool:
    """Whether a column is named as the time of day."""
    return date_part(name) == "hour" or name.lower() in {"time", "time of day", "zeit", "uhrzeit", "tijd", "время"}


def is_offset(name: str) -> bool:
    """Whether a name is like "Nth day" or "Hour Index"."""
    return date_part(name) is not None and any(re.fullmatch(_ORDINAL, word) for word in _words(name))


def is_end(name: str) -> bool:
    """Whether a column of dates is named like "Week ending", "W/E" or "Reporting ends"."""
    return name.lower() == "w/e" or any(re.fullmatch(_END, word) for word in _words(name))


def is_stamp(name: str) -> bool:
    """Whether a name is like "first_touch_timestamp" or "created_at"."""
    return _words(name)[-1:] in (["timestamp"], ["at"], ["epoch"])


def is_id(name: str) -> bool:
    words = _words(name)
    return bool(words) and (words[0] == "id" or re.fullmatch(_ID, words[-1]) is not None)


def is_count(name: str, *, continental: bool = False) -> bool:
    """Whether a column counts whole things; with `continental`, in a language that writes a thousand as 1.000."""
    words = _words(name)
    counts = _CONTINENTAL_COUNTS if continental else f"{_CONTINENTAL_COUNTS}|{_ENGLISH_COUNTS}"
    is_ratio = re.search(r"[/%]|\b(per|por|pro|par|avg|average|mean|rate|taxa|tasa|m[eé]di[ao])\b", name.lower())
    return not is_ratio and any(re.fullmatch(counts, word) for word in words[:1] + words[-1:])


def is_amount(name: str) -> bool:
    """Whether a column is named as something that is counted or paid."""
    return is_count(name) or any(re.fullmatch(_AMOUNTS, word) for word in _words(name))


def metric_columns(frame: pl.DataFrame) -> list[str]:
    """The numeric columns that are not named as ids, parts of a date or the index of a saved dataframe.

    >>> metric_columns(pl.DataFrame({"Unnamed: 0": [0], "year": [2024], "Campaign ID": [7], "Clicks": [31]}))
    ['Clicks']
    """
    return [name for name, dtype in frame.schema.items() if dtype.is_numeric() and is_metric(name)]


@lru_cache(maxsize=1024)
def is_metric(name: str) -> bool:
    return not (is_id(name) or date_part(name) or is_row_number(name))


def is_row_number(name: str) -> bool:
    return re.fullmatch(_ROW_NUMBER, name.lower()) is not None


def distinct_names(names: Sequence[str | None]) -> list[str]:
    """Number the columns that have no name, or the name of an earlier one."""
    taken: dict[str, int] = {}
    for place, given in enumerate(names, 1):
        name = stem = given or f"column_{place}"
        while name in taken:
            taken[stem] += 1
            name = f"{stem}_{taken[stem]}"
        taken[name] = 1
    return list(taken)


def listing(names: Sequence[str], most: int = 30) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def no_column(name: str, columns: Sequence[str]) -> InputError:
    """The error for a name that is none of these columns."""
    close = get_close_matches(name, columns, 1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return InputError(f"There is no column {name!r}{hint}; the columns are {listing(columns)}.")
