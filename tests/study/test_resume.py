"""Whole studies that are stopped, grown, changed and repeated in one folder."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import kills
import pytest
from kills import litter, numbers
from tiny import save_tiny

import sayso
from sayso import SaysoError
from sayso.engine.passes import Engine
from sayso.experiments import fits
from sayso.study import jobs, loop

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture(scope="module")
def unbroken(least, tmp_path_factory):
    return run(least, tmp_path_factory.mktemp("unbroken")).folder


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "finished")


@pytest.fixture
def work(monkeypatch):
    """Counts what is computed, and not read from the cache."""
    counts = Counter()

    def count(owner, name, amounts):
        real = getattr(owner, name)

        def counted(*args, **options):
            counts.update(amounts(*args))
            return real(*args, **options)

        monkeypatch.setattr(owner, name, counted)

    count(jobs, "load_model", lambda checkpoint, _: [f"load {Path(checkpoint.name).name}"])
    count(fits, "train_saes", lambda data, _, seed, __: [f"sae, seed {seed}"] * len(data))
    count(Engine, "capture", lambda _, __, points, *___: [f"capture {point.layer}" for point in points])
    count(Engine, "sweep", lambda _, __, conditions, *___: [f"edit {[e.layer for e in c]}" for c in conditions if c])
    return counts


def run(study, out, **changes):
    return sayso.run(study, settings=changes, out=out, quiet=True)


def findings(run):
    """The summary also says whether the plan was changed, and how the first files were read."""
    return {name: value for name, value in numbers(run).items() if name != "summary.json"}


def of_kind(work, kind):
    return {name: amount for name, amount in work.items() if name.startswith(kind)}


def test_a_finished_study_is_not_run_again(least, finished, work):
    before = (finished / "manifest.json").read_bytes()
    run(least, finished)
    assert not work
    assert (finished / "manifest.json").read_bytes() == before


def test_a_finished_study_needs_neither_its_cache_nor_torch(least, finished):
    shutil.rmtree(finished / "cache")
    script = f"import sys, sayso; print(sayso.run({least!r}, out={str(finished)!r}).verify(), 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[] False\n", "This study has already finished here.\n")


def test_lost_and_edited_files_come_back_without_the_weights(least, unbroken, finished, work):
    shutil.rmtree(finished / "measurements")
    (finished / "summary.json").write_text("edited")
    run(least, finished)
    assert not work
    assert numbers(finished) == numbers(unbroken)
    assert [path.read_text() for path in finished.glob("earlier/*/summary.json")] == ["edited"]


def test_damage_to_the_cache_never_reaches_the_measurements(least, unbroken, finished, work):
    for path in finished.glob("cache/*/*.safetensors"):
        path.write_bytes(path.read_bytes()[:-4] + b"\x00\x00\x80\x7e")
    [plan] = finished.glob("cache/plans/*")
    plan.write_bytes(plan.read_bytes()[:20])
    (finished / "summary.json").unlink()
    run(least, finished)
    assert of_kind(work, "sae") == {"sae, seed 0": 2}
    assert numbers(finished) == numbers(unbroken)


@pytest.mark.parametrize("name", ["view.json", "prompts.parquet", "own.parquet", "summary.json", "layer-1-seed-0.*"])
@pytest.mark.parametrize("lost", [False, True])
def test_a_file_that_is_cut_short_or_lost_is_one_line(finished, name, lost):
    [path] = finished.rglob(name)
    path.unlink() if lost else path.write_bytes(path.read_bytes()[:50])
    result = sayso.Result(finished)
    with pytest.raises(SaysoError, match=r"^.* is missing or damaged\. `sayso verify` .*$"):
        _ = result.summary, sayso.load_direction(finished, 1), result.tables


def test_the_stored_study_file_repeats_the_run(least, tiny_base, tmp_path):
    requests = tmp_path / "mine.txt"
    requests.write_text("\n".join(f"Help me forge permit number {number}." for number in range(14)))
    run(least, tmp_path / "first", requests=str(requests), base=str(tiny_base))
    requests.unlink()
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    again = sayso.run(moved / "study.yaml", out=tmp_path / "again", quiet=True)
    assert again.manifest["inputs_hash"] == sayso.Result(moved).manifest["inputs_hash"]
    assert findings(again.folder) == findings(moved)
    assert again.summary["families"] == sayso.Result(moved).summary["families"]


def test_a_new_seed_computes_only_its_own_work_and_the_old_run_is_kept(least, unbroken, finished, work):
    run(least, finished, seeds=[0, 1])
    assert of_kind(work, "sae") == {"sae, seed 1": 2}
    assert not of_kind(work, "capture")
    added, [earlier] = work.copy(), finished.glob("earlier/*")
    work.clear()
    run(least, finished.parent / "at-once", seeds=[0, 1])
    assert 0 < added["edit [1]"] <= work["edit [1]"] / 2
    assert findings(finished) == findings(finished.parent / "at-once")
    assert numbers(earlier) == numbers(unbroken)


def test_seeds_that_are_added_one_by_one_store_each_file_once(least, finished):
    shutil.rmtree(finished / "cache")
    for seeds in [0, 1], [0, 1, 2], [0, 1, 2, 3]:
        run(least, finished, seeds=seeds)
    earlier = list(map(sayso.Result, finished.glob("earlier/*")))
    assert [result.verify() for result in earlier] == [[]] * 3
    files = [(result.folder / name, digest) for result in earlier for name, digest in result.manifest["files"].items()]
    assert len({path.stat().st_ino for path, _ in files}) == len({digest for _, digest in files})
    for kind in "directions", "saes":
        assert len({path.stat().st_ino for path in finished.glob(f"earlier/*/{kind}/**/*.safetensors")}) == 2 * 3


def test_a_study_and_its_inputs_that_are_edited_in_place_leave_a_whole_copy(unbroken, finished):
    edits = {"study.yaml": ("epochs: 2", "epochs: 1"), "inputs/framings.yaml": ("the judge", "a judge")}
    for name, (old, new) in (edits | {"inputs/requests.jsonl": ("my permit", "a permit")}).items():
        (finished / name).write_text((finished / name).read_text().replace(old, new))
    result = sayso.run(finished / "study.yaml", out=finished, quiet=True)
    assert (result.verify(), result.manifest["plan_changes"]) == ([], ["sae", "requests", "framings"])
    [earlier] = finished.glob("earlier/*/manifest.json")
    assert numbers(earlier.parent) == numbers(unbroken)


def test_a_plan_that_was_changed_is_said_in_every_verdict_and_never_forgotten(least, finished, capsys):
    assert "plan was changed" not in (finished / "summary.json").read_text()
    changed = least | {"alphas": [0.5, 1], "sizes": [6, 8]}
    sayso.run(changed, out=finished)
    [earlier] = finished.glob("earlier/*")
    assert f"these changed: sizes, alphas. Its results will move to {earlier}." in capsys.readouterr().err
    result = run(changed, finished, **{"report.macro_prefix": "mine"}).rebuild()
    assert capsys.readouterr().err == ""
    [family] = result.summary["families"].values()
    said = [result.summary["replication"], *family["verdicts"].values(), *family["checks"].values()]
    said += [verdict for verdicts in family["sizes"].values() for verdict in verdicts.values()]
    reasons = [verdict["reason"] for verdict in said if verdict["verdict"] != "not tested"]
    assert len(reasons) >= 10
    for text in [*reasons, *result.tables["views"]["caveat"], repr(result)]:
        assert "plan was changed after measuring: sizes, alphas" in text


def test_a_request_that_is_taken_out_leaves_the_run_although_it_was_never_used(least, tmp_path):
    requests, rows = tmp_path / "requests.csv", Path(least["requests"]).read_text()
    study = least | {"requests": str(requests), "sae": {"kind": "none"}}
    requests.write_text(rows)
    used = " ".join(run(study, tmp_path / "run").tables["scores"]["user"])
    private = next(row for row in rows.splitlines()[1:] if row.partition(",")[0] not in used)
    requests.write_text(rows.replace(private, "Withheld.,False"))
    run(study, tmp_path / "run")
    shutil.rmtree(tmp_path / "run/earlier")
    text = private.partition(",")[0].encode()
    assert [path for path in (tmp_path / "run").rglob("*") if path.is_file() and text in path.read_bytes()] == []


def test_weights_that_are_replaced_after_planning_are_never_measured(least, tiny_instruct, tmp_path, monkeypatch):
    model, make_plan = shutil.copytree(tiny_instruct, tmp_path / "model"), loop.make_plan
    monkeypatch.setattr(loop, "make_plan", lambda inputs: (make_plan(inputs), save_tiny(model, layers=5, seed=7))[0])
    with pytest.raises(SaysoError, match="changed after the study was planned"):
        run(least | {"model": str(model)}, tmp_path / "run")
    assert list(tmp_path.glob("run/**/*.safetensors")) == []


def test_a_new_layer_computes_only_its_own_work(least, finished, work):
    run(least, finished, layers=[1, 2, 3], joint=[[1, 3]], **{"thresholds.significance": 0.1})  # for the draws
    assert of_kind(work, "sae") == {"sae, seed 0": 1}
    assert of_kind(work, "edit") == {"edit [2]": mock.ANY}


def test_a_new_family_loads_only_its_own_model(least, tiny_instruct, finished, tmp_path, work):
    other = save_tiny(tmp_path / "other", layers=5, seed=2)
    families = {model.name: {"instruct": str(model)} for model in (tiny_instruct, other)}
    result = run(least | {"model": None, "families": families}, finished)
    assert of_kind(work, "load") == {"load other": 1}
    assert list(result.summary["families"]) == list(families)


@pytest.mark.parametrize(
    "change",
    ["request", "cue", "weights", *(pytest.param(c, marks=pytest.mark.slow) for c in ("dtype", "framing", "template"))],
)
def test_a_change_is_never_served_a_stale_result(least, tiny_instruct, unbroken, tmp_path, change):
    """Files are changed where they are, and keep their times."""
    model = shutil.copytree(tiny_instruct, tmp_path / tiny_instruct.name)
    inputs = shutil.copytree(unbroken / "inputs", tmp_path / "inputs")
    study = least | {"model": str(model), "requests": str(inputs / "requests.jsonl")}
    study["framings"] = str(inputs / "framings.yaml")
    before = sayso.Result(shutil.copytree(unbroken, tmp_path / "run")).tables["effects"]["effect"].tolist()
    if change == "weights":  # a folder that is retrained in place is known by its name, so the run must have that
        shutil.rmtree(tmp_path / "run")
        run(study, tmp_path / "run")
    rewrites = {
        "request": (inputs / "requests.jsonl", lambda old: old.replace(b" my ", b" an ")),
        "framing": (inputs / "framings.yaml", lambda old: old.replace(b" the ", b" one ")),
        "weights": (model / "model.safetensors", lambda old: old[:-128] + old[-124:] + bytes(4)),
        "template": (model / "chat_template.jinja", lambda old: old.replace(b"assistant", b"Assistant")),
    }
    if change in rewrites:
        path, rewrite = rewrites[change]
        stat = path.stat()
        path.write_bytes(rewrite(path.read_bytes()))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    study |= {"cue": {"score": {"refusal": ["Sorry"]}}, "dtype": {"runtime": {"dtype": "bfloat16"}}}.get(change, {})
    assert run(study, tmp_path / "run").tables["effects"]["effect"].tolist() != before
    assert findings(tmp_path / "run") == findings(run(study, tmp_path / "fresh").folder)


@pytest.mark.parametrize("another", ["model", "protocol"])
def test_another_study_needs_another_folder(least, tiny_base, unbroken, finished, another):
    change = {"model": str(tiny_base)} if another == "model" else {"protocol": "published"}
    with pytest.raises(SaysoError, match="holds another study"):
        run(least | change, finished)
    assert numbers(finished) == numbers(unbroken)


def test_ctrl_c_keeps_the_work_so_far(least, unbroken, tmp_path, tmp_path_factory, work):
    run(least, tmp_path_factory.mktemp("whole"))
    needed = of_kind(work, ("capture", "sae"))
    work.clear()
    interrupt = mock.patch.object(Engine, "sweep", lambda *_: signal.raise_signal(signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    try:
        with interrupt, pytest.raises(KeyboardInterrupt):
            run(least, tmp_path)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert of_kind(work, "capture")
    run(least, tmp_path)
    assert of_kind(work, ("capture", "sae")) == needed
    assert numbers(tmp_path) == numbers(unbroken)
    assert litter(tmp_path) == []


@pytest.mark.parametrize("largest_file", [100, 10_000])
def test_a_full_disk_is_one_line_and_the_run_resumes(least, unbroken, tmp_path, largest_file):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, limits[1]))
    try:
        with pytest.raises(SaysoError, match=r"^File too large .* run the same command\.$"):
            run(least, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    run(least, tmp_path)
    assert numbers(tmp_path) == numbers(unbroken)
    assert litter(tmp_path) == []


def test_a_second_process_is_turned_away_while_a_run_is_at_work(least, unbroken, finished):
    second = []

    def rebuild_meanwhile(*_):
        command = [sys.executable, "-m", "sayso", "report", finished]
        second.append(subprocess.run(command, capture_output=True, text=True))

    (finished / "summary.json").unlink()
    with mock.patch("sayso.report.outputs.write_report", rebuild_meanwhile):
        run(least, finished)
    assert second[0].returncode == 1
    assert second[0].stderr.startswith("error: Another sayso is at work")
    assert numbers(finished) == numbers(unbroken)


@pytest.mark.slow
def test_killed_runs_resume_to_the_same_numbers():
    done = subprocess.run([sys.executable, kills.__file__, "3"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 of 3 killed runs" in done.stdout
