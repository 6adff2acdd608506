// What is chosen, and the clicks and keys that change it. Everything is drawn again from this one state.
let state;

function render() {
  const { view, layer } = state, buttons = byId("layers");
  const width = Math.max(240, byId("profile").clientWidth); // in a hidden frame it is 0
  byId("view").selectedIndex = views.indexOf(view);
  if (buttons.children.length !== view.depth) {
    buttons.replaceChildren(...Array.from({ length: view.depth }, (_, index) =>
      html("button", { type: "button", role: "radio", "data-layer": index, title: `Layer ${index}` })));
  }
  [...buttons.children].forEach((button, index) => {
    button.setAttribute("aria-checked", index === layer);
    button.tabIndex = index === layer ? 0 : -1;
  });
  byId("plot").replaceChildren(profile(state, width));
  byId("key").replaceChildren(...profileKey(view));
  byId("map").replaceChildren(...headMap(state, width));
  byId("headline").replaceChildren(...headline(state));
  byId("panels").replaceChildren(...PANELS.map((drawn) => drawn(state, Math.min(width, 420))).filter(Boolean));
}

function choose(view, layer, component = null) {
  state = { view, layer: Math.max(0, Math.min(view.depth - 1, layer)), component };
  render();
}

// The history keeps the state, so that Back returns to it.
const remember = () => history.replaceState({ ...state, view: views.indexOf(state.view) }, "");

function restore() {
  const { view = 0, layer = views[0].headline, component } = history.state ?? {};
  choose(views[view] ?? views[0], layer, component);
}

const focusLayer = () => byId("layers").children[state.layer].focus({ preventScroll: true });

function chooseMark(target) {
  const { component, layer } = target.closest("[data-component], [data-layer]")?.dataset ?? {};
  const row = state.view.components.find((other) => other.component === component);
  if (!row && !layer) return;
  choose(state.view, row?.layer ?? +layer, component);
  focusLayer();
}

function follow(link) {
  const target = byId(link.hash.slice(1)), view = views[link.dataset.view];
  if (view) choose(view, +(link.dataset.at ?? view.headline));
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  for (const row of document.querySelectorAll("tr[data-row]")) {
    row.classList.toggle("cited", target.contains(row) && row.dataset.row === link.dataset.at);
  }
  location.hash = link.hash; // in a notebook's frame, the link itself would load the notebook
  (target.querySelector(".cited") ?? target).scrollIntoView({ block: target.matches("tbody") ? "center" : "start" });
  if (target.contains(byId("layers"))) focusLayer();
}

function onClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (link) {
    event.preventDefault();
    follow(link);
  } else chooseMark(event.target);
  remember();
}

function onKey(event) {
  const { target, key } = event, { view, layer } = state;
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || target.matches(".scroll")) return;
  if (target.matches(".node") && (key === "Enter" || key === " ")) {
    event.preventDefault();
    return chooseMark(target);
  }
  const planned = view.layers.map((row) => row.layer);
  // Elsewhere, the other keys scroll the page or step through the checkpoints.
  const inside = byId("explorer").contains(target) && target !== byId("view");
  const next = {
    ArrowLeft: layer - 1, ArrowRight: layer + 1,
    ...(inside && {
      Home: 0, End: view.depth - 1,
      ArrowUp: planned.findLast((other) => other < layer) ?? layer,
      ArrowDown: planned.find((other) => other > layer) ?? layer,
    }),
  }[key];
  if (next === undefined) return;
  event.preventDefault();
  choose(view, next);
  if (inside) focusLayer();
  remember();
}

function onCheckpoint({ target }) {
  const view = views[target.selectedIndex];
  if (view.family === state.view.family) choose(view, state.layer, state.component);
  else choose(view, view.headline);
  remember();
}

function unfoldForPrint() {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const fold of folded) fold.open = true;
  addEventListener("afterprint", () => folded.forEach((fold) => { fold.open = false; }), { once: true });
}

byId("view").append(...views.map(({ title }) => html("option", {}, title)));
byId("view").addEventListener("change", onCheckpoint);
byId("shallower").addEventListener("click", () => choose(state.view, state.layer - 1));
byId("deeper").addEventListener("click", () => choose(state.view, state.layer + 1));
addEventListener("click", onClick);
addEventListener("keydown", onKey);
addEventListener("resize", render);
addEventListener("popstate", () => history.state && restore());
addEventListener("beforeprint", unfoldForPrint);
byId("explorer").hidden = false;
byId("paper-figures").open = false; // without scripts, they stand in for the depth view
restore();
