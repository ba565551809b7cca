"""decode-attention by FlashInfer's paged decoding, on the tensor cores, as it advises for GQA.

The dense cache is viewed as pages, with no copy. One page for each sequence would be simpler, but
FlashInfer splits a long context only between pages. The plan is made in the untimed first call.
"""

import functools
import math
from typing import Any

import flashinfer
import torch
from torch import Tensor

LARGEST_PAGE = 16
WORKSPACE_BYTES = 256 << 20


def page_size(context: int) -> int:
    return math.gcd(context, LARGEST_PAGE)


def as_pages(cache: Tensor) -> Tensor:
    """Page i starts i pages into the memory. Only those that start in a first head are used."""
    batch, kv_heads, context, head_size = cache.shape
    page = page_size(context)
    count = ((batch - 1) * kv_heads + 1) * context // page
    strides = (page * head_size, context * head_size, head_size, 1)
    return cache.as_strided((count, kv_heads, page, head_size), strides)


@functools.cache
def planned(heads: int, cache_shape: tuple[int, ...], dtype: torch.dtype) -> Any:
    batch, kv_heads, context, head_size = cache_shape
    page = page_size(context)
    pages = context // page
    sequences = torch.arange(batch, dtype=torch.int32)
    indices = sequences[:, None] * (kv_heads * pages) + torch.arange(pages, dtype=torch.int32)
    workspace = torch.zeros(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
    decoder = flashinfer.BatchDecodeWithPagedKVCacheWrapper(
        workspace, "HND", use_tensor_cores=True, backend="fa2"
    )
    decoder.plan(
        torch.arange(batch + 1, dtype=torch.int32) * pages,
        indices.flatten(),
        torch.full((batch,), page, dtype=torch.int32),
        heads,
        kv_heads,
        head_size,
        page,
        q_data_type=dtype,
        kv_data_type=dtype,
    )
    return decoder


def run(q: Tensor, k: Tensor, v: Tensor, out: Tensor) -> None:
    planned(q.shape[1], tuple(k.shape), q.dtype).run(q, (as_pages(k), as_pages(v)), out=out)
