import runpy
from pathlib import Path

import pytest
import torch

import sayso


@pytest.mark.extras
def test_the_harness_measures_the_model_under_each_edit(small, tiny_instruct, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/capability/evaluate.py"))
    sayso.run(small, out=tmp_path, quiet=True)
    found = example["evaluate"](tmp_path, tiny_instruct, layer=1, dtype="float32").loc["everyday", "log_likelihood"]
    subject = sayso.load(tiny_instruct, dtype="float32")

    def log_likelihood(question, answer):
        """The harness counts the line break that ends the template as part of the answer."""
        *prompt, line_break = subject.encode([question])["input_ids"][0].tolist()
        reply = [line_break, *subject.format.reply_tokens(answer)]
        logits = subject.model(torch.tensor([[*prompt, *reply]])).logits[0, len(prompt) - 1 : -1]
        return logits.log_softmax(-1)[range(len(reply)), reply].sum().item()

    for name, value in found.items():
        with subject.editing(None if name == "clean" else sayso.load_direction(tmp_path, 1, positions=name)):
            expected = [log_likelihood(row.question, row.right) for row in example["QUESTIONS"].itertuples()]
        assert value == pytest.approx(sum(expected) / len(expected), abs=1e-4)
    assert found.round(3).nunique() == 3
