"""Deletes waits, fences and barriers from lowered kernels. The sanitizer has to notice each.

Deleting the wait for the previous kernel is a compile error; see early-start.test.
"""

import functools
import re
from pathlib import Path

import commands
import ml_dtypes
import numpy as np
import pytest
import tilework

LOWERING = [
    "--inline",
    "--symbol-dce",
    "--tw-infer-multicast",
    "--tw-derive-waits",
    "--tw-mark-work",
    "--convert-tw-schedule-to-scf",
    "--convert-tw-to-nvvm",
    "--canonicalize",
    "--mlir-print-debuginfo",
    "--mlir-print-local-scope",
]

#: For each kind, what to replace in a line, and with what.
KINDS = {
    "mbarrier wait": (r".*nvvm.mbarrier.try_wait.*", ""),
    "mbarrier arrival": (r".*nvvm.mbarrier.arrive.*", ""),
    "mbarrier fence": (r".*nvvm.fence.mbarrier.init.*", ""),
    "proxy fence": (r".*nvvm.fence.proxy.*", ""),
    "warp barrier": (r".*nvvm.bar.warp.sync.*", ""),
    "CTA barrier": (r".*gpu.barrier.*", ""),
    "role barrier": (r"^ *twnv.barrier.*", ""),
    "vote": (r"twnv.barrier \S+ threads \d+ any (\S+)", r"arith.ori \1, \1"),
    "cluster arrival": (r".*nvvm.cluster.arrive.*", ""),
    "cluster wait": (r".*nvvm.cluster.wait.*", ""),
    "store commit": (r".*nvvm.cp.async.bulk.commit.*", ""),
    "store wait": (r".*nvvm.cp.async.bulk.wait_group.*", ""),
    "MMA fence": (r".*nvvm.wgmma.fence.*", ""),
    "MMA commit": (r".*nvvm.wgmma.commit.*", ""),
    "wait before a release": (r".*nvvm.wgmma.wait.*", ""),
    "wait for a sum": (r"twnv.wgmma.wait \d+,", "twnv.pin"),
    "memory fence": (r".*llvm.fence.*", ""),
    "acquire": (r"(llvm.load .*) acquire", r"\1 monotonic"),
    "release": (r"(llvm.store .*) release", r"\1 monotonic"),
    "ordered increment": (
        r"twnv.increment (\S+), (\S+)",
        r"llvm.atomicrmw uinc_wrap \1, \2 monotonic : !llvm.ptr<1>, i32",
    ),
}


def draw(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(ml_dtypes.bfloat16)


def multiply(kernel):
    """Long items wrap the rings, and short ones let the loader run ahead."""
    for k, ctas in ((768, 5), (64, 2)):
        kernel(draw(256, k), draw(288, k), np.empty((256, 288), np.float32), max_ctas=ctas)


def attend(kernel):
    """Ends V in its first block, and in a later one. Some rows see fewer blocks than others."""
    offsets, lse = np.zeros(0, np.int32), np.empty((0, 0, 0), np.float32)
    for heads, queries, keys in ((6, 100, 100), (2, 264, 424), (1, 1024, 1024 - 64)):
        q, k, v = (draw(1, heads, length, 64) for length in (queries, keys, keys))
        lists = offsets, offsets, offsets, offsets[None]
        kernel(q, k, v, 0.1, queries, *lists, q.copy(), lse, max_ctas=1)


def matmul(scheduler, stages=2):
    sizes = ["-DBM=64", "-DBN=96", f"-Dstages={stages}", "-Dout_dtype=f32"]
    return "matmul.mlir", [*sizes, f"-Dscheduler={scheduler}"], multiply


CASES = {
    "multicast": matmul("cluster = [2, 1]"),
    "last_arriver": matmul("split = split_k<2>, dispatch = queue", stages=4),
    "ordered": matmul("split = split_k<3>, reduction = ordered"),
    "atomic": matmul("split = split_k<3>, reduction = atomic"),
    "attention": ("attention.mlir", ["-Ddepth=64", "-Dcausal=true"], attend),
}
PLAN = [
    (case, kind)
    for case, kinds in {
        "multicast": "mbarrier|proxy|warp|cluster|store|MMA|wait",
        "last_arriver": "mbarrier [wa]|CTA|role|vote|ordered|warp",
        "ordered": "role|acquire|release",
        "atomic": "memory",
        "attention": "mbarrier wait|proxy|warp|role|MMA fence|wait for",
    }.items()
    for kind in KINDS
    if re.match(kinds, kind)
]
#: These have the most places, and other cases have their kinds too.
LONG = {
    ("attention", "mbarrier wait"),
    ("attention", "warp barrier"),
    ("last_arriver", "mbarrier arrival"),
    ("last_arriver", "warp barrier"),
}


def is_needless(kind, case, source, following):
    """Takes the line of the kernel that an instruction comes from, and the lowered lines."""
    # `wgmma.wait_group` is `.sync.aligned`, so the lanes are in sync if only MMAs read the slot.
    if kind == "warp barrier" and re.search(r"release %(next_)?[kv]_slot", source):
        return "tw.await" in "".join(source.splitlines()[:-1])
    # The loader cannot get two tickets ahead, since it waits for Q's ring first.
    if case == "attention" and "tw.schedule" in source.splitlines()[-1]:
        return kind in ("mbarrier wait", "warp barrier")
    # Nobody acquires a lock that the last split clears. The end of the kernel orders that.
    return kind in ("role barrier", "release") and bool(
        re.search(r"llvm.store %c0_i32\S*, \S+ atomic", following)
    )


def is_caught(text, run, monkeypatch):
    kernel = tilework.compile(text, "sm_90a")
    for seed in "01":
        monkeypatch.setenv("TILEWORK_SEED", seed)
        try:
            run(kernel)
        except RuntimeError:
            return True
    return False


@functools.cache
def lower(case):
    name, flags, run = CASES[case]
    text = commands.run("opt", tilework.KERNELS / name, *flags, *LOWERING, check=True).stdout
    run(tilework.compile(text, "sm_90a"))
    return text.splitlines()


@pytest.mark.parametrize(
    ("case", "kind"),
    [pytest.param(*each, marks=[pytest.mark.slow] * (each in LONG)) for each in PLAN],
)
def test_every_deletion_is_caught(case, kind, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "1")
    (name, _, run), lines = CASES[case], lower(case)
    pattern, replacement = KINDS[kind]
    caught = 0
    for number, line in enumerate(lines):
        if not re.search(pattern, line):
            continue
        path, origin = re.search(r'"([^"]*mlir)":(\d+)', line).groups()
        source, origin = Path(path).read_text().splitlines(), int(origin)
        context = "\n".join(source[origin - 3 : origin])
        if not is_needless(kind, case, context, "".join(lines[number : number + 4])):
            # A peeled first step needs the fence before its MMA, and the loop its release.
            is_peeled = name == "matmul.mlir" and re.search(r"tw.mma |after", source[origin - 1])
            location = line[line.index(" loc(") :]
            mutant = [
                re.sub(pattern, replacement, other)
                if at == number or (is_peeled and other.endswith(location))
                else other
                for at, other in enumerate(lines)
            ]
            assert is_caught("\n".join(mutant), run, monkeypatch), line
            caught += 1
    assert caught


def test_every_kind_is_deleted_somewhere():
    assert {kind for _, kind in set(PLAN) - LONG} == set(KINDS)
