"""The PromQL that the dashboards share."""

# Label matchers, for the variables.
DEVICE = 'device_class=~"$device"'
SEARCH = f'search=~"$search", {DEVICE}'
# What tells searches apart. It leaves out the broker's address, which a restart may change.
EACH = "search, task, device_class"
NAME = "#{{search}} {{task}} on {{device_class}}"
WON = 'result="win"'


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
