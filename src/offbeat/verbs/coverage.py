"""What each series had to go on, for the notes: its step, patterns, gaps and unfinished periods."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import DAY, weekday
from offbeat.data.dataset import Dataset
from offbeat.data.masks import Integers, extent, runs
from offbeat.data.timeline import Mask, Timeline
from offbeat.model import FittedModel
from offbeat.model.scatter import shared_factor
from offbeat.verbs.remarks import MOST_EXAMPLES, Remark

SHORT_HISTORY = 42

TOO_SHORT = "there are too few values to judge"
NO_TIME = "there is no time column, so values are compared with each other, by Rosner's ESD test unless a tail is long"
IRREGULAR = "the times come at no steady pace, so the rows are taken in order; to sum them by period, use `every=`"
MISSING = "absent or empty ({}); a gap is taken as missing, not as zero"
INCOMPLETE = "incomplete ({}), and so not judged"
NO_WEEKENDS = "weekends have no data, and are taken as missing, not as zero"


def coverage(fit: FittedModel, dataset: Dataset) -> tuple[pl.DataFrame, list[Remark]]:
    """A row of facts about each series of a block, and remarks on them."""
    block, timeline = fit.block, fit.block.timeline
    observed = ~np.isnan(block.values)
    missing, weekends = _missing(block, observed)
    found = {TOO_SHORT: ~fit.judged, NO_WEEKENDS: weekends}
    routine = {}
    is_list = fit.stages is None
    if dataset.time is None and not any(used.any() for used in fit.seasons.values()):
        found[NO_TIME] = fit.judged & (not (block.metric.is_predicted or block.metric.is_secondary))
    elif timeline.step.size == 0:
        found[IRREGULAR] = fit.judged
    elif step := timeline.step.name:
        routine[f"one period is {step if step[0].isdigit() else '1 ' + step}", ""] = fit.judged
    for season, used in fit.seasons.items():
        pattern = f"a {season.replace('period', 'repeating')} pattern"
        routine[f"the baseline allows for {pattern}", pattern] = used
    short = f"with fewer than {SHORT_HISTORY} values the history is short, so only large changes stand out"
    found[short] = fit.judged & (observed.sum(axis=1) < SHORT_HISTORY) & (not (is_list and dataset.labels))
    lines, (first, last) = np.arange(len(observed)), (column[:, 0] for column in extent(block.judge))
    # A total may be a gap because one segment's cell is empty, while its other segments are judged.
    has_data = observed | (fit.incident >= 0) | (bool(dataset.segments) & (timeline.rows >= 0) & ~block.absent)
    facts = {
        "series": timeline.series.astype(np.int64),
        "n": observed.sum(axis=1),
        "is_asked": block.judge.any(axis=1),
        "is_judged": (block.judge & has_data & ~np.isnan(fit.upper)).any(axis=1),
        "first": timeline.ticks(lines, first),
        "last": timeline.ticks(lines, last),
        "stop": timeline.ticks(lines, last + 1),
    }
    if dataset.periods and is_list:
        facts["shared"] = shared_factor(fit.expected, block)
    series = pl.DataFrame({**facts, "metric": block.metric_of(lines), "step": np.full(len(lines), timeline.step.size)})
    noun = "date" if timeline.clock.column.dtype == pl.Date else "period" if dataset.time else "position"
    gaps, unfinished = missing & (fit.incident < 0) & (block.before is None), ~block.complete & observed
    remarks = []
    for name, own in zip(block.names, lines.reshape(len(block.names), -1), strict=True):
        numbers = timeline.series[own]
        remarks += [Remark(text, name, numbers[which[own]]) for text, which in found.items()]
        remarks += [Remark(text, name, numbers[which[own]], brief=brief) for (text, brief), which in routine.items()]
        for where, what, text in ((gaps, noun, MISSING), (unfinished, "period", INCOMPLETE)):
            if len(some := own[where[own].any(axis=1)]):
                remarks.append(_spans(Remark(text, name, timeline.series[some], noun=what), timeline, where, some))
    return series, remarks


def _missing(block: SeriesBlock, observed: Mask) -> tuple[Mask, Mask]:
    """The periods that lack a value for no good reason, and the series that never have one at weekends."""
    timeline, missing, weekends = block.timeline, block.absent, np.zeros(len(observed), bool)
    if timeline.step.seconds and 0 < timeline.step.size <= DAY and missing.any():
        ticks = timeline.bounds()[0]
        at_weekend = weekday(ticks) >= 5
        weekends = ~(observed & at_weekend).any(axis=1) & (timeline.lengths * timeline.step.size > 9 * DAY)
        missing = missing & ~(at_weekend & weekends[:, None])
    return missing, weekends


def _spans(remark: Remark, timeline: Timeline, where: Mask, lines: Integers) -> Remark:
    """The remark with the count of these periods in some lines, and the longest runs of them as its examples."""
    line, first, last = runs(where[lines])
    line, count = lines[line], last - first + 1
    spans = pl.DataFrame({"first": timeline.ticks(line, first), "last": timeline.ticks(line, last), "n": count})
    longest = spans.group_by("first", "last").sum().sort(-pl.col("n"), "first").head(MOST_EXAMPLES + 1)
    examples = {timeline.clock.span_text(first, last): n for first, last, n in longest.rows()}
    return replace(remark, count=int(count.sum()), examples=examples)
