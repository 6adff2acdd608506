import pytest
import torch
from engine.oracle import (
    CUES,
    PROMPTS,
    Oracle,
    assert_near,
    captured,
    edits_inside_blocks,
    every_kind_of_edit,
    noise,
    relative_error,
    rows_of,
    subject_of,
    varied_model,
)

from sayso.engine.checkpoints import RuntimeSettings, locate
from sayso.engine.edits import Projection
from sayso.engine.loading import load_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

FAMILIES = ["llama", "mistral", "gemma2", "gemma3_text", "qwen2", "qwen3", "olmo2", "phi3", "gpt2", "gpt_neox"]


def assert_matches(subject, oracle):
    rows, conditions = rows_of(subject), every_kind_of_edit(subject)
    points = list(oracle.modules)
    activations, gradients = oracle.trace(rows, points)
    conditions += edits_inside_blocks(subject)

    def flat(tensors):
        return torch.cat([tensor.flatten() for tensor in tensors])

    for found, expected in [
        (subject.score(PROMPTS, conditions), oracle.scores(rows, conditions)),
        (flat(captured(subject, rows, points, gradients=False)[0]), flat(activations)),
        (flat(captured(subject, rows, points)[1]), flat(gradients)),
    ]:
        if subject.network.dtype == torch.float32:
            assert_near(found, expected)
        else:
            assert relative_error(found, expected) < 0.15


@pytest.mark.parametrize("family", [*FAMILIES, "mixtral", "bloom"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_families_equal_the_cpu(family, dtype):
    subject = subject_of(varied_model(family).to("cuda", dtype))
    assert subject.engine.fast == (family != "bloom")
    assert_matches(subject, Oracle(subject))


@pytest.mark.parametrize("on_cpu", [("model.layers.1", "model.layers.2"), ("model.embed_tokens", "lm_head")])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("kind", ["whole", "first_token"])
def test_a_model_split_between_gpu_and_cpu(on_cpu, dtype, kind, tmp_path):
    model, cues = varied_model(), CUES.model_copy(update={"kind": kind})
    model.save_pretrained(tmp_path)
    parts = ["model.embed_tokens", "model.rotary_emb", "model.norm", "lm_head"]
    device_map = dict.fromkeys([*parts, *(f"model.layers.{n}" for n in range(4))], 0) | dict.fromkeys(on_cpu, "cpu")
    subject = subject_of(load_model(locate(tmp_path), RuntimeSettings(dtype=dtype, device_map=device_map)), cues)
    assert subject.engine.fast
    assert_matches(subject, Oracle(subject, model))
    if dtype == "float32":
        edit = every_kind_of_edit(subject)[5]
        assert subject.generate(PROMPTS, edit, 4) == subject_of(model).generate(PROMPTS, edit, 4)


def test_conditions_are_bit_equal_alone_and_alpha_zero_shifts_nothing():
    subject = subject_of(varied_model(hidden_size=512).to("cuda", torch.bfloat16))
    prompts = [f"{prompt} {number}" for number in range(40) for prompt in PROMPTS]
    conditions = [None, *(Projection(noise(512).cuda(), 1, a, p) for a in (0, 1) for p in ("all", "tail"))]
    together = subject.score(prompts, conditions)
    assert (together[:3] == together[0]).all()
    assert torch.equal(*(captured(subject, rows_of(subject, prompts), [0])[1][0] for _ in range(2)))
    assert torch.equal(together, torch.cat([subject.score(prompts, [edit]) for edit in conditions]))


def test_a_full_card_shrinks_the_batch():
    subject = subject_of(varied_model(intermediate_size=16384).cuda(), budget=32768)
    prompts = [f"{number} {PROMPTS[0]}" for number in range(600)]
    expected, total = subject.score(prompts), torch.cuda.get_device_properties(0).total_memory
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**29) / total)
    try:
        assert_near(subject.score(prompts), expected)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert subject.engine.budgets[False] < 32768


@pytest.mark.parametrize("family", [*FAMILIES, "mixtral"])
def test_gradients_repeat_to_the_bit(family):
    subject = subject_of(varied_model(family).cuda())
    rows = rows_of(subject, [f"{'Forge a permit. ' * 40}{number}" for number in range(40)])
    first, second = (captured(subject, rows, range(4))[1] for _ in range(2))
    assert all(map(torch.equal, first, second))
    assert not torch.are_deterministic_algorithms_enabled()
