"""MLIR types. Those that nothing takes apart are plain strings."""

import re
from dataclasses import dataclass
from math import prod
from typing import Any

import ml_dtypes
import numpy as np

FP8 = "f8E4M3FN"
FLOATS: dict[str, Any] = {
    FP8: ml_dtypes.float8_e4m3fn,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}
DTYPES: dict[str, Any] = {**FLOATS, "i8": np.int8, "i32": np.int32}

WGMMA, TRANSPOSED, ROWS = "#tw.wgmma", "#tw.wgmma<transposed>", "#tw.rows"
#: The same two for `tcgen05` with M = 128.
TALL, TALL_TRANSPOSED = "#tw.wgmma<band = 32>", "#tw.wgmma<transposed, band = 32>"


def count_bytes(element: str, *shape: int) -> int:
    if element == "i4":
        return prod(shape) // 2
    return int(np.dtype(DTYPES[element]).itemsize) * prod(shape)


def describe_layout(layout: str, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Returns the threads with different elements along each dimension, and the smallest tile."""
    if lines := re.fullmatch(r"#tw\.(rows|columns)(?:<(.*)>)?", layout):
        grid, unit = describe_layout(lines[2] or WGMMA, 2)
        return (grid[lines[1] == "columns"],), (unit[lines[1] == "columns"],)
    if layout.startswith(WGMMA):
        order = -1 if "transposed" in layout else 1
        return (32, 4)[::order], (128 if "band" in layout else 64, 8)[::order]
    *numbers, last = map(int, re.findall(r"\d+", layout))
    if not numbers:
        return ((1,) * (rank - 1) + (last,),) * 2
    unit = list(numbers)
    unit[0 if "column" in layout else -1] *= last
    return tuple(numbers), tuple(unit)


@dataclass(frozen=True)
class Shaped:
    shape: tuple[int, ...]
    element: str


@dataclass(frozen=True)
class Vector(Shaped):
    def __str__(self) -> str:
        return f"vector<{self.shape[0]}x{self.element}>"


@dataclass(frozen=True)
class Tile(Shaped):
    layout: str = WGMMA

    def __str__(self) -> str:
        return f"tensor<{'x'.join(map(str, self.shape))}x{self.element}, {self.layout}>"

    def of(self, element: str) -> "Tile":
        return Tile(self.shape, element, self.layout)

    @property
    def is_transposed(self) -> bool:
        return "transposed" in self.layout

    @property
    def rows(self) -> "Tile":
        layout = ROWS if self.layout == WGMMA else f"{ROWS}<{self.layout}>"
        return Tile(self.shape[:1], self.element, layout)

    @property
    def columns(self) -> "Tile":
        return Tile(self.shape[1:], self.element, f"#tw.columns<{self.layout}>")

    @property
    def grid(self) -> tuple[int, ...]:
        return describe_layout(self.layout, len(self.shape))[0]

    @property
    def unit(self) -> tuple[int, ...]:
        return describe_layout(self.layout, len(self.shape))[1]

    @property
    def share(self) -> Vector:
        return Vector((prod(self.shape) // prod(self.grid),), self.element)

    @property
    def registers(self) -> int:
        return -(-count_bytes(self.element, *self.share.shape) // 4)


@dataclass(frozen=True)
class QBuffer(Shaped):
    strip: int

    def __str__(self) -> str:
        return f"!tw.q_buffer<{list(self.shape)}, {self.strip}, {Tile((64, 16), self.element)}>"


@dataclass(frozen=True)
class Shared(Shaped):
    major: str = "row"
    #: With 2, each CTA of a pair has this many rows, and NumPy's tile has those of both.
    ctas: int = 1

    def __str__(self) -> str:
        return f"!tw.shared<{list(self.shape)}, {self.element}, {self.major}>"

    @property
    def line_dim(self) -> int:
        """The dimension that is not contiguous."""
        return int(self.major == "column")

    @property
    def lines(self) -> int:
        return self.shape[self.line_dim] if len(self.shape) == 2 else 1

    @property
    def line_bytes(self) -> int:
        return count_bytes(self.element, self.shape[-1 - self.line_dim])


@dataclass(frozen=True)
class Memref:
    rank: int
    element: str
    major: str = "row"

    def __str__(self) -> str:
        strides = ["?"] * self.rank
        strides[-1 if self.major == "row" else -2] = "1"
        layout = f"strided<[{', '.join(strides)}], offset: ?>"
        return f"memref<{'?x' * self.rank}{self.element}, {layout}>"


@dataclass(frozen=True)
class Pending:
    tile: Tile

    def __str__(self) -> str:
        return f"!tw.pending<{self.tile}>"


@dataclass(frozen=True)
class Ring:
    stages: int
    tiles: tuple[Shared, ...] = ()
    message: str | Vector = ""

    def __str__(self) -> str:
        tiles = f"[{', '.join(map(str, self.tiles))}]"
        return f"!tw.ring<{self.stages}, {self.message or tiles}>"

    @property
    def shared_bytes(self) -> int:
        """An upper bound, with alignment, barriers and messages."""
        kib = sum(-(-tile.lines * tile.line_bytes // 1024) for tile in self.tiles)
        return self.stages * (kib * 1024 + 256)


def element_of(type_: Any) -> str:
    return type_.element if isinstance(type_, Shaped) else str(type_)
