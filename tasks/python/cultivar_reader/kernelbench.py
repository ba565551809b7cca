"""A KernelBench problem: Model, get_init_inputs and get_inputs."""

import ast
import inspect
import runpy
import textwrap
from pathlib import Path
from typing import Any

import torch

from cultivar_reader.tracing import (
    BLANK,
    Json,
    NoChance,
    Origins,
    Refusal,
    dims_of,
    distinct,
    dtype_of,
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
    distribution = origins.of(value)
    drawn = {} if distribution in (None, BLANK) else {"random": distribution}
    return {"dims": dims_of(value), **drawn}


def argument(name: str, value: Any) -> Json:
    dtype = dtype_of(name, single(value))
    shape = list(map(str, dims_of(value))) if isinstance(value, torch.Tensor) else None
    return {"name": name, "dtype": dtype, "shape": shape}


def look() -> Json:
    torch.manual_seed(SEED)
    with Origins() as origins:
        problem = runpy.run_path("reference.py")
        for name in ("Model", "get_init_inputs", "get_inputs"):
            if name not in problem:
                raise Refusal(f"it defines no {name}; add one, as KernelBench's problems have")
        model = problem["Model"](*problem["get_init_inputs"]())
        given = list(problem["get_inputs"]())
    weights = weights_of(model)
    values = [*given, *weights.values()]
    names = argument_names(model, len(given)) + [path.replace(".", "_") for path in weights]
    *names, output_name = distinct([*names, "out"])

    inputs = [argument(name, value) for name, value in zip(names, values, strict=True)]
    sources = [source_of(value, origins) for value in values]
    idle = [path for path in weights if is_idle(model, path)]
    for each, path in zip(inputs[len(given) :], weights, strict=True):
        remark = ", which the output does not depend on" if path in idle else ""
        each |= {"of_model": True, "description": f"The model's `{path}`{remark}"}

    with NoChance():
        output = model(*map(single, given))
    if not isinstance(output, torch.Tensor):
        raise Refusal(f"forward returns {type(output).__name__}; return one tensor")
    workload = {
        "inputs": sources,
        "outputs": [dims_of(output)],
        "tolerance": {"atol": TOLERANCE, "rtol": TOLERANCE},
    }
    return {
        "description": " ".join((problem["Model"].__doc__ or "").strip().split("\n\n")[0].split()),
        "axes": [],
        "inputs": inputs,
        "outputs": [argument(output_name, output)],
        "workloads": [workload],
        "glue": f"{constructor()}\n\n\n_WEIGHTS = {list(weights)!r}\n_IDLE = {idle!r}\n",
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


def constructor() -> str:
    """In a function, so that the problem's names and a kernel's cannot meet."""
    skeleton = ast.unparse(Skeleton().visit(ast.parse(Path("reference.py").read_text())))
    body = textwrap.indent(f"{skeleton}\nreturn Model, get_init_inputs", "    ")
    return f"def _problem():\n{body}"


def describe() -> Json:
    return without_data(look)
