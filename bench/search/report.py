#!/usr/bin/env python3
"""Fills a real store from simulated workers, then times writing its report and loading that."""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from broker import ROOT, Bench, once_it_works, output_of, write_task

REPEATS = 5
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def timed(action: Callable[[], object]) -> str:
    seconds = []
    for _ in range(REPEATS):
        started = time.monotonic()
        action()
        seconds.append(time.monotonic() - started)
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def fill_store(bench: Bench, tasks: int, variants: int) -> list[dict[str, Any]]:
    """The summary of each search, once all have ended."""
    bench.start("redis-server", "--bind", "127.0.0.1", "--port", bench.redis_port, "--save", "")
    once_it_works(lambda: bench.redis("ping"))
    bench.start_broker()
    for number in range(tasks):
        write_task(bench.folder / f"tasks/rmsnorm_h4096_{number:03}")
    bench.ask("submit", bench.folder / "tasks", "--candidates", variants // tasks)
    fleet = bench.start(bench.options.bin / "cultivar-fleet", bench.address, bench.key, 100, 0)
    while fleet.poll() is None:
        time.sleep(1)
        searches = [json.loads(line) for line in bench.ask("status", "--json").splitlines()]
        if all(search["state"] != "running" for search in searches):
            fleet.kill()
            return searches
    raise SystemExit((bench.folder / "log").read_text()[-2000:])


def time_browser(report: Path, is_suite: bool) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def load() -> None:
            page.goto("about:blank")
            page.goto(report.resolve().as_uri())
            page.evaluate(PAINTED)

        def act(script: str) -> str:
            return timed(lambda: page.evaluate(f"{script}; {PAINTED}"))

        print("loaded and painted in", timed(load))
        if is_suite:
            print("sorted in", act("document.querySelector('th.number').click()"))
            print("a part opened in", act("location.hash = 'search-' + (window.n = -~window.n)"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1)
    parser.add_argument("--variants", type=int, default=100_000, help="over all tasks")
    parser.add_argument("--output", type=Path, help="where to keep the report")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    options = parser.parse_args()
    options.bin = options.bin.resolve()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(options, Path(folder).resolve(), stack)
        searches = fill_store(bench, options.tasks, options.variants)
        print(f"{sum(search['evaluated'] for search in searches):,} variants")
        report = options.output or bench.folder / "report.html"
        store = ["--redis", f"redis://127.0.0.1:{bench.redis_port}"]
        print("status took", timed(lambda: output_of(bench.cultivar, "status", *store)))
        writing = timed(lambda: output_of(bench.cultivar, "report", *store, "--output", report))
        print(f"{report.stat().st_size:,} bytes, written in {writing}")
        time_browser(report, options.tasks > 1)


if __name__ == "__main__":
    main()
