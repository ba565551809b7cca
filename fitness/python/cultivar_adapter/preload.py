"""What is done before any kernel is known, by a fork server once. None of it opens the device."""

import contextlib
import importlib
from concurrent.futures import ThreadPoolExecutor

import torch

from cultivar_adapter import dry_run

# Each is slow, and remembers its answer. They are private, so any may be missing.
TRITON_MEMOS = [
    ("triton.runtime.cache", "triton_key"),
    ("triton.runtime.build", "platform_key"),
    ("triton.backends.nvidia.driver", "library_dirs"),
]


def import_triton() -> None:
    """As much of it as the first launch of any kernel would."""
    with contextlib.suppress(Exception):
        importlib.import_module("triton.experimental.gluon")


def fill_triton_memos() -> None:
    for module, function in TRITON_MEMOS:
        with contextlib.suppress(Exception):
            getattr(importlib.import_module(module), function)()


def warm_up(role: str, target: str) -> None:
    importlib.import_module("torch.utils.flop_counter")
    builds_triton = role == "build" and target == "cuda"
    with ThreadPoolExecutor() as beside:  # Its threads end here, as they must before a fork.
        if target == "cuda":
            import_triton()
            beside.submit(fill_triton_memos)
        if builds_triton:
            beside.submit(dry_run.compile_tritons_helper)
        with contextlib.suppress(ImportError):
            importlib.import_module("torch._dynamo")  # Any dispatch mode imports it.
        if role == "build":
            importlib.import_module("torch.utils.cpp_extension")
    if builds_triton:
        with contextlib.suppress(Exception), dry_run.without_data():
            torch.empty(1, device="cuda").exp()
