"""Ways of watching or changing what PyTorch does during one call."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

HALVES = (torch.float16, torch.bfloat16)
# These make room or move bytes, and compute nothing.
HOUSEKEEPING = (
    "empty",
    "new_empty",
    "zero",
    "new_zeros",
    "fill",
    "full",
    "ones",
    "_local_scalar",
    "copy_",
    "clone",
    "_to_copy",
    "record_stream",
    "resize_",
)


class Widening(TorchDispatchMode):  # type: ignore[misc]
    """Takes the narrowest floats among the inputs, and every cast to them, one step up."""

    def __init__(self, inputs: list[Any]) -> None:
        super().__init__()
        narrow = any(getattr(each, "dtype", None) in HALVES for each in inputs)
        self.wide = torch.float32 if narrow else torch.float64
        self.narrow = HALVES if narrow else (*HALVES, torch.float32)
        self.inputs = [
            each.to(self.wide) if getattr(each, "dtype", None) in self.narrow else each
            for each in inputs
        ]

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = dict(kwargs or {})
        if options.get("dtype") in self.narrow:
            options["dtype"] = self.wide
        return op(*args, **options)


class Listing(TorchDispatchMode):  # type: ignore[misc]
    """Lists the PyTorch operators that do a kernel's work for it, and the streams they use."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.streams: set[Any] = set()
        self.names: set[str] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        if op.namespace == "aten" and not op.is_view and not name.startswith(HOUSEKEEPING):
            self.names.add(f"torch.{name}")
        if self.device.type == "cuda":
            self.streams.add(torch.cuda.current_stream())
        return op(*args, **(kwargs or {}))
