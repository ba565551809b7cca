"""The rows of the searches dashboard."""

from grafana import Column, bars, graph, stat, table
from queries import EACH, NAME, WON, among_running, each, of, rate, share_of, total
from thresholds import ANY_IS_BAD, FILLING, FLAT, GAIN, LIGHT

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
