// A drawing and the tables of one panel as a chart: which layers show, their scales, the axes and the legend.
const [PADDING, AXIS_HEIGHT] = [10, 24];
const FAR = 1e5; // Browsers misdraw paths that reach much farther.

function valuesOf(drawn, axis) {
  return drawn.flatMap(({ layer, rows }) => columnsOf(layer, axis).flatMap((name) => rows.map((row) => row[name])));
}

// The range of `y`. Loose layers, such as the band, and a zero that is near may widen it only so far.
function domainOf(drawn, reach) {
  let [low, high] = extent(
    valuesOf(
      drawn.filter(({ layer }) => !layer.is_loose),
      "y",
    ),
  );
  const [least, most] = extent(valuesOf(drawn, "y"));
  const room = reach * high - reach * low || Math.abs(low) / 10 || Infinity;
  return [Math.max(low <= room ? Math.min(least, 0) : least, low - room), Math.min(most, high + room)];
}

// The layers that have anything to draw between two values of `x`, each with its rows there.
function layersIn(drawing, tables, [from, to]) {
  const isInside = (layer, row) =>
    typeof layer.x !== "string" || drawing.has_rows || (row[layer.x] <= to && (row[layer.x2] ?? row[layer.x]) >= from);
  const isWanted = (layer, row) => Object.keys(layer.only).every((name) => row[name] === layer.only[name]);
  return drawing.layers
    .map((layer) => ({
      layer,
      rows: tables[layer.table].filter((row) => isWanted(layer, row) && isInside(layer, row)),
    }))
    .filter(({ layer, rows }) => rows.some((row) => isDrawn(layer, row)));
}

const wholeRange = (drawing, tables) =>
  extent(
    valuesOf(
      layersIn(drawing, tables, [-Infinity, Infinity]).filter(({ layer }) => layer.mark !== "span"),
      "x",
    ),
  );

// The room that the plot has, its scales, and each layer's texts in their lanes.
function frameOf(drawing, drawn, unit, range, width) {
  const { has_rows: hasRows, is_logarithmic: isLogarithmic } = drawing;
  const domain = domainOf(drawn, rules.reach);
  const yTicks = hasRows ? [] : numberTicks(domain, 5, { ...unit, isLogarithmic });
  const margin = Math.max(0, ...drawn.flatMap(({ layer }) => [layer.x, layer.x2]).filter(Number.isFinite));
  const [left, right] = [Math.max(0, ...yTicks.map(([, label]) => textWidth(label) + 6)), width - margin - 2];
  const x = scaleOf(range, [left + PADDING, right - PADDING], isLogarithmic);

  const texts = drawn.map(({ layer, rows }) => inLanes(layer, rows, x, [left, right]));
  const lanes = (mark) =>
    new Set(
      texts
        .filter((_, at) => drawn[at].layer.mark === mark)
        .flat()
        .map(({ lane }) => lane),
    ).size;
  const top = 6 + LANE * lanes("tag");
  const bottom = hasRows ? top + drawing.height * (domain[1] - domain[0] + 1) : drawing.height + LANE;
  const floor = bottom - LANE * lanes("span");
  const ends = [top + (hasRows ? 0.6 * drawing.height : PADDING), floor - PADDING - 6 * hasRows];
  const y = scaleOf(domain, hasRows || unit.isReversed ? ends : ends.reverse(), isLogarithmic);
  const across = (row, name) => (typeof name === "number" ? right + name : x(row[name]));
  const trace = (rows, xName, yName, digits = 1) =>
    rows
      .map((row) => [across(row, xName), clamp(y(row[yName]), -FAR, FAR)].map((pixel) => pixel.toFixed(digits)))
      .join("L");
  return { x, y, yTicks, trace, texts, left, right, top, bottom, floor };
}

function axesOf({ axis, has_rows: hasRows, is_logarithmic: isLogarithmic }, frame, unit, range, width) {
  const { x, y, yTicks, left, right, bottom } = frame;
  const count = Math.max(3.5, (right - left) / 95);
  const xTicks = axis.date_format
    ? timeTicks(range, count, axis.date_format.includes("%H"))
    : numberTicks(range, count, hasRows ? unit : { least: 1, isLogarithmic });
  const within = (pixel, label) => clamp(pixel, textWidth(label) / 2, width - textWidth(label) / 2);
  const parts = [
    ...yTicks.map(([value]) => node("path", { d: `M${left},${y(value)}H${right}` })),
    ...xTicks.map(([value]) => node("path", { d: `M${x(value)},${bottom}v5` })),
    node("path", { d: `M${left},${bottom}H${right}` }),
    ...yTicks.map(([value, label]) => node("text", { x: left - 6, y: y(value) + 4, class: "y" }, label)),
    ...xTicks.map(([value, label]) => node("text", { x: within(x(value), label), y: bottom + 18, class: "x" }, label)),
    node("text", { x: (left + right) / 2, y: bottom + 36 }, axis.date_format ? "" : axis.name),
  ];
  return node("g", { class: "axes" }, parts);
}

// The chart, with the frame that it is drawn in and the layers that it shows.
function chartOf(drawing, tables, unit, range, width) {
  const crowding = (tables.line ?? []).filter((row) => row.x >= range[0] && row.x <= range[1]).length / width;
  const givesWay = (layer) => layer.is_loose && layer.mark === "line" && crowding > rules.crowded;
  const drawn = layersIn(drawing, tables, range).filter(({ layer }) => !givesWay(layer));
  const frame = { ...frameOf(drawing, drawn, unit, range, width), crowding };
  const layers = drawn.map(({ layer, rows }, at) => {
    const names = { "data-table": layer.table, "data-key": layer.key, class: layer.is_loose ? "loose" : "" };
    return node("g", names, MARKS[layer.mark](layer, rows, frame, frame.texts[at]));
  });
  const inside = node(
    "clipPath",
    { id: "inside" },
    node("rect", { y: frame.top, width, height: frame.floor - frame.top }),
  );
  const height = frame.bottom + AXIS_HEIGHT + (drawing.axis.name && !drawing.axis.date_format ? 16 : 0);
  const svg = node(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    inside,
    axesOf(drawing, frame, unit, range, width),
    layers,
  );
  return { svg, frame, layers: drawn.map(({ layer }) => layer) };
}

function legendOf(layers) {
  const keyed = new Map(layers.filter((layer) => layer.key).map((layer) => [layer.key, layer]));
  return [...keyed].map(([key, layer]) => {
    const symbol = node("path", { d: layer.symbol, fill: paint(layer), opacity: 1.5 * layer.opacity });
    return element("li", node("svg", { viewBox: "-1.5 -1.2 3 2.4" }, symbol), key);
  });
}
