"""The kernels that a call launches, as files for programs without Python."""

import itertools
import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ._runtime import _memory
from ._runtime._arrays import Array
from ._runtime._operation import Call, capture
from ._runtime._plan import Allocation, Callback, Launch, Plan
from ._tuning import _choice


def export_kernels(
    folder: str | os.PathLike[str], function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> str:
    """Writes the IR of each kernel that `function(*args, **kwargs)` launches, without running it.

    The function may call Tilework several times, on CPU tensors also through autograd. Returns each
    call's steps as text: what it allocates, and the arguments of each launch.
    """
    calls = capture(lambda: function(*args, **kwargs), _choice.EXPORTED)
    if not calls:
        raise TypeError("the function must call tilework.matmul, another function or a kernel")
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = (Path(folder, str(number)) for number in itertools.count())
    return "\n".join(_export_call(*each, paths) for each in calls)


def _export_call(call: Call, plan: Plan, paths: Iterator[Path]) -> str:
    given = [name for name, each in call.arguments.items() if _memory.is_array(each)]

    def name(array: Array) -> str:
        number = array.buffer.number
        return given[number] if number < len(given) else f"new{number - len(given)}"

    def spell(value: Array | int) -> str:
        if not isinstance(value, Array):
            return str(value)
        if value.is_empty:
            return f"null, sizes {list(value.shape)}"
        start = f" + {value.offset} bytes" if value.offset else ""
        return f"{name(value)}{start}, sizes {list(value.shape)}, strides {list(value.strides)}"

    def export(launch: Launch) -> Iterator[str]:
        code = launch.kernel.compile()
        path = Path(f"{next(paths)}_{code.name}.mlir")
        path.write_bytes(code.source.text)
        flags = [
            f"--target={code.target}",
            *(f"-D{'='.join(each)}" for each in code.source.parameters),
        ]
        options = (f"{key} = {int(each)}" for key, each in launch.options._asdict().items())
        yield f"launch {shlex.join([path.name, *flags])} with {', '.join(options)}"
        for argument, value in zip(code.arguments, launch.arguments, strict=True):
            yield f"    {argument.name} = {spell(value)}"

    lines: list[str] = []
    for step in plan.steps:
        if isinstance(step, Allocation):
            lines.append(
                f"allocate {name(step.array)}: {step.array.dtype} {list(step.array.shape)}"
            )
        elif isinstance(step, Launch):
            lines += export(step)
        elif isinstance(step, Callback) and not step.is_check:
            arrays = (spell(each) for each in step.arguments if isinstance(each, Array))
            lines.append(f"{step.function.__name__.strip('_')} {' from '.join(arrays)}")
    return "\n".join([*lines, f"return {', '.join(map(name, plan.results))}\n"])
