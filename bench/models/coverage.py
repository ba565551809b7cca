"""Captures twenty timm and transformers models, and applies their own references as winners.

    PYTHONPATH=python:tests/python python bench/models/coverage.py [--inductor] [NAME...]

The models have random weights, and those of transformers are cut down to two narrow layers. Each is
captured at batch sizes 2 and 4, and then called at 3. This shows that regions are found, matched
and replaced rightly. It involves no search, and shows no speed-up.
"""

import argparse
import contextlib
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from stand_ins import export_references, without_inductor

import cultivar
from cultivar.accuracy import Expected
from cultivar.calls import calls_of

SMALL = {
    "hidden_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 512,
    "vocab_size": 512,
    "pad_token_id": 0,
}
GROUPED = SMALL | {"num_key_value_heads": 2, "head_dim": 32, "use_cache": False}
# By name, the side of an image.
TIMM = {
    "resnet18": 64,
    "resnext50_32x4d": 64,
    "mobilenetv3_small_100": 64,
    "regnety_002": 64,
    "densenet121": 64,
    "vit_tiny_patch16_224": 224,
    "mixer_s32_224": 224,
    "poolformer_s12": 64,
    "mobilevit_xxs": 64,
    "levit_128s": 224,
}
TRANSFORMERS: dict[str, dict[str, Any]] = {
    "roberta": SMALL,
    "distilbert": {"dim": 128, "n_layers": 2, "n_heads": 4, "hidden_dim": 512},
    "albert": SMALL,
    "deberta-v2": SMALL,
    "gpt2": {"n_embd": 128, "n_layer": 2, "n_head": 4, "use_cache": False},
    "llama": GROUPED,
    "gemma2": GROUPED,
    "gpt_neox": SMALL | {"use_cache": False},
    "t5": {"d_model": 128, "num_layers": 2, "num_heads": 4, "d_ff": 512, "use_cache": False},
    "mixtral": GROUPED | {"num_local_experts": 4},
}


def load(name: str) -> tuple[Any, Callable[[int], Any]]:
    """The model, and what makes its arguments for a batch size."""
    if name in TIMM:
        return timm.create_model(name), lambda batch: torch.randn(batch, 3, TIMM[name], TIMM[name])
    config = transformers.AutoConfig.for_model(name, **TRANSFORMERS[name])

    def arguments(batch: int) -> Any:
        ids = torch.randint(5, 500, (batch, 32))
        mask = (torch.arange(32) < torch.randint(20, 32, (batch, 1))).long()
        more = {"decoder_input_ids": ids[:, :8].clone()} if config.is_encoder_decoder else {}
        return {"input_ids": ids, "attention_mask": mask} | more

    return transformers.AutoModel.from_config(config), arguments


def try_model(name: str, folder: Path) -> tuple[bool, str]:
    model, arguments = load(name)
    with contextlib.redirect_stdout(io.StringIO()):
        captured = cultivar.capture(model.eval(), [arguments(2), arguments(4)], folder / "tasks")
    export_references(folder / "tasks", folder / "winners")
    fast = cultivar.apply(model, folder / "winners")
    excess = Expected(calls_of(model, [arguments(3)])[0]).excess(fast)
    replaced = sum(fast.replaced.values())
    return replaced > 0 and excess <= 1, (
        f"{len(captured.tasks)} tasks, {sum(each.share for each in captured.tasks):.0%} of the "
        f"time; {replaced} of {sum(each.calls for each in captured.tasks)} regions replaced; "
        f"error {excess:.0%} of the limit"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*TIMM, *TRANSFORMERS])
    parser.add_argument("--inductor", action="store_true", help="compile the rest, which is slow")
    options = parser.parse_args()
    passed = 0
    for name in options.names:
        torch.manual_seed(0)
        torch.compiler.reset()
        compiler = contextlib.nullcontext() if options.inductor else without_inductor()
        with tempfile.TemporaryDirectory() as folder, compiler:
            try:
                works, text = try_model(name, Path(folder))
            except Exception as error:
                works, text = False, f"{type(error).__name__}: {error}"
        passed += works
        print(f"{name:22} {'works' if works else 'FAILS'}  {text}", flush=True)
    print(f"{passed} of {len(options.names)} work")


if __name__ == "__main__":
    main()
