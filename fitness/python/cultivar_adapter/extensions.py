"""PyTorch's C++ extensions: compiled when a kernel is built, and only loaded when it runs.

Importing their module starts CUDA, so a fork server of runners must leave that to its children.
"""

import functools
import importlib.util
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from cultivar_adapter.tensors import Json

FOLDER = "extensions"


class CompilationError(Exception):
    pass


def replace_loaders(load: Callable[..., Any]) -> None:
    """`load` is given PyTorch's own function before its arguments."""
    from torch.utils import cpp_extension

    def through(present: Callable[..., Any]) -> Callable[..., Any]:
        # An earlier kernel's loaders would find that kernel's extensions.
        original = present.args[0] if isinstance(present, functools.partial) else present
        return functools.partial(load, original)

    cpp_extension.load = through(cpp_extension.load)
    cpp_extension.load_inline = through(cpp_extension.load_inline)


def expose_cudnn(links: Path) -> list[str]:
    """Lets -lcudnn find the copy that came with PyTorch. Returns its folders of headers."""
    homes = [home for each in sys.path if (home := Path(each) / "nvidia/cudnn").is_dir()][:1]
    for home in homes:
        links.mkdir()
        for library in (home / "lib").glob("*.so.*"):
            (links / f"{library.name.split('.')[0]}.so").symlink_to(library)
        os.environ["LIBRARY_PATH"] = str(links)
    return [str(home / "include") for home in homes]


def build_into(folder: Path, plan: Json) -> None:
    from torch.utils import cpp_extension

    os.environ["CPATH"] = os.pathsep.join(plan["include"] + expose_cudnn(folder / "links"))
    if (architecture := plan["device"]["architecture"]).startswith("sm_"):
        digits = architecture.strip("sm_af")
        suffix = architecture.partition(digits)[2]
        os.environ["TORCH_CUDA_ARCH_LIST"] = f"{digits[:-1]}.{digits[-1]}{suffix}"
        cpp_extension.CUDA_HOME = str(Path(plan["compiler"]).parent.parent)

    def build(original: Callable[..., Any], name: str, *arguments: Any, **options: Any) -> Any:
        workshop = folder / "workshop" / name
        workshop.mkdir(parents=True, exist_ok=True)
        options |= {"build_directory": str(workshop), "verbose": False}
        try:
            loaded = original(name, *arguments, **options)
        except (RuntimeError, ImportError, OSError) as error:
            raise CompilationError(str(error).replace(f"{workshop}/", "")) from None
        (folder / FOLDER).mkdir(exist_ok=True)
        for library in workshop.glob(f"{name}.so"):
            shutil.copy(library, folder / FOLDER)
        return loaded

    replace_loaders(build)


def load_from(folder: Path) -> None:
    def load(original: Callable[..., Any], name: str, *arguments: Any, **options: Any) -> Any:
        library = folder / FOLDER / f"{name}.so"
        if not library.exists():
            return original(name, *arguments, **options)
        if not options.get("is_python_module", True):
            torch.ops.load_library(library)
            return str(library)
        # pybind11 would give an earlier kernel's module of the same name.
        spec = importlib.util.spec_from_file_location(f"{folder.name}.{name}", library)
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    if (folder / FOLDER).is_dir():
        replace_loaders(load)
