"""Makes a PyTorch model faster with kernels that `cultivar run` finds.

`capture` writes tasks for a model's regions, `verify` checks their winners in the whole model, and
`apply` puts them in.
"""

from cultivar.applying import Applied, apply
from cultivar.capturing import Captured, CapturedTask, capture
from cultivar.verifying import Verdict, verify

__all__ = ["Applied", "Captured", "CapturedTask", "Verdict", "apply", "capture", "verify"]
