"""Spoils a copy of a good run's evidence in one way for each check, to show that it can fail."""

from copy import deepcopy

import checks


def first(run, kind):
    return run.entries(kind)[0]


def ask_again(run):
    request = next(each for each in run.requests if each["job"] == first(run, "answered")["job"])
    run.requests.append(request | {"at": run.seen_at[-1] + 1})


def swap_reply(run):
    first(run, "answered")["idea"] = "reply 0"


def blame_kernel(run):
    first(run, "evaluated")["evaluation"]["measurements"][0]["verdict"] = "crash"


FORGERIES = {
    checks.no_acknowledged_result_is_lost: lambda run: run.acknowledged.append(["x", "proposed"]),
    checks.nothing_is_stored_twice: lambda run: run.log.append({"born": first(run, "born")}),
    checks.summary_counts_what_the_log_holds: lambda run: run.log.append({"promoted": 1}),
    checks.no_stored_reply_is_asked_for_again: ask_again,
    checks.every_request_was_reserved_for: lambda run: run.requests[0].update(job="x"),
    checks.each_reply_is_stored_under_its_own_job: swap_reply,
    checks.log_only_grows: lambda run: run.rewrites.append(0),
    checks.no_kernel_is_blamed_for_a_fault: blame_kernel,
    checks.search_finishes_with_a_champion: lambda run: run.summary.update(champion=None),
    checks.no_program_exits_unasked: lambda run: run.surprises.append("x"),
    checks.no_process_outlives_the_run: lambda run: run.survivors.append("x"),
}


def blind_checks(run):
    for check in checks.CHECKS:
        forged = deepcopy(run)
        FORGERIES[check](forged)
        if not list(check(forged)):
            yield check.__name__
