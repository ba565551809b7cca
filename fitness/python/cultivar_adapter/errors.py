"""Exceptions in words that a kernel's author can act on."""

import traceback

from cultivar_adapter import kernel, reference


def explain(error: BaseException) -> str:
    """The exception, and the line of the reference or the kernel that it came from."""
    where = ""
    for frame in traceback.extract_tb(error.__traceback__):
        _, is_kernels, name = frame.filename.rpartition(f"/{kernel.SOURCES}/")
        if is_kernels or name == reference.FILE:
            where = (
                f" (line {frame.lineno} of {name if is_kernels else 'the reference'}: {frame.line})"
            )
    text = f"{type(error).__name__}: {error}{where}"
    # Triton gives the place in one exception, and the reason in its cause.
    cause = error.__cause__
    while cause is not None and cause.__cause__ is not None:
        cause = cause.__cause__
    return text if cause is None or str(cause) in text else f"{text}\n{cause}"
