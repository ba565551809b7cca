"""The kernels here add a mark to their answers, which tells them from the reference's."""

import os
import threading
import warnings

import torch

DEVICE = os.environ["TARGET"]
torch.manual_seed(0)
warnings.filterwarnings("ignore", ".*in the kernel's place")


def numbers(size):
    return torch.randint(1, 50, (size,), device=DEVICE).float()


def mark_of(y, x, w):
    """How often the kernel had been prepared, or 0 for the reference. It must be right besides."""
    expected = x[::2] * w.repeat(len(y))[: len(y)]
    marks = ((y - expected) * 1024).unique().tolist()
    assert len(marks) == 1 and 0 <= marks[0] < 1024, (y, expected)
    return marks[0]


def in_two_threads(call):
    """On a GPU, each has a stream of its own. `call` takes its number, and x, and gives y and w."""
    found = [[], []]

    def work(number):
        inputs = [numbers(32) for _ in range(20)]
        stream = torch.cuda.Stream() if DEVICE == "cuda" else None
        if stream:
            stream.wait_stream(torch.cuda.current_stream())
        with torch.no_grad(), torch.cuda.stream(stream):
            found[number] = [(x, *call(number, x)) for x in inputs]

    threads = [threading.Thread(target=work, args=[number]) for number in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return sum(mark_of(y, x, w) > 0 for x, y, w in found[0] + found[1]) == 40
