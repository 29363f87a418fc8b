"""A result as one HTML page that needs nothing else, and as a fragment for notebooks."""

import base64
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import jinja2
import polars as pl

from offbeat.report.contents import digest, figure
from offbeat.report.digest import Digest
from offbeat.report.drawings import CONFIG
from offbeat.report.evidence import Evidence
from offbeat.report.figures import Figure, Request
from offbeat.report.scans import COMPONENTS
from offbeat.report.thinning import NEIGHBOURS
from offbeat.report.verdicts import method_result
from offbeat.report.views import View
from offbeat.report.wording import plain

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


def page(view: View) -> str:
    """The report: the answer, the charts, the ranked findings and the notes."""
    _vega()
    said = digest(view, MOST_ROWS)
    return _filled(said, figure(view, Request(said.findings, MOST_CHARTS)), notes=view.notes, evidence="")


def method_page(evidence: Evidence) -> str:
    """The report of one method, with its `evidence` set as it was printed."""
    _vega()
    said, drawn = method_result(evidence, MOST_ROWS)
    return _filled(
        said, replace(drawn, panels=[("", "Values and limits")]), notes=(), evidence="\n".join(evidence.lines())
    )


def fragment(view: View) -> str:
    """The verdict and the short table, with no script."""
    return _templates.get_template("fragment.html").render(said=digest(view, FRAGMENT_ROWS), notes=view.notes)


@cache
def _vega() -> Future[str]:
    """Vega's script. It takes a second to bundle, so pages ask for it before they start their own work."""
    import vl_convert

    return ThreadPoolExecutor(1).submit(vl_convert.javascript_bundle, None)  # type: ignore[arg-type]


def _filled(said: Digest, drawn: Figure, **words: Any) -> str:
    targets = {target["place"]: target for target in drawn.targets.to_dicts()}
    setup = {
        "drawing": drawn.drawing | {"config": CONFIG},
        "panels": drawn.panels,
        "targets": targets,
        "neighbours": NEIGHBOURS,
    }
    tables = {name: _packed(table.drop(COMPONENTS, strict=False)) for name, table in drawn.tables.items()}
    template = _templates.get_template("page.html")
    return template.render(
        said=said, drawn=drawn, targets=targets, setup=setup | {"tables": tables}, vega=_vega().result(), **words
    )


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
    return ((value / unit).round() * unit).round_sig_figs(15).fill_nan(value)
