"""The result that all eight single methods share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from offbeat.methods import Verdict
from offbeat.methods.arrays import Flags, Floats, Integers
from offbeat.report.evidence import Evidence, FormalStep, Wording

if TYPE_CHECKING:
    from altair import TopLevelMixin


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
    def steps(self) -> tuple[FormalStep, ...]:
        steps = self._verdict.steps
        return tuple(map(FormalStep, *(getattr(steps, name).tolist() for name in FormalStep._fields))) if steps else ()

    def plot(self) -> "TopLevelMixin":
        """An Altair chart of the values, the band and the outliers."""
        from offbeat.report.charts import method_chart

        return method_chart(self._evidence())

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """A page with the chart and the evidence that works offline. With a path, it is also written there."""
        from offbeat.report.page import method_page
        from offbeat.report.saving import write_text

        page = method_page(self._evidence())
        if path is not None:
            write_text(path, page)
        return page

    def __repr__(self) -> str:
        return str(self._evidence())

    def _repr_html_(self) -> str:
        return self._evidence().html()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle cannot store the functions that stand in for scores and steps, so store what they give."""
        verdict = replace(self._verdict)
        vars(verdict).update(scores=self._verdict.scores, steps=self._verdict.steps, find_scores=None, find_steps=None)
        return vars(self) | {"_verdict": verdict}

    def _evidence(self) -> Evidence:
        verdict = self._verdict
        return Evidence(
            wording=self._wording,
            offsets=self._offsets,
            origin=self._origin,
            index=self._index,
            n=self.n,
            flagged=self.flagged,
            scores=self.scores,
            lower=verdict.lower[0],
            upper=verdict.upper[0],
            steps=self.steps,
            estimates=verdict.estimates,
            doubts=verdict.doubts,
        )
