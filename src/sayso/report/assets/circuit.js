// The map of heads and MLPs, and the diagram of the circuit. A click on any mark with data-component chooses it.
const sign = (value) => (value > 0 ? "up" : "down");
const componentName = (row) => (row.kind === "head" ? `Head ${row.component}` : row.component);

function headMap({ view, layer, component }, width) {
  if (!view.components.length) return [];
  const heads = view.components.reduce((most, row) => Math.max(most, (row.head ?? -1) + 1), 0);
  // An MLP can outweigh every head, and would wash the heads out.
  const limit = kin(view).flatMap((other) => other.components).filter((row) => row.kind === "head" || !heads)
    .reduce((most, row) => Math.max(most, Math.abs(row.effect)), 0) || 1;
  const x = layerScale(view, width), step = x(1) - x(0);
  const top = 22, tall = Math.max(4, Math.min(14, 224 / heads)), mlps = top + heads * tall + 5, bottom = mlps + 14;
  const place = (row) =>
    [x(row.layer - 0.5), ...(row.head == null ? [mlps, step, 14] : [top + row.head * tall, step, tall])];
  const cell = (row) => {
    const [left, y, , height] = place(row), strength = Math.min(1, Math.abs(row.effect) / limit);
    const look = { "data-component": row.component, "fill-opacity": strength.toFixed(2) };
    return [
      filled(box(`cell ${sign(row.effect)}`, ...place(row)), look,
        [svg("title", {}, `${componentName(row)}: ${signed(row.effect)}`)]),
      row.outside_band && dot("clear", left + step / 2, y + height / 2, Math.min(1.6, tall / 4, step / 4)),
    ];
  };
  const chosen = view.components.find((row) => row.component === component);
  return [
    drawing(width, bottom + 2,
      text("Each head's part in what the framing does", 0, top - 8, "start"),
      wholeTicks(heads - 1, (heads * tall) / 22)
        .map((head) => text(head, LEFT - 6, top + (head + 0.5) * tall + 4, "end")),
      text("MLP", LEFT - 6, mlps + 11, "end"),
      view.components.map(cell),
      box("column", x(layer - 0.5), top, step, bottom - top),
      chosen && box("ring", ...place(chosen)),
    ),
    html("p", { class: "key" },
      keyEntry(box("up", 0, 0, 16, 12), "raises the score"),
      keyEntry(box("down", 0, 0, 16, 12), "lowers it"),
      html("span", {}, `full colour at ±${plain(limit)}`),
      keyEntry(dot("clear", 8, 6, 1.6), "stands out from noise"),
    ),
  ];
}

function circuitPanel({ view, component }, width) {
  const roles = Object.entries(view.circuit), most = Math.max(...roles.map(([, listed]) => listed.length));
  if (!most) return null;
  const wide = Math.min(126, width * 0.36), hub = 29, middle = 22 + most * 14, centre = width / 2;
  const side = ([role, listed]) => {
    const rows = listed.map((name) => view.components.find((row) => row.component === name));
    const writes = role === "writes", left = writes ? 1 : width - wide - 1;
    const largest = Math.max(...rows.map((row) => Math.abs(row[role])));
    const node = (row, i) => {
      const offset = i - (rows.length - 1) / 2, y = middle + 28 * offset;
      const [start, end] = writes ? [[left + wide, y], [centre - hub, middle + 6 * offset]]
        : [[centre + hub, middle + 6 * offset], [left, y]];
      const half = (start[0] + end[0]) / 2;
      const kind = row.component === component ? "node current" : "node";
      return [
        svg("path", {
          class: `edge ${sign(row[role])}`, "stroke-width": 0.8 + (3 * Math.abs(row[role])) / largest,
          d: `M${start}C${half},${start[1]} ${half},${end[1]} ${end}`,
        }),
        svg("g", { class: kind, "data-component": row.component, role: "button", tabindex: 0 },
          box("", left, y - 11, wide, 22),
          text(componentName(row), left + 6, y + 4, "start"), text(signed(row[role]), left + wide - 6, y + 4, "end")),
      ];
    };
    const heading = writes ? "Writers →" : "→ Readers";
    return [text(rows.length ? heading : "none is clear", left + wide / 2, 12), rows.map(node)];
  };
  const caption = "Writers build the direction, in the activations' units. Readers pass on the effect of removing it, "
    + "in the score's. These are the largest whose intervals exclude 0.";
  return panel("circuit", "The circuit", caption, drawing(width, 2 * middle - 18,
    roles.map(side),
    svg("g", { class: "node hub", "data-layer": view.hub, role: "button", tabindex: 0 },
      box("", centre - hub, middle - 20, 2 * hub, 40),
      text("direction", centre, middle - 3), text(`layer ${view.hub}`, centre, middle + 11)),
  ));
}

// The chosen component, or else this layer's leading one.
function componentPanel({ view, layer, component }) {
  const rows = at(view.components, layer).sort((a, b) => a.rank - b.rank);
  const row = rows.find((other) => other.component === component) ?? rows[0];
  if (!row) return null;
  const facts = [
    ["Its part, estimated", estimate(row, "effect", "")],
    row.exact != null && ["By an exact patch", estimate(row, "exact")],
    row.writes != null && ["Writes to the direction", estimate(row, "writes")],
    row.reads != null && ["Passes on the edit's effect", estimate(row, "reads")],
    row.attention != null && ["Attention on the framing", percent(row.attention)],
    row.change != null && ["Tuned minus base", estimate(row, "change")],
  ].filter(Boolean);
  const caption = [
    row === rows[0] && `The leading component of layer ${layer}.`,
    `It ranks ${row.rank} of ${view.components.length} in the model,`,
    `and ${row.outside_band ? "stands" : "does not stand"} out from noise when all are tested together.`,
    row.estimate_failed && "The estimate failed its exact check, so go by the patch.",
  ].filter(Boolean).join(" ");
  return panel("component", componentName(row), caption, html("table", {}, html("tbody", {},
    facts.map(([name, value]) => html("tr", {}, html("td", {}, name), html("td", { class: "n" }, value))))));
}
