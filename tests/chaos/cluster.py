"""A real Redis, broker and workers, each on a host of its own, restarted as a scheduler would."""

import json
import os
import secrets
import signal
import subprocess
import time
from pathlib import Path

from model import Model
from processes import Program
from watcher import Watcher

HERE = Path(__file__).resolve().parent
STORE = HERE.parents[1] / "deploy/container/store.sh"
LEASE_SECONDS = 1.5
MODEL = "openai:stand-in"
# Workers die through no fault of their jobs, and with so short a lease a starved one seems to.
BROKER = [f"broker.lease_seconds={LEASE_SECONDS}", "broker.quarantine_after=0"]
SEARCH = [
    "search.islands=3",
    "search.attempts_per_island=3",
    "search.knob_trials=2",
    "search.fruitless_drafts=0",
    "search.bound_margin=0",
    "skills.harvest=false",
    "judge.sanitize=false",
    "model.input_usd_per_million=1",
    "model.output_usd_per_million=1",
]


class Stuck(Exception):
    """The cluster did not recover."""


class Cluster:
    def __init__(self, cultivar, folder, network, workers, settings):
        self.cultivar, self.folder, self.network = cultivar, folder, network
        self.surprises = []
        password = secrets.token_hex()
        # Nothing else is inherited, so no real model's key is in reach.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "CULTIVAR_REDIS_PASSWORD": password,
        }
        self.addresses = {}
        self.key = f"--key={folder / 'key'}"
        self.run("keygen", folder / "key")

        self.redis = self.place("redis", STORE)
        store = self.addresses["redis"], network.port(6379)
        self.redis.command += ["--bind", store[0], "--port", str(store[1])]
        self.store = "--redis=redis://cultivar@{}:{}".format(*store)
        self.watcher = Watcher(store, f"AUTH cultivar {password}")

        self.address = f"tcp://{network.service}:{network.port(7470)}"
        broker = [cultivar, "broker", "--dir=.", self.store, self.key, f"--listen={self.address}"]
        broker += [f"--set={each}" for each in BROKER + settings]
        self.broker, self.standby = (self.place(f"broker{n}", *broker) for n in (1, 2))

        self.model = Model(network.own, folder)
        self.workers = [self.place_worker(f"worker{n + 1}") for n in range(workers)]

    def place(self, name, *command):
        self.addresses[name] = self.network.add(name)
        return Program(name, [*self.network.enter(name), *command], self.folder, self.environment)

    def place_worker(self, name):
        flags = [f"--broker={self.address}", self.key, f"--name={name}", "--target=cpu"]
        flags += ["--verbose", f"--model={MODEL}@{self.model.url_for(name)}"]
        # A stopped or starved worker reads slow, so it takes no canaries.
        for setting in ("canary_seconds=0", "model_calls=1", "builders=1", "drain_seconds=2"):
            flags.append(f"--set=worker.{setting}")
        return self.place(name, self.cultivar, "worker", *flags)

    def programs(self):
        """Those that should be running."""
        return [*self.workers, self.broker, self.redis]

    def run(self, *arguments):
        command = [self.cultivar, *arguments]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if done.returncode != 0:
            raise Stuck(f"cultivar {arguments[0]} exited {done.returncode}: {done.stderr}")
        return done.stdout

    def records(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments).splitlines()]

    def ask_broker(self, *arguments):
        return self.records(*arguments, f"--broker={self.address}", self.key, "--json")

    def submit(self, *budget):
        settings = (f"--set={setting}" for setting in SEARCH)
        self.ask_broker("submit", HERE / "task", f"--model={MODEL}", *settings, *budget)

    def start(self):
        self.network.serve_from(self.broker.name)
        for program in (self.redis, self.broker, *self.workers):
            program.start()
        self.wait("the broker to listen", lambda: "listening on" in self.broker.said())

    def supervise(self):
        """Only a broker that finds no Redis as it starts has a reason to exit by itself."""
        for program in filter(Program.has_exited, self.programs()):
            said, status = program.said(), program.end()
            if program is not self.broker or status != 3 or "listening on" in said:
                self.surprises.append(f"{program.name} exited {status}: {said[-300:].strip()}")
            time.sleep(0.2)
            program.start()

    def wait(self, what, condition, patience=180, pause=0.05):
        deadline = time.monotonic() + patience
        while not condition():
            if len(self.surprises) > 10:
                raise Stuck("programs keep exiting")
            if time.monotonic() > deadline:
                raise Stuck(f"waited {patience} s for {what}")
            self.supervise()
            time.sleep(pause)

    def retire(self, program):
        # One that has only just started does not catch the signal yet.
        if (status := program.end(signal.SIGTERM)) not in (0, -signal.SIGTERM):
            self.surprises.append(f"{program.name} exited {status} on SIGTERM")

    def stop(self):
        for program in [*self.programs(), self.standby]:
            program.end()
        self.network.close()
