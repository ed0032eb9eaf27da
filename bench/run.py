"""Checks Tilework's results, then times it beside its peers. Needs PyTorch and a GPU."""

import argparse
import collections
import functools
import importlib.util
import itertools
import json
import statistics
import sys
from pathlib import Path
from typing import Any, NamedTuple

import attention
import attention_backward
import deep_gemm_peer
import epilogues
import example_kernels
import gemm
import masks
import moe
import spaces
import timing
import torch
from cases import Case, Workload

DISPATCHES = ("transient", "persistent", "queue")
ORDERS = ("forward", "flipped", "rotated", "longest_first")
_PEER_MODULES = {"FlashAttention-3": "flash_attn_interface", "DeepGEMM": "deep_gemm"}
# NVIDIA's figures: dense 16-bit TFLOP/s, which FP8 doubles, and TB/s.
_LIMITS = {"NVIDIA H200": (989, 4.8), "NVIDIA H100 80GB HBM3": (989, 3.35)}


class Result(NamedTuple):
    peer_us: float
    tilework_us: float
    error: float
    extra_bytes: int
    triton_us: float | None

    @property
    def ratio(self) -> float:
        return self.peer_us / self.tilework_us


def read_workloads(path: Path) -> list[Workload]:
    return list(json.loads(path.read_text(encoding="utf-8-sig")))


def build(workload: Workload, against_flash: bool = False) -> Case:
    if workload["family"].startswith("backward"):
        return attention_backward.build(workload)
    if "q_lens" in workload:
        return attention.build(workload, against_flash)
    if "mod" in workload:
        return masks.build(workload)
    if "experts" in workload:
        return (moe.train if workload["family"] == "moe-training" else moe.build)(workload)
    if workload["family"] == "weight-gradient":
        return gemm.weight_gradient(workload)
    if "peer" in workload:
        return deep_gemm_peer.build(workload)
    if "epilogue" in workload:
        return epilogues.build(workload)
    if "example" in workload:
        return example_kernels.build(workload)
    if "batch" in workload:
        return spaces.batched(workload)
    if "space" in workload:
        return spaces.in_ir(workload)
    return gemm.grouped(workload) if "rows" in workload else gemm.dense(workload)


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


def measure(
    name: str, case: Case, variants: dict[str, dict[str, Any]], with_triton: bool
) -> list[Result]:
    """Returns a result for each set of keywords."""
    checks = [check(name, case, **options) for options in variants.values()]
    peers = [case.peer(options["mode"]) for options in variants.values()]
    calls = {label: functools.partial(case.run, **options) for label, options in variants.items()}
    triton = {"Triton": case.triton()} if with_triton and case.triton else {}
    times = timing.compare(dict(peers) | triton | calls, case.sets)
    return [
        Result(times[peer], times[label], *checked, times.get("Triton"))
        for (peer, _), label, checked in zip(peers, variants, checks, strict=True)
    ]


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def list_variants(
    workload: Workload, case: Case, flags: argparse.Namespace
) -> dict[str, dict[str, Any]]:
    """Returns the keywords of each column of speeds."""
    variants = {
        mode: {"mode": mode, "scheduler": flags.scheduler, "target": flags.target}
        for mode in flags.mode or case.modes
    }
    first = next(iter(variants.values()))
    if workload["family"] == "ragged":
        variants["pages of 64"] = first | {"page": 64}
    if workload["family"] == "fp8-blocks":
        variants["column-major scales"] = first | {"scales_major": "column"}
    if "mod" in workload:
        variants["without a plan"] = first | {"is_planned": False}
    if flags.schedules and "q_lens" in workload:
        for dispatch, order, in_registers in itertools.product(DISPATCHES, ORDERS, (True, False)):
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


def describe_share(workload: Workload, case: Case, us: float) -> str:
    """Returns the share of the card's arithmetic or bandwidth, whichever is higher."""
    if not (limits := _LIMITS.get(torch.cuda.get_device_name())):
        return ""
    teraflops = limits[0] * (2 if workload["family"].startswith("fp8") else 1)
    shares = {"FLOP/s": case.flops / teraflops, "B/s": case.size / limits[1]}
    unit = max(shares, key=shares.__getitem__)
    return f"{1e-6 * shares[unit] / us:.0%} of {unit}"


def report(family: str, workloads: list[Workload], flags: argparse.Namespace) -> None:
    """Prints the first variant in full, and the speed of the others."""
    ratios: dict[str, list[float]] = collections.defaultdict(list)
    rows = []
    for workload in workloads:
        case = build(workload, against_flash=flags.target not in (None, "sm_90a"))
        variants = list_variants(workload, case, flags)
        results = measure(workload["name"], case, variants, flags.triton)
        first = results[0]
        titles = ["Speed", *(f"Speed, {label}" for label in list(variants)[1:])]
        speeds = {title: result.ratio for title, result in zip(titles, results, strict=True)}
        if first.triton_us:
            speeds["Speed, against Triton"] = first.triton_us / first.tilework_us
        for title, speed in speeds.items():
            ratios[title].append(speed)
        rows.append(
            {
                family: workload["name"],
                "Shape": case.shape,
                "Peer, µs": f"{first.peer_us:.1f}",
                "Tilework, µs": f"{first.tilework_us:.1f}",
                "Error": f"{first.error:.1e}",
                "Workspace, MiB": f"{first.extra_bytes / 2**20:.3g}",
                "Share of the limit": describe_share(workload, case, first.tilework_us),
            }
            | {title: f"{speed:.3f}" for title, speed in speeds.items()}
        )
        del case
        torch.cuda.empty_cache()

    means = {title: f"{statistics.geometric_mean(each):.3f}" for title, each in ratios.items()}
    titles = list(rows[0] | means)
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
    for row in (*rows, {family: "geometric mean"} | means):
        print_row(*(row.get(title, "") for title in titles))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="families or workloads; all by default")
    parser.add_argument(
        "--workloads", type=Path, default=Path(__file__).with_name("workloads.json")
    )
    parser.add_argument("--scheduler", help="scheduler keys to use in place of the chosen ones")
    parser.add_argument(
        "--target", help="a chip such as sm_80; attention's peer is then FlashAttention-2"
    )
    parser.add_argument(
        "--triton", action="store_true", help="time Triton too, which compiles slowly"
    )
    parser.add_argument("--mode", action="append", help="a mode to measure; may be repeated")
    parser.add_argument(
        "--schedules", action="store_true", help="measure attention under each schedule"
    )
    arguments = parser.parse_args()

    families: dict[str, list[Workload]] = {}
    unknown = set(arguments.names)
    for workload in read_workloads(arguments.workloads):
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
        peer = workloads[0].get("peer")
        if peer and not importlib.util.find_spec(_PEER_MODULES[peer]):
            print(f"\nSkipped {family}: {peer} is not installed.")
        else:
            report(family, workloads, arguments)


if __name__ == "__main__":
    main()
