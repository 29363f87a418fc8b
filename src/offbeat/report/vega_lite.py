"""A drawing and the tables of one panel as a Vega-Lite chart of a fixed width."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.metrics import Metric
from offbeat.report.drawings import COLOURS, CROWDED, DAY_MS, LOOSE_REACH, MOST_TEXTS, Drawing, Layer, XAxis
from offbeat.report.wording import affixes

Spec = dict[str, Any]
Drawn = list[tuple[Layer, pl.DataFrame]]

WIDTH = 720
PADDING = 10
X_TICKS = 8
LANE, MOST_LANES, LETTER = 16, 2, 6.5
"""The texts of tags and spans stand in a few lanes so many pixels high. A letter is about so many wide."""
LIGHT = {name: light for name, (light, _) in COLOURS.items()}
CONFIG: Spec = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "title": {"anchor": "start", "frame": "group", "color": LIGHT["ink"], "fontSize": 14, "limit": WIDTH},
    "axis": {
        "labelColor": LIGHT["grey"],
        "labelFontSize": 11,
        "titleColor": LIGHT["grey"],
        "titleFontWeight": "normal",
        "gridColor": LIGHT["line"],
        "domainColor": LIGHT["line"],
        "tickColor": LIGHT["line"],
    },
    "axisX": {"grid": False, "tickCount": X_TICKS, "labelSeparation": 8},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 8, "tickCount": 5},
    "legend": {
        "orient": "bottom",
        "columns": 6,
        "title": None,
        "labelColor": LIGHT["ink"],
        "labelFontSize": 12,
        "labelLimit": 240,
        "columnPadding": 14,
        "symbolSize": 130,
        "symbolStrokeWidth": 0,
        "symbolOpacity": 1,
        "offset": 12,
    },
}


def spec_of(drawing: Drawing, tables: Mapping[str, pl.DataFrame], metric: Metric, suffix: str) -> Spec:
    """The chart reads each table from the dataset with its name and this `suffix`."""
    drawn = [(layer, rows) for layer in drawing.layers if (rows := _rows(layer, tables[layer.table])).height]
    if len(tables.get("line", ())) > CROWDED * WIDTH:
        drawn = [(layer, rows) for layer, rows in drawn if not (layer.is_loose and layer.mark == "line")]
    across = _extent([(layer, rows) for layer, rows in drawn if layer.mark != "span"], "x")
    warp: Callable[[Any], Any] = _symlog if drawing.is_logarithmic else np.positive

    def pixel(x: float) -> float:
        return WIDTH * (warp(x) - warp(across[0])) / (warp(across[1]) - warp(across[0]))

    laid = [(layer, _in_lanes(layer, rows, pixel)) for layer, rows in drawn if layer.mark in ("tag", "span")]
    foot = LANE * max((row["lane"] + 1 for layer, rows in laid for row in rows if layer.mark == "span"), default=0)
    low, high = _domain(drawn)
    height = drawing.height * (high - low + 1) if drawing.has_rows else drawing.height
    x = _x_axis(drawing.axis, across, metric if drawing.has_rows else None)
    x["scale"] |= {"domain": across, "range": [PADDING, WIDTH - PADDING], "nice": False, "zero": False}
    ends = (
        [drawing.height * 0.7, height - drawing.height * 0.3]
        if drawing.has_rows
        else [height - foot - PADDING, PADDING]
    )
    scale = {"domain": [low, high], "range": sorted(ends) if metric.is_position else ends, "nice": False, "zero": False}
    y: Spec = {
        "type": "quantitative",
        "title": None,
        "scale": scale,
        "axis": None if drawing.has_rows else _in_unit(metric),
    }
    for channel in (x, y) * drawing.is_logarithmic:
        channel["scale"]["type"] = "symlog"
        channel["axis"]["values"] = [0, *(10**power for power in range(13))]

    layers = [_texts(layer, rows, x, y, height) for layer, rows in laid if rows]
    layers = [*(_layer(layer, x, y, suffix) for layer, _ in drawn if layer.mark != "tag"), *layers, *_legend(drawn)]
    if drawing.facts:
        layers.append(_pointer(drawing, tables["line"], x, suffix))
    return {"layer": layers or [_pointer(drawing, pl.DataFrame(), x, suffix)], "width": WIDTH, "height": height}


def _rows(layer: Layer, table: pl.DataFrame) -> pl.DataFrame:
    needed = [] if layer.mark == "tag" else _columns(layer, "y")
    return table.filter(True, *(pl.col(name).is_not_null() for name in needed), **layer.only)


def _columns(layer: Layer, axis: str) -> list[str]:
    return [name for name in (getattr(layer, axis), getattr(layer, f"{axis}2")) if isinstance(name, str)]


def _extent(drawn: Drawn, axis: str) -> list[float]:
    columns = [rows[name].cast(pl.Float64).drop_nulls() for layer, rows in drawn for name in _columns(layer, axis)]
    values = np.concatenate([[], *columns])
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 0)
    slack = (abs(low) / 10 or 1) if low == high and axis == "y" else float(low == high)
    return [low - slack, high + slack]


def _domain(drawn: Drawn) -> tuple[float, float]:
    (low, high), (least, most) = _extent([pair for pair in drawn if not pair[0].is_loose], "y"), _extent(drawn, "y")
    reach = LOOSE_REACH * (high - low)
    return max(min(least, 0) if low <= reach else least, low - reach), min(most, high + reach)


def _symlog(value: float) -> float:
    return np.sign(value) * np.log1p(abs(value))


def _in_lanes(layer: Layer, rows: pl.DataFrame, pixel: Callable[[float], float]) -> list[Spec]:
    """The rows whose texts find room, each with its `words` and `lane`."""
    placed: list[Spec] = []
    for row in rows.to_dicts() if layer.text else ():
        words = ": ".join(row[name] for name in layer.text)[:40]
        middle, half = pixel((row[layer.x] + row[layer.x2 or layer.x]) / 2), LETTER * (len(words) + 1) / 2  # type: ignore[index]
        middle = float(np.clip(middle, half, WIDTH - half)) if layer.mark == "span" else middle
        taken = {other["lane"] for other in placed if abs(other["middle"] - middle) < other["half"] + half}
        if free := set(range(MOST_LANES)) - taken:
            placed.append(row | {"words": words, "lane": min(free), "middle": middle, "half": half})
    return placed[:MOST_TEXTS]


def _texts(layer: Layer, rows: list[Spec], x: Spec, y: Spec, height: float) -> Spec:
    """Those of spans stand at the foot of the plot, and tags above it."""
    data, text = {"values": rows}, {"type": "text", "fill": LIGHT["ink"], "aria": False}
    if layer.mark == "span":
        place = {"x": {"expr": "datum.middle"}, "y": {"expr": f"{height - 8} - {LANE} * datum.lane"}}
        return {"data": data, "mark": text | place, "encoding": {"text": {"field": "words"}}}
    top, at = f"-{LANE} * datum.lane", {"x": x | {"field": layer.x}}
    tie = {"type": "rule", "stroke": LIGHT[layer.colour], "opacity": 0.4, "y2": {"expr": top}, "aria": False}
    tag = text | {"y": {"expr": f"{top} - 7"}, "fontWeight": "bold"}
    parts = [
        {"mark": tie, "encoding": at | {"y": y | {"field": layer.y}}},
        {"mark": tag, "encoding": at | {"text": {"field": "words"}}},
    ]
    return {"data": data, "layer": parts}


def _layer(layer: Layer, x: Spec, y: Spec, suffix: str) -> Spec:
    colour = LIGHT[layer.colour]
    stroke = {"stroke": colour, "strokeWidth": layer.size, "strokeDash": list(layer.dash), "strokeJoin": "round"}
    side = f"datum['{layer.x}'] > {np.mean(x['scale']['domain'])}"
    marks: dict[str, Spec] = {
        "line": {"type": "line", **stroke},
        "rule": {"type": "rule", **stroke},
        "area": {"type": "area", "fill": colour},
        "span": {"type": "rect", "fill": colour, "stroke": colour, "strokeWidth": 1},
        "point": {"type": "point", "filled": True, "fill": colour, "size": 4 * layer.size**2, "shape": layer.symbol},
        # A label starts at its place, and runs towards the side that has more room.
        "label": {
            "type": "text",
            "fill": colour,
            "fontSize": 12.5,
            "dy": -18,
            "align": {"expr": f"{side} ? 'right' : 'left'"},
        },
    }
    # Spoken descriptions of thousands of points help nobody. The tables say what matters.
    mark = marks[layer.mark] | {"opacity": layer.opacity, "aria": False, "clip": layer.is_loose or layer.mark == "span"}
    encoding = {}
    for channel, axis in (("x", x), ("y", y), ("x2", {}), ("y2", {})):
        if isinstance(place := getattr(layer, channel), int):
            mark[channel] = WIDTH + place
        elif place:
            encoding[channel] = axis | {"field": place}
    steps: list[Spec] = [{"filter": f"datum.{name} === {json.dumps(value)}"} for name, value in layer.only.items()]
    if layer.mark == "area":  # Vega-Lite looks for nulls in `y` alone.
        steps.append({"calculate": f"isValid(datum.{layer.y2}) ? datum.{layer.y} : null", "as": "edge"})
        encoding["y"] = y | {"field": "edge"}
    elif layer.y2:
        steps.append({"filter": f"isValid(datum.{layer.y2})"})
    if layer.mark == "label":
        words = " + ': ' + ".join(f"datum.{name}" for name in layer.text)
        steps.append({"calculate": f"truncate({words}, 64, 'center')", "as": "words"})
        encoding["text"] = {"field": "words"}
    return {"data": {"name": layer.table + suffix}, "transform": steps, "mark": mark, "encoding": encoding}


def _legend(drawn: Drawn) -> list[Spec]:
    """A layer that draws nothing but the legend."""
    keyed = {layer.key: layer for layer, _ in drawn if layer.key}
    looks = {
        "color": [f"{LIGHT[layer.colour]}{round(255 * min(1, 1.5 * layer.opacity)):02x}" for layer in keyed.values()],
        "shape": [layer.symbol for layer in keyed.values()],
    }
    encoding = {
        channel: {"field": "key", "type": "nominal", "scale": {"domain": list(keyed), "range": values}}
        for channel, values in looks.items()
    }
    return [{"data": {"values": []}, "mark": {"type": "point", "filled": True}, "encoding": encoding}] * bool(keyed)


def _pointer(drawing: Drawing, line: pl.DataFrame, x: Spec, suffix: str) -> Spec:
    """Unseen rules that show the facts where the chart is interactive."""
    when = f"utcFormat(datum.x, '{drawing.axis.date_format}')" if drawing.axis.date_format else "datum.name || datum.x"
    tips: list[Spec] = [{"field": "when", "title": "title"}]
    for name, title in drawing.facts.items():
        if name in line and line[name].count():
            figure = {"type": "quantitative", "format": ",.6~r"} if line[name].dtype.is_numeric() else {}
            tips.append({"field": name, "title": title} | figure)
    return {
        "data": {"name": f"line{suffix}"},
        "transform": [{"calculate": when, "as": "when"}],
        "mark": {"type": "rule", "strokeWidth": 5, "opacity": 0, "aria": False},
        "encoding": {"x": x | {"field": "x"}, "tooltip": tips},
    }


def _x_axis(axis: XAxis, across: list[float], metric: Metric | None) -> Spec:
    if axis.date_format is None:
        ticks = _in_unit(metric) if metric else {"format": "d", "tickMinStep": 1}
        return {"type": "quantitative", "title": axis.name or None, "scale": {}, "axis": ticks}
    # Drawn as UTC, the times read the same wherever the reader is.
    formats = dict.fromkeys(("date", "week"), "%-d %b %Y") | dict.fromkeys(("month", "quarter"), "%b %Y")
    formats |= dict.fromkeys(("hours", "minutes"), "%-d %b %H:%M") | {"seconds": "%H:%M:%S"}
    # A week of days would otherwise get ticks at noon.
    days = math.ceil((across[1] - across[0]) / DAY_MS)
    ticks = {"format": formats, "tickCount": X_TICKS if "%H" in axis.date_format else min(X_TICKS, days)}
    return {"type": "temporal", "title": None, "scale": {"type": "utc"}, "axis": ticks}


def _in_unit(metric: Metric) -> Spec:
    before, after = map(json.dumps, affixes(metric))
    # Vega writes 1e-30 with all its zeros.
    return {"labelExpr": f"{before} + (length(datum.label) > 20 ? format(datum.value, '~e') : datum.label) + {after}"}
