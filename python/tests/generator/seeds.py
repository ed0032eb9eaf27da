"""The kernel of each seed."""

from collections.abc import Callable
from contextlib import suppress

from . import elementwise
from .attention import Attention
from .case import TARGETS, Case, Dice, IllegalDraw
from .gemm import Gemm
from .turns import Turns

_FAMILIES: dict[Callable[[Case], object], float] = {
    Gemm: 66,
    Turns: 4,
    Attention: 16,
    elementwise.scheduled: 12,
    elementwise.on_its_own_grid: 2,
}

#: The passes of `tilework-opt` that must keep a kernel's meaning, and how often each is drawn.
PASSES = {
    "canonicalize": 3,
    "canonicalize=region-simplify=aggressive top-down=false": 1,
    "composite-fixed-point-pass=pipeline=sccp,canonicalize,cse": 1,
    "control-flow-sink": 4,
    "cse": 3,
    "inline": 2,
    "loop-invariant-code-motion": 4,
    "mem2reg": 1.5,
    "remove-dead-values": 2,
    "sccp": 2,
    "tw-expand-work-loops": 1,
    **dict.fromkeys(
        [
            "bubble-down-memory-space-casts",
            "convert-vector-to-scf",
            "expand-strided-metadata",
            "loop-invariant-subset-hoisting",
            "lower-affine",
            "reconcile-unrealized-casts",
            "sroa",
            "strip-debuginfo",
            "symbol-dce",
            "topological-sort",
        ],
        0.3,
    ),
}


def generate(seed: int, target: str) -> Case:
    dice = Dice(seed)
    family = dice.weigh(_FAMILIES)
    while True:
        with suppress(IllegalDraw):
            case = Case(dice, TARGETS[target])
            family(case)
            case.passes = [f"--{dice.weigh(PASSES)}" for _ in range(dice.pick(0, 1, 2, 3, 5))]
            if case.has_teams:
                # Teams need their work loop.
                case.passes = [each for each in case.passes if "expand-work-loops" not in each]
            return case
