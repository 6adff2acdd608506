// The depth view. Text from the run only ever enters the page as text nodes.
"use strict";
const byId = (id) => document.getElementById(id);
const { words, names, alpha, views } = JSON.parse(byId("depth-data").textContent);
for (const view of views) {
  for (const [name, { columns, data }] of Object.entries(view.tables)) {
    view[name] = data.map((cells) => Object.fromEntries(columns.map((column, i) => [column, cells[i]])));
  }
}
let view = views[0];
let layer = view.headline;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(3).filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const line = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });
const box = (kind, x, y, width, height) => svg("rect", { class: kind, x, y, width, height });
const dot = (kind, cx, cy, r) => svg("circle", { class: kind, cx, cy, r });
const text = (content, x, y, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, `${content}`);
const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);

const named = (key) => names[key] ?? key;
const plain = (value, digits = 3) => (value == null ? "–" : value.toFixed(digits).replace("-", "−"));
const signed = (value) => (value != null && value >= 0 ? "+" : "") + plain(value);
const percent = (value, digits = 0) => (value == null ? "–" : `${plain(100 * value, digits)}%`);
const pValue = (p) => (p < 0.001 ? p.toExponential(1).replace("-", "−") : plain(p));
const interval = (low, high) => (low == null ? "" : `[${signed(low)}, ${signed(high)}]`);
const here = (table) => view[table].filter((row) => row.layer === layer);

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

function drawProfile() {
  const width = byId("profile").clientWidth, height = width < 500 ? 230 : 300;
  const left = 46, top = 18, bottom = height - 24;
  const { scan, layers, depth, delta, late } = view;
  const [low, high] = extent([
    ...scan.flatMap((row) => [row.band_low, row.band_high, row.first_order, row.exact]),
    ...layers.flatMap((row) => [row.low, row.high, row.effect]), delta, -delta,
  ]);
  const room = 0.06 * (high - low || 1);
  const x = scale(-0.5, depth - 0.5, left, width), y = scale(low - room, high + room, bottom, top);
  const path = (rows, key) => rows.map((row) => `${x(row.layer)},${y(row[key] ?? row.first_order)}`).join(" ");
  const radius = Math.max(2, Math.min(4.5, (width - left) / depth / 2));
  const lateFrom = late != null && Math.ceil(late) < depth && x(Math.ceil(late) - 0.5);
  const labelled = ticks(0, depth - 1, Math.min(depth - 1, (width - left) / 26) || 1);
  byId("plot").replaceChildren(svg("svg", { width, height, "aria-hidden": true },
    lateFrom && box("late", lateFrom, top, width - lateFrom, bottom - top),
    lateFrom && text("too late to count", width, top - 6, "end"),
    text("Effect", 0, top - 6, "start"), text("Layer", 0, height - 8, "start"),
    ticks(low - room, high + room, 6).map((tick) => [
      line(tick ? "gridline" : "axis", left, y(tick), width, y(tick)),
      text(`${tick}`.replace("-", "−"), left - 6, y(tick) + 4, "end"),
    ]),
    labelled.map((tick) => text(tick, x(tick), height - 8)),
    delta && box("small", left, y(delta), width - left, y(-delta) - y(delta)),
    scan.length ? [
      svg("polygon", { class: "band", points: `${path(scan, "band_high")} ${path([...scan].reverse(), "band_low")}` }),
      svg("polyline", { class: "curve", points: path(scan, "first_order") }),
    ] : svg("polyline", { class: "link", points: path(layers, "effect") }),
    scan.map((row) => row.exact != null && dot("scanned", x(row.layer), y(row.exact), 2.2)),
    layers.map((row) => [
      row.low != null && line("whisker", x(row.layer), y(row.low), x(row.layer), y(row.high)),
      dot(row.passes_h1 === false ? "dot" : "dot solid", x(row.layer), y(row.effect), radius),
    ]),
  ));
  byId("layers").style.inset = `${top}px 0 0 ${left}px`;
}

function drawKey() {
  const tested = "passes_h1" in view.layers[0], scanned = view.scan.length > 0;
  const entries = [
    [true, dot("dot solid", 8, 6, 4), tested ? "exact, passes H1" : "exact effect and 95% interval"],
    [tested, dot("dot", 8, 6, 4), "exact, does not pass"],
    [scanned, [box("band", 0, 0, 16, 12), line("curve", 0, 6, 16, 6)], "first-order, with its 95% band"],
    [view.scan[0]?.exact != null, dot("scanned", 8, 6, 2.2), "exact scan"],
    [view.delta, box("small", 0, 0, 16, 12), `too small to count (±${plain(view.delta)})`],
  ];
  byId("key").replaceChildren(...entries.filter(([shown]) => shown).map(([, mark, label]) =>
    html("span", {}, svg("svg", { width: 16, height: 12 }, mark), label)));
}

function headline() {
  const [planned] = here("layers"), [scanned] = here("scan");
  const title = (...parts) => html("h3", {}, `Layer ${layer}`, parts);
  const value = (id, ...parts) => html("span", { id }, parts.join(" "));
  if (!planned) {
    const note = "This layer was not planned, so it has no placebos, dose curve or seeds, and supports no claim.";
    if (!scanned) return [title(), html("p", {}, "Nothing was measured at this layer.")];
    const { first_order, band_low, band_high, exact, first_order_r } = scanned;
    return [
      title(value("first-order", "first-order effect", signed(first_order), interval(band_low, band_high))),
      html("p", {}, exact != null && `The exact effect is ${signed(exact)} (r = ${plain(first_order_r, 2)}). `, note),
    ];
  }
  const arms = here("effects").find((row) => row.direction === "real" && row.alpha === alpha);
  const outcome = planned.failed_gates ? ["inconclusive", "a gate failed"]
    : planned.passes_h1 ? ["supported", "passes H1"] : ["", "does not pass H1"];
  const notes = [
    arms.control_shift != null && `The score shifts by ${signed(arms.treatment_shift)} under ${words.treatment} `
      + `and by ${signed(arms.control_shift)} under the controls.`,
    planned.sign_p != null && `Sign test p = ${pValue(planned.sign_p)}.`,
    planned.placebo_p != null && `Placebo p = ${pValue(planned.placebo_p)} after Holm's correction.`,
    arms.first_order != null &&
      `First-order effect ${signed(arms.first_order)} (r = ${plain(planned.first_order_r, 2)}).`,
    planned.placebo_test === "unresolved" && "First order failed its check here, so the placebo test is unresolved.",
    planned.failed_gates && `Failed: ${planned.failed_gates.split(", ").map(named).join(", ")}.`,
  ];
  return [
    title(
      value("effect", "exact effect", signed(planned.effect), interval(planned.low, planned.high)),
      "passes_h1" in planned && html("span", { class: "badge", "data-verdict": outcome[0] }, outcome[1]),
    ),
    html("p", {}, notes.filter(Boolean).join(" ")),
  ];
}

// A column is a header and a function from a row to its cell. The first column names the row.
function panel(id, title, caption, rows, columns) {
  const kind = (i) => ({ class: i ? "n" : "" });
  return html("div", { id: `panel-${id}` }, html("h4", {}, title), html("p", { class: "caption" }, caption),
    html("div", { class: "scroll" }, html("table", {},
      html("thead", {}, html("tr", {}, columns.map(([header], i) => html("th", kind(i), header)))),
      html("tbody", {}, rows.map((row) =>
        html("tr", {}, columns.map(([, cell], i) => html("td", kind(i), cell(row)))))),
    )));
}

const sparkWidth = () => (byId("profile").clientWidth < 500 ? 70 : 120);
const spark = (...marks) => svg("svg", { width: sparkWidth(), height: 22, "aria-hidden": true }, marks);

function effectsPanel(id, title, caption, rows, firstColumn) {
  const x = scale(...extent(rows.flatMap((row) => [row.low, row.high, row.effect])), 4, sparkWidth() - 4);
  const drawn = (row) => spark(
    line("axis", x(0), -3, x(0), 25),
    row.low != null && line("whisker", x(row.low), 11, x(row.high), 11),
    dot("dot solid", x(row.effect), 11, 2.6),
  );
  const shown = (row) => [signed(row.effect), " ", html("small", {}, interval(row.low, row.high))];
  return panel(id, title, caption, rows, [firstColumn, ["", drawn], ["Effect", shown]]);
}

function placeboPanel() {
  const tests = here("placebos");
  if (!tests.length) {
    const rows = here("effects").filter((row) => row.alpha === alpha);
    const direction = ["Direction", (row) => named(row.direction)];
    return effectsPanel("placebos", "Placebos", `One exact draw of each, with ${words.intervals}.`, rows, direction);
  }
  const x = scale(0, Math.max(...tests.flatMap((test) => [test.largest, test.real_size])), 0, sparkWidth() - 2);
  const drawn = ({ counts, largest, real_size, in_verdict }) => {
    const step = x(largest) / counts.length, tallest = Math.max(...counts);
    const outline = counts.map((count, i) => `V${21 - (19 * count) / tallest}H${(i + 1) * step}`).join("");
    return spark(
      svg("path", { class: in_verdict ? "draws" : "draws aside", d: `M0,22${outline}V22Z` }),
      line("curve", x(real_size), 0, x(real_size), 22),
    );
  };
  const methods = [...new Set(tests.map((test) => `${test.draws} ${test.method} draws`))].join(" or ");
  const caption = `Absolute effects of ${methods}; blue is the real direction (${plain(tests[0].real_size)}). `
    + "Pale is outside the verdict.";
  const family = (row) =>
    [named(row.direction), row.method !== tests[0].method && html("small", {}, ` ${row.method}`)];
  const columns = [["Family", family], ["", drawn], ["p", (row) => pValue(row.p)]];
  return panel("placebos", "Placebo distributions", caption, tests, columns);
}

function dosePanel() {
  const rows = here("effects").filter((row) => row.direction === "real");
  const width = Math.min(400, byId("profile").clientWidth);
  const [low, high] = extent(rows.flatMap((row) => [row.low, row.high, row.effect]));
  const x = scale(0, rows.at(-1).alpha, 4, width - 28), y = scale(low, high, 104, 8);
  const described = rows.map((row) => `alpha ${row.alpha}: ${signed(row.effect)}`).join(", ");
  const points = [{ alpha: 0, effect: 0 }, ...rows].map((row) => `${x(row.alpha)},${y(row.effect)}`).join(" ");
  return html("div", { id: "panel-dose" }, html("h4", {}, "Dose curve"),
    html("p", { class: "caption" }, "The exact effect at each alpha."),
    svg("svg", { width, height: 146, role: "img", "aria-label": described },
      line("axis", 0, y(0), width, y(0)), text(0, width, y(0) - 3, "end"),
      svg("polyline", { class: "link", points }),
      rows.map((row, i) => [
        row.low != null && line("whisker", x(row.alpha), y(row.low), x(row.alpha), y(row.high)),
        dot("dot solid", x(row.alpha), y(row.effect), 3),
        (rows.length - 1 - i) % Math.ceil(rows.length / 6) === 0 &&
          [text(`α ${row.alpha}`, x(row.alpha), 124), text(signed(row.effect), x(row.alpha), 139)],
      ]),
    ));
}

function panels() {
  if (!here("layers").length) return [];
  const seed = ["Seed", (row) => `${row.seed}`];
  return [
    placeboPanel(),
    dosePanel(),
    effectsPanel("seeds", "Seeds", "The effect under each SAE seed.", here("seeds"), seed),
    panel("sae", "SAE health", "The cosine is with the plain difference of means.", here("sae_health"), [
      seed,
      ["Explained", (row) => percent(row.explained_variance, 1)],
      ["Active", (row) => `${plain(row.l0, 0)} of ${row.latents}`],
      ["Dead", (row) => percent(row.dead_share)],
      ["Cosine", (row) => plain(row.cosine_with_mean_difference)],
    ]),
  ];
}

function select(chosen) {
  layer = Math.max(0, Math.min(view.depth - 1, chosen));
  [...byId("layers").children].forEach((button, index) => {
    button.setAttribute("aria-checked", index === layer);
    button.tabIndex = index === layer ? 0 : -1;
  });
  byId("headline").replaceChildren(...headline());
  byId("panels").replaceChildren(...panels());
}

function show(chosen) {
  view = chosen;
  byId("layers").replaceChildren(...Array.from({ length: view.depth }, (_, index) =>
    html("button", { type: "button", role: "radio", "data-layer": index, title: `Layer ${index}` })));
  drawProfile();
  drawKey();
  select(view.headline);
}

byId("layers").addEventListener("click", ({ target }) => target.dataset.layer && select(+target.dataset.layer));
byId("layers").addEventListener("keydown", (event) => {
  const planned = view.layers.map((row) => row.layer);
  const next = {
    ArrowLeft: layer - 1, ArrowRight: layer + 1, Home: 0, End: view.depth - 1,
    ArrowUp: planned.findLast((other) => other < layer) ?? layer,
    ArrowDown: planned.find((other) => other > layer) ?? layer,
  }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  select(next);
  byId("layers").children[layer].focus();
});
byId("shallower").addEventListener("click", () => select(layer - 1));
byId("deeper").addEventListener("click", () => select(layer + 1));
byId("view").append(...views.map(({ title }) => html("option", {}, title)));
byId("view").addEventListener("change", ({ target }) => show(views[target.selectedIndex]));
addEventListener("resize", () => { drawProfile(); select(layer); });
// A link to a folded table opens it.
addEventListener("click", ({ target }) => target.hash && byId(target.hash.slice(1))?.setAttribute("open", ""));
byId("explorer").hidden = false;
show(view);
