"""decode-attention by the flash back end of PyTorch's SDPA."""

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def run(q: Tensor, k: Tensor, v: Tensor, out: Tensor) -> Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return scaled_dot_product_attention(q[:, :, None], k, v, enable_gqa=True)[:, :, 0]
