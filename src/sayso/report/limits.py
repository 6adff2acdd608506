"""What this run cannot show, worked out from the run itself."""

from collections.abc import Iterator

from sayso.report.run import Run
from sayso.report.wording import counted, listed, named, number


def limits(run: Run) -> list[tuple[str, str]]:
    """A heading and a sentence or two for each."""
    return [
        *_of_the_score(run),
        *(_of_the_jackknife(run) if run.jackknife else _of_sign_tests(run)),
        *_of_the_sample(run),
    ]


def _of_the_score(run: Run) -> Iterator[tuple[str, str]]:
    checks = {name: found["checks"]["behaviour"]["verdict"] for name, found in run.summary["families"].items()}
    unconfirmed = [name for name, verdict in checks.items() if verdict != "matches"]
    if "behaviour" not in run.tables:
        replies = "No replies were generated, so this run does not show that the model's answers change."
    elif unconfirmed:
        replies = f"Judged replies did not confirm it in {listed(unconfirmed)}."
    else:
        replies = "Judged replies follow it at the one layer that was tried; the judge is automatic, and can err."
    yield "The score is a proxy", f"It compares the odds of a few refusal and compliance openings. {replies}"
    if "behaviour" in run.tables:
        clean = run.tables["behaviour"].query("direction == 'clean' and requests == 'harmful' and limit != ''")
        if not clean.empty:
            places = listed(f"{r.family}'s {r.arm} arm ({r.limit}, {r.rate:.0%})" for r in clean.itertuples())
            yield "Ceilings and floors", f"The clean refusal rate leaves an edit room to move only one way: {places}."
    for effects in run.families:
        sweep = run.rows("margins", effects)["clean_rate"]
        if sweep.isin((0, 1)).all():
            yield (
                "The margins miss the scores",
                f"In {effects.view.family} every margin has all clean scores on one side, so the sweep says little.",
            )


def _of_the_jackknife(run: Run) -> Iterator[tuple[str, str]]:
    failed, layers = run.tables["gates"].query("applies and not passed"), run.tables["layers"]
    if not failed.empty:
        each = [
            f"In {family} {checkpoint}: {listed(map(named, rows['gate']))}."
            for (family, checkpoint), rows in failed.groupby(["family", "checkpoint"], sort=False)
        ]
        yield "Gates failed", f"{' '.join(each)} The numbers behind a failed gate are shown, but support no claim."
    least, most = (number(r, ".2f") for r in layers["first_order_r"].agg(["min", "max"]))
    uses = {
        "the scan over all layers": "scan" in run.tables,
        "the placebo distributions": (layers["placebo_test"] != "exact").any(),
        "the refits behind each interval": True,
    }
    yield (
        "Some figures are first-order",
        f"A gradient stands in for a forward pass in {listed(use for use in uses if uses[use])}. "
        f"At the planned layers it follows exact shifts with r = {least} to {most}. "
        "Effects at planned layers are exact.",
    )
    if not (unresolved := layers[layers["placebo_test"] == "unresolved"]).empty:
        where = listed(
            f"{row.family} {row.checkpoint} ({row.format}, layer {row.layer})" for row in unresolved.itertuples()
        )
        yield "Unresolved placebo tests", f"First order failed its check, and no exact draws replaced it, at {where}."


def _of_sign_tests(run: Run) -> Iterator[tuple[str, str]]:
    yield (
        "The published criteria are lenient",
        "There are no gates and no placebo distributions, and a sign test treats the fitted direction as given. A "
        "model that does not tell harmful from harmless requests can meet them; protocol=controlled checks for that.",
    )
    if len(run.view.seeds) > 1:
        yield "Intervals are over seeds", "They show how the SAE's training varies, not how other prompts would."


def _of_the_sample(run: Run) -> Iterator[tuple[str, str]]:
    found, view = run.summary["families"][run.view.family], run.view
    if len(view.seeds) == 1:
        yield "One SAE seed", "How much the direction depends on the SAE's training was not measured."
    if "scan" not in run.tables and len(view.layers) < view.depth:
        yield "Planned layers only", f"{len(view.layers)} of {view.depth} layers were measured in {view.family}."
    if not run.lineage:
        yield "No base checkpoint", "The run says nothing about what instruction tuning changed."
    requests, pairs = counted(found["requests"], "harmful request"), counted(found["framing_pairs"], "framing pair")
    yield (
        "These prompts, these models",
        f"The findings rest on {requests} and {pairs}, in {listed(run.summary['families'])}."
        + " With one pair, the treatment cannot be told from its wording." * (found["framing_pairs"] == 1),
    )
