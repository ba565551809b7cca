"""Judges a set of winners in the whole model."""

import dataclasses
import functools
import math
import os
import statistics
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch

from cultivar.accuracy import Expected
from cultivar.applying import Compiled
from cultivar.backend import options_of
from cultivar.calls import Call, Example, calls_of, compile_apart, tensors_in
from cultivar.timing import median_seconds, time_by_name
from cultivar.winners import Winner, read_winners, write_verdicts

MODES = {"cpu": ("default", "max-autotune"), "cuda": ("default", "reduce-overhead", "max-autotune")}
WARM_UP_CALLS = 3  # Inductor records a CUDA graph in the second.
SHOWN = 8


@dataclasses.dataclass(frozen=True)
class Verdict:
    kept: list[str]
    dropped: dict[str, str]  # With the reason.
    unused: list[str]  # They match nothing in the examples, and so are not judged.
    error: float  # As a share of what is allowed, so that the model is right up to 1.
    seconds: dict[str, list[float]]  # For `cultivar` and each baseline, of each example.
    remaining: dict[str, float]  # The applied model's time, as a share for each kernel or operator.

    @property
    def baseline(self) -> str:
        """The fastest."""
        names = (name for name in self.seconds if name != "cultivar")
        return min(names, key=lambda name: statistics.geometric_mean(self.seconds[name]))

    @property
    def speedup(self) -> float:
        """Over that baseline, as a geometric mean over the examples."""
        return ratio(self.seconds[self.baseline], self.seconds["cultivar"])

    def __str__(self) -> str:
        lines = [f"kept     {name}" for name in self.kept]
        lines += [f"dropped  {name}: {reason}" for name, reason in self.dropped.items()]
        lines += [f"unused   {name}: it matches nothing in these examples" for name in self.unused]
        outcome = "right" if self.error <= 1 else "WRONG, even with no winner"
        lines.append(f"The outputs are {outcome}: their error is {self.error:.0%} of the limit.")
        width = max(map(len, self.seconds))
        for name, times in self.seconds.items():
            lines.append(f"  {name:{width}}" + "".join(f"{1e3 * x:11.3f} ms" for x in times))
        lines.append(f"The model is {self.speedup:.2f} times as fast as with {self.baseline}.")
        lines.append("Its time still goes to:")
        lines += [f"  {x:4.0%}  {name[:90]}" for name, x in list(self.remaining.items())[:SHOWN]]
        return "\n".join(lines)


def ratio(these: list[float], those: list[float]) -> float:
    return statistics.geometric_mean(these) / statistics.geometric_mean(those)


def time_all(functions: list[Callable[..., Any]], calls: list[Call]) -> list[list[float]]:
    by_call = [median_seconds(functions, call) for call in calls]
    return [list(each) for each in zip(*by_call, strict=True)]


class Selection:
    """Finds the winners that keep a model right and make it faster."""

    def __init__(self, calls: list[Call], compile_with: Callable[[list[Winner]], Compiled]) -> None:
        self.calls, self.compile_with = calls, compile_with
        self.expected = [Expected(call) for call in calls]
        self.dropped: dict[Winner, str] = {}

    def error_of(self, compiled: Compiled) -> float:
        return max(each.excess(compiled.call) for each in self.expected)

    def attempt(self, winners: list[Winner]) -> tuple[Compiled | None, str]:
        """The model with those winners, or else what is wrong with it."""
        try:
            compiled = self.compile_with(winners)
            error = self.error_of(compiled)
        except Exception as failure:
            if not winners:
                raise
            return None, f"the model fails with it: {str(failure).strip()[:300]}"
        if error <= 1 or not winners:
            return compiled, ""
        size = f"{error:.3g} times the limit" if error < math.inf else "not finite"
        return None, f"the model is wrong with it: the error is {size}"

    def keep_right(self, winners: list[Winner]) -> Compiled:
        if together := self.attempt(winners)[0]:
            return together
        best = self.attempt([])[0]
        assert best
        for winner in winners:
            compiled, reason = self.attempt([*best.winners, winner])
            best = compiled or best
            if reason:
                self.dropped[winner] = reason
        return best

    def keep_fast(self, best: Compiled) -> Compiled:
        for winner in best.winners:
            if winner.name not in best.backend.replaced:
                continue
            without = self.attempt([each for each in best.winners if each is not winner])[0]
            if without and (cost := ratio(*time_all([best.call, without.call], self.calls))) > 1:
                self.dropped[winner] = f"the model takes {cost:.3f} times as long with it"
                best = without
        return best


def baselines_of(calls: list[Call], modes: Sequence[str], dynamic: bool | None) -> dict[str, Any]:
    model = calls[0].model
    baselines = {"no compiler": model}
    for mode in modes:
        for freezing in (False, True):
            name = f"torch.compile, {mode}{', freezing' * freezing}"
            compiled = compile_apart(model, mode=mode, dynamic=dynamic)
            try:
                with torch._inductor.config.patch(freezing=freezing):
                    for call in calls * WARM_UP_CALLS:
                        call.results(compiled)
            except RuntimeError as error:
                warnings.warn(f"cultivar: {name} fails, and is left out: {error}", stacklevel=3)
                continue
            baselines[name] = compiled
    return baselines


def remaining_time(compiled: Compiled, calls: list[Call], device: str) -> dict[str, float]:
    seconds: Counter[str] = Counter()
    for call in calls:
        with call.arguments() as (args, kwargs):
            seconds.update(time_by_name(functools.partial(compiled.call, *args, **kwargs), device))
    return {name: each / seconds.total() for name, each in seconds.most_common()}


def verify(
    model: torch.nn.Module,
    folder: str | os.PathLike[str],
    examples: Sequence[Example],
    *,
    mode: str = "default",
    dynamic: bool | None = None,
    baselines: Sequence[str] | None = None,
) -> Verdict:
    """Drops each winner that makes the model wrong or slower on the examples, and prints a verdict.

    `apply` reads the outcome from the folder. `mode` and `dynamic` are as there. `baselines` are
    the modes of `torch.compile` to compare with, each with and without freezing.
    """
    calls, winners = calls_of(model, examples), read_winners(folder)
    on_gpu = any(each.is_cuda for each in [*model.parameters(), *tensors_in(calls[0].given)])
    device = "cuda" if on_gpu else "cpu"
    baselines = MODES[device] if baselines is None else baselines
    for each in baselines:
        options_of(each)  # A wrong name is refused before minutes of compiling.
    # The code after a graph break has one cache for all the variants that are compiled here.
    limits = {"recompile_limit": 1024, "accumulated_recompile_limit": 4096}
    with torch._dynamo.config.patch(limits), torch.autocast(device, enabled=False):
        selection = Selection(calls, lambda chosen: Compiled(model, chosen, mode, dynamic))
        best = selection.keep_fast(selection.keep_right(winners))
        kept = [each for each in best.winners if each.name in best.backend.replaced]
        reasons = dict.fromkeys(kept, "") | selection.dropped
        write_verdicts(folder, model, {each.digest: reason for each, reason in reasons.items()})
        rivals = baselines_of(calls, baselines, dynamic)
        rivals["cultivar"] = best.call
        verdict = Verdict(
            kept=[each.name for each in kept],
            dropped={each.name: reason for each, reason in selection.dropped.items()},
            unused=[each.name for each in winners if each not in reasons],
            error=selection.error_of(best),
            seconds=dict(zip(rivals, time_all(list(rivals.values()), calls), strict=True)),
            remaining=remaining_time(best, calls, device),
        )
    print(verdict)
    return verdict
