"""Deletes each wait, commit, fence and barrier of kernels that are lowered for sm_100a+tcgen05.

The sanitizer has to notice each. These ops have no results, so one compilation serves all
mutants: a further argument of the kernel names the line that is left out.
"""

import functools
import re
from pathlib import Path

import commands
import numpy as np
import pytest
import tilework
from test_mutations import draw

TARGET = "sm_100a+tcgen05"
LOWERING = [
    f"--target={TARGET}",
    "--tw-link",
    "--inline",
    "--symbol-dce",
    f"--tw-offload-mmas=chip={TARGET}",
    "--tw-infer-multicast",
    "--tw-derive-waits",
    "--tw-mark-work",
    "--convert-tw-schedule-to-scf",
    f"--convert-tw-to-nvvm=chip={TARGET}",
    "--canonicalize",
    "--mlir-print-debuginfo",
    "--mlir-print-local-scope",
]
KINDS = [
    "nvvm.mbarrier.try_wait",
    "twnv.poll",
    "nvvm.tcgen05.commit",
    "nvvm.tcgen05.wait <load>",
    "nvvm.tcgen05.wait <store>",
    "nvvm.tcgen05.fence <before>",
    "nvvm.tcgen05.fence <after>",
    "nvvm.cluster.arrive",
    "nvvm.cluster.wait",
    "gpu.barrier",
]


def multiply(kernel):
    """A long item wraps the ring of tiles, and many short ones wrap that of sums."""
    for m, n, k in ((128, 256, 320), (96, 1024, 64)):
        kernel(draw(m, k), draw(n, k), np.empty((m, n), np.float32), max_ctas=2)


def attend(ctas, kernel):
    """Short items let the loader run ahead. Rows that see fewer blocks pass over the rest."""
    offsets, lse = np.zeros(0, np.int32), np.empty((0, 0, 0), np.float32)
    for heads, queries, keys in ((4, 24, 24), (3, 100, 100), (1, 264, 200)):
        q, k, v = (draw(1, heads, length, 64) for length in (queries, keys, keys))
        lists = offsets, offsets, offsets, offsets[None]
        kernel(q, k, v, 0.1, queries, *lists, q.copy(), lse, max_ctas=ctas)


def matmul(rows, columns, scheduler):
    sizes = [f"-DBM={rows}", f"-DBN={columns}", "-Dgroups=1", "-Dstages=2", "-Dout_dtype=f32"]
    return "matmul.mlir", [*sizes, f"-Dscheduler={scheduler}"], multiply


def attention(scheduler, ctas):
    sizes = ["-Ddepth=64", "-DBM=128", "-DBN=32", "-Dcausal=true"]
    return "attention.mlir", [*sizes, f"-Dscheduler={scheduler}"], functools.partial(attend, ctas)


CASES = {
    "multicast": matmul(128, 32, "cluster = [1, 2]"),
    "pair": matmul(16, 128, "swap = true, pair = true, dispatch = cluster_launch_control"),
    "attention": attention("dispatch = persistent", 1),
    "attention in pairs": attention("pair = true", 2),
}


def is_needless(case, line):
    """Returns whether PTX's memory model orders everything without this lowered line."""
    path, number = re.search(r'"([^"]*mlir)":(\d+)', line).groups()
    source = "\n".join(Path(path).read_text().splitlines()[int(number) - 1 :][:2])
    is_at_an_end = bool(re.match(r" *tw\.(kernel|role) ", source))
    # These go with the allocation and the freeing, which are synchronous.
    if "tcgen05.fence" in line and is_at_an_end:
        return True
    # The producer's last wait for its slots. The commit of the last sum follows theirs.
    if case == "pair" and "to release a slot" in line:
        return is_at_an_end
    # The warps of a pair all multiply each block, so they never reach the loop that skips some.
    if case == "attention in pairs" and re.search(r"tw.ring.take.*\n.*release", source):
        return True
    # The next scores are issued after the output's MMA, so their commit covers that too.
    if re.match(r".*tw.await %o_due", source):
        return "try_wait" in line or "fence <after>" in line
    # A register is ready when it is used, and the wait for the output's load covers this one.
    return "wait <load>" in line and bool(re.match(r".*tw.await %next_due", source))


@functools.cache
def lower(case):
    name, flags, _ = CASES[case]
    result = commands.run("opt", tilework.KERNELS / name, *flags, *LOWERING, check=True)
    return result.stdout.splitlines()


def find_sites(case):
    lines = enumerate(lower(case), 1)
    return {
        number: line
        for number, line in lines
        if any(kind in line for kind in KINDS) and not is_needless(case, line)
    }


def make_optional(number, line):
    return f"""%line{number} = arith.constant {number} : i32
    %keeps{number} = arith.cmpi ne, %deleted, %line{number} : i32
    scf.if %keeps{number} {{ {line} }}"""


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * ("in pairs" in case)) for case in CASES]
)
def test_every_deletion_is_caught(case, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "1")
    sites = find_sites(case)
    text = "\n".join(
        make_optional(number, line) if number in sites else line
        for number, line in enumerate(lower(case), 1)
    )
    kernel = tilework.compile(re.sub(r"tw.kernel @\w+\(", r"\g<0>%deleted: i32, ", text), TARGET)

    def is_caught(deleted, seeds):
        for seed in seeds:
            monkeypatch.setenv("TILEWORK_SEED", seed)
            try:
                CASES[case][2](functools.partial(kernel, deleted))
            except RuntimeError:
                return True
        return False

    assert not is_caught(0, "01")
    assert [line for number, line in sites.items() if not is_caught(number, "0123")] == []


def test_every_kind_is_deleted_somewhere():
    lines = "".join(line for case in ("pair", "attention") for line in find_sites(case).values())
    assert [kind for kind in KINDS if kind not in lines] == []


def test_tma_needs_its_group_to_reach_the_leaders_barrier():
    group = "group = #nvvm.cta_group<cta_2>"
    lines = (line.replace(group, "") if "cp.async" in line else line for line in lower("pair"))
    with pytest.raises(RuntimeError, match="rank 1, but its mbarrier is in that of rank 0"):
        multiply(tilework.compile("\n".join(lines), TARGET))
