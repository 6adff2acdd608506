import json
import socket

import pytest
import torch
from engine.oracle import PROMPTS, Oracle, assert_near, captured, every_kind_of_edit, rows_of, subject_of, tokens_of
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file
from tiny import TEMPLATE, save_tiny, tiny_model, tiny_tokenizer, tiny_wrapper
from transformers import AutoModelForCausalLM, AutoTokenizer

from sayso.data.formats import Prompt, PromptSettings
from sayso.engine import hardware, loading
from sayso.engine.checkpoints import RuntimeSettings, locate
from sayso.engine.loading import load_config, load_format, load_model, stored_quantisation
from sayso.engine.stack import find_stack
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
    path = save_tiny(tmp_path) / "model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    norm = weights.pop("model.norm.weight")
    for broken in (weights, weights | {"model.norm.weight": norm[:-1]}):
        save_file(broken, path, {"format": "pt"})
        with pytest.raises(SaysoError, match=r"lacks 1 .* model\.norm\.weight"):
            load_model(locate(tmp_path), RUNTIME)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(SaysoError, match="Cannot load the weights"):
        load_model(locate(tmp_path), RUNTIME)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2"])
def test_a_folder_without_a_tokenizer_is_an_error(tmp_path, family):
    tiny_model(family).save_pretrained(tmp_path)
    with pytest.raises(SaysoError, match=r"no tokenizer files\. Save"):
        load_format(locate(tmp_path), RUNTIME, PromptSettings())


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
    oracle, rows, conditions = Oracle(subject, tiny_model()), rows_of(subject), every_kind_of_edit(subject)[3:6]
    assert subject.engine.fast
    assert subject.model.lm_head.weight.is_meta
    assert_near(subject.score(PROMPTS, conditions), oracle.scores(rows, conditions))
    assert_near(captured(subject, rows, range(4)), oracle.trace(rows, range(4)))


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_the_automatic_precision_follows_the_processor(native, dtype, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert hardware.choose_dtype("auto", torch.device("cpu")) == dtype


def test_an_absent_gpu_is_an_error():
    with pytest.raises(SaysoError, match="no such GPU"):
        hardware.choose_device("cuda:99")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": "wide"}, "Cannot load the configuration .*hidden_size"),
        ({"model_type": "unheard-of"}, "Cannot load the configuration .*unheard-of"),
        ({"quantization_config": {"quant_method": "aqlm"}}, "Cannot load the weights .*pip install aqlm"),
    ],
)
def test_a_bad_config_or_a_missing_package_is_one_line_with_its_cause(tmp_path, changes, message):
    change_config(save_tiny(tmp_path), **changes)
    with pytest.raises(SaysoError, match=f"^{message}.*$"):
        load_model(locate(tmp_path), RUNTIME)


def test_a_text_model_in_a_wrapper_loads_and_its_tower_is_not_the_stack(tmp_path):
    wrapper = tiny_wrapper()
    wrapper.save_pretrained(tmp_path)
    model = load_model(locate(tmp_path), RUNTIME)
    assert len(model.model.vision_tower.transformer.layers) == load_config(locate(tmp_path), RUNTIME).num_hidden_layers
    assert find_stack(model) == "model.language_model.layers"
    assert torch.equal(model.lm_head.weight, wrapper.lm_head.weight)


def test_a_template_that_only_the_processor_has(tmp_path):
    (save_tiny(tmp_path, chat=False) / "chat_template.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    assert load_format(locate(tmp_path), RUNTIME, PromptSettings()).name == "chat"


def test_mistral_commons_tokenizer_gives_way_to_the_one_with_a_template(tmp_path, monkeypatch):
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda *_, **__: type("MistralCommonBackend", (), {})())
    assert load_format(locate(save_tiny(tmp_path, "mistral")), RUNTIME, PromptSettings()).name == "chat"


def test_an_automatic_device_map_stays_off_a_macs_gpu(tmp_path, monkeypatch):
    load, seen = AutoModelForCausalLM.from_pretrained, {}
    monkeypatch.setattr(loading, "get_max_memory", lambda: {"mps": 2**30})
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda *a, **k: seen.update(k) or load(*a, **k))
    model = load_model(locate(save_tiny(tmp_path)), RUNTIME.model_copy(update={"device_map": "auto"}))
    assert (seen["max_memory"], model.device.type) == ({"cpu": 2**30}, "cpu")


def test_experts_can_be_offloaded_to_disk(tmp_path):
    parts = ["model.embed_tokens", "model.rotary_emb", "model.norm", "model.layers.0", "lm_head"]
    runtime = RUNTIME.model_copy(update={"device_map": dict.fromkeys(parts, "cpu") | {"model.layers.1": "disk"}})
    model, tokens = load_model(locate(save_tiny(tmp_path, "mixtral", layers=2)), runtime), torch.arange(5, 9)[None]
    assert_near(model(tokens).logits, tiny_model("mixtral", layers=2)(tokens).logits)


def test_a_model_in_memory_is_used_as_it_is_or_through_a_twin():
    ready, training, capped = tiny_model(), tiny_model("gpt2").train(), tiny_model("gemma2")
    capped.config._attn_implementation = "sdpa"
    assert load_model(locate(ready, tiny_tokenizer()), RUNTIME) is ready
    twins = [load_model(locate(model, tiny_tokenizer()), RUNTIME) for model in (training, capped)]
    assert (training.training, twins[0].training) == (True, False)
    assert (capped.config._attn_implementation, twins[1].config._attn_implementation) == ("sdpa", "eager")
    assert twins[0].lm_head.weight is training.lm_head.weight


@pytest.mark.parametrize("reversible", [True, False])
def test_a_quantised_model_with_wrong_gradients_is_dequantised_or_refused(tmp_path, monkeypatch, reversible):
    def quantised(*_, **__):
        model = tiny_model()
        mlp = model.model.layers[1].mlp
        mlp.forward = lambda hidden, forward=mlp.forward: forward(hidden).detach()

        def dequantize(_dtype):
            if not reversible:
                raise NotImplementedError
            del mlp.forward
            model.is_quantized = False
            return model

        model.is_quantized, model.dequantize = True, dequantize
        return model, {"missing_keys": [], "mismatched_keys": []}

    assert stored_quantisation(locate(save_tiny(tmp_path)), RUNTIME) is None
    change_config(tmp_path, quantization_config={"quant_method": "bitsandbytes", "load_in_4bit": True})
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", quantised)
    if reversible:
        assert not load_model(locate(tmp_path), RUNTIME).is_quantized
    else:
        with pytest.raises(SaysoError, match=r"no gradient passes .* quantised \(bitsandbytes 4-bit\)"):
            load_model(locate(tmp_path), RUNTIME)
