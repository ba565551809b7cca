"""A KernelBench problem: Model, get_init_inputs and get_inputs."""

import ast
import contextlib
import inspect
import runpy
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map

from cultivar_reader.chance import Chance
from cultivar_reader.kernelbook import addition_for
from cultivar_reader.nesting import (
    Place,
    items_of,
    leaves,
    name_of,
    reach,
    rebuilt,
    tensors_returned,
)
from cultivar_reader.tracing import (
    BLANK,
    Json,
    Origins,
    Refusal,
    dims_of,
    distinct,
    dtype_of,
    no_data,
    without_data,
)

TOLERANCE = 1e-4
SEED = 42


def weights_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """By path. Some models keep a tensor as a plain attribute."""
    weights = dict(model.named_parameters()) | dict(model.named_buffers())
    for path, module in model.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, torch.Tensor):
                weights[f"{path}.{name}".lstrip(".")] = value
    return {path: each for path, each in weights.items() if "num_batches_tracked" not in path}


def is_idle(model: torch.nn.Module, path: str) -> bool:
    """A layer in training updates its running statistics, and does not read them."""
    owner, _, name = path.rpartition(".")
    module = model.get_submodule(owner)
    is_norm = isinstance(module, torch.nn.modules.batchnorm._NormBase)
    return is_norm and module.training and name.startswith("running_")


def argument_names(model: torch.nn.Module, count: int) -> list[str]:
    parameters = inspect.signature(model.forward).parameters.values()
    names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    return names[:count] + [f"x{i}" for i in range(len(names), count)]


def single(value: Any) -> Any:
    """The harness makes every float a float32."""
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return value.float() if is_float else value


def source_of(value: Any, origins: Origins) -> Json:
    if not isinstance(value, torch.Tensor):
        return {"dims": [], "scalar": value}
    distribution = None if value.is_complex() else origins.of(value)
    drawn = {} if distribution in (None, BLANK) else {"random": distribution}
    return {"dims": dims_of(value), **drawn}


def argument(name: str, value: Any) -> Json:
    dtype = dtype_of(name, single(value))
    shape = list(map(str, dims_of(value))) if isinstance(value, torch.Tensor) else None
    return {"name": name, "dtype": dtype, "shape": shape}


def nesting_of(given: list[Any], answer: Any, names: list[str]) -> str:
    """Glue for a forward that takes more than tensors and numbers, or gives more than a tensor."""
    inputs, outputs = list(leaves(given)), list(leaves(answer))
    if inputs == [(i,) for i in range(len(given))] and outputs == [()]:
        return ""

    def listed(name: str, places: list[Place]) -> str:
        return f"[{', '.join(reach(name, at) for at in places)}]"

    return f"""

def _inputs(arguments):
    return {listed("arguments", inputs)}


def _arguments(inputs):
    return {rebuilt(given, items_of("inputs", inputs))}


def _outputs(answer):
    return {listed("answer", outputs)}


def _answer(outputs):
    return {rebuilt(answer, items_of("outputs", outputs))}


_NESTING = {names!r}, _inputs, _arguments, _outputs, _answer
"""


def look(running: Callable[[], Any] = contextlib.nullcontext) -> Json:
    """The model's forward runs in the mode that `running` makes."""
    torch.manual_seed(SEED)
    source = Path("reference.py").read_text()
    with Origins() as origins:
        problem = runpy.run_path("reference.py")
        for name in ("get_init_inputs", "get_inputs"):
            if name not in problem:
                raise Refusal(f"it defines no {name}; add one, as KernelBench's problems have")
        made_from = problem["get_init_inputs"]()
        if addition := addition_for(source, problem, made_from):
            exec(addition, problem)
            made_from = problem["get_init_inputs"]()
        model = problem["Model"](*made_from)
        given = list(problem["get_inputs"]())
    weights, flat = weights_of(model), leaves(given)
    values = [*flat.values(), *weights.values()]
    parameters = argument_names(model, len(given))
    names = [name_of(at, parameters, "x") for at in flat]
    names = distinct(names + [path.replace(".", "_") for path in weights])

    inputs = [argument(name, value) for name, value in zip(names, values, strict=True)]
    sources = [source_of(value, origins) for value in values]
    idle = [path for path in weights if is_idle(model, path)]
    for each, path in zip(inputs[len(flat) :], weights, strict=True):
        remark = ", which the output does not depend on" if path in idle else ""
        each |= {"of_model": True, "description": f"The model's `{path}`{remark}"}

    with running(), Chance() as chance:
        answer = model(*tree_map(single, given))
        outputs = tensors_returned("forward", answer)
        chance.refuse_any_in(outputs)
        names = distinct(names + [name_of(at, [], "out") for at in leaves(answer)])
        described = list(map(argument, names[len(inputs) :], outputs))
    workload = {
        "inputs": sources,
        "outputs": list(map(dims_of, outputs)),
        "tolerance": {"atol": TOLERANCE, "rtol": TOLERANCE},
    }
    glue = f"{constructor(source + addition)}\n\n\n_WEIGHTS = {list(weights)!r}\n_IDLE = {idle!r}\n"
    return {
        "description": " ".join((problem["Model"].__doc__ or "").strip().split("\n\n")[0].split()),
        "axes": [],
        "inputs": inputs,
        "outputs": described,
        "workloads": [workload],
        "glue": glue + nesting_of(given, answer, parameters),
        "addition": addition,
    }


class Skeleton(ast.NodeTransformer):
    """Keeps what builds a model. KernelBench refuses a solution with the word `pass` anywhere."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        unused = node.name in ("forward", "get_inputs")
        return self.nothing() if unused else self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return self.nothing() if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> ast.AST:
        return self.nothing()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        return self.nothing() if node.module == "__future__" else node

    @staticmethod
    def nothing() -> ast.AST:
        return ast.Expr(ast.Constant(...))


def constructor(source: str) -> str:
    """In a function, so that the problem's names and a kernel's cannot meet."""
    skeleton = ast.unparse(Skeleton().visit(ast.parse(source)))
    body = textwrap.indent(f"{skeleton}\nreturn Model, get_init_inputs", "    ")
    return f"def _problem():\n{body}"


def describe() -> Json:
    # A pretrained model must be loaded for real, and is still too slow to run.
    return without_data(look, lambda: look(no_data))
