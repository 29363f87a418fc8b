"""How each chart looks, in Vega-Lite. The page and `.plot()` both draw from here.

A drawing names the tables that it needs and holds none of the user's text in its fields or expressions.
"""

from dataclasses import dataclass
from typing import Any

Spec = dict[str, Any]

INK, GREY, PALE = "#1f2d3d", "#6b7785", "#e6eaef"
# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat what they say.
BLUE, SKY, ORANGE, VERMILION, GREEN, PURPLE = "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#009e73", "#cc79a7"
YELLOW, BAND = "#f0e442", "#bfdff3"
HEIGHT = 280
POINT: Spec = {"type": "point", "filled": True, "size": 120, "opacity": 1}
SOLID = [1, 0]
KINDS = {
    "spike": (ORANGE, "triangle-up"),
    "drop": (VERMILION, "triangle-down"),
    "outage": (INK, "M-.75,-.75h1.5v1.5h-1.5Z"),
    "shift up": (GREEN, "M0,-1.2L1.1,.1H.4V1.1H-.4V.1H-1.1Z"),
    "shift down": (PURPLE, "M0,1.2L1.1,-.1H.4V-1.1H-.4V-.1H-1.1Z"),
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
        "clipHeight": 16,
        "symbolSize": 110,
        "offset": 12,
    },
}
# Vega writes 1e-30 with all its zeros.
NUMBER_AXIS = {"labelExpr": "length(datum.label) > 14 ? format(datum.value, '~e') : datum.label"}


@dataclass(frozen=True)
class TimeAxis:
    """What `x` holds: wall-clock time in milliseconds if there is a `date_format`, else a counter called `name`."""

    name: str
    date_format: str | None = None

    def channel(self) -> Spec:
        if self.date_format is None:
            axis = {"format": "d", "tickMinStep": 1, "tickCount": {"expr": "width / 80"}}
            scale = {"zero": False, "nice": False, "padding": 8}
            return {"field": "x", "type": "quantitative", "title": self.name, "scale": scale, "axis": axis}
        # Drawn as UTC, the times read the same wherever the reader is.
        formats = dict.fromkeys(("date", "week"), "%-d %b") | dict.fromkeys(("month", "quarter"), "%b %Y")
        formats |= dict.fromkeys(("hours", "minutes"), "%-d %b %H:%M") | {"seconds": "%H:%M:%S"}
        axis = {"format": formats, "tickCount": {"expr": "max(4, width / 80)"}, "labelSeparation": 8}
        if "%H" not in self.date_format:
            axis["tickMinStep"] = 86_400_000  # A week of days would otherwise get ticks at noon.
        return {"field": "x", "type": "temporal", "title": None, "scale": {"type": "utc", "padding": 8}, "axis": axis}

    def label(self) -> str:
        return "datum.name" if self.date_format is None else f"utcFormat(datum.x, '{self.date_format}')"


def band_chart(times: TimeAxis, kinds: set[str], joined: bool) -> Spec:
    """A series in its expected range, with its incidents. Tables: line, marks, tags and focus."""
    x, text = times.channel(), {"field": "tag"}
    facts = {"value": "Actual", "expected": "Expected", "lower": "Usual from", "upper": "Usual up to"}
    styles = {kind: style for kind, style in KINDS.items() if kind in kinds}
    keys = {"actual": (BLUE, SOLID), "expected": (GREY, [4, 3])}
    fill = {"field": "key", "type": "nominal", "scale": {"range": [BAND]}, "legend": {"symbolType": "square"}}
    band = _layer("line", {"type": "area", "fillOpacity": 0.7}, x=x, y=_y("lower"), y2={"field": "upper"}, fill=fill)
    band["transform"].append({"calculate": "'usual range'", "as": "key"})
    tag = {"type": "text", "align": "left", "dx": 9, "fill": INK}
    return _chart(
        _focus(x),
        band,
        _keyed(_layer("line", {"type": "line", "strokeWidth": 1}, x=x, y=_y("expected")), "'expected'", keys),
        *[_keyed(_line(x), "'actual'", keys)] * joined,
        *_dots_and_pointer(times, facts, joined),
        _layer("tags", {"type": "rule", "stroke": GREY, "strokeDash": [2, 3]}, "datum.shift", x=x),
        _layer("tags", POINT | {"y": 0}, "datum.shift", x=x, **_styled(styles)),
        _marks(times, facts, styles),
        _layer("tags", tag, "!datum.shift", x=x, y=_y("value"), text=text),
        _layer("tags", tag | {"y": 0}, "datum.shift", x=x, text=text),
    )


def comparison_chart(times: TimeAxis, votes: list[str], limits: list[str], joined: bool) -> Spec:
    """A series with its mean and limits, and its box plot. Tables: line, marks, limits, box, beyond and focus."""
    facts = {"value": "Value", "z": "z"}
    keys = dict(zip(limits, [(INK, SOLID), (VERMILION, [7, 4]), (GREY, [2, 3])], strict=True))
    return _chart(
        _focus(times.channel()),
        *[_line(times.channel())] * joined,
        *_dots_and_pointer(times, facts, joined),
        _keyed(_layer("limits", {"type": "rule", "strokeWidth": 1.2}, y=_y("value")), "datum.limit", keys),
        _marks(times, facts, dict(zip(votes, RANKED_MARKS, strict=False))),
        *_box_plot(),
    )


def limits_chart(times: TimeAxis, joined: bool) -> Spec:
    """Values between one method's limits. Tables: line, marks and focus."""
    x, facts = times.channel(), {"value": "Value", "lower": "Lower limit", "upper": "Upper limit"}
    limits = [_layer("line", {"type": "line", "strokeWidth": 1.2}, x=x, y=_y(side)) for side in ("lower", "upper")]
    return _chart(
        _focus(x),
        *[_keyed(limit, "'limits'", {"limits": (GREY, [4, 3])}) for limit in limits],
        *[_line(times.channel())] * joined,
        *_dots_and_pointer(times, facts, joined),
        _marks(times, facts, {"outlier": RANKED_MARKS[0]}),
    )


def component_chart(times: TimeAxis, part: str) -> Spec:
    """The trend, season or remainder. Table: line."""
    line = {"type": "line", "stroke": GREY, "strokeWidth": 1.2}
    y = _y(part) | {"title": part, "axis": NUMBER_AXIS | {"tickCount": 3}}
    return _chart(_layer("line", line, x=times.channel(), y=y)) | {"height": 90}


def waterfall_chart() -> Spec:
    """The steps from expected to actual. Table: steps.

    The two totals are marks and not bars, so that the axis need not start at zero and small causes stay visible.
    """
    axis = NUMBER_AXIS | {"tickCount": {"expr": "width / 110"}}
    x, y = _y("from") | {"axis": axis}, {"field": "order", "type": "ordinal", "axis": None}
    colours = {"domain": ["fall", "rise", "rest"], "range": [VERMILION, BLUE, "#aab3be"]}
    fill = {"field": "kind", "type": "nominal", "scale": colours, "legend": None}
    hover = [{"field": "name", "title": "title"}, {"field": "amount", "title": "Amount"}]
    bar, total = {"type": "bar", "height": 16, "yOffset": 10}, POINT | {"size": 150, "fill": INK, "yOffset": 10}
    link = {"type": "rule", "stroke": GREY, "strokeDash": [2, 2], "yOffset": 10, "y2Offset": 10}
    # A label starts where its step does, and runs towards the side that has more room.
    side = {"align": {"expr": "datum.right ? 'right' : 'left'"}, "dx": {"expr": "datum.right ? -6 : 6"}}
    words = {"type": "text", "dy": -8, "fill": INK, "fontSize": 12.5}
    labels = _layer("steps", words | side, x=x, y=y, text={"field": "label"}, tooltip=hover)
    label = "truncate(datum.name, max(20, width / 14), 'center') + ': ' + datum.amount"
    labels["transform"].append({"calculate": label, "as": "label"})
    return _chart(
        _layer("steps", link, "isValid(datum.next)", x=x | {"field": "to"}, y=y, y2={"field": "next"}),
        _layer("steps", bar, "datum.kind != 'total'", x=x, x2={"field": "to"}, y=y, fill=fill, tooltip=hover),
        _layer("steps", total, "datum.kind == 'total'", x=x, y=y, tooltip=hover),
        labels,
    ) | {"height": {"step": 46}}


def _chart(*layers: Spec) -> Spec:
    return {"layer": list(layers), "height": HEIGHT}


def _layer(table: str, mark: Spec, only: str | None = None, **encoding: Any) -> Spec:
    return {
        "data": {"name": table},
        "transform": [{"filter": only}] if only else [],
        # Spoken descriptions of thousands of points help nobody. The tables say what matters.
        "mark": mark | {"aria": False},
        "encoding": encoding,
    }


def _y(field: str) -> Spec:
    scale = {"zero": False, "nice": False, "padding": 14}
    return {"field": field, "type": "quantitative", "title": None, "scale": scale, "axis": NUMBER_AXIS}


def _keyed(layer: Spec, key: str, keys: dict[str, tuple[str, list[int]]]) -> Spec:
    """Give lines the colour and dashes of the legend entry that the expression `key` names."""
    layer["transform"].append({"calculate": key, "as": "key"})
    for channel, values in zip(("stroke", "strokeDash"), zip(*keys.values(), strict=True), strict=True):
        scale, legend = {"domain": list(keys), "range": list(values)}, {"symbolType": "stroke", "symbolSize": 256}
        layer["encoding"][channel] = {"field": "key", "type": "nominal", "scale": scale, "legend": legend}
    return layer


def _styled(styles: dict[str, tuple[str, str]]) -> Spec:
    """A mark's colour and shape by its kind, with their entries in the legend."""
    return {
        channel: {"field": "kind", "type": "nominal", "scale": {"domain": list(styles), "range": list(values)}}
        for channel, values in zip(("color", "shape"), zip(*styles.values(), strict=True), strict=False)
    }


def _focus(x: Spec) -> Spec:
    shade = {"type": "rect", "fill": YELLOW, "fillOpacity": 0.25, "xOffset": -7, "x2Offset": 7}
    return _layer("focus", shade, x=x, x2={"field": "end"}) | {"name": "focus"}


def _line(x: Spec) -> Spec:
    line = {"type": "line", "stroke": BLUE, "strokeWidth": 1.4, "strokeJoin": "round"}
    return _layer("line", line, x=x, y=_y("value"))


def _dots_and_pointer(times: TimeAxis, facts: dict[str, str], joined: bool = True) -> list[Spec]:
    """Dots for the values that no line shows well, and the rule that follows the pointer."""
    x, dot = times.channel(), {"type": "circle", "fill": BLUE, "size": 18, "opacity": 0.9}
    nearest = {"type": "point", "encodings": ["x"], "nearest": True, "on": "pointerover", "clear": "pointerout"}
    shows = {"condition": {"param": "pointer", "empty": False, "value": 0.6}, "value": 0}
    pointer = _layer("line", {"type": "rule", "stroke": GREY}, x=x, strokeOpacity=shows)
    return [
        _layer("line", dot, "datum.dot" if joined else None, x=x, y=_y("value")),
        _with_tooltip(pointer, times, facts) | {"name": "hover", "params": [{"name": "pointer", "select": nearest}]},
    ]


def _marks(times: TimeAxis, facts: dict[str, str], styles: dict[str, tuple[str, str]]) -> Spec:
    layer = _layer("marks", POINT, x=times.channel(), y=_y("value"), **_styled(styles))
    return _with_tooltip(layer, times, facts, "Flagged: datum.about") | {"name": "flagged"}


def _with_tooltip(layer: Spec, times: TimeAxis, facts: dict[str, str], *more: str) -> Spec:
    entries = [f"title: {times.label()}"]
    for field, title in facts.items():
        fact, large = f"datum.{field}", ",.2~f" if field == "value" else ",.0f"
        text = f"format({fact}, abs({fact}) >= 100 && abs({fact}) < 1e15 ? '{large}' : '.4~g')"
        entries.append(f"'{title}': isValid({fact}) ? {text} : 'none'")
    layer["transform"].append({"calculate": f"{{{', '.join([*entries, *more])}}}", "as": "tip"})
    # The cells that catch the pointer hold their row one level down, which Vega-Lite's own tooltips overlook.
    layer["mark"]["tooltip"] = {"expr": "datum.tip || datum.datum.tip"}
    return layer


def _box_plot() -> list[Spec]:
    """Drawn in the margin of the time plot, whose scale it shares at any width."""
    left, middle, right = ({"expr": f"width + {offset}"} for offset in (18, 30, 42))
    hover = [{"field": field, "type": "quantitative", "format": ",.6~g"} for field in ("q3", "median", "q1")]
    box = {"type": "rect", "x": left, "x2": right, "fill": BAND, "stroke": BLUE}
    return [
        _layer("box", {"type": "rule", "x": middle, "stroke": BLUE}, y=_y("low"), y2={"field": "high"}),
        _layer("box", box, y=_y("q1"), y2={"field": "q3"}, tooltip=hover) | {"name": "boxplot"},
        _layer("box", {"type": "rule", "x": left, "x2": right, "stroke": INK, "strokeWidth": 2}, y=_y("median")),
        _layer("beyond", {"type": "point", "x": middle, "size": 28, "stroke": BLUE, "strokeWidth": 1}, y=_y("value")),
    ]
