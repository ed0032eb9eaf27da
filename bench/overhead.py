"""Measures the host's time for a call: eager, with a new shape, and inside `torch.compile`."""

import functools
import statistics
import time
from collections.abc import Callable

import tilework
import torch
from cases import randn, to_offsets

# Few enough that the stream's queue never fills.
_CALLS = 200
_ROUNDS, _NEW_ROUNDS = 15, 7
_CHAIN = 16
_MAX_TOKENS = 2048
_PEERS = "torch.matmul", "scaled_dot_product_attention"

Call = Callable[[], object]


def compare(calls: dict[str, Call], count: int = _CALLS) -> dict[str, float]:
    """Returns the median microseconds that the host spends in each call. They take turns."""

    def time_calls(call: Call) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        return 1e6 * (time.perf_counter() - start) / count

    rounds = [list(map(time_calls, calls.values())) for _ in range(_ROUNDS)]
    return dict(zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def print_table(title: str, times: dict[str, float]) -> None:
    """The peer of a call is the last of PyTorch's above it."""
    print(f"\n| {title} | Host time, µs | Peer | Times the peer's |\n| --- | --- | --- | --- |")
    for name, microseconds in times.items():
        if name in _PEERS:
            peer = name
        ratio = microseconds / times[peer]
        print(f"| {name} | {microseconds:.1f} | {peer} | {ratio:.2f} |", flush=True)


def time_repeated_shapes() -> dict[str, float]:
    bind = functools.partial
    a, b, c = (randn(512, 512) for _ in range(3))
    deep = randn(16, 16384), randn(16384, 512)
    q, k, v = (randn(1, 256, 4, 128) for _ in range(3))
    experts = randn(4, 512, 512), to_offsets([128] * 4)
    paged = {"seqused_k": to_offsets([200])[1:], "page_table": to_offsets([])[None]}
    decode = bind(tilework.attention, q[:, :1], k, v, **paged)
    return compare(
        {
            "torch.matmul": bind(torch.matmul, a, b),
            "matmul": bind(tilework.matmul, a, b),
            "matmul, with out": bind(tilework.matmul, a, b, out=c),
            "matmul, with a bias": bind(tilework.matmul, a, b, bias=c[0]),
            "matmul, split": bind(tilework.matmul, *deep, scheduler="split = split_k<4>"),
            "grouped_matmul": bind(tilework.grouped_matmul, a, *experts),
            "attention, prefill": bind(tilework.attention, q, k, v, causal=True),
            "attention, prefill, with lse": bind(tilework.attention, q, k, v, return_lse=True),
            "attention, paged decode": decode,
            "attention, paged decode, with lse": bind(decode, return_lse=True),
        }
    )


def time_new_shapes() -> dict[str, float]:
    """Each round has sizes of its own. Several are needed, as a host's speed drifts."""
    rounds = [time_new_rows(512 + 64 * each, _MAX_TOKENS + each) for each in range(_NEW_ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def time_new_rows(depth: int, keys: int) -> dict[str, float]:
    """Odd counts of rows load the kernels, and then each even count is timed once."""
    a, b = randn(_MAX_TOKENS, depth), randn(512, depth).T
    q, k = randn(1, _MAX_TOKENS, 4, 128), randn(1, keys, 1, 128)
    weights, offsets = randn(4, depth, 512), to_offsets([1] * 4)
    bind = functools.partial
    binders: dict[str, Callable[[int], Call]] = {
        "torch.matmul": lambda rows: bind(torch.matmul, a[:rows], b),
        "matmul": lambda rows: bind(tilework.matmul, a[:rows], b),
        "grouped_matmul": lambda rows: bind(tilework.grouped_matmul, a[:rows], weights, offsets),
        "attention": lambda rows: bind(tilework.attention, q[:, :rows], k, k, causal=True),
    }
    medians = {}
    for name, binder in binders.items():
        for rows in range(5, _MAX_TOKENS, 2):
            binder(rows)()
        times: list[float] = []
        for call in map(binder, range(6, _MAX_TOKENS, 2)):
            if len(times) % _CALLS == 0:
                torch.cuda.synchronize()
            start = time.perf_counter()
            call()
            times.append(1e6 * (time.perf_counter() - start))
        medians[name] = statistics.median(times)
    return medians


def time_compiled() -> dict[str, float]:
    """A chain of calls leaves little weight to what entering a compiled function costs."""

    def compile_chain(step: Callable[..., torch.Tensor], *arguments: torch.Tensor) -> Call:
        def chain(x: torch.Tensor, *others: torch.Tensor) -> torch.Tensor:
            for _ in range(_CHAIN):
                x = step(x, *others)
            return x

        return functools.partial(torch.compile(chain, fullgraph=True, dynamic=False), *arguments)

    matrices, heads = (randn(512, 512), randn(512, 512)), [randn(1, 64, 64, 64) for _ in "qkv"]
    attend = torch.nn.functional.scaled_dot_product_attention
    calls = {
        "torch.matmul": compile_chain(torch.matmul, *matrices),
        "matmul": compile_chain(tilework.matmul, *matrices),
        "scaled_dot_product_attention": compile_chain(attend, *heads),
        "attention": compile_chain(tilework.attention, *heads),
    }
    return {name: each / _CHAIN for name, each in compare(calls, _CALLS // _CHAIN).items()}


def main() -> None:
    print(torch.cuda.get_device_name())
    print_table("Repeated shape", time_repeated_shapes())
    print_table("New shape", time_new_shapes())
    print_table("Inside torch.compile", time_compiled())

    # The first round fills the cache, if need be.
    a, b, c = (randn(512, 512) for _ in range(3))
    for _ in range(2):
        start = time.perf_counter()
        tilework.compile(tilework.KERNELS / "matmul.mlir")(a, b, c)
        milliseconds = 1000 * (time.perf_counter() - start)
    print(f"\nLoading a kernel from the cache and launching it takes {milliseconds:.0f} ms.")


if __name__ == "__main__":
    main()
