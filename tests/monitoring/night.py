"""A real Redis, broker and worker on loopback, which a real Prometheus watches through a search."""

import itertools
import json
import re
import socket
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import model
from host import ROOT, TASK, until

MONITORING = ROOT / "deploy/monitoring"
MODEL = "openai:stand-in"
SETTINGS = [
    "search.islands=1",
    "search.plateau=2",
    "search.knob_trials=2",
    "search.infill_rate=0",
    "skills.harvest=false",
    "judge.sanitize=false",
    "model.input_usd_per_million=1",
    "model.output_usd_per_million=1",
]


class Plateauing(model.Model):
    """It is out of quota once. Then one kernel in five is fast, but none faster than the first."""

    def __init__(self):
        super().__init__("127.0.0.1", None)
        self.RequestHandlerClass = QuotaHandler
        self.has_credit = False
        self.numbers = itertools.count(80, 2)

    def note_request(self, worker):
        return next(self.numbers)


class QuotaHandler(model.Handler):
    def do_POST(self):
        if self.server.has_credit:
            return super().do_POST()
        self.server.has_credit = True
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(429)
        self.end_headers()
        return self.wfile.write(b'{"error": {"code": "insufficient_quota"}}')


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as reply:
        return reply.read().decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def metrics_named_in(text):
    return set(re.findall(r"\bcultivar_\w+", text))


class Night:
    def __init__(self, host):
        self.host = host
        self.began = time.time()
        store = self.start_redis()
        serving = ["cultivar", "broker", "--dir=.", store, "--listen=tcp://127.0.0.1:0"]
        host.serve("broker", *serving, "--metrics=127.0.0.1:0")
        self.broker = "--broker=" + self.heard("broker", r"listening on (\S+)")
        provider = f"--model={MODEL}@{Plateauing().url_for('worker')}"
        working = ["cultivar", "worker", self.broker, "--target=cpu", provider]
        host.serve("worker", *working, "--set=worker.builders=1", "--metrics=127.0.0.1:0")
        self.addresses = {
            name: self.heard(name, r"metrics at http://(\S+)/") for name in ("broker", "worker")
        }
        self.prometheus = self.start_prometheus()

    def heard(self, name, pattern):
        log = self.host.folder / f"{name}.log"
        return until(lambda: re.search(pattern, log.read_text()))[1]

    def start_redis(self):
        """With the image's settings and rights."""
        port = str(free_port())
        self.host.environment["CULTIVAR_REDIS_PASSWORD"] = "only-for-this-test"
        limits = ["--bind", "127.0.0.1", "--port", port, "--maxmemory", "1gb"]
        self.host.serve("redis", ROOT / "deploy/container/store.sh", *limits)
        self.heard("redis", "(Ready) to accept")
        return f"--redis=redis://cultivar@127.0.0.1:{port}"

    def start_prometheus(self):
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(MONITORING / "alerts.yaml")],
            "scrape_configs": [
                {"job_name": name, "static_configs": [{"targets": [address]}]}
                for name, address in self.addresses.items()
            ],
        }
        (self.host.folder / "prometheus.yml").write_text(json.dumps(settings))
        address = f"127.0.0.1:{free_port()}"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series"]
        self.host.serve("prometheus", "prometheus", *flags, f"--web.listen-address={address}")
        self.heard("prometheus", "(ready) to receive")
        return address

    def search(self):
        """Until a model has won and then plateaued, and the worker has read its first canary."""
        until(lambda: self.now("cultivar_model_errors_total"))
        budgets = ["--time=1h", "--candidates=1000", "--usd=100"]
        flags = [self.broker, f"--model={MODEL}", *budgets, *(f"--set={s}" for s in SETTINGS)]
        self.host.run("cultivar", "submit", TASK, *flags)
        until(lambda: self.now('cultivar_attempts_total{result="win"} > 0'))
        until(lambda: self.now('cultivar_attempts_total{operator="draft"} > 0'))
        self.host.run("cultivar", "pause", self.broker)
        until(lambda: self.now("cultivar_worker_canary_latency_seconds"))
        paused = 'cultivar_search_state{state="paused"} == 1'
        until(lambda: self.now(f"{paused} and on () sum(cultivar_leased_jobs) == 0"))

    def page(self, name):
        return fetch(f"http://{self.addresses[name]}/metrics")

    def ask(self, path, arguments=()):
        url = f"http://{self.prometheus}/api/v1/{path}?{urlencode(arguments)}"
        return json.loads(fetch(url))["data"]

    def now(self, query):
        return self.ask("query", {"query": query})["result"]

    def throughout(self, query):
        # One step more, so that the last is not before the newest sample.
        span = {"start": self.began, "end": time.time() + 1, "step": 1}
        return self.ask("query_range", {"query": query, **span})["result"]

    def scraped_names(self):
        return set(self.ask("label/__name__/values"))
