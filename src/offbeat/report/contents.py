"""The words and the charts of any result."""

from types import ModuleType

from offbeat.report import comparisons, explanations, overview, scans
from offbeat.report.digest import Digest
from offbeat.report.figures import Figure, Request
from offbeat.report.views import ComparisonView, ExplanationView, ScanView, View

SUBJECTS: dict[type[View], ModuleType] = {ComparisonView: comparisons, ScanView: scans, ExplanationView: explanations}


def digest(view: View, limit: int) -> Digest:
    """A result in words, with at most `limit` rows in each section."""
    return overview.digest(view) if view.parts else SUBJECTS[type(view)].digest(view, limit)


def figure(view: View, request: Request) -> Figure:
    """A result's drawing, with the tables for the charts that `request` asks for."""
    return SUBJECTS[type(view)].figure(view, request)
