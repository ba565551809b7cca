import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def verbose_allclose(received, expected, rtol=1e-5, atol=1e-8):
    wrong = (received - expected).abs() > atol + rtol * expected.abs()
    return [f"{wrong.sum()} are wrong"] if wrong.any() else []
