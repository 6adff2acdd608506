// The effect by layer. The map of heads below it shares its horizontal axis.
const LEFT = 46;
const layerScale = (view, width) => scale(-0.5, view.depth - 0.5, LEFT, width);
const passing = (row) => (row.passes_h1 === false ? "dot" : "dot solid");

function profile({ view, layer }, width) {
  const height = width < 500 ? 210 : 250, top = 18, bottom = height - 24;
  const { scan, layers, depth, delta, late } = view;
  const [low, high] = extent(kin(view).flatMap((other) => [
    ...other.scan.flatMap((row) => [row.band_low, row.band_high, row.first_order, row.exact]),
    ...other.layers.flatMap((row) => [row.low, row.high, row.effect]), other.delta, -other.delta,
  ]));
  const room = 0.06 * (high - low || 1);
  const x = layerScale(view, width), y = scale(low - room, high + room, bottom, top), step = x(1) - x(0);
  const path = (rows, key) => rows.map((row) => `${x(row.layer)},${y(row[key] ?? row.first_order)}`).join(" ");
  const lateFrom = late != null && Math.ceil(late) < depth && x(Math.ceil(late) - 0.5);
  return drawing(width, height,
    lateFrom && box("late", lateFrom, top, width - lateFrom, bottom - top),
    lateFrom && text("too late to count", width, top - 6, "end"),
    box("chosen", x(layer - 0.5), top, step, height - top),
    text("Effect of removing the direction", 0, top - 6, "start"), text("Layer", 0, height - 8, "start"),
    svg("g", { id: "scale" }, ticks(low - room, high + room, 6).map((tick) => [
      line(tick ? "gridline" : "axis", LEFT, y(tick), width, y(tick)),
      text(`${tick}`.replace("-", "−"), LEFT - 6, y(tick) + 4, "end"),
    ])),
    wholeTicks(depth - 1, (width - LEFT) / 26).map((tick) => text(tick, x(tick), height - 8)),
    delta && box("small", LEFT, y(delta), width - LEFT, y(-delta) - y(delta)),
    scan.length ? [
      svg("polygon", { class: "band", points: `${path(scan, "band_high")} ${path([...scan].reverse(), "band_low")}` }),
      svg("polyline", { class: "curve", points: path(scan, "first_order") }),
    ] : svg("polyline", { class: "link", points: path(layers, "effect") }),
    scan.map((row) => row.exact != null && dot("scanned", x(row.layer), y(row.exact), 2.2)),
    layers.map((row) => [
      row.low != null && line("whisker", x(row.layer), y(row.low), x(row.layer), y(row.high)),
      dot(passing(row), x(row.layer), y(row.effect), Math.max(2.5, Math.min(5, step / 2))),
    ]),
  );
}

function profileKey({ scan, layers, delta }) {
  const tested = "passes_h1" in layers[0];
  return [
    keyEntry(dot("dot solid", 8, 6, 4.5), tested ? "planned layer, passes H1" : "effect and 95% interval"),
    tested && keyEntry(dot("dot", 8, 6, 4.5), "does not pass"),
    scan.length && keyEntry([box("band", 0, 0, 16, 12), line("curve", 0, 6, 16, 6)], "first-order scan, 95% band"),
    scan.some((row) => row.exact != null) && keyEntry(dot("scanned", 8, 6, 2.2), "exact scan"),
    delta && keyEntry(box("small", 0, 0, 16, 12), `too small to count (under ${plain(delta)})`),
  ].filter(Boolean);
}
