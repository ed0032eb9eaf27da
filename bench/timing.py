"""Times GPU calls against each other, by the method in docs/performance.md."""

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


def compare(calls: dict[str, Call], sets: int, rounds: int = _ROUNDS) -> dict[str, float]:
    """Returns the median microseconds of each call. They take turns, as the clock drifts."""
    repeats = sets * math.ceil(_MIN_CALLS / sets)
    trial = _replay(_capture(next(iter(calls.values())), repeats, sets))
    repeats *= math.ceil(_MIN_GRAPH_US / trial)
    graphs = {name: _capture(call, repeats, sets) for name, call in calls.items()}
    times = [{name: _replay(graph) for name, graph in graphs.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) / repeats for name in calls}


def _capture(call: Call, repeats: int, sets: int) -> torch.cuda.CUDAGraph:
    call(0)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for index in range(repeats):
            call(index % sets)
    return graph


def _replay(graph: torch.cuda.CUDAGraph) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    time.sleep(_COOLING_SECONDS)
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3
