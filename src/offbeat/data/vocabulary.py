"""What a metric's name hints at. Names break ties: how the values behave comes first."""

import re
from collections.abc import Sequence
from functools import lru_cache

from offbeat.reading.names import is_amount, is_count


def _any_of(words: str, more: str = "") -> re.Pattern[str]:
    """A pattern for any of these whole words, or for `more` as it stands."""
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])" + (f"|{more}" if more else ""))


_POSITION = r"posi(?:tion|ción|ção|zione|tie)|pozycja|позиция"
_RANK = r"(?<![a-z])rank(?:ing)?(?: ?\(.*\))?$|排名|順位"
_SPEED = r"latency|(?:load(?:ing)?|response|blocking) time|time to|lcp|cls|inp|fid|fcp|ttfb|tbt|contentful paint"
_ORDER_VALUE = r"(?:order|basket|cart) (?:value|size)|aov"
_IMPRESSIONS = r"impr\w*|vertoningen|wyświetlenia|показы|展示\w*|表示回数|노출\w*"
_VIEWS, _SESSIONS = r"(?:page|screen)?views|requests|hits", r"sessions|visits"
_ORDERS = r"orders|transactions|purchases"

# "Rate" marks an average only at the end: "Rate limit errors" are counted.
AVERAGED = _any_of(
    r"ctr|cp[aclmv]|roas|rpm|aov|arpu|avg|average|mean|median|pct|percent\w*|p(?:50|75|90|95|99)|tasa|taux|taxa",
    r"(?<![a-z])(?:rate|ratio)(?: ?\(.*\))?$|%|率|平均",
)
"""A name that says in so many words that it is an average."""
SUMMED = _any_of("sum")
QUOTIENT = re.compile(r"(?:(?<![a-z])per |(?<=\w) ?/ ?)(?!(?:second|minute|hour|day|week|month|year)\b)(\w+)[ \w]*\.?$")
"""A name such as "Cost / conv.", with the first word of its denominator as a group."""
USUALLY_AVERAGED = _any_of(
    rf"{_POSITION}|{_SPEED}|{_ORDER_VALUE}|temperature|duration|time on|ms|msec|milliseconds",
    rf"{_RANK}|(?<![a-z])(?:share|price)(?: ?\(.*\))?$",
)
CUMULATIVE = _any_of(r"cum(?:ulative|sum)?|running|total|lifetime|to date|[ym]td", "累計|累计")
POSITION = _any_of(_POSITION, rf"(?<!page )(?<!domain ){_RANK}")
IMPRESSIONS = _any_of(_IMPRESSIONS)
CLICKS = _any_of(r"clicks?|clics?|cliques|klicks?|klik\w*|клики", "クリック数|点击次数|點擊次數|클릭수")
LOWER_IS_BETTER = _any_of(
    rf"{_SPEED}|cp[aclmv]|(?:cost|spend) ?(?:per|/)|bounces?|exit rate|errors?|fail\w*|crash\w*|time ?outs?|[45]xx"
    r"|churn\w*|abandon\w*|unsubscribe\w*|refunds?|complaints?|downtime|absprung\w*|rebote|rebond|rejeição"
)
OUTLAY = _any_of("costs?|spend|spent|expenses?|kosten|costes?|custo|coût|costo")
_MONEY = _any_of(
    r"profit|income|earnings|conversions|umsatz|kosten|omzet|ingresos|costes?|receita|custo|coût|revenus?|ricavi"
)
_PLURAL = re.compile(r"(?<!second)(?<!minute)(?<=[a-z]{2}[^siu\W])s(?: ?\(.*\))?$")

_WEIGHTS = {
    POSITION: [_IMPRESSIONS],
    _any_of("ctr|cpm"): [_IMPRESSIONS],
    _any_of("cpc"): ["clicks"],
    _any_of("cpa"): ["conversions", _ORDERS],
    _any_of("roas"): ["cost|spend"],
    _any_of(_ORDER_VALUE): [_ORDERS, "conversions"],
    _any_of("price"): ["quantity|units", _ORDERS],
    _any_of("temperature"): [],
    _any_of(f"{_SPEED}|page"): [_VIEWS, _SESSIONS, "samples|count", "users|visitors"],
}
"""For the averages that each pattern names, the names of what they are averages over, the likeliest first."""
_ANY_WEIGHT = [_SESSIONS, _VIEWS, "users|visitors", "samples|count|n", "clicks", _IMPRESSIONS, _ORDERS]

FUNNEL = {
    "impressions": _IMPRESSIONS,
    "clicks": r"clicks|klicks|clics?|cliques|klikken|kliknięcia|клики|点击\w*|クリック数|클릭\w*",
    "sessions": rf"{_SESSIONS}|users|visitors|sitzungen|sesiones|sessões|sessioni|sessies|セッション",
    "carts": r"(?:adds?|added) to (?:carts?|baskets?)|carts",
    "checkouts": r"checkouts?",
    "orders": rf"{_ORDERS}|conversions|leads|sign ?ups|bookings|key events|bestellungen|pedidos|commandes|ordini",
    "revenue": r"revenue|sales|turnover|gmv|conv(?:ersions?|\.)? value|umsatz|omzet|ingresos|receita|revenus?|ricavi",
}
"""The stages of a funnel, in order."""
_OFF_FUNNEL = _any_of(r"cost|spend|refund\w*|return\w*|cancel\w*|fail\w*|invalid|lost|bounce\w*|tax|errors?")


@lru_cache(maxsize=4096)
def spoken(name: str) -> str:
    """A name as lower-case words.

    >>> spoken("avgTimeOnPage"), spoken("sum_position")
    ('avg time on page', 'sum position')
    """
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]+", " ", name).lower().strip()


def says(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.search(spoken(name)) is not None


def hints_at_average(name: str) -> bool:
    return not says(SUMMED, name) and any(says(words, name) for words in (AVERAGED, QUOTIENT, USUALLY_AVERAGED))


def hints_at_amount(name: str) -> bool:
    """Whether a name is that of something counted or paid."""
    return (is_amount(name) or says(_MONEY, name) or says(SUMMED, name)) and not hints_at_average(name)


@lru_cache(maxsize=4096)
def funnel_stage(name: str) -> int:
    """How far along a funnel a name is, or -1.

    >>> funnel_stage("Impressions"), funnel_stage("Purchase revenue"), funnel_stage("Cancelled orders")
    (0, 6, -1)
    """
    stages = [stage for stage, words in enumerate(FUNNEL.values()) if says(_any_of(words), name)]
    return -1 if says(_OFF_FUNNEL, name) else max(stages, default=-1)


def is_plural(name: str) -> bool:
    return says(_PLURAL, name)


def likely_weights(average: str, amounts: Sequence[str]) -> list[str]:
    """Those of the columns of `amounts` that an average may have been taken over, the likeliest first.

    >>> likely_weights("Time on page", ["Revenue", "Sessions", "Views"])
    ['Views', 'Sessions']
    """
    quotient = QUOTIENT.search(spoken(average))
    own = next((words for pattern, words in _WEIGHTS.items() if says(pattern, average)), None)
    wanted = [rf"{re.escape(quotient[1])}\w*"] if quotient else _ANY_WEIGHT if own is None else own
    found = []
    for pattern in map(_any_of, wanted):
        # "Sessions" comes before "Engaged sessions".
        found += sorted((name for name in amounts if says(pattern, name)), key=len)
    if wanted is _ANY_WEIGHT:
        found += [name for name in amounts if is_count(name, continental=True)]
    return found
