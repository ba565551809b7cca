import torch
from utils import DEVICE


def generate_input(n, seed):
    torch.manual_seed(seed)
    return 1 + torch.rand(n, device=DEVICE)


def ref_kernel(data):
    return data.sqrt(), data.sqrt()


def check_implementation(data, output):
    first, second = output
    return bool((first * second - data).abs().max() < 1e-4), "the product is off"
