"""What kind of number a column holds: an amount that adds up, a rate with a denominator, or a bare average."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Some words mark an average wherever they stand. "Rate" does only at the end: "Rate limit errors" are counted.
_AVERAGE = re.compile(
    r"(?<![a-z])(ctr|cp[acm]|roas|avg|average|mean|median|pct|percent\w*|posi(tion|ción|ção|zione|tie)|tasa|taux|taxa"
    r"|latency|temperature|load.time)(?![a-z])"
    r"|(?<![a-z])(rate|ratio|share|rank|ranking|price)( ?\(.*\))?$|%|率|排名|順位|平均"
)
_QUOTIENT = re.compile(r"(?<![a-z])per(?![a-z])|\w ?/ ?\w+\.?$")
_AMOUNT = re.compile(r"revenue|cost|sales|spend|amount|value|profit|income|earnings|conversions|total")
_SAMPLE = 500
_SCALES = (1.0, 100.0, 1000.0)  # A fraction, a percentage, and a price per thousand.


@dataclass(frozen=True)
class Metric:
    name: str
    adds_up: bool = True
    per: str | None = None
    """A rate's denominator."""
    top: str | None = None
    """A rate's numerator, where a column holds it: the rate is `scale * top / per`."""
    scale: float = 1.0
    counts_rows: bool = False
    """Whether the column is ours: a 1 for each row of a log of events."""

    @property
    def is_derived(self) -> bool:
        """Whether the named column holds only the numerator of the rate that is judged."""
        return self.top == self.name

    @property
    def title(self) -> str:
        return f"{self.name} per {self.per}" if self.is_derived else self.name


def describe(frame: pl.DataFrame, names: Sequence[str], numeric: Sequence[str], per: str | None) -> list[Metric]:
    """Tell from a sample of rows what each of `names` is, among the table's `numeric` columns."""
    rows = np.unique(np.linspace(0, frame.height - 1, _SAMPLE).astype(int))
    sample = {name: frame[name][rows].cast(pl.Float64).to_numpy() for name in {*names, *numeric}}
    counts = [name for name in numeric if _is_whole(sample[name]) and not _AVERAGE.search(_words(name))]
    metrics = []
    for name in names:
        ratio = _as_ratio(name, sample, numeric, counts)
        average = ratio is not None or _is_average(name, sample[name], [sample[count] for count in counts])
        if ratio and per in (None, ratio.per):
            metrics.append(ratio)
        else:
            top = name if per and not average else None
            metrics.append(Metric(name, adds_up=not (average or per), per=per, top=top))
    return metrics


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _is_whole(values: NDArray[np.float64]) -> bool:
    known = values[np.isfinite(values)]
    return bool((known == np.round(known)).all())


def _as_ratio(
    name: str, sample: dict[str, NDArray[np.float64]], numeric: Sequence[str], counts: Sequence[str]
) -> Metric | None:
    """The two columns whose ratio this one is, up to the rounding that an export applies."""
    values = sample[name]
    if name in counts or not np.isfinite(values).any():
        return None
    known = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        digits = next((d for d in range(9) if np.allclose(known, known.round(d), rtol=1e-7, atol=0)), 9)
        tolerance = 0.51 * 10.0**-digits + 1e-4 * np.abs(values)
        if np.ptp(known) <= 2 * 10.0**-digits:
            return None
        for top, per in permutations([other for other in numeric if other != name], 2):
            if per not in counts:
                continue
            ratio = sample[top] / sample[per]
            usable = np.isfinite(ratio) & np.isfinite(values)
            for scale in _SCALES:
                agree = (np.abs(scale * ratio - values) <= tolerance)[usable]
                if len(agree) >= 5 and agree.mean() >= 0.9:
                    return Metric(name, adds_up=False, per=per, top=top, scale=scale)
    return None


def _varies_widely(counts: NDArray[np.float64]) -> bool:
    known = counts[np.isfinite(counts)]
    return len(known) > 0 and bool(np.quantile(known, 0.9) > 5 * (np.quantile(known, 0.1) + 1))


def _is_average(name: str, values: NDArray[np.float64], counts: list[NDArray[np.float64]]) -> bool:
    if _AVERAGE.search(_words(name)):
        return True
    if _is_whole(values):
        return False
    if _QUOTIENT.search(_words(name)) or _AMOUNT.search(_words(name)):
        return bool(_QUOTIENT.search(_words(name)))
    known = np.isfinite(values)
    if ((values[known] >= 0) & (values[known] <= 1)).all():
        return True
    # Whatever its language, an amount is larger in rows with far larger counts, and an average is not.
    telling = [count[known] for count in counts if _varies_widely(count)]
    ranks = pl.DataFrame([pl.Series(str(i), column).rank() for i, column in enumerate([values[known], *telling])])
    together = [ranks.select(pl.corr("0", other)).item() or 0.0 for other in ranks.columns[1:]]
    return bool(together) and not any(correlation > 0.3 for correlation in together)
