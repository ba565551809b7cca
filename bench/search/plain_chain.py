#!/usr/bin/env python3
"""A plain chain on a real task, to compare a search with: one reply at a time, with only times.

Each run judges the new replies in DIR with `cultivar check`, writes the next request there, and
ends. Answer DIR/request-N.md in DIR/reply-N.md, and run the same command again.
"""

import argparse
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CULTIVAR = Path(__file__).resolve().parents[2] / "build/bin/cultivar"
FENCE = re.compile(r"^```\S*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FORM = "Reply with the IDEA line, then the whole file, not edits. No knob will be tuned."


@dataclass(frozen=True)
class Link:
    """One reply, and what `check` said of its kernel."""

    number: int
    idea: str
    source: str
    report: dict[str, Any]

    @property
    def passed(self) -> bool:
        return bool(self.report["verdict"] == "pass")

    @property
    def result(self) -> str:
        return f"{self.report['latency_us']:.2f} us" if self.passed else self.report["verdict"]


def judge(number: int, options: argparse.Namespace) -> Link:
    """A verdict is kept, so that each kernel is judged once."""
    reply = (options.dir / f"reply-{number}.md").read_text()
    idea = re.search(r"IDEA:\s*(.*)", reply)
    source = max(FENCE.findall(reply), key=len, default="")
    kept = options.dir / f"check-{number}.json"
    if not source:
        kept.write_text(json.dumps({"verdict": "no_code", "reason": "it had no code fence"}))
    if not kept.exists():
        kernel = options.dir / f"kernel-{number}{options.suffix}"
        kernel.write_text(source)
        command = [options.cultivar, "check", options.task, kernel, "--json", *options.flags]
        checked = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if checked.returncode not in (0, 1):
            raise SystemExit(f"{kernel} was not judged; mend the cause above, and run this again")
        kept.write_text(checked.stdout)
    return Link(number, idea[1] if idea else "", source, json.loads(kept.read_text()))


def best_of(chain: list[Link]) -> Link | None:
    passed = [link for link in chain if link.passed]
    return min(passed, key=lambda link: link.report["latency_us"], default=None)


def timing_line(workload: dict[str, Any]) -> str:
    axes = ", ".join(f"{axis['name']}={axis['value']}" for axis in workload["axes"])
    return f"- {axes}: {workload['latency_us']:.2f} us"


def request_after(chain: list[Link]) -> str:
    """A kernel that fails is sent back, unless it is the third in a row."""
    best = best_of(chain)
    failures = len(chain) - max((link.number for link in chain if link.passed), default=0)
    parts = [f"- {link.idea} [{link.result}]" for link in chain]
    parts = ["# Already tried", "\n".join(parts)] if chain else []
    if failures % 3 != 0 and chain[-1].source:
        parts += ["# Kernel", f"```\n{chain[-1].source}```"]
        parts += ["# Your job", f"This kernel failed. Fix it.\n\n{chain[-1].report['reason']}"]
    elif best:
        times = [timing_line(workload) for workload in best.report["workloads"]]
        parts += ["# Kernel", f"```\n{best.source}```", "# Timings", "\n".join(times)]
        parts += ["# Your job", f"This kernel's score is {best.result}. Make it faster."]
    else:
        parts += ["# Your job", "Write the fastest correct kernel that you can."]
    return "\n\n".join([*parts, FORM]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `check`.")
    parser.add_argument("task", type=Path)
    parser.add_argument("dir", type=Path)
    parser.add_argument(
        "request",
        type=Path,
        help="a requests/ID.jsonl that a search of this task wrote through `exchange`; its system "
        "prompt, which states the task and the language, starts each request",
    )
    parser.add_argument("--suffix", default=".cu", help="of a kernel's file in that language")
    parser.add_argument("--replies", type=int, default=10)
    parser.add_argument("--cultivar", type=Path, default=CULTIVAR)
    options, flags = parser.parse_known_args()
    options.flags = flags
    options.dir.mkdir(parents=True, exist_ok=True)

    chain: list[Link] = []
    while len(chain) < options.replies and (options.dir / f"reply-{len(chain) + 1}.md").exists():
        chain.append(judge(len(chain) + 1, options))
        print(f"{len(chain)}: {chain[-1].result}: {chain[-1].idea}")
    if best := best_of(chain):
        print(f"The best is kernel-{best.number}{options.suffix}, at {best.result}")
    if len(chain) < options.replies:
        system = json.loads(options.request.read_text())["body"]["messages"][0]["content"]
        request = options.dir / f"request-{len(chain) + 1}.md"
        request.write_text(f"{system}\n\n{request_after(chain)}")
        print(f"Answer {request} in reply-{len(chain) + 1}.md")


if __name__ == "__main__":
    main()
