"""Runs commands and servers in a folder that is also their home, and so has no keys."""

import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TASK = ROOT / "tests/chaos/task"


class Host:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.servers = []

    def attempt(self, *command, cwd=None, stdin=""):
        return subprocess.run(
            command,
            cwd=cwd or self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )

    def run(self, *command, **options):
        """Returns the standard output of a command that must succeed."""
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def records(self, *command):
        return [json.loads(line) for line in self.run(*command).splitlines()]

    def serve(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            server = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )
        self.servers.append(server)
        return server

    def stop_all(self):
        for server in reversed(self.servers):
            server.kill()
            server.wait()


def until(condition, seconds=120):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.3)
    return value
