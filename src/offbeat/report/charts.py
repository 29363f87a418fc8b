"""Charts for notebooks and image files."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from offbeat.errors import InputError
from offbeat.report.contents import digest, figure
from offbeat.report.drawings import Drawing
from offbeat.report.evidence import Evidence
from offbeat.report.figures import Figure, Request
from offbeat.report.saving import FilePath, replacing
from offbeat.report.vega_lite import CONFIG, Spec, spec_of
from offbeat.report.verdicts import method_result
from offbeat.report.views import View

CHARTS_BY_DEFAULT = 4
CHARTS_ON_REQUEST = 24
FINDINGS_IN_DETAIL = 12
PNG_SCALE = 2
PNG_WIDTH = slice(16, 20)
"""Where a PNG file's header has its width."""


class OfflineChart(alt.VConcatChart):
    """A notebook shows it as a picture, since Altair's default display fetches scripts. A chosen renderer is obeyed."""

    def _repr_mimebundle_(self, *args: Any, **kwds: Any) -> Any:
        if alt.renderers.active != "default":
            return super()._repr_mimebundle_(*args, **kwds)
        picture = _png(self.to_dict(validate=False))
        width = int.from_bytes(picture[PNG_WIDTH]) // PNG_SCALE
        return {"image/png": b64encode(picture).decode("ascii")}, {"image/png": {"width": width}}


def chart(view: View, *, metric: str | None = None, series: Any = None, components: bool = False) -> alt.VConcatChart:
    """A result's charts, one above the other: by default, of the few series that matter most.

    `series` is a key's label, a tuple of labels that together name one series, or a list of either. With
    `components`, a scan's trend, season and remainder follow each series.
    """
    most = CHARTS_ON_REQUEST if series is not None else 1 if components else CHARTS_BY_DEFAULT
    drawn = figure(view, Request(digest(view, FINDINGS_IN_DETAIL).findings, most, metric, series))
    return _stacked(drawn, drawn.components * components)


def method_chart(evidence: Evidence) -> alt.VConcatChart:
    """One method's values, limits and outliers."""
    _, drawn = method_result(evidence, limit=0, is_explored=False)
    return _stacked(drawn, [])


def save(chart: alt.TopLevelMixin, path: FilePath) -> None:
    """Write a chart as PNG, SVG or PDF, by the suffix of `path`. It takes no browser and no network."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot tell what kind of picture {str(path)!r} is. End its name in .png, .svg or .pdf.")
    spec = chart.to_dict(validate=False)
    with replacing(path) as stream:
        if suffix == ".png":
            stream.write(_png(spec))
        elif suffix == ".svg":
            stream.write(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode("utf-8"))
        else:
            stream.write(vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[]))


def _png(spec: Spec) -> bytes:
    return vl_convert.vegalite_to_png(spec, scale=PNG_SCALE, allowed_base_urls=[])


def _stacked(drawn: Figure, below: list[Drawing]) -> alt.VConcatChart:
    charts: list[Spec] = []
    datasets: Spec = {}
    for panel, names in enumerate(drawn.panels):
        tables = {name: table.filter(pl.col("panel") == panel).drop("panel") for name, table in drawn.tables.items()}
        datasets |= {f"{name}_{panel}": table.to_dicts() for name, table in tables.items()}
        drawings = [drawn.other_drawings.get(names[0], drawn.drawing), *below]
        first, *rest = (spec_of(drawing, tables, drawn.metric(names[1]), f"_{panel}") for drawing in drawings)
        charts += [first | {"title": ": ".join(filter(None, names))}, *rest]
    remarks = {"text": drawn.remarks, "orient": "bottom", "fontSize": 11, "fontWeight": "normal", "offset": 12}
    apart = {"scale": {"color": "independent", "shape": "independent"}}
    spec = {"vconcat": charts, "config": CONFIG, "spacing": 28, "padding": 14, "resolve": apart}
    stack = OfflineChart.from_dict(spec | ({"title": remarks} if drawn.remarks else {}), validate=False)
    stack.datasets = datasets  # Set afterwards, or Altair would turn every row into an object of its own.
    return stack
