"""From all of a run's measurements to its verdicts and tables."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from sayso.stats import behaviour, claims, construction, published
from sayso.stats.effects import Effects
from sayso.stats.layers import Evidence
from sayso.stats.measured import Measured, View
from sayso.stats.tables import VIEW_TABLES, base_against_instruct
from sayso.stats.verdict import INCONCLUSIVE, NO_BASE, NOT_TESTED, REFUTED, SUPPORTED, Verdict

VIEW_COLUMNS = ("view", "family", "checkpoint", "model", "format", "size")
"""The columns that open every table, and say what a row was measured on."""

_SAME_DEPTH = 0.25


def analysed(measured: Measured) -> Effects:
    return Evidence(measured) if measured.view.rules.inference == "jackknife" else Effects(measured)


def headline_layer(effects: Effects) -> int:
    return effects.headline if isinstance(effects, Evidence) else effects.strongest_layer


class Findings:
    def __init__(self, measurements: Sequence[Measured]) -> None:
        self.views = [analysed(measured) for measured in measurements]
        self.primaries = [effects for effects in self.views if effects.view.primary]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """A family's verdicts are those of its largest size. `sizes` holds those of every size."""
        families: dict[str, Any] = {}
        for effects in sorted(self.primaries, key=lambda effects: effects.view.size):
            view, found = effects.view, self._of_primary(effects)
            sizes = families.get(view.family, {}).get("sizes", {}) | {str(view.size): found["verdicts"]}
            families[view.family] = found | {"sizes": sizes}
        order = dict.fromkeys(effects.view.family for effects in self.primaries)
        return {
            "treatment": self.views[0].view.treatment,
            "families": {name: families[name] for name in order},
            "replication": self._replication()._asdict(),
        }

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Tables with no rows in this run are left out."""
        rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for effects in self.views:
            view = effects.view
            found = {name: make(effects) for name, make in VIEW_TABLES.items()}
            if view.compared:
                found["base_instruct"] = base_against_instruct(effects, self.checkpoints(view)["instruct"])
            for name, new in found.items():
                rows[name] += [_label(view) | row for row in new]
        tables = {name: pd.DataFrame(found) for name, found in rows.items() if found}
        tables["families"] = tables["layers"][tables["layers"]["view"].isin([e.view.id for e in self.primaries])]
        return tables

    def checkpoints(self, like: View) -> dict[str, Effects]:
        """Those of the same family and size that saw identical tokens, in training order."""
        wanted = (like.family, like.size, True)
        return {e.view.checkpoint: e for e in self.views if (e.view.family, e.view.size, e.view.compared) == wanted}

    def _of_primary(self, effects: Effects) -> dict[str, Any]:
        view, layer = effects.view, headline_layer(effects)
        checkpoints = self.checkpoints(view)
        tuned, base = checkpoints.get("instruct"), checkpoints.get("base")
        checks = {"behaviour": behaviour.behaviour(effects)}
        if isinstance(effects, Evidence):
            built = NO_BASE
            checks["specificity"] = claims.particularity(effects)
            if isinstance(tuned, Evidence) and isinstance(base, Evidence):
                built, checks["origin"] = construction.construction(tuned, base), construction.origin(tuned, base)
            verdicts = {
                "H1": _qualified(claims.specificity(effects), checks),
                "H2": claims.depth(effects),
                "H3": built,
                "dose": claims.dose(effects),
                "additivity": claims.non_additivity(effects),
            }
        else:
            verdicts = {
                "H1": published.specificity(effects),
                "H2": published.depth(effects),
                "H3": published.construction(tuned, base) if tuned and base else NO_BASE,
                "dose": published.dose(effects),
                "additivity": published.non_additivity(effects),
            }
        main = effects.prompts[effects.role == "main"]
        return {
            **_label(view),
            "requests": main["request"].nunique(),
            "framing_pairs": main["pair"].nunique(),
            "prompts": len(main[["user", "system"]].drop_duplicates()),
            "spread": effects.spread.value,
            "delta": effects.delta,
            "premise": {**effects.premise.columns("value"), "sentence": claims.premise_in_words(effects)},
            "headline": {"layer": layer, "alpha": view.alpha, **effects.real(layer).columns()},
            "verdicts": {name: verdict._asdict() for name, verdict in verdicts.items()},
            "checks": {name: verdict._asdict() for name, verdict in checks.items()},
            "score_predicts_label": None if effects.measured.replies.empty else behaviour.score_predicts_label(effects),
        }

    def _replication(self) -> Verdict:
        """H2 replicates if each family and size reverses the same way, at about the same relative depth."""
        if len(self.primaries) < 2:
            return Verdict(NOT_TESTED, "Replicating H2 needs a second family or data size.")
        signs, turns, lacking, settled = set(), [], [], False
        for effects in self.primaries:
            if pair := claims.reversal(effects) if isinstance(effects, Evidence) else published.reversal(effects):
                signs.add(effects.real(pair[0]).sign)
                turns.append(sum(pair) / 2 / effects.view.depth)
            else:
                lacking.append(f"{effects.view.family} at size {effects.view.size}")
                settled |= not isinstance(effects, Evidence) or claims.depth(effects).verdict == REFUTED
        if lacking:
            return Verdict(
                "does not replicate" if settled else INCONCLUSIVE, f"No reversal was found in {', '.join(lacking)}."
            )
        shown = f"Every family and size has a reversal, between {min(turns):.0%} and {max(turns):.0%} of depth"
        if len(signs) > 1 or max(turns) - min(turns) > _SAME_DEPTH:
            return Verdict("does not replicate", f"{shown}, but they differ in direction or depth.")
        return Verdict("replicates", f"{shown}, in the same direction.")


def _label(view: View) -> dict[str, Any]:
    values = view.id, view.family, view.checkpoint, view.model_name, view.format, view.size
    return dict(zip(VIEW_COLUMNS, values, strict=True))


def _qualified(h1: Verdict, checks: dict[str, Verdict]) -> Verdict:
    """H1's sentence is the one that gets quoted, so it carries its own caveats."""
    if h1.verdict != SUPPORTED:
        return h1
    reason = h1.reason
    if checks["specificity"].verdict == "not specific":
        reason += " Other kinds of pressure do the same, so it is not specific to this framing."
    if checks["behaviour"].verdict != "matches":
        reason += " This is a proxy effect: it was seen in the score, not in replies."
    return Verdict(SUPPORTED, reason)
