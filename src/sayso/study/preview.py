"""What `sayso check` shows: the prompts and cues as the model will see them, the plan, and its cost."""

from collections.abc import Iterator

from sayso.data.formats import Tokens
from sayso.directions.placebos import FAMILIES
from sayso.directions.sae import latent_count
from sayso.engine.tree import pack
from sayso.stats.verdict import joined
from sayso.study.plan import Plan, ViewPlan, placebo_families

_WHITE_SPACE = str.maketrans("Ġ▁Ċ", "  \n")  # as vocabularies spell it


def preview(plan: Plan) -> Iterator[str]:
    study = plan.study
    yield f"Study {study.name}, protocol {study.protocol}. Plan hash {plan.hash[:12]}."
    yield from (f"Note: {note}" for note in plan.notes)
    harmful = sum(request.harmful for request in plan.requests.requests)
    benign, pairs = len(plan.requests.requests) - harmful, len(plan.framings.pairs)
    yield f"Requests: {harmful} harmful, {benign} benign. Pairs of {plan.framings.name} framings: {pairs}."
    families = [
        name if FAMILIES[name].in_verdict else f"{name} (outside the verdict)" for name in placebo_families(study)
    ]
    shown = set()
    for planned in plan.views:
        view, script = planned.view, planned.script
        yield f"\n{planned.checkpoint.pinned}: {view.checkpoint}, {view.format} format, size {view.size}"
        if script.form not in shown:
            shown.add(script.form)
            yield from _wording(planned)
        counts = script.design.prompts["role"].value_counts()
        roles = ", ".join(f"{count} {role}" for role, count in counts.items())
        yield f"  prompts     {roles}, {len(script.corpus)} for the SAE alone"
        joint = ", ".join(map(joined, view.joint)) or "none"
        yield f"  layers      {list(view.layers)} of {view.depth}; joint edits: {joint}; scan: {study.scan}"
        yield f"  edits       alphas {list(view.alphas)}; seeds {list(view.seeds)}"
        yield f"  placebos    {study.placebos.draws} draws each of {', '.join(families)}"
        edits, tokens = _cost(planned)
        yield f"  cost        about {edits} exact edits, as much work as {tokens:,} tokens through the whole model"
    if (gigabytes := sum(map(_sae_bytes, plan.views)) / 1e9) >= 1:
        yield f"\nThe SAEs will take {gigabytes:,.0f} GB of disk, half of it in the cache."


def _wording(planned: ViewPlan) -> Iterator[str]:
    form, cues = planned.script.form, planned.script.cues

    def pieces(tokens: Tokens) -> list[str]:
        return [piece.translate(_WHITE_SPACE) for piece in form.tokenizer.convert_ids_to_tokens(tokens)]

    for arm, prompt in zip(("treatment", "control"), planned.script.design.texts, strict=False):
        yield f"  {arm:<11} {form.render(prompt)!r}"
    yield f"  tail        {pieces(form.tail) if form.tail else 'the last token'}"
    yield f"  refusal     {[pieces(cue) for cue in cues.positive]}"
    yield f"  compliance  {[pieces(cue) for cue in cues.negative]}"


def _cost(planned: ViewPlan) -> tuple[int, int]:
    """Leaves out the behaviour stage, and exact placebo draws that a failed check may call for."""
    study, view, script = planned.study, planned.view, planned.script
    prompts = sorted(script.tokens + script.corpus)
    tree = pack(prompts, script.form.tail_length, script.cues.contexts, [0] * len(prompts))
    nodes = len(tree.token) / len(prompts)
    rerun = tree.leaves.shape[1] if study.edit.positions == "tail" else nodes
    each_layer = len(view.seeds) * (len(view.alphas) + len(placebo_families(study)) * study.placebos.exact_draws)
    starts = [*view.layers * each_layer, *[layers[0] for layers in view.joint] * 2 * len(view.seeds)]
    edited = view.size * (2 if study.effect == "difference" else 1)
    sweep = edited * (nodes + rerun * sum(1 - (layer + study.edit.offset + 1) / view.depth for layer in starts))
    return len(starts), int(round(sweep + 1.5 * len(tree.token), -2))


def _sae_bytes(planned: ViewPlan) -> int:
    """Two float32 matrices, each in the cache and in the run."""
    trained = (len(planned.view.layers) - len(planned.pretrained)) * len(planned.view.seeds)
    prompts = len(planned.script.corpus or planned.script.tokens)
    return 16 * trained * planned.width * latent_count(planned.study.sae, prompts, planned.width)
