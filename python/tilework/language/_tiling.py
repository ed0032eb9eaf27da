"""What a traced GEMM reads from the parameters of kernels/matmul.mlir."""

import re
from typing import NamedTuple

from ._types import TileType, blocked, f32, wgmma, wgmma_transposed

#: Eight threads copy each row that is gathered.
LINES = blocked((16, 8), 1).rows
#: The targets without `mma.sync`, whose roles also have their own counts of registers.
_ASYNCHRONOUS = "sm_90a", "sm_100a+tcgen05"


class Tiling(NamedTuple):
    #: Of the CTA, in one of the matrices: M, N and K.
    tile: tuple[int, int, int]
    #: One warpgroup's sums.
    acc: TileType
    stages: int
    scheduler: str
    is_swapped: bool
    is_streaming: bool
    loading_regs: int | None

    @property
    def groups(self) -> int:
        return self.tile[0] * self.tile[1] // (self.acc.shape[0] * self.acc.shape[1])


def _is_swapped(parameters: dict[str, str]) -> bool:
    return bool(re.search(r"\bswap = true", parameters["scheduler"]))


def count_columns(parameters: dict[str, str]) -> int:
    """Returns those of one warpgroup's sums."""
    return int(parameters["BN"]) // (int(parameters["groups"]) if _is_swapped(parameters) else 1)


def find_accumulator(target: str, parameters: dict[str, str]) -> TileType:
    """Returns `!acc` of kernels/matmul.mlir. The linker checks that it is."""
    rows, groups, band = (int(parameters.get(name, 16)) for name in ("BM", "groups", "band"))
    if re.search(r"\bpair = true", parameters["scheduler"]):
        rows *= 2
    swaps, columns = _is_swapped(parameters), int(parameters["BN"])
    shape = (rows, columns // groups) if swaps != (band == 32) else (rows // groups, columns)
    is_transposed = swaps or (target not in _ASYNCHRONOUS and columns % 64 == 0)
    return TileType(shape, f32, (wgmma_transposed if is_transposed else wgmma).with_band(band))


def find_tiling(target: str, parameters: dict[str, str]) -> Tiling:
    # The threads that gather take 16 rows at a time.
    rows = -(-int(parameters["BM"]) // 16) * 16
    columns, step, stages = (int(parameters[name]) for name in ("BN", "BK", "stages"))
    acc = find_accumulator(target, parameters | {"BM": str(rows), "band": "16"})
    is_streaming = parameters["streaming"] == "true"
    regs = 56 if target in _ASYNCHRONOUS and parameters["groups"] == "2" else None
    tile, scheduler = (rows, columns, step), parameters["scheduler"]
    return Tiling(tile, acc, stages, scheduler, _is_swapped(parameters), is_streaming, regs)
