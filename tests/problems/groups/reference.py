import torch
from utils import DEVICE, verbose_allclose


def generate_input(lengths, seed):
    torch.manual_seed(seed)
    return [(torch.randn(n, device=DEVICE), i + 1.5) for i, n in enumerate(lengths)], "scale"


def ref_kernel(data):
    groups, action = data
    return [x * gain if action == "scale" else x for x, gain in groups]


def check_implementation(data, output):
    pairs = zip(output, ref_kernel(data), strict=True)
    reasons = [reason for found, right in pairs for reason in verbose_allclose(found, right)]
    return not reasons, " ".join(reasons)
