#!/usr/bin/env python3
"""Runs a search on a real cluster while killing, stopping and partitioning its parts."""

import argparse
import json
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import faults
from checks import CHECKS, Evidence
from cluster import HERE, Cluster, Stuck
from forgeries import blind_checks
from network import open_network
from processes import adopt_orphans, end_survivors


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**6), help="fixes the faults, not timing")
    add("--faults", type=int, default=240)
    add("--workers", type=int, default=3)
    add("--cultivar", type=Path, default=HERE.parents[1] / "build/bin/cultivar")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for the broker")
    add(
        "--cut-log", action="store_true", help="lose the end of Redis's file, which must be noticed"
    )
    add("--keep", action="store_true", help="keep the logs and evidence of a run that passes")
    return parser.parse_args()


def acknowledged(cluster):
    said = "".join(worker.log.read_text() for worker in cluster.workers if worker.log.exists())
    return re.findall(r"(\S+) acknowledged (\w+)", said)


def await_work(cluster, kinds=("evaluation", "proposed")):
    """So that the next faults strike a cluster that has recovered."""

    def count():
        return sum(kind in kinds for _, kind in acknowledged(cluster))

    before = count()
    cluster.wait("a result to be acknowledged", lambda: count() > before)


def cut_log(cluster):
    cluster.redis.end()
    [file] = cluster.redis.folder.glob("appendonlydir/*.incr.aof")
    os.truncate(file, file.stat().st_size * 3 // 4)
    cluster.redis.start()


def search(cluster, rounds):
    """The search has no budget until the faults are over."""
    cluster.start()
    cluster.submit()
    await_work(cluster, ["proposed"])
    for number, faults_now in enumerate(rounds, 1):
        names = (f"{each.kind} {each.victim} {each.seconds:.1f} s" for each in faults_now)
        print(f"{number}/{len(rounds)} at entry {len(cluster.watcher.entries)}:", ", ".join(names))
        faults.play(faults_now, cluster)
        await_work(cluster)
    [summary] = cluster.ask_broker("status")
    if summary["state"] != "running":
        return
    cluster.submit(f"--candidates={summary['evaluated']}")

    def has_ended():
        return cluster.ask_broker("status")[0]["state"] != "running"

    cluster.wait("the search to end", has_ended, pause=0.3)


def gather(cluster, rounds, arguments):
    try:
        search(cluster, rounds)
        # Replies that were under way may still be stored.
        for worker in cluster.workers:
            cluster.retire(worker)
        [summary] = cluster.ask_broker("status")
        cluster.retire(cluster.broker)
        if arguments.cut_log:
            cut_log(cluster)
        cluster.wait("Redis", cluster.watcher.look)
        log = cluster.records("log", cluster.store)
    finally:
        cluster.stop()
        survivors = end_survivors()
    watcher, requests = cluster.watcher, cluster.model.requests
    seen = watcher.seen_at, watcher.rewrites
    return Evidence(
        log, *seen, acknowledged(cluster), requests, summary, cluster.surprises, survivors
    )


def figures(run):
    kinds = Counter(kind for _, kind in run.acknowledged)
    return {
        "entries": len(run.log),
        "evaluations": len(run.entries("evaluated")),
        "replies": len(run.entries("answered")),
        "promotions": len(run.entries("promoted")),
        "quarantined": len(run.entries("quarantined")),
        "requests": len(run.requests),
        "acknowledged": dict(kinds),
    }


def main():
    arguments = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    network = open_network()
    adopt_orphans()
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"seed {arguments.seed}, logs in {folder}")
    if not network.can_partition:
        print("partitions were skipped: they need `ip` and the right to make network namespaces")

    began = time.monotonic()
    cultivar = arguments.cultivar.resolve()
    cluster = Cluster(cultivar, folder, network, arguments.workers, arguments.set)
    workers = [worker.name for worker in cluster.workers]
    dealer = random.Random(arguments.seed)
    rounds = faults.deal(dealer, arguments.faults, workers, network.can_partition)
    try:
        run = gather(cluster, rounds, arguments)
    except Stuck as error:
        sys.exit("\n".join([f"FAILED: {error}", *cluster.surprises]))
    (folder / "evidence.json").write_text(json.dumps(asdict(run)))

    struck = Counter(f"{f.kind} {f.victim.rstrip('0123456789')}" for each in rounds for f in each)
    print(f"{struck.total()} faults in {time.monotonic() - began:.0f} s:", json.dumps(struck))
    print(json.dumps(figures(run)))
    broken = {check.__name__: list(check(run)) for check in CHECKS}
    if not any(broken.values()):
        broken["each_check_notices_forged_evidence"] = list(blind_checks(run))
    for name, breaches in broken.items():
        print("FAILED" if breaches else "ok    ", name.replace("_", " "))
        for breach in breaches[:10]:
            print("        ", breach)
    if any(broken.values()):
        sys.exit(1)
    if not arguments.keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
