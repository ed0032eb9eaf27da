"""The epilogues of `moe` that apply an activation, and its derivative.

The sums of the gate and up that training keeps lie in `pairs`: a word for each column of both.
"""

from collections.abc import Sequence

from . import _activations, _math, _pairs, _tiles
from ._activations import Activation
from ._arrays import Array, select_row
from ._buffers import RowScales
from ._control import when
from ._gathered import BLOCK
from ._schedules import Work
from ._types import f32, wgmma
from ._values import Value

_LARGEST_FP8 = 448.0
_STRIP = 32
#: The columns of sums, and of loads that run ahead, for which a warpgroup has registers.
_MOST_COLUMNS = 256


def _cut_strips(tile: Value) -> range:
    """Returns their first columns. Strip by strip, an activation's values take few registers."""
    width = tile.shape[1]
    return range(0, width, _STRIP if tile.layout == wgmma and width % _STRIP == 0 else width)


def store_gated(
    activation: Activation,
    is_swapped: bool,
    biases: Sequence[Array],
    hidden: Array,
    hidden_scales: Array | None,
    pairs: Array | None,
    sums: list[Value],
    work: Work,
    group: Value,
    expert: Value,
) -> None:
    """Ends the gathered GEMM of the gate and of up. `hidden_scales` is [I / 128, rows]."""
    (m, n), end, strips = work.part(group, sums[0]), work.group[2], _cut_strips(sums[0])
    terms = {
        first: [
            RowScales.load(select_row(each, expert).at(n + first), strips.step) for each in biases
        ]
        for first in strips
    }

    def activate(first: int) -> Value:
        own = [each[:, first : first + strips.step] for each in sums]
        for index, term in enumerate(terms[first]):
            own[index] += term.spread(own[index], 1)
        if pairs:
            words = _pairs.join(*(each.astype(hidden.dtype) for each in own))
            pairs.at(m, n + first).store_async(words, until=end)
        return _activations.call(activation, *own)

    results = [_tiles.settle(activate(first)) for first in strips]
    result = _tiles.concatenate(results, 1) if results[1:] else results[0]
    if not hidden_scales:
        hidden.at(m, n).store_async(result, until=end)
        return
    # Under a swap, each warpgroup has half of a block's columns.
    largest = _tiles.max(_math.abs(result), 1, across_replicas=is_swapped)
    scales = _math.maximum(largest, 2.0**-64) * (1 / _LARGEST_FP8)
    hidden.at(m, n).store(result * (1 / scales)[:, None], until=end)
    with when(n % BLOCK == 0):
        hidden_scales.at(n // BLOCK, m).store(scales, until=end)


def store_gradients(
    activation: Activation,
    pairs: Array,
    factors: Array,
    d_sums: Sequence[Array],
    weighted: Array,
    dots: Array,
    sums: list[Value],
    work: Work,
    group: Value,
    _expert: Value,
) -> None:
    """Ends the gathered GEMM of the result's gradient and the transposed `w_down`.

    It stores the gradients of the gate and up in two arrays, or in one of pairs; the activations
    times the router's weights; and in `dots [parts, rows]` its columns' part of their gradients.
    """
    (incoming,) = sums
    (m, n), end, strips = work.part(group, incoming), work.group[2], _cut_strips(incoming)
    (height, width), layout, dtype = incoming.shape, incoming.layout, weighted.dtype
    assert layout

    def load(first: int) -> Value:
        return pairs.at(m, n + first).load((height, strips.step), layout)

    ahead = max(0, _MOST_COLUMNS - width) // strips.step
    loaded = list(map(load, strips[:ahead]))
    factor = factors.at(m).load(height, layout.rows)[:, None]
    dot = _tiles.zeros(height, f32, layout.rows)
    for index, first in enumerate(strips):
        loaded += map(load, strips[len(loaded) : index + ahead + 1])
        gate, up = (each.astype(f32) for each in _pairs.separate(loaded[index], dtype))
        own, column = incoming[:, first : first + strips.step], n + first
        value, gradients = _activations.pull_back(activation, gate, up, own * factor)
        # The columns past the weights' end may hold anything.
        dot += _tiles.sum(_tiles.mask(own * value, weighted.shape[1] - column, 0), 1)
        tiles = [each.astype(dtype) for each in gradients]
        tiles = tiles if d_sums[1:] else [_pairs.join(*tiles)]
        for array, tile in zip([*d_sums, weighted], [*tiles, value * factor], strict=True):
            array.at(m, column).store_async(tile, until=end)
    dots.at(n // width, m).store(dot, until=end)
