"""Stand-ins for a search and for Inductor, which each take far longer than a test may."""

import json
from pathlib import Path
from unittest import mock

import torch

EXPORT = """
import types
import torch

BY_WEIGHTS = -1
task = {{}}
exec({reference!r}, task)


def run(_, *inputs):
    Layer.calls += 1
    {fault}
    outputs = task["run"](*inputs)
    return outputs.clone() if torch.is_tensor(outputs) else tuple(x.clone() for x in outputs)


name = "stand_ins::" + __name__
opaque = torch.library.custom_op(name, run, mutates_args=(), schema={schema!r})
opaque.register_fake(lambda _, *inputs: task["run"](*inputs))
code = types.SimpleNamespace(follows_stream=True)
opaque = getattr(torch.ops.stand_ins, __name__).default
operator = types.SimpleNamespace(opaque=opaque, code=code)
Layer = types.SimpleNamespace(calls=0, _operator=operator)
"""


def export_references(tasks, winners, faults=None):
    """Writes each task's reference as its winner. A fault is a statement, by the task's name."""
    for file in Path(tasks).glob("*/definition.json"):
        task = json.loads(file.read_text())
        parameters = ", ".join(f"Tensor in{i}" for i in range(len(task["inputs"])))
        returns = ", ".join(["Tensor"] * len(task["outputs"]))
        source = EXPORT.format(
            reference=task["reference"],
            fault=(faults or {}).get(task["name"], ""),
            schema=f"(int layer, {parameters}) -> ({returns})",
        )
        folder = Path(winners, task["name"])
        folder.mkdir(parents=True)
        (folder / "cultivar_task.py").write_text(source)
        (folder / "region.json").write_text(task["reference"].rpartition("REGION = ")[2])


def without_inductor():
    """Graphs are still traced and made functional, as they are for Inductor."""

    def compile_fx(module, arguments, config_patches):
        return torch._dynamo.lookup_backend("aot_eager")(module, arguments)

    return mock.patch("torch._inductor.compile_fx.compile_fx", compile_fx)
