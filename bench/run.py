"""Checks Tilework's results, then times it beside cuBLAS. Needs PyTorch and a Hopper GPU."""

import argparse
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


def measure(workload: Workload, **options: Any) -> Result:
    m, n, k = workload["m"], workload["n"], workload["k"]
    sets = timing.count_sets(2 * (m * k + k * n + m * n))
    a = [random_matrix(m, k, workload.get("a_major", "row")) for _ in range(sets)]
    b = [random_matrix(k, n, workload.get("b_major", "column")) for _ in range(sets)]
    c = torch.full((m, n), torch.nan, device="cuda", dtype=torch.bfloat16)

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    tilework.matmul(a[0], b[0], out=c, **options)
    extra_bytes = torch.cuda.max_memory_allocated() - before
    exact = a[0].double() @ b[0].double()
    error = float((c.double() - exact).norm() / exact.norm())
    if not error <= _MAX_ERROR:
        sys.exit(f"{workload['name']}: wrong result, with a relative error of {error:.1e}")

    calls: dict[str, timing.Call] = {
        "peer": lambda i: torch.matmul(a[i], b[i], out=c),
        "tilework": lambda i: tilework.matmul(a[i], b[i], out=c, **options),
    }
    times = timing.compare(calls, sets)
    return Result(times["peer"], times["tilework"], error, extra_bytes)


def report(family: str, workloads: list[Workload], **options: Any) -> None:
    print(
        f"\n| {family} | M x N x K | cuBLAS, µs | Tilework, µs | TFLOP/s | Speed | Error | Extra MiB |"
    )
    print("|---|---|---|---|---|---|---|---|")
    ratios = []
    for workload in workloads:
        result = measure(workload, **options)
        m, n, k = workload["m"], workload["n"], workload["k"]
        ratios.append(result.ratio)
        print(
            f"| {workload['name']} | {m} x {n} x {k} | {result.peer_us:.1f} "
            f"| {result.tilework_us:.1f} | {2e-6 * m * n * k / result.tilework_us:.0f} "
            f"| {result.ratio:.3f} | {result.error:.1e} | {result.extra_bytes / 2**20:.3g} |",
            flush=True,
        )
        torch.cuda.empty_cache()
    print(f"| geometric mean | | | | | {statistics.geometric_mean(ratios):.3f} | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="families or workloads; all by default")
    parser.add_argument(
        "--workloads", type=Path, default=Path(__file__).with_name("workloads.json")
    )
    parser.add_argument("--scheduler", help="scheduler keys to use in place of the chosen ones")
    parser.add_argument("--mode", default="deterministic")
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
        report(family, workloads, scheduler=arguments.scheduler, mode=arguments.mode)


if __name__ == "__main__":
    main()
