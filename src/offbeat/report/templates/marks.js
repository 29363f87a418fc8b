// A drawing's layers as SVG. `Layer` in drawings.py says what each mark means.
const [LANE, MOST_LANES] = [21, 2];
const pen = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `600 12px ${getComputedStyle(document.body).fontFamily}`,
});

const textWidth = (text) => pen.measureText(text).width;
const paint = (layer) => `var(--${layer.colour})`;
const columnsOf = (layer, axis) => [layer[axis], layer[`${axis}2`]].filter((name) => typeof name === "string");
const wordsOf = (layer, row) => layer.text.map((name) => row[name]).join(": ");
const isDrawn = (layer, row) => layer.mark === "tag" || columnsOf(layer, "y").every((name) => row[name] != null);

function node(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  for (const child of children.flat()) made.append(child);
  return made;
}

function shortened(text, width) {
  const letters = [...text];
  const kept = Math.floor((letters.length * width) / textWidth(text) / 2) - 1;
  return textWidth(text) <= width ? text : [...letters.slice(0, kept), "…", ...letters.slice(-kept)].join("");
}

// The rows whose texts find room between two pixels, each with its words, lane, middle and width.
function inLanes(layer, rows, x, [left, right]) {
  const placed = [];
  for (const row of layer.text.length && layer.mark !== "label" ? rows : []) {
    const words = shortened(wordsOf(layer, row), Math.min(220, right - left - 20));
    const width = textWidth(words) + 10;
    const [start, end] = [layer.x, layer.x2 ?? layer.x].map((name) => clamp(x(row[name]), left, right));
    const middle = clamp((start + end) / 2, left + width / 2, right - width / 2);
    const near = placed.filter((other) => Math.abs(other.middle - middle) < (other.width + width) / 2 + 2);
    const lane = [...Array(MOST_LANES).keys()].find((free) => near.every((other) => other.lane !== free));
    if (lane !== undefined) placed.push({ row, words, lane, middle, width });
  }
  return placed.slice(0, rules.mostTexts);
}

// The stretches of rows between those that cannot be drawn.
function unbroken(layer, rows) {
  const runs = [[]];
  for (const row of rows) isDrawn(layer, row) ? runs.at(-1).push(row) : runs.at(-1).length && runs.push([]);
  return runs.filter((run) => run.length);
}

const stroked = (layer, d, thinner = 1) => {
  const look = { stroke: paint(layer), "stroke-width": layer.size * thinner, "stroke-dasharray": layer.dash.join(" ") };
  return node("path", { d, fill: "none", "stroke-linejoin": "round", ...look });
};

// Each takes a layer, its rows in view, the frame, and the layer's texts as laid out in lanes.
const MARKS = {
  line(layer, rows, { trace, crowding }) {
    const d = unbroken(layer, rows).map((run) => `M${trace(run, layer.x, layer.y)}`);
    return stroked(
      layer,
      d.join(""),
      layer.y === "value" ? clamp(Math.sqrt(rules.crowded / crowding / 2), 0.35, 1) : 1,
    );
  },
  area(layer, rows, { trace }) {
    const outline = (run) => `M${trace(run, layer.x, layer.y)}L${trace([...run].reverse(), layer.x, layer.y2)}Z`;
    return node("path", { d: unbroken(layer, rows).map(outline).join(""), fill: paint(layer), opacity: layer.opacity });
  },
  point(layer, rows, { trace, left, right }) {
    const places = new Set(rows.filter((row) => isDrawn(layer, row)).map((row) => trace([row], layer.x, layer.y, 0)));
    const size = layer.size * (right - left < 400 ? 0.85 : 1);
    const look = { d: layer.symbol, fill: paint(layer), opacity: layer.opacity };
    return [...places].map((place) => node("path", { ...look, transform: `translate(${place}) scale(${size})` }));
  },
  rule(layer, rows, { trace, y, left, right }) {
    const across = (row) => `M${left},${y(row[layer.y])}H${right}`;
    const between = (row) =>
      `M${trace([row], layer.x, layer.y)}L${trace([row], layer.x2 ?? layer.x, layer.y2 ?? layer.y)}`;
    return stroked(
      layer,
      rows
        .filter((row) => isDrawn(layer, row))
        .map(layer.x === null ? across : between)
        .join(""),
    );
  },
  span(layer, rows, { x, top, bottom, left, right }, texts) {
    // Years of holidays would be a fence of hairlines, so those that have no name in view wait for a zoom.
    const isWide = (row) => x(row[layer.x2]) - x(row[layer.x]) >= 1;
    const kept = rows.filter((row) => !texts.length || isWide(row) || texts.some((text) => text.row === row));
    const shades = kept.map((row) => {
      const [start, end] = [x(row[layer.x]) - 0.5, x(row[layer.x2]) + 0.5].map((pixel) => clamp(pixel, left, right));
      const box = { x: start, width: end - start, y: top, height: bottom - top };
      return node(
        "rect",
        { ...box, fill: paint(layer), opacity: layer.opacity },
        node("title", {}, wordsOf(layer, row)),
      );
    });
    const label = ({ words, lane, middle }) =>
      node("text", { x: middle, y: bottom - 6 - LANE * lane, class: "label" }, words);
    return [...shades, ...texts.map(label)];
  },
  label(layer, rows, { x, y, left, right }) {
    return rows.map((row) => {
      const words = shortened(wordsOf(layer, row), right - left);
      const half = textWidth(words) / 2;
      const place = { x: clamp(x(row[layer.x]), left + half, right - half), y: y(row[layer.y]) - 14, class: "label" };
      return node("g", {}, node("title", {}, wordsOf(layer, row)), node("text", place, words));
    });
  },
  tag(layer, rows, { x, y, top, bottom }, texts) {
    const level = (lane) => top - 6 - LANE * lane;
    const ties = texts.map(({ row, lane, middle }) => {
      const end = row[layer.y] == null ? bottom : y(row[layer.y]);
      return node("path", { d: `M${middle},${level(lane)}L${x(row[layer.x])},${top}V${end}`, class: "tie" });
    });
    const tags = texts.map(({ row, words, lane, middle, width }) => {
      const box = node("rect", { x: middle - width / 2, y: level(lane) - 18, width, height: 18, rx: 9 });
      const text = node("text", { x: middle, y: level(lane) - 5 }, words);
      return node("g", { class: row.isChosen ? "tag chosen" : "tag", "data-tag": words }, box, text);
    });
    return [...ties, ...tags];
  },
};
