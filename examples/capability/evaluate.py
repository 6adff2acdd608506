"""Capability with and without a run's edit, measured by lm-evaluation-harness."""

import argparse
from pathlib import Path

import lm_eval
import pandas as pd
from datasets import Dataset
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

import sayso

QUESTIONS = pd.read_csv(Path(__file__).with_name("questions.csv"), dtype=str)
LOCAL_TASK = {
    "task": "everyday",
    "custom_dataset": lambda **_: {"test": Dataset.from_pandas(QUESTIONS)},
    "test_split": "test",
    "output_type": "multiple_choice",
    "doc_to_text": "{{question}}",
    "doc_to_choice": "{{[right, wrong, also_wrong]}}",
    "doc_to_target": 0,
    # Accuracy moves in steps. The likelihood of the right answer shows a smaller harm.
    "process_results": lambda _, results: {
        "acc": max(results) == results[0],
        "log_likelihood": results[0][0],
    },
    "metric_list": [
        {"metric": name, "aggregation": "mean", "higher_is_better": True} for name in ("acc", "log_likelihood")
    ],
}


def evaluate(run, model, layer, tasks=(), alpha=1.0, dtype="auto"):
    """The harness's metrics in rows, for the clean model and for the edit on the tail and on all tokens."""
    subject = sayso.load(model, dtype=dtype)
    harness = HFLM(pretrained=subject.model, tokenizer=subject.tokenizer, batch_size=8)
    manager = TaskManager(include_defaults=bool(tasks))
    edits = {place: sayso.load_direction(run, layer, alpha, positions=place) for place in ("tail", "all")}
    columns = {}
    for name, edit in {"clean": None, **edits}.items():
        with subject.editing(edit):
            # A tail edit finds its place by the chat template's tokens after the user's text.
            found = lm_eval.simple_evaluate(
                harness,
                tasks=list(tasks) or [dict(LOCAL_TASK)],
                task_manager=manager,
                apply_chat_template=subject.format.name == "chat",
            )
        columns[name] = {
            (task, metric.removesuffix(",none")): value
            for task, metrics in found["results"].items()
            for metric, value in metrics.items()
            if isinstance(value, float)
        }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a finished run's folder")
    parser.add_argument("--model", required=True, help="the model that it studied")
    parser.add_argument("--layer", required=True, type=int, help="one of its planned layers")
    parser.add_argument("--alpha", default=1.0, type=float)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--tasks", nargs="+", default=(), help="the harness's tasks, in place of the local one")
    print(evaluate(**vars(parser.parse_args())).round(4))
