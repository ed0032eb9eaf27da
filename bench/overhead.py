"""Measures the host's time for an eager call, and for loading a cached kernel."""

import functools
import statistics
import time
from collections.abc import Callable

import tilework
import torch
from cases import randn, to_offsets

# Few enough that the stream's queue never fills.
_CALLS = 200


def time_calls(call: Callable[[], object]) -> float:
    """Returns the median microseconds that the host spends in a call."""
    times = []
    for _ in range(9):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(_CALLS):
            call()
        times.append(1e6 * (time.perf_counter() - start) / _CALLS)
    return statistics.median(times)


def main() -> None:
    bind = functools.partial
    a, b, c = (randn(512, 512) for _ in range(3))
    deep = randn(512, 16384), randn(16384, 512)
    q, k, v, o = (randn(1, 256, 4, 128) for _ in range(4))
    used = to_offsets([200])[1:]
    calls: dict[str, Callable[[], object]] = {
        "torch.matmul": bind(torch.matmul, a, b, out=c),
        "matmul": bind(tilework.matmul, a, b, out=c),
        "matmul, without out": bind(tilework.matmul, a, b),
        "matmul, split": bind(tilework.matmul, *deep, out=c),
        "grouped_matmul": bind(
            tilework.grouped_matmul, a, randn(4, 512, 512), to_offsets([128] * 4), out=c
        ),
        "attention, prefill": bind(tilework.attention, q, k, v, causal=True, out=o),
        "attention, decode": bind(tilework.attention, q[:, :1], k, v, seqused_k=used, out=o[:, :1]),
    }
    print("| Call | Host time, µs |\n| --- | --- |")
    for name, call in calls.items():
        print(f"| {name} | {time_calls(call):.1f} |", flush=True)

    # The first round fills the cache, if need be.
    for _ in range(2):
        start = time.perf_counter()
        tilework.compile(tilework.KERNELS / "matmul.mlir")(a, b, c)
        milliseconds = 1000 * (time.perf_counter() - start)
    print(f"\nLoading a kernel from the cache and launching it takes {milliseconds:.0f} ms.")


if __name__ == "__main__":
    main()
