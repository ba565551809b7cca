"""What a fork server does once, so that no child has to. None of it opens the device."""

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


def fill_triton_memos() -> None:
    for module, function in TRITON_MEMOS:
        with contextlib.suppress(Exception):
            getattr(importlib.import_module(module), function)()


def warm_up(role: str, target: str) -> None:
    importlib.import_module("torch.utils.flop_counter")
    with ThreadPoolExecutor() as beside:  # Its thread ends here, as it must before a fork.
        if target == "cuda":
            beside.submit(fill_triton_memos)
        with contextlib.suppress(ImportError):
            importlib.import_module("torch._dynamo")  # Any dispatch mode imports it.
        if role == "build":
            importlib.import_module("torch.utils.cpp_extension")
    if role == "build" and target == "cuda":
        with contextlib.suppress(Exception), dry_run.without_data():
            torch.empty(1, device="cuda").exp()
