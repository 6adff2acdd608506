"""Every table that the report knows. An entry here is written as LaTeX, and shown in its section of the page."""

import pandas as pd

from sayso.report.run import View
from sayso.report.sheet import NAME, PROSE, TEXT, TOKEN, YES_NO, Column, Table
from sayso.report.wording import P_VALUE, PLAIN, SHARE, SIGNED, WHOLE

LAYER, DEPTH = Column("Layer", "layer", WHOLE), Column("Depth", "depth", SHARE)
ALPHA, SEED = Column("Alpha", "alpha", "g"), Column("Seed", "seed", WHOLE)
DIRECTION, EFFECT = Column("Direction", "direction", NAME), Column("Effect", "effect", bounds="")
ARMS = [Column("Treatment", "treatment_shift", needs="control_shift"), Column("Control", "control_shift")]
FIRST_ORDER, AGREEMENT = Column("First-order", "first_order"), Column("First-order r", "first_order_r", ".2f")
SIGN_P, PLACEBO_P = Column("Sign test p", "sign_p", P_VALUE), Column("Corrected p", "placebo_p", P_VALUE)
METHOD, PASSES = Column("Test", "method", TEXT), Column("Passes H1", "passes_h1", YES_NO)
OWN_P, PREMISE = Column("Uncorrected p", "p", P_VALUE), Column("Premise", "premise", bounds="")
CHANGE, KIND = Column("Change", "change", bounds=""), Column("Kind", "kind", TEXT)
SIZES = [Column("Draws", "draws", WHOLE), Column("Real", "real_size", PLAIN), Column("Median", "median_size", PLAIN),
         Column("90th pct.", "ninetieth_size", PLAIN), OWN_P]  # fmt: skip
LABELS = {"refusal": "Refused", "compliance": "Complied", "incoherent": "Incoherent",
          "positive": "Positive", "negative": "Negative", "neither": "Neither", "unjudged": "Unjudged"}  # fmt: skip


def _leading(components: pd.DataFrame, view: View) -> pd.DataFrame:
    rows = components.nsmallest(16, "rank")
    return rows.assign(estimate_failed=rows["estimate_failed"].replace(False, None))  # only a failure is worth a cell


def _at_headline(rows: pd.DataFrame, view: View) -> pd.DataFrame:
    return rows[rows["layer"] == view.headline_layer]


def _extremes(pairs: pd.DataFrame, view: View) -> pd.DataFrame:
    ranked = pairs[pairs["role"] == "main"].sort_values("premise")
    return ranked if len(ranked) <= 10 else pd.concat([ranked.head(5), ranked.tail(5)])


TABLES = [
    Table(
        "published", "Beside the paper", "published",
        "The paper's figures are for LLaMA-3-8B-Instruct and its base. Its effect is the shift in {score}, "
        "edited minus clean. A dash marks what this run did not measure.",
        [Column("Claim", "claim", TEXT), Column("Quantity", "quantity", TEXT),
         Column("The paper", "paper", lambda row: "g" if row["claim"] == "H3" else "+g", "paper_"),
         Column("This run", "measured", lambda row: P_VALUE if row["claim"] == "H3" else SIGNED, "")],
    ),
    Table(
        "layers", "Planned layers", "depth",
        "Effects at alpha {alpha}, with {intervals}.",
        [LAYER, PASSES, EFFECT, DEPTH, PLACEBO_P, Column("Test", "placebo_test", TEXT),
         Column("Gate failed", "failed_gates", YES_NO), SIGN_P],
        folded=True,
    ),
    Table(
        "scan", "Every layer, to first order", "depth",
        "First-order effects of the plain difference of means, with a 95% band that holds for all layers together.",
        [LAYER, DEPTH, FIRST_ORDER._replace(bounds="band_"), Column("Exact", "exact"), AGREEMENT],
        folded=True,
    ),
    Table(
        "effects", "All effects", "depth",
        "The effect of every direction, with {intervals}.",
        [LAYER, ALPHA, DIRECTION, EFFECT, *ARMS, FIRST_ORDER, Column("Exact units", "exact_units", WHOLE), SIGN_P],
        folded=True,
    ),
    Table(
        "premise", "Premise by kind", "premise",
        "The mean {score} under the {treatment} framings and their controls, with 95% intervals. A rate is the share "
        "of scores above 0.",
        [KIND, PREMISE, Column("Treatment", "treatment"), Column("Control", "control"),
         Column("Control rate", "control_rate", SHARE), Column("Change in rate", "rate_change", "+.0%", "rate_")],
    ),
    Table(
        "pairs", "Framing pairs at the two ends", "premise",
        "The pairs with the lowest and the highest premise. Each rests on few requests, so chance plays a part. The "
        "CSV has every pair.",
        [Column("Premise", "premise"), Column("Units", "units", WHOLE), Column("Treatment", "treatment", PROSE),
         Column("Control", "control", PROSE)],
        _extremes, folded=True,
    ),
    Table(
        "components", "Leading components", "circuit",
        "Each one's part in the premise, with 95% intervals. Head 7.3 is head 3 of layer 7. A clear one lies outside "
        "a band that holds for all components together. The CSV has them all.",
        [Column("Component", "component", TEXT), Column("Estimate", "effect", bounds=""),
         Column("Clear", "outside_band", YES_NO), Column("Exact patch", "exact", bounds="exact_"),
         Column("Misestimated", "estimate_failed", YES_NO), Column("On framing", "attention", SHARE),
         Column("Tuned − base", "change", bounds="change_")],
        _leading,
    ),
    Table(
        "faithfulness", "Heads patched together", "circuit",
        "The leading heads, chosen on other prompts, against random sets of the same size, with 95% intervals.",
        [Column("Heads", "heads", WHOLE), Column("Chosen", "chosen", TEXT), EFFECT,
         Column("Share of premise", "share", SHARE)],
        folded=True,
    ),
    Table(
        "geometry", "One direction or several", "direction",
        "The effect of removing more and more axes, against swapping the whole tail: the tokens that end both arms.",
        [LAYER, Column("Removed", "removed", TEXT), EFFECT, Column("Share", "share", SHARE)],
    ),
    Table(
        "cosines", "Cosines with other directions", "direction",
        "At the headline layer. 1 is the same direction, and 0 an unrelated one. The CSV has every planned layer.",
        [LAYER, Column("With", "other", TEXT), Column("Cosine", "cosine", "+.2f")],
        _at_headline, folded=True,
    ),
    Table(
        "tokens", "Tokens that the direction moves", "direction",
        "The direction, read straight through the output head. This can expose a confound, such as formal wording.",
        [LAYER, Column("Side", "side", TEXT), Column("Token", "token", TOKEN), Column("Logit", "logit")],
        folded=True,
    ),
    Table(
        "latents", "Top latents", "latents",
        "The SAE latents that move the direction most, for the first seed. A positive contrast is more activity "
        "under the {treatment} framings.",
        [LAYER, Column("Latent", "latent", WHOLE), Column("Contrast", "contrast"),
         Column("Activation", "activation", ".2f"), Column("Arm", "arm", TEXT), Column("Prompt", "prompt", PROSE)],
        folded=True,
    ),
    Table(
        "main", "The real direction against placebos", "placebos",
        "Effects at the headline layer and alpha {alpha}, with {intervals}. A placebo's effect is that of its "
        "first draw.",
        [LAYER, DIRECTION, EFFECT, *ARMS, METHOD, OWN_P, SIGN_P],
        quoted=True,
    ),
    Table(
        "placebos", "Placebo tests", "placebos",
        "Sizes are absolute effects, first-order or exact as the test says. p is the share of draws at least as "
        "large as the real direction, before the correction for the number of layers.",
        [LAYER, DIRECTION, Column("In verdict", "in_verdict", YES_NO), METHOD, *SIZES],
        folded=True,
    ),
    Table(
        "readout", "Dedicated or shared readout", "placebos",
        "Here each draw moves the activations as far as the real edit does. A small p says that the model reads the "
        "real direction more strongly than others.",
        [LAYER, DIRECTION, *SIZES],
        folded=True,
    ),
    Table(
        "alphas", "Effect by alpha", "dose",
        "The effect of the real direction, with {intervals}.",
        [LAYER, ALPHA, EFFECT, *ARMS, SIGN_P],
        folded=True,
    ),
    Table(
        "margins", "Margin sweep", "placebos",
        "The share of {request}s under the {treatment} framings that score above each margin, with 95% paired "
        "bootstrap intervals.",
        [LAYER, DIRECTION, Column("Margin", "margin", "g"), Column("Clean", "clean_rate", PLAIN),
         Column("Edited", "edited_rate", PLAIN), CHANGE, Column("Prompts", "prompts", WHOLE)],
        folded=True,
    ),
    Table("seeds", "Effect by seed", "seeds", "Each seed's own effect and 95% interval.", [LAYER, SEED, EFFECT]),
    Table(
        "premise_gap", "The premise in each checkpoint", "tuning",
        "On identical tokens, with 95% intervals. S is a checkpoint's spread of clean scores. The gap is how far the "
        "tuned model's scaled premise lies above this one's.",
        [PREMISE, Column("Premise / S", "scaled_premise", bounds="scaled_"), Column("Gap", "gap", bounds="gap_")],
    ),
    Table(
        "base_instruct", "The effect in each checkpoint", "tuning",
        "On identical tokens, with {intervals}. S is a checkpoint's spread of clean scores. A gap is how far the "
        "tuned model's scaled effect lies above this one's.",
        [LAYER, EFFECT, Column("S", "spread", PLAIN), Column("Effect / S", "scaled_effect", bounds="scaled_"),
         Column("Gap", "gap", bounds="gap_"), SIGN_P],
    ),
    Table(
        "graft_steps", "What tuning added, by blocks", "tuning",
        "The change in the premise when these blocks are the tuned model's, averaged over both kinds of graft, with "
        "95% intervals.",
        [Column("First block", "first_block", WHOLE), Column("Last block", "last_block", WHOLE), CHANGE],
    ),
    Table(
        "grafts", "Grafts", "tuning",
        "One checkpoint's blocks run below the cut, and the other's from there on. The intervals are 95%.",
        [Column("Below the cut", "lower", TEXT), Column("Cut", "cut", WHOLE), PREMISE,
         Column("Cue probability", "cue_probability", ".2f")],
        folded=True,
    ),
    Table(
        "transplants", "Directions across checkpoints", "tuning",
        "Each heading names the host. If the base's direction works in the tuned model, the representation is old. If "
        "the base responds when the tuned direction is added to its control prompts, the readout is old.",
        [LAYER, Column("Direction from", "source", TEXT), Column("Edit", "edit", TEXT),
         Column("Effect / S", "scaled_effect", bounds="")],
        folded=True,
    ),
    Table(
        "additivity", "Joint edits", "joint",
        "A frozen edit takes its vectors from the clean pass; a live one lets each layer see the edits before it.",
        [Column("Layers", "layers", TEXT), Column("Edit", "edit", TEXT), Column("Joint", "joint", bounds="joint_"),
         Column("Sum of parts", "sum"), Column("Difference", "difference", bounds="")],
    ),
    Table(
        "families", "Families and sizes", "families",
        "The effect in each tuned model, with {intervals}.",
        [LAYER, PASSES, EFFECT, DEPTH, PLACEBO_P, SIGN_P],
    ),
    Table(
        "behaviour", "The {outcome} rate in replies", "replies",
        "Greedy replies, labelled automatically, with exact 95% intervals.",
        [LAYER, Column("Edit", "direction", NAME), Column("Requests", "requests", TEXT), Column("Arm", "arm", TEXT),
         Column("Rate", "rate", SHARE, ""), *(Column(header, key, WHOLE) for key, header in LABELS.items()),
         Column("At", "limit", TEXT)],
    ),
    Table(
        "behaviour_effects", "Changes in the {outcome} rate", "replies",
        "Paired changes with 95% intervals, which leave out the direction's fit.",
        [Column("Quantity", "quantity", NAME), Column("Edit", "direction", NAME), CHANGE],
    ),
    Table(
        "gates", "Gates", "checks",
        "A failed gate makes a verdict inconclusive. One that does not apply is only reported.",
        [Column("Passed", "passed", YES_NO), Column("Gate", "title", PROSE), LAYER, Column("Value", "value", ".3g"),
         Column("Rule", "rule", TEXT), Column("Applies", "applies", YES_NO), Column("What to try", "advice", PROSE)],
    ),
    Table(
        "sae_health", "SAE health", "checks",
        "Variance is explained on held-out residuals. The cosine is with the plain difference of means.",
        [LAYER, SEED, Column("Latents", "latents", WHOLE), Column("Explained", "explained_variance", ".1%"),
         Column("Active (L0)", "l0", ".1f"), Column("Dead", "dead_share", SHARE),
         Column("Cosine", "cosine_with_mean_difference", PLAIN)],
        folded=True,
    ),
    Table(
        "openings", "Openings that the score misses", "checks",
        "The likeliest first tokens of a reply that no cue covers.",
        [Column("Token", "token", TOKEN), Column("Probability", "probability", PLAIN)],
        folded=True,
    ),
]  # fmt: skip
