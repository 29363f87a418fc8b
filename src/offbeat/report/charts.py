"""Charts for notebooks and image files."""

from pathlib import Path
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from offbeat.errors import InputError
from offbeat.report.contents import digest, figure
from offbeat.report.drawings import CONFIG, Spec
from offbeat.report.evidence import Evidence
from offbeat.report.figures import Figure, Request
from offbeat.report.saving import FilePath, replacing
from offbeat.report.verdicts import method_result
from offbeat.report.views import View

WIDTH = 720
CHARTS_BY_DEFAULT = 4
CHARTS_ON_REQUEST = 24
FINDINGS_IN_DETAIL = 12


def chart(view: View, *, metric: str | None = None, series: Any = None, components: bool = False) -> alt.VConcatChart:
    """A result's charts, one above the other: by default, of the few series that matter most.

    `series` is a key's label, a tuple of labels that together name one series, or a list of either. With
    `components`, a scan's trend, season and remainder follow each series.
    """
    most = CHARTS_ON_REQUEST if series is not None else 1 if components else CHARTS_BY_DEFAULT
    drawn = figure(view, Request(digest(view, FINDINGS_IN_DETAIL).findings, most, metric, series))
    return _stacked(drawn, [drawn.drawing, *drawn.components * components])


def method_chart(evidence: Evidence) -> alt.VConcatChart:
    """One method's values, limits and outliers."""
    _, drawn = method_result(evidence, limit=0)
    return _stacked(drawn, [drawn.drawing])


def save(chart: alt.TopLevelMixin, path: FilePath) -> None:
    """Write a chart as PNG, SVG or PDF, by the suffix of `path`. It takes no browser and no network."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot tell what kind of picture {str(path)!r} is. End its name in .png, .svg or .pdf.")
    spec = chart.to_dict(validate=False)
    with replacing(path) as stream:
        if suffix == ".png":
            stream.write(vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[]))
        elif suffix == ".svg":
            stream.write(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode("utf-8"))
        else:
            stream.write(vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[]))


def _stacked(drawn: Figure, drawings: list[Spec]) -> alt.VConcatChart:
    charts, datasets = [], {}
    for panel, names in enumerate(drawn.panels):
        for name, table in drawn.tables.items():
            datasets[f"{name}_{panel}"] = table.filter(pl.col("panel") == panel).drop("panel").to_dicts()
        first, *rest = (_for_panel(drawing, panel) | {"width": WIDTH} for drawing in drawings)
        charts += [first | {"title": ": ".join(filter(None, names))}, *rest]
    remarks = {"text": drawn.remarks, "orient": "bottom", "fontSize": 11, "fontWeight": "normal", "offset": 12}
    spec = {"vconcat": charts, "config": CONFIG, "spacing": 28, "padding": 14} | (
        {"title": remarks} if drawn.remarks else {}
    )
    stack = alt.VConcatChart.from_dict(spec, validate=False)
    stack.datasets = datasets  # Set afterwards, or Altair would turn every row into an object of its own.
    return stack


def _for_panel(drawing: Spec, panel: int) -> Spec:
    """A copy that reads its own tables. Names must differ between the charts of one stack."""

    def renamed(part: Any) -> Any:
        if isinstance(part, list):
            return [renamed(item) for item in part]
        if isinstance(part, dict):
            return {key: f"{item}_{panel}" if key in ("name", "param") else renamed(item) for key, item in part.items()}
        return part

    return renamed(drawing)
