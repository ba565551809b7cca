"""A model goes through the real search, export and Inductor."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from stand_ins import export_references
from torch import nn

import cultivar

CPP_KERNEL = """
#include <cstdint>
static float prepared[8][4];
#define ARGUMENTS const float* x, const float* weight, const float* bias, float* y, int64_t n0
extern "C" void prepare(ARGUMENTS) {
  for (int i = 0; i < 32; ++i) prepared[i % 8][i / 8] = weight[i];
}
extern "C" void run(ARGUMENTS) {
  for (int64_t i = 0; i < n0 * 4; ++i) {
    float sum = bias[i % 4];
    for (int k = 0; k < 8; ++k) sum += x[i / 4 * 8 + k] * prepared[k][i % 4];
    y[i] = sum;
  }
}
"""
CUDA_KERNEL = """
#include <cstdint>
#define ARGUMENTS const float* x, const float* weight, const float* bias, float* y, int64_t n0
static __device__ float prepared[8][4];
static __global__ void transpose(const float* weight) {
  prepared[threadIdx.x % 8][threadIdx.x / 8] = weight[threadIdx.x];
}
static __global__ void multiply(const float* x, const float* bias, float* y) {
  float sum = bias[threadIdx.x];
  for (int k = 0; k < 8; ++k) sum += x[blockIdx.x * 8 + k] * prepared[k][threadIdx.x];
  y[blockIdx.x * 4 + threadIdx.x] = sum;
}
extern "C" void prepare(ARGUMENTS, cudaStream_t stream) { transpose<<<1, 32, 0, stream>>>(weight); }
extern "C" void run(ARGUMENTS, cudaStream_t stream) {
  multiply<<<n0, 4, 0, stream>>>(x, bias, y);
}
"""
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU here")


class Twins(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(8, 4), nn.Linear(8, 4)

    def forward(self, x):
        return self.left(x), self.right(x)


class Crossing(Twins):
    def forward(self, x, y):
        left, right = super().forward(torch.cat([x, y], 1))
        return left + y, right + x


class Deep(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.head = nn.ModuleList(Crossing() for _ in range(40)), nn.Linear(4, 2)

    def forward(self, x, y):
        for layer in self.layers:
            x, y = layer(x, y)
        return self.head(x)


def search_and_export(folder, name):
    quick = ["--set", "judge.shapes=2"]
    for command in (
        ["run", "tasks", "--dir", f"{name}-run", *quick],
        ["export", "--dir", f"{name}-run", "--format", "model", "--output", name],
    ):
        subprocess.run(["cultivar", *command], cwd=folder, check=True)
    return folder / name


def captured(folder, device):
    model = Twins().to(device).eval()
    examples = [torch.randn(rows, 8, device=device) for rows in (2, 4)]
    (task,) = cultivar.capture(model, examples, folder / "tasks", most_products=1).tasks
    return model, task


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    monkeypatch.setattr("cultivar.capturing.LEAST_SHARE", 0)


def test_a_search_with_no_winner_leaves_the_model_as_it_is(tmp_path):
    model, _ = captured(tmp_path, "cpu")
    fast, x = cultivar.apply(model, search_and_export(tmp_path, "none")), torch.randn(3, 8)
    with torch.no_grad():
        torch.testing.assert_close(fast(x), model(x))
    assert not fast.replaced
    assert not list((tmp_path / "none").iterdir())


@pytest.mark.filterwarnings("error:cultivar")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_native_winner_serves_each_site_with_its_own_weights(tmp_path, device):
    model, task = captured(tmp_path, device)
    file, kernel = {"cpu": ("start.cpp", CPP_KERNEL), "cuda": ("start.cu", CUDA_KERNEL)}[device]
    (tmp_path / "tasks" / task.name / file).write_text(kernel)
    fast = cultivar.apply(model, search_and_export(tmp_path, "winners"))

    def assert_same(other):
        """On a GPU, the later calls replay a CUDA graph."""
        for x in torch.randn(3, 3, 8, device=device):
            torch.testing.assert_close(fast(x), other(x))

    with torch.no_grad():
        assert_same(model)
        assert fast.replaced == {task.name: 2}
        other = Twins().to(device)
        assert fast.state_dict().keys() == other.state_dict().keys()
        fast.load_state_dict(other.state_dict())
        assert_same(other)

    # Whether so small a kernel stays is a matter of timing, but it must be judged, and right.
    x = torch.randn(3, 8, device=device)
    verdict = cultivar.verify(model, tmp_path / "winners", [x], baselines=[])
    assert verdict.kept == [task.name] or "times as long" in verdict.dropped[task.name]
    assert verdict.error <= 1


def test_a_new_winner_may_follow_a_long_chain_of_another(tmp_path, caplog):
    caplog.set_level(logging.INFO, "torch._inductor.graph")
    model, example = Deep().eval(), (torch.randn(3, 4), torch.randn(3, 4))
    cultivar.capture(model, [example], tmp_path / "tasks", most_products=2)
    export_references(tmp_path / "tasks", tmp_path / "winners")
    fast = cultivar.apply(model, tmp_path / "winners")
    with torch.no_grad():
        torch.testing.assert_close(fast(*example), model(*example))
    assert sum(fast.replaced.values()) == 41
