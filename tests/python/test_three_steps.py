"""A model goes through the real search, export and Inductor."""

import os
import subprocess
import sys
from pathlib import Path

import torch
from torch import nn

import cultivar

KERNEL = """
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


class Twins(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(8, 4), nn.Linear(8, 4)

    def forward(self, x):
        return self.left(x), self.right(x)


def search_and_export(folder, name):
    quick = ["--set", "judge.shapes=2"]
    for command in (
        ["run", "tasks", "--dir", f"{name}-run", *quick],
        ["export", "--dir", f"{name}-run", "--format", "model", "--output", name],
    ):
        subprocess.run(["cultivar", *command], cwd=folder, check=True)
    return folder / name


def test_a_native_winner_serves_each_site_with_its_own_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    monkeypatch.setattr("cultivar.capturing.LEAST_SHARE", 0)
    model, x = Twins().eval(), torch.randn(3, 8)
    examples = [torch.randn(2, 8), torch.randn(4, 8)]
    (task,) = cultivar.capture(model, examples, tmp_path / "tasks", most_products=1).tasks

    fast = cultivar.apply(model, search_and_export(tmp_path, "none"))
    assert not list((tmp_path / "none").iterdir())

    (tmp_path / "tasks" / task.name / "start.cpp").write_text(KERNEL)
    fast = cultivar.apply(model, search_and_export(tmp_path, "winners"))
    with torch.no_grad():
        torch.testing.assert_close(fast(x), model(x))
        assert fast.replaced == {task.name: 2}
        other = Twins()
        assert fast.state_dict().keys() == other.state_dict().keys()
        fast.load_state_dict(other.state_dict())
        torch.testing.assert_close(fast(x), other(x))

    # Whether so small a kernel stays is a matter of timing, but it must be judged, and right.
    verdict = cultivar.verify(model, tmp_path / "winners", [x], baselines=[])
    assert verdict.kept == [task.name] or "times as long" in verdict.dropped[task.name]
    assert verdict.error <= 1
