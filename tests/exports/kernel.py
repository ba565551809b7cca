"""As kernel.cpp, but it returns memory that its next call writes to."""

import time

import torch

mark = 0.0


def prepare(x, w, count, y):
    global kept, mark, scratch
    kept, mark, scratch = w.repeat(16), mark + 1 / 1024, w.new_empty(64)


def run(x, w, count, y):
    own = scratch[:count].copy_(x[::2])
    if x.is_cuda:
        torch.cuda._sleep(1_000_000)
    time.sleep(0.0002)
    return own.mul_(kept[:count]).add_(mark)
