"""Numbers as people write them: 1,234.5, 1.234,5 €, 3.2%, (40), <1, 0:03:12 and 3 min 12s."""

import re
from collections.abc import Iterable

import polars as pl

from offbeat.reading.names import is_count
from offbeat.reading.table import Parsed, quoted, sample

# These patterns are run by Python on samples and by Polars on whole columns, so they keep to what both understand.
MISSING = (
    r"(?i:[-–—−.?]*%?|n/?a|n\.a\.|n/d|k\.a\.|nan%?|nat|null|none|nil|<na>|\\n|undefined|missing|no data"
    r"|\(not set\)|\(other\)|#[a-z/0]{2,9}[!?]|#n/[ad]|#nv)"
)
_CURRENCY = (
    r"[A-Z]{0,3}[$¢£¥฿₠-₿]|[Kk]r\.?|zł|Kč|Ft|lei|Rp|Rs\.?|RM|TL|руб\.?|грн|円|元|원|đ|S/|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD"
    r"|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|RUB|UAH|INR|PKR|BDT|IDR|MYR|SGD|HKD|TWD|KRW|THB|VND|PHP|BRL|MXN|ARS|CLP|COP"
    r"|PEN|ZAR|NGN|KES|EGP|MAD|AED|SAR|ILS"
)
_DIGITS = r"(?:[0-9]{1,3}(?:[ '’.,][0-9]{2,3})*[ '’.,][0-9]{3}|[0-9]+)(?:[.,][0-9]*)?|[.,][0-9]+"
_AMOUNT = (
    rf"[<>]? ?[-+−–(]?(?:(?:{_CURRENCY}|%) ?)?[-−]?(?:{_DIGITS})(?:[eE][-+]?[0-9]+|[kKM])?(?: ?(?:{_CURRENCY}|%))?\)?"
)
_CLOCK = r"<?[0-9]+:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?"
_SECONDS = {"days?|d": 86400, "hours?|hrs?|h|Std": 3600, "minutes?|mins?|Min|m": 60, "seconds?|secs?|Sek|s": 1}
_SPAN = rf"(?:[0-9]+(?:\.[0-9]+)? ?(?:{'|'.join(_SECONDS)})\.? ?)*[0-9]+(?:\.[0-9]+)? ?(?:min|Min|Sek|sec|[ms])\.?"
NUMBER = rf"(?:{_AMOUNT}|{_CLOCK}|{_SPAN}|[-+]?(?i:inf|infinity))"

_WRITTEN_WITH = {
    mark: rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}})(?:[{mark}][0-9]*)?(?:[eE].+)?$"
    for mark, group in (".,", ",.")
}


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.contains(rf"^\s*{MISSING}\s*$").fill_null(True)


def mostly_numbers(cells: list[str]) -> bool:
    return 2 * sum(re.fullmatch(NUMBER, " ".join(cell.split())) is not None for cell in cells) > len(cells)


def shared_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark that a table's numbers prove, if they agree."""
    proven = {mark for column in columns for mark in _proofs(_digits(_tidy(sample(column).cast(pl.String))))}
    return proven.pop() if len(proven) == 1 else None


def parse_numbers(text: pl.Series, others: Iterable[pl.Series], separator: str, decimal: str | None) -> Parsed:
    """Read a text column. `others` are its table's numeric columns, which are asked if it cannot settle 1,234."""
    if sample(text).cast(pl.Int64, strict=False).null_count() == sample(text).null_count():
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return Parsed(whole)
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and sample(text).str.contains(r"\.([0-9]{1,2}|[0-9]{4,})$").any():
        return Parsed(plain.fill_nan(None))

    distinct = text.drop_nulls().unique(maintain_order=True)
    tidy = _tidy(distinct)
    digits = _digits(tidy)
    proofs, doubt = _proofs(digits), None
    either = digits.str.contains(r"^[1-9][0-9]{0,2}[.,][0-9]{3}$")
    if len(proofs) == 1:
        [mark] = proofs
    elif decimal or not (proofs or either.any()):
        mark = decimal or "."
    else:
        examples = proofs or {mark: digits.filter(either & digits.str.contains(f"[{mark}]")).first() for mark in ".,"}
        seen = {mark: example for mark, example in examples.items() if example}
        likely = len(seen) == 1 and (shared_mark(others) or _likely_mark(tidy, digits, *seen, separator=separator))
        mark = likely or "."
        if not likely:
            doubt = (
                f"Column {text.name!r} has numbers such as {' and '.join(map(quoted, seen.values()))}, so its decimal "
                'mark cannot be told. Set it with `decimal="."` or `decimal=","`.'
            )
    values = _values(tidy, digits, mark)
    bound = tidy.filter(tidy.str.starts_with("<") & values.is_not_null()).first()
    note = f"In {text.name!r}, a bound such as {quoted(bound)} was read as half of it." if bound else None
    return Parsed(text.replace_strict(distinct, values, default=None, return_dtype=pl.Float64), doubt, note)


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    if numbers.dtype.is_float() and all(
        ((part == part.round()) & (part.abs() < 2**53)).all() for part in (sample(numbers), numbers)
    ):
        return numbers.cast(pl.Int64)
    return numbers


def _tidy(text: pl.Series) -> pl.Series:
    """Plain spaces and digits in place of typographic ones, and null for whatever is not a number."""
    tidy = text.str.normalize("NFKC").str.strip_chars(" \t\r\n'\u200e\u200f")
    return tidy.set(~tidy.str.contains(f"^{NUMBER}$").fill_null(False), None)  # type: ignore[arg-type]


def _digits(tidy: pl.Series) -> pl.Series:
    """The digits and marks of each amount; null for durations."""
    found = tidy.str.extract(r"^[^0-9]*?([.,]?[0-9][0-9 '’.,]*(?:[eE][-+]?[0-9]+)?)[^0-9]*$")
    return found.str.replace_many([" ", "'", "’"], [""])


def _proofs(digits: pl.Series) -> dict[str, object]:
    """For each decimal mark, a number that can be read with it alone."""
    point, comma = (digits.str.contains(pattern) for pattern in _WRITTEN_WITH.values())
    proofs = {".": digits.filter(point & ~comma).first(), ",": digits.filter(comma & ~point).first()}
    return {mark: example for mark, example in proofs.items() if example}


def _likely_mark(tidy: pl.Series, digits: pl.Series, seen: str, *, separator: str) -> str | None:
    """The decimal mark of a column in which the mark `seen` always has three digits after it."""
    as_thousands = "," if seen == "." else "."
    bare = digits.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
    if tidy.str.contains("%").any():
        return seen
    # 1.057 among values such as 994 carries on from them.
    if 2 * (bare >= 100).sum() > (bare > 0).sum():
        return as_thousands
    # A semicolon is the separator of places that write a decimal comma, but not only of those.
    if separator == ";":
        return as_thousands if is_count(tidy.name) else None
    return "," if seen == "." and is_count(tidy.name, continental=True) else "."


def _values(tidy: pl.Series, digits: pl.Series, mark: str) -> pl.Series:
    text, figures = pl.col("text"), pl.col("digits")
    amount = figures.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".", literal=True)
    value = pl.when(figures.str.contains(_WRITTEN_WITH[mark])).then(amount.cast(pl.Float64, strict=False))
    value *= (
        pl.when(text.str.contains(r"[0-9][kK]$")).then(1e3).when(text.str.contains("[0-9]M$")).then(1e6).otherwise(1)
    )
    value = pl.coalesce(value, pl.when(text.str.contains("(?i)inf")).then(float("inf")))
    if tidy.str.contains(":").any():
        parts = text.str.strip_prefix("<").str.split(":").list.eval(pl.element().cast(pl.Float64, strict=False))
        clock = sum(parts.list.get(-1 - place, null_on_oob=True).fill_null(0) * 60**place for place in range(3))
        value = pl.when(text.str.contains(":")).then(clock).otherwise(value)
    if tidy.str.contains(f"^{_SPAN}$").any():
        span = sum(
            text.str.extract(rf"([0-9]+(?:\.[0-9]+)?) ?(?:{unit})").cast(pl.Float64).fill_null(0) * seconds
            for unit, seconds in _SECONDS.items()
        )
        value = pl.when(text.str.contains(f"^{_SPAN}$")).then(span).otherwise(value)
    value *= (
        pl.when(text.str.contains("^[^0-9]*[-−–(]")).then(-1).when(text.str.starts_with("<")).then(0.5).otherwise(1)
    )
    return pl.DataFrame({"text": tidy, "digits": digits}).select(value).to_series()
