"""How each chart looks, in Vega-Lite. The page and `.plot()` both draw from here.

A drawing names the tables that it needs and holds none of the user's text in its fields or expressions.
"""

from dataclasses import dataclass
from typing import Any

Spec = dict[str, Any]

INK, GREY, PALE = "#1f2d3d", "#6b7785", "#e6eaef"
# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat what they say.
BLUE, SKY, ORANGE, VERMILION, GREEN, PURPLE = "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#009e73", "#cc79a7"
SOLID = [1, 0]
KINDS = {
    "spike": (ORANGE, "triangle-up"),
    "drop": (VERMILION, "triangle-down"),
    "outage": ("#000000", "square"),
    "shift up": (GREEN, "diamond"),
    "shift down": (PURPLE, "diamond"),
    "known event": (GREY, "cross"),
    "outside the band": (GREY, "circle"),
}
RANKED_MARKS = [
    (VERMILION, "diamond"),
    (ORANGE, "circle"),
    (GREEN, "square"),
    (PURPLE, "triangle-up"),
    (SKY, "triangle-down"),
    (GREY, "cross"),
]
CONFIG: Spec = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "title": {"anchor": "start", "frame": "group", "color": INK, "fontSize": 14, "limit": 720},
    "axis": {
        "labelColor": GREY,
        "labelFontSize": 11,
        "titleColor": GREY,
        "titleFontWeight": "normal",
        "gridColor": PALE,
        "domainColor": "#c3cad3",
        "tickColor": "#c3cad3",
    },
    "axisX": {"grid": False},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 8, "tickCount": 5},
    "legend": {
        "orient": "bottom",
        "title": None,
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 240,
        "columnPadding": 14,
        "offset": 12,
    },
}
# Vega writes 1e-30 with all its zeros.
NUMBER_AXIS = {"labelExpr": "length(datum.label) > 14 ? format(datum.value, '~e') : datum.label"}


@dataclass(frozen=True)
class Timeline:
    """What `x` holds: wall-clock time in milliseconds if there is a `date_format`, else a counter called `name`."""

    name: str
    date_format: str | None = None

    def channel(self) -> Spec:
        if self.date_format is None:
            axis = {"format": "d", "tickMinStep": 1, "tickCount": {"expr": "width / 80"}}
            scale = {"zero": False, "nice": False, "padding": 8}
            return {"field": "x", "type": "quantitative", "title": self.name, "scale": scale, "axis": axis}
        # Drawn as UTC, the times read the same wherever the reader is.
        formats = dict.fromkeys(("date", "week"), "%-d %b") | dict.fromkeys(("month", "quarter"), "%b")
        formats |= dict.fromkeys(("hours", "minutes"), "%H:%M") | {"seconds": "%H:%M:%S"}
        axis = {"format": formats, "tickCount": {"expr": "max(4, width / 80)"}}
        return {"field": "x", "type": "temporal", "title": None, "scale": {"type": "utc", "padding": 8}, "axis": axis}

    def label(self) -> str:
        return "datum.name" if self.date_format is None else f"utcFormat(datum.x, '{self.date_format}')"


def band_chart(timeline: Timeline, kinds: list[str]) -> Spec:
    """A series in its expected range, with its incidents. Tables: line, marks, spans and focus."""
    x, facts = (
        timeline.channel(),
        {"value": "Actual", "expected": "Expected", "lower": "Range from", "upper": "Range to"},
    )
    styles = {kind: style for kind, style in KINDS.items() if kind in kinds}
    keys = {"actual": (BLUE, SOLID), "expected": (GREY, [4, 3])}
    shifts = "indexof(datum.kind, 'shift') == 0"
    band = _layer("line", "area", {"x": x, "y": _y("lower"), "y2": {"field": "upper"}}, fillOpacity=0.22)
    band["transform"].append({"calculate": "'usual range'", "as": "key"})
    band["encoding"]["fill"] = {
        "field": "key",
        "type": "nominal",
        "scale": {"range": [SKY]},
        "legend": {"symbolType": "square"},
    }
    top = {"x": x, "y": {"value": 0}}
    return _chart(
        _focus(x),
        band,
        _keyed(_layer("line", "line", {"x": x, "y": _y("expected")}, strokeWidth=1), "'expected'", keys),
        _keyed(_line(x), "'actual'", keys),
        *_dots_and_pointer(timeline, facts),
        _layer("spans", "rule", {"x": x}, shifts, stroke=GREY, strokeDash=[2, 3]),
        _layer("spans", "point", top | _styled(styles), shifts, filled=True, size=110, opacity=1),
        _marks(timeline, facts, styles),
        _layer(
            "spans",
            "text",
            {"x": x, "y": _y("value"), "text": {"field": "tag"}},
            f"!({shifts})",
            align="left",
            dx=8,
            fill=INK,
        ),
        _layer("spans", "text", top | {"text": {"field": "tag"}}, shifts, align="left", dx=8, fill=INK),
    )


def comparison_chart(timeline: Timeline, votes: list[str], limits: list[str], joined: bool) -> Spec:
    """A series with its mean and limits, and its box plot. Tables: line, marks, limits, box, beyond and focus."""
    facts = {"value": "Value", "z": "z"}
    keys = dict(zip(limits, [(INK, SOLID), (VERMILION, [7, 4]), (GREY, [2, 3])], strict=True))
    return _chart(
        _focus(timeline.channel()),
        *[_line(timeline.channel())] * joined,
        *_dots_and_pointer(timeline, facts, joined),
        _keyed(_layer("limits", "rule", {"y": _y("value")}, strokeWidth=1.2), "datum.limit", keys),
        _marks(timeline, facts, dict(zip(votes, RANKED_MARKS, strict=False))),
        *_box_plot(),
    )


def limits_chart(timeline: Timeline, joined: bool) -> Spec:
    """Values between one method's limits. Tables: line, marks and focus."""
    x, facts = timeline.channel(), {"value": "Value", "lower": "Lower limit", "upper": "Upper limit"}
    limits = [_layer("line", "line", {"x": x, "y": _y(side)}, strokeWidth=1.2) for side in ("lower", "upper")]
    return _chart(
        _focus(x),
        *[_keyed(limit, "'limits'", {"limits": (GREY, [4, 3])}) for limit in limits],
        *[_line(timeline.channel())] * joined,
        *_dots_and_pointer(timeline, facts, joined),
        _marks(timeline, facts, {"outlier": RANKED_MARKS[0]}),
    )


def component_chart(timeline: Timeline, part: str) -> Spec:
    """The trend, season or remainder. Table: line."""
    line = _layer(
        "line", "line", {"x": timeline.channel(), "y": _y(part) | {"title": part}}, stroke=GREY, strokeWidth=1.2
    )
    return _chart(line) | {"height": 90}


def waterfall_chart() -> Spec:
    """The steps from expected to actual. Table: steps.

    The two totals are marks and not bars, so that the axis need not start at zero and small causes stay visible.
    """
    y = {"field": "order", "type": "ordinal", "axis": None}
    scale, axis = {"zero": False, "padding": 6}, NUMBER_AXIS | {"grid": True, "tickCount": {"expr": "width / 110"}}
    x = {"field": "from", "type": "quantitative", "title": None, "scale": scale, "axis": axis}
    colours = {"domain": ["fall", "rise", "rest"], "range": [VERMILION, BLUE, "#aab3be"]}
    fill = {"field": "kind", "type": "nominal", "scale": colours, "legend": None}
    hover = {"tooltip": [{"field": "name", "title": "title"}, {"field": "amount", "title": "Amount"}]}
    words = {"dy": -8, "fill": INK, "fontSize": 12.5}
    return _chart(
        _layer(
            "steps",
            "bar",
            {"x": x, "x2": {"field": "to"}, "y": y, "fill": fill, **hover},
            "datum.kind != 'total'",
            height=16,
            yOffset=10,
        ),
        _layer(
            "steps",
            "point",
            {"x": x, "y": y, **hover},
            "datum.kind == 'total'",
            filled=True,
            size=150,
            fill=INK,
            opacity=1,
            yOffset=10,
        ),
        _layer(
            "steps",
            "rule",
            {"x": x | {"field": "to"}, "y": y, "y2": {"field": "next"}},
            "isValid(datum.next)",
            stroke=GREY,
            strokeDash=[2, 2],
            yOffset=10,
            y2Offset=10,
        ),
        _layer(
            "steps", "text", {"y": y, "text": {"field": "label"}}, x=0, align="left", limit={"expr": "width"}, **words
        ),
    ) | {"height": {"step": 46}}


def _chart(*layers: Spec) -> Spec:
    return {"layer": list(layers), "height": 280}


def _layer(table: str, mark: str, encoding: Spec, only: str | None = None, **style: Any) -> Spec:
    return {
        "data": {"name": table},
        "transform": [{"filter": only}] if only else [],
        # Spoken descriptions of thousands of points help nobody. The tables say what matters.
        "mark": {"type": mark, "aria": False, **style},
        "encoding": encoding,
    }


def _y(field: str) -> Spec:
    return {
        "field": field,
        "type": "quantitative",
        "title": None,
        "scale": {"zero": False, "padding": 8},
        "axis": NUMBER_AXIS,
    }


def _keyed(layer: Spec, key: str, keys: dict[str, tuple[str, list[int]]]) -> Spec:
    """Give lines the colour and dashes of the legend entry that the expression `key` names."""
    layer["transform"].append({"calculate": key, "as": "key"})
    for channel, values in zip(("stroke", "strokeDash"), zip(*keys.values(), strict=True), strict=True):
        scale, legend = {"domain": list(keys), "range": list(values)}, {"symbolType": "stroke", "symbolSize": 400}
        layer["encoding"][channel] = {"field": "key", "type": "nominal", "scale": scale, "legend": legend}
    return layer


def _styled(styles: dict[str, tuple[str, str]]) -> Spec:
    """A mark's colour and shape by its kind, with their entries in the legend."""
    return {
        channel: {"field": "kind", "type": "nominal", "scale": {"domain": list(styles), "range": list(values)}}
        for channel, values in zip(("color", "shape"), zip(*styles.values(), strict=True), strict=False)
    }


def _focus(x: Spec) -> Spec:
    layer = _layer(
        "focus", "rect", {"x": x, "x2": {"field": "end"}}, fill="#f0e442", fillOpacity=0.35, xOffset=-7, x2Offset=7
    )
    return layer | {"name": "focus"}


def _line(x: Spec) -> Spec:
    return _layer("line", "line", {"x": x, "y": _y("value")}, stroke=BLUE, strokeWidth=1.4, strokeJoin="round")


def _dots_and_pointer(timeline: Timeline, facts: dict[str, str], joined: bool = True) -> list[Spec]:
    """Dots for the values that no line shows well, and the rule that follows the pointer."""
    x = timeline.channel()
    place = {"x": x, "y": _y("value")}
    pointer = _layer("line", "rule", {"x": x}, stroke=GREY)
    nearest = {"type": "point", "encodings": ["x"], "nearest": True, "on": "pointerover", "clear": "pointerout"}
    pointer["params"] = [{"name": "pointer", "select": nearest}]
    pointer["encoding"]["strokeOpacity"] = {"condition": {"param": "pointer", "empty": False, "value": 0.6}, "value": 0}
    return [
        _layer("line", "circle", place, "datum.dot" if joined else None, fill=BLUE, size=18, opacity=0.9),
        _with_tooltip(pointer, timeline, facts),
    ]


def _marks(timeline: Timeline, facts: dict[str, str], styles: dict[str, tuple[str, str]]) -> Spec:
    encoding = {"x": timeline.channel(), "y": _y("value"), **_styled(styles)}
    layer = _layer("marks", "point", encoding, filled=True, size=100, opacity=1, stroke="white", strokeWidth=0.8)
    return _with_tooltip(layer, timeline, facts, {"field": "about", "title": "Flagged"}) | {"name": "flagged"}


def _with_tooltip(layer: Spec, timeline: Timeline, facts: dict[str, str], *more: Spec) -> Spec:
    layer["transform"].append({"calculate": timeline.label(), "as": "title"})
    for field, title in facts.items():
        size = f"abs(datum.{field})"
        text = f"format(datum.{field}, {size} >= 100 && {size} < 1e15 ? '{',.2~f' if field == 'value' else ',.0f'}' : '.4~g')"
        layer["transform"].append({"calculate": f"isValid(datum.{field}) ? {text} : 'none'", "as": title})
    layer["encoding"]["tooltip"] = [*({"field": title} for title in ("title", *facts.values())), *more]
    return layer


def _box_plot() -> list[Spec]:
    """Drawn in the margin of the time plot, whose scale it shares at any width."""

    def at(offset: int) -> Spec:
        return {"expr": f"width + {offset}"}

    hover = [{"field": field, "type": "quantitative", "format": ",.6~g"} for field in ("q3", "median", "q1")]
    box = {"y": _y("q1"), "y2": {"field": "q3"}, "tooltip": hover}
    return [
        _layer("box", "rule", {"y": _y("low"), "y2": {"field": "high"}}, x=at(30), stroke=BLUE),
        _layer("box", "rect", box, x=at(18), x2=at(42), fill="#d9ecf8", stroke=BLUE) | {"name": "boxplot"},
        _layer("box", "rule", {"y": _y("median")}, x=at(18), x2=at(42), stroke=INK, strokeWidth=2),
        _layer("beyond", "point", {"y": _y("value")}, x=at(30), size=28, stroke=BLUE, strokeWidth=1),
    ]
