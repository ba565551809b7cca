"""Builds a native kernel as a shared library, with no framework header."""

from pathlib import Path

import torch


def build_library(
    folder: Path, name: str, sources: list[str], flags: list[str], link: list[str], gpu: str | None
) -> str:
    """Returns its path. `gpu` is an architecture such as "90a", or empty for the GPU at hand."""
    from torch.utils import cpp_extension

    # Or copies of one library would share the statics of their inline functions.
    hidden = "-fvisibility=hidden"
    host, device, link = [hidden, *flags], [], ["-Wl,-Bsymbolic", *link]
    if gpu is not None:
        if not gpu:
            major, minor = torch.cuda.get_device_capability()
            gpu = f"{major}{minor}" + "a" * (major >= 9)
        host = [hidden]
        device = [f"-gencode=arch=compute_{gpu},code=sm_{gpu}", f"-Xcompiler={hidden}", *flags]
        link = [f"-L{cpp_extension.CUDA_HOME}/lib64/stubs", *link]
    path: str = cpp_extension.load(
        name,
        [str(folder / each) for each in sources],
        extra_cflags=host,
        extra_cuda_cflags=device,
        extra_ldflags=link,
        extra_include_paths=[str(folder)],
        is_python_module=False,
    )
    return path
