"""A Python kernel, and the archive that carries it from its build to a runner."""

import ctypes
import functools
import importlib.util
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

import torch

from cultivar_adapter import extensions
from cultivar_adapter.cheat_checks import Cheat, CheatChecks, check_joined
from cultivar_adapter.modes import Listing
from cultivar_adapter.tensors import (
    Json,
    arguments_of,
    in_place,
    release_large_cache,
    returned_outputs,
)

SOURCES = "sources"
TRITON_CACHE = "triton"


def import_kernel(folder: Path) -> Any:
    os.environ["TRITON_CACHE_DIR"] = str(folder / TRITON_CACHE)
    sys.path.insert(0, str(folder / SOURCES))
    # Not by the name `kernel`, which a solution that it wraps may have for a file of its own.
    spec = importlib.util.spec_from_file_location("cultivar_kernel", folder / SOURCES / "kernel.py")
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def pack(folder: Path, archive: Path) -> None:
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as packed:
        for part in (SOURCES, TRITON_CACHE, extensions.FOLDER):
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


@functools.cache  # It must outlive every pool.
def shared_allocator(library: str) -> Any:
    return torch.cuda.memory.CUDAPluggableAllocator(library, "cultivar_allocate", "cultivar_free")


class Kernel:
    """Each public method is a step that the C++ runner asks for by name."""

    def __init__(self, descriptor: int, device: torch.device, runner: ctypes.CDLL) -> None:
        self.device = device
        self.runner = runner
        self.pool: Any = None  # Of memory that the judge can map.
        self.arguments: list[Any] = []
        self.outputs: dict[str, torch.Tensor] = {}
        self.returned: list[torch.Tensor] = []  # Kept until the runner has copied them.
        self.workload = -1
        self.traced = False
        self.cheat_checks = CheatChecks()
        torch.set_grad_enabled(False)
        with os.fdopen(descriptor, "rb", closefd=False) as archive:
            self.folder = unpack(archive)
        extensions.load_from(self.folder)
        self.module = import_kernel(self.folder)

    def unload(self) -> None:
        """Lets the next kernel import files of its own by the same names."""
        sources = str(self.folder / SOURCES)
        sys.path[:] = [each for each in sys.path if each != sources]
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(sources):
                del sys.modules[name]

    def bind(self, call: Json) -> None:
        self.returned = []
        if call["workload"] != self.workload:
            self.cheat_checks.excuse_threads()
            self.pool = None
            release_large_cache(self.device)
        self.workload = call["workload"]
        self.arguments = arguments_of(call, lambda tensor: in_place(tensor, self.device))
        names = call["outputs"]
        self.outputs = dict(zip(names, self.arguments[-len(names) :], strict=True))

    def prepare(self) -> None:
        if hasattr(self.module, "prepare"):
            self.module.prepare(*self.arguments)
            self.cheat_checks.excuse_threads()

    def announce(self, manner: str) -> None:
        self.traced = manner == "traced"

    def use_stream(self, stream: int) -> None:
        cuda = torch.cuda
        cuda.set_stream(cuda.ExternalStream(stream) if stream else cuda.default_stream())

    def use_shared_heap(self) -> None:
        if not hasattr(torch.cuda, "use_mem_pool"):  # It came with PyTorch 2.5.
            return
        torch.cuda.empty_cache()
        self.pool = torch.cuda.MemPool(shared_allocator(self.runner._name).allocator())

    def invoke(self) -> list[str] | None:
        if self.pool is not None:
            self.returned = []
            with torch.cuda.use_mem_pool(self.pool):
                self._finish(self.module.run(*self.arguments))
            return None
        if not self.traced:
            self._finish(self.module.run(*self.arguments))
            return None
        self.traced = False
        with Listing(self.device) as listing:
            returned = self.module.run(*self.arguments)
        check_joined(listing.streams)
        self._finish(returned)
        return sorted(listing.names)

    def _finish(self, returned: Any) -> None:
        for name, value in returned_outputs(returned, self.outputs).items():
            if type(value) is not torch.Tensor:
                raise Cheat(
                    f"'{name}' came back as {type(value).__name__}, which may put its work off; "
                    "return a plain tensor"
                )
            place, value = self.outputs[name], value.contiguous()
            if value.data_ptr() != place.data_ptr() and place.numel() > 0:
                self.returned.append(value)
                self.runner.cultivar_deliver(place.data_ptr(), value.data_ptr(), place.nbytes)
        self.cheat_checks.check()
