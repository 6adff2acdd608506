"""The published grid, on tiny models."""

import math

import pytest
from safetensors import safe_open
from tiny import save_tiny

import sayso
from sayso.study.reading import read_study

WIDTH, LLAMA_WIDTH = 56, 4096  # no other axis of a stored array is 56 or 448 long


def bytes_at_full_width(run, growth):
    """A run folder's size, cache included, with Llama-3-8B's width and `growth` times as much of all but the SAEs."""
    total, wide = 0, {WIDTH: LLAMA_WIDTH, 8 * WIDTH: 8 * LLAMA_WIDTH}
    for path in {path.stat().st_ino: path for path in run.rglob("*") if path.is_file()}.values():
        size = path.stat().st_size
        if path.suffix == ".safetensors":
            with safe_open(path, "numpy") as file:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            size += sum(a.itemsize * math.prod(wide.get(n, n) for n in a.shape) - a.nbytes for a in arrays.values())
            if "W_dec" in arrays:
                total += size
                continue
        total += size * growth
    return total


@pytest.mark.parametrize("growth", [20, pytest.param(1, marks=pytest.mark.slow)])
def test_the_preset_needs_under_50_gb_with_its_cache(no_report, tmp_path, growth):
    """One checkpoint stands for each of the five. Depth plays no part, and the sizes are divided by `growth`."""
    preset, model = read_study("paper"), save_tiny(tmp_path / "model", layers=6, hidden_size=WIDTH)
    checkpoints = sum(len(family.checkpoints) for family in preset.families.values())
    settings = {"sizes": [size // growth for size in preset.sizes], "layers": [1, 2, 3, 4], "joint": [[1, 4]]}
    settings |= {"sae.epochs": 1, "behaviour.enabled": False} | ({"alphas": [1]} if growth > 1 else {})
    run = sayso.run("paper", model=model, settings=settings, out=tmp_path / "run", quiet=True).folder
    gigabytes = checkpoints * bytes_at_full_width(run, growth) / 1e9
    print(f"{gigabytes:.1f} GB")
    assert len(preset.layers) == len(settings["layers"])
    assert checkpoints * len(preset.layers) * 1.07 < gigabytes < 50  # an SAE is 1.07 GB


@pytest.mark.slow
def test_the_preset_runs_on_its_architectures(no_report, tmp_path):
    architectures = {"LLaMA-3-8B": "llama", "LLaMA-3.1-8B": "llama", "Mistral-7B": "mistral", "Gemma-2-9B": "gemma2"}
    settings = {"sizes": [8, 12], "seeds": [0, 1], "sae.epochs": 1, "alphas": [0.5, 1], "behaviour.max_new_tokens": 2}
    settings["families"] = {
        name: {
            role: save_tiny(tmp_path / source, architectures[name], 19, len(name + role))
            for role, source in family.checkpoints.items()
        }
        for name, family in read_study("paper").families.items()
    }
    with no_report():
        result = sayso.run("paper", settings=settings | {"design.side_requests": 2}, out=tmp_path / "out", quiet=True)
    tested = {name: found["verdicts"]["H3"]["layer"] is not None for name, found in result.summary["families"].items()}
    assert tested == {name: name == "LLaMA-3-8B" for name in architectures}
    beside = result.tables["published"].set_index("quantity")
    effects = result.tables["layers"].query("family == 'LLaMA-3-8B' and checkpoint == 'instruct' and size == 12")
    assert beside["measured"]["Effect at layer 8"] == effects.query("layer == 8")["effect"].item()
    assert set(beside["family"]) == {"LLaMA-3-8B"}
    assert "0.234" in result.report.read_text(encoding="utf-8")
