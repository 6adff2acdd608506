"""The headline numbers as LaTeX commands, so that a paper never retypes one."""

from string import ascii_uppercase
from typing import Any

from sayso.report.claims import CLAIMS
from sayso.report.latex import escaped, math
from sayso.report.run import Run, unresolved
from sayso.report.wording import P_VALUE, PLAIN, interval, number
from sayso.stats.effects import Effects


def _estimate(name: str, row: dict[str, Any], key: str, prefix: str = "") -> dict[str, str]:
    low, high = row[f"{prefix}low"], row[f"{prefix}high"]
    parts = {"": number(row[key]), "Low": number(low), "High": number(high), "Interval": interval(low, high)}
    return {name + part: math(text) for part, text in parts.items()}


def _values(run: Run, effects: Effects) -> dict[str, str]:
    found = run.summary["families"][effects.view.family]
    layer = found["headline"]["layer"]
    [row] = run.rows("layers", effects, layer=layer).to_dict("records")
    p = row["placebo_p" if run.jackknife else "sign_p"]
    values = {
        "Model": escaped(found["model"]),
        "Treatment": escaped(run.treatment),
        "Requests": str(found["requests"]),
        "Pairs": str(found["framing_pairs"]),
        "Prompts": str(found["prompts"]),
        "Seeds": str(len(effects.view.seeds)),
        "Layer": str(layer),
        "Alpha": f"{effects.view.alpha:g}",
        "Spread": math(number(found["spread"], PLAIN)),
        "Delta": math(number(found["delta"], PLAIN)),
        "P": r"\textrm{unresolved}" if unresolved(effects) else math(number(p, P_VALUE)),
        "Caveat": run.caveat(effects),
        **_estimate("Premise", found["premise"], "value"),
        **_estimate("Effect", found["headline"], "effect"),
        **{f"Verdict{claim.macro}": found["verdicts"][key]["verdict"] for key, claim in CLAIMS.items()},
    }
    if checkpoints := run.findings.checkpoints(effects.view):
        deep = checkpoints["instruct"].strongest_deep_layer
        values["DeepLayer"] = str(deep)
        for checkpoint, name in ("base", "BaseEffect"), ("instruct", "TunedEffect"):
            if checkpoint in checkpoints:
                values |= _estimate(name, checkpoints[checkpoint].real(deep).columns(), "effect")
    for joint in run.rows("additivity", effects).head(1).to_dict("records"):
        values |= {"JointLayers": joint["layers"], "JointSum": math(number(joint["sum"]))}
        values |= _estimate("Joint", joint, "joint", "joint_") | _estimate("JointDifference", joint, "difference")
    return values


def _letters(index: int) -> str:
    """A, B, ... Z, AA: a command's name can hold no digits."""
    return (_letters(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def macros_source(run: Run) -> str:
    lines = []
    for index, effects in enumerate(run.families):
        suffix = _letters(index) if index else ""
        lines += [f"% {escaped(effects.view.family)}"]
        lines += [rf"\newcommand{{\sayso{name}{suffix}}}{{{value}}}" for name, value in _values(run, effects).items()]
    return "\n".join([*lines, ""])
