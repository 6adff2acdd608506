"""The headline numbers as LaTeX commands, so that a paper never retypes one."""

from string import ascii_uppercase
from typing import Any

from sayso.report.claims import CLAIMS
from sayso.report.latex import escaped, math
from sayso.report.run import Run, View
from sayso.report.wording import P_VALUE, PLAIN, SHARE, SIGNED, interval, number


def _estimate(name: str, row: dict[str, Any], key: str, prefix: str = "", style: str = SIGNED) -> dict[str, str]:
    low, high = row[f"{prefix}low"], row[f"{prefix}high"]
    parts = {"": row[key], "Low": low, "High": high}
    values = {name + part: math(number(value, style)) for part, value in parts.items()}
    return values | {f"{name}Interval": math(interval(low, high, style))}


def _headline(run: Run, view: View) -> dict[str, str]:
    family, words = run.summary["families"][view.family], run.summary["words"]
    [layer] = view.records("layers", layer=family["headline"]["layer"])
    [premise] = view.records("premise", kind="all")
    p = math(number(layer.get("placebo_p", layer.get("sign_p")), P_VALUE))
    return {
        "Model": escaped(family["model"]),
        **{name.capitalize(): escaped(words[name]) for name in ("treatment", "outcome", "score")},
        "Requests": str(family["requests"]),
        "Pairs": str(family["framing_pairs"]),
        "Prompts": str(family["prompts"]),
        "Seeds": str(view.seeds),
        "Layer": str(layer["layer"]),
        "Alpha": f"{view.alpha:g}",
        "Spread": math(number(family["spread"], PLAIN)),
        "Delta": math(number(family["delta"], PLAIN)),
        "P": r"\textrm{unresolved}" if layer.get("placebo_test") == "unresolved" else p,
        "Caveat": escaped(view.caveat),
        **_estimate("Premise", family["premise"], "value"),
        **_estimate("Effect", family["headline"], "effect"),
        "TreatmentRate": math(number(premise["treatment_rate"], SHARE)),
        "ControlRate": math(number(premise["control_rate"], SHARE)),
        **_estimate("RateChange", premise, "rate_change", "rate_", "+.1%"),
        **{f"Verdict{claim.macro}": family["verdicts"][key]["verdict"] for key, claim in CLAIMS.items()},
    }


def _tuning(run: Run, view: View) -> dict[str, str]:
    """Both checkpoints' effects, at the layer on which H3 was decided."""
    verdict = run.summary["families"][view.family]["verdicts"]["H3"]
    if (layer := verdict["layer"]) is None:
        return {}
    failed = any(not gate["passed"] and gate["layer"] in (None, layer) for gate in run.gates(verdict["gates"]))
    values = {"DeepLayer": str(layer), "DeepCaveat": "A gate failed, so these figures support no claim." * failed}
    checkpoints = {other.checkpoint: other for other in run.lineage(view)}
    for checkpoint, name in ("base", "BaseEffect"), ("instruct", "TunedEffect"):
        values |= _estimate(name, checkpoints[checkpoint].records("base_instruct", layer=layer)[0], "effect")
    return values


def _joint(run: Run, view: View) -> dict[str, str]:
    if not (edits := run.joint(view)):
        return {}
    joint = edits[0]
    values = {"JointLayers": joint["layers"], "JointSum": math(number(joint["sum"]))}
    return values | _estimate("Joint", joint, "joint", "joint_") | _estimate("JointDifference", joint, "difference")


def _letters(index: int) -> str:
    """A, B, ... Z, AA: a command's name can hold no digits."""
    return (_letters(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def macros_source(run: Run) -> str:
    lines = []
    for index, view in enumerate(run.families):
        suffix, values = _letters(index) if index else "", _headline(run, view) | _tuning(run, view) | _joint(run, view)
        lines += [f"% {escaped(view.family)}"]
        lines += [rf"\newcommand{{\{run.macro_prefix}{name}{suffix}}}{{{value}}}" for name, value in values.items()]
    return "\n".join([*lines, ""])
