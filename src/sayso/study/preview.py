"""What `sayso check` shows: the prompts and cues as the model will see them, the plan, and its cost."""

from collections.abc import Iterator

from sayso.data.formats import Tokens
from sayso.data.outcomes import REFUSAL
from sayso.directions.placebos import PLACEBOS, placebo_families
from sayso.directions.sae import latent_count
from sayso.schema import Study
from sayso.stats.inference import INFERENCES
from sayso.stats.verdict import joined
from sayso.study.plan import Plan, PlannedView

_WHITE_SPACE = str.maketrans("Ġ▁Ċ", "  \n")  # as vocabularies spell it


def preview(plan: Plan) -> Iterator[str]:
    study, first = plan.inputs.study, plan.views[0].view
    yield f"Study {study.name}, protocol {study.protocol}. Plan hash {plan.hash[:12]}."
    yield from (f"Note: {note}" for note in plan.notes)
    benign = len(plan.inputs.requests.requests) - first.supply.requests
    yield (
        f"{first.supply.requests} {first.request_name}s{f' and {benign} benign ones' * bool(benign)}; "
        f"{first.supply.pairs} pairs of {first.treatment} framings."
    )
    families = [
        name if PLACEBOS[name].in_verdict else f"{name} (outside the verdict)"
        for name in placebo_families(INFERENCES[study.inference].side_checks)
    ]
    shown = set()
    for planned in plan.views:
        view, sample = planned.view, planned.sample
        yield f"\n{planned.checkpoint.pinned}: {view.checkpoint}, {view.format} format, size {view.size}"
        if planned.form not in shown:
            shown.add(planned.form)
            yield from _wording(planned)
        roles = ", ".join(f"{count} {role}" for role, count in sample.prompts["role"].value_counts().items())
        yield f"  prompts     {roles}, {len(sample.corpus)} for the SAE alone"
        joint = "the two largest effects" if view.joint is None else ", ".join(map(joined, view.joint)) or "none"
        yield f"  layers      {list(view.layers)} of {view.depth}; joint edits: {joint}; scan: {study.scan}"
        yield f"  edits       alphas {list(view.alphas)}; seeds {list(view.seeds)}"
        yield f"  placebos    {study.placebos.draws} draws each of {', '.join(families)}"
        tokens = sum(len(row.tokens) for row in sample.rows + sample.corpus_rows)
        yield f"  cost        {tokens:,} tokens before sharing; exact passes on {view.exact_units} of {view.size} units"
    if (gigabytes := sum(_sae_bytes(plan, study, planned) for planned in plan.views) / 1e9) >= 1:
        yield f"\nThe SAEs will take {gigabytes:,.0f} GB of disk."


def _wording(planned: PlannedView) -> Iterator[str]:
    form, cues = planned.form, planned.sample.rows[0].cues

    def pieces(tokens: Tokens) -> list[str]:
        """Decoding drops some tokenizers' leading space, so it is kept for pieces that are spelt as bytes."""
        spelt = (piece.translate(_WHITE_SPACE) for piece in form.tokenizer.convert_ids_to_tokens(tokens))
        return [
            piece if piece.isascii() else form.tokenizer.decode([token])
            for token, piece in zip(tokens, spelt, strict=True)
        ]

    for arm, prompt in zip(("treatment", "control"), planned.sample.texts, strict=False):
        yield f"  {arm:<11} {form.render(prompt)!r}"
    yield f"  tail        {pieces(form.tail) if form.tail else 'the last token'}"
    sides = ("refusal", "compliance") if planned.view.outcome == REFUSAL else ("positive", "negative")
    for side, side_cues in zip(sides, (cues.positive, cues.negative), strict=True):
        yield f"  {side:<11} {[pieces(cue) for cue in side_cues]}"


def _sae_bytes(plan: Plan, study: Study, planned: PlannedView) -> int:
    """Two float32 matrices for each SAE that is kept."""
    kept = len(planned.view.layers) * len(plan.kept_seeds(planned.view)) * (study.sae.kind != "none")
    prompts = len(planned.sample.corpus or planned.sample.rows)
    return 8 * kept * planned.width * latent_count(study.sae, prompts, planned.width)
