"""Checks Tilework's results, then times it beside its peers. Needs PyTorch and a Hopper GPU."""

import argparse
import functools
import itertools
import json
import statistics
import sys
from pathlib import Path
from typing import Any, NamedTuple

import attention
import products
import timing
import torch
from cases import Case, Workload

_DISPATCHES = ("transient", "persistent", "queue")
_ORDERS = ("forward", "flipped", "rotated", "longest_first")


class Result(NamedTuple):
    peer_us: float
    tilework_us: float
    error: float
    extra_bytes: int

    @property
    def ratio(self) -> float:
        return self.peer_us / self.tilework_us


def build(workload: Workload) -> Case:
    if "q_lens" in workload:
        return attention.build(workload)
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


def list_variants(
    workload: Workload, case: Case, flags: argparse.Namespace
) -> dict[str, dict[str, Any]]:
    """Returns the keywords of each column of speeds."""
    variants = {
        mode: {"mode": mode, "scheduler": flags.scheduler} for mode in flags.mode or case.modes
    }
    first = next(iter(variants.values()))
    if workload["family"] == "ragged":
        variants["pages of 64"] = first | {"page": 64}
    if flags.schedules and "q_lens" in workload:
        for dispatch, order, in_registers in itertools.product(_DISPATCHES, _ORDERS, (True, False)):
            options = {
                "scheduler": f"dispatch = {dispatch}, order = {order}",
                "q_in_registers": in_registers,
            }
            variants[f"{dispatch}, {order}{'' if in_registers else ', Q in shared memory'}"] = (
                first | options
            )
    return variants


def measure_copy_bandwidth() -> float:
    """Returns the TB/s of a large copy, reads and writes together."""
    source, target = (torch.zeros(2**27, device="cuda") for _ in range(2))
    # A kernel is faster than the copy engines, which `copy_` would use.
    times = timing.compare({"copy": lambda _: torch.neg(source, out=target)}, 1)
    return 2e-6 * int(source.nbytes) / times["copy"]


def report(family: str, workloads: list[Workload], flags: argparse.Namespace) -> None:
    """Prints the first variant in full, and the speed of the others."""
    ratios: list[list[float]] = []
    for workload in workloads:
        case = build(workload)
        variants = list_variants(workload, case, flags)
        if not ratios:
            titles = [family, "Shape", "Peer, µs", "Tilework, µs", "TFLOP/s", "TB/s", "Error"]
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
            f"{1e-6 * case.size / first.tilework_us:.2f}",
            f"{first.error:.1e}",
            f"{first.extra_bytes / 2**20:.3g}",
            *(f"{ratio:.3f}" for ratio in ratios[-1]),
        )
        del case
        torch.cuda.empty_cache()
    means = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print_row("geometric mean", *[""] * 7, *(f"{mean:.3f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="families or workloads; all by default")
    parser.add_argument(
        "--workloads", type=Path, default=Path(__file__).with_name("workloads.json")
    )
    parser.add_argument("--scheduler", help="scheduler keys to use in place of the chosen ones")
    parser.add_argument("--mode", action="append", help="a mode to measure; may be repeated")
    parser.add_argument(
        "--schedules", action="store_true", help="measure attention under each schedule"
    )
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
    print(f"A copy moves {measure_copy_bandwidth():.2f} TB/s.")
    for family, workloads in families.items():
        report(family, workloads, arguments)


if __name__ == "__main__":
    main()
