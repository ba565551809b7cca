"""Exceptions in words that a kernel's author can act on."""

import linecache
import traceback

import torch
from torch._subclasses.fake_tensor import FakeTensor

from cultivar_adapter import kernel, reference

# The compute capability that a scaled matrix product needs, by a word in its operands' dtypes.
SCALED_PRODUCTS = {"float4": (10, 0), "e8m0": (10, 0), "float8": (8, 9)}


def missing_hardware(error: BaseException) -> str:
    """PyTorch reports this as a plain error of cuBLAS, or of an argument."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        code = linecache.getline(frame.f_code.co_filename, line)
        if "scaled_mm" not in code and "scaled_grouped_mm" not in code:
            continue
        tensors = [each for each in frame.f_locals.values() if isinstance(each, torch.Tensor)]
        if any(isinstance(each, FakeTensor) for each in tensors):
            return ""  # A build has no device.
        words = " ".join([*frame.f_code.co_names, *(str(each.dtype) for each in tensors)])
        gpus = [each.device for each in tensors if each.is_cuda]
        found = torch.cuda.get_device_capability(gpus[0]) if gpus else None
        for word, needed in SCALED_PRODUCTS.items():
            is_lacking = found < needed if found else word != "float8"
            if word in words and is_lacking:
                has = "this one has {}.{}".format(*found) if found else "this is a CPU"
                return (
                    "its scaled product needs a GPU of compute capability {}.{}, and {}. ".format(
                        *needed, has
                    )
                )
    return ""


def explain(error: BaseException) -> str:
    """The exception, and the line of the reference or the kernel that it came from."""
    where = ""
    for frame in traceback.extract_tb(error.__traceback__):
        _, is_kernels, name = frame.filename.rpartition(f"/{kernel.SOURCES}/")
        if is_kernels or name == reference.FILE:
            where = (
                f" (line {frame.lineno} of {name if is_kernels else 'the reference'}: {frame.line})"
            )
    text = f"{missing_hardware(error)}{type(error).__name__}: {error}{where}"
    # Triton gives the place in one exception, and the reason in its cause.
    cause = error.__cause__
    while cause is not None and cause.__cause__ is not None:
        cause = cause.__cause__
    return text if cause is None or str(cause) in text else f"{text}\n{cause}"
