"""Trains a model to write kernels for one task, by GRPO on the reward of `cultivar check`.

    pip install trl
    python examples/training/grpo.py examples/cpu-matmul MODEL --steps 100

GRPO learns from the differences within a group of replies, so a model whose kernels never compile
learns nothing. Train such a one on the output of `cultivar dataset` first.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

Chat = list[dict[str, str]]

CULTIVAR = os.environ.get("CULTIVAR", "cultivar")
FENCED = re.compile(r"^```[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


def cultivar(*arguments: str | Path) -> Any:
    """Returns the command's report. A failed kernel has one; our own failure has none."""
    done = subprocess.run([CULTIVAR, *arguments, "--json"], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"cultivar {arguments[0]} failed: {done.stderr}")
    return json.loads(done.stdout)


def prompt_for(task: dict[str, Any]) -> Chat:
    """Takes the report of `cultivar task`."""
    language = "CUDA" if task["target"] == "cuda" else "C++"
    request = (
        f"Write a fast {language} kernel. {task['description']}\n\n{task['signature']}\n\n"
        "Reply with the whole file in one code fence."
    )
    return [{"role": "user", "content": request}]


def reward_for(reply: str, task: Path, target: str) -> float:
    """Judges the reply's last code fence. With none, it earns what a compile error does."""
    fences = FENCED.findall(reply)
    # To `check`, an empty or binary file is its caller's mistake, and has no reward.
    if not fences or not fences[-1].strip() or "\0" in fences[-1]:
        return 0.0
    with tempfile.TemporaryDirectory() as folder:
        kernel = Path(folder, "kernel.cu" if target == "cuda" else "kernel.cpp")
        kernel.write_text(fences[-1], encoding="utf-8")
        return float(cultivar("check", task, kernel, "--target", target)["reward"])


def main() -> None:
    parser = argparse.ArgumentParser(description="GRPO on the reward of `cultivar check`.")
    parser.add_argument("task", type=Path, help="a task folder, with a description")
    parser.add_argument("model", help="a chat model: its name on Hugging Face, or a folder")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--group", type=int, default=8, help="replies compared in each step")
    parser.add_argument("--tokens", type=int, default=2048, help="the longest reply")
    parser.add_argument("--output", default="grpo-model", help="where to save the model")
    options = parser.parse_args()
    task = cultivar("task", options.task, "--no-probe")

    def check(completions: list[Chat], **_: object) -> list[float | None]:
        # One at a time, or the kernels would spoil each other's timings.
        return [reward_for(c[-1]["content"], options.task, task["target"]) for c in completions]

    trainer = GRPOTrainer(
        model=options.model,
        reward_funcs=check,
        train_dataset=Dataset.from_list([{"prompt": prompt_for(task)}]),
        args=GRPOConfig(
            output_dir=options.output,
            max_steps=options.steps,
            num_generations=options.group,
            per_device_train_batch_size=options.group,
            max_completion_length=options.tokens,
            bf16=torch.cuda.is_available(),
            logging_steps=1,
            save_strategy="no",
        ),
    )
    trainer.train()
    trainer.save_model()
    trainer.save_state()


if __name__ == "__main__":
    main()
