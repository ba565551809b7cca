"""What is recorded and replayed, with a stand-in for a CUDA graph that works on the CPU."""

import gc
import weakref

import numpy
import pytest
import torch
from stand_ins import without_inductor
from torch.utils._python_dispatch import TorchDispatchMode

import cultivar
from cultivar import backend, cuda_graphs


class StandIn(TorchDispatchMode):
    """Like the real one, it changes nothing while it records, and replays at fixed addresses."""

    def __init__(self):
        super().__init__()
        self.launches = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = args[0] if function._schema.is_mutable else function(*args).zero_()
        self.launches.append((function, args, result))
        return result

    def pool(self):
        return None

    def replay(self):
        for function, args, result in self.launches:
            result.copy_(function(*args))


@pytest.fixture
def replayed(monkeypatch):
    """It takes a weight, a cache and an input. `runs` counts the times that its Python ran."""
    monkeypatch.setattr(cuda_graphs, "capturing", lambda graph, pool: graph)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", StandIn)
    for name in ("is_current_stream_capturing", "current_stream", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, lambda: None)

    def compiled(weight, cache, x):
        function.runs += 1
        return [cache.add_(x) * weight.prepared]

    function = cuda_graphs.Replayed(compiled, [0], set(), set())
    function.runs = 0
    return function


def weight_of(value):
    """Its value is also kept aside, as a kernel keeps what it has prepared."""
    weight = torch.tensor(value)
    weight.prepared = weight.clone()
    return weight


def test_replays_write_the_cache_once_and_keep_earlier_outputs(replayed):
    weight, cache = weight_of(2.0), torch.zeros(1)
    outputs = [replayed(weight, cache, torch.tensor([x]))[0] for x in (1.0, 10.0, 100.0)]
    assert [each.item() for each in outputs] == [2, 22, 222]
    assert replayed.runs == 2


def test_a_changed_weight_or_another_cache_is_recorded_anew(replayed):
    weight, cache, x = weight_of(2.0), torch.zeros(1), torch.ones(1)
    replayed(weight, cache, x)
    weight.prepared = weight.fill_(3.0).clone()
    assert [replayed(weight, cache, x)[0].item() for _ in range(2)] == [6, 9]
    other = torch.zeros(1)
    assert [replayed(weight, other, x)[0].item() for _ in range(2)] == [3, 6]
    assert cache.item() == 3


def test_a_graph_that_cannot_be_recorded_still_runs(replayed, monkeypatch):
    def refuse(graph, pool):
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(cuda_graphs, "capturing", refuse)
    weight, cache = weight_of(2.0), torch.zeros(1)
    with pytest.warns(UserWarning, match="without a CUDA graph"):
        assert [replayed(weight, cache, torch.ones(1))[0].item() for _ in range(2)] == [2, 4]


def test_a_new_weight_at_a_freed_weights_address_is_recorded_anew(replayed):
    memory, cache, x = numpy.zeros(1, "float32"), torch.zeros(1), torch.ones(1)
    for value in (2.0, 3.0):
        weight = torch.from_numpy(memory).fill_(value)
        weight.prepared = weight.clone()
        assert [replayed(weight, cache.zero_(), x)[0].item() for _ in range(2)] == [value] * 2
        del weight


@pytest.mark.parametrize("rows", [2, 1])
def test_slices_and_broadcasts_share_one_recording(replayed, rows):
    weight, cache = weight_of(1.0), torch.zeros(2)
    tokens = torch.arange(4.0 * rows).view(rows, 4).expand(2, 4)
    for i in range(4):
        assert torch.equal(replayed(weight, cache, tokens[:, i])[0], tokens[:, : i + 1].sum(1))
    assert replayed.runs == 2


def test_running_out_of_recordings_is_reported(replayed, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "MOST_RECORDINGS", 1)
    weight, caches = weight_of(2.0), [torch.zeros(1), torch.zeros(1)]
    with pytest.warns(UserWarning, match="reuse one cache"):
        assert [replayed(weight, each, torch.ones(1))[0].item() for each in caches] == [2, 2]


class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([2.0]))

    def forward(self, x):
        return x * self.weight


@pytest.mark.usefixtures("replayed")
def test_an_applied_model_replays_and_frees_its_recordings_when_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "RECORDED", "cpu")
    monkeypatch.setattr(backend.Backend, "obstacle_to_recording", lambda *_: "")
    graphs = weakref.WeakSet()
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graphs.add(new := StandIn()) or new)
    fast = cultivar.apply(Scale().eval(), tmp_path)
    with torch.no_grad(), without_inductor():
        assert [fast(torch.tensor([x])).item() for x in (1.0, 2.0, 3.0)] == [2, 4, 6]
    assert len(graphs) == 1
    del fast
    gc.collect()
    assert not graphs
