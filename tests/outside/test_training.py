"""TRL trains on the output of `cultivar dataset`, and on the reward of `cultivar check`.

To be cheap on a CPU, the model keeps only the first of its 30 layers. So these tests show that the
data and the reward reach the weights, and not that the model gets better.
"""

import json
import math
import runpy
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from datasets import Dataset, load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GRPO = Path(__file__).resolve().parents[2] / "examples/training/grpo.py"


def fenced(code):
    return f"```cpp\n{code}```"


def script(product, name, body):
    path = product.write(name, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def data(shared_product):
    """Loads a set from a search that tried a slower kernel, a wrong one, and that one's repair."""
    product = shared_product
    replies = [
        ("Nap longer.", product.kernel(nap=9000)),
        ("Never nap.", product.kernel(nap=0, formula="gain + x[i]")),
        ("Fix.", product.kernel(nap=0)),
    ]
    for turn, (idea, code) in enumerate(replies):
        product.write(f"replies/{turn}", f"IDEA: {idea}\n{fenced(code)}")
    script(product, "model", 'set -- "$HOME"/replies/*; cat "$1" && rm "$1"')
    settings = ["--config", "settings.yaml", "--set", "skills.offered=0", "--set", "search.seed=3"]
    product.run("run", "task", "--model", "command:./model", "--candidates", "4", *settings)
    product.run("dataset", "--output", "data")

    def load(name):
        file = product.folder / f"data/{name}.jsonl"
        cache = product.folder / "datasets"
        return load_dataset("json", data_files=str(file), split="train", cache_dir=str(cache))

    return load


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    """The folder of the model, cut to one layer."""
    folder = tmp_path_factory.mktemp("model")
    model = AutoModelForCausalLM.from_pretrained(MODEL, num_hidden_layers=1, dtype=torch.float32)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)
    return str(folder)


def cheaply(folder, **changes):
    return {
        "output_dir": str(folder),
        "max_steps": 2,
        "per_device_train_batch_size": 1,
        # Prompts are long, and TRL's default length would cut the reply off.
        "max_length": None,
        "learning_rate": 1e-5,
        "use_cpu": True,
        "bf16": False,
        "activation_checkpointing": False,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "save_strategy": "no",
        "disable_tqdm": True,
    } | changes


def assert_trained(log, model, original):
    """Returns the two steps' records."""
    steps = [record for record in log if "loss" in record]
    assert len(steps) == 2
    assert all(math.isfinite(step["loss"]) for step in steps)
    assert any(step["grad_norm"] > 0 for step in steps)
    before = AutoModelForCausalLM.from_pretrained(original).state_dict()
    after = model.state_dict()
    assert all(weights.isfinite().all() for weights in after.values())
    assert any(not torch.equal(before[name], after[name]) for name in before)
    return steps


@pytest.mark.parametrize("name", ["sft", "infill", "repair"])
def test_sft_learns_the_reply_and_not_the_prompt(data, small_model, tmp_path, name):
    rows = data(name)
    trainer = SFTTrainer(small_model, args=SFTConfig(**cheaply(tmp_path)), train_dataset=rows)
    (labels,) = next(iter(trainer.get_train_dataloader()))["labels"]
    taught = trainer.processing_class.decode(labels[labels >= 0], skip_special_tokens=True)
    assert taught.strip() == rows[0]["completion"][0]["content"]
    assert "kNap = 0;" in taught

    trainer.train()

    first, second = assert_trained(trainer.state.log_history, trainer.model, small_model)
    assert second["loss"] < first["loss"]


def test_dpo_comes_to_prefer_the_faster_kernel(data, small_model, tmp_path):
    rows = data("preference")
    assert "kNap = 0;" in rows[0]["chosen"][0]["content"]
    assert "kNap = 9000;" in rows[0]["rejected"][0]["content"]
    trainer = DPOTrainer(small_model, args=DPOConfig(**cheaply(tmp_path)), train_dataset=rows)

    trainer.train()

    _, second = assert_trained(trainer.state.log_history, trainer.model, small_model)
    assert second["rewards/margins"] > 0


@pytest.mark.parametrize("reply", ["No code.", "```cpp\nint cut", fenced("\n"), fenced("\0\n")])
def test_reply_that_holds_no_kernel_earns_nothing(product, reply):
    reward_for = runpy.run_path(str(GRPO))["reward_for"]
    assert reward_for(reply, product.folder / "task", "cpu") == 0


@pytest.fixture
def unsure_model(product, small_model, tmp_path):
    """Has a right kernel and a wrong one by heart, since GRPO needs rewards that differ."""
    task = json.loads(product.run("task", "task", "--no-probe", "--json"))
    prompt = runpy.run_path(str(GRPO))["prompt_for"](task)
    kernel = 'extern "C" void run(const float* x, float g, float* y, long n) {\n'
    kernel += "  while (n--) y[n] = g %s x[n];\n}\n"
    rows = Dataset.from_list(
        [
            {
                "prompt": prompt,
                "completion": [{"role": "assistant", "content": fenced(kernel % op)}],
            }
            for op in "*+"
        ]
    )
    settings = cheaply(tmp_path, max_steps=40, per_device_train_batch_size=2, learning_rate=3e-3)
    trainer = SFTTrainer(small_model, args=SFTConfig(**settings), train_dataset=rows)
    trainer.train()
    trainer.save_model()
    return str(tmp_path)


def test_grpo_example_trains_on_the_rewards_of_check(product, unsure_model):
    group = 6
    recorder = script(
        product,
        "recorder",
        f'report=$({shlex.quote(product.binary)} "$@"); code=$?\n'
        'printf "%s\\n" "$report" | tee -a "$HOME/$1.jsonl"; exit $code',
    )
    limits = ["--steps", "2", "--group", str(group), "--tokens", "80"]
    subprocess.run(
        [sys.executable, GRPO, "task", unsure_model, *limits, "--output", "trained"],
        cwd=product.folder,
        env=product.environment
        | {"CULTIVAR": str(recorder), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"},
        check=True,
        timeout=900,
    )

    trained = product.folder / "trained"
    log = json.loads((trained / "trainer_state.json").read_text())["log_history"]
    steps = assert_trained(log, AutoModelForCausalLM.from_pretrained(trained), unsure_model)
    lines = (product.folder / "check.jsonl").read_text().splitlines()
    reports = [json.loads(line) for line in lines]
    assert {"pass", "wrong"} <= {report["verdict"] for report in reports}
    # A reply without code is not checked, and earns nothing.
    earned = sum(report["reward"] for report in reports) / (2 * group)
    assert statistics.mean(step["reward"] for step in steps) == pytest.approx(earned, rel=1e-5)
