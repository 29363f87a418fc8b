const { drawing, panels, targets, neighbours, tables } = JSON.parse(document.getElementById("setup").textContent);
const [chart, caption, seriesMenu, metricButtons, wholeButton] = ["chart", "caption", "series", "metrics", "whole"].map(
  (id) => document.getElementById(id),
);
const NARROWEST = 260;
const ERRORS_ONLY = 1; // Vega warns of every layer that has nothing to draw.
const MOST_SVG_MARKS = 4000;
let shown = { panel: 0, row: null };
let embedded, drawnWidth;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const columns = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const row = (index) => Object.fromEntries(Object.keys(columns).map((name) => [name, columns[name][index]]));
  return (panel) => columns.panel.flatMap((own, index) => (own === panel ? [row(index)] : []));
}

const readers = await Promise.all(Object.entries(tables).map(async ([name, text]) => [name, await unpack(text)]));

// The rows of one chart. With a target, only those around it, so that both axes close in.
function datasets(panel, target) {
  const data = Object.fromEntries(readers.map(([name, read]) => [name, read(panel)]));
  if (!target) return data;
  const first = data.line.findIndex((point) => point.x >= target.x);
  const last = data.line.findLastIndex((point) => point.x <= target.end);
  const line = data.line.slice(Math.max(0, first - neighbours), last + neighbours + 1);
  const inView = (row) => !("x" in row) || (row.x >= line[0].x && row.x <= line.at(-1).x);
  for (const name in data) data[name] = data[name].filter(inView);
  return { ...data, focus: [{ ...target }] };
}

// The legend names only the marks in view, and goes into columns when one line would be too long.
function fitLegend(spec) {
  const present = new Set(Object.values(spec.datasets).flatMap((rows) => rows.map((row) => row.kind)));
  const styled = spec.layer.map((layer) => layer.encoding).filter((encoding) => encoding.shape);
  const values = styled[0]?.shape.scale.domain.filter((kind) => present.has(kind)) ?? [];
  for (const { color, shape } of styled) color.legend = shape.legend = values.length ? { values } : null;
  if (360 + 7 * values.join("").length + 36 * values.length < spec.width) return;
  const columns = Math.max(2, Math.floor(spec.width / 220));
  Object.assign(spec.config.legend, { columns, layout: { direction: "vertical", margin: 6 } });
}

async function draw() {
  const data = datasets(shown.panel, targets[shown.row?.dataset.place]);
  drawnWidth = chart.clientWidth;
  const spec = structuredClone(drawing);
  Object.assign(spec, { datasets: data, width: Math.max(NARROWEST, drawnWidth - 10), autosize: { type: "fit-x" } });
  fitLegend(spec);
  const renderer = Math.max(...Object.values(data).map((rows) => rows.length)) > MOST_SVG_MARKS ? "canvas" : "svg";
  chart.style.minHeight = shown.row ? `${chart.clientHeight}px` : "";
  embedded?.finalize();
  embedded = await vegaEmbed(chart, spec, { actions: false, renderer, logLevel: ERRORS_ONLY });
}

// One drawing at a time, or a slow chart could land on top of a later one.
let queue = Promise.resolve();
const redraw = () => (queue = queue.then(draw).catch(console.error));

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function show(panel, row = null) {
  shown.row?.removeAttribute("aria-current");
  row?.setAttribute("aria-current", "true");
  shown = { panel, row };
  const [series, metric] = panels[panel];
  const panelOf = (wanted) => {
    const same = panels.findIndex(([name, own]) => own === wanted && name === series);
    return same >= 0 ? same : panels.findIndex(([, own]) => own === wanted);
  };
  for (const button of metricButtons.children) {
    button.setAttribute("aria-pressed", button.textContent === metric);
    button.onclick = () => show(panelOf(button.textContent));
  }
  const options = panels.flatMap(([name, own], value) => (own === metric ? [element("option", name, { value })] : []));
  seriesMenu.replaceChildren(...options);
  Object.assign(seriesMenu, { value: panel, hidden: options.length < 2 });
  wholeButton.hidden = !row;
  caption.replaceChildren([series, metric].filter(Boolean).join(": "));
  if (row?.dataset.caption) caption.append(element("span", row.dataset.caption));
  return redraw();
}

metricButtons.append(...[...new Set(panels.map(([, metric]) => metric))].map((metric) => element("button", metric)));
metricButtons.hidden = metricButtons.children.length < 2;
seriesMenu.onchange = () => show(Number(seriesMenu.value));
wholeButton.onclick = () => show(shown.panel);
for (const row of document.querySelectorAll("tr[data-place]")) {
  row.onclick = async () => {
    await show(targets[row.dataset.place].panel, row);
    chart.parentElement.scrollIntoView({ block: "nearest" });
  };
  row.onkeydown = (event) => event.key === "Enter" && row.click();
}
addEventListener("resize", () => chart.clientWidth !== drawnWidth && redraw());
show(0);
