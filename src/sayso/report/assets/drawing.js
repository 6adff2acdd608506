// The run's numbers, and helpers that draw and word them. Text from the run only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const { words, names, views } = JSON.parse(byId("depth-data").textContent);
for (const view of views) {
  for (const [name, { columns, data }] of Object.entries(view.tables)) {
    view[name] = data.map((cells) => Object.fromEntries(columns.map((column, i) => [column, cells[i]])));
  }
}
// A family's checkpoints share their scales, so that stepping through them shows what changes.
const kin = (view) => views.filter((other) => other.family === view.family);
const at = (rows, layer) => rows.filter((row) => row.layer === layer);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const drawing = (width, height, ...marks) => svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, marks);
const line = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });
const box = (kind, x, y, width, height) => svg("rect", { class: kind, x, y, width, height });
const dot = (kind, cx, cy, r) => svg("circle", { class: kind, cx, cy, r });
const text = (content, x, y, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, `${content}`);
const keyEntry = (mark, label) => html("span", {}, drawing(16, 12, mark), label);
const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);

const named = (key) => names[key] ?? key;
const plain = (value, digits = 3) => (value == null ? "–" : value.toFixed(digits).replace("-", "−"));
const signed = (value) => (value == null ? "–" : (+value.toFixed(3) < 0 ? "−" : "+") + plain(Math.abs(value)));
const percent = (value, digits = 0) => (value == null ? "–" : `${plain(100 * value, digits)}%`);
const pValue = (p) => (p < 0.001 ? p.toExponential(1).replace("-", "−") : plain(p));
const interval = (low, high) => (low == null ? "" : `[${signed(low)}, ${signed(high)}]`);
const estimate = (row, key, bounds = `${key}_`) =>
  `${signed(row[key])} ${interval(row[`${bounds}low`], row[`${bounds}high`])}`.trim();
const sentences = (...parts) => html("p", {}, parts.filter(Boolean).join(" "));

function extent(values) {
  const known = [0, ...values.filter((value) => value != null)];
  return [Math.min(...known), Math.max(...known)];
}

function ticks(low, high, most) {
  const rough = (high - low || 1) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(6));
}
const wholeTicks = (last, most) => ticks(0, last, Math.min(last, most) || 1);
