#!/usr/bin/env python3
"""Compares a CUDA kernel, on its task's largest workload, with a plain copy of the same bytes.

Both are timed by `cultivar check`. The copy reads half of the workload's bytes and writes the other
half, once by cudaMemcpyAsync and once by a simple kernel; the faster of the two is the mark.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

SIGNATURE = 'extern "C" void run(const int8_t* x, int8_t* y, int64_t n, cudaStream_t stream)'
HEAD = "#include <cuda_runtime.h>\n#include <cstdint>\n"
COPIES = {
    "cudaMemcpyAsync": f"""{HEAD}{SIGNATURE} {{
  cudaMemcpyAsync(y, x, n, cudaMemcpyDeviceToDevice, stream);
}}""",
    "16 bytes a thread": f"""{HEAD}
__global__ void copy(const uint4* x, uint4* y, int64_t count) {{
  const int64_t i = blockIdx.x * int64_t{{256}} + threadIdx.x;
  if (i < count) y[i] = x[i];
}}
{SIGNATURE} {{
  copy<<<(n / 16 + 255) / 256, 256, 0, stream>>>((const uint4*)x, (uint4*)y, n / 16);
}}""",
}


def largest_workload(cultivar: str, task: Path, kernel: Path) -> dict[str, Any]:
    command = [cultivar, "check", str(task), str(kernel), "--json", "--set", "judge.calls=20"]
    checked = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if checked.returncode != 0:
        raise SystemExit(f"{kernel} did not pass: {checked.stdout}")
    workloads: list[dict[str, Any]] = json.loads(checked.stdout)["workloads"]
    return max(workloads, key=lambda workload: workload["bytes"])


def write_copy_task(folder: Path, workloads: list[dict[str, Any]]) -> None:
    """One that moves as many bytes as each of these workloads."""
    tensor = {"shape": ["n"], "dtype": "int8"}
    axes = {"n": {"type": "var"}}
    definition = {"name": "copy", "axes": axes, "inputs": {"x": tensor}, "outputs": {"y": tensor}}
    exact = {"max_atol": 0, "max_rtol": 0, "required_matched_ratio": 1}
    sizes = [workload["bytes"] // 32 * 16 for workload in workloads]
    copies = [
        {"uuid": f"copy-{i}", "axes": {"n": size}, "inputs": {}, "tolerance": exact}
        for i, size in enumerate(sizes)
    ]
    (folder / "definition.json").write_text(json.dumps(definition))
    (folder / "workload.jsonl").write_text("\n".join(map(json.dumps, copies)))
    (folder / "reference.cu").write_text(COPIES["cudaMemcpyAsync"])


def show(name: str, workload: dict[str, Any]) -> float:
    latency: float = workload["latency_us"]
    print(
        f"{name:20} {latency:8.2f} us {workload['bytes'] / latency / 1e3:6.0f} GB/s"
        f"  ({workload['samples']} calls, noise {workload['noise']:.1%})"
    )
    return latency


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("kernel", type=Path)
    parser.add_argument("--cultivar", default="build/bin/cultivar")
    arguments = parser.parse_args()

    workload = largest_workload(arguments.cultivar, arguments.task, arguments.kernel)
    kernel_us = show("kernel", workload)
    copies_us = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_copy_task(folder, [workload])
        for label, source in COPIES.items():
            (folder / "copy.cu").write_text(source)
            copy = largest_workload(arguments.cultivar, folder, folder / "copy.cu")
            copies_us.append(show(label, copy))
    print(f"the kernel takes {kernel_us / min(copies_us):.3f} times as long as the faster copy")


if __name__ == "__main__":
    main()
