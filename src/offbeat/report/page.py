"""A result as one HTML page that needs nothing else, and as a fragment for notebooks."""

import base64
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any

import jinja2
import polars as pl

from offbeat.notes import condensed
from offbeat.report import glances, overview
from offbeat.report.contents import details, digest, figure
from offbeat.report.digest import Digest
from offbeat.report.drawings import COLOURS, CROWDED, LOOSE_REACH, MOST_TEXTS, Drawing
from offbeat.report.evidence import Evidence
from offbeat.report.figures import Figure, Request
from offbeat.report.scan_figures import COMPONENTS
from offbeat.report.verdicts import method_result
from offbeat.report.views import View
from offbeat.report.wording import affixes, plain

MOST_ROWS = 100
MOST_CHARTS = 200
FRAGMENT_ROWS = 20

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("offbeat.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters["plain"] = plain


def page(view: View, worded: Callable[[str], str] = str) -> str:
    """The report: the answer, any overview, the chart, the ranked findings and the notes, as `worded`."""
    said, sources = details(view, MOST_ROWS), overview.lines(view)
    listed = [said.findings]
    seen = {line.name: glances.glance(view.parts.get(line.name)) for line in sources}
    if sources:
        said = replace(said, heading=overview.heading(view), verdict=overview.verdict(view), highlight="")
        # Sources come first, each with the series that choosing it shows.
        listed.insert(0, glances.series_of(view, seen))
    request = Request(pl.concat(listed, how="diagonal_relaxed"), MOST_CHARTS, is_explored=True)
    return _filled(said, figure(view, request), **_notes(view.notes, worded), sources=sources, glances=seen)


def method_page(evidence: Evidence) -> str:
    """The report of one method, with its evidence set as it was printed."""
    said, drawn = method_result(evidence, MOST_ROWS, is_explored=True)
    return _filled(said, replace(drawn, panels=[("", "Values and limits")]), evidence=evidence.lines())


def fragment(view: View) -> str:
    """The verdict and the short table, with no script."""
    return _templates.get_template("fragment.html").render(said=digest(view, FRAGMENT_ROWS), **_notes(view.notes, str))


def _notes(notes: Iterable[str], worded: Callable[[str], str]) -> dict[str, Any]:
    doubts, routine = condensed(notes)
    return {"doubts": list(map(worded, doubts)), "routine": worded(routine)}


def _filled(said: Digest, drawn: Figure, **words: Any) -> str:
    targets = {target["place"]: target for target in drawn.targets.to_dicts()}
    present = dict.fromkeys(metric for _, metric in drawn.panels)
    metrics = [drawn.metric(name) for name in present]
    axes = {
        name: {"affixes": affixes(metric), "isDuration": metric.unit == "s", "isReversed": metric.is_position}
        for name, metric in zip(present, metrics, strict=True)
    }
    setup = {
        "usual": _drawing(drawn.drawing),
        "others": {name: _drawing(drawing) for name, drawing in drawn.other_drawings.items()},
        "rules": {"reach": LOOSE_REACH, "crowded": CROWDED, "mostTexts": MOST_TEXTS},
        "panels": drawn.panels,
        "metrics": [name for name in {**drawn.metrics, **present} if name in present],
        "axes": axes,
        "targets": targets,
        "tables": {name: _packed(table.drop(COMPONENTS, strict=False)) for name, table in drawn.tables.items()},
    }
    words = {"doubts": (), "routine": "", "evidence": (), "sources": ()} | words
    template = _templates.get_template("page.html")
    return template.render(said=said, drawn=drawn, targets=targets, setup=setup, colours=COLOURS, **words)


def _drawing(drawing: Drawing) -> dict[str, Any]:
    layers = [asdict(layer) | {"symbol": layer.symbol} for layer in drawing.layers]
    return asdict(drawing) | {"layers": layers, "facts": list(drawing.facts.items())}


def _packed(table: pl.DataFrame) -> str:
    """Columns as deflated JSON, about a tenth the size of records. Fractions lose digits that no chart could show."""
    fractions = pl.selectors.float() - pl.selectors.by_name("x", "end", require_all=False)
    rounded = table.with_columns(_rounded(pl.col(name)) for name in table.select(fractions).columns)
    columns = rounded.select(pl.all().implode()).write_ndjson()
    return base64.b64encode(zlib.compress(columns.encode("utf-8"), level=4)).decode("ascii")


def _rounded(value: pl.Expr) -> pl.Expr:
    """To five digits of the value, or of its chart's range where that is finer, as for a billion give or take one."""
    size = pl.min_horizontal(value.abs(), (value.max() - value.min()).over("panel"))
    unit = 10 ** (size.log10().floor() - 4).clip(upper_bound=-2)
    rounded = ((value / unit).round() * unit).round_sig_figs(15)
    return pl.when(rounded.is_finite()).then(rounded).otherwise(value)
