"""Checks Tilework's results, then times it beside its peers. Needs PyTorch and a Hopper GPU."""

import argparse
import functools
import json
import statistics
import sys
from pathlib import Path
from typing import Any, NamedTuple

import products
import timing
import torch
from cases import Case, Workload


class Result(NamedTuple):
    peer_us: float
    tilework_us: float
    error: float
    extra_bytes: int

    @property
    def ratio(self) -> float:
        return self.peer_us / self.tilework_us


def build(workload: Workload) -> Case:
    return products.grouped(workload) if "rows" in workload else products.dense(workload)


def check(name: str, case: Case, **options: Any) -> tuple[float, int]:
    """Returns the error of one call, and the memory that it takes beyond its arguments."""
    case.out.fill_(torch.nan)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    case.run(0, **options)
    extra_bytes = torch.cuda.max_memory_allocated() - before
    error = case.measure_error()
    if not error <= case.max_error:
        sys.exit(f"{name}: wrong result, with a relative error of {error:.1e}")
    return error, extra_bytes


def measure(name: str, case: Case, variants: dict[str, dict[str, Any]]) -> list[Result]:
    """Returns a result for each set of keywords."""
    checks = [check(name, case, **options) for options in variants.values()]
    peers = [case.peer(options["mode"]) for options in variants.values()]
    calls = {label: functools.partial(case.run, **options) for label, options in variants.items()}
    times = timing.compare(dict(peers) | calls, case.sets)
    return [
        Result(times[peer], times[label], *checked)
        for (peer, _), label, checked in zip(peers, variants, checks, strict=True)
    ]


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def report(family: str, workloads: list[Workload], modes: list[str], scheduler: str | None) -> None:
    """Prints the first variant in full, and the speed of the others."""
    ratios: list[list[float]] = []
    for workload in workloads:
        case = build(workload)
        variants = {mode: {"mode": mode, "scheduler": scheduler} for mode in modes or case.modes}
        if not ratios:
            titles = [family, "Shape", "Peer, µs", "Tilework, µs", "TFLOP/s", "Error"]
            titles += [
                "Workspace, MiB",
                "Speed",
                *(f"Speed, {label}" for label in list(variants)[1:]),
            ]
            print()
            print_row(*titles)
            print_row(*["---"] * len(titles))
        results = measure(workload["name"], case, variants)
        first = results[0]
        ratios.append([result.ratio for result in results])
        print_row(
            workload["name"],
            case.shape,
            f"{first.peer_us:.1f}",
            f"{first.tilework_us:.1f}",
            f"{1e-6 * case.flops / first.tilework_us:.0f}",
            f"{first.error:.1e}",
            f"{first.extra_bytes / 2**20:.3g}",
            *(f"{ratio:.3f}" for ratio in ratios[-1]),
        )
        del case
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
    parser.add_argument("--mode", action="append", help="a mode to measure; may be repeated")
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
        report(family, workloads, arguments.mode, arguments.scheduler)


if __name__ == "__main__":
    main()
