"""The run folder, with a few words standing in for each file."""

import errno
import fcntl
import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from sayso import SaysoError
from sayso.store.files import PARTIAL, write_atomically
from sayso.store.folder import FORMAT, INPUTS, RunFolder

FIRST = {"measurements/old/a": "a", "study.yaml": "first", "tables/effects.csv": "1", "report.html": "first page"}
SECOND = {"measurements/new/b": "b", "study.yaml": "second", "tables/effects.csv": "2", "report.html": "second page"}


def publish(path, files, inputs_hash="first", keep=()):
    folder = RunFolder(path)
    with folder.claimed() as staged:
        for name, text in files.items():
            write_atomically(staged / name, text.encode())
        folder.publish(staged, {"inputs_hash": inputs_hash, "seeds": (0, 1), "level": float("nan")}, keep)
    return folder


def contents(path):
    names = (file.relative_to(path) for file in path.rglob("*") if file.is_file() and file.name != "manifest.json")
    return {name.as_posix(): (path / name).read_text() for name in names if name.parts[0] != "cache"}


def under(prefix, files):
    return {f"{prefix}/{name}": text for name, text in files.items()}


def edit_manifest(path, **changes):
    (path / "manifest.json").write_text(json.dumps(json.loads((path / "manifest.json").read_text()) | changes))


def test_verify_names_changed_and_missing_files(tmp_path):
    folder = publish(tmp_path, FIRST)
    assert contents(tmp_path) == FIRST
    assert folder.mismatches() == []
    (tmp_path / "tables/effects.csv").write_text("2")
    (tmp_path / "measurements/old/a").unlink()
    (tmp_path / "tables/mine.csv").write_text("not the run's")
    assert folder.mismatches() == ["missing: measurements/old/a", "changed: tables/effects.csv"]
    assert folder.mismatches(within=INPUTS) == ["missing: measurements/old/a"]


@pytest.mark.parametrize("change", [{"files": {}}, {"seeds": [2]}, {"manifest_hash": None}])
def test_a_changed_manifest_fails_verify_and_stops_a_run(tmp_path, change):
    folder = publish(tmp_path, FIRST)
    edit_manifest(tmp_path, **change)
    assert folder.mismatches() == ["changed: manifest.json"]
    with pytest.raises(SaysoError, match="was changed"):
        publish(tmp_path, SECOND, "second")
    assert contents(tmp_path) == FIRST


def test_an_unfinished_run_or_a_later_format_says_so(tmp_path):
    with pytest.raises(SaysoError, match="not a finished run"):
        RunFolder(tmp_path).mismatches()
    publish(tmp_path, FIRST)
    edit_manifest(tmp_path, sayso_format=FORMAT + 1)
    with pytest.raises(SaysoError, match="Upgrade"):
        RunFolder(tmp_path).mismatches()


@pytest.mark.parametrize("name", ["report.html", "study.yaml", "manifest.json", "tables/mine.csv", "cache/staging/x"])
@pytest.mark.parametrize("text", ["mine", "[1]"])
def test_someone_elses_file_under_one_of_our_names_stops_the_run(tmp_path, name, text):
    write_atomically(tmp_path / name, text.encode())
    before = set(tmp_path.rglob("*"))
    with pytest.raises(SaysoError, match="not written by sayso"):
        publish(tmp_path, FIRST)
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / name).read_text() == text


def test_a_file_is_not_a_run_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SaysoError, match="is a file"):
        publish(tmp_path / "file", FIRST)


def test_a_changed_study_keeps_the_last_one_whole_and_the_users_files_in_place(tmp_path):
    mine = {"notes.partial": "before", "measurements/old/mine": "after"}
    (tmp_path / "notes.partial").write_text("before")
    publish(tmp_path, FIRST)
    (tmp_path / "measurements/old/mine").write_text("after")
    publish(tmp_path, SECOND, "second")
    assert contents(tmp_path) == SECOND | mine | under("earlier/first", FIRST)
    assert RunFolder(tmp_path / "earlier/first").mismatches() == RunFolder(tmp_path).mismatches() == []


def test_a_folder_that_a_changed_study_empties_is_removed(tmp_path):
    publish(tmp_path, FIRST)
    publish(tmp_path, SECOND, "second")
    assert [path.name for path in (tmp_path / "measurements").iterdir()] == ["new"]


def test_an_output_that_the_user_edited_or_wrote_is_set_aside(tmp_path):
    publish(tmp_path, FIRST)
    (tmp_path / "tables/effects.csv").write_text("edited")
    (tmp_path / "tables/new.csv").write_text("mine")
    folder = publish(tmp_path, {"tables/effects.csv": "1", "tables/new.csv": "3"}, keep=INPUTS)
    aside = {path.name: path.read_text() for path in tmp_path.glob("earlier/edited-*/tables/*")}
    assert aside == {"effects.csv": "edited", "new.csv": "mine"}
    assert folder.mismatches() == []
    assert set(folder.manifest()["files"]) == {*FIRST, "tables/new.csv"} - {"report.html"}


def test_a_second_run_is_turned_away_and_disturbs_nothing(tmp_path):
    with RunFolder(tmp_path).claimed() as staged:
        (staged / "report.html").write_text("in progress")
        with pytest.raises(SaysoError, match="Another sayso is at work"):
            publish(tmp_path, SECOND)
        assert (staged / "report.html").read_text() == "in progress"
    assert publish(tmp_path, FIRST).mismatches() == []


def test_half_written_files_are_neither_published_nor_kept(tmp_path):
    half = "0" * 32 + PARTIAL
    publish(tmp_path, FIRST | {f"measurements/{half}": "from a pre-empted job"})
    for folder in (tmp_path, tmp_path / "cache/shelf"):
        write_atomically(folder / half, b"from a killed run")
    publish(tmp_path, FIRST)
    assert list(tmp_path.rglob(f"*{PARTIAL}")) == []


@pytest.mark.parametrize("then", ["first", "second"])
@pytest.mark.parametrize("finished_before", [True, False])
def test_a_stop_at_any_step_of_publishing_loses_nothing(tmp_path, monkeypatch, finished_before, then):
    """Publishing is too brief for a kill at a random moment to find, so this copies the folder at each step."""
    run, numbers, files = tmp_path / "run", itertools.count(), {"first": FIRST, "second": SECOND}

    def copying(function):
        def step(*args, **kwargs):
            shutil.copytree(run, tmp_path / f"stopped-{next(numbers)}")
            return function(*args, **kwargs)

        return step

    if finished_before:
        publish(run, FIRST)
    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir"):
            patch.setattr(os, name, copying(getattr(os, name)))
        publish(run, SECOND, "second")
    assert next(numbers) > 2 * len(SECOND)
    for stopped in tmp_path.glob("stopped-*"):
        assert publish(stopped, files[then], then).mismatches() == []
        archived = {path.name for path in stopped.glob("earlier/*")}
        assert archived <= files.keys()
        assert "first" in archived or then == "first" or not finished_before
        expected = [files[then], *(under(f"earlier/{name}", files[name]) for name in archived)]
        assert contents(stopped) == {name: text for part in expected for name, text in part.items()}


@pytest.mark.filterwarnings("ignore:.*flock")
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_still_admits_one_run_at_a_time(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with RunFolder(tmp_path).claimed(), pytest.raises(SaysoError, match="Another sayso is at work"):
        publish(tmp_path, SECOND)
    assert publish(tmp_path, FIRST).mismatches() == []


def test_earlier_runs_store_each_file_once_and_no_edit_reaches_them(tmp_path):
    for count in range(1, 5):
        files = {f"saes/{seed}.safetensors": f"seed {seed}" for seed in range(count)} | {"inputs/requests": "mine"}
        publish(tmp_path, files, f"run-{count}")
    stored = list(tmp_path.glob("earlier/*/*/*"))
    assert (len(stored), len({path.stat().st_ino for path in stored})) == (9, 4)
    (tmp_path / "inputs/requests").write_text("edited")
    assert [RunFolder(path).mismatches() for path in tmp_path.glob("earlier/*")] == [[]] * 3


def test_an_earlier_file_that_was_damaged_is_not_taken_for_the_next_copy(tmp_path):
    publish(tmp_path, FIRST)
    publish(tmp_path, FIRST, "second")
    (tmp_path / "earlier/first/measurements/old/a").write_text("damaged")
    publish(tmp_path, SECOND, "third")
    assert RunFolder(tmp_path / "earlier/second").mismatches() == []


def test_with_the_cache_on_another_file_system_the_earlier_run_stays_whole(tmp_path, monkeypatch):
    def within_one(source, target, rename=os.rename):
        if ("cache" in Path(source).parts) != ("cache" in Path(target).parts):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        rename(source, target)

    monkeypatch.setattr(os, "rename", within_one)
    publish(tmp_path, {"measurements/a.parquet": "first"})
    publish(tmp_path, {"measurements/a.parquet": "second"}, "second")
    assert contents(tmp_path) == {"measurements/a.parquet": "second", "earlier/first/measurements/a.parquet": "first"}
