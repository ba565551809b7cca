"""Runs the `sh` blocks of each guide as a reader would: in order, in one shell, in a new folder."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from host import ROOT, Host, until

GUIDES = ROOT / "docs/guides"
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```sh\n((?s:.*?))^```$", re.MULTILINE)

REPLY = """IDEA: Fuse the three passes into one loop.
```cpp
#include <cmath>
constexpr int kReply = {number};
extern "C" void run(const float* __restrict x, float* __restrict out) {{
  for (int i = 0; i < 256 * 1024; ++i) out[i] = x[i] / (1 + std::fabs(x[i]));
}}
```
"""


def commands(page):
    """Returns the page's `sh` blocks as one script, less those that are marked as not run."""
    return "".join(block for mark, block in BLOCK.findall(page.read_text()) if not mark)


def processes_in(folder):
    """Returns the processes whose home is the folder, even those that have left their group."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"HOME={folder}".encode() in environment.read_bytes().split(b"\0"):
                found.append(int(environment.parent.name))
    return found


def follow(name, folder, changes):
    """Runs a guide with the changes made to its commands, and returns all that it printed."""
    script = commands(GUIDES / name)
    for old, new in changes.items():
        assert old in script, f"{name} no longer says {old}"
        script = script.replace(old, new)
    log = folder / "terminal.log"
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script],
            cwd=folder,
            env=Host(folder).environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait(timeout=600) == 0
        until(lambda: not processes_in(folder), seconds=30)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
        for path in sorted(folder.glob("*.log")):  # pytest shows these if the test fails.
            print(f"--- {path.name}\n{path.read_text()}")
    return log.read_text()


def assert_shown(name, printed, *phrases):
    """Each phrase must be both in the guide's sample output and in what its commands printed."""
    shown = "".join(re.findall(r"^```text\n(.*?)^```$", (GUIDES / name).read_text(), re.M | re.S))
    for phrase in phrases:
        assert phrase in shown, f"{name} does not show it"
        assert phrase in printed


class StandIn(BaseHTTPRequestHandler):
    """A Chat Completions server that knows one kernel, and numbers it so that each reply is new."""

    def do_GET(self):
        self.answer("application/json", '{"data": []}')

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.replies += 1
        delta = {"content": REPLY.format(number=self.server.replies)}
        usage = {"prompt_tokens": 2000, "completion_tokens": 1000}
        event = {"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage}
        self.answer("text/event-stream", f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n")

    def answer(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.replies = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_every_guide_with_commands_has_a_test():
    for page in GUIDES.glob("*.md"):
        assert not commands(page) or f"test_{page.stem.replace('-', '_')}" in globals(), page.name


def test_speed_up_a_kernel(tmp_path):
    page = "speed-up-a-kernel.md"
    printed = follow(page, tmp_path, {})
    assert_shown(page, printed, "pass: ", ", audited", "  verdict   ", "right at 32 shapes")
    assert_shown(page, printed, "(search 1): finished", "cultivar-run/best/norms.cpp")
    assert (tmp_path / "cultivar-export/source/norms/CMakeLists.txt").exists()
    assert "5 13, from the tuned kernel" in printed


def test_patch_your_repository(tmp_path):
    page = "patch-your-repository.md"
    printed = follow(page, tmp_path, {})
    assert_shown(page, printed, "from knob", "Worth shipping", "again as exported")
    assert_shown(page, printed, "patch/rmsnorm/winner.patch", "padded rows are right")
    assert "RmsNorm_tuned" in (tmp_path / "mylib/src/rmsnorm.cc").read_text()


def test_leaderboard_overnight(tmp_path, model):
    if Host(tmp_path).attempt("python3", "-c", "import torch").returncode != 0:
        pytest.skip("python3 has no PyTorch")
    page = "leaderboard-overnight.md"
    changes = {
        "model=openai:NAME": f"model=openai:NAME@http://127.0.0.1:{model.server_port}/v1",
        "--time 8h": "--time 8h --candidates 1",
        "--time 10h": "--time 10h --candidates 2",
    }
    printed = follow(page, tmp_path, changes)
    assert_shown(page, printed, "openai:NAME can be reached", "at most $20.00 in all")
    assert_shown(page, printed, "1 of 1 task correct", "fast_p", "at most $30.00 in all, of which")
    export = "cultivar-export/kernelbench/1_Softsign/model_new.py"
    assert_shown(page, printed, export, "again as exported")
    assert "class ModelNew" in (tmp_path / export).read_text()
    assert (tmp_path / export).with_name("evidence.json").exists()
    assert (tmp_path / "night/best/1_Softsign.cpp").exists()
    assert model.replies == 2, "the night and the resumed run should each ask once"


def test_add_a_node(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = "add-a-node.md"
    printed = follow(page, tmp_path, {"127.0.0.1:7470": f"127.0.0.1:{port}"})
    assert_shown(page, printed, " answers", "This host can work on the cpu target.")
    assert_shown(page, printed, "node2   serving", "my-task is search 1", "| finished")
    assert_shown(page, printed, "draining for up to 20s")
    after_draining = printed.partition("draining")[2]
    assert "node1   serving" in after_draining
    assert "node2" not in after_draining
    assert (tmp_path / "cluster/best/my-task.cpp").exists()
