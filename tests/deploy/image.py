"""Runs commands in the built image: as its user, with no capabilities, on this host's loopback."""

import json
import os
import urllib.request

from host import TASK, until


class Image:
    def __init__(self, host):
        self.host = host
        store = os.environ["CULTIVAR_IMAGES"]
        self.buildah = ["buildah", "--root", store, "--runroot", f"{store}/run"]
        described = json.loads(host.run(*self.buildah, "inspect", "--type=image", "cultivar"))
        self.entrypoint = described["OCIv1"]["config"]["Entrypoint"]

    def start(self, name, command, files=(), variables=(), peers=()):
        names = (f"--add-host={peer}:127.0.0.1" for peer in peers)
        container = self.host.run(*self.buildah, "from", "--pull=never", *names, "cultivar").strip()
        options = ["--isolation=chroot", "--cap-drop=all"]
        options += [f"--volume={outer}:{inner}:ro" for outer, inner in files]
        options += [f"--env={variable}" for variable in variables]
        if "worker" in command:
            # The broker has the usual port, and this host may be busy.
            command = [*command, "--metrics=0.0.0.0:9471", "--set=worker.canary_seconds=0"]
        run = [*self.buildah, "run", *options, container, *self.entrypoint, *command]
        self.host.serve(name, "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *run)

    def remove_all(self):
        self.host.stop_all()
        self.host.run(*self.buildah, "rm", "--all")


def fetch(port, path):
    """Returns nothing unless the answer is a success."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(f"http://127.0.0.1:{port}{path}", timeout=5).read().decode() or "ok"
    except OSError:
        return None


def finish_search(host, key):
    until(lambda: fetch(9470, "/readyz") and fetch(9471, "/readyz"))
    assert fetch(9470, "/healthz") and fetch(9471, "/healthz")
    reach = ["--broker=tcp://127.0.0.1:7470", f"--key={key}", "--json"]
    host.run("cultivar", "submit", TASK, "--candidates=6", *reach)

    def ended():
        [summary] = host.records("cultivar", "status", *reach)
        return summary["state"] != "running" and summary

    summary = until(ended)
    assert summary["state"] == "finished", summary["reason"]
    assert summary["verdicts"] == [{"name": "pass", "count": 6}]
    assert summary["champion"]
