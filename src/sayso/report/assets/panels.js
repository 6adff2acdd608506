// The evidence at one layer.
const panel = (id, title, caption, content) => html("div", { id: `panel-${id}` },
  html("h4", {}, title), html("p", { class: "caption" }, caption), html("div", { class: "scroll" }, content));

// A column is a header and a function from a row to its cell. The first column names the row.
function table(rows, columns) {
  const kind = (i) => ({ class: i ? "n" : "" });
  return html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([header], i) => html("th", kind(i), header)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, columns.map(([, cell], i) => html("td", kind(i), cell(row)))))));
}

function failedGate({ title, value, rule, advice }) {
  const shown = value == null ? "missing" : plain(value);
  const parts = `${advice.charAt(0).toUpperCase()}${advice.slice(1).replace(/\.?$/, ".")}`.split("`");
  return html("p", {}, html("b", { class: "failed" }, `The gate “${title}” failed. `),
    `It is ${shown}, where the rule is ${rule}. `,
    parts.map((part, i) => (i % 2 ? html("code", {}, part) : part)));
}

function headline({ view, layer }) {
  const [planned] = at(view.layers, layer), [scanned] = at(view.scan, layer);
  const title = (...parts) =>
    [html("small", { id: "checkpoint" }, view.title), html("h3", {}, `Layer ${layer}`, parts)];
  if (!planned && !scanned) return [...title(), sentences("No direction was measured at this layer.")];
  if (!planned) {
    return [
      ...title(html("span", { id: "first-order" }, `first-order effect ${estimate(scanned, "first_order", "band_")}`)),
      sentences(
        "A gradient gives this estimate. The layer was not planned, so it has no placebos and supports no claim.",
        scanned.exact != null &&
          `The exact effect is ${signed(scanned.exact)} (r = ${plain(scanned.first_order_r, 2)}).`,
      ),
    ];
  }
  const arms = at(view.effects, layer).find((row) => row.direction === "real" && row.alpha === view.alpha);
  const failed = view.gates.filter((gate) => gate.applies && !gate.passed && (gate.layer ?? layer) === layer);
  const [verdict, outcome] = failed.length ? ["inconclusive", "a gate failed"]
    : planned.passes_h1 ? ["supported", "passes H1"] : ["", "does not pass H1"];
  return [
    ...title(
      html("span", { id: "effect" }, `effect ${estimate(planned, "effect", "")}`),
      "passes_h1" in planned && html("span", { class: "badge", "data-verdict": verdict }, outcome),
    ),
    sentences(
      arms.control_shift != null && `The score shifts by ${signed(arms.treatment_shift)} under the ${words.treatment} `
        + `framings and by ${signed(arms.control_shift)} under their controls.`,
      planned.sign_p != null && `Sign test p = ${pValue(planned.sign_p)}.`,
      arms.first_order != null && `To first order the effect is ${signed(arms.first_order)}.`,
      arms.exact_units != null && `Exact passes on ${arms.exact_units} units correct that, `
        + `and agree with it at r = ${plain(planned.first_order_r, 2)}.`,
      layer === view.headline ? view.caveat : planned.placebo_test === "unresolved" && view.placebos.length
        && "First order failed its check here, so the placebo test is unresolved.",
    ),
    ...failed.map(failedGate),
  ];
}

const sparkWidth = (width) => (width < 400 ? 64 : 120);

function effectsTable(rows, firstColumn, width) {
  const x = scale(...extent(rows.flatMap((row) => [row.low, row.high, row.effect])), 4, sparkWidth(width) - 4);
  const drawn = (row) => drawing(sparkWidth(width), 22,
    line("axis", x(0), -3, x(0), 25),
    row.low != null && line("whisker", x(row.low), 11, x(row.high), 11),
    dot("dot solid", x(row.effect), 11, 2.6),
  );
  const shown = (row) => [signed(row.effect), " ", html("small", {}, interval(row.low, row.high))];
  return table(rows, [firstColumn, ["", drawn], ["Effect", shown]]);
}

function placeboPanel({ view, layer }, width) {
  const tests = at(view.placebos, layer), [planned] = at(view.layers, layer);
  if (!planned) return null;
  if (!tests.length) {
    const rows = at(view.effects, layer).filter((row) => row.alpha === view.alpha);
    const kind = rows.some((row) => row.energy_matched) ? "energy-matched draw" : "draw";
    return panel("placebos", "Placebos", `One ${kind} of each, with ${words.intervals}.`,
      effectsTable(rows, ["Direction", (row) => named(row.direction)], width));
  }
  const x = scale(0, Math.max(...tests.flatMap((test) => [test.largest, test.real_size])), 0, sparkWidth(width) - 2);
  const drawn = ({ counts, largest, real_size, in_verdict }) => {
    const step = x(largest) / counts.length, tallest = Math.max(...counts);
    const outline = counts.map((count, i) => `V${21 - (19 * count) / tallest}H${(i + 1) * step}`).join("");
    return drawing(sparkWidth(width), 22,
      svg("path", { class: in_verdict ? "draws" : "draws aside", d: `M0,22${outline}V22Z` }),
      line("curve", x(real_size), 0, x(real_size), 22),
    );
  };
  const methods = [...new Set(tests.map((test) => `${test.draws} ${test.method} draws`))].join(" or ");
  const caption = [
    `The sizes of ${methods}, against the real direction's in blue.`,
    tests.some((test) => !test.in_verdict) && "Pale ones are outside the verdict.",
    planned.placebo_p != null && "H1 takes the largest p in the verdict, and corrects it for testing several layers: "
      + `that gives ${pValue(planned.placebo_p)}.`,
  ].filter(Boolean).join(" ");
  const family = (row) => [named(row.direction), row.method !== tests[0].method && html("small", {}, ` ${row.method}`)];
  return panel("placebos", "Placebos", caption,
    table(tests, [["Placebo", family], ["", drawn], ["Uncorrected p", (row) => pValue(row.p)]]));
}

function dosePanel({ view, layer }, width) {
  const rows = at(view.effects, layer).filter((row) => row.direction === "real");
  return rows.length > 1 && panel("dose", "Dose", "The effect of removing each fraction of the direction.",
    effectsTable(rows, ["Alpha", (row) => `${row.alpha}`], width));
}

const seedColumn = ["Seed", (row) => `${row.seed}`];

function seedsPanel({ view, layer }, width) {
  const rows = at(view.seeds, layer);
  return rows.length > 1 && panel("seeds", "Seeds", "The effect under each seed.",
    effectsTable(rows, seedColumn, width));
}

function saePanel({ view, layer }) {
  const rows = at(view.sae_health, layer);
  const caption = "The SAE gives the direction, whose cosine is with the plain difference of means.";
  return rows.length > 0 && panel("sae", "SAE health", caption, table(rows, [
    seedColumn,
    ["Explained", (row) => percent(row.explained_variance, 1)],
    ["Active", (row) => `${plain(row.l0, 0)} of ${row.latents}`],
    ["Dead", (row) => percent(row.dead_share)],
    ["Cosine", (row) => plain(row.cosine_with_mean_difference)],
  ]));
}

const PANELS = [circuitPanel, componentPanel, placeboPanel, dosePanel, seedsPanel, saePanel];
