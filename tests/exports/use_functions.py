"""A program that uses kernel.py, guarded where it stands."""

import importlib
import sys

import torch
from marks import in_two_threads, mark_of, numbers

kernel = importlib.import_module(sys.argv[1])


def call(x, w):
    kernel.run(x, w, len(x) // 2, y := torch.empty_like(x[::2]))
    return y


x, weights = numbers(32), [numbers(4), numbers(4)]
kernel.prepare(x, weights[0], 16, numbers(16))
assert [mark_of(call(x, w), x, w) for w in (weights[0], *weights, weights[0])] == [1, 1, 2, 3]
for x in numbers(10), numbers(2002), numbers(32).double():
    assert mark_of(call(x, weights[0].to(x)), x, weights[0]) == 0
x = numbers(32)
before = x.clone()
kernel.run(x, weights[0], 16, x[:16])
assert mark_of(x[:16], before, weights[0]) == 0
assert in_two_threads(lambda i, x: (call(x, weights[i]), weights[i]))
