"""What each series had to go on, for the notes: its step, patterns, gaps and unfinished periods."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from offbeat.data.clock import DAY, HOUR, may_be_clock_change, weekday
from offbeat.data.dataset import Dataset
from offbeat.data.timeline import Mask
from offbeat.model.windows import runs
from offbeat.verbs.panels import Panel
from offbeat.verbs.remarks import MOST_EXAMPLES, Remark

SHORT_HISTORY = 42

TOO_SHORT = "there are too few values to judge"
NO_TIME = "there is no time column, so each value is compared with all the others, by Rosner's ESD test"
IRREGULAR = "the times come at no steady pace, so the rows are taken in order; to sum them by period, use `every=`"
MISSING = "absent or empty ({}); a gap is taken as missing, not as zero"
INCOMPLETE = "incomplete ({}), and so not judged"
NO_WEEKENDS = "weekends have no data, and are taken as missing, not as zero"


@dataclass(frozen=True)
class Coverage:
    series: pl.DataFrame
    """`metric`, `series`, `n` and `step`, and for a check what `_freshness` adds."""
    remarks: list[Remark]


def coverage(panel: Panel, table: Dataset) -> Coverage:
    grid, fit, name = panel.grid, panel.detection, panel.metric.name
    observed = ~np.isnan(panel.values)
    missing, weekends = _missing(panel, observed)
    found = {TOO_SHORT: ~fit.judged, NO_WEEKENDS: weekends}
    if table.time is None and not any(used.any() for used in fit.seasons.values()):
        found[NO_TIME] = fit.judged
    elif grid.step.size == 0:
        found[IRREGULAR] = fit.judged
    elif grid.step.name:
        found[f"one period is {grid.step.name if grid.step.name[0].isdigit() else '1 ' + grid.step.name}"] = fit.judged
    found |= {
        f"the baseline allows for a {season.replace('period', 'repeating')} pattern": used
        for season, used in fit.seasons.items()
    }
    short = f"with fewer than {SHORT_HISTORY} values the history is short, so only large changes stand out"
    found[short] = fit.judged & (observed.sum(axis=1) < SHORT_HISTORY)
    series = pl.DataFrame(
        {"series": grid.series.astype(np.int64), "n": observed.sum(axis=1), "judged": fit.judged}
    ).with_columns(
        metric=pl.lit(name),
        step=pl.lit(grid.step.size, pl.Int64),
        **({} if panel.window is None else _freshness(panel)),
    )
    remarks = [Remark(text, name, grid.series[which]) for text, which in found.items()]
    noun = "date" if grid.clock.column.dtype == pl.Date else "period" if table.time else "position"
    spans = _spans(panel, missing, noun, MISSING), _spans(panel, panel.incomplete & observed, "period", INCOMPLETE)
    return Coverage(series, [*remarks, *spans])


def _missing(panel: Panel, observed: Mask) -> tuple[Mask, Mask]:
    """The periods that lack a value for no good reason, and the series that never have one at weekends."""
    grid = panel.grid
    missing, weekends = grid.inside & ~observed, np.zeros(len(observed), bool)
    if panel.weights is not None:
        missing &= ~((grid.rows >= 0) & (panel.weights == 0))
    if grid.step.seconds and 0 < grid.step.size <= DAY and missing.any():
        ticks = grid.bounds()[0]
        at_weekend = weekday(ticks) >= 5
        weekends = ~(observed & at_weekend).any(axis=1) & (grid.lengths * grid.step.size > 9 * DAY)
        missing &= ~(at_weekend & weekends[:, None])
        if grid.step.size <= HOUR:
            missing[missing] = ~may_be_clock_change(ticks[missing])
    return missing, weekends


def _spans(panel: Panel, where: Mask, noun: str, text: str) -> Remark:
    """A remark that counts these periods, and names the longest runs of them."""
    grid, lines = panel.grid, np.flatnonzero(where.any(axis=1))
    line, first, last = runs(where[lines])
    line, count = lines[line], last - first + 1
    examples = {}
    if len(lines):
        spans = pl.DataFrame({"first": grid.ticks(line, first), "last": grid.ticks(line, last), "n": count})
        longest = spans.group_by("first", "last").sum().sort(-pl.col("n"), "first").head(MOST_EXAMPLES + 1)
        examples = {grid.clock.span_text(first, last): n for first, last, n in longest.rows()}
    return Remark(text, panel.metric.name, grid.series[lines], noun=noun, count=int(count.sum()), examples=examples)


def _freshness(panel: Panel) -> dict[str, np.ndarray]:
    """What `check` needs in order to tell which series are up to date."""
    assert panel.window is not None
    grid, window, lines = panel.grid, panel.window, np.arange(len(panel.values))
    cells = np.arange(window.shape[1])
    newest = np.where(window, cells, 0).max(axis=1)
    # A blank amount is as silent as an absent row. A blank rate only says that there was nothing to divide by.
    arrived = (~np.isnan(panel.values) if panel.metric.adds_up else grid.rows >= 0) & (cells <= newest[:, None])
    latest = np.maximum.accumulate(np.where(arrived, cells, 0), axis=1)
    waits = np.sort(np.where(arrived[:, 1:], cells[1:] - latest[:, :-1], 0), axis=1)
    rare = np.maximum(arrived.sum(axis=1) // 50, 1)
    recent = arrived & (cells > latest[:, -1:] - 7) & np.isfinite(panel.values)
    return {
        "since": grid.ticks(lines, window.argmax(axis=1)),
        "newest": grid.ticks(lines, newest),
        "heard": grid.ticks(lines, latest[:, -1]),
        "has_period": window.any(axis=1),
        "is_judged": (window & ~np.isnan(panel.values + panel.detection.upper)).any(axis=1),
        # The longest wait for a row, leaving out the rarest one in fifty.
        "patience": np.column_stack([np.ones_like(lines), waits])[lines, -rare],
        "typical": (np.where(recent, panel.values, 0) / np.maximum(recent.sum(axis=1, keepdims=True), 1)).sum(axis=1),
    }
