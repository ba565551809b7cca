#!/usr/bin/env python3
"""Times each winner in examples/ beside its baselines, with the judge's default settings.

The baselines are eager PyTorch, torch.compile, and the rivals in bench/rivals, whose adapters are
model-written. With --audit, each winner is then audited too, but with no sanitizer.

Liger and FlashInfer must be importable by the judge's Python: install liger-kernel,
flashinfer-python and flashinfer-jit-cache there, or name their folder in PYTHONPATH. A runner keeps
no cache, so without the last FlashInfer would have to compile in every round.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent import futures
from dataclasses import dataclass, field
from pathlib import Path

from winners_report import read_results, show_kernelbench_means, show_result
from worker import REFERENCE, Json, Worker

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
RIVALS = ROOT / "bench/rivals"


@dataclass
class Winner:
    name: str
    task: Path
    kernel: Path
    rivals: dict[str, Path] = field(default_factory=dict)
    # For each library that has no operator for the task, what it has instead.
    lacking: dict[str, str] = field(default_factory=dict)

    def workloads(self) -> list[str]:
        if not self.task.is_dir():
            return [self.task.stem]
        lines = (self.task / "workload.jsonl").read_text().splitlines()
        return [json.loads(line)["uuid"] for line in lines if line.strip()]


def cublaslt_with_fixed_sizes(task: Path, scratch: Path) -> Path:
    axes = json.loads((task / "definition.json").read_text())["axes"]
    flags = [f"-DFIXED_{name.upper()}={axis['value']}" for name, axis in axes.items()]
    folder = scratch / task.name
    shutil.copytree(RIVALS / "cublaslt", folder, copy_function=shutil.copyfile)
    with (folder / "cultivar.yaml").open("a") as options:
        print(f"flags: {json.dumps(flags)}", file=options)
    return folder


def own_winners(scratch: Path) -> list[Winner]:
    rivals = {
        "gemm-4096": {
            "autotuned cuBLASLt": cublaslt_with_fixed_sizes(EXAMPLES / "gemm-4096", scratch)
        },
        "add-rmsnorm": {"Liger": RIVALS / "liger_add_rmsnorm.py"},
        "packed-swiglu": {
            "Liger": RIVALS / "liger_swiglu.py",
            "FlashInfer": RIVALS / "flashinfer_swiglu.py",
        },
        "model-softmax": {"Liger": RIVALS / "liger_softmax.py"},
        "decode-attention": {
            "SDPA, cuDNN": RIVALS / "sdpa_cudnn.py",
            "SDPA, flash": RIVALS / "sdpa_flash.py",
            "SDPA, efficient": RIVALS / "sdpa_efficient.py",
            "FlashInfer": RIVALS / "flashinfer_attention.py",
        },
        "cublaslt-gemm": {
            "autotuned cuBLASLt": RIVALS / "cublaslt",
            "cuBLASLt's first heuristic": EXAMPLES / "cublaslt-gemm/start.cu",
        },
    }
    lacking = {
        "add-rmsnorm": {"FlashInfer": "its kernel overwrites both inputs, which the task keeps"},
        "model-softmax": {"FlashInfer": "before Blackwell, its kernel takes only float32"},
    }
    return [
        Winner(name, EXAMPLES / name, EXAMPLES / name / "winner.cu", own, lacking.get(name, {}))
        for name, own in rivals.items()
    ]


def kernelbench_winners(checkout: Path) -> list[Winner]:
    winners = []
    for kernel in sorted(EXAMPLES.glob("kernelbench/*/*.cu")):
        problem = checkout / "KernelBench" / kernel.parent.name / f"{kernel.stem}.py"
        winners.append(Winner(str(kernel.relative_to(EXAMPLES).with_suffix("")), problem, kernel))
    return winners


def build_all(winners: list[Winner], options: argparse.Namespace) -> bool:
    """Fills the caches of builds and problems. Says whether every winner was built."""

    def build(winner: Winner, kernel: Path) -> bool:
        command = [options.bin / "cultivar", "check", winner.task, kernel, "--build-only"]
        command += [f"--set={each}" for each in options.set]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        built = ended.returncode == 0
        outcome = "built" if built else f"not built: {(ended.stdout + ended.stderr).strip()}"
        print(f"{winner.name}, {kernel.name}: {outcome}", flush=True)
        return built or kernel != winner.kernel

    with futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        builds = [
            pool.submit(build, winner, kernel)
            for winner in winners
            for kernel in [winner.kernel, *winner.rivals.values()]
        ]
    return all(each.result() for each in builds)


def measure(winner: Winner, worker: Worker, options: argparse.Namespace) -> Json:
    """Every job's raw answer. Kills the worker at the limit."""
    started = time.monotonic()

    def answer(purpose: str, *others: Path) -> Json:
        if (left := started + options.limit - time.monotonic()) > 0:
            job = worker.submit(purpose, *others, winner.kernel, task=winner.task)
            if futures.wait([job], left).done:
                return job.result()
            worker.kill()
        return {"error": {"reason": f"the task took over {options.limit:g} s; raise --limit"}}

    # The judge audits a first contender that beats its bound, unless it is the reference.
    # torch.compile takes longest, so it goes after the rivals, whose times a limit then leaves.
    rivals = {name: answer("baseline", REFERENCE, kernel) for name, kernel in winner.rivals.items()}
    return {
        "name": winner.name,
        "workloads": winner.workloads(),
        "lacking": winner.lacking,
        "rivals": rivals,
        "pytorch": answer("baseline+compiled", REFERENCE),
        "audit": answer("screen+audit") if options.audit else None,
        "seconds": time.monotonic() - started,
    }


def measure_all(winners: list[Winner], output: Path, options: argparse.Namespace) -> bool:
    """One judge serves them while it lasts, so that PyTorch is imported once.

    Says whether every winner was timed.
    """
    waiting = list(winners)
    all_timed = True
    while waiting:
        with Worker(options.bin, waiting[0].task, ["--target=cuda", *options.set]) as worker:
            while waiting:
                result = measure(waiting.pop(0), worker, options)
                with output.open("a") as kept:
                    print(json.dumps(result), file=kept)
                all_timed &= show_result(result)
                sys.stdout.flush()
                if worker.has_ended:
                    break
    return all_timed


def parser_of_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--kernelbench", type=Path, help="its checkout; without, those are skipped")
    add("--only", nargs="+", default=[""], help="winners whose names hold one of these")
    add("--output", type=Path, help="a file to add each task's JSON to; the means count all of it")
    add("--build-only", action="store_true", help="compile everything in parallel, for a later run")
    add("--audit", action="store_true", help="audit each winner, at judge.shapes drawn shapes")
    add("--limit", type=float, default=300, help="seconds for each task (default: %(default)s)")
    add("--bin", type=Path, default=ROOT / "build/bin", help="where cultivar-bench is")
    add("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser


def main() -> int:
    parser = parser_of_options()
    options = parser.parse_args()
    if not (options.bin / "cultivar-bench").exists():
        parser.error(
            f"{options.bin} has no cultivar-bench; build it, or name its folder with --bin"
        )
    if options.kernelbench and not (options.kernelbench / "KernelBench/level1").is_dir():
        parser.error(f"{options.kernelbench} is not a checkout of KernelBench")
    if options.output and not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent} for --output; make it")

    with tempfile.TemporaryDirectory() as scratch:
        # A judge keeps its recent tasks on the device, and KernelBench's largest needs all of it.
        # So each group has a judge of its own.
        groups = [own_winners(Path(scratch))]
        if options.kernelbench:
            groups.append(kernelbench_winners(options.kernelbench))
        else:
            print("KernelBench's problems are skipped; name its checkout with --kernelbench")
        names = [winner.name for group in groups for winner in group]
        for part in options.only:
            if not any(part in name for name in names):
                parser.error(f"--only {part} matches none of: {', '.join(names)}")
        groups = [
            [winner for winner in group if any(part in winner.name for part in options.only)]
            for group in groups
        ]
        if options.build_only:
            return 0 if build_all([winner for group in groups for winner in group], options) else 1
        output = options.output or Path(scratch) / "results.jsonl"
        timed = [measure_all(group, output, options) for group in groups]
        show_kernelbench_means(read_results(output))
    return 0 if all(timed) else 1


if __name__ == "__main__":
    sys.exit(main())
