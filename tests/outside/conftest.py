"""The real binary, with a tiny task whose kernels differ in speed by far more than noise."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


class Product:
    """Runs commands in a folder that is also their home, and so has no keys or learned skills."""

    binary = str(Path(os.environ.get("CULTIVAR", ROOT / "build/bin/cultivar")).resolve())

    def __init__(self, folder):
        self.folder = folder
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}
        definition = {
            "name": "scale",
            "description": "y = gain * x",
            "axes": {"n": {"type": "var"}},
            "inputs": {
                "x": {"shape": ["n"], "dtype": "float32"},
                "gain": {"shape": None, "dtype": "float32"},
            },
            "outputs": {"y": {"shape": ["n"], "dtype": "float32"}},
        }
        gain = {"type": "scalar", "value": 1.5}
        workload = {"uuid": "w", "axes": {"n": 1000}, "inputs": {"gain": gain}}
        self.write("task/definition.json", json.dumps(definition))
        self.write("task/workload.jsonl", json.dumps(workload))
        self.write("task/reference.cpp", self.kernel(nap=0))
        self.write("task/start.cpp", self.kernel(nap=4000))
        self.write(
            "settings.yaml",
            "search: {islands: 1, crossover_rate: 0}\njudge: {sanitize: false}\n",
        )

    @staticmethod
    def kernel(nap, formula="gain * x[i]"):
        """Sleeps for `nap` microseconds first."""
        return f"""#include <stdint.h>
#include <unistd.h>
constexpr int kNap = {nap};
extern "C" void run(const float* x, float gain, float* y, int64_t n) {{
  if (kNap > 0) usleep(kNap);
  for (int64_t i = 0; i < n; ++i) y[i] = {formula};
}}
"""

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, *arguments, **streams):
        return subprocess.Popen(
            [self.binary, *arguments], cwd=self.folder, env=self.environment, text=True, **streams
        )

    def run(self, *arguments, stdin=""):
        """Returns the standard output of a command that must succeed."""
        done = subprocess.run(
            [self.binary, *arguments],
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout


@pytest.fixture
def product(tmp_path_factory):
    return Product(tmp_path_factory.mktemp("own"))


@pytest.fixture(scope="module")
def shared_product(tmp_path_factory):
    return Product(tmp_path_factory.mktemp("shared"))
