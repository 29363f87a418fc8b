"""One method's verdict and evidence, as they print. This needs NumPy alone, as the methods themselves do."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_NAMED = 3
MOST_LINES = 20


class FormalStep(NamedTuple):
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


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What `Outliers` hands over to be shown. Values, limits and estimates of a level are offsets from `origin`."""

    wording: Wording
    offsets: NDArray[np.floating]
    origin: int
    index: Any
    """A pandas index, or None."""
    n: int
    flagged: NDArray[np.bool_]
    scores: NDArray[np.floating]
    lower: NDArray[np.floating]
    upper: NDArray[np.floating]
    steps: tuple[FormalStep, ...]
    estimates: Mapping[str, NDArray[np.floating]]
    doubts: Iterable[str]

    @cached_property
    def positions(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.flagged)

    def __str__(self) -> str:
        return "\n".join([self.headline(), *self.lines()])

    def html(self) -> str:
        lines = "\n".join(self.lines())
        return f"<p><strong>{escape(self.headline())}</strong></p><pre>{escape(lines)}</pre>"

    def headline(self) -> str:
        count = len(self.positions)
        if count == 0:
            finding = "no outliers"
        elif count <= MOST_NAMED:
            *others, last = map(self._named, self.positions)
            finding = f"{', '.join(others)} and {last} are outliers" if others else f"{last} is an outlier"
        else:
            finding = f"{count:,} outliers"
        return f"{self.wording.title}: {finding}"

    def lines(self) -> list[str]:
        lines = self._step_lines() if self.steps else self._band_lines()
        if missing := np.count_nonzero(np.isnan(self.offsets)):
            lines.append(f"Skipped {missing:,} missing {'value' if missing == 1 else 'values'}.")
        return lines + [f"Note: {doubt}." for doubt in self.doubts]

    def _step_lines(self) -> list[str]:
        symbol, alpha = self.wording.symbol, self.wording.alpha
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
            for name, value in self.estimates.items()
        ]
        if self.lower.size == 1:
            facts.append(f"limits {self._number(self.lower.item())} and {self._number(self.upper.item())}")
        lines = [", ".join([*facts, f"n = {self.n:,}"])]
        if len(self.positions):
            strongest = self.positions[np.argsort(-np.abs(self.scores[self.positions]), kind="stable")[:MOST_LINES]]
            rows = [[*self._cells(position), f"{self.scores[position]:+#.3g}"] for position in strongest]
            lines += _table([self._place_name, "value", self.wording.symbol], rows, len(self.positions), "positions")
        return lines

    @property
    def _place_name(self) -> str:
        return "position" if self.index is None else "label"

    def _cells(self, position: int) -> tuple[str, str]:
        """Where a value is, with no control code left in a label, and the value."""
        label = position if self.index is None else self.index[position]
        place = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(label).removesuffix(" 00:00:00"))
        return place, self._number(self.offsets[position])

    def _named(self, position: int) -> str:
        place, value = self._cells(position)
        return f"{value} ({self._place_name} {place})"

    def _number(self, value: float, *, shift: bool = True) -> str:
        """Six digits, and more where the level is so high that six would hide the differences."""
        if shift and self.origin and np.isfinite(value):
            return str(self.origin + round(value))
        return f"{value:.{self._digits if shift else 6}g}"

    @cached_property
    def _digits(self) -> int:
        finite = self.offsets[np.isfinite(self.offsets)]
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
