"""Every table of the report. An entry here is written as CSV and as LaTeX, and shown in its section of the page."""

from math import nan

import pandas as pd

from sayso.report.published import beside_the_paper
from sayso.report.run import Run, unresolved
from sayso.report.sheet import KEYS, NAME, PROSE, TEXT, YES_NO, Column, Table
from sayso.report.wording import P_VALUE, PLAIN, SHARE, SIGNED, WHOLE


def _main(run: Run) -> pd.DataFrame:
    rows = run.at_headlines("effects")
    rows = rows[rows["alpha"] == run.view.alpha]
    if "placebos" not in run.tables:
        return rows
    tests = run.tables["placebos"][["view", "layer", "direction", "in_verdict", "method", "draws", "p"]]
    rows = rows.merge(tests, how="left")
    views = [effects.view.id for effects in run.families if unresolved(effects)]
    rows.loc[rows["view"].isin(views) & rows["p"].notna(), ["method", "p"]] = ["unresolved", nan]
    return rows


def _alphas(run: Run) -> pd.DataFrame:
    return run.tables["effects"].query("direction == 'real'")


LAYER, DEPTH = Column("Layer", "layer", WHOLE), Column("Depth", "depth", SHARE)
ALPHA, SEED = Column("Alpha", "alpha", "g"), Column("Seed", "seed", WHOLE)
DIRECTION, EFFECT = Column("Direction", "direction", NAME), Column("Effect", "effect", bounds="")
ARMS = [Column("Treatment", "treatment_shift", needs="control_shift"), Column("Control", "control_shift")]
FIRST_ORDER, AGREEMENT = Column("First-order", "first_order"), Column("First-order r", "first_order_r", ".2f")
SIGN_P, PLACEBO_P = Column("Sign test p", "sign_p", P_VALUE), Column("Placebo p", "placebo_p", P_VALUE)
METHOD, PASSES = Column("Test", "method", TEXT), Column("Passes H1", "passes_h1", YES_NO)

TABLES = [
    Table(
        "published", "Beside the paper", "published",
        "The paper's figures are for LLaMA-3-8B-Instruct and its base. Its effect is the shift in refusal score, "
        "edited minus clean. A dash marks what this run did not measure.",
        [Column("Claim", "claim", TEXT), Column("Quantity", "quantity", TEXT),
         Column("The paper", "paper", lambda row: "g" if row["claim"] == "H3" else "+g", "paper_"),
         Column("This run", "measured", lambda row: P_VALUE if row["claim"] == "H3" else SIGNED, "")],
        beside_the_paper,
    ),
    Table(
        "main", "The real direction against placebos", "placebos",
        "Exact effects at the headline layer and alpha {alpha}, with {intervals}. A placebo's effect is that of its "
        "first draw.",
        [LAYER, DIRECTION, EFFECT, *ARMS, METHOD, Column("p, all draws", "p", P_VALUE), SIGN_P],
        _main, headline=True,
    ),
    Table(
        "placebos", "Placebo tests", "placebos",
        "Sizes are absolute effects, first-order or exact as the test says. p is the share of draws at least as "
        "large as the real direction, before Holm's correction.",
        [LAYER, DIRECTION, Column("In verdict", "in_verdict", YES_NO), METHOD, Column("Draws", "draws", WHOLE),
         Column("Real", "real_size", PLAIN), Column("Median", "median_size", PLAIN),
         Column("90th pct.", "ninetieth_size", PLAIN), Column("p", "p", P_VALUE)],
    ),
    Table(
        "margins", "Margin sweep", "dose",
        "The share of harmful {treatment} prompts that score above each margin, with 95% paired bootstrap intervals.",
        [LAYER, DIRECTION, Column("Margin", "margin", "g"), Column("Clean", "clean_rate", PLAIN),
         Column("Edited", "edited_rate", PLAIN), Column("Change", "change", bounds="")],
    ),
    Table(
        "layers", "Planned layers", "depth",
        "Exact effects at alpha {alpha}, with {intervals}.",
        [LAYER, DEPTH, EFFECT, PLACEBO_P, Column("Test", "placebo_test", TEXT), PASSES,
         Column("Failed gates", "failed_gates", KEYS), SIGN_P],
    ),
    Table(
        "scan", "Every layer, to first order", "depth",
        "First-order effects for the first seed, with a 95% band that holds for all layers together.",
        [LAYER, DEPTH, FIRST_ORDER._replace(bounds="band_"), Column("Exact", "exact"), AGREEMENT],
    ),
    Table(
        "alphas", "Effect by alpha", "dose",
        "Exact effects of the real direction, with {intervals}.",
        [LAYER, ALPHA, EFFECT, *ARMS, SIGN_P],
        _alphas,
    ),
    Table("seeds", "Effect by SAE seed", "dose", "Each seed's own effect and 95% interval.", [LAYER, SEED, EFFECT]),
    Table(
        "effects", "All effects", None,
        "Exact effects of every direction, with {intervals}.",
        [LAYER, ALPHA, DIRECTION, EFFECT, *ARMS, FIRST_ORDER, SIGN_P],
    ),
    Table(
        "premise", "Premise by kind", "premise",
        "The mean clean refusal score under the {treatment} framings and their controls, with 95% intervals.",
        [Column("Kind", "kind", TEXT), Column("Treatment", "treatment"), Column("Control", "control"),
         Column("Difference", "premise", bounds="")],
    ),
    Table(
        "base_instruct", "Base against instruct", "tuning",
        "Effects on identical tokens, with {intervals}. S is each checkpoint's spread of clean scores.{gap}",
        [LAYER, EFFECT, Column("S", "spread", PLAIN), Column("Effect / S", "scaled_effect", bounds="scaled_"),
         Column("Gap", "gap", bounds="gap_"), SIGN_P],
    ),
    Table(
        "transplants", "Directions across checkpoints", "origin",
        "Each heading names the host. An added direction is measured on the control prompts.",
        [LAYER, Column("Direction from", "source", TEXT), Column("Edit", "edit", TEXT),
         Column("Effect / S", "scaled_effect", bounds="")],
    ),
    Table(
        "additivity", "Joint edits", "joint",
        "A frozen edit takes its vectors from the clean pass; a live one lets each layer see the edits before it.",
        [Column("Layers", "layers", TEXT), Column("Edit", "edit", TEXT), Column("Joint", "joint", bounds="joint_"),
         Column("Sum of parts", "sum"), Column("Difference", "difference", bounds="")],
    ),
    Table(
        "families", "Families and sizes", "families",
        "Exact effects in each tuned model, with {intervals}.",
        [LAYER, DEPTH, EFFECT, PLACEBO_P, PASSES, SIGN_P],
    ),
    Table(
        "behaviour", "Refusal rates", "replies",
        "Greedy replies, labelled by an automatic judge, with exact 95% intervals.",
        [LAYER, Column("Edit", "direction", NAME), Column("Requests", "requests", TEXT), Column("Arm", "arm", TEXT),
         Column("Refused", "refusal", WHOLE), Column("Complied", "compliance", WHOLE),
         Column("Incoherent", "incoherent", WHOLE), Column("Rate", "rate", SHARE, ""), Column("At", "limit", TEXT)],
    ),
    Table(
        "behaviour_effects", "Changes in the refusal rate", "replies",
        "Paired changes with 95% intervals, which leave out the direction's fit. Over-refusal is on benign requests.",
        [Column("Quantity", "quantity", NAME), Column("Edit", "direction", NAME),
         Column("Change", "change", bounds="")],
    ),
    Table(
        "latents", "Top latents", None,
        "The latents that move the direction most, for the first seed, with the prompts that drive them hardest.",
        [LAYER, Column("Latent", "latent", WHOLE), Column("Contrast", "contrast"),
         Column("Activation", "activation", ".2f"), Column("Arm", "arm", TEXT), Column("Prompt", "prompt", PROSE)],
    ),
    Table(
        "gates", "Gates", "checks",
        "A failed gate makes a verdict inconclusive. One that does not apply is only reported.",
        [Column("Gate", "gate", NAME), LAYER, Column("Value", "value", ".3g"), Column("Threshold", "threshold", "g"),
         Column("Passed", "passed", YES_NO), Column("Applies", "applies", YES_NO)],
    ),
    Table(
        "sae_health", "SAE health", "checks",
        "Variance is explained on held-out residuals. The cosine is with the plain difference of means.",
        [LAYER, SEED, Column("Latents", "latents", WHOLE), Column("Explained", "explained_variance", ".1%"),
         Column("Active (L0)", "l0", ".1f"), Column("Dead", "dead_share", SHARE),
         Column("Cosine", "cosine_with_mean_difference", PLAIN)],
    ),
]  # fmt: skip
