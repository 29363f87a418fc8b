"""How each chart looks, as layers of simple marks. The page's script and `vega_lite` both draw from here.

A drawing names the tables and columns that it needs, and holds none of their values.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, Literal

HEIGHT = 280
DAY_MS = 86_400_000
"""In the milliseconds of `x`."""
COLOURS = {
    "ink": ("#1f2d3d", "#e6ebf1"),
    "grey": ("#5d6977", "#9eabba"),
    "line": ("#e1e6ec", "#2f3945"),
    "paper": ("#ffffff", "#151b23"),
    # After Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat what they say.
    "blue": ("#0072b2", "#6cbcf0"),
    "sky": ("#56b4e9", "#3d8fc4"),
    "orange": ("#e69f00", "#f0b429"),
    "red": ("#c84a00", "#ff8a50"),
    "green": ("#00805d", "#3ccfa0"),
    "purple": ("#b5558c", "#e29cc4"),
    "highlight": ("#f0d020", "#5f7a99"),
}
"""Each on a light and on a dark page."""
SHAPES = {
    "circle": "M-.75,0a.75,.75 0 1 0 1.5,0a.75,.75 0 1 0 -1.5,0Z",
    "square": "M-.75,-.75h1.5v1.5h-1.5Z",
    "diamond": "M0,-1L1,0L0,1L-1,0Z",
    "cross": "M-.3,-1h.6v.7h.7v.6h-.7v.7h-.6v-.7h-.7v-.6h.7Z",
    "up": "M0,-1L1,.8H-1Z",
    "down": "M0,1L1,-.8H-1Z",
    "arrow up": "M0,-1.2L1.1,.1H.4V1.1H-.4V.1H-1.1Z",
    "arrow down": "M0,1.2L1.1,-.1H.4V-1.1H-.4V-.1H-1.1Z",
    "patch": "M-1.2,-1h2.4v2h-2.4Z",
    "stroke": "M-1.4,-.15h2.8v.3h-2.8Z",
    "dashes": "M-1.4,-.15h1.1v.3h-1.1ZM.3,-.15h1.1v.3h-1.1Z",
    "dots": "M-1.3,-.15h.4v.3h-.4ZM-.2,-.15h.4v.3h-.4ZM.9,-.15h.4v.3h-.4Z",
}
"""SVG paths with a radius of about 1, for points and for the legend."""
KINDS = {
    "spike": "up",
    "drop": "down",
    "outage": "square",
    "shift up": "arrow up",
    "shift down": "arrow down",
    "better": "up",
    "worse": "down",
    "known event": "cross",
    "outside the band": "circle",
}
TONES = {"bad": "red", "good": "green", "neutral": "grey"}
RANKED_MARKS = [
    ("red", "diamond"),
    ("orange", "circle"),
    ("green", "square"),
    ("purple", "up"),
    ("sky", "down"),
    ("grey", "cross"),
]
DASHED: tuple[int, ...] = (5, 3)
DOTTED: tuple[int, ...] = (2, 3)
# Limits often nearly agree, and dots show through dashes.
RANKED_LIMITS = [
    ("red", DASHED),
    ("green", DASHED),
    ("purple", DASHED),
    ("ink", DOTTED),
    ("orange", DOTTED),
    ("blue", DOTTED),
    ("grey", DASHED),
]


@dataclass(frozen=True)
class XAxis:
    """What `x` holds: wall-clock time in milliseconds if there is a `date_format`, else a number called `name`."""

    name: str = ""
    date_format: str | None = None


@dataclass(frozen=True)
class Layer:
    """One kind of mark for the rows of one table.

    A `line` joins the rows, and an `area` fills from `y` to `y2`; both break at a null. A `rule` runs from `x` and `y`
    to `x2` and `y2`, or right across if it has no `x`. A `span` shades from `x` to `x2`, with its `text` at the foot.
    A `label` is `text` above its place. A `tag` is `text` above the plot, tied to its place. Where the texts of tags
    or spans would overlap, those of later rows are left out.
    """

    mark: Literal["line", "area", "point", "rule", "span", "label", "tag"]
    table: str
    colour: str = "blue"
    x: str | int | None = "x"
    """A column, or a number of pixels into the right margin. So is `x2`."""
    y: str | None = None
    x2: str | int | None = None
    y2: str | None = None
    only: Mapping[str, Any] = field(default_factory=dict)
    """Draw only the rows with these values."""
    key: str = ""
    """Its entry in the legend, which is left out if there is nothing to draw."""
    size: float = 1.5
    """A line's width or a point's radius, in pixels."""
    dash: tuple[int, ...] = ()
    opacity: float = 1
    shape: str = "circle"
    text: tuple[str, ...] = ()
    """Columns, to be joined by a colon."""
    is_loose: bool = False
    """Whether it gives way to the rest: it is cut off before it flattens them, and a crowded line is left out."""

    @property
    def symbol(self) -> str:
        stroke = {DASHED: "dashes", DOTTED: "dots"}.get(self.dash, "stroke")
        return SHAPES[{"point": self.shape, "area": "patch", "span": "patch"}.get(self.mark, stroke)]


@dataclass(frozen=True)
class Drawing:
    layers: Sequence[Layer]
    axis: XAxis = XAxis()
    facts: Mapping[str, str] = field(default_factory=dict)
    """The columns of the tables `line` and `marks` that the pointer shows, with their titles."""
    height: int = HEIGHT
    has_rows: bool = False
    """Whether `y` counts rows from the top, each `height` high. Then `x` holds the metric, and there is no zoom."""
    is_logarithmic: bool = False
    """Whether both scales follow log(1 + value), which keeps a place for zero."""


MOST_TEXTS = 10
"""Of a layer of tags or spans."""
CROWDED = 0.7
"""A line is crowded if it has more than this many points for each pixel."""
LOOSE_REACH = 0.35
"""Loose layers may widen the scale on either side by this share of the other layers' range. So may zero."""
_FOCUS = Layer("span", "focus", "highlight", x2="end", opacity=0.2)
_EVENTS = Layer("span", "events", "purple", x2="end", text=("event",), opacity=0.16, key="event")


def band_chart(axis: XAxis, joined: bool) -> Drawing:
    """A series in its expected range, with its incidents. Tables: line, marks, tags, faults, events and focus."""
    fault = partial(Layer, "span", "faults", x2="end", opacity=0.16)
    gap = partial(Layer, "area", "line", y="value", opacity=0.28)
    layers = [
        _FOCUS,
        _EVENTS,
        fault(colour="red", only={"fault": "missing"}, key="missing"),
        fault(colour="orange", only={"fault": "stuck"}, key="stuck"),
        Layer("area", "line", "sky", y="lower", y2="upper", opacity=0.25, key="usual range", is_loose=True),
        gap(colour="red", y2="bad", key="loss", is_loose=True),
        gap(colour="green", y2="good", key="gain", is_loose=True),
        *(
            Layer("line", "line", "grey", y=level, size=1, dash=DOTTED, key="expected", is_loose=True)
            for level in ("expected", "shifted")
        ),
        Layer("line", "line", "ink", y="unshifted", size=1, dash=DASHED, key="old level", is_loose=True),
        *_values(joined, "actual"),
        Layer("line", "line", "orange", y="slow", size=3, key="four-week mean"),
        Layer("tag", "tags", "grey", y="value", text=("tag",)),
        *(_marks(TONES[tone], KINDS[kind], kind=kind, tone=tone) for kind, tone in product(KINDS, TONES)),
    ]
    facts = {
        "value": "Actual",
        "expected": "Expected",
        "unshifted": "Old level would give",
        "gap": "Difference",
        "shifted": "New level",
        "lower": "Usual from",
        "upper": "Usual up to",
        "about": "Flagged",
        "event": "Event",
    }
    return Drawing(layers, axis, facts)


def by_rank(drawing: Drawing, *, is_wide: bool) -> Drawing:
    """A chart whose `x` is a rank. The scales of a wide one are logarithmic."""
    return replace(drawing, axis=XAxis("rank by expected value"), is_logarithmic=is_wide)


def comparison_chart(axis: XAxis, votes: list[str], limits: list[str], moving: Iterable[str], joined: bool) -> Drawing:
    """A series with its mean, limits and box plot. Tables: line, marks, limits, box, beyond, events and focus.

    Limits that are `moving` are the columns `lower` and `upper` of the line.
    """
    level = partial(Layer, "rule", "limits", x=None, y="value", size=1.2)
    band = partial(Layer, "area", "line", "sky", y="lower", y2="upper", opacity=0.25, is_loose=True)
    layers = [
        _FOCUS,
        _EVENTS,
        *(band(key=name) for name in moving),
        *_values(joined),
        level(colour="grey", only={"limit": "mean"}, key="mean"),
        *(
            level(colour=colour, dash=dash, only={"limit": name}, key=name)
            for name, (colour, dash) in zip(limits, RANKED_LIMITS, strict=False)
        ),
        *(_marks(*look, kind=kind) for kind, look in zip(votes, RANKED_MARKS, strict=False)),
        # The box plot stands in the margin, where it shares the scale at any width.
        Layer("rule", "box", x=22, y="low", y2="high", size=1),
        Layer("rule", "box", "sky", x=22, y="q1", y2="q3", size=18),
        Layer("rule", "box", "ink", x=13, x2=31, y="median", size=2),
        Layer("point", "beyond", x=22, y="value", size=3, opacity=0.7),
    ]
    return Drawing(layers, axis, {"value": "Value", "z": "z", "about": "Flagged", "event": "Event"})


def limits_chart(axis: XAxis, joined: bool) -> Drawing:
    """Values between one method's limits. Tables: line, marks and focus."""
    limits = [Layer("line", "line", "grey", y=side, size=1.2, dash=DASHED, key="limits") for side in ("lower", "upper")]
    layers = [_FOCUS, *limits, *_values(joined), _marks(*RANKED_MARKS[0], kind="outlier")]
    return Drawing(layers, axis, {"value": "Value", "lower": "Lower limit", "upper": "Upper limit"})


def component_chart(axis: XAxis, part: str) -> Drawing:
    """The trend, season or remainder. Table: line."""
    return Drawing([Layer("line", "line", "grey", y=part, size=1.2, key=part)], axis, {part: part}, height=90)


def range_chart(axis: XAxis, value: str) -> Drawing:
    """Values, called `value`, with what was expected of some of them and its 95% range. Table: line."""
    layers = [
        Layer("area", "line", "sky", y="lower", y2="upper", opacity=0.25, key="95% range"),
        Layer("line", "line", "ink", y="expected", size=1, dash=DASHED, key="expected"),
        Layer("line", "line", y="value", key=value.lower()),
    ]
    return Drawing(
        layers, axis, {"value": value, "expected": "Expected", "lower": "Range from", "upper": "Range up to"}
    )


def waterfall_chart() -> Drawing:
    """The steps from expected to actual. Table: steps.

    The two totals are marks and not bars, so that the axis need not start at zero and small causes stay visible.
    """
    step, bars = partial(Layer, table="steps", x="from", y="order"), {"fall": "red", "rise": "blue", "rest": "grey"}
    layers = [
        step("rule", colour="sky", x2="to", size=16, opacity=0.5, only={"kind": "range"}),
        step("rule", colour="grey", x="to", y2="next", size=1, dash=DOTTED),
        *(step("rule", colour=colour, x2="to", size=16, only={"kind": kind}) for kind, colour in bars.items()),
        step("point", colour="ink", size=8, only={"kind": "total"}),
        step("label", colour="ink", text=("name", "amount")),
    ]
    return Drawing(layers, height=46, has_rows=True)


def _values(joined: bool, key: str = "") -> list[Layer]:
    """A line with dots for the values that it does not show well, or only dots if the values have no order."""
    dots = Layer("point", "line", y="value", size=3, opacity=0.9)
    if not joined:
        return [replace(dots, key=key)]
    return [Layer("line", "line", y="value", key=key), replace(dots, only={"dot": True})]


def _marks(colour: str, shape: str, **only: str) -> Layer:
    return Layer("point", "marks", colour, y="value", size=5.5, shape=shape, only=only, key=only["kind"])
