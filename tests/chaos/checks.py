"""What must hold after any run. Each check takes the evidence and yields what breaks it."""

from collections import Counter
from dataclasses import dataclass

from model import TOKENS


@dataclass
class Evidence:
    log: list  # As `cultivar log` reads it from Redis.
    seen_at: list  # When the watcher first saw each entry.
    rewrites: list
    acknowledged: list  # [job, kind], as the workers heard it.
    requests: list  # As the model saw them.
    summary: dict  # As the broker has it in memory.
    surprises: list
    survivors: list

    def entries(self, kind):
        return [entry[kind] for entry in self.log if kind in entry]

    def jobs(self, kind):
        return [entry["job"] for entry in self.entries(kind)]


def no_acknowledged_result_is_lost(run):
    stored = {"evaluation": set(run.jobs("evaluated")), "proposed": set(run.jobs("answered"))}
    for kind, jobs in stored.items():
        heard = {job for job, each in run.acknowledged if each == kind}
        if not heard:
            yield f"no worker says that any '{kind}' was acknowledged"
        yield from sorted(heard - jobs)


def nothing_is_stored_twice(run):
    names = {kind: run.jobs(kind) for kind in ("evaluated", "asked", "answered")}
    names["born"] = [variant["id"] for variant in run.entries("born")]
    for kind, each in names.items():
        yield from (f"{name} was {kind} {n} times" for name, n in Counter(each).items() if n > 1)


def summary_counts_what_the_log_holds(run):
    judged = {
        measurement["variant"]
        for entry in run.entries("evaluated")
        for measurement in entry["evaluation"]["measurements"]
        if measurement["variant"] and measurement["verdict"] != "pending"
    }
    replies = len(run.entries("answered"))
    counts = {
        "evaluated": len(judged),
        "promotions": len(run.entries("promoted")),
        "model_calls": replies,
        "input_tokens": replies * TOKENS["prompt_tokens"],
        "output_tokens": replies * TOKENS["completion_tokens"],
    }
    for name, count in counts.items():
        if run.summary[name] != count:
            yield f"{name} is {run.summary[name]}, and the log has {count}"


def no_stored_reply_is_asked_for_again(run):
    seen = zip(run.log, run.seen_at, strict=True)
    stored_by = {entry["answered"]["job"]: at for entry, at in seen if "answered" in entry}
    for request in run.requests:
        if (late := request["at"] - stored_by.get(request["job"], request["at"])) > 0:
            yield f"{request['worker']} asked for {request['job']} {late:.2f} s after it was stored"


def every_request_was_reserved_for(run):
    reserved = Counter(run.jobs("asked") + run.jobs("resent"))
    for job, count in Counter(request["job"] for request in run.requests).items():
        if count > reserved[job]:
            yield f"{job} was requested {count} times and reserved for {reserved[job]} times"


def each_reply_is_stored_under_its_own_job(run):
    job_of = {f"reply {request['number']}": request["job"] for request in run.requests}
    for answer in run.entries("answered"):
        if job_of.get(answer["idea"]) != answer["job"]:
            yield f"{answer['job']} holds '{answer['idea']}'"


def log_only_grows(run):
    yield from (f"it changed from entry {position} on" for position in run.rewrites)


def no_kernel_is_blamed_for_a_fault(run):
    for entry in run.entries("evaluated"):
        for found in entry["evaluation"]["measurements"]:
            if found["verdict"] not in ("pass", "pending"):
                yield f"{entry['job']}: {found['verdict']}: {found['reason']}"


def search_finishes_with_a_champion(run):
    if run.summary["state"] != "finished" or not run.summary["champion"]:
        yield "it is {state} ({reason}), with champion {champion}".format(**run.summary)


def no_program_exits_unasked(run):
    yield from run.surprises


def no_process_outlives_the_run(run):
    yield from run.survivors


CHECKS = [
    no_acknowledged_result_is_lost,
    nothing_is_stored_twice,
    summary_counts_what_the_log_holds,
    no_stored_reply_is_asked_for_again,
    every_request_was_reserved_for,
    each_reply_is_stored_under_its_own_job,
    log_only_grows,
    no_kernel_is_blamed_for_a_fault,
    search_finishes_with_a_champion,
    no_program_exits_unasked,
    no_process_outlives_the_run,
]
