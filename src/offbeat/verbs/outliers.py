"""The result that all eight single methods share, and how it reads."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from offbeat.methods import Verdict
from offbeat.methods.arrays import Flags, Floats, Integers

if TYPE_CHECKING:
    from altair import TopLevelMixin

MOST_NAMED = 3
MOST_LINES = 20


class Step(NamedTuple):
    """One step of a formal test. `u` is the share of the sum of squares left without the value (NaN for Dixon)."""

    position: int
    statistic: float
    critical: float
    p_value: float
    n: int
    u: float


@dataclass(frozen=True)
class Wording:
    """A method's name and settings as its result prints them, and the letter for its score or statistic."""

    title: str
    symbol: str
    alpha: float | None = None


@dataclass(eq=False, repr=False)
class Outliers:
    """What one method found in one sequence. Printing it gives the verdict, then the evidence.

    Attributes:
        flagged: One boolean for each value, in input order. A missing value is never flagged.
        positions: Where the outliers are, ascending and counted from 0.
        labels: The outliers' labels in a pandas index; for other input, their positions.
        scores: One for each value, negative for low and NaN for missing. Each method says what they measure.
        lower, upper: The band of ordinary values. Two numbers, or for `hampel` two arrays.
        steps: Each step of a formal test, significant or not. Empty for the other methods.
        n: The number of finite values.
    """

    _verdict: Verdict
    _offsets: Floats
    _origin: int
    _index: Any
    _wording: Wording
    n: int
    flagged: Flags = field(init=False)
    lower: float | Floats = field(init=False)
    upper: float | Floats = field(init=False)

    def __post_init__(self) -> None:
        self.flagged = self._verdict.flagged[0]
        self.lower, self.upper = (
            (limit.item() if limit.size == 1 else limit[0]) + float(self._origin)
            for limit in (self._verdict.lower, self._verdict.upper)
        )

    @cached_property
    def positions(self) -> Integers:
        return np.flatnonzero(self.flagged)

    @cached_property
    def labels(self) -> list[Any]:
        return (self.positions if self._index is None else self._index[self.positions]).tolist()

    @property
    def scores(self) -> Floats:
        return self._verdict.scores[0]

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        steps = self._verdict.steps
        return tuple(map(Step, *(getattr(steps, name).tolist() for name in Step._fields))) if steps else ()

    def plot(self) -> "TopLevelMixin":
        """An Altair chart of the values, the band and the outliers."""
        from offbeat.report.charts import method_chart

        return method_chart(*self._drawn())

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """A page with the chart and the evidence that works offline. With a path, it is also written there."""
        from offbeat.report.page import method_page
        from offbeat.report.saving import write_text

        page = method_page(*self._drawn(), "\n".join(self._evidence()))
        if path is not None:
            write_text(path, page)
        return page

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *self._evidence()])

    def _repr_html_(self) -> str:
        evidence = "\n".join(self._evidence())
        return f"<p><strong>{escape(self._headline())}</strong></p><pre>{escape(evidence)}</pre>"

    def __getstate__(self) -> dict[str, Any]:
        """Pickle cannot store the functions that stand in for scores and steps, so store what they give."""
        verdict = replace(self._verdict)
        vars(verdict).update(scores=self._verdict.scores, steps=self._verdict.steps, find_scores=None, find_steps=None)
        return vars(self) | {"_verdict": verdict}

    def _drawn(self) -> tuple[Floats, Flags, float | Floats, float | Floats, Any, str]:
        labels = np.arange(len(self.flagged)) if self._index is None else self._index.to_numpy()
        return self._offsets + float(self._origin), self.flagged, self.lower, self.upper, labels, self._headline()

    def _headline(self) -> str:
        count = len(self.positions)
        if count == 0:
            finding = "no outliers"
        elif count <= MOST_NAMED:
            *others, last = map(self._named, self.positions)
            finding = f"{', '.join(others)} and {last} are outliers" if others else f"{last} is an outlier"
        else:
            finding = f"{count:,} outliers"
        return f"{self._wording.title}: {finding}"

    def _evidence(self) -> list[str]:
        lines = self._step_lines() if self.steps else self._band_lines()
        if missing := np.count_nonzero(np.isnan(self._offsets)):
            lines.append(f"Skipped {missing:,} missing {'value' if missing == 1 else 'values'}.")
        return lines + [f"Note: {doubt}." for doubt in self._verdict.doubts]

    def _step_lines(self) -> list[str]:
        symbol, alpha = self._wording.symbol, self._wording.alpha
        # Two decimals, or as many as it takes to tell each statistic from its critical value.
        closest = min(abs(step.statistic - step.critical) for step in self.steps[:MOST_LINES])
        decimals = next((digits for digits in range(2, 6) if closest > 10**-digits), 6)
        if len(self.steps) == 1:
            (step,) = self.steps
            u = "" if np.isnan(step.u) else f", U = {step.u:.4g}"
            line = (
                f"{symbol} = {step.statistic:.{decimals}f}{u}, critical {step.critical:.{decimals}f} "
                f"at alpha {alpha}, p = {step.p_value:.2g}, n = {step.n:,}"
            )
            return [line] if self.flagged[step.position] else [line, f"Tested {self._named(step.position)}."]
        rows = [
            [
                str(number),
                *self._cells(step.position),
                f"{step.statistic:.{decimals}f}",
                f"{step.u:.4g}",
                f"{step.critical:.{decimals}f}",
                f"{step.p_value:.2g}",
                "yes" if self.flagged[step.position] else "no",
            ]
            for number, step in enumerate(self.steps[:MOST_LINES], start=1)
        ]
        header = ["step", self._place_name, "value", symbol, "U", "critical", "p", "outlier"]
        return [f"alpha {alpha}, n = {self.n:,}", *_table(header, rows, len(self.steps), "steps")]

    def _band_lines(self) -> list[str]:
        facts = [
            f"{name} = {self._number(value[0], shift=name not in ('sd', 'MAD', 'medcouple'))}"
            for name, value in self._verdict.estimates.items()
        ]
        lower, upper = self._verdict.lower, self._verdict.upper
        if lower.size == 1:
            facts.append(f"limits {self._number(lower.item())} and {self._number(upper.item())}")
        lines = [", ".join([*facts, f"n = {self.n:,}"])]
        if len(self.positions):
            strongest = self.positions[np.argsort(-np.abs(self.scores[self.positions]), kind="stable")[:MOST_LINES]]
            rows = [[*self._cells(position), f"{self.scores[position]:+#.3g}"] for position in strongest]
            lines += _table([self._place_name, "value", self._wording.symbol], rows, len(self.positions), "positions")
        return lines

    @property
    def _place_name(self) -> str:
        return "position" if self._index is None else "label"

    def _cells(self, position: int) -> tuple[str, str]:
        """Where a value is, with no control code left in a label, and the value."""
        label = position if self._index is None else self._index[position]
        place = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(label).removesuffix(" 00:00:00"))
        return place, self._number(self._offsets[position])

    def _named(self, position: int) -> str:
        place, value = self._cells(position)
        return f"{value} ({self._place_name} {place})"

    def _number(self, value: float, *, shift: bool = True) -> str:
        """Six digits, and more where the level is so high that six would hide the differences."""
        if shift and self._origin and np.isfinite(value):
            return str(self._origin + round(value))
        return f"{value:.{self._digits if shift else 6}g}"

    @cached_property
    def _digits(self) -> int:
        finite = self._offsets[np.isfinite(self._offsets)]
        level = float(np.abs(finite).max())
        spread = min(float(finite.max()) - float(finite.min()), level) or level
        if level == 0:
            return 6
        whole = math.log10(level) + 1 if level < 1e15 else 0
        return int(min(16, max(6, whole, 4 + math.log10(level / spread))))


def _table(header: list[str], rows: list[list[str]], total: int, attribute: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in [header, *rows]]
    return [*lines, f"and {total - len(rows):,} more in .{attribute}"] if total > len(rows) else lines
