#!/usr/bin/env python3
"""Writes the dashboards to the folder that is named, or to dashboards/ beside this file."""

import sys
from pathlib import Path

from grafana import Column, Steps, annotation, bars, dashboard, graph, stat, table, variable

# Label matchers, for the variables.
DEVICE = 'device_class=~"$device"'
SEARCH = f'search=~"$search", {DEVICE}'
# What tells searches apart. It leaves out the broker's address, which a restart may change.
EACH = "search, task, device_class"
NAME = "#{{search}} {{task}} on {{device_class}}"

ANY_IS_BAD: Steps = [(None, "green"), (0.5, "red")]
NONE_IS_BAD: Steps = [(None, "red"), (0.5, "green")]
GAIN: Steps = [(None, "blue"), (1.01, "green")]
LIGHT: Steps = [(None, "orange"), (0.5, "yellow"), (0.8, "green")]
FLAT: Steps = [(None, "green"), (1800, "yellow"), (7200, "red")]
FILLING: Steps = [(None, "green"), (0.75, "yellow"), (0.9, "red")]
HELD: Steps = [(None, "green"), (600, "yellow"), (1800, "red")]


def of(metric: str, *matchers: str) -> str:
    """A metric of the chosen searches."""
    return f"cultivar_{metric}{{{', '.join([SEARCH, *matchers])}}}"


def among_running(aggregate: str, series: str) -> str:
    """An ended search's figures are frozen, so they count only where no search is running."""
    running = 'on (search) cultivar_search_state{state="running"} == 1'
    return f"{aggregate}({series} and {running}) or {aggregate}({series})"


def each(metric: str) -> str:
    return f"max by ({EACH}) ({of(metric)})"


def total(series: str, by: str = "") -> str:
    return f"sum by ({by}) ({series})" if by else f"sum({series})"


def rate(series: str, by: str = "", window: str = "5m") -> str:
    return total(f"rate({series}[{window}])", by)


def quantile(share: float, histogram: str, by: str = "", matchers: str = "") -> str:
    buckets = rate(f"cultivar_{histogram}_bucket{{{matchers}}}", f"le, {by}".rstrip(", "), "15m")
    return f"histogram_quantile({share}, {buckets})"


def percentiles(histogram: str, by: str, matchers: str = "") -> dict[str, str]:
    shares = {"median": 0.5, "95th": 0.95}
    return {
        f"{{{{{by}}}}}, {name}": quantile(share, histogram, by, matchers)
        for name, share in shares.items()
    }


def share_of(metric: str, matcher: str, by: str) -> dict[str, str]:
    return {f"{{{{{by}}}}}": f"{total(of(metric, matcher), by)} / {total(of(metric), by)}"}


def rises(metric: str) -> str:
    counter = of(metric)
    return f"{total(counter, EACH)} - {total(f'{counter} offset $__interval', EACH)} > 0"


# A search is chosen by its number, so that no task's name is ever part of a query.
TITLES = (
    f'label_join(cultivar_search_state{{{DEVICE}}}, "title", " ", "search", "task", "device_class")'
)
VARIABLES = [
    variable("device", 'label_values({__name__=~"cultivar_(search_state|workers)"}, device_class)'),
    variable(
        "search",
        f"query_result(count by (title) ({TITLES}))",
        r'/title="(?<text>(?<value>\d+) .*)"/',
    ),
]
ANNOTATIONS = [
    annotation("Champion", "green", NAME, rises("promotions_total")),
    annotation("Draft", "orange", NAME, rises("drafts_total")),
]

WON = 'result="win"'
SEARCHES = [
    [
        stat(
            "Running",
            "Searches that are under way.",
            "none",
            total(of("search_state", 'state=~"running|waiting"')),
        ),
        stat(
            "Failed",
            "Searches that have failed. `cultivar status` says why.",
            "none",
            total(of("search_state", 'state="failed"')),
            ANY_IS_BAD,
        ),
        stat(
            "Speed-up",
            "Of each champion over its starting kernel: the geometric mean.",
            "suffix:x",
            f"exp(avg(ln({of('speedup_ratio')})))",
            GAIN,
        ),
        stat(
            "Speed of light",
            "The mean share of the device's bound that champions reach.",
            "percentunit",
            f"avg({of('speed_of_light_ratio')})",
            LIGHT,
        ),
        stat(
            "Since a champion",
            "On the clock of the search that had one last.",
            "s",
            among_running("min", of("since_promotion_seconds")),
            FLAT,
        ),
        stat(
            "Verdicts a minute",
            "Over the last five minutes.",
            "short",
            f"60 * {rate(of('verdicts_total'))}",
            [(None, "red"), (0.01, "green")],
        ),
    ],
    [
        table(
            "Searches",
            "Budget is the most used of time, candidates and dollars.",
            f"max by ({EACH}, state) ({of('search_state')}) == 1",
            [
                Column("Start", "s", each("baseline_latency_seconds")),
                Column("Champion", "s", each("champion_latency_seconds")),
                Column("Speed-up", "suffix:x", each("speedup_ratio"), GAIN),
                Column("Speed of light", "percentunit", each("speed_of_light_ratio"), LIGHT),
                Column("Since a champion", "s", each("since_promotion_seconds"), FLAT),
                Column("Verdicts", "short", total(of("verdicts_total"), EACH)),
                Column("Budget", "percentunit", each("budget_used_ratio"), FILLING),
            ],
        )
    ],
    [
        graph(
            "Best latency",
            "Each champion, closing on the least that its device allows.",
            "s",
            {
                NAME: each("champion_latency_seconds"),
                f"{NAME}, bound": each("bound_latency_seconds"),
            },
            logarithmic=True,
        ),
        graph(
            "Speed-up",
            "Over the starting kernel or, with none, the reference.",
            "suffix:x",
            {NAME: each("speedup_ratio")},
        ),
        graph(
            "Share of the speed of light",
            "The bound over the champion's latency. Near the line, little is left to gain.",
            "percentunit",
            {NAME: each("speed_of_light_ratio")},
            limit=1,
        ),
    ],
    [
        graph(
            "Verdicts a minute",
            "Many compile errors point to the model, and many wrong answers to the tolerance.",
            "short",
            {"{{verdict}}": f"60 * {rate(of('verdicts_total'), 'verdict')}"},
            stacked=True,
            colors={
                "pass": "green",
                "compile_error": "yellow",
                "wrong": "orange",
                "crash": "red",
                "timeout": "blue",
                "cheat": "purple",
            },
        ),
        graph(
            "Islands nearing a plateau",
            "Attempts with no win, as a share of those that bring a draft.",
            "percentunit",
            {"#{{search}} island {{island}}": f"max by (search, island) ({of('plateau_ratio')})"},
            limit=1,
        ),
        bars(
            "Plateaus",
            "Each led to a draft.",
            "none",
            {"island {{island}}": total(of("plateaus_total"), "island")},
        ),
    ],
    [
        bars(
            "Champions by operator",
            "What made each variant that was promoted.",
            "none",
            {"{{operator}}": total(of("promotions_total"), "operator")},
        ),
        bars(
            "Passes by operator",
            "The share of its variants that pass their screen.",
            "percentunit",
            share_of("verdicts_total", 'verdict="pass"', "operator"),
            [(None, "red"), (0.25, "yellow"), (0.5, "green")],
        ),
        *(
            bars(
                f"Wins by {label}",
                "The share of models' ideas that became the champion, repairs and tuning included.",
                "percentunit",
                share_of("attempts_total", WON, label),
            )
            for label in ("operator", "island")
        ),
    ],
]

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

DOLLARS, TOKENS = of("model_usd_total"), of("model_tokens_total")
WINS = of("attempts_total", WON)
SPEND = [
    [
        stat(
            "Spent",
            "Over the searches' whole lives. A model with no price adds nothing.",
            "currencyUSD",
            total(DOLLARS),
        ),
        stat(
            "An hour",
            "At the pace of the last 15 minutes.",
            "currencyUSD",
            f"3600 * {rate(DOLLARS, window='15m')}",
        ),
        stat(
            "Fullest budget",
            "The dollar budget that is nearest its end, counting requests under way.",
            "percentunit",
            among_running("max", of("budget_used_ratio", 'budget="usd"')),
            FILLING,
        ),
        stat(
            "For a win",
            "Dollars for each idea that became the champion.",
            "currencyUSD",
            f"{total(DOLLARS)} / ({total(WINS)} > 0)",
        ),
        stat("Tokens", "Input and output.", "short", total(TOKENS)),
        stat(
            "Out of quota",
            "Requests that a provider turned down for want of credit, in the last ten minutes.",
            "none",
            'round(sum(increase(cultivar_model_errors_total{cause="quota"}[10m])))',
            ANY_IS_BAD,
        ),
    ],
    [
        graph(
            "Dollars by model",
            "Lost requests count as all that was reserved for them.",
            "currencyUSD",
            {"{{model}}": total(DOLLARS, "model")},
            stacked=True,
        ),
        graph(
            "Dollars against budgets",
            "Spent and reserved. In a pool, a search's limit moves with its headroom.",
            "currencyUSD",
            {NAME: each("budget_used_usd"), f"{NAME}, limit": each("budget_limit_usd")},
        ),
        graph(
            "Tokens a minute",
            "Input includes what the provider had cached.",
            "short",
            {"{{model}} {{direction}}": f"60 * {rate(TOKENS, 'model, direction', '15m')}"},
        ),
    ],
    [
        bars(
            "Wins by model",
            "The share of its ideas that became the champion.",
            "percentunit",
            share_of("attempts_total", WON, "model"),
        ),
        bars(
            "Dollars for a win",
            "A model with no win is left out.",
            "currencyUSD",
            {"{{model}}": f"{total(DOLLARS, 'model')} / ({total(WINS, 'model')} > 0)"},
        ),
        bars(
            "Replies",
            "All but `child` were paid for and gave no kernel. For `truncated`, raise max_tokens.",
            "short",
            {"{{model}} {{outcome}}": total(of("model_replies_total"), "model, outcome")},
        ),
    ],
    [
        graph(
            "Time for a reply",
            "Over all searches, with retries and waits for rate limits.",
            "s",
            percentiles("model_request_duration_seconds", "model"),
        ),
        graph(
            "Errors a minute",
            "Over all searches: requests that failed even after their worker's retries.",
            "short",
            {"{{model}} {{cause}}": f"60 * {rate('cultivar_model_errors_total', 'model, cause')}"},
            stacked=True,
        ),
    ],
]

DASHBOARDS = {
    "searches": ("Are the kernels getting faster?", SEARCHES),
    "fleet": ("Are the devices busy, and is everything well?", FLEET),
    "spend": ("What do the models cost, and what do they give?", SPEND),
}


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "dashboards"
    for name, (question, rows) in DASHBOARDS.items():
        text = dashboard(name, question, VARIABLES, ANNOTATIONS, rows)
        (folder / f"{name}.json").write_text(text)


if __name__ == "__main__":
    main()
