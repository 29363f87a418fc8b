"""What a run found in one dataset, before it is dressed as a result."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from offbeat.data.calendar import Calendar
from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.data.series import SeparateSeries
from offbeat.data.timeline import RETIRED_AFTER
from offbeat.model import FittedModel
from offbeat.model.budgets import budgets
from offbeat.model.tracing import changes_of, trace
from offbeat.verbs.coverage import coverage
from offbeat.verbs.options import Options
from offbeat.verbs.remarks import Remark
from offbeat.verbs.run import Masking, Run, everything
from offbeat.verbs.tabulation import incident_rows, point_rows

SCAN_ALLOWANCE = 4
"""All of a site's segments together get the false alarms of this many single series."""
ECHOES = {"metric": pl.String, "series": pl.Int64, "mark": pl.Int64, "cause_series": pl.Int64, "cause_mark": pl.Int64}


@dataclass(frozen=True)
class Findings:
    run: Run
    series: pl.DataFrame
    """The series that have points, as `coverage` describes them."""
    incidents: pl.DataFrame
    echoes: pl.DataFrame
    """Incidents that are not reported because another segment's accounts for them."""
    remarks: list[Remark]
    checked: tuple[int, int] | None = None
    """For a check, the ticks of the first and the last period judged."""
    passed_over: pl.DataFrame | None = None
    """The incidents that the filters among `options` left out."""
    options: Options = field(default_factory=Options)

    def points(self, metric: Metric, series: Integers) -> pl.DataFrame:
        """Some series' points. They are worked out again on request: kept, they would fill memory."""
        dataset = self.run.dataset
        own = None if dataset.resampled or dataset.segments else dataset
        return pl.concat(self.run.each(partial(point_rows, dataset=own), [metric], series))


def prepare(
    dataset: Dataset,
    options: Options,
    calendar: Calendar,
    masking: Masking = everything,
    allowance: float = SCAN_ALLOWANCE,
    newest: int | None = None,
) -> Run:
    if not dataset.segments:
        series = SeparateSeries(dataset, newest)
        return Run(series, calendar, options.period, np.full(series.count, options.false_alarms), masking)
    segments = SegmentSeries(dataset)
    return Run(segments, calendar, options.period, budgets(segments.tree, options.false_alarms, allowance), masking)


def find(run: Run) -> Findings:
    """Judge every series. Among segments, keep each event once, where it happened."""
    series, dataset = run.series, run.dataset

    def ask(model: FittedModel) -> tuple[pl.DataFrame, tuple[pl.DataFrame, list[Remark]] | None]:
        changes = changes_of(model) if dataset.segments else ()
        is_total = model.block.timeline.series[0] < series.totals
        return incident_rows(model, run.calendar, *changes), coverage(model, dataset) if is_total else None

    answers = run.each(ask)
    incidents = pl.concat((found for found, _ in answers), rechunk=True)
    covered = pl.concat((some[0] for _, some in answers if some), rechunk=True)
    remarks = [remark for _, some in answers if some for remark in some[1]]
    findings = Findings(run, covered, incidents, pl.DataFrame(schema=ECHOES), remarks)
    return _traced(findings, series) if isinstance(series, SegmentSeries) else findings


def _traced(findings: Findings, segments: SegmentSeries) -> Findings:
    tree, incidents, echoes, series, launched = segments.tree, [], [], [], []
    for metric in segments.metrics:
        total = findings.run.blocks(np.arange(1), [metric])[0]
        asked = range(total.asked.argmax(), np.flatnonzero(total.complete).max(initial=-1) + 1)
        found = findings.incidents.filter(metric=metric.name)
        causes, echoed, new = trace(
            found, tree, *segments.sums(metric)[:2], segments.volumes(metric), segments.timeline, asked
        )
        totals = findings.series.filter(metric=metric.name).sort("series")
        nodes = np.union1d(totals["series"], causes["series"])
        incidents.append(causes.with_columns(metric=pl.lit(metric.name)))
        echoes.append(echoed.select(*ECHOES))
        series.append(totals[tree.sites[nodes]].with_columns(series=nodes))
        launched.append(new)
    new = np.unique(np.concatenate(launched))
    names = (repr(" ".join(str(label) for label in row if label is not None)) for row in tree.keys[new].rows())
    examples = dict(zip(names, tree.shares[new], strict=True))
    remarks = [
        *findings.remarks,
        Remark(
            "judged, with an absent row as a zero",
            noun="segment",
            count=segments.count - segments.totals,
            brief="absent rows as zeros",
        ),
        Remark("judged only within larger ones", noun="very small segment", count=tree.skipped, brief=""),
        Remark("new ({}), and not flagged for appearing", noun="segment", count=len(new), examples=examples),
    ]
    return Findings(findings.run, pl.concat(series), pl.concat(incidents), pl.concat(echoes), remarks)


def retired(count: int) -> Remark:
    return Remark(f"taken as retired, after over {RETIRED_AFTER} periods of nothing", noun="source", count=count)
