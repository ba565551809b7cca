"""The rows of the spend dashboard."""

from grafana import bars, graph, stat
from queries import NAME, WON, among_running, each, of, percentiles, rate, share_of, total
from thresholds import ANY_IS_BAD, FILLING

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
