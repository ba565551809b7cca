#!/usr/bin/env python3
"""Times a search on real problems, from one reply for each in hand to their audited champions."""

import argparse
import json
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def name_of(task: Path) -> str:
    return str(json.loads((task / "definition.json").read_text())["name"])


def first_request(mail: Path, task: Path) -> Path:
    return min(mail.glob(f"requests/{name_of(task)[:24]}-*.md"))


def listing(*command: str | Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in subprocess.check_output([*command, "--json"]).splitlines()]


class Search:
    """One run folder, with its exchange folder and its build cache."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.cultivar = options.bin / "cultivar"
        self.replies = {
            options.problems / reply.stem.removeprefix("problem-"): reply
            for reply in sorted(options.replies.glob("problem-*.md"))
        }

    def run(self) -> list[tuple[float, str]]:
        """Until it waits for replies. Returns each line that it printed, and when."""
        command = [self.cultivar, "run", *self.replies, "--dir", self.folder / "run"]
        command += ["--model", f"exchange:{self.folder / 'mail'}"]
        command += ["--rules", self.options.rules] if self.options.rules else []
        settings = [f"worker.cache={self.folder}/cache", "worker.devices=1", *self.options.set]
        command += [f"--set={setting}" for setting in settings]
        started = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            assert run.stderr is not None
            limit = threading.Timer(self.options.seconds, run.send_signal, [signal.SIGINT])
            limit.start()
            said = [(time.monotonic() - started, line.decode()) for line in run.stderr]
            limit.cancel()
        if run.returncode not in (0, 128 + signal.SIGINT):
            raise SystemExit("".join(line for _, line in said))
        return [*said, (time.monotonic() - started, "")]

    def answer(self) -> None:
        """Each task's first request alone."""
        mail = self.folder / "mail"
        (mail / "replies").mkdir(exist_ok=True)
        for task, reply in self.replies.items():
            shutil.copy(reply, mail / "replies" / first_request(mail, task).name)

    def listing(self, command: str) -> list[dict[str, Any]]:
        return listing(self.cultivar, command, "--dir", self.folder / "run")


def report(search: Search, said: list[tuple[float, str]]) -> None:
    for task in search.listing("status"):
        promotions = [
            f"{found[1]} after {when:.1f} s"
            for when, line in said
            if line.startswith(task["task"])
            and (found := re.search(r"the champion is .*?at ([\d.]+ \w+)", line))
        ]
        print(f"{task['task']}: {', then '.join(promotions) or 'no champion'}")
    wall = said[-1][0]
    judged = [each for each in search.listing("variants") if each["verdict"] != "pending"]
    # A setting whose machine code was known took none of the judge's time.
    screened = [each for each in judged if each["judge_seconds"]]
    in_kernels = sum(each["kernel_seconds"] for each in screened)
    print(
        f"{len(judged)} variants in {wall:.1f} s, of which {len(screened)} were distinct and "
        f"screened: {60 * len(screened) / wall:.0f} a minute. The device ran their screens' "
        f"kernels for {in_kernels:.1f} s, or {in_kernels / wall:.1%} of the time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path, help="a folder with a task folder for each NAME")
    parser.add_argument("replies", type=Path, help="a folder with problem-NAME.md for each")
    parser.add_argument("--bin", type=Path, default=HERE.parent / "build/bin")
    parser.add_argument("--rules", help="as for `cultivar run`")
    parser.add_argument("--seconds", type=float, default=900, help="at most, for each run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        search = Search(options, Path(name))
        search.run()
        search.answer()
        report(search, search.run())


if __name__ == "__main__":
    main()
