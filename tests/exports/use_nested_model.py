"""Uses the export of a module whose arguments and answer are nested. Its kernel adds 1."""

import runpy
import sys
import warnings

import torch

warnings.simplefilter("ignore")
model = runpy.run_path(sys.argv[1])["ModelNew"](8).to(sys.argv[2])
a, b = torch.randn(2, 24, 8, device=sys.argv[2]).unbind()
plain = 3 * model.layer(a) + b

answer = model((a, b), how="sum", mask=None)
assert answer["parts"][1] is None
torch.testing.assert_close(answer["total"], plain + 1)
gradients = (
    torch.autograd.grad(each.sum(), model.layer.weight) for each in (answer["total"], plain)
)
torch.testing.assert_close(*gradients)

# No other call was tested, so the problem's own model takes it.
torch.testing.assert_close(model([a, b], None, "other")["total"], a + b)
torch.testing.assert_close(model([a, b], a, "sum")["total"], a + b)
torch.testing.assert_close(model([a, b, b], None, "sum")["total"], plain)
