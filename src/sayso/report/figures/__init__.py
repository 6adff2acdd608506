"""Every figure of the report. An entry here is written as PDF and PNG, and shown in its section of the page."""

from sayso.report.figures import circuit, comparisons, effects
from sayso.report.figures.canvas import Chart

CHARTS = [
    Chart(effects.depth, "depth", "layers"),
    Chart(circuit.head_map, "depth", "components", left=0.5, right=0.75),
    Chart(circuit.circuit, "depth", "components", circuit.has_circuit, left=0.05, right=0.05),
    Chart(comparisons.premise, "premise", "premise", left=1.0),
    Chart(comparisons.pairs, "premise", "pairs", left=1.0),
    Chart(circuit.components, "circuit", "components", left=0.72),
    Chart(circuit.faithfulness, "circuit", "faithfulness"),
    Chart(circuit.geometry, "direction", "geometry", left=0.7, right=0.45),
    Chart(effects.placebos, "placebos", "effects", left=1.0, right=0.6),
    Chart(effects.ecdf, "placebos", "scores"),
    Chart(effects.dose, "dose", "effects"),
    Chart(effects.grid, "dose", "effects", right=0.75),
    Chart(effects.margins, "dose", "margins"),
    Chart(effects.seeds, "seeds", "seeds"),
    Chart(comparisons.base_instruct, "tuning", "base_instruct"),
    Chart(comparisons.stages, "tuning", "base_instruct", lambda run, view: len(run.lineage(view)) > 2),
    Chart(comparisons.grafts, "tuning", "grafts"),
    Chart(effects.additivity, "joint", "additivity", left=0.75),
    Chart(comparisons.families, "families", "families"),
    Chart(effects.first_order, "checks", "effects", lambda run, view: view.has("effects", "first_order"), right=0.58),
]
