// What is shown, and the controls and rows that change it.
const { usual, others, rules, panels, metrics, axes, targets, tables } = JSON.parse(
  document.getElementById("setup").textContent,
);
const ui = Object.fromEntries([...document.querySelectorAll("figure [id]")].map((part) => [part.id, part]));
const choosable = [...document.querySelectorAll("tr[data-place]")];
let drawing, dateFormat; // Those of the panel that is shown.
const AROUND = 35; // The periods shown on either side of a chosen row's.
const PRINT_WIDTH = 680;
const shown = { panel: 0, row: null, range: null };

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const columns = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const row = (index) => Object.fromEntries(Object.keys(columns).map((name) => [name, columns[name][index]]));
  return (panel) => columns.panel.flatMap((own, index) => (own === panel ? [row(index)] : []));
}

const readers = await Promise.all(Object.entries(tables).map(async ([name, text]) => [name, await unpack(text)]));
const tablesOf = (panel) => Object.fromEntries(readers.map(([name, read]) => [name, read(panel)]));
const panelOf = (series, metric) => panels.findIndex(([name, own]) => name === series && own === metric);

// The chosen row's period is shaded, and its number goes first, so that it always finds room.
function highlight(data, range) {
  const target = targets[shown.row?.dataset.place];
  if (target?.x == null || target.x > range[1] || target.end < range[0]) return;
  data.focus = [target];
  const { tag } = shown.row.dataset;
  if (!tag || !data.tags) return;
  const own = data.tags.find((row) => row.tag === tag && row.x >= range[0] && row.x <= range[1]);
  data.tags = [
    { tag, x: clamp(target.x, ...range), ...own, isChosen: true },
    ...data.tags.filter((row) => row.tag !== tag),
  ];
}

function describe(point, unit) {
  const title = dateFormat ? timeText(point.x, dateFormat) : (point.name ?? `${drawing.axis.name} ${point.x}`);
  const entries = drawing.facts.flatMap(([name, label]) => {
    const fact = point[name] ?? (name === "value" ? "no data" : null);
    const text = typeof fact === "number" ? figureText(fact, name === "z" ? {} : unit, name !== "value") : fact;
    return text ? [element("dt", label), element("dd", text)] : [];
  });
  return [element("strong", title), element("dl", ...entries)];
}

function draw(width = ui.chart.clientWidth) {
  const [data, unit] = [tablesOf(shown.panel), axes[panels[shown.panel][1]]];
  const whole = wholeRange(drawing, data);
  const range = shown.range ?? whole;
  highlight(data, range);
  const chart = chartOf(drawing, data, unit, range, width);
  ui.chart.replaceChildren(chart.svg);
  ui.legend.replaceChildren(...legendOf(chart.layers));
  ui.tip.hidden = true;
  ui.range.hidden = drawing.has_rows;
  if (drawing.has_rows) return;
  // A flagged point may be in the line too, or have been thinned out of it.
  const distinct = new Map([...data.line, ...(data.marks ?? [])].map((row) => [`${row.x} ${row.value}`, row]));
  const points = [...distinct.values()]
    .filter((row) => row.x >= range[0] && row.x <= range[1])
    .sort((a, b) => a.x - b.x);
  follow(chart, points, ui.tip, { describe: (point) => describe(point, unit), zoom });
  showRange(range, whole);
}

// A range is made to end at periods that there are, and to hold at least two.
function zoom([from, to]) {
  const inside = tablesOf(shown.panel).line.filter((row) => row.x >= from && row.x <= to);
  if (inside.length > 1) show({ range: [inside[0].x, inside.at(-1).x] });
}

function showRange(range, whole) {
  const text = (x) => (dateFormat ? new Date(x).toISOString().slice(0, 10) : x);
  for (const [end, input] of [ui.from, ui.to].entries()) {
    // Setting a field that is being typed in would undo the typing.
    if (input === document.activeElement) continue;
    Object.assign(input, {
      type: dateFormat ? "date" : "number",
      min: text(whole[0]),
      max: text(whole[1]),
      value: text(range[end]),
    });
  }
}

function show(change) {
  Object.assign(shown, change);
  for (const row of choosable)
    row === shown.row ? row.setAttribute("aria-current", "true") : row.removeAttribute("aria-current");
  const [series, metric] = panels[shown.panel];
  drawing = Object.hasOwn(others, series) ? others[series] : usual;
  dateFormat = drawing.axis.date_format;
  for (const [index, button] of [...ui.metrics.children].entries()) {
    const panel = panelOf(series, metrics[index]);
    button.setAttribute("aria-pressed", metrics[index] === metric);
    button.hidden = panel < 0;
    button.onclick = () => show({ panel });
  }
  ui.metrics.hidden = panels.filter(([name]) => name === series).length < 2;
  ui.series.value = series;
  const { tag, caption } = shown.row?.dataset ?? {};
  ui.caption.replaceChildren([series, metric].filter(Boolean).join(": "));
  if (caption) ui.caption.append(element("span", `${tag} ${caption}`.trim()));
  draw();
}

function choose(row) {
  const { panel, x, end } = targets[row.dataset.place];
  const { line } = tablesOf(panel);
  const [first, last] = [line.findIndex((point) => point.x >= x), line.findLastIndex((point) => point.x <= end)];
  const around = Math.max(AROUND, Math.round((last - first) / 2));
  const range = [first - around, last + around].map((index) => line[clamp(index, 0, line.length - 1)].x);
  show({ panel, row, range: x === null ? null : range });
  ui.plot.parentElement.scrollIntoView({ block: "nearest" });
}

const names = [...new Set(panels.map(([series]) => series))];
ui.series.append(...names.map((name) => new Option(name, name)));
ui.series.hidden = names.length < 2;
ui.series.onchange = () => {
  const same = panelOf(ui.series.value, panels[shown.panel][1]);
  const panel = same < 0 ? panels.findIndex(([name]) => name === ui.series.value) : same;
  const [from, to] = shown.range ?? [];
  const isCovered = tablesOf(panel).line.some((point) => point.x >= from && point.x <= to);
  show({ panel, row: null, range: isCovered ? shown.range : null });
};
ui.metrics.append(...metrics.map((metric) => element("button", metric)));
ui.from.onchange = ui.to.onchange = () =>
  zoom([ui.from.valueAsNumber, ui.to.valueAsNumber + (dateFormat ? DAY - 1 : 0)]);
ui.whole.onclick = () => show({ range: null });
ui.chart.onclick = (event) => {
  const tag = event.target.closest(".tag")?.dataset.tag;
  choosable.find((row) => row.dataset.tag === tag)?.click();
};
for (const row of choosable) {
  row.onclick = () => choose(row);
  row.addEventListener("keydown", (event) => event.key === "Enter" && choose(row));
}
// A phone also resizes when its address bar slides away, which is no reason to draw again.
addEventListener("resize", () => ui.chart.clientWidth !== ui.chart.firstChild.viewBox.baseVal.width && draw());
addEventListener("beforeprint", () => draw(PRINT_WIDTH));
addEventListener("afterprint", () => draw());
show({});
