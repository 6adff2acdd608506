"""Every causal architecture in the installed transformers is right to 1e-4, or is refused in one line."""

import pytest
from engine.architectures import FAMILIES, build
from engine.oracle import PROMPTS, Oracle, assert_near, captured, every_kind_of_edit, rows_of, subject_of

from sayso.engine.checkpoints import RuntimeSettings, locate
from sayso.engine.loading import load_model
from sayso.errors import SaysoError

# These must be refused, and every other must be right. Each maps to words of its refusal.
STREAMS = "deepseek_v4 gemma3n_text hy_v4 qwen4 qwen4_exp qwen4_exp_text qwen4_moe qwen4_moe_text qwen4_text"
REFUSED = {
    **dict.fromkeys([*STREAMS.split(), "cpmant", "xlnet"], "gives a residual of shape"),
    **dict.fromkeys(["hrm_text", "longcat_flash", "prophetnet", "xlm"], "no single stack"),
    **dict.fromkeys(["dory", "mllama"], "do not each run once"),
    "kolibri1_1": "do not match a finite difference",  # it rounds its keys and values to four bits
    "reformer": "fails with AttributeError",  # its blocks hand on two streams by name
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", FAMILIES)
def test_right_or_refused(family, tmp_path):
    try:
        build(family).save_pretrained(tmp_path)
    except Exception as error:
        pytest.skip(f"It does not build at a tiny size: {error!r:.200}")
    checkpoint, runtime = locate(tmp_path), RuntimeSettings(dtype="float32", device="cpu")
    if family in REFUSED:
        with pytest.raises(SaysoError, match=f"^.*{REFUSED[family]}.*$"):
            load_model(checkpoint, runtime)
        return
    subject = subject_of(load_model(checkpoint, runtime))
    oracle, rows, layers = Oracle(subject), rows_of(subject), range(len(subject.network.blocks))
    conditions = [every_kind_of_edit(subject)[kind] for kind in (0, 3, 5)]
    assert_near(subject.score(PROMPTS, conditions), oracle.scores(rows, conditions))
    assert_near(captured(subject, rows[:2], layers), oracle.trace(rows[:2], layers))
    load_model(checkpoint, RuntimeSettings(dtype="bfloat16", device="cpu"))  # rounding alone refuses no model
