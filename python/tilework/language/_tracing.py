"""Turns a Python function into the text of a kernel."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from . import _ir, _signatures
from ._ir import Module, Op
from ._printer import print_module
from ._signatures import Argument
from ._values import make_indices


def _match_sizes(arguments: list[Argument], values: list[Any]) -> None:
    """Dimensions with one letter must be equal."""
    named = [
        (each.letters, value) for each, value in zip(arguments, values, strict=True) if each.letters
    ]
    if not named:
        return
    patterns, arrays = zip(*named, strict=True)
    letters = "".join(dict.fromkeys("".join(patterns[::-1])))
    text = f'tw.match_dims "{",".join(patterns)}" {_ir.list_values(arrays)} -> "{letters}"'
    sizes = dict(
        zip(letters, make_indices(f"{text} : {_ir.list_types(arrays)}", len(letters)), strict=True)
    )
    for letter, size in sizes.items():
        size._take_name(letter.upper())
    for pattern, array in named:
        array._sizes = tuple(sizes[letter] for letter in pattern)


def trace_kernel(
    body: Callable[..., Any], name: str, arguments: list[Argument], threads: int | None = None
) -> str:
    """Returns the IR of a kernel whose body takes the arguments in order."""
    module, place = Module(), _signatures.locate(body)
    symbol = module.add_symbol(body, name)
    with _ir.tracing(module, "kernel", place) as function:
        values = _signatures.define(arguments)
        _match_sizes(arguments, values)
        if body(*values) is not None:
            _ir.fail("a kernel returns nothing; it stores its results in its last arguments")
        head = f"tw.kernel @{symbol}({_ir.declare(values)})"
        if threads is not None:
            function.attributes["threads"] = _ir.check_count(threads, "threads")
        if pairs := ", ".join(f"{key} = {value}" for key, value in function.attributes.items()):
            head += f" attributes {{{pairs}}}"
    module.ops.append((Op([], [head, function.body], place), function))
    return print_module(module)


def call_hook(
    name: str, function: Callable[..., Any], values: Sequence[Any], operands: dict[str, Any]
) -> Any:
    """Calls a function that a user has passed to one of the library's kernels."""
    _ir.get_function().runs_on_padding = True
    try:
        return function(*values, **operands)
    except (TypeError, IndexError, AttributeError) as error:
        # The tracer's own errors have a line, unlike those of NumPy and PyTorch.
        if re.match(r".*:\d+: ", str(error)):
            raise
        raise TypeError(
            f"{_signatures.locate(function)}: {name} is traced, so it takes its arrays from "
            f"operands and its functions from tilework.language: {error}"
        ) from error


def point_at_python(message: str, path: str, text: str) -> str:
    """The parser reports a bad type or attribute in the IR's text, and not at its op's location."""
    found = re.match(rf"{re.escape(path)}:(\d+):\d+: (.*)", message)
    if not found:
        return message
    lines = text.splitlines()[int(found[1]) - 1 :]
    if alias := re.match(r"(!\w+) =", lines[0]):
        lines = [
            each for each in lines if "loc(#" in each and re.search(rf"{alias[1]}\b", each)
        ] or lines
    place = re.search(r"loc\((#\w+)\)", "\n".join(lines))
    line = place and re.search(rf'^{place[1]} = \D*?"(.*?)":(\d+):(\d+)', text, re.MULTILINE)
    return f"{':'.join(line.groups())}: {found[2]}" if line else message
