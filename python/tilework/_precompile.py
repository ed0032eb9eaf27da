"""Compiles ahead of time all that a call can need."""

import itertools
import json
import os
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from ._ops._library_operation import LibraryOperation
from ._runtime._arrays import Array
from ._runtime._operation import Call, capture
from ._runtime._plan import Compilable, Plan, check_count
from ._tuning import _choice

#: A kernel and its device.
_Job = tuple[Compilable, int]


def precompile(
    function: Callable[..., Any],
    /,
    *args: Any,
    max_tokens: int,
    progress: bool = True,
    **kwargs: Any,
) -> int:
    """Compiles every kernel that `function(*args, **kwargs)` can need for up to `max_tokens` rows.

    `function` is a library function, or any that calls some, such as a model. It is called once,
    but none of Tilework's kernels runs: their new results are zeros. Afterwards no call compiles
    that differs from one of those only in its tokens and sequences. The kernels for a GPU are
    kept in the cache. Returns how many kernels there are.
    """
    max_tokens = check_count("max_tokens", max_tokens)
    calls = capture(lambda: function(*args, **kwargs), _choice.UNTUNED)
    if not calls:
        raise TypeError(
            "the function must call tilework.matmul, another function or a kernel, on real tensors"
        )
    distinct = {_summarize(call): call for call, _ in calls}.values()
    spills, done = _choice.KnownSpills(), set[_Job]()
    while True:
        wanted = _list_jobs(distinct, max_tokens, spills, progress)
        found = _run_jobs([job for job in wanted if job not in done], progress)
        done.update(wanted)
        if not found:
            break
        # An epilogue that spills asks for a narrower tile.
        spills.update(found)
    for kernel, device in wanted:
        if kernel in spills:
            kernel.compile().prepare(device)
    return len(done)


def _list_jobs(
    calls: Collection[Call], max_tokens: int, spills: _choice.KnownSpills, progress: bool
) -> dict[_Job, None]:
    from tqdm import tqdm

    return dict.fromkeys(
        (launch.kernel, plan.device)
        for call in tqdm(calls, "planning", disable=not progress, leave=False)
        for plan in _list_plans(call, max_tokens, spills)
        for launch in plan.launches
    )


def _run_jobs(jobs: list[_Job], progress: bool) -> dict[Compilable, int]:
    """Returns the kernels that spill, with their bytes."""
    from tqdm import tqdm

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        kernels = {pool.submit(_prepare, *job): job[0] for job in jobs}
        is_quiet = not (progress and jobs)
        ended = tqdm(as_completed(kernels), "compiling", len(jobs), disable=is_quiet, unit="kernel")
        return {kernels[each]: spilled for each in ended if (spilled := each.result())}
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare(kernel: Compilable, device: int) -> int:
    """Returns the spilled bytes. Their warning waits, as the kernel may never run."""
    code = kernel.compile()
    if not (spilled := code.count_spills(device)):
        code.prepare(device)
    return spilled


def _summarize(call: Call) -> tuple[Any, ...]:
    """Returns what the layers of a model have in common."""

    def summarize(value: Any) -> Any:
        if isinstance(value, Array):
            return (
                value.buffer.device,
                value.dtype,
                value.shape,
                value.strides,
                value.is_aligned(16),
            )
        return value

    return call.operation, *((name, summarize(each)) for name, each in call.describe().items())


def _list_plans(call: Call, max_tokens: int, spills: _choice.KnownSpills) -> Iterator[Plan]:
    operation, arguments = call.operation, call.describe()
    if not isinstance(operation, LibraryOperation):
        yield call.make_plan()
        return
    problem, seen = operation.examine(arguments), set()
    for change in itertools.chain([{}], problem.vary(max_tokens)):
        yield (plan := operation.make_sound_plan(arguments | change, spills))
        for request in plan.requests if problem.is_sampled else ():
            is_tuned = _choice.find_entry(request, plan.device) is not None
            for choice, _ in () if is_tuned else _choice.rank(request)[0]:
                if (key := json.dumps([choice.parameters, choice.partitions > 1])) not in seen:
                    seen.add(key)
                    yield operation.make_plan(arguments | change, None, choice)
