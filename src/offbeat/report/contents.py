"""The words and the charts of any result."""

from collections.abc import Callable
from typing import Any

from offbeat.report import comparisons, explanation_figures, explanations, lists, overview, scan_figures, scans
from offbeat.report.digest import Digest
from offbeat.report.figures import Figure, Request
from offbeat.report.views import ComparisonView, ExplanationView, ListView, ScanView, View

SUBJECTS: dict[type[View], tuple[Callable[[Any, int], Digest], Callable[[Any, Request], Figure]]] = {
    ComparisonView: (comparisons.digest, comparisons.figure),
    ScanView: (scans.digest, scan_figures.figure),
    ListView: (lists.digest, lists.figure),
    ExplanationView: (explanations.digest, explanation_figures.figure),
}


def digest(view: View, limit: int) -> Digest:
    """A result in words, with at most `limit` rows in each section. Of several sources, one row for each."""
    return overview.digest(view) if view.parts else details(view, limit)


def details(view: View, limit: int) -> Digest:
    """Likewise, but of several sources the findings themselves."""
    return SUBJECTS[type(view)][0](view, limit)


def figure(view: View, request: Request) -> Figure:
    """A result's drawing, with the tables for the charts that `request` asks for."""
    return SUBJECTS[type(view)][1](view, request)
