#!/usr/bin/env python3
"""Times each search's champion beside its best first draft, tuned, and a plain chain's best.

The three take turns on one device. The chain's kernel must pass the audit, as the champion has.
"""

import argparse
import statistics
import subprocess
import tempfile
from itertools import takewhile
from pathlib import Path

from drafts import listing, name_of
from plain_chain import ROOT, Chain, fastest_first
from worker import Json, Worker


class Search:
    def __init__(self, task: Path, options: argparse.Namespace) -> None:
        self.cultivar = options.bin / "cultivar"
        self.flags = ["--dir", options.run, "--task", name_of(task)]
        self.variants = listing(self.cultivar, "variants", *self.flags)
        self.attempts = listing(self.cultivar, "attempts", *self.flags)

    def champion(self) -> Json:
        return next(each for each in self.variants if each["champion"])

    def best_first_draft(self) -> Json:
        """One of them was the first champion, and any faster setting has had its duel."""
        drafts = takewhile(lambda each: each["operator"] == "draft", self.attempts)
        families = {each["child"] for each in drafts}
        timed = [
            each
            for each in self.variants
            if each["family"] in families and each["verdict"] == "pass" and each["confirmed"]
        ]
        return min(timed, key=lambda each: each["latency_us"])

    def saved(self, variant: Json, folder: Path) -> Path:
        command = [self.cultivar, "show", str(variant["id"]), "--source", *self.flags]
        source = subprocess.check_output(command, text=True)
        suffix = ".py" if "\ndef run(" in source else ".cu"
        kernel = folder / f"{variant['id']}{suffix}"
        kernel.write_text(source)
        return kernel


def compare(task: Path, worker: Worker, options: argparse.Namespace) -> list[float]:
    """The champion's speed-ups over the chain and over the draft."""
    search, chain = Search(task, options), Chain(task, options.chains)
    for each in search.attempts:
        print(f"{task}: attempt {each['number']}, {each['operator']}: {each['result']}")
    with tempfile.TemporaryDirectory() as name:
        own = [search.saved(x, Path(name)) for x in (search.best_first_draft(), search.champion())]
        for link in fastest_first(chain.links(worker)):
            answer = worker.require("baseline+audit", chain.kernel(link.number), *own, task=task)
            found = answer["evaluation"]["measurements"]
            if found[0]["verdict"] == "pass":
                break
            print(f"{task}: the chain's kernel {link.number} is out: {found[0]['reason']}")
        else:
            raise SystemExit(f"{task}: no kernel of the chain passes")
    print(f"{task}: the champion takes {found[-1]['latency_us']:.2f} us")
    speedups = answer["speedups"]["contenders"]
    for rival, timed, speedup in zip(("chain", "draft"), found[:-1], speedups, strict=True):
        print(
            f"{task}: the {rival} takes {timed['latency_us']:.2f} us, or {speedup['ratio']:.3f} "
            f"times as long ({speedup['low']:.3f} to {speedup['high']:.3f})",
            flush=True,
        )
    return [each["ratio"] for each in speedups]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the searches' folder")
    parser.add_argument("chains", type=Path, help="the folder that plain_chain.py wrote")
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    with Worker(options.bin, options.tasks[0], ["--target=cuda", *options.set]) as worker:
        speedups = [compare(task, worker, options) for task in options.tasks]
    chain, draft = map(statistics.geometric_mean, zip(*speedups, strict=True))
    print(f"As geometric means: {chain:.3f} times the chain, and {draft:.3f} times the draft.")


if __name__ == "__main__":
    main()
