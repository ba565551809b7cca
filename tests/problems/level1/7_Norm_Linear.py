import torch
from torch import nn


class Model(nn.Module):
    """A linear layer, a batch norm and a lookup, for one forward pass."""

    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.norm = nn.BatchNorm1d(width)
        self.gain = nn.Parameter(3 * torch.randn(width))

    def forward(self, x, columns, shift):
        return self.norm(self.linear(x))[:, columns] * self.gain + shift


def get_init_inputs():
    return [16]


def get_inputs():
    return [torch.rand(32, 16), torch.randint(0, 16, (16,)), 0.5]
