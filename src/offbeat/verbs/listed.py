"""What a scan does for a list with no dates, of one period or two."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset
from offbeat.data.frames import pick, telling
from offbeat.data.predictors import compared, with_shares
from offbeat.data.two_periods import two_periods
from offbeat.report.views import ListView, ScanView
from offbeat.report.wording import listed, number, percent
from offbeat.verbs.findings import Findings, find
from offbeat.verbs.loading import in_periods
from offbeat.verbs.options import Options
from offbeat.verbs.remarks import Remark
from offbeat.verbs.run import Run

MAJOR_SHARE = 0.01
"""A predicted row's incident is major if it gains or loses this share of the list's total."""
ALWAYS_TOLD, LEAST_SHARE = 20, 0.005
"""Beyond a metric's 20 largest, an incident of a predicted row needs this share of the impact of them all."""


def as_rows(table: Dataset, options: Options) -> Dataset | None:
    """A list as the model takes it, or None if the rows are series."""
    if options.period or (table.time and (options.every or options.as_of or options.time)):
        return None
    if found := two_periods(table, dict(options.treat), options.dayfirst):
        return compared(table, found)
    return None if table.time else in_periods(with_shares(table, dict(options.treat)), options)


def list_findings(run: Run) -> Findings:
    """The findings in a list."""
    findings = find(run)
    incidents, untold = _worth_telling(findings)
    remarks = [*findings.remarks, *(Remark(basis[:-1], brief="") for basis in [_basis(findings)] if basis)]
    remarks.append(Remark("unusual too, but too small beside the others to be listed", noun="more value", count=untold))
    return replace(findings, incidents=incidents, remarks=remarks)


def _worth_telling(findings: Findings) -> tuple[pl.DataFrame, int]:
    """The incidents with their severity, and how many were too small. A secondary metric repeats no row of another."""
    metrics = findings.run.dataset.metrics
    sizes = findings.series.select("metric", "series", "n")
    found = findings.incidents.join(sizes, ["metric", "series"], maintain_order="left")
    is_predicted = pl.col("metric").is_in([m.name for m in metrics if m.is_predicted])
    is_secondary = pl.col("metric").is_in([metric.name for metric in metrics if metric.is_secondary])
    is_large = (pl.col("share") >= MAJOR_SHARE * pl.col("n")) & pl.col("is_plain")
    place = pl.col("metric").cast(pl.Enum([metric.name for metric in metrics])).to_physical()
    found = found.with_columns(major=pl.when(is_predicted).then(is_large).otherwise("major"), ongoing=False)
    found = found.filter(~is_secondary | (place == place.min().over("row"))).drop("n")
    cost, own = pl.col("cost"), ("metric", "series")
    matters = (cost.rank("min", descending=True).over(own) <= ALWAYS_TOLD) | (
        cost >= LEAST_SHARE * cost.sum().over(own)
    )
    told = found.filter(matters | ~is_predicted)
    return told, found.height - told.height


def _basis(findings: Findings) -> str:
    """Where the expected values come from. For two periods, this tells the change that all rows share."""
    table = findings.run.dataset
    lead = next((metric for metric in table.metrics if metric.before or metric.trials or metric.ranking), None)
    if lead is None:
        return ""
    if lead.before is None:
        given = listed([name for name in (lead.trials or lead.per, lead.ranking) if name])
        return f"Each row is judged against the {lead.title} that other rows get for such {given}."
    if not lead.adds_up:
        return "Each row is judged against its older value, carried by the change that all rows share."
    older, newer = (np.nan_to_num(table.numbers(m.name), posinf=0, neginf=0).sum() for m in (lead.before, lead))
    words = f"In all, {lead.title} went from {number(older)} to {number(newer)}"
    words += f" ({percent(newer / older - 1)})" if older > 0 else ""
    shared = findings.series.filter(metric=lead.name)["shared"].fill_nan(None)
    if len(shared) > 1 or shared[0] is None or not older * newer:
        return f"{words}."
    return f"{words}. Each row is judged against the change that rows share, {percent(round(shared[0] - 1, 3))}."


def as_list(view: ScanView, findings: Findings) -> ScanView:
    """The view of a list of named things. Any other stays as it is."""
    table = findings.run.dataset
    basis = "" if table.time else _basis(findings)
    if not (basis or table.labels) or findings.checked or findings.run.period or view.incidents["event"].count():
        return view
    return ListView(**vars(view), periods=table.periods, basis=basis)


def naming(table: Dataset, shown: tuple[str, ...]) -> tuple[str, ...]:
    """Of a table's labels, as they are `shown`, those that it takes to tell its rows apart."""
    if len(shown) < (2 if table.periods else 3):
        return shown
    needed = telling(pick(table.frame, table.labels), [], table.labels)[0]
    return tuple(own for own, name in zip(shown, table.labels, strict=True) if name in needed)
