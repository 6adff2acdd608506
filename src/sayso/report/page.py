"""report.html: one file, which asks nothing of the network."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sayso.report.canvas import Drawn
from sayso.report.claims import CLAIMS, verdict_lines
from sayso.report.depth import depth_data
from sayso.report.limits import limits
from sayso.report.run import Run
from sayso.report.sheet import Sheet
from sayso.report.wording import clipped, counted, listed, named, number
from sayso.stats.effects import Effects
from sayso.stats.findings import headline_layer
from sayso.stats.gates import Gate
from sayso.stats.layers import Evidence
from sayso.stats.measured import without_path
from sayso.stats.verdict import NOT_TESTED


def _gates(run: Run, effects: Effects, claim: str) -> list[Gate]:
    """Those that can make this claim inconclusive."""
    views, layers = [effects], effects.view.eligible
    if claim == "H3":
        views = [run.findings.checkpoints(effects.view)[name] for name in ("base", "instruct")]
        layers = effects.view.deep
    elif claim == "dose":
        layers = [headline_layer(effects)]
    elif claim == "additivity":
        layers = sorted({layer for joint in effects.view.joint for layer in joint})
    return [
        gate
        for evidence in views
        if isinstance(evidence, Evidence)
        for gate in (*evidence.gates, *(gate for layer in layers for gate in evidence.layers[layer].gates))
        if gate.applies
    ]


def _failures(gates: list[Gate]) -> list[str]:
    """With their layers, since a claim can still rest on another layer."""
    failed, shown = [gate for gate in gates if not gate.passed], []
    for name in dict.fromkeys(gate.gate for gate in failed):
        layers = sorted({gate.layer for gate in failed if gate.gate == name and gate.layer is not None})
        shown.append(f"{named(name)} at layer{'s' * (len(layers) > 1)} {listed(layers)}" if layers else named(name))
    return shown


def _verdicts(run: Run, effects: Effects) -> Iterator[dict[str, Any]]:
    for line in verdict_lines(run.summary["families"][effects.view.family]):
        tested = line.verdict != NOT_TESTED
        gates = _gates(run, effects, line.key) if tested and line.key in CLAIMS else []
        yield line._asdict() | {"tested": tested, "gates": len(gates), "failed": _failures(gates)}


def _latents(run: Run, effects: Effects) -> list[list[dict[str, Any]]]:
    """At the headline layer: each latent's rows, one for each of its prompts."""
    rows = run.rows("latents", effects, layer=headline_layer(effects))
    return [] if rows.empty else [part.to_dict("records") for _, part in rows.groupby("latent", sort=False)]


def page_source(run: Run, sheets: list[Sheet], figures: list[Drawn]) -> str:
    templates = Environment(
        loader=PackageLoader("sayso.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": number,
        "counted": counted,
        "clipped": clipped,
        "without_path": without_path,
        "base64": lambda data: b64encode(data).decode(),
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    families = [
        run.summary["families"][effects.view.family]
        | {"rows": list(_verdicts(run, effects)), "latents": _latents(run, effects)}
        for effects in run.families
    ]
    return templates.get_template("page.html").render(
        run=run,
        manifest=run.manifest,
        words=run.words,
        families=families,
        claims=CLAIMS,
        sheets=sheets,
        figures=figures,
        limits=limits(run),
        depth=depth_data(run),
    )
