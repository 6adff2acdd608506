import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import peft
import pytest
import torch
from huggingface_hub import constants, errors
from tiny import TEMPLATE, save_tiny, tiny_model, tiny_tokenizer

from sayso.data.formats import PromptSettings
from sayso.engine import identity
from sayso.engine.checkpoints import RuntimeSettings, locate, training_stages
from sayso.engine.loading import load_format, load_model
from sayso.errors import SaysoError

RUNTIME = RuntimeSettings(dtype="float32", device="cpu")
NAME = "someone/tiny"


class Hub:
    """A mock of one repository, which fills the cache as the hub's client does. transformers reads that offline."""

    def __init__(self, cache):
        self.cache, self.commits, self.downloads, self.error = cache / "models--someone--tiny", {}, [], None

    def push(self, folder):
        commit = str(len(self.commits)) * 40
        self.commits[commit] = {path.name: path.read_bytes() for path in folder.iterdir()}
        return commit

    def answer(self):
        if self.error:
            raise self.error

    def model_info(self, _name, **_):
        self.answer()
        return SimpleNamespace(sha=[*self.commits][-1])

    def list_repo_tree(self, _name, revision):
        self.answer()
        for file, content in self.commits[revision].items():
            large = {"size": len(content), "oid": hashlib.sha256(content).hexdigest(), "pointerSize": 1}
            yield huggingface_hub.RepoFile(path=file, size=1, oid="", lfs=large if "safetensors" in file else None)

    def hf_hub_download(self, _name, file, revision):
        self.answer()
        content = self.commits[revision][file]
        blob, link = (
            self.cache / "blobs" / hashlib.sha256(content).hexdigest(),
            self.cache / "snapshots" / revision / file,
        )
        for path in blob, link:
            path.parent.mkdir(parents=True, exist_ok=True)
        if not blob.exists():
            self.downloads.append(file)
            blob.write_bytes(content)
        link.symlink_to(blob)
        return link


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    mock = Hub(tmp_path / "hub")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    for call in ("model_info", "list_repo_tree", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, call, getattr(mock, call))
    return mock


def refusal(kind, status):
    error = kind.__new__(kind)  # its constructor wants a real HTTP response
    error.response = SimpleNamespace(status_code=status)
    return error


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_weights_are_told_apart_by_content(tmp_path):
    folder = save_tiny(tmp_path / "one")
    first, moved = locate(folder), Path(shutil.copytree(folder, tmp_path / "moved"))
    for litter in ("optimizer.pt", "training_args.bin", "trainer_state.json", "train.py"):
        (moved / litter).write_text("{}")
    change_json(moved / "config.json", _name_or_path=str(folder), transformers_version="9")
    assert (locate(moved).weights, locate(moved).tokenizer_hash) == (first.weights, first.tokenizer_hash)
    assert (first.label, first.pinned, first.parent, first.in_memory) == ("one", str(folder), None, False)

    change_json(moved / "config.json", rms_norm_eps=0.1)
    retrained = locate(save_tiny(folder, seed=1))
    assert (
        len({first.weights, locate(moved).weights, retrained.weights})
        == len({first, locate(folder), locate(moved)})
        == 3
    )
    tiny_tokenizer(TEMPLATE + "So:").save_pretrained(folder)
    assert locate(folder).weights == retrained.weights
    assert locate(folder).tokenizer_hash != retrained.tokenizer_hash


def test_every_shard_counts(tmp_path):
    tiny_model().save_pretrained(tmp_path, max_shard_size="100KB")
    before, shard = locate(tmp_path).weights, max(tmp_path.glob("model-*"))
    shard.write_bytes(shard.read_bytes()[:-1] + b"!")
    assert locate(tmp_path).weights != before
    shard.unlink()
    with pytest.raises(SaysoError, match=shard.name):
        locate(tmp_path)


def test_a_large_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    file, reads, digest = tmp_path / "large", [], hashlib.file_digest
    monkeypatch.setattr(identity, "_WORTH_REMEMBERING", 0)
    monkeypatch.setattr(hashlib, "file_digest", lambda *args: reads.append(1) or digest(*args))
    file.write_bytes(b"one")
    assert identity.hash_file(file) == identity.hash_file(file) == hashlib.sha256(b"one").hexdigest()
    assert len(reads) == 1
    (memo,) = (tmp_path / "cache/sayso/hashes").iterdir()
    memo.write_text(memo.read_text().replace('"', '"0', 1))
    assert identity.hash_file(file) == hashlib.sha256(b"one").hexdigest()
    file.write_bytes(b"other")
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # a cache that cannot be written
    assert identity.hash_file(file) == hashlib.sha256(b"other").hexdigest()


def test_locating_imports_neither_torch_nor_transformers(tmp_path):
    code = "import sys; from sayso.engine.checkpoints import locate; locate(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code, save_tiny(tmp_path)], capture_output=True, text=True, env=os.environ
    )
    assert "sayso.engine.identity" in run.stdout.split()
    assert not {"torch", "transformers"} & set(run.stdout.split())


def test_a_hub_model_equals_its_copy_with_no_weights_downloaded(tmp_path, hub):
    folder = save_tiny(tmp_path / "copy")
    commit, found = hub.push(folder), locate(NAME)
    assert (found.pinned, found.label, locate(f"{NAME}@step1").label) == (f"{NAME}@{commit}", NAME, f"{NAME}@step1")
    assert (found.weights, found.tokenizer_hash) == (locate(folder).weights, locate(folder).tokenizer_hash)
    assert "model.safetensors" not in hub.downloads
    hub.error = ConnectionError()
    assert locate(NAME) == locate(found.pinned) == found


@pytest.mark.parametrize("retrained", [False, True])
def test_planning_after_a_new_commit_leaves_an_offline_run_working(tmp_path, hub, retrained):
    folder = save_tiny(tmp_path / "copy")
    hub.hf_hub_download(NAME, "model.safetensors", hub.push(folder))
    old = locate(NAME)
    (save_tiny(folder, seed=int(retrained)) / "README.md").write_text("News.")
    hub.push(folder)
    new = locate(NAME)
    assert new.revision != old.revision
    assert (new.weights != old.weights) == retrained

    hub.error = ConnectionError()
    assert locate(NAME) == (old if retrained else new)
    assert hub.downloads.count("model.safetensors") == 1
    assert load_format(locate(NAME), RUNTIME, PromptSettings()).name == "chat"
    assert torch.equal(load_model(locate(NAME), RUNTIME).lm_head.weight, tiny_model().lm_head.weight)


def test_an_adapter_on_the_hub_loads(tmp_path, hub):
    base, tokens = load_model(locate(save_tiny(tmp_path / "base")), RUNTIME), torch.arange(5, 9)[None]
    tuned = peft.get_peft_model(base, peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    tuned.save_pretrained(tmp_path / "lora")
    hub.push(tmp_path / "lora")
    assert (locate(NAME).weights, locate(NAME).parent) == (locate(tmp_path / "lora").weights, str(tmp_path / "base"))
    torch.testing.assert_close(
        load_model(locate(NAME), RUNTIME)(tokens).logits, tuned(tokens).logits, atol=1e-4, rtol=0
    )


def test_a_model_that_another_program_cached_is_found_offline(tmp_path, hub):
    folder, hub.error = save_tiny(hub.cache / "snapshots" / ("a" * 40)), ConnectionError()
    (hub.cache / "refs").mkdir()
    (hub.cache / "refs/main").write_text("a" * 40)
    assert (locate(NAME).revision, locate(NAME).weights) == ("a" * 40, locate(folder).weights)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (refusal(errors.GatedRepoError, 403), "gated: accept its terms .* `hf auth login`"),
        (refusal(errors.HfHubHTTPError, 403), r"refused access to someone/tiny \(403\)"),
        (refusal(errors.RepositoryNotFoundError, 401), "Unknown model"),
        (refusal(errors.RevisionNotFoundError, 404), "no revision 'v2'"),
        (ConnectionError("No route.\nAt all."), "could not be fetched: No route. At all."),
    ],
    ids=["gated", "403", "absent", "no revision", "offline"],
)
def test_the_hubs_refusals_become_one_line(error, message, hub):
    hub.error = error
    with pytest.raises(SaysoError, match=f"^.*{message}.*$"):
        locate(f"{NAME}@v2")


def test_a_hub_repository_without_a_config_says_so(tmp_path, hub):
    (tmp_path / "model.gguf").touch()
    hub.push(tmp_path)
    with pytest.raises(SaysoError, match=r"is on the hub, but has no config\.json"):
        locate(NAME)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("out", "no config.json. Models in out: final"),
        ("out/last", "no folder out/last. Models in out: final"),
        ("./no/such/folder", "Unknown model: there is no folder"),
        ("", "no config.json"),
        ("out/final/config.json", "is a file"),
        ("out/final", "Cannot read the config.json"),
        (7, "not 7"),
    ],
)
def test_a_near_miss_says_what_to_give(tmp_path, monkeypatch, hub, source, message):
    monkeypatch.chdir(tmp_path)
    hub.error = ConnectionError()
    (tmp_path / "out/final").mkdir(parents=True)
    (tmp_path / "out/final/config.json").write_text("{")
    with pytest.raises(SaysoError, match=message):
        locate(source)


def test_training_stages_are_in_numeric_order_and_the_last_stands_for_the_run(tmp_path):
    for step in (1000, 20, 300):
        tiny_model(seed=step).save_pretrained(tmp_path / f"checkpoint-{step}")
    (tmp_path / "checkpoint-2000").mkdir()  # still being written
    stages = training_stages(tmp_path)
    assert list(stages) == ["checkpoint-20", "checkpoint-300", "checkpoint-1000"]
    assert locate(tmp_path) == locate(stages["checkpoint-1000"])
    assert training_stages(stages["checkpoint-20"]) == training_stages(NAME) == {}


@pytest.mark.parametrize("parent", ["enclosing folder", "_name_or_path"])
def test_a_checkpoint_without_a_tokenizer_takes_its_parents(tmp_path, parent):
    stage, origin = tmp_path / "out/checkpoint-5", save_tiny(tmp_path / "origin")
    tiny_model(seed=1).save_pretrained(stage)
    if parent == "enclosing folder":
        tiny_tokenizer().save_pretrained(stage.parent)
    else:
        change_json(stage / "config.json", _name_or_path=str(origin))
    assert locate(stage).tokenizer_hash == locate(origin).tokenizer_hash
    assert load_format(locate(stage), RUNTIME, PromptSettings()).name == "chat"


def test_a_model_in_memory_is_told_apart_by_content(tmp_path):
    model, tokenizer = tiny_model(), tiny_tokenizer()
    found = locate(model, tokenizer)
    assert (found.name, found.label, found.in_memory) == ("LlamaForCausalLM", "LlamaForCausalLM", True)
    tokenizer(["Padded.", "Padded too."], padding=True)
    assert {found} == {locate(tiny_model(), tokenizer)}
    assert locate(model, tiny_tokenizer(None)).tokenizer_hash != found.tokenizer_hash
    model.name_or_path = str(tmp_path / "mine")
    model.model.norm.weight.data[0] += 1
    assert (locate(model, tokenizer).label, locate(model, tokenizer).weights != found.weights) == ("mine", True)
    with pytest.raises(SaysoError, match="needs its tokenizer"):
        locate(model)
    with pytest.raises(SaysoError, match="takes one of transformers' own"):
        locate(model, "gpt2")


def test_results_of_a_model_with_a_users_hook_are_never_reused():
    model, tokenizer, seen = tiny_model(), tiny_tokenizer(), []
    plain = locate(model, tokenizer)
    with model.model.layers[1].register_forward_hook(lambda *_: seen.append(1)):
        hooked = locate(model, tokenizer)
        assert len({plain.weights, hooked.weights, locate(model, tokenizer).weights}) == 3
        assert load_model(hooked, RUNTIME) is model
    assert not seen
    assert locate(model, tokenizer) == plain


def test_weights_replaced_after_planning_are_not_loaded(tmp_path):
    model = tiny_model()
    planned = locate(save_tiny(tmp_path)), locate(model, tiny_tokenizer())
    save_tiny(tmp_path, seed=1)
    model.lm_head.weight.data[0] += 1
    for checkpoint in planned:
        with pytest.raises(SaysoError, match="changed after the study was planned"):
            load_model(checkpoint, RUNTIME)
