"""The two kinds of inference. A study chooses one, and nothing else asks which."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd

from sayso.stats import claims, construction, sign_test
from sayso.stats.circuit import CIRCUIT_TABLES
from sayso.stats.comparison import COMPARISON_TABLES, component_changes, unscaled_effects
from sayso.stats.effects import Effects
from sayso.stats.evidence import Evidence
from sayso.stats.jackknife import replicate_table
from sayso.stats.results import Results, Thresholds, View
from sayso.stats.sign_test import SignTests
from sayso.stats.tables import JACKKNIFE_TABLES
from sayso.stats.verdict import NO_BASE, REFUTED, Verdict

E = TypeVar("E", bound=Effects)
Tables = dict[str, list[dict[str, Any]]]


class Inference(ABC, Generic[E]):
    """`checkpoints` are the views of a family that saw identical tokens, by name. There are none without a base."""

    first_order: ClassVar[bool]
    """It needs gradients from the clean pass."""
    side_checks: ClassVar[bool]
    """It also measures what no verdict rests on: pressure pairs, and placebo families that are only reported."""
    stages: ClassVar[tuple[tuple[str, ...], ...]]
    """The functions of `sayso.experiments` that it needs. Those of one stage share their passes."""
    crossed: ClassVar[tuple[str, ...]] = ()
    """The experiments that need a second checkpoint."""

    @abstractmethod
    def analyse(self, results: Results) -> E: ...

    @abstractmethod
    def verdicts(self, effects: E, checkpoints: Mapping[str, E]) -> dict[str, Verdict]: ...

    @abstractmethod
    def tables(self, effects: E, checkpoints: Mapping[str, E]) -> Tables:
        """Those beyond the tables that every run has."""

    @abstractmethod
    def intervals(self, view: View) -> str:
        """What an effect's interval is, in a phrase."""

    @abstractmethod
    def limits(self, view: View, tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str]]:
        """What it cannot show: a heading and a sentence or two for each."""

    def checks(self, effects: E, checkpoints: Mapping[str, E]) -> dict[str, Verdict]:
        return {}

    def exact_units(self, wanted: int, size: int) -> int:
        """How many of a view's units get exact passes at first."""
        return size

    def least_draws(self, layers: int, thresholds: Thresholds) -> int:
        """The fewest placebo draws with which a claim can be supported."""
        return 1

    def least_sample(self, thresholds: Thresholds) -> int:
        """The fewest requests, and framing pairs, with which a claim can be supported."""
        return 1

    def replicates(self, prompts: pd.DataFrame) -> pd.DataFrame | None:
        """The parts of the sample without which directions are refitted."""
        return None

    def default_joint(self, eligible: list[int]) -> list[tuple[int, ...]] | None:
        """None leaves the choice until the effects are known."""
        return None

    def rules_out_reversal(self, effects: E) -> bool:
        return True


class JackknifeInference(Inference[Evidence]):
    first_order = side_checks = True
    stages = (
        (
            "direction:describe_saes",
            "direction:remove_direction_gated",
            "direction:vary_dose",
            "placebos:draw_placebos",
            "placebos:check_placebos",
            "direction:side_checks",
            "scan:scan_layers",
        ),
        (
            "premise:score_premise",
            "premise:record_openings",
            "joint:edit_together",
            "joint:edit_together_frozen",
            "placebos:replace_untrusted_draws",
        ),
        ("components:patch_components", "geometry:vary_rank", "writers:trace_direction"),
        ("replies:judge_replies",),
    )
    crossed = ("tuning:transplant_directions", "tuning:graft_blocks")

    def analyse(self, results: Results) -> Evidence:
        return Evidence(results)

    def exact_units(self, wanted: int, size: int) -> int:
        return min(wanted, size)

    def least_draws(self, layers: int, thresholds: Thresholds) -> int:
        return math.ceil(layers / thresholds.significance) - 1

    def least_sample(self, thresholds: Thresholds) -> int:
        return thresholds.blocks

    def replicates(self, prompts: pd.DataFrame) -> pd.DataFrame:
        return replicate_table(prompts)

    def verdicts(self, effects: Evidence, checkpoints: Mapping[str, Evidence]) -> dict[str, Verdict]:
        built, eligible = NO_BASE, effects.view.eligible
        if "base" in checkpoints:
            tuned, base = checkpoints["instruct"], checkpoints["base"]
            built = _resting_on(construction.built_by_tuning(tuned, base), tuned.view.deep, tuned, base)
        joined = sorted({layer for layers in effects.joints for layer in layers})
        return {
            "H1": _resting_on(claims.beats_placebos(effects), eligible, effects),
            "H2": _resting_on(claims.reverses_with_depth(effects), eligible, effects),
            "H3": built,
            "dose": _resting_on(claims.grows_with_dose(effects), [effects.headline], effects),
            "additivity": _resting_on(claims.is_non_additive(effects), joined, effects),
        }

    def checks(self, effects: Evidence, checkpoints: Mapping[str, Evidence]) -> dict[str, Verdict]:
        checks = {"specificity": claims.specificity(effects), "readout": claims.readout(effects)}
        if "base" in checkpoints:
            tuned = checkpoints["instruct"]
            checks["origin"] = construction.origin(tuned, checkpoints["base"])._replace(view=tuned.view.id)
        return checks

    def tables(self, effects: Evidence, checkpoints: Mapping[str, Evidence]) -> Tables:
        tables = defaultdict(
            list, {name: list(rows(effects)) for name, rows in (JACKKNIFE_TABLES | CIRCUIT_TABLES).items()}
        )
        if effects.view.compared:
            for name, rows in COMPARISON_TABLES.items():
                tables[name] += rows(effects, checkpoints)
            for row, change in zip(tables["components"], component_changes(effects, checkpoints), strict=False):
                row |= change
        return tables

    def rules_out_reversal(self, effects: Evidence) -> bool:
        return claims.reverses_with_depth(effects).verdict == REFUTED

    def intervals(self, view: View) -> str:
        return "95% jackknife intervals"

    def limits(self, view: View, tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str]]:
        failed, layers = tables["gates"].query("applies and not passed"), tables["layers"]
        if not failed.empty:
            where = ", ".join(dict.fromkeys(failed["family"] + " " + failed["checkpoint"]))
            yield "Gates failed", f"In {where}. The numbers behind a failed gate are shown, but support no claim."
        least = math.floor(100 * layers["first_order_r"].fillna(0).min()) / 100
        yield (
            "Most passes are first-order",
            "A gradient stands in for a forward pass in the scan, the placebo draws and the refits. Effects at planned "
            f"layers are corrected by exact passes, whose shifts it follows with r of at least {least:.2f}.",
        )
        if not (unresolved := layers[layers["placebo_test"] == "unresolved"]).empty:
            where = ", ".join(
                f"{r.family} {r.checkpoint} ({r.format}, layer {r.layer})" for r in unresolved.itertuples()
            )
            yield "Unresolved placebo tests", f"No draws that can be trusted were made at {where}."
        yield (
            "Some intervals are wider",
            "At the headline alpha, the planned layers' intervals hold together. Every other interval holds by itself.",
        )
        if not view.supply.clustered:
            yield (
                "The topics are fixed",
                "With fewer than 24 groups of requests, the intervals hold for new requests on the same topics.",
            )


class SignTestInference(Inference[SignTests]):
    first_order = side_checks = False
    stages = (
        (
            "direction:describe_saes",
            "direction:remove_direction",
            "direction:vary_dose",
            "placebos:remove_placebos",
            "joint:edit_together",
        ),
        ("premise:sample_premise",),
        ("replies:judge_replies",),
    )

    def analyse(self, results: Results) -> SignTests:
        return SignTests(results)

    def default_joint(self, eligible: list[int]) -> list[tuple[int, ...]]:
        return [(eligible[0], eligible[-1])]

    def verdicts(self, effects: SignTests, checkpoints: Mapping[str, SignTests]) -> dict[str, Verdict]:
        built = NO_BASE
        if "base" in checkpoints:
            tuned = checkpoints["instruct"]
            built = sign_test.built_by_tuning(tuned, checkpoints["base"])._replace(view=tuned.view.id)
        return {
            "H1": sign_test.beats_placebos(effects),
            "H2": sign_test.reverses_with_depth(effects),
            "H3": built,
            "dose": sign_test.grows_with_dose(effects),
            "additivity": sign_test.is_non_additive(effects),
        }

    def tables(self, effects: SignTests, checkpoints: Mapping[str, SignTests]) -> Tables:
        return {"base_instruct": list(unscaled_effects(effects, checkpoints))} if effects.view.compared else {}

    def intervals(self, view: View) -> str:
        return f"95% intervals over {'seeds' if len(view.seeds) > 1 else 'prompts'}"

    def limits(self, view: View, tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str]]:
        yield (
            "The published criteria are lenient",
            "There are no gates and no placebo distributions, and a sign test treats the fitted direction as given. "
            "A model that ignores the requests can meet them; `protocol=controlled` checks for that.",
        )
        if len(view.seeds) > 1:
            yield "Intervals are over seeds", "They show how the SAE's training varies, not how other prompts would."


def _resting_on(verdict: Verdict, layers: list[int], *views: Evidence) -> Verdict:
    gates = tuple(
        {"view": evidence.view.id, "gate": gate.gate, "layer": gate.layer}
        for evidence in views
        for gate in evidence.gates_at(*layers)
        if gate.applies
    )
    return verdict._replace(view=views[0].view.id, gates=gates)


INFERENCES: dict[str, Inference[Any]] = {"jackknife": JackknifeInference(), "sign_test": SignTestInference()}
