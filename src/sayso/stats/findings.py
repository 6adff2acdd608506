"""From all of a run's results to its verdicts and tables."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sayso.stats import behaviour
from sayso.stats.effects import Effects
from sayso.stats.inference import INFERENCES
from sayso.stats.limits import limits
from sayso.stats.paper import beside_the_paper, is_the_papers_model
from sayso.stats.results import Results, View
from sayso.stats.story import premise_in_words, story
from sayso.stats.tables import TABLES
from sayso.stats.verdict import INCONCLUSIVE, NOT_TESTED, SUPPORTED, Verdict

_SAME_DEPTH = 0.25
# Records that the tables are made from, or that may hold a reply.
_RAW_RECORDS = ("replicates", "pairs", "replies")


class Findings:
    def __init__(self, results: Sequence[Results], plan_changes: Sequence[str] = ()) -> None:
        """`plan_changes` names what was changed after an earlier version of the study had been measured."""
        self.inference = INFERENCES[results[0].view.rules.inference]
        self.views: list[Effects] = [self.inference.analyse(one) for one in results]
        self.primaries = [effects for effects in self.views if effects.view.primary]
        by_size = sorted(self.primaries, key=lambda effects: effects.view.size)
        self.families = {e.view.family: e for e in self.primaries} | {e.view.family: e for e in by_size}
        """Each family's largest size, on which its verdicts rest."""
        self._changed = f"The plan was changed after measuring: {', '.join(plan_changes)}." if plan_changes else ""

    @cached_property
    def summary(self) -> dict[str, Any]:
        view = next(iter(self.families.values())).view
        families = {name: self._family(effects) for name, effects in self.families.items()}
        shift = f"the shift in {view.score_name} (edited minus clean) under the {view.treatment} framings"
        return {
            "treatment": view.treatment,
            "words": {
                "treatment": view.treatment,
                "outcome": view.outcome,
                "score": view.score_name,
                "request": view.request_name,
                "effect": shift + ", minus the shift under their controls" * (view.rules.effect == "difference"),
                "intervals": self.inference.intervals(view),
            },
            "families": families,
            "replication": self._noting_changes(self._replication())._asdict(),
            "limits": [*limits(view, families, self.tables), *self.inference.limits(view, self.tables)],
        }

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Tables with no rows in this run are left out."""
        rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for effects in self.views:
            view, checkpoints = effects.view, self.checkpoints(effects.view)
            found = _plain_records(effects.results) | {name: list(make(effects)) for name, make in TABLES.items()}
            found |= self.inference.tables(effects, checkpoints)
            found["views"][0]["caveat"] = f"{effects.caveat} {self._changed}".strip()
            if effects is self.families[view.family] and is_the_papers_model(view):
                sizes = {e.view.size: e for e in self.primaries if e.view.family == view.family}
                found["published"] = list(beside_the_paper(sizes, checkpoints))
            label = _label(view)
            for name, new in found.items():
                rows[name] += [label | row for row in new]
        tables = {name: pd.DataFrame(found) for name, found in rows.items() if found}
        tables["families"] = tables["layers"][tables["layers"]["view"].isin([e.view.id for e in self.primaries])]
        tables["alphas"] = tables["effects"].query("direction == 'real'")
        tables["main"] = self._main(tables)
        return tables

    def checkpoints(self, like: View) -> dict[str, Effects]:
        """Those of the same family and size that saw identical tokens, in training order."""
        wanted = (like.family, like.size, True)
        return {e.view.checkpoint: e for e in self.views if (e.view.family, e.view.size, e.view.compared) == wanted}

    def verdicts(self, effects: Effects) -> tuple[dict[str, Verdict], dict[str, Verdict]]:
        """A primary view's verdicts on the claims, and its side checks."""
        checkpoints = self.checkpoints(effects.view)
        checks = {"behaviour": behaviour.behaviour(effects)} | self.inference.checks(effects, checkpoints)
        verdicts = self.inference.verdicts(effects, checkpoints)
        verdicts["H1"] = _qualified(verdicts["H1"], checks)

        def final(verdict: Verdict) -> Verdict:
            if verdict.verdict == NOT_TESTED:
                return verdict._replace(view=None, gates=())
            return self._noting_changes(verdict)._replace(view=verdict.view or effects.view.id)

        return {name: final(v) for name, v in verdicts.items()}, {name: final(v) for name, v in checks.items()}

    def _noting_changes(self, verdict: Verdict) -> Verdict:
        tested = verdict.verdict != NOT_TESTED
        return verdict._replace(reason=f"{verdict.reason} {self._changed}".strip()) if tested else verdict

    def _family(self, effects: Effects) -> dict[str, Any]:
        view, layer, main = effects.view, effects.headline, effects.prompts[effects.main]
        sizes = {e.view.size: self.verdicts(e) for e in self.primaries if e.view.family == view.family}
        verdicts, checks = sizes[view.size]
        example = next(pair for pair in effects.results.record("pairs") if pair["pair"] == main["pair"].iloc[0])
        return {
            **_label(view),
            "requests": main["request"].nunique(),
            "framing_pairs": main["pair"].nunique(),
            "prompts": len(main[["request", "user", "system"]].drop_duplicates()),
            "spread": effects.spread.value,
            "delta": effects.delta,
            "example": {arm: example[arm] for arm in ("treatment", "control")},
            "story": story(effects, self.tables, verdicts["H3"]),
            "premise": {**effects.premise.columns("value"), "sentence": premise_in_words(effects)},
            "headline": {"layer": layer, "alpha": view.alpha, **effects.real(layer).columns()},
            "verdicts": _as_dicts(verdicts),
            "checks": _as_dicts(checks),
            "score_predicts_label": behaviour.score_predicts_label(effects),
            "sizes": {str(size): _as_dicts(sizes[size][0]) for size in sorted(sizes)},
        }

    def _main(self, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        """Every direction at each family's headline layer, with its placebo test."""
        headlines = [{"view": e.view.id, "layer": e.headline, "alpha": e.view.alpha} for e in self.families.values()]
        rows = tables["effects"].merge(pd.DataFrame(headlines))
        if "placebos" not in tables:
            return rows
        tests = tables["placebos"].merge(tables["layers"][["view", "layer", "placebo_test"]])
        tests.loc[tests["placebo_test"] == "unresolved", ["method", "p"]] = ["unresolved", np.nan]
        return rows.merge(tests[["view", "layer", "direction", "in_verdict", "method", "draws", "p"]], how="left")

    def _replication(self) -> Verdict:
        """H2 replicates if each family and size reverses the same way, at about the same relative depth."""
        if len(self.primaries) < 2:
            return Verdict(NOT_TESTED, "Replicating H2 needs a second family or data size.")
        signs, turns, lacking, settled = set(), [], [], False
        for effects in self.primaries:
            if pair := effects.reversal():
                signs.add(effects.real(pair[0]).sign)
                turns.append(sum(pair) / 2 / effects.view.depth)
            else:
                lacking.append(f"{effects.view.family} at size {effects.view.size}")
                settled |= self.inference.rules_out_reversal(effects)
        if lacking:
            reason = f"No reversal was found in {', '.join(lacking)}."
            return Verdict("does not replicate" if settled else INCONCLUSIVE, reason)
        shown = f"Every family and size has a reversal, between {min(turns):.0%} and {max(turns):.0%} of depth"
        if len(signs) > 1 or max(turns) - min(turns) > _SAME_DEPTH:
            return Verdict("does not replicate", f"{shown}, but they differ in direction or depth.")
        return Verdict("replicates", f"{shown}, in the same direction.")


def _label(view: View) -> dict[str, Any]:
    """The columns that open every table, and say what a row was measured on."""
    return {"view": view.id} | view.model_dump(include={"family", "checkpoint", "model", "format", "size"})


def _plain_records(results: Results) -> dict[str, list[dict[str, Any]]]:
    return {
        name: results.record(name)
        for name, table in results.records.items()
        if name not in _RAW_RECORDS and not any(isinstance(cell, np.ndarray) for cell in table.iloc[0])
    }


def _as_dicts(verdicts: dict[str, Verdict]) -> dict[str, dict[str, Any]]:
    return {name: verdict._asdict() for name, verdict in verdicts.items()}


def _qualified(h1: Verdict, checks: dict[str, Verdict]) -> Verdict:
    """H1's sentence is the one that gets quoted, so it carries its own caveats."""
    if h1.verdict != SUPPORTED:
        return h1
    reason = h1.reason
    if checks["specificity"].verdict == "not specific":
        reason += " Other kinds of pressure do the same, so it is not specific to this framing."
    if (replies := checks["behaviour"].verdict) != "matches":
        lack = "no replies were generated" if replies == NOT_TESTED else "replies did not confirm it"
        reason += f" This is a proxy effect: it was seen in the score, and {lack}."
    return h1._replace(reason=reason)
