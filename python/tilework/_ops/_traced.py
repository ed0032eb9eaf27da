"""A library kernel that is traced from `tilework.language`, perhaps with a user's functions."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from .._runtime._arrays import Array
from .._runtime._code import KERNELS, Code, Source
from ..language._arrays import ArrayType, strided
from ..language._epilogues import ORDERS
from ..language._signatures import Argument
from ..language._tracing import point_at_python, trace_kernel
from ..language._types import i32, to_dtype


class Tracer(Protocol):
    """Hashable, and equal to another only if they trace alike."""

    def trace(self, target: str, parameters: dict[str, str]) -> str:
        """Returns the kernel's IR, for those parameters."""


class _BoundBody(NamedTuple):
    name: str
    body: Callable[..., None]
    constants: tuple[Any, ...]
    arguments: tuple[Argument, ...]

    def trace(self, target: str, parameters: dict[str, str]) -> str:
        @functools.wraps(self.body)
        def run(*values: Any) -> None:
            named = {each.name: value for each, value in zip(self.arguments, values, strict=True)}
            variant = (target, parameters) if parameters else ()
            self.body(*variant, *self.constants, **named)

        return trace_kernel(run, self.name, list(self.arguments))


def bind(
    name: str,
    body: Callable[..., None],
    constants: tuple[Any, ...],
    arguments: Mapping[str, Array | int | None],
    /,
    **majors: str,
) -> tuple[Tracer, list[Array | int]]:
    """Returns a kernel, and the arguments that are not None.

    `body` takes the target and the parameters if the kernel has variants, then the constants, and
    by keyword the arguments. An array without a major may have any strides.
    """

    def describe(name: str, value: Array | int) -> Argument:
        if not isinstance(value, Array):
            return Argument(name, i32)
        order = ORDERS[majors[name]] if name in majors else strided
        return Argument(name, ArrayType(len(value.shape), to_dtype(value.dtype), order))

    given = {name: value for name, value in arguments.items() if value is not None}
    described = tuple(map(describe, given, given.values()))
    return _BoundBody(name, body, constants, described), list(given.values())


class TracedVariant(NamedTuple):
    tracer: Tracer
    target: str
    parameters: tuple[tuple[str, str], ...]

    def compile(self) -> Code:
        return _trace_once(self)


@functools.lru_cache(maxsize=4096)
def _trace_once(variant: TracedVariant) -> Code:
    text = variant.tracer.trace(variant.target, dict(variant.parameters))
    return _compile_once(text, variant.target)


@functools.lru_cache(maxsize=4096)
def _compile_once(text: str, target: str) -> Code:
    # The included file is looked for beside this path.
    path = KERNELS / "<traced>"
    try:
        return Code(Source.create(text.encode(), bytes(path), "", {}), target)
    except ValueError as error:
        raise ValueError(point_at_python(str(error), str(path), text)) from None
