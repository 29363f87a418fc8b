"""From a sample of a table's numeric columns to its metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from offbeat.data.averages import find_averages, weight_of
from offbeat.data.metrics import Metric
from offbeat.data.ratios import find_ratios, sampled
from offbeat.data.vocabulary import LOWER_IS_BETTER, OUTLAY, POSITION, says


def describe(
    frame: pl.DataFrame,
    names: Sequence[str],
    numeric: Sequence[str],
    *,
    per: str | None,
    treat: Mapping[str, str],
    units: Mapping[str, str],
    is_panel: bool,
) -> tuple[Metric, ...]:
    """Tell from a sample of rows what each of `names` is, among the table's `numeric` columns.

    `per` and `treat` are the user's word, and `is_panel` says that the rows are of different things, such as pages.
    """
    sample = sampled(frame, list(dict.fromkeys([*numeric, *names])))
    ratios = {name: ratio for name, ratio in find_ratios(sample).items() if treat.get(name, "average") == "average"}
    averages = find_averages(sample, names, is_panel) | {*ratios, *(name for name in units if units[name] == "%")}
    averages = {name for name in {*averages, *treat} if treat.get(name, "average") == "average"}
    amounts = [name for name in numeric if name not in averages]
    denominators = dict.fromkeys(ratio.per for ratio in ratios.values())

    def described(name: str) -> Metric:
        ratio, unit = ratios.get(name), units.get(name)
        if ratio and per in (None, ratio.per):
            return Metric(name, False, ratio.per, ratio.top, ratio.scale, unit="%" if ratio.scale == 100 else unit)
        if name in averages:
            return Metric(name, False, per or weight_of(name, sample, amounts, denominators), unit=unit)
        return Metric(name, False, per, name, unit=unit) if per else Metric(name, unit=unit)

    return tuple(_with_direction(described(name)) for name in names)


def _with_direction(metric: Metric) -> Metric:
    is_position = not metric.adds_up and says(POSITION, metric.name)
    return replace(
        metric,
        is_position=is_position,
        is_outlay=says(OUTLAY, metric.name),
        lower_is_better=is_position or says(LOWER_IS_BETTER, metric.title),
    )
