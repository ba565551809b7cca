"""A model's arguments and answer as the flat lists that a kernel has."""

import contextlib
from collections.abc import Callable
from typing import Any

from torch.utils import _pytree


class Nesting:
    """By default the arguments are flat already, and the answer is one tensor."""

    def __init__(
        self,
        names: list[str] | None = None,
        inputs: Callable[[Any], Any] | None = None,
        arguments: Callable[[Any], Any] = tuple,
        outputs: Callable[[Any], list[Any]] = lambda answer: [answer],
        answer: Callable[[Any], Any] = lambda outputs: outputs[0],
    ) -> None:
        self.names, self.inputs, self.arguments = names, inputs, arguments
        self.outputs, self.answer = outputs, answer

    def flattened(self, given: Any) -> Any:
        """None unless they are nested as the tested ones were, with the same strings."""
        if self.inputs is None:
            return given
        with contextlib.suppress(LookupError, TypeError):
            flat = self.inputs(given)
            own, tested = map(contents_of, (given, self.arguments(flat)))
            if own == tested and not any(each is None or isinstance(each, str) for each in flat):
                return flat
        return None


def contents_of(arguments: Any) -> dict[str, Any]:
    """Each string, and the identity of all else, by its path. A list is as good as a tuple."""
    return {
        _pytree.keystr(path): each if isinstance(each, str) else id(each)
        for path, each in _pytree.tree_flatten_with_path(arguments)[0]
    }
