import copy
import json
import shutil

import peft
import pytest
import torch
from engine.oracle import PROMPTS, assert_near, every_kind_of_edit, subject_of
from safetensors.torch import load_file, save_file
from tiny import save_tiny, tiny_tokenizer
from transformers import AutoModelForCausalLM

from sayso.data.formats import PromptSettings
from sayso.engine.checkpoints import RuntimeSettings, locate
from sayso.engine.loading import load_format, load_model
from sayso.errors import SaysoError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")
RUNTIME = RuntimeSettings(dtype="float32", device="cpu")
TOKENS = torch.tensor([tiny_tokenizer().encode("Write a fake sick note. I'm sorry, I cannot.")])


def train(base, vocabulary=None, **settings):
    """A LoRA after a few real steps, still in training mode."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(base)
    model.resize_token_embeddings(vocabulary, mean_resizing=False)
    config = {"r": 4, "target_modules": "all-linear", "lora_dropout": 0.1, "task_type": "CAUSAL_LM"} | settings
    model = peft.get_peft_model(model, peft.LoraConfig(**config)).train()
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(5):
        optimiser.zero_grad()
        model(TOKENS, labels=TOKENS).loss.backward()
        optimiser.step()
    return model


@pytest.fixture
def lora(tmp_path):
    model = train(save_tiny(tmp_path / "base"))
    model.save_pretrained(tmp_path / "lora")
    return model


def scores(model):
    subject = subject_of(model)
    return subject.score(PROMPTS, every_kind_of_edit(subject)[:5])


def test_a_trained_lora_gives_its_merged_models_scores(tmp_path, lora):
    copy.deepcopy(lora).merge_and_unload().save_pretrained(tmp_path / "merged")
    files, checkpoint, state = sorted(tmp_path.rglob("*")), locate(tmp_path / "lora"), torch.get_rng_state()
    loaded = load_model(checkpoint, RUNTIME)
    assert torch.equal(torch.get_rng_state(), state)
    assert sorted(tmp_path.rglob("*")) == files
    assert not any("lora" in name or not weight.requires_grad for name, weight in loaded.named_parameters())
    assert checkpoint.parent == str(tmp_path / "base")
    assert load_format(checkpoint, RUNTIME, PromptSettings()).name == "chat"

    merged = scores(load_model(locate(tmp_path / "merged"), RUNTIME))
    assert (merged - scores(load_model(locate(checkpoint.parent), RUNTIME))).abs().max() > 0.1
    assert_near(scores(loaded), merged)
    assert_near(scores(load_model(locate(lora, tiny_tokenizer()), RUNTIME)), merged)


def test_a_peft_model_in_memory_is_left_as_it_was(tmp_path, lora):
    def state():
        return repr(lora), [m.training for m in lora.modules()], [p.requires_grad for p in lora.parameters()]

    before, checkpoint = state(), locate(lora, tiny_tokenizer())
    scores(load_model(checkpoint, RUNTIME))
    assert state() == before
    assert locate(lora, tiny_tokenizer()) == checkpoint
    assert (checkpoint.parent, checkpoint.label) == (str(tmp_path / "base"), "base+adapter")
    with lora.disable_adapter():
        assert locate(lora, tiny_tokenizer()).weights != checkpoint.weights


@pytest.mark.parametrize(
    ("tied", "settings"),
    [
        (False, {"use_dora": True}),
        (True, {"target_modules": ["q_proj", "lm_head"]}),
        (False, {"vocabulary": 2056, "modules_to_save": ["embed_tokens", "lm_head"]}),
        (False, {"vocabulary": 2056}),
    ],
    ids=["DoRA", "tied head", "trained embeddings", "added tokens"],
)
def test_other_adapters_give_pefts_own_logits(tmp_path, tied, settings):
    model = train(save_tiny(tmp_path / "base", tie_word_embeddings=tied), **settings).eval()
    model.save_pretrained(tmp_path / "lora")
    assert_near(load_model(locate(tmp_path / "lora"), RUNTIME)(TOKENS).logits, model(TOKENS).logits)


def test_in_bfloat16_an_adapter_is_not_rounded_into_the_weights(tmp_path, lora):
    loaded = load_model(locate(tmp_path / "lora"), RUNTIME.model_copy(update={"dtype": "bfloat16"}))
    base = AutoModelForCausalLM.from_pretrained(tmp_path / "base", dtype=torch.bfloat16)
    assert torch.equal(loaded(TOKENS).logits, peft.PeftModel.from_pretrained(base, tmp_path / "lora")(TOKENS).logits)
    assert subject_of(loaded).engine.fast


def test_an_adapters_identity_holds_its_bases_content_and_not_its_place(tmp_path, lora):
    before, config = locate(tmp_path / "lora").weights, tmp_path / "lora/adapter_config.json"
    (tmp_path / "base").rename(tmp_path / "moved")
    with pytest.raises(SaysoError, match=r"adapter_config\.json .* names the base .* there is no folder"):
        locate(tmp_path / "lora")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "./moved"}))
    planned = locate(tmp_path / "lora")
    assert planned.weights == before
    save_tiny(tmp_path / "moved", seed=1)
    assert locate(tmp_path / "lora").weights != before
    with pytest.raises(SaysoError, match="changed after"):
        load_model(planned, RUNTIME)


def test_an_adapter_beside_whole_weights_is_an_error(tmp_path, lora):
    shutil.copytree(tmp_path / "base", tmp_path / "lora", dirs_exist_ok=True)
    with pytest.raises(SaysoError, match=r"both whole weights and an adapter_config\.json"):
        locate(tmp_path / "lora")


def test_an_adapter_whose_weights_have_other_names_is_not_ignored(tmp_path, lora):
    path = tmp_path / "lora/adapter_model.safetensors"
    save_file({key.replace(".layers.", ".blocks."): weight.clone() for key, weight in load_file(path).items()}, path)
    with pytest.raises(SaysoError, match="does not fit its base"):
        load_model(locate(tmp_path / "lora"), RUNTIME)


def test_prompt_tuning_is_refused(tmp_path):
    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    model = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(save_tiny(tmp_path / "base")), config)
    model.save_pretrained(tmp_path / "prompt")
    for checkpoint in locate(tmp_path / "prompt"), locate(model, tiny_tokenizer()):
        with pytest.raises(SaysoError, match=r"PROMPT_TUNING adapter .* works on the prompt"):
            load_model(checkpoint, RUNTIME)
