"""Checks Tilework's results, then times it beside cuBLAS. Needs PyTorch and a Hopper GPU."""

import argparse
import functools
import json
import statistics
import sys
from pathlib import Path
from typing import Any, NamedTuple

import tilework
import timing
import torch

Workload = dict[str, Any]

# A bf16 result is off by about 1.7e-3 through its rounding alone.
_MAX_ERROR = 2.5e-3


class Result(NamedTuple):
    peer_us: float
    tilework_us: float
    error: float
    extra_bytes: int

    @property
    def ratio(self) -> float:
        return self.peer_us / self.tilework_us


def random_matrix(rows: int, columns: int, major: str) -> torch.Tensor:
    if major == "column":
        return random_matrix(columns, rows, "row").T
    return torch.randn(rows, columns, device="cuda", dtype=torch.bfloat16)


def measure(workload: Workload, modes: list[str], **options: Any) -> list[Result]:
    """Returns a result for each mode."""
    m, n, k = workload["m"], workload["n"], workload["k"]
    sets = timing.count_sets(2 * (m * k + k * n + m * n))
    a = [random_matrix(m, k, workload.get("a_major", "row")) for _ in range(sets)]
    b = [random_matrix(k, n, workload.get("b_major", "column")) for _ in range(sets)]
    c = torch.empty((m, n), device="cuda", dtype=torch.bfloat16)
    exact = a[0].double() @ b[0].double()

    def call(mode: str, index: int) -> None:
        tilework.matmul(a[index], b[index], out=c, mode=mode, **options)

    def check(mode: str) -> tuple[float, int]:
        c.fill_(torch.nan)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call(mode, 0)
        extra_bytes = torch.cuda.max_memory_allocated() - before
        error = float((c.double() - exact).norm() / exact.norm())
        if not error <= _MAX_ERROR:
            sys.exit(f"{workload['name']}: wrong result, with a relative error of {error:.1e}")
        return error, extra_bytes

    checks = {mode: check(mode) for mode in modes}
    calls: dict[str, timing.Call] = {"peer": lambda i: torch.matmul(a[i], b[i], out=c)}
    times = timing.compare(calls | {mode: functools.partial(call, mode) for mode in modes}, sets)
    return [Result(times["peer"], times[mode], *checks[mode]) for mode in modes]


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def report(family: str, workloads: list[Workload], modes: list[str], **options: Any) -> None:
    """Prints the first mode in full, and the speed of the others."""
    titles = [family, "M x N x K", "cuBLAS, µs", "Tilework, µs", "TFLOP/s", "Error"]
    titles += ["Workspace, MiB", "Speed", *(f"Speed, {mode}" for mode in modes[1:])]
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
    ratios = []
    for workload in workloads:
        results = measure(workload, modes, **options)
        m, n, k, first = workload["m"], workload["n"], workload["k"], results[0]
        ratios.append([result.ratio for result in results])
        print_row(
            workload["name"],
            f"{m} x {n} x {k}",
            f"{first.peer_us:.1f}",
            f"{first.tilework_us:.1f}",
            f"{2e-6 * m * n * k / first.tilework_us:.0f}",
            f"{first.error:.1e}",
            f"{first.extra_bytes / 2**20:.3g}",
            *(f"{ratio:.3f}" for ratio in ratios[-1]),
        )
        torch.cuda.empty_cache()
    means = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print_row("geometric mean", *[""] * 6, *(f"{mean:.3f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="families or workloads; all by default")
    parser.add_argument(
        "--workloads", type=Path, default=Path(__file__).with_name("workloads.json")
    )
    parser.add_argument("--scheduler", help="scheduler keys to use in place of the chosen ones")
    parser.add_argument("--modes", default="deterministic,batch_invariant")
    arguments = parser.parse_args()

    families: dict[str, list[Workload]] = {}
    unknown = set(arguments.names)
    for workload in json.loads(arguments.workloads.read_text(encoding="utf-8-sig")):
        names = {workload["family"], workload["name"]}
        if not arguments.names or names.intersection(arguments.names):
            families.setdefault(workload["family"], []).append(workload)
        unknown -= names
    if unknown:
        parser.error(f"no family or workload is named {', '.join(sorted(unknown))}")
    if not torch.cuda.is_available():
        sys.exit("the benchmark needs a GPU, and PyTorch sees none")

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, CUDA {torch.version.cuda}")
    for family, workloads in families.items():
        report(family, workloads, arguments.modes.split(","), scheduler=arguments.scheduler)


if __name__ == "__main__":
    main()
