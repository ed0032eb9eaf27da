"""The `tw` ops on register tiles, Q buffers and row scales, and the MMAs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .ir import Builder, Operand, Scalar, Value, join, types_of
from .types import FLOATS, Memref, Pending, QBuffer, Shared, Tile, Vector

Indices = Sequence[Operand]
_COMBINERS: dict[str, Any] = {
    "add": np.sum,
    "maxnumf": np.max,
    "maximumf": np.max,
    "minnumf": np.min,
    "minimumf": np.min,
}


def _find_window(array: Any, indices: Sequence[int], shape: Sequence[int]) -> Any:
    """Returns a view of as much of a tile as lies inside the array."""
    leading = len(indices) - len(shape)
    if any(index >= size for index, size in zip(indices[:leading], array.shape, strict=False)):
        return np.empty([0] * len(shape))
    spans = [slice(at, at + size) for at, size in zip(indices[leading:], shape, strict=True)]
    return array[(*indices[:leading], *spans)]


def _list_turns(indices: Sequence[int], interleave: int) -> Iterator[tuple[slice, list[int]]]:
    """Yields the rows of a tile that each matrix has, and its indices."""
    for turn in range(interleave):
        own = list(indices)
        if turn:
            own[-3] += turn
        yield slice(turn, None, interleave), own


def read_tile(array: Any, indices: Sequence[int], shape: Sequence[int], interleave: int = 1) -> Any:
    tile = np.zeros(shape, array.dtype)
    for rows, at in _list_turns(indices, interleave):
        window = _find_window(array, at, tile[rows].shape)
        tile[rows][tuple(map(slice, window.shape))] = window
    return tile


def spell_access(source: Value[Any], indices: Indices, until: Scalar | None = None) -> str:
    return f"{source}[{join(map(source.builder.i32, indices))}]" + (
        f" until {until}" if until else ""
    )


def load(array: Value[Memref], indices: Indices, type_: Tile) -> Value[Tile]:
    text = f"tw.load {spell_access(array, indices)} : {array.type} -> {type_}"
    return array.builder.op(text, type_, lambda array, *at: read_tile(array, at, type_.shape))


def add_to(earlier: Any, term: Any, element: str) -> Any:
    return (earlier + term).astype(FLOATS[element]).astype(np.float32)


def store(
    x: Value[Tile],
    array: Value[Memref],
    indices: Indices,
    until: Scalar | None,
    name: str = "store",
    interleave: int = 1,
    adds: bool = False,
) -> None:
    """A `tw.store`, a `tw.store_async` or a `tw.shared.copy`."""

    def meaning(tile: Any, target: Any, *operands: int) -> None:
        for rows, at in _list_turns(operands[: len(indices)], interleave):
            own = tile[rows][: max(0, operands[-1] - at[-tile.ndim]) if until else None]
            window = _find_window(target, at, own.shape)
            own = own[tuple(map(slice, window.shape))]
            window[...] = add_to(window, own, x.type.element) if adds else own

    access = spell_access(array, indices, until) + f" interleave {interleave}" * (interleave > 1)
    x.builder.effect(f"tw.{name} {'add ' * adds}{x}, {access} : {x.type}, {array.type}", meaning)


def splat(x: Scalar, type_: Tile) -> Value[Tile]:
    return x.builder.op(f"tw.splat {x} : {type_}", type_, lambda x: np.full(type_.shape, x))


def cast(x: Value[Tile], element: str) -> Value[Tile]:
    type_ = x.type.of(element)
    return x.builder.op(f"tw.cast {x} : {x.type} to {type_}", type_, lambda x: x)


def iota(builder: Builder, dim: int, like: Tile) -> Value[Tile]:
    type_, coordinates = like.of("i32"), np.indices(like.shape)[dim]
    return builder.op(f"tw.iota along {dim} : {type_}", type_, lambda: coordinates)


def _has_columns(lines: Tile) -> bool:
    return lines.layout.startswith("#tw.columns")


def reduce(kind: str, x: Value[Tile], type_: Tile, across_replicas: bool = False) -> Value[Tile]:
    """NumPy runs replicas one after another, so `across_replicas` needs there to be only one."""

    def meaning(x: Any) -> Any:
        x = x.T if _has_columns(type_) else x
        return _COMBINERS[kind](x.reshape(len(x), -1, *type_.shape[1:]), axis=1)

    text = f"tw.reduce <{kind}> {x}{' across_replicas' * across_replicas}"
    return x.builder.op(f"{text} : {x.type} -> {type_}", type_, meaning)


def broadcast(lines: Value[Tile], type_: Tile) -> Value[Tile]:
    def meaning(values: Any) -> Any:
        return np.broadcast_to(values if _has_columns(lines.type) else values[:, None], type_.shape)

    return lines.builder.op(f"tw.broadcast {lines} : {lines.type} -> {type_}", type_, meaning)


def mask(
    x: Value[Tile], lengths: Value[Tile], fill: float, starts: Value[Tile] | None = None
) -> Value[Tile]:
    columns, value = np.arange(x.type.shape[1]), x.builder.constant(fill, x.type.element)

    def meaning(x: Any, *operands: Any) -> Any:
        first = operands[0][:, None] if starts else 0
        return np.where((first <= columns) & (columns < operands[-2][:, None]), x, fill)

    text = f"tw.mask {x}{f' before {starts}' if starts else ''} from {lengths} with {value}"
    return x.builder.op(f"{text} : {x.type}, {lengths.type}", x.type, meaning)


def to_vector(x: Value[Tile]) -> Value[Vector]:
    """In NumPy a share stands for the shares of all threads, and is still the whole tile."""
    return x.builder.op(f"tw.to_vector {x} : {x.type}", x.type.share, lambda x: x)


def from_vector(share: Value[Vector], type_: Tile) -> Value[Tile]:
    text = f"tw.from_vector {share} : {type_}"
    return share.builder.op(text, type_, lambda x: np.broadcast_to(x, type_.shape))


def mma_zero(builder: Builder, tile: Tile) -> Value[Pending]:
    type_ = Pending(tile)
    return builder.op(f"tw.mma.zero : {type_}", type_, lambda: np.zeros(tile.shape, np.float32))


def mma(
    a: Value[Any], b: Value[Shared], transposed: bool, acc: Value[Any], subtile: Scalar | None
) -> Value[Pending]:
    type_ = acc.type if isinstance(acc.type, Pending) else Pending(acc.type)
    rows, columns = type_.tile.shape

    def meaning(a: Any, b: Any, acc: Any, subtile: int = 0) -> Any:
        b = b.T if transposed else b
        i, j = divmod(subtile, b.shape[1] // columns)
        return acc + a[i * rows :][:rows] @ b[:, j * columns :][:, :columns]

    text = f"tw.mma {a}, {b}{' transposed' * transposed} into {acc}"
    text += f" part {subtile}" if subtile else ""
    text += f" cta_group {a.type.ctas}" if isinstance(a.type, Shared) and a.type.ctas > 1 else ""
    return a.builder.op(f"{text} : {types_of([a, b, acc])}", type_, meaning)


def wait(due: Value[Pending]) -> Value[Tile]:
    return due.builder.op(f"tw.await {due} : {due.type}", due.type.tile, lambda x: x)


def settle(x: Value[Tile]) -> Value[Tile]:
    return x.builder.op(f"tw.settle {x} : {x.type}", x.type, lambda x: x)


def q_load(
    source: Value[Any], indices: Indices, until: Scalar | None, type_: QBuffer
) -> Value[QBuffer]:
    def meaning(array: Any, *operands: int) -> Any:
        at = (operands[0], 0) if isinstance(source.type, Shared) else operands[: len(indices)]
        tile = read_tile(array, at, type_.shape)
        if until:
            tile[max(0, operands[-1] - at[-2]) :] = 0
        return tile

    text = f"tw.q.load {spell_access(source, indices, until)} : {source.type} -> {type_}"
    return source.builder.op(text, type_, meaning)


def q_zero(builder: Builder, type_: QBuffer) -> Value[QBuffer]:
    return builder.op(f"tw.q.zero : {type_}", type_, lambda: np.zeros(type_.shape))


def q_scale(q: Value[QBuffer], factor: float) -> Value[QBuffer]:
    text = f"tw.q.scale {q} by {q.builder.constant(factor, 'f32')} : {q.type}"
    return q.builder.op(text, q.type, np.multiply)


def q_mma_tile(q: Value[QBuffer], strip: int, step: int) -> Value[Vector]:
    first, tile = strip * q.type.strip + 16 * step, Tile((q.type.shape[0], 16), q.type.element)
    text = f"tw.q.mma_tile {q}[{strip}, {step}] : {q.type}"
    return q.builder.op(text, tile.share, lambda q: read_tile(q, (0, first), tile.shape))


def row_scales_load(
    array: Value[Memref], first: Scalar, end: Scalar, scale: Scalar, rows: int, enabled: bool
) -> Scalar:
    def meaning(array: Any, first: int, end: int, scale: float) -> Any:
        return scale * (read_tile(array[:end], [first], [rows]) if enabled else np.ones(rows))

    type_ = f"!tw.row_scales<{rows}, enabled = {str(enabled).lower()}>"
    text = f"tw.row_scales.load {spell_access(array, [first], end)} times {scale}"
    return array.builder.op(f"{text} : {array.type} -> {type_}", type_, meaning)


def row_scales_spread(scales: Scalar, dim: int, type_: Tile) -> Value[Tile]:
    text = f"tw.row_scales.spread {scales} along {dim} : {scales.type} -> {type_}"
    return scales.builder.op(
        text, type_, lambda x: np.broadcast_to(np.expand_dims(x, 1 - dim), type_.shape)
    )


def row_scales_view(name: str, scales: Scalar, first: int, rows: int) -> Value[Vector]:
    """`pairs` or `fragment`. In NumPy both are the column of factors."""
    type_ = Vector((rows // (4 if name == "pairs" else 2),), "f32")
    text = f"tw.row_scales.{name} {scales}[{first}] : {scales.type} -> {type_}"
    return scales.builder.op(text, type_, lambda x: x[first : first + rows, None])
