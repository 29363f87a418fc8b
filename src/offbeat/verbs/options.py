"""Every option, declared once. The library's signatures, the command's flags and the monitor file follow from here.

This module imports nothing heavy, so that `offbeat --help` is instant.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import date, timedelta, tzinfo
from numbers import Integral, Real
from typing import Any, Literal

from offbeat import spans
from offbeat.errors import InputError

Check = Callable[[str, Any], Any]
"""Takes an option's name and what was given, and returns the value to use or raises `InputError`."""

FALSE_ALARMS = 0.2
"""False incidents in a year of a clean series, unless another number is asked for: one in five years."""
MOST_STAGES = 10
LIKE_PERCENT = 10
"""A fraction this large was surely meant as a percentage, and as a filter it would hide every fall."""


def option(summary: str, metavar: str = "", check: Check | None = None, default: Any = None, **flag: Any) -> Any:
    """Declare an option. None stands for its default. `flag` is what else the command needs to know."""
    return field(default=default, metadata={"check": check, "help": summary, "metavar": metavar or None, **flag})


def whole(name: str, given: Any, least: int = 1) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < least:
        raise InputError(f"`{name}=` must be a whole number of at least {least}, not {given!r}.")
    return int(given)


def _positive(name: str, given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 < float(given) < math.inf:
        raise InputError(f"`{name}=` must be a number above 0, not {given!r}.")
    return float(given)


def _size(name: str, given: Any) -> float:
    return 0.0 if given == 0 else _positive(name, given)


def _share(name: str, given: Any) -> float:
    if (size := _size(name, given)) >= LIKE_PERCENT:
        raise InputError(f"`{name}=` takes a fraction below {LIKE_PERCENT}. For {size:g}%, give {size / 100:g}.")
    return size


def _since(name: str, given: Any) -> date | int:
    """A date or, for data with none, a period's number."""
    return int(given) if isinstance(given, Integral) or str(given).isdigit() else spans.moment(name, given)


def _one_of(*choices: str) -> Check:
    def check(name: str, given: Any) -> str:
        if given not in choices:
            raise InputError(f"`{name}=` takes {', '.join(choices[:-1])} or {choices[-1]}, not {given!r}.")
        return str(given)

    return check


def _columns(name: str, given: Any) -> tuple[str, ...]:
    """One column's name or a list of them. pandas labels need not be strings."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(dict.fromkeys(map(str, given if several else [given])))


def _column(name: str, given: Any) -> str | None:
    if len(names := _columns(name, given)) > 1:
        raise InputError(f"`{name}=` takes one column, not {len(names)}.")
    return names[0] if names else None


def _time(name: str, given: Any) -> str | Literal[False] | None:
    return False if given is False else _column(name, given)


def _treatments(name: str, given: Any) -> tuple[tuple[str, str], ...]:
    """Pairs of a column and how to treat it, from a mapping or from texts such as "LCP=average"."""
    items = given.items() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else [given]
    pairs = [item if isinstance(item, tuple) else str(item).rpartition("=")[::2] for item in items]
    if not all(len(pair) == 2 and str(pair[0]) for pair in pairs):
        raise InputError(f"`{name}=` takes a column and how to treat it, as in 'LCP=average', not {given!r}.")
    return tuple((str(column), _one_of("sum", "average", "cumulative")(name, how)) for column, how in pairs)


def _control(name: str, given: Any) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """Each column with its labels, from a mapping or from texts such as "page=/blog/*"."""
    items = given.items() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else [given]
    found: dict[str, tuple[str, ...]] = {}
    for item in items:
        column, labels = item if isinstance(item, tuple) and len(item) == 2 else str(item).partition("=")[::2]
        if not isinstance(item, tuple) and "=" not in str(item) and found:
            column, labels = list(found)[-1], item  # "device=mobile,tablet" was split at its comma.
        if labels == "" or not _columns(name, labels):
            raise InputError(f"`{name}=` takes a column and its untouched labels, as in 'page=/blog/*', not {given!r}.")
        found[str(column)] = found.get(str(column), ()) + _columns(name, labels)
    return tuple(found.items())


def _funnel(name: str, given: Any) -> tuple[str, ...]:
    if len(columns := _columns(name, given)) == 1 or len(columns) > MOST_STAGES:
        raise InputError(f"`{name}=` takes 2 to {MOST_STAGES} columns in order, as in sessions, orders and revenue.")
    return columns


@dataclass(frozen=True)
class Checked:
    """Options whose values are checked, and brought to one form, as they are made."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            given, check = getattr(self, declared.name), declared.metadata["check"]
            value = declared.default if given is None else check(declared.name, given) if check else given
            object.__setattr__(self, declared.name, value)


@dataclass(frozen=True)
class ReadOptions(Checked):
    value: Any = option(
        "a metric; repeat it, or use commas, for several (default: every numeric column)",
        "COLUMN",
        _columns,
        (),
        several=True,
    )
    _: KW_ONLY
    table: str | None = option("the zip member, sheet or title, where the file has several tables", "NAME")
    sql: str | None = option("read the result of this query from a database's file or URL", "QUERY")
    encoding: str | None = option("the encoding of text that is not Unicode, as in gbk or windows-1251", "NAME")
    dayfirst: bool | None = option("whether 03/04/2025 is 3 April", type=bool)
    decimal: str | None = option("the decimal mark: '.' or ','", "MARK")
    threads: int | None = option("how many threads to use (default: one for each CPU)", "N", whole, type=int)


@dataclass(frozen=True)
class TableOptions(ReadOptions):
    time: Any = option(
        "the date column, or a counter", "COLUMN", _time, off="the rows are a list, whatever dates they hold"
    )
    by: Any = option("a column that separates unrelated series", "COLUMN", _columns, (), several=True)
    _: KW_ONLY
    events: Any = option("known events: a date, or a start and an end, and a name", "FILE")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(TableOptions):
    methods: str | Sequence[str] | Mapping[str, Mapping[str, Any] | None] = option(
        "any of zscore, tukey, grubbs, esd, dixon, modified_zscore, adjusted_boxplot and hampel "
        "(default: the first three)",
        "NAMES",
        default=("zscore", "tukey", "grubbs"),
        several=True,
    )
    threshold: float = option("the z-score's limit (default: 3)", default=3.0, type=float)
    k: float = option("Tukey's fences lie this many IQRs out (default: 1.5)", default=1.5, type=float)
    alpha: float = option("the significance level of the formal tests (default: 0.05)", default=0.05, type=float)


@dataclass(frozen=True, kw_only=True)
class Options(TableOptions):
    """The options of `scan`, which `check` and `explain` take too."""

    segments: Any = option("a column that splits one total into parts", "COLUMN", _columns, (), several=True)
    per: Any = option("judge the metric as a rate, with this denominator", "COLUMN", _column)
    every: Any = option("first sum the rows by hour, day, week, month or any span, as in 15m", "PERIOD", spans.every)
    distinct: Any = option("count the different values of this column in each period", "COLUMN", _column)
    treat: Any = option(
        "overrule what a metric is taken for: sum, average or cumulative, as in LCP=average",
        "COLUMN=HOW",
        _treatments,
        (),
        several=True,
    )
    period: int | None = option(
        "the length of the season (default: from the data)", "N", lambda name, given: whole(name, given, 2), type=int
    )
    holidays: str | None = option("a country or region whose public holidays to allow for, as in US or DE-BY", "PLACE")
    false_alarms: float = option(
        "false incidents to put up with in a clean year", "N", _positive, FALSE_ALARMS, type=float
    )
    since: Any = option("keep only incidents that reach past this date", "DATE", _since)
    direction: Literal["down", "up"] | None = option(
        "keep only those that go down, or up", "WAY", _one_of("down", "up")
    )
    min_change: float | None = option("keep only those at least this large: 0.3 is 30%", "N", _share, type=float)
    min_impact: float | None = option("keep only those that gain or lose at least this much", "N", _size, type=float)
    severity: Literal["major", "minor"] | None = option(
        "keep only those that are major, or minor", "GRADE", _one_of("major", "minor")
    )
    as_of: date | str | None = option("take this date or time as now, and ignore later rows", "DATE", spans.moment)
    delay: timedelta | str | float | None = option(
        "how long data takes to settle, as in 2d; newer periods are incomplete", "AGE", spans.duration
    )
    timezone: tzinfo | str | None = option(
        "the zone of times that carry none, which decides what today is (default: this machine's)", "ZONE", spans.zone
    )


@dataclass(frozen=True)
class _Newest(Checked):
    last: int = option("how many of the newest periods to judge (default: 1)", "N", whole, 1, type=int)
    max_age: timedelta | str | float | None = option(
        "fail if the newest period ended longer ago than this, as in 36h or 2d", "AGE", spans.duration
    )


@dataclass(frozen=True)
class CheckOptions(Options, _Newest):
    pass


@dataclass(frozen=True)
class _Window(Checked):
    start: Any = option("the first day of the period, as in 2025-03-10", "DATE")
    end: Any = option("its last day (default: the same as --start)", "DATE")


@dataclass(frozen=True)
class ExplainOptions(Options, _Window):
    _: KW_ONLY
    against: Any = option("compare with another period: previous, year (52 weeks earlier) or its first date", "PERIOD")
    control: Any = option(
        "untouched segments that predict the rest, as in page=/blog/*", "COLUMN=LABEL", _control, (), several=True
    )
    funnel: Any = option(
        "columns that lead to one another, as in sessions,orders,revenue", "COLUMNS", _funnel, (), several=True
    )


@dataclass(frozen=True, kw_only=True)
class WatchOptions(Checked):
    """The options of one run of `watch`. Those of its monitors are `CheckOptions`."""

    as_of: Any = option("take this date or time as now, and ignore later rows", "DATE", spans.moment)
    ack: Any = option("accept the open alert with this key, and run no monitor", "KEY", _columns, (), several=True)
    dry_run: bool = option("store and send nothing", default=False, type=bool)
    replay: Any = option(
        "a dry run of every morning from this date on, to see how often each monitor would speak", "DATE", spans.moment
    )


@dataclass(frozen=True)
class CleanOptions(Checked):
    """The options of `Scan.clean`."""

    how: Literal["expected", "clip", "drop"] = option(
        "what becomes of a glitch: expected (the default), clip or drop",
        "HOW",
        _one_of("expected", "clip", "drop"),
        "expected",
    )
    ids: int | Iterable[int] | None = option(
        "only the incidents with these ids in the table of incidents", "IDS", several=True, type=int
    )
    severity: Literal["major", "minor"] | None = option(
        "keep only those that are major, or minor", "GRADE", _one_of("major", "minor")
    )
    stories: int | Iterable[int] | None = option(
        "only these stories, by the numbers that a scan prints, as in 1,4", "NUMBERS", several=True, type=int
    )
