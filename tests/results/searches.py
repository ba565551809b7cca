"""Real searches on the cpu target, with markup in every text that a task or a model can choose."""

import json
import os
import subprocess
import time

PATIENCE_SECONDS = 300


def hostile(name):
    """It closes whatever it might be inside, then makes an element, a request and an error."""
    return f"{name}\"'></title></pre></svg><img id=planted src=//127.0.0.1:9 onerror=x()>&lt;{{}}"


def kernel(nap, more="", value="2 * x[i]"):
    """It sleeps, so that kernels differ by far more than noise on a busy host."""
    return f"""#include <unistd.h>
{nap}
{more}
extern "C" void run(const float* x, float* y, long n) {{
  usleep(kNap);
  for (long i = 0; i < n; ++i) y[i] = {value};
}}
"""


# A knob's values are numbers, so a digit separator is the worst that one can hold.
START = kernel("constexpr int kNap = 24'000;  // knob: 12'000 24'000")
QUICK = "constexpr int kNap = 100;"
REPLIES = [
    f"IDEA: {hostile(idea)}\n```cpp\n{source}```\n"
    for idea, source in [
        ("win", kernel(QUICK, f"// </script>{hostile('source')}")),
        ("slip", kernel(QUICK, f"#error {hostile('reason')}")),
        ("trap", kernel(QUICK, value="3 * x[i]")),
    ]
] + ["There is no code in this one."]


class Run:
    def __init__(self, folder):
        self.folder = folder
        # No key, and no address of a model.
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}

    def start(self, *arguments):
        return subprocess.Popen(
            [os.environ["CULTIVAR"], *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def ask(self, *arguments, code=0):
        process = self.start(*arguments)
        out, err = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == code, err
        return out if code == 0 else err

    def records(self, *arguments):
        return [json.loads(line) for line in self.ask(*arguments, "--json").splitlines()]

    def write_task(self, folder, name, start, reference=None):
        vector = {"shape": ["n"], "dtype": "float32"}
        definition = {
            "name": name,
            "description": hostile("description"),
            "axes": {"n": {"type": "var"}},
            "inputs": {"x": vector},
            "outputs": {"y": vector},
        }
        files = {
            "definition.json": json.dumps(definition),
            "workload.jsonl": json.dumps(
                {"uuid": hostile("workload"), "axes": {"n": 1000}, "inputs": {}}
            ),
            "reference.cpp": reference or kernel("constexpr int kNap = 3000;"),
            "start<i id=planted>.cpp": start,
        }
        (self.folder / folder).mkdir()
        for path, text in files.items():
            (self.folder / folder / path).write_text(text)
        return folder

    def answer_requests(self, replies):
        """Each in OpenAI's Batch format, so that tokens are counted."""
        for request in (self.folder / "mail/requests").glob("*.jsonl"):
            answer = self.folder / "mail/replies" / request.name
            if answer.exists() or not replies:
                continue
            body = {
                "choices": [{"message": {"content": replies.pop(0)}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 1000, "completion_tokens": 200},
            }
            line = {"custom_id": request.stem, "response": {"status_code": 200, "body": body}}
            answer.write_text(json.dumps(line) + "\n")

    def await_ends(self, broker):
        replies = list(REPLIES)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while any(
            search["state"] in ("running", "waiting") for search in self.records("status", *broker)
        ):
            assert time.monotonic() < deadline, self.ask("status", *broker)
            self.answer_requests(replies)
            time.sleep(0.1)
