"""Searches of the definitions in trace/, with no model, on a GPU if PyTorch has one."""

import json
import os
import re
import shutil
from pathlib import Path

import torch

HERE = Path(__file__).parent
TARGET = "cuda" if torch.cuda.is_available() else "cpu"
SUFFIX = ".cu" if TARGET == "cuda" else ".cpp"
WIDTH, EPS = 512, 1e-5
PASSED_ON = ["PYTHONPATH", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "XDG_CACHE_HOME"]
QUICK = ["--set=judge.sanitize=false", "--set=judge.torch_compile=off", "--set=judge.shapes=4"]


def definition(name):
    return HERE / f"trace/definitions/rmsnorm/{name}_h{WIDTH}.json"


def start_for(product, name, kind):
    """`kind` is native, python, library or tvm-ffi."""
    kernels = HERE / "kernels"
    if kind == "python":
        return kernels / f"{name}_{'triton' if TARGET == 'cuda' else 'torch'}.py"
    if kind == "library":
        return kernels / f"{name}_library.py"
    header = (kernels / "rows.h").read_text()
    if kind == "native":
        product.write("start/rows.h", header)
        return product.write(f"start/kernel{SUFFIX}", (kernels / f"{name}.cpp").read_text()).parent
    solution = {
        "name": "mine",
        "definition": definition(name).stem,
        "author": "me",
        "spec": {
            "language": "cuda" if TARGET == "cuda" else "cpp",
            "target_hardware": [TARGET],
            "entry_point": f"src/main{SUFFIX}::{name}",
        },
        "sources": [
            {"path": "rows.h", "content": header},
            {"path": f"src/main{SUFFIX}", "content": (kernels / f"{name}_tvm_ffi.cpp").read_text()},
        ],
    }
    return product.write("solution.json", json.dumps(solution))


def exported(product, name, kind, form):
    """The export's folder. It is moved, since a user's is too."""
    for variable in PASSED_ON:
        if variable in os.environ:
            product.environment[variable] = os.environ[variable]
    start = start_for(product, name, kind)
    product.run("run", definition(name), f"--start={start}", f"--target={TARGET}", *QUICK)
    product.run("export", f"--format={form}")
    folder = product.folder / "cultivar-export" / form / definition(name).stem
    return shutil.move(folder, product.folder / "served")


def numbers(*shape, dtype=torch.float16, scale=1.0):
    return (scale * torch.randn(*shape, device=TARGET)).to(dtype)


def rmsnorm(x, weight, eps=EPS):
    x = x.float()
    return (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps) * weight).to(weight.dtype)


def assert_close(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=0.02, atol=0.02)


def replayed(call, refill):
    """What `call` gives in a CUDA graph, after `refill` has changed its inputs."""
    call()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        returned = call()
    refill()
    graph.replay()
    return returned


def assert_launches_only_our_kernel(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        call()
        torch.cuda.synchronize()
    names = " ".join(each.name for each in profile.events() if each.device_type.name == "CUDA")
    assert "normalize_rows" in names and not re.search("flashinfer|at::|Memcpy", names), names
