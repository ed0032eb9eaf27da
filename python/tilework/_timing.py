"""Times GPU calls against each other, by the method in docs/performance.md."""

import functools
import math
import statistics
import time
from collections.abc import Callable

import torch

#: Runs once, on the set of inputs with the given index.
Call = Callable[[int], object]

_ROTATION_BYTES = 200e6
_MAX_SETS = 32
_MIN_CALLS = 8
# The untimed replay must outlast the host's launch of the timed one.
_MIN_GRAPH_US = 1000
_ROUNDS = 7
_COOLING_SECONDS = 0.05


def count_sets(bytes_per_call: int) -> int:
    """Returns how many sets of inputs to cycle through, so that none stays in L2."""
    return min(_MAX_SETS, math.ceil(_ROTATION_BYTES / bytes_per_call))


def compare(
    calls: dict[str, Call],
    sets: int,
    rounds: int = _ROUNDS,
    cooling_seconds: float = _COOLING_SECONDS,
) -> dict[str, float]:
    """Returns the median microseconds of each call. They take turns, as the clock drifts."""
    repeats = sets * math.ceil(_MIN_CALLS / sets)
    trial = _replay(_capture(next(iter(calls.values())), repeats, sets), cooling_seconds)
    repeats *= math.ceil(_MIN_GRAPH_US / trial)
    graphs = {name: _capture(call, repeats, sets) for name, call in calls.items()}
    times = [
        {name: _replay(graph, cooling_seconds) for name, graph in graphs.items()}
        for _ in range(rounds)
    ]
    return {name: statistics.median(each[name] for each in times) / repeats for name in calls}


@functools.cache
def _get_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


@functools.cache
def _get_filler() -> torch.Tensor:
    return torch.zeros(int(_ROTATION_BYTES) // 4, device="cuda")


def _capture(call: Call, repeats: int, sets: int) -> torch.cuda.CUDAGraph:
    torch.cuda.synchronize()
    with torch.cuda.stream(_get_stream()):
        call(0)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    # `torch.cuda.graph` would collect garbage and empty the allocator each time.
    with torch.cuda.stream(_get_stream()):
        graph.capture_begin()
        for index in range(repeats):
            call(index % sets)
        graph.capture_end()
    return graph


def _replay(graph: torch.cuda.CUDAGraph, cooling_seconds: float) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    # A kernel that streams would never evict what an earlier one left of its inputs.
    _get_filler().sum()
    torch.cuda.synchronize()
    time.sleep(cooling_seconds)
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3
