"""Runs every command and snippet of the manual, with tiny models in place of those that it names."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import study_keys
from tiny import save_tiny

from sayso import cli
from sayso.engine import checkpoints
from sayso.study import api, plan, replay

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK = {"sizes": [12], "sae.epochs": 1, "design.corpus": 32, "design.side_requests": 6, "behaviour.max_new_tokens": 2}
# These set up an environment, and CI itself runs them. `make run` is `sayso run` after that set-up.
SET_UP = ("make test", "make setup", "source .venv/bin/activate")


def blocks(page):
    return re.findall(r"^```(bash|python|yaml|csv)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    return {tuned: save_tiny(folder / str(tuned), layers=16, seed=tuned, chat=tuned) for tuned in (False, True)}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_every_block_runs(page, stand_ins, monkeypatch, tmp_path):
    locate, read_study = checkpoints.locate, api.read_study

    def tiny(source):
        return locate(source if Path(source).is_dir() else stand_ins["Instruct" in str(source)])

    def quick(source, model=None, base=None, requests=None, settings=None):
        return read_study(source, model, base, requests, QUICK | dict(settings or {}))

    for module in (checkpoints, plan, replay):
        monkeypatch.setattr(module, "locate", tiny)
    monkeypatch.setattr(api, "read_study", quick)
    monkeypatch.chdir(tmp_path)
    if any("runs/default" in code for _, code in blocks(page)):
        api.run()
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "bash":
            for line in code.replace("\\\n", "").replace("make run", "sayso run").splitlines():
                if not line.startswith(SET_UP):
                    monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
                    assert sys.argv[0] == "sayso"
                    with pytest.raises(SystemExit) as stopped:
                        cli.main()
                    assert stopped.value.code == 0, line
        else:  # a file, named by its first line
            name, _, content = code.partition("\n")
            assert name.startswith("# ")
            Path(name.removeprefix("# ")).write_text(content, encoding="utf-8")


def test_the_study_file_page_lists_every_key():
    assert study_keys.PAGE.read_text(encoding="utf-8") == study_keys.page()
    assert "|  |\n" not in study_keys.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
