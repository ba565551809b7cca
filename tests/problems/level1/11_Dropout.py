import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.dropout(x, 0.25)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.rand(1 << 18, 1 << 18)]
