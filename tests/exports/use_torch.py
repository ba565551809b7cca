"""A program that uses the `torch` export of kernel.cpp or kernel.py."""

import copy
import importlib.util
import pickle
import unittest

import cultivar_sample
import torch
from cultivar_sample import Layer, op
from marks import DEVICE, in_two_threads, mark_of, numbers


def call(x, w):
    return op(x, w, len(x) // 2)


def model_of(w):
    return torch.nn.ModuleDict({"layer": Layer(torch.nn.Parameter(w, requires_grad=False))})


class Operator(unittest.TestCase):
    def test_kernel_takes_the_workloads_and_the_ranges_and_the_reference_the_rest(self):
        w = numbers(4)
        for n, is_tested in {
            16: True,
            63: True,
            4: True,
            32: True,
            5: False,
            2: False,
            34: False,
            1001: False,
        }.items():
            x = numbers(2 * n)
            self.assertEqual(mark_of(call(x, w), x, w) > 0, is_tested, n)

    def test_other_dtypes_devices_and_lengths_go_to_the_reference(self):
        x, w = numbers(32), numbers(4)
        self.assertEqual(mark_of(call(x.double(), w.double()), x, w), 0)
        self.assertEqual(mark_of(op(x, w, 3), x, w), 0)
        if DEVICE == "cuda":
            self.assertEqual(mark_of(call(x.cpu(), w.cpu()), x.cpu(), w.cpu()), 0)

    def test_strided_and_misaligned_inputs_are_laid_out_for_the_kernel(self):
        for x, w in (numbers(64)[::2], numbers(8)[::2]), (numbers(33)[1:], numbers(5)[1:]):
            self.assertGreater(mark_of(call(x, w), x, w), 0)
            self.assertGreater(mark_of(Layer(w)(x, 16), x, w), 0)

    def test_weights_are_never_stale(self):
        with torch.inference_mode():
            x, w = numbers(32), numbers(4)
            call(x, w)
            w.data += 1
            self.assertGreater(mark_of(call(x, w), x, w), 0)

    def test_gradients_and_autocast_are_the_references(self):
        x, w = numbers(32), torch.nn.Parameter(numbers(4))
        for function in lambda: call(x, w), lambda: Layer(w)(x, 16):
            [gradient] = torch.autograd.grad(function().sum(), w)
            self.assertTrue(torch.equal(gradient, x[::2].view(4, 4).sum(0)))
            with torch.no_grad(), torch.autocast(DEVICE):
                self.assertEqual(mark_of(function(), x, w), 0)

    def test_threads_and_streams_take_turns(self):
        weights = [numbers(4), numbers(4)]
        layer = Layer(weights[0])
        self.assertTrue(in_two_threads(lambda i, x: (call(x, weights[i]), weights[i])))
        self.assertTrue(in_two_threads(lambda i, x: (layer(x, 16), weights[0])))

    def test_it_compiles_whole_at_any_size(self):
        model = model_of(numbers(4))
        w = model.layer.w

        def both(x):
            return call(x, w) + 1, model.layer(x, len(x) // 2) + 1

        compiled = torch.compile(both, backend="aot_eager", fullgraph=True, dynamic=True)
        layers = []
        for n in 16, 16, 5:
            x = numbers(2 * n)
            plain, layer = (mark_of(y - 1, x, w) for y in compiled(x))
            self.assertEqual(plain > 0, n == 16)
            layers.append(layer)
        self.assertEqual(layers[0], layers[1])
        self.assertEqual(layers[2], 0)
        x = numbers(32).requires_grad_()
        sum(compiled(x)).sum().backward()
        self.assertTrue(torch.equal(x.grad[:8:2], 2 * w))

    def test_second_export_of_the_task_has_its_own_operator(self):
        spec = importlib.util.spec_from_file_location("second", cultivar_sample.__file__)
        spec.loader.exec_module(second := importlib.util.module_from_spec(spec))
        x, w = numbers(32), numbers(4)
        self.assertGreater(mark_of(call(x, w), x, w), 0)
        self.assertEqual(mark_of(second.op(x, w, 16), x, w), 1)


class Layers(unittest.TestCase):
    def test_each_prepares_once_for_a_shape(self):
        layers, x = [Layer(numbers(4)), Layer(numbers(4))], numbers(32)
        marks = [[mark_of(each(x, 16), x, each.w) for each in layers] for _ in range(2)]
        self.assertEqual(marks[0], marks[1])
        self.assertEqual(mark_of(layers[0](x[:16], 8), x[:16], layers[0].w), marks[0][0] + 1)

    def test_it_follows_its_weights(self):
        x = numbers(32)
        for is_inference in False, True:
            with torch.inference_mode(is_inference):
                model, other = model_of(numbers(4)), model_of(numbers(4))
                for name, change in {
                    "load": lambda m: m.load_state_dict(model_of(numbers(4)).state_dict()),
                    "assign": lambda m: m.load_state_dict(
                        model_of(numbers(4)).state_dict(), assign=True
                    ),
                    "in place": lambda m: m.layer.w.mul_(7),
                    "to": lambda m: m.to(torch.bfloat16).float(),
                    "data": lambda m: (m.layer.w.data.sub_(1), m.layer.refresh()),
                }.items():
                    model.layer(x, 16)
                    change(model)
                    other.layer(x, 16)
                    marks = {mark_of(model.layer(x, 16), x, model.layer.w) for _ in range(2)}
                    self.assertTrue(len(marks) == 1 and min(marks) > 0, name)

    def test_it_follows_a_fused_optimiser(self):
        x, weight = numbers(32), torch.nn.Parameter(numbers(4))
        layer = Layer(weight)
        weight.grad = torch.ones_like(weight)
        with torch.no_grad():
            layer(x, 16)
            torch.optim.SGD([weight], lr=1, fused=True).step()
            self.assertGreater(mark_of(layer(x, 16), x, weight), 0)

    def test_it_follows_the_module_whose_weight_it_shares(self):
        with torch.inference_mode():
            x, norm = numbers(32), torch.nn.RMSNorm(4, device=DEVICE)
            layer = Layer(norm.weight)
            layer(x, 16)
            norm.load_state_dict({"weight": (w := numbers(4))})
            self.assertGreater(mark_of(layer(x, 16), x, w), 0)

    def test_it_follows_a_weight_that_is_changed_through_an_alias(self):
        for is_inference in False, True:
            with torch.inference_mode(is_inference):
                for alias_of in torch.Tensor.detach, lambda fused: fused[:4]:
                    x, fused = numbers(32), numbers(4)
                    layer = Layer(alias_of(fused))
                    layer(x, 16)
                    fused.mul_(2)
                    self.assertGreater(mark_of(layer(x, 16), x, fused), 0)

    def test_copy_has_weights_of_its_own(self):
        x, layer = numbers(32), Layer(numbers(4))
        layer(x, 16)
        for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
            twin.w += 1
            for each in twin, layer:
                self.assertGreater(mark_of(each(x, 16), x, each.w), 0)


@unittest.skipUnless(DEVICE == "cuda", "it needs a GPU")
class Graphs(unittest.TestCase):
    def test_replay_outlasts_other_calls(self):
        x, w = numbers(32), numbers(4)
        layer = Layer(w)
        for function in lambda x: call(x, w), lambda x: layer(x, len(x) // 2):
            function(x)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                y = function(x)
            other = numbers(16)
            call(other, numbers(4))
            self.assertGreater(mark_of(function(other), other, w), 0)
            x.copy_(numbers(32))
            graph.replay()
            self.assertGreater(mark_of(y, x, w), 0)


unittest.main()
