"""`export --format hf-kernels`, through Hugging Face's `kernels`."""

import copy

import kernels
import pytest
import torch
from winners import EPS, TARGET, WIDTH, assert_close, exported, numbers, replayed, rmsnorm

pytestmark = pytest.mark.filterwarnings("ignore:.*in the kernel's place")


@kernels.use_kernel_forward_from_hub("RMSNorm")
class Norm(torch.nn.Module):
    """Its own answers are 8 too high, which tells them from the kernel's."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(numbers(WIDTH))

    def forward(self, hidden_states):
        return rmsnorm(hidden_states, self.weight, EPS) + 8


def is_ours(found, x, weight):
    excess = 8 * bool((found - rmsnorm(x, weight)).float().mean() > 4)
    assert_close(found, rmsnorm(x, weight) + excess)
    return not excess


@pytest.mark.parametrize("kind", ["native", "python"])
def test_kernels_loads_the_export_and_kernelizes_a_model(product, kind, caplog):
    folder = exported(product, "rmsnorm", kind, "hf-kernels")
    kernel = kernels.get_local_kernel(folder)
    assert not [each for each in caplog.records if each.name.startswith("kernels")]
    x, weight = numbers(8, WIDTH), numbers(WIDTH)
    assert_close(kernel.op(x, weight), rmsnorm(x, weight))
    assert_close(kernel.Layer(weight)(x), rmsnorm(x, weight))

    model = torch.nn.Sequential(Norm())
    layer = kernels.LocalLayerRepository(folder, layer_name="Layer")
    with kernels.use_kernel_mapping({"RMSNorm": {TARGET: layer}}, inherit_mapping=False):
        mode = kernels.Mode.TRAINING | kernels.Mode.TORCH_COMPILE
        kernels.kernelize(model, mode=mode, device=TARGET, use_fallback=False)
    weight = model[0].weight
    with torch.no_grad():
        for other in numbers(65, WIDTH), numbers(2, 3, WIDTH), x.bfloat16():
            assert not is_ours(model(other), other, weight)
        twin = copy.deepcopy(model)
        twin[0].weight.neg_()
        assert is_ours(twin(x), x, -weight) and is_ours(model(x), x, weight)
        if TARGET == "cuda":
            assert is_ours(replayed(lambda: model(x), x.normal_), x, weight)

    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    for call in model, compiled:
        with torch.no_grad():
            assert is_ours(call(x), x, weight)
            weight.mul_(-1)
            assert is_ours(call(x), x, weight)
            weight.data.mul_(-1)
            kernel.refresh()
            assert is_ours(call(x), x, weight)
        weight.grad = None
        call(x).float().sum().backward()
        assert_close(weight.grad, rmsnorm(x, torch.ones_like(weight)).sum(0))
