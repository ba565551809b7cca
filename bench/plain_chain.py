#!/usr/bin/env python3
"""Plain chains on real tasks, to compare a search with: one reply at a time, with only times.

Each run screens the new replies in DIR/TASK, writes the next request there, and ends. Answer
request-N.md in reply-N.md, and run the same command again.
"""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from drafts import first_request
from worker import Json, Worker

ROOT = Path(__file__).resolve().parent.parent
FENCE = re.compile(r"^```\S*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FORM = "Reply with the IDEA line, then the whole file, not edits. No knob will be tuned."


@dataclass(frozen=True)
class Link:
    """One reply, and its kernel's screen."""

    number: int
    idea: str
    source: str
    screen: Json

    @property
    def passed(self) -> bool:
        return bool(self.screen["verdict"] == "pass")

    @property
    def result(self) -> str:
        return f"{self.screen['latency_us']:.2f} us" if self.passed else self.screen["verdict"]


class Chain:
    """A task's chain, as its folder holds it."""

    def __init__(self, task: Path, chains: Path) -> None:
        self.task, self.folder = task, chains / task.name
        self.folder.mkdir(parents=True, exist_ok=True)

    def kernel(self, number: int) -> Path:
        return self.folder / f"kernel-{number}.cu"

    def links(self, worker: Worker) -> list[Link]:
        links: list[Link] = []
        while (self.folder / f"reply-{len(links) + 1}.md").exists():
            links.append(self.link(len(links) + 1, worker))
        return links

    def link(self, number: int, worker: Worker) -> Link:
        """A screen is kept, so that each kernel is judged once."""
        reply = (self.folder / f"reply-{number}.md").read_text()
        idea = re.search(r"IDEA:\s*(.*)", reply)
        source = max(FENCE.findall(reply), key=len, default="")
        kept = self.folder / f"screen-{number}.json"
        if not source:
            kept.write_text(json.dumps({"verdict": "no_code", "reason": "it had no code fence"}))
        if not kept.exists():
            self.kernel(number).write_text(source)
            answer = worker.require("screen", self.kernel(number), task=self.task)
            kept.write_text(json.dumps(answer["evaluation"]["measurements"][0]))
        return Link(number, idea[1] if idea else "", source, json.loads(kept.read_text()))

    def statement(self, mail: Path) -> str:
        """Of the task, as the search's first request in CUDA C++ has it."""
        kept = self.folder / "task.md"
        if not kept.exists():
            request = json.loads(first_request(mail, self.task).with_suffix(".jsonl").read_text())
            kept.write_text(request["body"]["messages"][0]["content"])
        return kept.read_text()

    def timings(self, link: Link) -> str:
        lines = (self.task / "workload.jsonl").read_text().splitlines()
        return "\n".join(
            f"- {json.dumps(json.loads(line)['axes'])}: {timing['latency_us']:.2f} us"
            for line, timing in zip(lines, link.screen["workloads"], strict=True)
        )

    def job_after(self, links: list[Link]) -> str:
        """A kernel that fails is sent back, unless it is the third in a row."""
        passed = fastest_first(links)
        failures = len(links) - max((link.number for link in passed), default=0)
        parts = [f"- {link.idea} [{link.result}]" for link in links]
        parts = ["# Already tried", "\n".join(parts)] if links else []
        if failures % 3 != 0 and links[-1].source:
            parts += ["# Kernel", f"```\n{links[-1].source}```"]
            parts += ["# Your job", f"This kernel failed. Fix it.\n\n{links[-1].screen['reason']}"]
        elif passed:
            best = passed[0]
            parts += ["# Kernel", f"```\n{best.source}```", "# Timings", self.timings(best)]
            parts += ["# Your job", f"This kernel's score is {best.result}. Make it faster."]
        else:
            parts += ["# Your job", "Write the fastest correct kernel that you can."]
        return "\n\n".join([*parts, FORM]) + "\n"


def fastest_first(links: list[Link]) -> list[Link]:
    """Those that passed."""
    return sorted((x for x in links if x.passed), key=lambda x: x.screen["latency_us"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("mail", type=Path, help="the `exchange` folder of a search of the tasks")
    parser.add_argument("tasks", nargs="+", type=Path, help="folders with a definition.json")
    parser.add_argument("--replies", type=int, default=10)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    chains = [Chain(task, options.dir) for task in options.tasks]
    with (
        Worker(options.bin, options.tasks[0], ["--target=cuda", *options.set]) as worker,
        ThreadPoolExecutor(len(chains)) as pool,
    ):
        judged = list(pool.map(lambda chain: chain.links(worker), chains))
    for chain, links in zip(chains, judged, strict=True):
        print(f"{chain.task}: {', '.join(link.result for link in links)}")
        if len(links) < options.replies:
            request = chain.folder / f"request-{len(links) + 1}.md"
            request.write_text(f"{chain.statement(options.mail)}\n\n{chain.job_after(links)}")
            print(f"Answer {request} in reply-{len(links) + 1}.md")


if __name__ == "__main__":
    main()
