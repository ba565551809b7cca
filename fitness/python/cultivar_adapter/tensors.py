"""Places in the arena as tensors."""

import ctypes
import types
from collections.abc import Callable
from typing import Any

import torch

Json = dict[str, Any]


def dtype_of(tensor: Json) -> torch.dtype:
    name = tensor["dtype"]
    dtype: torch.dtype = getattr(torch, "float4_e2m1fn_x2" if name == "float4_e2m1" else name)
    return dtype


def bytes_at(address: int, size: int, device: torch.device) -> torch.Tensor:
    if device.type == "cpu":
        return torch.frombuffer((ctypes.c_uint8 * size).from_address(address), dtype=torch.uint8)
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(types.SimpleNamespace(__cuda_array_interface__=interface), device=device)


def release_large_cache(device: torch.device) -> None:
    """PyTorch keeps the blocks of every size that it has met, which other processes may need."""
    if device.type != "cuda":
        return
    unused = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    if unused > torch.cuda.get_device_properties(device).total_memory // 8:
        torch.cuda.empty_cache()


def in_place(tensor: Json, device: torch.device) -> torch.Tensor:
    if tensor["bytes"] == 0:
        return torch.empty(tensor["dims"], dtype=dtype_of(tensor), device=device)
    flat = bytes_at(tensor["offset"], tensor["bytes"], device).view(dtype_of(tensor))
    dims, strides = tensor["dims"], tensor["strides"]
    return (flat.as_strided(dims, strides) if strides else flat.view(dims)).detach()


def arguments_of(call: Json, make: Callable[[Json], torch.Tensor]) -> list[Any]:
    return [
        make(value["tensor"]) if "tensor" in value else next(iter(value["scalar"].values()))
        for value in call["arguments"]
    ]


def by_name(returned: Any, names: list[str]) -> Json:
    if isinstance(returned, dict):
        return returned
    values = returned if isinstance(returned, (tuple, list)) else [returned]
    if len(values) != len(names):
        raise ValueError(f"run returned {len(values)} values for the outputs {names}")
    return dict(zip(names, values, strict=True))


def returned_outputs(returned: Any, places: dict[str, torch.Tensor]) -> Json:
    """What a kernel's `run` returned, each like its place. Empty if it wrote into those."""
    kinds = (torch.Tensor, tuple, list, dict, bool, int, float)
    if not isinstance(returned, kinds) or any(returned is place for place in places.values()):
        return {}
    given = by_name(returned, list(places))
    outputs = {}
    for name, place in places.items():
        value = given.get(name)
        if isinstance(value, (bool, int, float)):
            value = place.fill_(value)
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"'{name}' came back as {type(value).__name__}, not as a tensor")
        same_shape = value.shape == place.shape or value.numel() == place.numel() == 1
        if not same_shape or value.dtype != place.dtype or value.device != place.device:
            found, wanted = (f"{t.dtype}{list(t.shape)} on {t.device}" for t in (value, place))
            raise ValueError(f"'{name}' came back as {found}, and must be {wanted}")
        outputs[name] = value
    return outputs


def store(name: str, place: torch.Tensor, value: Any) -> None:
    """Copies what the task's code returned into its place."""
    if isinstance(value, (bool, int, float)):
        value = torch.tensor(value, dtype=place.dtype)
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"'{name}' came back as {type(value).__name__}, not as a tensor or number")
    if value.shape != place.shape and not value.numel() == place.numel() == 1:
        raise ValueError(
            f"'{name}' came back with shape {list(value.shape)}, "
            f"but the definition says {list(place.shape)}"
        )
    if place.dtype.itemsize == 1 and value.dtype in (place.dtype, torch.uint8):
        place, value = place.view(torch.uint8), value.view(torch.uint8)  # FP4 has no copy.
    once = tuple(slice(1 if stride == 0 else None) for stride in place.stride())
    place[once].copy_(value.reshape(place.shape)[once])
