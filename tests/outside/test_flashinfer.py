"""`export --format flashinfer`, through FlashInfer's own loader and public functions."""

import functools
import inspect
import json
import re

import flashinfer
import pytest
import torch
from flashinfer import trace_apply
from winners import (
    EPS,
    HERE,
    TARGET,
    WIDTH,
    assert_close,
    assert_launches_only_our_kernel,
    definition,
    exported,
    numbers,
    replayed,
    rmsnorm,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*in the kernel's place")


def rmsnorm_on_cpu(input, weight, eps=1e-6, out=None, **_):
    y = rmsnorm(input, weight, eps)
    return y if out is None else out.copy_(y)


def fused_add_rmsnorm_on_cpu(input, residual, weight, eps=1e-6, **_):
    input.copy_(rmsnorm(residual.add_(input), weight, eps))


@pytest.fixture
def serve(product, monkeypatch):
    """Has FlashInfer load an export. Gives a list that grows whenever its own code runs."""

    def load(name, kind):
        own, own_calls = getattr(flashinfer, name), []
        # Its own kernels need a GPU, and so does a question that its wrapper asks.
        code = own if TARGET == "cuda" else globals()[f"{name}_on_cpu"]
        if TARGET == "cpu":
            monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)

        @functools.wraps(own)
        def counted(*arguments, **options):
            own_calls.append(name)
            return code(*arguments, **options)

        for module in flashinfer, flashinfer.norm:
            monkeypatch.setattr(module, name, counted)
        folder = exported(product, name, kind, "flashinfer")
        monkeypatch.setenv("FLASHINFER_TRACE_APPLY_PATH", str(folder))
        monkeypatch.setenv("HOME", str(product.folder))
        assert trace_apply.enable_apply() > 0
        return own_calls

    yield load
    trace_apply.disable_apply()


@pytest.mark.parametrize("kind", ["native", "python", "tvm-ffi"])
def test_the_kernel_takes_tested_calls_and_flashinfer_takes_the_rest(serve, kind):
    own_calls = serve("rmsnorm", kind)
    # So small that eps shows.
    x, weight = numbers(8, WIDTH, scale=0.002), numbers(WIDTH)

    def is_ours(x, weight, eps=EPS, **options):
        wanted, before = rmsnorm(x, weight, eps), len(own_calls)
        found = flashinfer.rmsnorm(x, weight, eps, **options)
        assert_close(found, wanted)
        assert found is options.get("out", found)
        return len(own_calls) == before

    assert is_ours(x, weight)
    assert is_ours(x, weight.mul_(2))
    assert is_ours(x[:3], weight, enable_pdl=False)
    assert is_ours(numbers(8, 2 * WIDTH)[:, :WIDTH], weight)
    assert is_ours(x, weight, out=torch.empty_like(x))
    assert is_ours(x, weight, out=numbers(8, 2 * WIDTH)[:, WIDTH:])
    assert is_ours(both := x.clone(), weight, out=both)
    with pytest.warns(UserWarning, match="eps is 1e-06, where the task has 1e-05"):
        assert not is_ours(x, weight, eps=1e-6)
    assert not is_ours(x, weight, eps=1e-6, out=torch.empty_like(x))
    assert not is_ours(x.bfloat16(), weight.bfloat16())
    assert not is_ours(numbers(65, WIDTH), weight)
    assert not is_ours(numbers(2, WIDTH, WIDTH), weight)
    assert not is_ours(x, weight, backend="cuda")

    own_calls.clear()
    if TARGET == "cuda":
        call = functools.partial(flashinfer.rmsnorm, x, weight, EPS, out=torch.empty_like(x))
        assert_close(replayed(call, x.normal_), rmsnorm(x, weight))
        assert_launches_only_our_kernel(call)
    compiled = torch.compile(lambda eps: flashinfer.rmsnorm(x, weight, eps), backend="eager")
    assert_close(compiled(EPS), rmsnorm(x, weight))
    assert not own_calls
    assert_close(compiled(1e-6), rmsnorm(x, weight, 1e-6))


def test_a_kernel_may_call_the_function_that_it_stands_in_for(serve):
    own_calls = serve("rmsnorm", "library")
    x, weight = numbers(8, WIDTH), numbers(WIDTH)
    assert_close(flashinfer.rmsnorm(x, weight, EPS), rmsnorm(x, weight))
    assert len(own_calls) == 1


def test_a_function_that_works_in_place_still_does(serve):
    own_calls = serve("fused_add_rmsnorm", "native")
    weight = numbers(WIDTH)

    def is_ours(x, residual, eps=EPS):
        total, before = x + residual, len(own_calls)
        assert flashinfer.fused_add_rmsnorm(x, residual, weight, eps) is None
        assert_close(residual, total)
        assert_close(x, rmsnorm(total, weight, eps))
        return len(own_calls) == before

    x, residual = numbers(8, WIDTH), numbers(8, WIDTH)
    assert is_ours(x, residual)
    assert is_ours(*numbers(8, 2 * WIDTH).chunk(2, dim=1))
    if TARGET == "cuda":
        call = functools.partial(flashinfer.fused_add_rmsnorm, x, residual, weight, EPS)
        replayed(call, lambda: (x.fill_(1), residual.fill_(2)))
        assert_close(x, weight.expand_as(x))
        assert (residual == 3).all() and not own_calls
        assert_launches_only_our_kernel(call)
    assert not is_ours(x, residual, eps=0.5)
    assert not is_ours(numbers(65, WIDTH), numbers(65, WIDTH))


def test_flashinfer_bench_builds_and_runs_the_export(product, monkeypatch):
    from flashinfer_bench.compile import BuilderRegistry
    from flashinfer_bench.data import Definition, Solution

    monkeypatch.setenv("FIB_CACHE_PATH", str(product.folder))
    folder = exported(product, "rmsnorm", "python", "flashinfer")
    file = folder / "solutions/cultivar/rmsnorm/rmsnorm_h512/cultivar_rmsnorm_h512.json"
    run = BuilderRegistry.get_instance().build(
        Definition.model_validate_json(definition("rmsnorm").read_text()),
        Solution.model_validate_json(file.read_text()),
    )
    x, weight = numbers(8, WIDTH), numbers(WIDTH)
    assert_close(run(x, weight), rmsnorm(x, weight))


def test_a_definition_that_flashinfer_dumps_is_a_task(product):
    dumped = flashinfer.silu_and_mul.fi_trace(input=numbers(8, 64))
    product.write("dump/definition.json", json.dumps(dumped))
    workload = {"uuid": "a", "axes": {"num_tokens": 8, "hidden_div_2": 32}}
    product.write("dump/workload.jsonl", json.dumps(workload))
    start = product.write(
        "start.py",
        "def run(x):\n    gate, up = x.float().chunk(2, -1)\n"
        "    return (gate * gate.sigmoid() * up).half()\n",
    )
    product.run("run", "dump", f"--start={start}", "--target=cpu", "--set=judge.torch_compile=off")
    assert "silu_and_mul_h64.json" in product.run("export", "--format=flashinfer")


def test_each_function_that_we_list_is_routed_as_we_say():
    source = (HERE / "../../tasks/flashinfer/routing.cpp").read_text()
    rows = re.findall(r'\{"(\w+\*[\w*]*)", "([\w ]+)",\s+"([\w ]+)"(, true)?\}', source)
    assert len(rows) == int(re.search(r"RoutedFunction, (\d+)>", source)[1])
    routed = {
        template.definition_name(dict.fromkeys(template.axes, "*")): (function, template)
        for function, templates in trace_apply.apply._registry_by_fi_api().values()
        for template in templates
    }
    for name, inputs, outputs, has_eps in rows:
        function, template = routed[name]
        parameters = inspect.signature(function).parameters
        assert inputs.split() == [key for key, each in template.inputs.items() if not each.optional]
        assert len(outputs.split()) == len(template.outputs), name
        assert bool(has_eps) == ("eps" in parameters), name
        required = [each for each in parameters.values() if each.default is each.empty]
        assert len(required) == len(inputs.split()), name
