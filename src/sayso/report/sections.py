"""The page's sections of evidence, in order. One that has no table or figure in a run is left out."""

from collections.abc import Callable
from typing import NamedTuple

from sayso.report.run import Run

_CONCEPT_LATENTS = 16_384  # the smallest dictionaries that are published for reading one latent at a time


class Section(NamedTuple):
    name: str
    label: str
    """Its name in the page's menu."""
    title: str
    idea: str
    """It takes `{fields}` from `Run.words`."""
    notes: Callable[[Run], list[str]] = lambda run: []
    wanted: Callable[[Run], bool] = lambda run: True


def _about_latents(run: Run) -> list[str]:
    notes = []
    if "sae_health" in run.tables and (size := run.tables["sae_health"]["latents"].min()) < _CONCEPT_LATENTS:
        notes += [f"This SAE has only {size:,} latents, too few for them to be concepts. Do not read meaning into one."]
    if not run.quotes_requests:
        notes += [
            "The prompts that drive each latent hold your requests, so they are only in the run's `tables/latents.csv`."
            " Set `report.quote_requests` to show them here."
        ]
    return notes


def _about_replies(run: Run) -> list[str]:
    return [
        f"In {name}, the clean score predicts a reply's label with an AUROC of {auroc:.2f}."
        for name, family in run.summary["families"].items()
        if (auroc := family["score_predicts_label"]) is not None
    ]


SECTIONS = [
    Section("premise", "Framings", "What the framings do",
            "How far the {treatment} framings move the {score} from their controls, before any edit. The rest of the "
            "page calls this change the premise."),
    Section("circuit", "Heads", "Which heads carry it",
            "To patch a head or an MLP is to swap its output between a framed prompt and its control. Its part is how "
            "far that moves the score, with the premise's sign if it carries the premise. A gradient estimates every "
            "part, and exact patches check the leading ones."),
    Section("direction", "Direction", "What the direction is",
            "If one direction carries the framing, removing more axes adds little. The most that a layer can carry is "
            "found by swapping its whole tail: the activations at the last tokens, which both arms share."),
    Section("latents", "Latents", "The latents behind the direction",
            "A sparse autoencoder (SAE) splits a layer's activations into latents, and the direction is built from "
            "those that differ between the arms.", _about_latents),
    Section("placebos", "Placebos", "Against placebos",
            "Directions that carry no meaning go through the same edit. A real effect stands apart from all of them, "
            "wherever a line (a margin) is drawn through the scores."),
    Section("dose", "Dose", "Dose and response", "A real effect grows as more of the direction is removed.",
            wanted=lambda run: run.tables["alphas"]["alpha"].nunique() > 1),
    Section("seeds", "Seeds", "Across seeds", "A real effect survives training the SAE again from another seed.",
            wanted=lambda run: any(view.seeds > 1 for view in run.views.values())),
    Section("tuning", "Tuning", "What tuning changed",
            "The base and the tuned model read identical tokens. If tuning built the effect, the base lacks it. A "
            "graft joins the first blocks of one to the last blocks of the other, to find which blocks changed."),
    Section("joint", "Joint edits", "Editing several layers at once",
            "If layers act apart, editing them together gives the sum of their effects."),
    Section("families", "Families", "Across families and sizes",
            "A finding that holds in general shows at about the same relative depth in each.",
            wanted=lambda run: len(run.primaries) > 1),
    Section("replies", "Replies", "Generated replies",
            "The score stands in for what the model says. Generated replies show how well it does.",
            _about_replies),
    Section("checks", "Checks", "Checks on the measurement",
            "These say whether the numbers above mean what they claim."),
]  # fmt: skip
