"""The decorator that makes a kernel of a Python function."""

import functools
import os
from collections.abc import Callable
from typing import Any, overload

from .._kernel import Kernel
from .._runtime import _code
from . import _signatures
from ._signatures import Parameter
from ._tracing import point_at_python, trace_kernel


class TracedKernel(Kernel):
    def __init__(
        self,
        function: Callable[..., None],
        parameters: dict[str, Any],
        threads: Any,
        target: str | None,
    ) -> None:
        self._function, self._parameters, self._threads = function, parameters, threads
        self.__doc__ = function.__doc__

        @functools.wraps(function)
        def body(*values: Any) -> None:
            return function(*values, **parameters)

        arguments = _signatures.read_arguments(function, parameters)
        count = parameters.get(threads.name, threads) if isinstance(threads, Parameter) else threads
        text = trace_kernel(body, function.__name__, arguments, count)
        # A `Source` is looked for beside this path.
        path = os.path.join(
            os.path.dirname(function.__code__.co_filename), f"<{function.__name__}>"
        )
        try:
            super().__init__(_code.Source.create(text.encode(), os.fsencode(path), "", {}), target)
        except ValueError as error:
            raise ValueError(point_at_python(str(error), path, text)) from None

    def specialize(self, **parameters: Any) -> Kernel:
        if unknown := parameters.keys() - self._parameters.keys():
            known = ", ".join(self._parameters) or "none"
            hint = "; a target goes to tw.kernel(target=)" * ("target" in unknown)
            raise ValueError(f"{self!r} has no parameter {min(unknown)!r}; it has {known}{hint}")
        return TracedKernel(
            self._function, self._parameters | parameters, self._threads, self._operation.target
        )


@overload
def kernel(function: Callable[..., None], /) -> Kernel: ...
@overload
def kernel(
    *, threads: int | Parameter | None = None, target: str | None = None
) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(function: Any = None, /, *, threads: Any = None, target: str | None = None) -> Any:
    """Traces the function, and returns a `tilework.Kernel`.

    Its positional arguments are the kernel's, outputs last. Its keyword-only parameters are known
    at trace time, and `Kernel.specialize` gives them other values. Without roles, a CTA has
    `threads` threads.
    """

    def trace(function: Callable[..., None]) -> Kernel:
        return TracedKernel(function, _signatures.list_parameters(function), threads, target)

    return trace(function) if function else trace
