// Scales, their ticks, and numbers and times as words. Times are wall-clock, so they are all read as UTC.
const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 3.6e6, 8.64e7];
const [MONTH, FIRST_MONDAY] = [30.44 * DAY, 4 * DAY];
const TIME_STEPS = [
  ...[SECOND, MINUTE].flatMap((unit) => [1, 5, 15, 30].map((many) => many * unit)),
  ...[1, 3, 6, 12].map((many) => many * HOUR),
  ...[1, 2, 7, 14].map((many) => many * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000].map((many) => many * MONTH),
];

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function extent(values) {
  const known = values.filter(Number.isFinite);
  return known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [0, 0];
}

// A function from values to pixels, with its `invert`. Halves keep the widest range from overflowing.
function scaleOf(domain, [first, last], isLogarithmic) {
  const warp = (value) => (isLogarithmic ? Math.sign(value) * Math.log1p(Math.abs(value)) : value) / 2;
  const unwarp = (half) => (isLogarithmic ? Math.sign(half) * Math.expm1(Math.abs(2 * half)) : 2 * half);
  const [low, high] = domain.map(warp);
  const scale = (value) => first + (last - first) * (high > low ? (warp(value) - low) / (high - low) : 0.5);
  return Object.assign(scale, { invert: (pixel) => unwarp(low + (high - low) * ((pixel - first) / (last - first))) });
}

function multiples(step, [low, high], origin = 0) {
  const first = Math.ceil((low - origin) / step);
  const length = clamp(Math.floor((high - origin) / step) - first + 1, 0, 50);
  return Array.from({ length }, (_, index) => origin + (first + index) * step);
}

// At most about `count` round numbers, each with its label.
function numberTicks([low, high], count, { affixes, least = 0, isLogarithmic }) {
  const rough = Math.max(least, high / count - low / count) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * rough);
  const powers = [
    0,
    ...multiples(Math.ceil(Math.log10(high) / count / 1.5), [0, Math.log10(high)]).map((n) => 10 ** n),
  ];
  const values = isLogarithmic ? powers.filter((value) => value >= low) : multiples(step, [low, high]);
  const size = Math.max(-low, high);
  const notation =
    size >= 1e15 || (size && size < 1e-5)
      ? "scientific"
      : (isLogarithmic ? size : step) >= 1e4 && affixes
        ? "compact"
        : "standard";
  const places = clamp(-Math.floor(Math.log10(step)), 0, 20);
  const digits = notation === "standard" ? { minimumFractionDigits: places } : { maximumSignificantDigits: 14 };
  const style = { notation, ...digits, useGrouping: Boolean(affixes) };
  return values.map((value) => [value, inUnit(value, value ? style : {}, affixes)]);
}

function timeTicks(domain, count, hasClock) {
  const rough = Math.max((domain[1] - domain[0]) / count, hasClock ? 0 : DAY);
  const step = TIME_STEPS.find((size) => size >= rough) ?? TIME_STEPS.at(-1);
  if (step < MONTH) {
    const clock = step < MINUTE ? "%H:%M:%S" : "%H:%M";
    return multiples(step, domain, FIRST_MONDAY).map((x, index) => {
      return [x, timeText(x, x % DAY ? clock : index || hasClock ? "%-d %b" : "%-d %b %Y")];
    });
  }
  const [first, last] = domain.map((x) => 12 * new Date(x).getUTCFullYear() + new Date(x).getUTCMonth());
  const months = Math.round(step / MONTH);
  const starts = multiples(months, [first, last]).map((month) => new Date(0).setUTCFullYear(0, month));
  return starts.filter((x) => x >= domain[0]).map((x) => [x, timeText(x, months < 12 ? "%b %Y" : "%Y")]);
}

function timeText(x, format) {
  const [weekday, day, month, year, hour, minute, second] = new Date(x).toUTCString().split(/[,: ]+/);
  const parts = { a: weekday, "-d": Number(day), b: month, Y: year, H: hour, M: minute, S: second };
  return format.replace(/%(-?\w)/g, (_, code) => parts[code]);
}

function inUnit(value, style, [before, after] = ["", ""]) {
  return `${value < 0 ? "−" : ""}${before}${Math.abs(value).toLocaleString("en", style)}${after}`;
}

// A value for the pointer. Estimates get fewer digits than what was measured.
function figureText(value, { affixes, isDuration }, isEstimate) {
  const size = Math.abs(value);
  if (isDuration && value >= 60) return `${Math.floor(Math.round(value) / 60)} min ${Math.round(value) % 60} s`;
  if (size >= 100 && size < 1e15) return inUnit(value, { maximumFractionDigits: isEstimate ? 0 : 2 }, affixes);
  const notation = size >= 1e15 || (size && size < 1e-4) ? "scientific" : "standard";
  return inUnit(value, { notation, maximumSignificantDigits: isEstimate ? 3 : 5 }, affixes);
}
