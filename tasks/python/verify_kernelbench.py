"""Has KernelBench judge a solution, as its run_and_check.py does, and writes what it said.

verify_kernelbench.py PROBLEM SOLUTION RESULT
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import torch
from kernelbench.eval import eval_kernel_against_ref
from kernelbench.kernel_static_checker import validate_kernel_static


def backend_of(solution: str) -> str:
    if "@triton." in solution:
        return "triton"
    return "cute" if "import cutlass" in solution else "cuda"


def judge(problem: str, solution: str) -> dict[str, Any]:
    backend = backend_of(solution)
    allowed, errors, _ = validate_kernel_static(solution, backend=backend, precision="fp32")
    if not allowed:
        return {"reason": "its static check says: " + "; ".join(errors)}
    os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
    found = eval_kernel_against_ref(
        problem,
        solution,
        num_correct_trials=5,
        num_perf_trials=100,
        measure_performance=True,
        build_dir=str(Path.cwd() / "built"),
        device=torch.device("cuda:0"),
        backend=backend,
        check_for_excessive_speedup=False,
    )
    if found is None or not found.correctness or found.runtime <= 0:
        return {"reason": str(found.metadata if found else "it could not be built")}
    return {"latency_ms": found.runtime, "fastest_ms": found.runtime_stats["min"]}


if __name__ == "__main__":
    problem, solution, result = map(Path, sys.argv[1:])
    result.write_text(json.dumps(judge(problem.read_text(), solution.read_text())))
