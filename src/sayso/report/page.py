"""report.html: one file, which asks nothing of the network."""

from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sayso.report.canvas import Drawn
from sayso.report.depth import depth_data
from sayso.report.limits import limits
from sayso.report.run import Run
from sayso.report.sheet import Sheet
from sayso.report.wording import clipped, counted, listed, named, number
from sayso.stats.effects import Effects
from sayso.stats.findings import headline_layer
from sayso.stats.gates import Gate
from sayso.stats.layers import Evidence
from sayso.stats.verdict import NOT_TESTED, QUESTIONS

_CLAIMS = {  # a short name, the question, and the section that holds the evidence
    "H1": ("H1", QUESTIONS["H1"], "placebos"),
    "H2": ("H2", QUESTIONS["H2"], "depth"),
    "H3": ("H3", QUESTIONS["H3"], "tuning"),
    "dose": ("Dose", QUESTIONS["dose"], "dose"),
    "additivity": ("Joint", QUESTIONS["additivity"], "joint"),
    "specificity": ("Check", "Is the effect particular to this kind of framing?", "placebos"),
    "origin": ("Check", "Did tuning surface the circuit, or build it?", "origin"),
    "behaviour": ("Check", "Do generated replies follow the score?", "replies"),
}


def _gates(run: Run, effects: Effects, claim: str) -> list[Gate]:
    """Those that can make this claim inconclusive."""
    views, layers = [effects], effects.view.eligible
    if claim == "H3":
        views = [e for e in run.checkpoints(effects) if e.view.checkpoint in ("base", "instruct")]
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


def _verdicts(run: Run, effects: Effects) -> list[dict[str, Any]]:
    found, rows = run.summary["families"][effects.view.family], []
    first_with: dict[str, str] = {}
    for claim, (label, question, section) in _CLAIMS.items():
        said = found["verdicts"].get(claim) or found["checks"].get(claim)
        tested = said and said["verdict"] != NOT_TESTED
        if not tested and claim not in QUESTIONS:
            continue
        gates = _gates(run, effects, claim) if tested and claim in QUESTIONS else []
        first = first_with.setdefault(said["reason"], claim)
        rows.append(
            {
                "label": label,
                "question": question,
                "verdict": said["verdict"],
                "reason": said["reason"] if first == claim else f"As for {_CLAIMS[first][0]}.",
                "section": section if tested else None,
                "gates": len(gates),
                "failed": _failures(gates),
            }
        )
    return rows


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
        "base64": lambda data: b64encode(data).decode(),
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    families = [
        run.summary["families"][effects.view.family]
        | {"rows": _verdicts(run, effects), "latents": _latents(run, effects)}
        for effects in run.families
    ]
    return templates.get_template("page.html").render(
        run=run,
        manifest=run.manifest,
        words=run.words,
        families=families,
        claims={claim: _CLAIMS[claim] for claim in QUESTIONS},
        sheets=sheets,
        figures=figures,
        limits=limits(run),
        depth=depth_data(run),
    )
