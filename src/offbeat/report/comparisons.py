"""The words and the chart for methods laid side by side."""

import polars as pl

from offbeat.report import drawings, figures, wording
from offbeat.report.digest import Column, Digest, heading_of, left_out, tabulated, zone_of
from offbeat.report.figures import Figure, Request, finite, position
from offbeat.report.ranking import identity, numbered
from offbeat.report.views import ComparisonView
from offbeat.report.wording import Record, amount, count, listed, moment, number, numbers, series_name

MOST_METHOD_COLUMNS = 4
MOST_SUMMARIES = 4
MARKS = {True: "yes", False: "-", None: ""}
SIDES = ("lower", "upper")
OTHER_VOTES = "other methods"
METHODS = {
    "zscore": "z-score",
    "tukey": "Tukey",
    "grubbs": "Grubbs",
    "esd": "ESD",
    "dixon": "Dixon",
    "modified_zscore": "modified z",
    "adjusted_boxplot": "adjusted box",
    "hampel": "Hampel",
}


def digest(view: ComparisonView, limit: int) -> Digest:
    outliers = view.outliers.with_columns(_applying(view, view.outliers))
    shown = outliers.head(limit)
    remarks = left_out(view.outliers.height - shown.height, "weaker outlier")
    if view.summary.height <= MOST_SUMMARIES:
        remarks += [line for record in view.summary.to_dicts() for line in _summary(view, record)]
    if shown.height and len(view.methods) > 1:
        tally = ", ".join(f"{METHODS[name]} {view.outliers[name].sum():,}" for name in _used(view))
        remarks.append(f"Flags by method: {tally}.")
    series = view.summary.height // max(view.summary["metric"].n_unique(), 1)
    heading = heading_of(view, view.summary["metric"], f"{series:,} series" * (series > 1), zone_of(view.points))
    records = shown.to_dicts()
    highlight = f"The strongest is {_told(view, records[0])}." if records else ""
    captions = [f"{_told(view, record)}, flagged by {_voters(view, record)}" for record in records]
    section = tabulated(_columns(view, shown), captions, remarks=remarks)
    return Digest(heading, [section], _verdict(view, outliers), highlight, findings=shown)


def _used(view: ComparisonView) -> list[str]:
    """The methods that apply to any series. Dixon's test, for one, takes only short ones."""
    return [name for name in view.methods if name in view.moving or view.summary[f"{name} lower"].count()]


def _applying(view: ComparisonView, rows: pl.DataFrame) -> list[pl.Expr]:
    """Each method's flags in these rows, as null where it does not apply to the series."""
    partly = [name for name in view.methods if name not in view.moving and view.summary[f"{name} lower"].has_nulls()]
    if not partly:
        return []
    known = identity(view, view.summary)
    applies = known.with_columns(view.summary[f"{name} lower"].is_not_null().alias(name) for name in partly)
    found = identity(view, rows).join(applies, known.columns, "left", nulls_equal=True, maintain_order="left")
    return [pl.when(found[name] | rows[name]).then(name) for name in partly]


def _columns(view: ComparisonView, shown: pl.DataFrame) -> list[Column]:
    records, metrics, time_name = shown.to_dicts(), view.summary["metric"].unique(), view.time_name or "row"
    columns: list[Column] = [
        (name, False, [wording.NOT_SET if label is None else str(label) for label in shown[name]])
        for name in (*view.keys, *view.labels)
    ]
    columns.append((time_name, True, [moment(view, when).removeprefix(f"{time_name} ") for when in shown[_time(view)]]))
    if len(metrics) == 1:
        columns.append((metrics[0], True, numbers(shown["value"])))
    else:
        columns.append(("metric", False, shown["metric"].to_list()))
        columns.append(("value", True, [number(value, 5) for value in shown["value"]]))
    columns.append(("z", True, [f"{z:z.2f}" if z and abs(z) < 1e4 else number(z) for z in shown["z"]]))
    # A column for each method needs the room that many methods, or several columns of names, would take away.
    roomy = len(view.methods) <= MOST_METHOD_COLUMNS and len((*view.keys, *view.labels)) + (len(metrics) > 1) < 2
    if roomy:
        columns += [(METHODS[name], True, [MARKS[flag] for flag in shown[name]]) for name in view.methods]
    columns.append(("votes", True, [str(votes) for votes in shown["votes"]]))
    if not roomy:
        names = ["all" if row["votes"] == len(view.methods) else _voters(view, row) for row in records]
        columns.append(("flagged by", False, names))
    return [*columns, ("event", False, [record.get("event") or "" for record in records])]


def _verdict(view: ComparisonView, outliers: pl.DataFrame) -> str:
    values, methods = count(int(view.summary["n"].sum()), "value"), view.methods
    if view.outliers.is_empty():
        return f"No method flags any of the {values}." if _used(view) else f"No method applies to the {values}."
    flagged = f"{view.outliers.height:,} of {values} flagged"
    if len(methods) == 1:
        return f"{flagged} by {METHODS[methods[0]]}."
    ballots = outliers.select(
        agreed=pl.all_horizontal(pl.col(methods).fill_null(True)),
        voters=pl.sum_horizontal(pl.col(methods).is_not_null()),
    )
    agreed, voters = ballots["agreed"].sum(), ballots["voters"].unique()
    everyone = _everyone(view, voters[0]) if len(voters) == 1 else "all methods that apply"
    return f"{flagged}, {f'{agreed:,}' if agreed else 'none'} by {everyone}."


def _everyone(view: ComparisonView, voters: int) -> str:
    if voters == 1:
        return "the one method that applies"
    return f"{'both' if voters == 2 else f'all {voters}'} {'methods' if voters == len(view.methods) else 'that apply'}"


def _told(view: ComparisonView, record: Record) -> str:
    names = [series_name(view, record), wording.row_name(view, record) or moment(view, record[_time(view)])]
    event = f" ({record['event']})" if record.get("event") else ""
    return f"{', '.join(filter(None, names))}{event}: {amount(record['metric'], number(record['value'], 5))}"


def _time(view: ComparisonView) -> str:
    return "time" if "time" in view.points else "row"


def _voters(view: ComparisonView, record: Record) -> str:
    """The methods that flag a point, in the fewest words."""
    methods = [name for name in view.methods if record[name] is not None]
    against = [METHODS[name] for name in methods if not record[name]]
    if len(methods) > MOST_METHOD_COLUMNS and len(against) <= 2:
        return f"all but {listed(against)}" if against else _everyone(view, len(methods))
    return ", ".join(METHODS[name] for name in methods if record[name])


def _summary(view: ComparisonView, record: Record) -> list[str]:
    figure = {name: number(record[name]) for name in ("mean", "sd", "median", "lower_fence", "upper_fence")}
    name = ", ".join(filter(None, [series_name(view, record), record["metric"]]))
    text = f"{name}: mean {figure['mean']}, sd {figure['sd']}, median {figure['median']}"
    if "tukey" in view.methods:
        text += f", fences {figure['lower_fence']} and {figure['upper_fence']}"
    if "grubbs" not in view.methods or number(record["grubbs_g"]) == wording.MISSING:
        return [f"{text}."]
    return [
        f"{text}.",
        f"Grubbs' test of its farthest value: G = {record['grubbs_g']:.4f}, p = {number(record['grubbs_p'], 2)}.",
    ]


def figure(view: ComparisonView, request: Request) -> Figure:
    chosen, available = figures.choose(view, view.summary, view.outliers, request)
    time = _time(view)
    targets = figures.targets_of(view, request.listed, chosen, time, time)
    points = numbered(view, view.points.with_columns(_applying(view, view.points)), chosen).drop_nulls(time)
    points = points.with_columns(*finite("value", "z"), time=time, x=position(points[time]))
    points = points.with_columns(pl.col("z").round(2), flagged=pl.col("votes").fill_null(0) > 0)
    points = points if "event" in points else points.with_columns(event=None)
    band = {side: finite(f"{name} {side}")[0] for name in view.moving for side in SIDES}
    ballots, legend = _ballots(view, points)
    points = points.join(ballots, on=view.methods, how="left", nulls_equal=True).sort("panel", "x", "row")

    summary = numbered(view, chosen, chosen)
    summary = summary.with_columns(finite("q1", "median", "q3", "lower_fence", "upper_fence"))
    steady = {f"{METHODS[name]} limits": name for name in _used(view) if name not in view.moving}
    limits = [("mean", "mean"), *((title, f"{name} {side}") for title, name in steady.items() for side in SIDES)]
    levels = [summary.select("panel", limit=pl.lit(title), value=finite(column)[0]) for title, column in limits]
    facts = ["value", "z", "about", "event"]
    tables = figures.lines_and_marks(points.with_columns(**band), targets, facts, list(band), request.is_explored)
    tables |= _box_plot(points, summary) | {"limits": pl.concat(levels).drop_nulls("value")}
    moving, joined = [f"{METHODS[name]} limits" for name in view.moving], bool(view.time_name or not view.labels)
    drawing = drawings.comparison_chart(figures.axis_of(view, points), legend, list(steady), moving, joined)
    drawn = figures.over_time(view, drawing, chosen, tables, figures.widened(targets, points))
    return figures.within_budget(drawn, points, available)


def _box_plot(points: pl.DataFrame, summary: pl.DataFrame) -> dict[str, pl.DataFrame]:
    value = pl.col("value")
    # Circles less than a pixel apart are one circle.
    pixel = (drawings.HEIGHT * value / (value.max() - value.min()).over("panel")).round()
    fenced = points.select("panel", value, pixel=pixel).join(summary, on="panel", maintain_order="left")
    inside = value.is_between(pl.col("lower_fence"), pl.col("upper_fence"))
    whiskers = fenced.filter(inside).group_by("panel").agg(low=value.min(), high=value.max())
    beyond = fenced.filter(~inside).unique(["panel", "pixel"], keep="first", maintain_order=True)
    box = summary.select("panel", "q1", "median", "q3").join(whiskers, on="panel", maintain_order="left")
    return {"box": box, "beyond": beyond.select("panel", value)}


def _ballots(view: ComparisonView, points: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Each set of methods that flags a point, with its name (`about`) and its legend entry (`kind`); and the legend."""
    ballots = points.filter("flagged").group_by(*view.methods, "votes").len()
    ballots = ballots.sort("votes", "len", *view.methods, descending=True)
    names = pl.Series([_voters(view, record) for record in ballots.to_dicts()], dtype=pl.String)
    room = len(drawings.RANKED_MARKS)
    legend = list(dict.fromkeys(names))
    legend = legend if len(legend) <= room else [*legend[: room - 1], OTHER_VOTES]
    kind = pl.when(pl.lit(names).is_in(legend)).then(names).otherwise(pl.lit(OTHER_VOTES))
    return ballots.select(*view.methods, about=names, kind=kind), legend
