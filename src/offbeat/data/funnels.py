"""Metrics that lead to one another: sessions to orders to revenue, or impressions to clicks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from offbeat.data.dataset import Dataset
from offbeat.data.metrics import Metric
from offbeat.data.vocabulary import FUNNEL, funnel_stage, hints_at_average

Funnel = tuple[str, ...]
"""Columns, each of which comes of the one before. The last is the first times the ratios between them."""

_SHARES = {
    ("clicks", "impressions"): "CTR",
    ("orders", "sessions"): "conversion rate",
    ("orders", "clicks"): "conversion rate",
}
_RATIOS = _SHARES | {("revenue", "orders"): "order value"}


class Factor(NamedTuple):
    numerator: str
    denominator: str | None = None


def factors(funnel: Funnel) -> list[Factor]:
    return [Factor(funnel[0]), *(Factor(top, per) for per, top in pairwise(funnel))]


def columns_of(dataset: Dataset) -> list[Metric]:
    """The metrics, and those stages of a funnel that the table holds but were not asked about."""
    taken = {dataset.time, *dataset.by, *dataset.segments, *(metric.name for metric in dataset.metrics)}
    spare = [name for name, dtype in dataset.frame.schema.items() if dtype.is_numeric() and name not in taken]
    stages = [name for name in spare if funnel_stage(name) >= 0 and not hints_at_average(name) and not dataset.cutoffs]
    return [*dataset.metrics, *map(Metric, stages)]


def funnel_to(metric: Metric, columns: Sequence[Metric]) -> Funnel:
    """The funnel that ends in a metric, going by the names of some `columns` and the rates among them.

    >>> columns = [Metric(name) for name in ("Revenue", "Cost", "Sessions", "Engaged sessions", "Orders")]
    >>> funnel_to(columns[0], columns), funnel_to(columns[2], columns)
    (('Sessions', 'Orders', 'Revenue'), ('Sessions',))
    """
    amounts, funnel = [column.name for column in columns if column.adds_up], [metric.name]
    while metric.adds_up:
        stage = funnel_stage(funnel[0])
        earlier = [name for name in amounts if 0 <= funnel_stage(name) < stage]
        # The nearest stage comes first, and in it the plainest name. Failing that, a rate shows what it is a share of.
        earlier.sort(key=lambda name: (-funnel_stage(name), len(name)))
        earlier += [rate.per for rate in columns if rate.top == funnel[0] and rate.per in amounts and rate.per]
        if not earlier or earlier[0] in funnel:
            break
        funnel.insert(0, earlier[0])
    return tuple(funnel)


def by_importance(metrics: Sequence[Metric]) -> list[Metric]:
    """Amounts come before rates and positions last. Among amounts, the later stages of a funnel come first."""
    return sorted(metrics, key=lambda m: (m.is_position, not m.adds_up, -funnel_stage(m.name) * m.adds_up))


def rate_named(factor: Factor, columns: Sequence[Metric]) -> Metric:
    """A factor as a metric: the user's own column if there is one, such as CTR, and otherwise a rate of ours."""
    top = next((column for column in columns if column.name == factor.numerator), Metric(factor.numerator))
    if factor.denominator is None:
        return top
    stages = _stages(*factor)
    scale, unit = (100, "%") if stages in _SHARES else (1, top.unit)
    ours = Metric(top.name, False, factor.denominator, top.name, scale, unit=unit, familiar_name=_RATIOS.get(stages))
    return next((column for column in columns if (column.top, column.per) == factor), ours)


def _stages(top: str, per: str | None) -> tuple[str, str]:
    names = [*FUNNEL, ""]
    return names[funnel_stage(top)], names[funnel_stage(per or "")]
