"""`capture`, `verify` and `apply`, with each task's reference standing in as its winner."""

import copy
import gc
import json
import weakref
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from stand_ins import export_references, without_inductor
from torch import nn

import cultivar
from cultivar import capturing, verifying
from cultivar.calls import Call
from cultivar.winners import read_winners

WIDTH = 16


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 32), nn.ReLU(True), nn.Linear(32, WIDTH))

    def forward(self, x, mask):
        batch, length, _ = x.shape
        q, k, v = self.qkv(self.norm1(x)).view(batch, length, 3, 2, -1).permute(2, 0, 3, 1, 4)
        heads = F.scaled_dot_product_attention(q, k, v, mask)
        x = x + self.out(heads.transpose(1, 2).reshape(batch, length, WIDTH))
        return x + self.mlp(self.norm2(x))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, WIDTH)
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, ids):
        x, mask = self.embedding(ids), (ids > 0)[:, None, None].expand(-1, 1, ids.shape[1], -1)
        for block in self.blocks:
            x = block(x, mask)
        return {"hidden": x}


class Cache:
    def __init__(self):
        self.rows, self.length = torch.zeros(8, WIDTH), torch.zeros(1, dtype=torch.int64)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x, cache):
        cache.rows.index_copy_(0, cache.length, self.before(x).tanh())
        cache.length.add_(1)
        return self.after(cache.rows.sum(0, keepdim=True))


def ids(*shape):
    return torch.randint(1, 50, shape)


def kernel_calls(winners):
    return sum(each.module.Layer.calls for each in read_winners(winners))


@pytest.fixture(scope="module", autouse=True)
def nothing_depends_on_time():
    with without_inductor(), mock.patch.object(capturing, "LEAST_SHARE", 0):
        yield


@pytest.fixture(scope="module")
def encoder(tmp_path_factory, nothing_depends_on_time):
    torch.manual_seed(0)
    model, tasks = Encoder().eval(), tmp_path_factory.mktemp("tasks")
    captured = cultivar.capture(model, [(ids(2, 4),), {"ids": ids(4, 8)}], tasks, most_products=3)
    names = {each.name.split("_")[0]: each.name for each in captured.tasks}
    return model, tasks, captured, names


@pytest.fixture
def winners(encoder, tmp_path):
    export_references(encoder[1], tmp_path / "winners")
    return tmp_path / "winners"


def test_repeated_blocks_share_tasks_that_have_ranges_and_constants(encoder):
    _, tasks, captured, names = encoder
    assert sorted(names) == ["block", "sequential"]
    assert [each.calls for each in captured.tasks] == [2, 2]
    assert captured.most_gain >= 1
    options = (tasks / names["block"] / "cultivar.yaml").read_text()
    assert 'ranges: {"n0": {"min": 1, "max": 8}, "n1": {"min": 1, "max": 16}}' in options
    assert 'constants: ["norm1_weight", "norm1_bias", "qkv_weight"' in options
    definition = json.loads((tasks / names["block"] / "definition.json").read_text())
    assert definition["inputs"]["mask"] == {"shape": ["n0", "1", "1", "n1"], "dtype": "bool"}


def test_tasks_hold_nothing_of_the_weights_or_inputs(encoder, tmp_path):
    torch.manual_seed(1)
    cultivar.capture(Encoder().eval(), [ids(2, 4), ids(4, 8)], tmp_path, most_products=3)
    for name in encoder[3].values():
        for file in ("definition.json", "workload.jsonl"):
            assert (tmp_path / name / file).read_text() == (encoder[1] / name / file).read_text()


def test_weights_go_with_an_applied_model(winners):
    fast = cultivar.apply(Encoder().eval(), winners)
    with torch.no_grad():
        fast(ids(2, 4))
    assert fast.replaced
    weights = [weakref.ref(each) for each in fast.parameters()]
    del fast
    gc.collect()
    assert all(each() is None for each in weights)


def test_winners_serve_sizes_in_range_and_leave_the_others(encoder, winners):
    model = encoder[0]
    fast = cultivar.apply(model, winners)
    with torch.no_grad():
        fast(ids(2, 4))
        for shape, calls in [((2, 4), 4), ((3, 7), 4), ((1, 5), 4), ((9, 3), 0), ((5, 16), 4)]:
            x, before = ids(*shape), kernel_calls(winners)
            torch.testing.assert_close(fast(x), model(x))
            assert kernel_calls(winners) - before == calls, shape


def test_gradients_autocast_and_other_dtypes_run_as_before(encoder, winners):
    model, x = copy.deepcopy(encoder[0]), ids(2, 4)
    fast, before = cultivar.apply(model, winners), kernel_calls(winners)
    with pytest.warns(UserWarning, match="no_grad"):
        found = torch.autograd.grad(fast(x)["hidden"].sum(), list(fast.parameters()))
    expected = torch.autograd.grad(model(x)["hidden"].sum(), list(model.parameters()))
    torch.testing.assert_close(found, expected)
    with torch.no_grad():
        with torch.autocast("cpu"):
            torch.testing.assert_close(fast(x), model(x))
        with pytest.warns(UserWarning, match=r"eval\(\)"):
            torch.testing.assert_close(fast.train()(x), model(x))
        torch.testing.assert_close(fast.eval().double()(x), model(x))
    assert kernel_calls(winners) == before


def test_a_model_with_one_module_in_training_runs_as_before(encoder, winners):
    model, x = copy.deepcopy(encoder[0]), ids(2, 4)
    fast = cultivar.apply(model, winners)
    model.blocks[0].train()
    with torch.no_grad(), pytest.warns(UserWarning, match=r"eval\(\)"):
        torch.testing.assert_close(fast(x), model(x))
    assert not fast.replaced
    assert model.train().training == fast.training


def test_a_region_that_differs_in_one_number_is_not_replaced(encoder, winners):
    model = copy.deepcopy(encoder[0])
    model.blocks[0].norm2.eps = 0.1
    fast = cultivar.apply(model, winners)
    with torch.inference_mode():
        fast(ids(2, 4))
    assert fast.replaced == {encoder[3]["block"]: 2, encoder[3]["sequential"]: 1}


def test_the_first_call_drops_winners_that_were_not_verified_and_are_wrong(encoder, tmp_path):
    model, tasks, _, names = encoder
    export_references(tasks, tmp_path, {names["block"]: "inputs = inputs[0] * 2, *inputs[1:]"})
    x = ids(2, 4)
    with torch.no_grad(), pytest.warns(UserWarning, match="outputs are wrong"):
        torch.testing.assert_close(cultivar.apply(model, tmp_path)(x), model(x))


class Switched(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)

    def forward(self, x, is_on=True):
        return self.linear(x) if is_on else x + 1


@pytest.mark.parametrize(
    "fault",
    [
        "inputs = inputs[0] * 2, *inputs[1:]",
        # As a kernel may be whose first call prepares, and whose second is replayed.
        "inputs = inputs[0] * Layer.calls, *inputs[1:]",
    ],
)
def test_a_winner_is_checked_twice_when_an_option_first_reaches_it(tmp_path, fault):
    model, x = Switched().eval(), torch.randn(2, WIDTH)
    (task,) = cultivar.capture(model, [x], tmp_path / "tasks").tasks
    export_references(tmp_path / "tasks", tmp_path / "winners", {task.name: fault})
    fast = cultivar.apply(model, tmp_path / "winners")
    with torch.no_grad():
        fast(x, is_on=False)
        with pytest.warns(UserWarning, match="outputs are wrong"):
            torch.testing.assert_close(fast(x, is_on=True), model(x))


def test_an_example_keeps_its_strides():
    row, column = torch.randn(1, 4).expand(3, 4), torch.randn(3, 4)[:, 1]
    with Call(nn.Identity(), (row, column), {}).arguments() as (copies, _):
        torch.testing.assert_close(copies, (row, column), check_stride=True)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("inputs = inputs[0] * 2, *inputs[1:]", "wrong with it"),
        ("raise OSError('broken')", "fails with it: broken"),
        ("Layer.calls += 100", "times as long"),
    ],
)
def test_verify_drops_only_the_winner_that_is_to_blame(encoder, tmp_path, fault, reason):
    model, tasks, _, names = encoder
    export_references(tasks, tmp_path, {names["block"]: fault})

    def counted_seconds(functions, call):
        """A call to a winner saves a second, and a slow one costs a hundred."""
        seconds = []
        for function in functions:
            before = kernel_calls(tmp_path)
            call.results(function)
            slow, quick = divmod(kernel_calls(tmp_path) - before, 100)
            seconds.append(10 + 100 * slow - quick)
        return seconds

    with mock.patch.object(verifying, "median_seconds", counted_seconds):
        verdict = cultivar.verify(model, tmp_path, [ids(2, 4)], baselines=[])
    assert verdict.kept == [names["sequential"]]
    assert reason in verdict.dropped[names["block"]]
    assert verdict.error <= 1
    assert verdict.speedup == pytest.approx(10 / 8)
    fast = cultivar.apply(model, tmp_path)
    with torch.no_grad():
        fast(ids(2, 4))
    assert fast.replaced == {names["sequential"]: 2}


def test_a_cache_advances_once_for_each_call(tmp_path):
    model, x, example = Decoder().bfloat16().eval(), torch.randn(1, WIDTH).bfloat16(), Cache()
    example.rows = example.rows.bfloat16()
    cultivar.capture(model, [(x, example)], tmp_path / "tasks")
    assert example.length == 0
    export_references(tmp_path / "tasks", tmp_path / "winners")
    fast, own = cultivar.apply(model, tmp_path / "winners"), copy.deepcopy(example)
    with torch.no_grad():
        for _ in range(3):
            torch.testing.assert_close(fast(x, own), model(x, example))
    assert own.length == 3
    assert sum(fast.replaced.values()) == 2


def test_channels_last_images_reach_the_kernel_with_channels_last(tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True)).eval()
    model.to(memory_format=torch.channels_last)
    x = torch.randn(2, 3, 9, 9)
    cultivar.capture(model, [x.contiguous(memory_format=torch.channels_last)], tmp_path / "tasks")
    (file,) = tmp_path.glob("tasks/*/definition.json")
    assert json.loads(file.read_text())["outputs"]["y"]["shape"] == ["2", "7", "7", "8"]
    export_references(tmp_path / "tasks", tmp_path / "winners")
    fast = cultivar.apply(model, tmp_path / "winners")
    with torch.no_grad():
        torch.testing.assert_close(fast(x), model(x))
    assert sum(fast.replaced.values()) == 1


def test_bad_input_is_refused_with_a_remedy(encoder, tmp_path):
    model, tasks, *_ = encoder
    with pytest.raises(ValueError, match=r"model\.eval\(\)"):
        cultivar.capture(Encoder(), [ids(2, 4)], tmp_path)
    with pytest.raises(TypeError, match=r"such as \[\(x,\)\]"):
        cultivar.capture(model, ids(2, 4), tmp_path)
    with pytest.raises(TypeError, match=r"such as \[\(x,\)\]"):
        cultivar.capture(model, (ids(2, 4), ids(2, 4)), tmp_path)
    with pytest.raises(TypeError, match="give the original"):
        cultivar.apply(cultivar.apply(model, tmp_path), tmp_path)
    with pytest.raises(ValueError, match="no mode 'fastest'; use one of"):
        cultivar.verify(model, tmp_path, [ids(2, 4)], baselines=["fastest"])
    with pytest.raises(FileExistsError, match="name another"):
        cultivar.capture(model, [ids(2, 4)], tasks)
    with pytest.raises(ValueError, match="no region with a matrix product"):
        cultivar.capture(nn.ReLU().eval(), [torch.ones(3)], tmp_path)
    with pytest.raises(ValueError, match="export --format model"):
        cultivar.apply(model, tasks)
    with pytest.raises(FileNotFoundError, match="export --format model"):
        cultivar.apply(model, tmp_path / "missing")
