"""The charts of an explanation: its causes as a waterfall, the period against its range, and the running total."""

from dataclasses import replace

import polars as pl

from offbeat.errors import InputError
from offbeat.report import drawings
from offbeat.report.explanations import LEFT_OVER, Figures, cause_name, causes_of, changed_first, printed_impact
from offbeat.report.figures import Figure, Request, axis_of, finite, position, with_metric
from offbeat.report.views import TITLE, ExplanationView
from offbeat.report.wording import Record, count, plain

MOST_STEPS = 12
CAUSES, OVER_TIME, RUNNING = "From expected to actual", "Actual and expected", "Running total of the gap"
_STEPS = {"panel": int, "name": str, "amount": str, "kind": str, "from": float, "to": float}


def figure(view: ExplanationView, request: Request) -> Figure:
    if request.series is not None:
        raise InputError("An explanation has its charts for each metric. Choose one with `metric=`, not `series=`.")
    totals = changed_first(view, with_metric(view.totals, request.metric))[: request.most]
    periods, panels, lines, steps = view.periods(), list[tuple[str, str]](), [], []
    for total in totals:
        own = periods.filter(metric=total["metric"])
        names = [OVER_TIME] * (own.height > 2) + [RUNNING] * (own["gap"].count() > 2)
        names.insert(0 if total["verdict"] == "segments" and not view.has_control else len(names), CAUSES)
        for name in names:
            if name == CAUSES:
                steps += [(len(panels), *step) for step in _steps(view, total)]
            else:
                shown = (
                    own
                    if name == OVER_TIME
                    else own.drop_nulls("gap").with_columns(
                        value="gap", expected=0.0, lower="gap_lower", upper="gap_upper"
                    )
                )
                lines.append(
                    shown.select(
                        *finite("value", "expected", "lower", "upper"), panel=len(panels), x=position(shown["time"])
                    )
                )
            panels.append((name, plain(total["metric"])))
    table = pl.DataFrame(steps, schema=_STEPS, orient="row").with_columns(finite("from", "to"))
    table = table.with_columns(order=pl.int_range(pl.len())).with_columns(
        next=pl.when(pl.col("kind") != "range").then(pl.col("order").shift(-1).over("panel"))
    )
    tables, waterfall = {"steps": table}, drawings.waterfall_chart()
    drawn = Figure(waterfall, panels, tables, metrics={plain(t["metric"]): view.metric(t[TITLE]) for t in totals})
    if not lines:
        return drawn
    axis = axis_of(view, periods.with_columns(x=position(periods["time"])))
    charts = {OVER_TIME: drawings.range_chart(axis, "Actual"), RUNNING: drawings.range_chart(axis, "Gap so far")}
    return replace(drawn, tables=tables | {"line": pl.concat(lines)}, other_drawings=charts)


def _steps(view: ExplanationView, total: Record) -> list[tuple[str, str, str, float, float]]:
    """From expected to actual: each step's name, amount and kind, and the levels that it leads from and to."""
    causes = causes_of(view, total)
    shown = Figures(view.metric(total[TITLE]), total, causes["impact"])
    moves = [
        (
            plain(cause_name(view, cause, causes)),
            printed_impact(shown, cause),
            "fall" if cause["impact"] < 0 else "rise",
        )
        for cause in causes.head(MOST_STEPS * bool(view.segments)).to_dicts()
    ]
    level, actual = shown.rounded(total["expected"]), shown.rounded(total["actual"])
    if rest := shown.rounded(actual - level - sum(impact for _, impact, _ in moves)):
        smaller = causes.height - MOST_STEPS
        name = f"{count(smaller, 'smaller cause')} and the rest" if smaller > 0 else LEFT_OVER if moves else "Gap"
        moves.append((name, rest, "rest" if moves or causes.is_empty() else "fall" if rest < 0 else "rise"))
    steps = [("Expected", shown(level), "total", level, level)]
    for name, impact, kind in moves:
        steps.append((name, shown(impact, "+"), kind, level, level + impact))
        level += impact
    ends = total["lower"], total["upper"]
    return [
        ("95% range", " to ".join(map(shown, ends)), "range", *ends),
        *steps,
        ("Actual", shown(actual), "total", actual, actual),
    ]
