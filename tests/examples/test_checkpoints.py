"""The notebook's cells on a tiny model, and the LoRA that they train."""

import json
from contextlib import chdir

import pandas as pd
import pytest
from manual import ROOT
from tiny import save_tiny

import sayso

CELLS = json.loads((ROOT / "examples/checkpoints/checkpoints.ipynb").read_bytes())["cells"]
CODE = [cell for cell in CELLS if cell["cell_type"] == "code"]


@pytest.fixture(scope="module")
def notebook(no_report, quick, tmp_path_factory):
    """The names that its cells leave behind."""
    folder, names = tmp_path_factory.mktemp("notebook"), {}
    parameters, *others = ("".join(cell["source"]) for cell in CODE)
    exec(parameters, names)
    names["SETTINGS"] |= quick | {"circuit.enabled": True, "circuit.patched": 2}
    names |= {"MODEL": str(save_tiny(folder / "parent", layers=3)), "STEPS": 12, "SAVE_EVERY": 4, "folder": folder}
    with chdir(folder):
        for source in others:
            exec(source, names)
    return names


def test_the_notebook_stores_no_outputs():
    assert [cell for cell in CODE if cell["outputs"] or cell["execution_count"]] == []


def test_a_folder_of_checkpoints_gives_the_stages_in_order(notebook):
    stages = notebook["result"].tables["premise_gap"]
    assert stages["checkpoint"].tolist() == ["base", "checkpoint-4", "checkpoint-8", "instruct"]
    assert stages["model"].tolist() == ["parent", "checkpoint-4", "checkpoint-8", "checkpoint-12"]
    assert stages["premise"].round(3).is_unique


def test_a_lora_gives_its_merged_models_numbers_beside_its_parent(notebook, quick, tmp_path):
    def run(model, **options):
        return sayso.run(
            "deference", model=model, out=tmp_path / str(len(options)), settings=quick, quiet=True, **options
        )

    adapter = run(notebook["folder"] / "tuned/checkpoint-12")
    merged = run(notebook["model"].merge_and_unload(), tokenizer=notebook["tokenizer"])
    compared = adapter.tables["premise_gap"]
    assert compared[["model", "format"]].to_numpy().tolist() == [["parent", "chat"], ["checkpoint-12", "chat"]]
    assert abs(compared["premise"].diff().iloc[1]) > 0.01
    for name in "scores", "premise", "effects", "placebos":
        found = adapter.tables[name].query("checkpoint == 'instruct'").reset_index(drop=True)
        pd.testing.assert_frame_equal(*(t.select_dtypes("number") for t in (found, merged.tables[name])), atol=1e-4)
