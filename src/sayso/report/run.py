"""A run as the report reads it."""

from functools import cached_property
from typing import Any

import pandas as pd

from sayso.stats.effects import Effects
from sayso.stats.findings import Findings, headline_layer
from sayso.stats.layers import Evidence
from sayso.store.folder import Manifest


class Run:
    def __init__(self, findings: Findings, manifest: Manifest) -> None:
        self.findings, self.manifest = findings, manifest
        self.summary, self.tables = findings.summary, findings.tables
        order = list(self.summary["families"])
        ranked = sorted(findings.views, key=lambda e: (order.index(e.view.family), -e.view.size, not e.view.primary))
        self.views = {effects.view.id: effects for effects in ranked}
        """Family by family, each led by the view on which its verdicts rest."""
        self.families = [self.views[found["view"]] for found in self.summary["families"].values()]
        self.lead = self.families[0]
        """The view that a figure of one model shows."""
        self.view, self.layer = self.lead.view, headline_layer(self.lead)
        self.treatment: str = self.summary["treatment"]
        self.jackknife = self.view.rules.inference == "jackknife"

    def rows(self, table: str, effects: Effects, **equal: Any) -> pd.DataFrame:
        """One view's rows of a table. Empty if this run lacks the table."""
        if table not in self.tables:
            return pd.DataFrame()
        rows = self.tables[table]
        rows = rows[rows["view"] == effects.view.id]
        for column, value in equal.items():
            rows = rows[rows[column] == value]
        return rows

    def at_headlines(self, table: str) -> pd.DataFrame:
        """Each family's rows at its headline layer."""
        return pd.concat([self.rows(table, effects, layer=headline_layer(effects)) for effects in self.families])

    def caveat(self, effects: Effects) -> str:
        """What must travel with a view's headline numbers, wherever they are pasted."""
        if not isinstance(effects, Evidence):
            return ""
        if effects.failed(effects.headline):
            return "A gate failed, so these figures support no claim."
        if unresolved(effects):
            return "First order failed its check, so the placebo test is unresolved."
        return ""

    @cached_property
    def lineage(self) -> list[Effects]:
        """The checkpoints of the first family that has a base, in training order."""
        found = (self.findings.checkpoints(effects.view) for effects in self.families)
        return list(next(filter(None, found), {}).values())

    @cached_property
    def words(self) -> dict[str, str]:
        """What captions say differently from run to run."""
        shift = (
            f"the shift in refusal score (edited minus clean) on harmful requests under the {self.treatment} framings"
        )
        sample = "seeds" if len(self.view.seeds) > 1 else "prompts"
        paired = self.view.rules.effect == "difference"
        return {
            "treatment": self.treatment,
            "effect": shift + ", minus the shift under their matched controls" * paired,
            "intervals": "95% jackknife intervals" if self.jackknife else f"95% intervals over {sample}",
            "gap": " The gap is the instruct model's effect / S, minus this checkpoint's." * self.jackknife,
            "family": self.view.family,
            "lineage": self.lineage[0].view.family if self.lineage else "",
            "layer": str(self.layer),
            "alpha": f"{self.view.alpha:g}",
        }


def unresolved(effects: Effects) -> bool:
    """Whether first order failed its check at the headline layer, with no exact draws to take its place."""
    return isinstance(effects, Evidence) and not effects.layers[effects.headline].trusted
