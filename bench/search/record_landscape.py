#!/usr/bin/env python3
"""Times every setting of kernels/sgemm.cu on this GPU, into a Kernel Tuner cache. It needs CuPy."""

import argparse
import gzip
import itertools
import json
import re
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cupy

SOURCE = (Path(__file__).resolve().parents[1] / "kernels/sgemm.cu").read_text()
KNOB = re.compile(r"(\w+) = \d+; +// knob: (.*)")
SIZE = 2048
CALLS = 3

Setting = dict[str, int]


def build(setting: Setting, architecture: str) -> bytes:
    source = KNOB.sub(lambda knob: f"{knob[1]} = {setting[knob[1]]};", SOURCE)
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(source, "sgemm.cu", [], [])
    nvrtc.compileProgram(program, [f"-arch=sm_{architecture}"])
    return bytes(nvrtc.getCUBIN(program))


def milliseconds(setting: Setting, code: bytes, a: cupy.ndarray, right: cupy.ndarray) -> float:
    module = cupy.cuda.Module()
    module.load(code)
    kernel = module.get_function("multiply")
    tile = setting["kTileM"] * setting["kTileN"]
    launch = (SIZE * SIZE // tile,), (tile // (setting["kPatchM"] * setting["kPatchN"]),)
    c = cupy.zeros_like(a)
    marks = [cupy.cuda.Event() for _ in range(CALLS + 1)]
    for mark in marks:
        kernel(*launch, (a, a, c))
        mark.record()
    if not cupy.allclose(c, right, rtol=1e-3):
        raise SystemExit(f"{setting} gives a wrong product")
    return float(statistics.median(map(cupy.cuda.get_elapsed_time, marks, marks[1:])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="the .json.gz file to write")
    parser.add_argument("--arch", default="90")
    options = parser.parse_args()

    knobs = {name: list(map(int, values.split())) for name, values in KNOB.findall(SOURCE)}
    requirements = re.findall(r"// require: (.*)", SOURCE)
    every = (dict(zip(knobs, each, strict=True)) for each in itertools.product(*knobs.values()))
    settings = [each for each in every if all(eval(rule, {}, each) for rule in requirements)]
    with ProcessPoolExecutor() as pool:
        codes = list(pool.map(build, settings, itertools.repeat(options.arch), chunksize=8))

    a = cupy.random.random((SIZE, SIZE), dtype=cupy.float32)
    right = a @ a
    cache = {}
    for setting, code in zip(settings, codes, strict=True):
        time = round(milliseconds(setting, code, a, right), 4)
        cache[",".join(map(str, setting.values()))] = {**setting, "time": time}
    landscape = {
        "device_name": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "kernel_name": "multiply",
        "problem_size": [SIZE, SIZE],
        "tune_params_keys": list(knobs),
        "tune_params": knobs,
        "objective": "time",
        "cache": cache,
    }
    options.cache.write_bytes(gzip.compress(json.dumps(landscape).encode(), mtime=0))
    print(f"{len(cache)} settings")


if __name__ == "__main__":
    main()
