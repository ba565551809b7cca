"""The rows of the fleet dashboard."""

from grafana import graph, stat
from queries import DEVICE, EACH, NAME, of, percentiles, quantile, rate, total
from thresholds import ANY_IS_BAD, HELD, LIGHT, NONE_IS_BAD

REAL_DEVICE = f'{DEVICE}, device_class!="none"'
SERVING = f'cultivar_workers{{{REAL_DEVICE}, state="serving"}}'
SEAT = "{{instance}}/{{seat}}"
BUSY = of("device_busy_seconds_total")
FLEET = [
    [
        stat("Devices", "Those that are taking jobs.", "none", total(SERVING), NONE_IS_BAD),
        stat(
            "Busy",
            "The share of their time that judges spent on the chosen searches.",
            "percentunit",
            f"{rate(BUSY)} / {total(SERVING)}",
            LIGHT,
        ),
        stat(
            "Failing canaries",
            "Workers that are doubted or benched. `cultivar status --workers` names them.",
            "none",
            total(f'cultivar_workers{{{DEVICE}, state=~"doubted|benched"}}'),
            ANY_IS_BAD,
        ),
        stat(
            "Lost in an hour",
            "Workers that fell silent with no goodbye.",
            "none",
            "round(sum(increase(cultivar_lost_workers_total[1h])))",
            ANY_IS_BAD,
        ),
        stat(
            "Oldest evaluation",
            "The longest that a worker has held one. It keeps rising if a judge hangs.",
            "s",
            'max(cultivar_oldest_lease_age_seconds{kind="evaluate"})',
            HELD,
        ),
        stat(
            "Redis is up",
            "All work pauses while it is not.",
            "bool_yes_no",
            "min(cultivar_store_up)",
            NONE_IS_BAD,
        ),
    ],
    [
        graph(
            "Workers",
            "The device `none` is a worker with only models.",
            "none",
            {
                "{{device_class}} {{state}}": total(
                    f"cultivar_workers{{{DEVICE}}}", "device_class, state"
                )
                + " > 0"
            },
            stacked=True,
        ),
        graph(
            "Who has the devices",
            "How many devices each search keeps busy.",
            "short",
            {NAME: rate(BUSY, EACH)},
            stacked=True,
        ),
        graph(
            "Seconds of work a second",
            "If building far exceeds judging and devices are idle, give workers more cores.",
            "short",
            {
                "building": rate(of("build_seconds_total")),
                "judging": rate(BUSY),
                "in kernels": rate(of("kernel_seconds_total")),
            },
        ),
    ],
    [
        graph(
            "Queue",
            "Jobs that the chosen searches await, and the whole fleet's room for them.",
            "short",
            {
                "{{kind}}, pending": total(of("pending_jobs"), "kind"),
                "{{kind}}, held": total("cultivar_leased_jobs", "kind"),
                "{{kind}}, slots": total("cultivar_job_slots", "kind"),
            },
        ),
        graph(
            "Wait for a device",
            "The mean time that a new variant spends neither being built nor being judged.",
            "s",
            {
                "{{device_class}}": f"{rate(of('queue_wait_seconds_total'), 'device_class')}"
                f" / {rate(of('verdicts_total'), 'device_class')}"
            },
        ),
        graph(
            "Time for an evaluation",
            "From handing it out to hearing its verdict.",
            "s",
            percentiles("evaluation_duration_seconds", "device_class", DEVICE),
        ),
        graph(
            "Faults a minute",
            "Failures of the machinery, which count against no kernel.",
            "short",
            {
                "{{device_class}}": "60 * "
                + rate(f"cultivar_evaluation_errors_total{{{DEVICE}}}", "device_class"),
                "expired leases": f"60 * {rate('cultivar_expired_leases_total')}",
            },
        ),
    ],
    [
        graph(
            "Busy time by worker",
            "From each worker's own page.",
            "percentunit",
            {SEAT: f"rate(cultivar_worker_busy_seconds_total{{{REAL_DEVICE}}}[5m])"},
        ),
        graph(
            "Canary by worker",
            "One kernel, timed again and again. A worker that drifts up is throttled or shared.",
            "s",
            {SEAT: f"cultivar_worker_canary_latency_seconds{{{DEVICE}}}"},
        ),
        graph(
            "Oldest evaluation by worker",
            "A line that climbs without falling is a judge that hangs.",
            "s",
            {SEAT: f'cultivar_worker_oldest_job_age_seconds{{{DEVICE}, kind="evaluate"}}'},
            limit=1800,
        ),
    ],
    [
        graph(
            "Redis: time to write",
            "Every result waits for a write that is synced to disk.",
            "s",
            {
                "median": quantile(0.5, "store_write_duration_seconds"),
                "99th": quantile(0.99, "store_write_duration_seconds"),
                "broker's pause": "max(cultivar_loop_pause_seconds and cultivar_store_up)",
            },
            logarithmic=True,
        ),
        graph(
            "Redis: memory",
            "The log only grows, and work pauses at the limit.",
            "bytes",
            {
                "used": "max(cultivar_store_memory_bytes)",
                "limit": "max(cultivar_store_memory_limit_bytes)",
            },
            colors={"limit": "red"},
        ),
        graph(
            "Redis: entries written",
            "Variants, verdicts, questions and answers.",
            "ops",
            {"entries": rate("cultivar_store_entries_total")},
        ),
    ],
]
