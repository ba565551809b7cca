"""KernelBook's conventions: a class with a name of its own, made from `[arguments, options]`."""

import ast
import inspect
from typing import Any

import torch

from cultivar_reader.tracing import Json, Refusal

BY_POSITION = """

def get_init_inputs(own=get_init_inputs):
    import inspect

    arguments, options = own()
    bound = inspect.signature(Model).bind(*arguments, **options)
    bound.apply_defaults()
    return list(bound.args)
"""


def model_name(source: str, problem: Json) -> str:
    """Of the one module that no other class in the file uses."""
    classes = [each for each in ast.parse(source).body if isinstance(each, ast.ClassDef)]
    used = {
        node.id
        for each in classes
        for node in ast.walk(each)
        if isinstance(node, ast.Name) and node.id != each.name
    }
    names = [each.name for each in classes if issubclass(problem[each.name], torch.nn.Module)]
    outermost = [name for name in names if name not in used]
    if not names:
        raise Refusal("it defines no Model; add one, as KernelBench's problems have")
    if len(outermost) != 1:
        raise Refusal(
            f"any of {', '.join(outermost or names)} may be its model; add `Model = NAME`"
        )
    return outermost[0]


def bound(kind: Any, arguments: Any, options: Json) -> inspect.BoundArguments | None:
    try:
        return inspect.signature(kind).bind(*arguments, **options)
    except TypeError:
        return None


def has_options(kind: Any, given: Any, is_renamed: bool) -> bool:
    """KernelBench's own `Model` may also take a list and then a dict."""
    match given:
        case [list() | tuple() as arguments, dict() as options]:
            found = bound(kind, arguments, options)
            if found is None or (arguments and not is_renamed and bound(kind, given, {})):
                return False
            found.apply_defaults()
            for name in found.kwargs.keys() & options.keys():
                raise Refusal(f"its model takes '{name}' only by name; make it a plain parameter")
            return True
    return False


def addition_for(source: str, problem: Json, given: Any) -> str:
    """Python that makes a problem one of KernelBench's. `given` is from its get_init_inputs."""
    name = "Model" if "Model" in problem else model_name(source, problem)
    addition = "" if name == "Model" else f"\n\nModel = {name}\n"
    return addition + (BY_POSITION if has_options(problem[name], given, bool(addition)) else "")
