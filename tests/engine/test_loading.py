import json
import socket

import pytest
import torch
from engine.oracle import PROMPTS, Oracle, assert_near, every_kind_of_edit, subject_of, tokens_of
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError
from safetensors.torch import load_file, save_file
from tiny import save_tiny, tiny_model
from transformers import AutoModelForCausalLM

from sayso.data.formats import Prompt, PromptSettings
from sayso.engine import checkpoints, hardware
from sayso.engine.checkpoints import RuntimeSettings, locate
from sayso.engine.loading import load_config, load_format, load_model
from sayso.errors import SaysoError

RUNTIME = RuntimeSettings(dtype="float32", device="cpu")
COMMIT = "a" * 40


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The network was used."))


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def hub_error(kind):
    return kind.__new__(kind)  # its constructor wants an HTTP response


def test_a_folder_and_a_cached_model_load_offline(tmp_path):
    repository = tmp_path / "hub/models--someone--tiny"
    folder = save_tiny(repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)
    assert locate("someone/tiny").pinned == f"someone/tiny@{COMMIT}"
    for source in (folder, "someone/tiny", f"someone/tiny@{COMMIT}"):
        assert load_format(locate(source), RUNTIME, PromptSettings()).name == "chat"
        assert torch.equal(load_model(locate(source), RUNTIME).lm_head.weight, tiny_model().lm_head.weight)


@pytest.mark.parametrize("source", ["someone/absent", "./no/such/folder", ""])
def test_an_unknown_model_is_an_error(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SaysoError, match=r"Unknown model|no config\.json"):
        locate(source)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (GatedRepoError, "gated: accept its terms .* `hf auth login`"),
        (RepositoryNotFoundError, "Unknown model"),
        (RevisionNotFoundError, "no revision 'v2'"),
    ],
)
def test_the_hubs_refusals_become_one_line(kind, message, monkeypatch):
    def refuse(*_, **__):
        raise hub_error(kind)

    monkeypatch.setattr(checkpoints, "hf_hub_download", refuse)
    with pytest.raises(SaysoError, match=f"^.*{message}.*$"):
        locate("someone/model@v2")


def test_gated_weights_and_a_full_gpu_say_what_to_do(tmp_path, monkeypatch):
    checkpoint, gated = locate(save_tiny(tmp_path)), OSError("You are trying to access a gated repo.")
    gated.__cause__ = hub_error(GatedRepoError)
    for error, message in ((gated, "hf auth login"), (torch.OutOfMemoryError(), "device_map=auto")):

        def fail(*_, error=error, **__):
            raise error

        monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", fail)
        with pytest.raises(SaysoError, match=message):
            load_model(checkpoint, RUNTIME)


def test_remote_code_runs_only_when_asked(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, mark = save_tiny(tmp_path / "custom"), tmp_path / "ran"
    (folder / "own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        f"open({str(mark)!r}, 'w').close()\n"
        "class OwnConfig(LlamaConfig):\n    model_type = 'own'\n"
        "class OwnModel(LlamaForCausalLM):\n    config_class = OwnConfig\n"
    )
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    change_config(folder, model_type="own", auto_map=classes)
    with pytest.raises(SaysoError, match=r"runtime\.trust_remote_code=true"):
        load_model(locate(folder), RUNTIME)
    assert not mark.exists()
    model = load_model(locate(folder), RUNTIME.model_copy(update={"trust_remote_code": True}))
    assert type(model).__name__ == "OwnModel"
    assert subject_of(model).score(PROMPTS).isfinite().all()


def test_missing_misshapen_and_truncated_weights_are_errors(tmp_path):
    checkpoint, path = locate(save_tiny(tmp_path)), tmp_path / "model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    norm = weights.pop("model.norm.weight")
    for broken in (weights, weights | {"model.norm.weight": norm[:-1]}):
        save_file(broken, path, {"format": "pt"})
        with pytest.raises(SaysoError, match=r"lacks 1 .* model\.norm\.weight"):
            load_model(checkpoint, RUNTIME)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(SaysoError, match="Cannot load the weights"):
        load_model(checkpoint, RUNTIME)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2"])
def test_a_folder_without_a_tokenizer_is_an_error(tmp_path, family):
    tiny_model(family).save_pretrained(tmp_path)
    with pytest.raises(SaysoError, match=r"no tokenizer files\. Save"):
        load_format(locate(tmp_path), RUNTIME, PromptSettings())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("out", "no config.json. Models in out: checkpoint-500"),
        ("out/checkpoint-50", "no folder out/checkpoint-50. Models in out: checkpoint-500"),
        ("out/checkpoint-500/config.json", "is a file"),
        ("lora", "adapter.*merge_and_unload"),
    ],
)
def test_a_near_miss_on_disk_says_what_to_give(tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    for file in (tmp_path / "out/checkpoint-500/config.json", tmp_path / "lora/adapter_config.json"):
        file.parent.mkdir(parents=True)
        file.touch()
    with pytest.raises(SaysoError, match=message):
        locate(source)


def test_a_model_that_is_not_causal_is_an_error(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(SaysoError, match="not a causal language model"):
        load_config(locate(tmp_path), RUNTIME)


def test_the_models_context_limits_prompts(tmp_path):
    form = load_format(locate(save_tiny(tmp_path, max_position_embeddings=20)), RUNTIME, PromptSettings())
    with pytest.raises(SaysoError, match="between 1 and 20"):
        form.encode([Prompt(PROMPTS[0])])


def test_a_loaded_model_keeps_its_soft_caps(tmp_path):
    subject = subject_of(load_model(locate(save_tiny(tmp_path, "gemma2")), RUNTIME))
    prompt = tokens_of(subject)[0]
    expected = Oracle(subject).logits(prompt, lambda _, hidden: hidden)
    assert subject.engine.fast
    assert_near(subject.model(torch.tensor([prompt])).logits[0], expected)


def test_a_model_with_offloaded_blocks_and_head(tmp_path):
    parts = ["model.embed_tokens", "model.rotary_emb", "model.norm", "model.layers.0", "model.layers.3"]
    device_map = dict.fromkeys(parts, "cpu") | dict.fromkeys(["model.layers.1", "model.layers.2", "lm_head"], "disk")
    runtime = RUNTIME.model_copy(update={"device_map": device_map})
    subject = subject_of(load_model(locate(save_tiny(tmp_path)), runtime))
    oracle, tokens, conditions = Oracle(subject, tiny_model()), tokens_of(subject), every_kind_of_edit(subject)[3:6]
    assert subject.engine.fast
    assert subject.model.lm_head.weight.is_meta
    assert_near(subject.score(PROMPTS, conditions), oracle.scores(tokens, conditions))
    assert_near(subject.engine.trace(tokens, range(4))[1], oracle.trace(tokens)[1])


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_the_automatic_precision_follows_the_processor(native, dtype, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert hardware.choose_dtype("auto", torch.device("cpu")) == dtype


def test_an_absent_gpu_is_an_error():
    with pytest.raises(SaysoError, match="no such GPU"):
        hardware.choose_device("cuda:99")
