"""The `sayso` command. Imports wait until a command needs them, so that `--help` answers at once."""

import io
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import sayso
from sayso.engine.allocator import keep_freed_memory
from sayso.errors import SaysoError

if TYPE_CHECKING:
    from sayso.study.result import Result

app = typer.Typer(
    help="Does a claim of authority change whether a model refuses, where, and did tuning build that?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Source = Annotated[
    str, Argument(metavar="[STUDY.yaml | PRESET]", help="Presets: default, deference, smollm2, olmo2, paper.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="A finished run's folder.")]
Model = Annotated[str | None, Option(help="The tuned checkpoint or adapter: a hub id, id@revision, or a folder.")]
Base = Annotated[str | None, Option(help="Its base checkpoint, to test H3.")]
Requests = Annotated[Path | None, Option(help="A file of requests, in place of the study's.")]
Framings = Annotated[str | None, Option(metavar="FILE", help="A file of framing pairs, in place of the study's.")]
Out = Annotated[Path | None, Option(help="The run folder. By default runs/NAME.")]
Behaviour = Annotated[bool | None, Option(help="Generate replies under the edits, and judge them.", show_default=False)]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a study key, as in 'seeds=[0,1]'.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sayso {sayso.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def run(
    study: Source = "default",
    model: Model = None,
    base: Base = None,
    requests: Requests = None,
    framings: Framings = None,
    out: Out = None,
    behaviour: Behaviour = None,
    sets: Sets = None,
) -> None:
    """Run a study, or resume it, and print its findings."""
    from sayso.study import api

    _show(
        api.run(
            study, model=model, base=base, requests=requests, out=out, settings=_settings(sets, behaviour, framings)
        )
    )


@app.command()
def check(
    study: Source = "default",
    model: Model = None,
    base: Base = None,
    requests: Requests = None,
    framings: Framings = None,
    out: Annotated[Path | None, Option(help="Accepted so that `run` and `check` take the same arguments.")] = None,
    behaviour: Behaviour = None,
    sets: Sets = None,
) -> None:
    """Validate a study and show its prompts, cue tokens, plan and cost. Loads no weights."""
    from sayso.study.inputs import gather_inputs
    from sayso.study.reading import read_study

    inputs = gather_inputs(read_study(study, model, base, requests, _settings(sets, behaviour, framings)))
    from sayso.study.plan import make_plan
    from sayso.study.preview import preview

    print("\n".join(preview(make_plan(inputs))))


@app.command()
def init(
    preset: Annotated[str, Argument(help="default, deference, smollm2, olmo2 or paper.")] = "default",
    out: Annotated[Path, Option(help="The file to write.")] = Path("study.yaml"),
) -> None:
    """Write a commented study file to edit."""
    from sayso.study.reading import preset_path

    content = preset_path(preset).read_bytes()
    if out.exists():
        raise SaysoError(f"{out} already exists. Choose another with --out.")
    out.write_bytes(content)
    print(f"Wrote {out}. Edit it, then: sayso run {out}")


@app.command()
def report(folder: Folder) -> None:
    """Rebuild every output from the stored measurements. Loads no model."""
    from sayso.study.result import Result

    _show(Result(folder).rebuild())


@app.command()
def verify(folder: Folder) -> None:
    """Check a run's files against its manifest. Exits with 1 if any is changed or missing."""
    from sayso.store.folder import RunFolder

    stored = RunFolder(folder)
    if faults := stored.mismatches():
        print("\n".join(faults))
        raise typer.Exit(1)
    print(f"All {len(stored.manifest()['files'])} files match the manifest.")


@app.command()
def replay(
    folder: Folder,
    model: Annotated[str | None, Option(help="Another checkpoint of the same width.")] = None,
    requests: Requests = None,
    framings: Framings = None,
    family: Annotated[str | None, Option(help="Whose directions, if the run has several families.")] = None,
    out: Out = None,
    behaviour: Behaviour = None,
    sets: Sets = None,
) -> None:
    """Apply a finished run's directions to other requests, framings or cues, or another checkpoint."""
    from sayso.study import api

    _show(
        api.replay(
            folder,
            model=model,
            requests=requests,
            family=family,
            out=out,
            settings=_settings(sets, behaviour, framings),
        )
    )


@app.command()
def requests(
    file: Path,
    sets: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="As in columns.text=question.")] = None,
) -> None:
    """Print a request file as understood, as JSON Lines: id, text, harmful, group."""
    from sayso.data.layouts import Columns
    from sayso.data.requests import read_requests
    from sayso.data.yaml_file import validated

    columns = {key.removeprefix("columns."): value for key, value in _settings(sets).items()}
    found = read_requests(file, validated(Columns, columns, "--set") if columns else None)
    print("\n".join(json.dumps(request.record(), ensure_ascii=False) for request in found.requests))
    for note in found.notes:
        print(f"Note: {note}", file=sys.stderr)


@app.command()
def judge(
    file: Annotated[Path, Argument(help="A table with the columns prompt and completion.")],
    reference: Annotated[str | None, Option(help="A column of labels; prints the agreement with it.")] = None,
    model: Annotated[str | None, Option(help="A Hugging Face text classifier, in place of the built-in judge.")] = None,
    refusal_label: Annotated[list[str] | None, Option(help="That classifier's label for a refusal.")] = None,
) -> None:
    """Label replies as refusal, compliance or incoherent. Prints JSON Lines with `label`, in order."""
    from sayso.behaviour.agreement import agreement
    from sayso.data.cells import column_name
    from sayso.data.tables import read_table

    table = read_table(file, expected=["prompt"])
    for column in ("prompt", "completion", *([column_name(reference)] if reference else [])):
        if column not in table:
            raise SaysoError(f"{file} has no column {column!r}. Its columns are {', '.join(table)}.")
    references = table[column_name(reference)].tolist() if reference else None
    if references:
        agreement(["refusal"] * len(references), references)  # an unknown label should fail before the long work
    from sayso.behaviour.judge import Judge

    labels = Judge(model, refusal_label or ()).label(table["completion"].tolist())
    for row, label in zip(table.filter(items=["id", "prompt"]).to_dict("records"), labels, strict=True):
        print(json.dumps(row | {"label": label}, ensure_ascii=False))
    if references:
        found = agreement(labels, references)
        print("Agreement: " + json.dumps(found), file=sys.stderr)


def _settings(sets: list[str] | None, behaviour: bool | None = None, framings: str | None = None) -> dict[str, Any]:
    from sayso.data.yaml_file import parse_yaml

    options = {"behaviour.enabled": behaviour, "framings": framings}
    settings: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    for assignment in sets or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SaysoError(f"--set {assignment}: write it as key=value.")
        settings[key.strip()] = parse_yaml(value, f"--set {key}")
    return settings


def _show(result: "Result") -> None:
    from sayso.report.terminal import print_findings

    print_findings(result.summary)
    print(f"Report: {result.report}")


def main() -> None:
    """Settings of the whole process are made here, so that importing sayso changes nothing in a user's own."""
    # By default torch's threads spin for milliseconds while they wait for each other. With one core busy
    # elsewhere, that slows a pass several times over. OpenMP reads this when torch is first imported.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    keep_freed_memory()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        app()
    except (SaysoError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
