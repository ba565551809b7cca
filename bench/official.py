"""Runs SOL-ExecBench's own command line, from a checkout."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BINDING = """
#include <c10/cuda/CUDAStream.h>
#include <torch/extension.h>

extern "C" void run(const void* x, const void* weight, void* y, int64_t rows, cudaStream_t stream);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("call", [](torch::Tensor x, torch::Tensor weight, torch::Tensor y) {
    const auto stream = c10::cuda::getCurrentCUDAStream();
    run(x.data_ptr(), weight.data_ptr(), y.data_ptr(), x.size(0), stream);
  });
}
"""


def evaluate(checkout: Path, task: Path, solution: Path) -> list[float]:
    """The solution's latency on each workload, in microseconds."""
    folders = [str(checkout.resolve() / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    command = [sys.executable, "-c", "from sol_execbench.cli import cli; cli()", str(task)]
    command += ["--solution", str(solution), "--json", "--compile-timeout", "600"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        raise SystemExit(f"the official command failed:\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}")
    traces = [json.loads(line) for line in ran.stdout.splitlines() if line.startswith("{")]
    return [1000 * trace["evaluation"]["performance"]["latency_ms"] for trace in traces]


def latencies_us(checkout: Path, task: Path, kernel: Path) -> list[float]:
    """Of one of our rmsnorm kernels, behind a PyTorch binding."""
    spec = {
        "languages": ["cuda_cpp"],
        "entry_point": "binding.cpp::call",
        "binding": "torch",
        "compile_options": {"cuda_cflags": ["-O3"]},
    }
    sources = {"kernel.cu": kernel.read_text(), "binding.cpp": BINDING}
    return evaluate_sources(checkout, task, spec, sources)


def run_triton(checkout: Path, task: Path, kernel: Path) -> list[float]:
    spec = {"languages": ["triton"], "entry_point": "kernel.py::run"}
    return evaluate_sources(checkout, task, spec, {"kernel.py": kernel.read_text()})


def evaluate_sources(
    checkout: Path, task: Path, spec: Mapping[str, object], sources: dict[str, str]
) -> list[float]:
    solution = {
        "name": "same_kernel",
        "definition": json.loads((task / "definition.json").read_text())["name"],
        "author": "cultivar",
        "spec": {"target_hardware": ["LOCAL"], "destination_passing_style": True, **spec},
        "sources": [{"path": path, "content": content} for path, content in sources.items()],
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "solution.json"
        file.write_text(json.dumps(solution))
        return evaluate(checkout, task, file)


def solutions_a_minute(checkout: Path, task: Path, at_once: int) -> float:
    """On the task's own CUDA solution, which each run builds afresh."""
    started = time.monotonic()
    solutions = [task / "solution_cuda.json"] * at_once
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(lambda solution: evaluate(checkout, task, solution), solutions))
    return 60 * at_once / (time.monotonic() - started)
