"""Runs every command and snippet of the manual, with tiny models in place of those that it names."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import submitit
import torch
from manual import PAGES, ROOT, blocks, page_name
from one_node_slurm import one_node_slurm
from tiny import save_tiny
from transformers import AutoModelForCausalLM

from sayso import cli
from sayso.data.framings import read_framings
from sayso.data.requests import BUNDLED_REQUESTS
from sayso.engine import checkpoints
from sayso.study import api, inputs, result
from sayso.study.reading import read_study

QUICK = {"sizes": [12], "sae.epochs": 1, "design.corpus": 32, "design.side_requests": 6, "behaviour.max_new_tokens": 2}
# These set up an environment or run tests, as .ci/run does. `make run` is `sayso run` after the set-up.
SET_UP = ("make test", "make setup", "source .venv/bin/activate", "apt-get install")
# Smaller work, and stand-ins for outside data.
REPLACED = {
    "make run": "sayso run",
    "--repeats 200": "--repeats 1 --workers 1",
    "--shuffles 200": "--shuffles 2",
    "kills.py 3": "kills.py 1",
    "benchmarks/speed ": "benchmarks/speed --rounds 1 all-tokens one-prompt answers estimates usual ",
    "tune_and_study.py": "tune_and_study.py --steps 3 --base {base}",
    "one_node_slurm.py sayso run": "one_node_slurm.py sayso run --model {instruct} --set sizes=12 --set sae.epochs=1",
    "XSTEST_FOLDER": "tests/behaviour/model_written_replies.csv",
    "xstest_prompts.csv": shlex.quote(str(BUNDLED_REQUESTS["refusal"])),
}
# Scripts that name a model run in this process, where the stand-ins are.
IN_PROCESS = ("examples/", "benchmarks/speed")
MARKS = {"docs/clusters.md": "slurm", "docs/pretrained-saes.md": "extras", "examples/capability/README.md": "extras"}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, shape = tmp_path_factory.mktemp("stand-ins"), {"layers": 24, "max_position_embeddings": 2048}
    return {
        "base": save_tiny(folder / "base", seed=0, chat=False, initializer_range=0.05, **shape),
        "instruct": save_tiny(folder / "instruct", seed=1, initializer_range=0.05, **shape),
    }


@pytest.fixture
def clone(stand_ins, monkeypatch, tmp_path):
    """A working folder like a clone's, in which every model is tiny and every study quick."""
    locate = checkpoints.locate

    def tiny(source, tokenizer=None):
        if not isinstance(source, str | Path):
            return locate(source, tokenizer)
        role = "instruct" if re.search("-Instruct|-it$", str(source)) else "base"
        return locate(source if Path(source).is_dir() else stand_ins[role], tokenizer)

    def quick(source, model=None, base=None, requests=None, settings=None):
        study = read_study(source, model, base, requests, dict(settings or {}) | QUICK)
        if not study.slurm:
            return study
        # The one-node cluster has no GPU and no modules, so the parameters are only checked.
        submitit.SlurmExecutor(tmp_path / "logs").update_parameters(**study.slurm)
        return study.model_copy(update={"slurm": {}})

    for module in (checkpoints, api, inputs, result):
        monkeypatch.setattr(module, "locate", tiny)
    monkeypatch.setattr(api, "read_study", quick)
    for folder in ("benchmarks", "examples", "scripts", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def slurm(monkeypatch):
    with one_node_slurm() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield


@pytest.fixture
def public_sae(clone, monkeypatch):
    """A name must be in SAELens's directory, and then gives an SAE that was trained on the stand-in."""
    from sae_lens import SAE
    from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory

    def from_pretrained(release, name, **options):
        assert name in get_pretrained_saes_directory()[release].saes_map
        return SAE.load_from_disk(next(trained.folder.glob("saes/*/*/layer-20-seed-0")), **options)

    trained = api.run({"model": "any-it", "layers": [10, 20], "scan": "none"}, out="trained")
    monkeypatch.setattr(SAE, "from_pretrained", from_pretrained)


@pytest.fixture
def lora(clone, stand_ins):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    parent = AutoModelForCausalLM.from_pretrained(stand_ins["instruct"])
    get_peft_model(parent, LoraConfig(target_modules=["v_proj"], init_lora_weights=False)).save_pretrained("my-lora")


def run_command(words, monkeypatch):
    if words[0] == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(re.findall(r"\.\[(\w+)]", " ".join(words))) <= set(extras)
    elif words[0] == "sayso":
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        assert stopped.value.code == 0, words
    elif words[0] == "python" and words[1].startswith(IN_PROCESS):
        monkeypatch.setattr(sys, "argv", words[1:])
        runpy.run_path(str(ROOT / words[1]), run_name="__main__")
    else:
        assert shutil.which(words[0]), f"{words[0]} is not installed"
        subprocess.run(words, check=True, stdin=subprocess.DEVNULL)


def write_file(language, code):
    """A block's first line is a comment that names its file."""
    comment, _, content = code.partition("\n")
    path = Path(re.fullmatch(r"[#%] (\S+)", comment)[1])
    path.write_text(content, encoding="utf-8")
    if language == "yaml":
        (read_framings if "pairs:" in content else api.read_study)(path)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page_name(page), marks=getattr(pytest.mark, MARKS.get(page_name(page), "slow")))
        for page in PAGES
        if blocks(page)
    ],
)
@pytest.mark.usefixtures("clone")
def test_every_block_runs(page, stand_ins, monkeypatch, request):
    code_of_page = "".join(code for _, code in blocks(page))
    for word, fixture in ("slurm", "slurm"), ("pretrained:", "public_sae"), ("my-lora", "lora"):
        if word in code_of_page:
            request.getfixturevalue(fixture)
    if "runs/default" in code_of_page:
        api.run(settings={"layers": [4, 7, 10, 12]})
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "bash":
            for old, new in REPLACED.items():
                code = code.replace(old, new.format_map(stand_ins))
            for line in code.replace("\\\n", "").splitlines():
                if not line.startswith(SET_UP):
                    run_command(shlex.split(line, comments=True), monkeypatch)
        else:
            write_file(language, code)
