"""Builds a Python kernel, with no device.

The kernel is called on tensors that have shapes and no data, and each Triton launch only compiles.
Whatever that cannot reach is compiled in the runner's warm-up call instead.
"""

import contextlib
import inspect
import json
import os
import tempfile
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from cultivar_adapter import extensions
from cultivar_adapter.errors import explain
from cultivar_adapter.kernel import SOURCES, TRITON_CACHE, import_kernel, pack
from cultivar_adapter.tensors import Json, arguments_of, dtype_of

UNFINISHED = "note: it could not all be compiled ahead of time: "
# These are the kernel's fault whatever its tensors hold.
MISTAKES = ("SyntaxError", "ImportError", "NameError", "CompilationError", "PTXASError")

# Files that every Triton kernel's cache needs, by their paths in it.
common_cache: dict[Path, bytes] = {}


class WrongSignature(Exception):
    pass


@contextlib.contextmanager
def without_data() -> Iterator[None]:
    from torch._subclasses.fake_tensor import FakeTensorMode

    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        yield


def compile_tritons_helper() -> None:
    """For a fork server. If it fails, each build compiles its own."""
    from triton.backends.nvidia import driver

    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        driver.CudaUtils()
        for file in Path(cache).glob("*/*.so"):
            common_cache[file.relative_to(cache)] = file.read_bytes()


def pretend_device(device: Json) -> None:
    """Answers the questions that kernels ask of PyTorch before they launch."""
    major, minor = divmod(int(device["architecture"].strip("sm_af")), 10)
    card = types.SimpleNamespace(
        name=device["name"], major=major, minor=minor, multi_processor_count=device["units"] or 1
    )
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_properties = lambda *_: card
    torch.cuda.get_device_capability = lambda *_: (major, minor)
    with contextlib.suppress(ImportError):
        compile_instead_of_launching(10 * major + minor)


def compile_instead_of_launching(capability: int) -> None:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.backends.nvidia import driver

    class Absent(driver.CudaDriver):  # type: ignore[misc]
        def __init__(self) -> None:
            self.get_current_device = lambda: 0
            self.get_current_stream = lambda *_: 0

        def get_current_target(self) -> Any:
            return GPUTarget("cuda", capability, 32)

    launch = triton.JITFunction.run

    def compile_only(function: Any, *arguments: Any, **options: Any) -> Any:
        compiled = launch(function, *arguments, **{**options, "warmup": True})
        with contextlib.suppress(Exception):  # Triton's own C needs the driver's library.
            driver.CudaUtils()
            driver.CudaLauncher(compiled.src, compiled.metadata)
        return compiled

    def compile_each(tuner: Any, *arguments: Any, **options: Any) -> None:
        errors = []
        for config in tuner.configs:
            try:
                tuner.fn.run(*arguments, **options, **config.all_kwargs())
            except Exception as error:  # The tuner may prune this one, or pass over it.
                errors.append(error)
        if errors and any(config.pre_hook for config in tuner.configs):
            raise RuntimeError("its settings have hooks, which need the device")
        if len(errors) == len(tuner.configs):
            raise errors[0]

    def load_nothing(compiled: Any) -> None:
        """A kernel may keep what a launch returns, and launch that directly to save time."""
        compiled.n_regs = compiled.n_spills = 0
        compiled._run = lambda *_: None

    triton.runtime.driver.set_active(Absent())
    triton.compiler.CompiledKernel._init_handles = load_nothing
    triton.JITFunction.run = compile_only
    triton.runtime.Autotuner.run = compile_each


def stand_in(tensor: Json) -> torch.Tensor:
    if tensor["strides"]:
        return torch.empty_strided(
            tensor["dims"], tensor["strides"], dtype=dtype_of(tensor), device="cuda"
        )
    return torch.empty(tensor["dims"], dtype=dtype_of(tensor), device="cuda")


def checked_import(folder: Path, plan: Json) -> Any:
    module = import_kernel(folder)
    try:
        inspect.signature(module.run).bind(*plan["calls"][0]["arguments"])
    except (AttributeError, TypeError) as error:
        wanted = plan["signature"]
        raise WrongSignature(
            f"kernel.py must have `{wanted}`, and fill the outputs: {error}"
        ) from None
    return module


def call_without_data(folder: Path, plan: Json) -> None:
    pretend_device(plan["device"])
    for path, content in common_cache.items():
        (folder / TRITON_CACHE / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / TRITON_CACHE / path).write_bytes(content)
    with without_data():
        module = checked_import(folder, plan)
        for call in plan["calls"]:
            arguments = arguments_of(call, stand_in)
            if hasattr(module, "prepare"):
                module.prepare(*arguments)
            module.run(*arguments)


def uses_cute(folder: Path) -> bool:
    """CuTe DSL compiles nothing without a device, and may hang on tensors that have no data."""
    return any(b"import cutlass" in file.read_bytes() for file in (folder / SOURCES).rglob("*.py"))


def check(target: str, folder: Path, plan: Json) -> int:
    extensions.build_into(folder, plan)
    try:
        if target != "cuda":
            checked_import(folder, plan)
        elif uses_cute(folder):
            checked_import(folder, plan)
            print(f"{UNFINISHED}CuTe DSL needs the device", flush=True)
        else:
            call_without_data(folder, plan)
    except BaseException as error:
        text = explain(error).replace(f"{folder / SOURCES}/", "")
        kinds = {kind.__name__ for kind in type(error).__mro__}
        is_mistake = kinds.intersection(MISTAKES) and not plan["guesses"]
        is_mistake = is_mistake or isinstance(error, extensions.CompilationError)
        if target != "cuda" or isinstance(error, WrongSignature) or is_mistake:
            print(text, flush=True)
            return 1
        print(f"{UNFINISHED}{text.splitlines()[0]}", flush=True)
    return 0


def build(target: str) -> int:
    folder = Path.cwd()
    plan = json.loads((folder / "plan.json").read_text())
    # Native code, such as an extension's, may crash on tensors that have no data.
    if (child := os.fork()) == 0:
        os._exit(check(target, folder, plan))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code > 0:
        return code
    if code < 0:
        print(f"{UNFINISHED}it cannot run without a device")
    pack(folder, folder / plan["output"])
    return 0
