import torch
from utils import DEVICE, verbose_allclose


def generate_input(size, skew, seed):
    torch.manual_seed(seed)
    values = torch.randint(0, 256, (size,), dtype=torch.uint8, device=DEVICE).clamp(min=skew)
    return values, torch.empty(256, dtype=torch.int64, device=DEVICE)


def ref_kernel(data):
    values, counts = data
    counts[...] = torch.bincount(values, minlength=256)
    return counts


def check_implementation(data, output):
    reasons = verbose_allclose(output, ref_kernel(data), rtol=0, atol=0.5)
    return not reasons, " ".join(reasons)
