"""A Python kernel, and the archive that carries it from its build to a runner."""

from __future__ import annotations

import importlib
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

import torch

from cultivar_adapter.modes import Listing
from cultivar_adapter.tensors import Json, arguments_of, in_place

SOURCES = "sources"
TRITON_CACHE = "triton"


def import_kernel(folder: Path) -> Any:
    os.environ["TRITON_CACHE_DIR"] = str(folder / TRITON_CACHE)
    sys.path.insert(0, str(folder / SOURCES))
    return importlib.import_module("kernel")


def pack(folder: Path, archive: Path) -> None:
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as packed:
        for part in (SOURCES, TRITON_CACHE):
            for file in (folder / part).rglob("*"):
                packed.write(file, file.relative_to(folder))


def unpack(archive: IO[bytes]) -> Path:
    folder = Path(tempfile.mkdtemp())
    zipfile.ZipFile(archive).extractall(folder)
    # Triton's cache names its files by their absolute paths.
    for index in (folder / TRITON_CACHE).glob("*/__grp__*.json"):
        names = json.loads(index.read_text())["child_paths"]
        index.write_text(json.dumps({"child_paths": {n: str(index.parent / n) for n in names}}))
    return folder


class Kernel:
    """Each public method is a step that the C++ runner asks for by name."""

    def __init__(self, descriptor: int, device: torch.device) -> None:
        self.device = device
        self.arguments: list[Any] = []
        self.traced = False
        torch.set_grad_enabled(False)
        with os.fdopen(descriptor, "rb", closefd=False) as archive:
            self.module = import_kernel(unpack(archive))

    def bind(self, call: Json) -> None:
        self.arguments = arguments_of(call, lambda tensor: in_place(tensor, self.device))

    def prepare(self) -> None:
        if hasattr(self.module, "prepare"):
            self.module.prepare(*self.arguments)

    def announce(self, manner: str) -> None:
        self.traced = manner == "traced"

    def invoke(self) -> list[str] | None:
        if not self.traced:
            self._check_returned(self.module.run(*self.arguments))
            return None
        self.traced = False
        with Listing() as listing:
            self.module.run(*self.arguments)
        return sorted(listing.names)

    def _check_returned(self, value: Any) -> None:
        if isinstance(value, torch.Tensor) and not any(value is each for each in self.arguments):
            raise TypeError("run returned a new tensor; write into the outputs, and return nothing")
