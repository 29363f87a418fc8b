"""Numbers as people write them: 1,234.5, 1.234,5 €, 3.2%, (40), <1, 0:03:12 and 3 min 12s."""

import re
from collections.abc import Iterable
from itertools import pairwise
from unicodedata import normalize

import polars as pl

from offbeat.reading.cells import Parsed, quoted, sample
from offbeat.reading.names import is_amount, is_count

# These patterns are run by Python on samples and by Polars on whole columns, so they keep to what both understand.
MISSING = (
    r"(?i:[-–—−.?]*%?|n/?a|n\.a\.|n/d|k\.a\.|nan%?|nat|null|none|nil|<na>|\\n|0000-00-00|undefined|missing|no data"
    r"|\(not set\)|\(other\)|#[a-z/0]{2,9}[!?]|#n/[ad]|#nv|not rank(?:ed|ing)|unranked|not in top [0-9]+)"
)
CURRENCY = (
    r"[A-Z]{0,3}[$¢£¥฿₠-₿]|[Kk]r\.?|zł|Kč|Ft|lei|Rp\.?|Rs\.?|RM|TL|руб\.?|грн|лв\.|円|元|원|đ|S/|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD"
    r"|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|RUB|UAH|INR|PKR|BDT|IDR|MYR|SGD|HKD|TWD|KRW|THB|VND|PHP|BRL|MXN|ARS|CLP|COP"
    r"|PEN|ZAR|NGN|KES|EGP|MAD|AED|SAR|ILS|RSD|BGN|LKR|NPR|QAR|KZT"
)
_DIGITS = r"(?:[0-9]{1,3}(?:[ '’.,][0-9]{2,3})*[ '’.,][0-9]{3}|[0-9]+)(?:[.,][0-9]*)?|[.,][0-9]+"
_AMOUNT = (
    rf"[<>]? ?[-+−–(]?(?:(?:{CURRENCY}|%) ?)?[-−]?(?:{_DIGITS})(?:[eE][-+]?[0-9]+|[kKM])?"
    rf"(?: ?\u200f?(?:{CURRENCY}|%|未満))?\)?"
)
_CLOCK = r"<?[0-9]+:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?"
_SECONDS = {"days?|d": 86400, "hours?|hrs?|h|Std": 3600, "minutes?|mins?|Min|m": 60, "seconds?|secs?|Sek|s": 1}
_AMOUNT_OF = r"[0-9]+(?:\.[0-9]+)? ?"
# "30 days" alone is more often a column's name than a duration.
_SPAN = rf"(?:(?:{_AMOUNT_OF}(?:{'|'.join(_SECONDS)})\.? ?){{2,4}}|{_AMOUNT_OF}(?:min|Min|Sek|sec|[hms])\.?)"
NUMBER = rf"(?:{_AMOUNT}|{_CLOCK}|{_SPAN}|[-+]?(?i:inf|infinity))"

_MOST_SIZES = 10
_SIZE_STEP = 1.3
_PADDING = " \t\r\n'\u200e\u200f"
_WRITTEN_WITH = {
    mark: rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}})(?:[{mark}][0-9]*)?(?:[eE].+)?$"
    for mark, group in (".,", ",.")
}


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.contains(rf"^\s*{MISSING}\s*$").fill_null(True)


def mostly_numbers(cells: list[str]) -> bool:
    is_number = re.compile(NUMBER).fullmatch
    count = sum(len(cell) < 60 and is_number(normalize("NFKC", cell).strip(_PADDING)) is not None for cell in cells)
    return 2 * count > len(cells)


def are_codes(text: pl.Series, cells: list[str]) -> bool:
    """Whether a column in figures holds labels: codes such as 00123, phone numbers, or races of 5K and 10K.

    `cells` is a sample of those that hold something.
    """
    if is_count(text.name):
        return False
    joined = "\n".join(cells)
    if re.search(r"(?m)^\+[0-9][0-9 ]{8,}$", joined) and not re.search(r"(?m)^[-−]|[.,]", joined):
        return True
    if re.search("[kKM]", joined) and not is_amount(text.name) and _are_sizes(cells):
        return True
    # Any one cell with a leading zero would fall together with another label, so all are looked at.
    return not re.search("[.,]", joined) and bool(text.cast(pl.String).str.contains(r"^\s*0[0-9]+\s*$").any())


def _are_sizes(cells: list[str]) -> bool:
    """Rounded amounts have a decimal, as 1.2K has, or lie close together. Sizes are a few values, far apart."""
    found = [re.fullmatch(r"([0-9]+|[0-9]{2}\.[0-9]+)([kKM])", cell) for cell in set(cells) if re.match(NUMBER, cell)]
    sizes = sorted(float(each[1]) * (1000 if each[2] == "M" else 1) for each in found if each)
    apart = [larger > _SIZE_STEP * smaller for smaller, larger in pairwise(sizes)]
    return 0 < len(sizes) == len(found) <= _MOST_SIZES and 2 * sum(apart) >= len(apart)


def unit_of(cells: list[str]) -> str | None:
    """The one unit that most of these cells are written with, if there is one. A plain 0 has any unit."""
    if not re.search(r"[^-0-9.,\n]", "\n".join(cells)):
        return None
    units = []
    for cell in filter(lambda cell: cell != "0", cells):
        cell = normalize("NFKC", cell).strip(_PADDING)
        sign = re.search(f"{CURRENCY}|%", cell) if re.fullmatch(_AMOUNT, cell) else None
        units.append(sign[0] if sign else "s" if re.fullmatch(f"{_CLOCK}|{_SPAN}", cell) else None)
    written = set(units) - {None}
    return written.pop() if len(written) == 1 and 2 * units.count(None) < len(units) else None


def parse_numbers(text: pl.Series, others: Iterable[pl.Series], separator: str, decimal: str | None) -> Parsed:
    """Read a text column. `others` are its table's numeric columns, which are asked if it cannot settle 1,234."""
    seen = "\n".join(filter(None, sample(text).to_list()))
    if not re.search(r"[^-\d.%\n]", seen) and ("." not in seen or re.search(r"\.(\d\d?|\d{4,})\b|\b0\.", seen)):
        bare = text.str.strip_suffix("%") if "%" in seen else text
        plain = bare.cast(pl.Float64 if "." in seen else pl.Int64, strict=False)
        if plain.null_count() == text.null_count():
            return Parsed(plain.fill_nan(None) if "." in seen else plain)

    distinct = text.drop_nulls().unique(maintain_order=True)
    tidy = _tidy(distinct)
    digits = _digits(tidy)
    proofs = _proofs(digits)
    examples = proofs or {
        mark: example
        for mark in ".,"
        if (example := digits.filter(digits.str.contains(f"^[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$")).first())
    }
    mark = next(iter(proofs)) if len(proofs) == 1 else decimal
    if mark is None and len(examples) == 1:
        mark = _likely_mark(tidy, digits, next(iter(examples)), others, separator)
    doubt = (
        f"Column {text.name!r} has numbers such as {' and '.join(map(quoted, examples.values()))}, "
        "and its decimal mark cannot be told",
        'Set it with `decimal="."` or `decimal=","`.',
    )
    values = _values(tidy, digits, mark or ".")
    bound = tidy.filter(tidy.str.contains("^<|未満") & values.is_not_null()).first()
    return Parsed(
        text.replace_strict(distinct, values, default=None, return_dtype=pl.Float64),
        doubt if examples and mark is None else None,
        f"In {text.name!r}, a bound such as {quoted(bound)} was read as half of it." if bound else None,
    )


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    if numbers.dtype.is_float() and all(
        ((part == part.round()) & (part.abs() < 2**53)).all() for part in (sample(numbers), numbers)
    ):
        return numbers.cast(pl.Int64)
    return numbers


def _tidy(text: pl.Series) -> pl.Series:
    """Plain spaces and digits in place of typographic ones, and null for whatever is not a number."""
    tidy = text.str.normalize("NFKC").str.strip_chars(_PADDING)
    return tidy.set(~tidy.str.contains(f"^{NUMBER}$").fill_null(False), None)


def _digits(tidy: pl.Series) -> pl.Series:
    """The digits and marks of each amount; null for durations."""
    found = tidy.str.extract(r"^(?:[^0-9]*[a-z]\.)?[^0-9]*?([.,]?[0-9][0-9 '’.,]*(?:[eE][-+]?[0-9]+)?)[^0-9]*$")
    return found.str.replace_many([" ", "'", "’"], [""])


def _proofs(digits: pl.Series) -> dict[str, object]:
    """For each decimal mark, a number that can be read with it alone."""
    point, comma = (digits.str.contains(pattern) for pattern in _WRITTEN_WITH.values())
    proofs = {".": digits.filter(point & ~comma).first(), ",": digits.filter(comma & ~point).first()}
    return {mark: example for mark, example in proofs.items() if example}


def _likely_mark(
    tidy: pl.Series, digits: pl.Series, seen: str, others: Iterable[pl.Series], separator: str
) -> str | None:
    """The decimal mark of a column in which the mark `seen` always has three digits after it."""
    as_thousands = "," if seen == "." else "."
    if tidy.str.contains("%").any():
        return seen
    # A semicolon is the separator of places that write a decimal comma, though not only of those.
    counts = is_count(tidy.name, continental=seen == "." and separator != ";")
    if counts and seen == ",":
        return as_thousands
    columns = [_digits(_tidy(sample(other).cast(pl.String))) for other in others]
    proven = {mark for column in columns for mark in _proofs(column)}
    if len(proven) == 1:
        return proven.pop()
    # 1.057 among values such as 994 carries on from them, and then so does the rest of the table.
    bare = (
        column.cast(pl.Int64, strict=False) for column in (digits, *columns) if column.str.contains(f"[{seen}]").any()
    )
    if counts or any(2 * (values >= 100).sum() > (values > 0).sum() for values in bare):
        return as_thousands
    return None if separator == ";" else "."


def _values(tidy: pl.Series, digits: pl.Series, mark: str) -> pl.Series:
    text, figures = pl.col("text"), pl.col("digits")
    has = text.str.contains
    amount = figures.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".", literal=True)
    scale = pl.when(has("[0-9][kK]$")).then(1e3).when(has("[0-9]M$")).then(1e6).otherwise(1)
    # The first reading that applies is taken. Durations are rare, and cost more than the rest put together.
    readings = [
        pl.when(has("(?i)inf")).then(float("inf")),
        pl.when(figures.str.contains(_WRITTEN_WITH[mark])).then(amount.cast(pl.Float64, strict=False) * scale),
    ]
    if tidy.str.contains(":").any():
        parts = text.str.strip_prefix("<").str.split(":").list.eval(pl.element().cast(pl.Float64, strict=False))
        clock = sum(parts.list.get(-1 - place, null_on_oob=True).fill_null(0) * 60**place for place in range(3))
        readings.insert(0, pl.when(has(":")).then(clock))
    if tidy.str.contains(f"^{_SPAN}$").any():
        span = sum(
            text.str.extract(rf"([0-9.]+) ?(?:{unit})").cast(pl.Float64, strict=False).fill_null(0) * seconds
            for unit, seconds in _SECONDS.items()
        )
        readings.insert(0, pl.when(has(f"^{_SPAN}$")).then(span))
    factor = pl.when(has("^[^0-9]*[-−–(]")).then(-1).when(has("^<|未満")).then(0.5).otherwise(1)
    return pl.DataFrame({"text": tidy, "digits": digits}).select(pl.coalesce(readings) * factor).to_series()
