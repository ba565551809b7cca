"""deploy/slurm's scripts under a real Slurm."""

import json
from collections import Counter

import pytest
from host import TASK, until
from slurm import NODES, Slurm


class Run:
    """A shared folder and its jobs."""

    def __init__(self, slurm, folder):
        self.slurm, self.host, self.folder = slurm, slurm.host, folder

    def broker(self, idle_seconds):
        options = ["--nodelist=one", f"--export=ALL,CULTIVAR_IDLE_SECONDS={idle_seconds}"]
        return self.slurm.submit("broker", self.folder, options)

    def worker(self, name, *options):
        arguments = ["--target=cpu", f"--name={name}", "--set=worker.builders=1"]
        arguments += ["--set=worker.canary_seconds=0"]
        return self.slurm.submit("worker", self.folder, ["--nodelist=two", *options], arguments)

    def address(self):
        until((self.folder / "address").exists)
        return (self.folder / "address").read_text().strip()

    def ask(self, *command):
        reach = ["--broker", self.address(), "--key", self.folder / "key"]
        return self.host.records("cultivar", *command, *reach)

    def measured(self):
        entries = (entry["evaluated"] for entry in self.ask("log") if "evaluated" in entry)
        return Counter(entry["evaluation"]["worker"] for entry in entries)

    def await_work_from(self, name):
        before = self.measured()[name]
        until(lambda: self.measured()[name] > before)


@pytest.fixture(scope="module")
def slurm(host):
    return Slurm(host)


@pytest.fixture
def run(slurm, tmp_path):
    yield Run(slurm, tmp_path)
    slurm.host.run("scancel", "--me")
    until(lambda: not slurm.host.run("squeue", "--noheader"))


def test_search_finishes_though_its_jobs_are_cancelled_requeued_and_preempted(slurm, run):
    host = slurm.host
    broker, doomed, steady = run.broker(idle_seconds=10), run.worker("doomed"), run.worker("steady")
    # Far more settings than there is time to try, until the budget is lowered.
    start = run.folder / "start.cpp"
    wide = "constexpr int kWide = 0;  // knob: " + " ".join(map(str, range(64)))
    start.write_text((TASK / "start.cpp").read_text() + wide + "\n")
    run.ask("submit", TASK, "--start", start, "--set=judge.sanitize=false", "--json")

    run.await_work_from("doomed")
    host.run("scancel", doomed)
    slurm.await_job(doomed, JobState="CANCELLED")
    run.await_work_from("steady")

    slurm.control("requeue", steady)
    slurm.await_job(steady, JobState="RUNNING", Restarts="1")
    run.await_work_from("steady")

    host.run("sbatch", "--partition=urgent", "--nodelist=two", "--exclusive", "--wrap=true")
    slurm.await_job(steady, JobState="RUNNING", Restarts="2")
    run.await_work_from("steady")

    assert NODES["one"] in run.address()
    slurm.control("requeuehold", broker)
    slurm.await_job(broker, JobState="PENDING")
    slurm.control("update", f"JobId={broker}", "ReqNodeList=two")
    slurm.control("release", broker)
    assert NODES["two"] in run.address()
    run.await_work_from("steady")

    budget = len(run.ask("variants", "--json")) + 10
    run.ask("submit", TASK, f"--candidates={budget}", "--json")
    slurm.await_job(broker, JobState="COMPLETED", Restarts="1")
    slurm.await_job(steady, JobState="COMPLETED", Restarts="2")
    [summary] = host.records("cultivar", "status", "--dir", run.folder, "--json")
    print(json.dumps(summary))
    assert summary["state"] == "finished"
    assert summary["champion"]["latency_us"] < summary["start_latency_us"]
    # Slurm signals compilers and runners too, and no kernel may be blamed for that.
    variants = host.records("cultivar", "variants", "--dir", run.folder, "--json")
    assert {variant["verdict"] for variant in variants} == {"pass"}


def test_jobs_requeue_themselves_when_warned_of_their_time_limit(slurm, run):
    jobs = run.broker(idle_seconds=600), run.worker("only")
    log = run.folder / f"worker-{jobs[1]}.log"
    until(lambda: log.exists() and "only offers" in log.read_text())
    assert log.stat().st_mode & 0o077 == 0
    for job in jobs:
        slurm.host.run("scancel", "--batch", "--signal=USR1", job)
    for job in jobs:
        slurm.await_job(job, JobState="RUNNING", Restarts="1")
    run.ask("submit", TASK, "--json")
    until(run.measured)


def test_second_broker_is_refused_and_workers_leave_with_the_first(slurm, run):
    first, worker = run.broker(idle_seconds=600), run.worker("only")
    address = run.address()
    slurm.await_job(run.broker(idle_seconds=600), JobState="FAILED", ExitCode="2:0")
    assert run.address() == address
    assert slurm.job(worker)["JobState"] == "RUNNING"
    slurm.host.run("scancel", first)
    slurm.await_job(worker, JobState="COMPLETED")
