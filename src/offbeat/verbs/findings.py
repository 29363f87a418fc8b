"""What a scan found, before it is dressed as a result. Series go by number, and incidents by series and mark."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.verbs.remarks import Remark

ECHOES = {"metric": pl.String, "series": pl.Int64, "mark": pl.Int64, "cause_series": pl.Int64, "cause_mark": pl.Int64}


@dataclass(frozen=True)
class Findings:
    keys: pl.DataFrame
    """The labels of each series."""
    series: pl.DataFrame
    """The series that have points, as in `Coverage.series`."""
    incidents: pl.DataFrame
    """As from `Panel.incidents`."""
    remarks: list[Remark]
    points: Callable[[Metric, Integers], pl.DataFrame]
    """Some series' points, as from `Panel.points`. They are worked out on request: kept, they would fill memory."""
    part_of_row: Callable[[], Integers]
    """For each row of the table, the finest part that it belongs to: its series, or its leaf among segments."""
    parts: Callable[[int], Integers] = lambda series: np.array([series])
    """The parts that make up a series."""
    echoes: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=ECHOES))
    """Incidents that are not reported because another segment's accounts for them."""
    checked: tuple[int, int] | None = None
