"""Explains the cost model's choice, and improves on it by measuring."""

import functools
import math
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ._kernel import Kernel
from ._ops._library_operation import LibraryOperation
from ._ops._moe import moe, moe_forward
from ._runtime import _memory
from ._runtime._library import EMULATOR
from ._runtime._operation import capture, forcing
from ._runtime._plan import check_count
from ._tuning import _choice, _table
from ._tuning._table import Choice
from ._variants import KernelVariant, copy_array, list_variants

_SHOWN = 16
# Calls cycle through this many bytes of arguments, so that none stays in L2.
_ROTATION_BYTES = 200e6
_MAX_COPIES = 32
_MIN_CALLS = 4
_ROUNDS = 5
# What is this many times slower than the best is timed only once.
_HOPELESS = 2
_Choice = TypeVar("_Choice")


class Measurement(NamedTuple):
    parameters: dict[str, Any]
    partitions: int
    pdl: bool
    #: NaN for a kernel of your own.
    estimated_us: float
    measured_us: float


def find_request(call: Callable[[], object]) -> tuple[_choice.Request, int]:
    """Returns what the first call of a library function asks, and its device. No kernel runs."""
    for own, plan in capture(call, _choice.UNTUNED):
        if own.operation in (moe, moe_forward):
            raise TypeError("moe has two GEMMs, so it cannot be tuned or explained as one")
        if plan.requests:
            return plan.requests[0], plan.device
    raise TypeError(
        "the function must be tilework.matmul, grouped_matmul, attention or attention_backward"
    )


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Returns the best candidates for `function(*args, **kwargs)`, with their estimates."""
    request, device = find_request(lambda: function(*args, **kwargs))
    _, table = _choice.rank(request, count=_SHOWN)
    if key := _choice.find_entry(request, device):
        tuned = _table.load()[key]
        return f"{table}The tuning table {_table.find_path()} overrides these with {tuned}.\n"
    return table


def tune(
    function: Callable[..., Any],
    /,
    *args: Any,
    candidates: int = 8,
    progress: bool = True,
    space: Mapping[str, Sequence[Any]] | None = None,
    **kwargs: Any,
) -> list[Measurement]:
    """Times the cost model's best candidates for `function(*args, **kwargs)` on its GPU.

    The fastest is saved in the tuning table, and later calls with the same sizes and options use
    it, in any process. Returns the measurements, the fastest first.

    For a `Kernel`, `space` lists values for its parameters, `partitions` and `pdl`. All
    combinations are timed, but for those that are illegal, spill, or compute something else than
    the kernel as given. Nothing is saved: pass the best parameters to `Kernel.specialize`.
    """
    if isinstance(function, Kernel):
        return _tune_kernel(function, args, kwargs, space, progress)
    if space is not None:
        raise TypeError("space is for a Kernel; the cost model lists a function's candidates")
    count, path = check_count("candidates", candidates), _table.find_path()
    if path is None:
        raise ValueError(
            "TILEWORK_CACHE_DIR is empty, so set TILEWORK_TUNING_FILE to keep the table"
        )
    # A table that cannot be read must not be replaced, so fail before measuring.
    _table.read(path)
    request, device = find_request(lambda: function(*args, **kwargs))
    ranked, _ = _choice.rank(request, count=count)
    choices = [choice for choice, _ in ranked]
    times = _measure(functools.partial(_call, function), (args, kwargs), choices, device, progress)

    best = min(range(len(times)), key=times.__getitem__)
    _table.add(path, _memory.name_device(device), request, choices[best])
    LibraryOperation.reload_table()
    results = [
        Measurement(*choice, us, time) for (choice, us), time in zip(ranked, times, strict=True)
    ]
    return sorted(results, key=lambda result: result.measured_us)


def _tune_kernel(
    kernel: Kernel, args: Sequence[Any], options: dict[str, Any], space: Any, progress: bool
) -> list[Measurement]:
    if not isinstance(space, Mapping) or "max_ctas" in space:
        raise TypeError('tuning a kernel needs space={"parameter": [values]}, without max_ctas')
    ((call, plan),) = capture(lambda: kernel(*args, **options))
    values = [
        call.arguments[each.name] if each.rank is not None else value
        for each, value in zip(kernel.arguments, args, strict=True)
    ]
    report = functools.partial(print, file=sys.stderr) if progress else lambda _: None
    variants = list_variants(kernel, values, options, space, plan.device, report)

    def launch(arguments: _Arguments, variant: KernelVariant) -> None:
        variant.kernel(*arguments[0], **variant.options)

    # A kernel may read its outputs, so the caller's own must not be among those that are timed.
    own = [
        copy_array(value) if each.is_written else value
        for each, value in zip(kernel.arguments, values, strict=True)
    ]
    times = _measure(launch, (own, {}), variants, plan.device, progress)
    results = [
        Measurement(
            each.parameters,
            each.options.get("partitions", 1),
            each.options.get("pdl", True),
            math.nan,
            time,
        )
        for each, time in zip(variants, times, strict=True)
    ]
    return sorted(results, key=lambda result: result.measured_us)


_Arguments = tuple[Sequence[Any], dict[str, Any]]


def _call(function: Callable[..., Any], arguments: _Arguments, choice: Choice) -> None:
    with forcing(choice):
        function(*arguments[0], **arguments[1])


def _copy(torch: Any, arguments: _Arguments) -> list[_Arguments]:
    def clone(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: clone(each) for name, each in value.items()}
        if not torch.is_tensor(value):
            return value
        # Only a broadcast tensor loses its strides.
        return value.clone() if 0 in value.stride() else copy_array(value)

    args, kwargs = arguments
    values = *args, *kwargs.values(), *(kwargs.get("operands") or {}).values()
    size = sum(value.nbytes for value in values if torch.is_tensor(value))
    return [arguments] + [
        ([*map(clone, args)], {name: clone(value) for name, value in kwargs.items()})
        for _ in range(1, min(_MAX_COPIES, math.ceil(_ROTATION_BYTES / max(1, size))))
    ]


def _measure(
    call: Callable[[_Arguments, _Choice], None],
    arguments: _Arguments,
    choices: list[_Choice],
    device: int,
    progress: bool,
) -> list[float]:
    """Returns the microseconds of each choice. They take turns, as the clock drifts."""
    if device == EMULATOR:
        raise ValueError("tuning measures time, so it needs CUDA tensors")
    import torch
    from tqdm import tqdm

    def replay(graph: Any) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(1e3 * start.elapsed_time(end) / len(copies))

    bar = tqdm(desc="tuning", total=len(choices) + _ROUNDS, disable=not progress, leave=False)
    with torch.cuda.device(device), bar:
        copies = _copy(torch, arguments)
        copies *= math.ceil(_MIN_CALLS / len(copies))
        graphs, pool = [], torch.cuda.graph_pool_handle()
        for choice in choices:
            call(arguments, choice)
            graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graphs[-1], pool):
                for copy in copies:
                    call(copy, choice)
            bar.update()
        times = [[replay(graph)] for graph in graphs]
        least = min(first for (first,) in times)
        for _ in range(_ROUNDS):
            for graph, own in zip(graphs, times, strict=True):
                if own[0] <= _HOPELESS * least:
                    own.append(replay(graph))
            bar.update()
    return list(map(statistics.median, times))
