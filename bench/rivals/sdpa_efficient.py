"""decode-attention by the memory-efficient back end of PyTorch's SDPA."""

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def run(q: Tensor, k: Tensor, v: Tensor, out: Tensor) -> Tensor:
    # This back end has no grouped form, so each group's heads become the rows of one query.
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        return scaled_dot_product_attention(q.unflatten(1, (k.shape[1], -1)), k, v).flatten(1, 2)
