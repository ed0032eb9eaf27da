"""GPU kernels written in Tilework's MLIR dialect.

CUDA tensors run on their device and its current stream. NumPy arrays and CPU tensors run on
the emulator.
"""

from ._export import export_kernels
from ._functions import make_function as _make_function
from ._kernel import Kernel, compile
from ._ops import _attention, _attention_backward, _grouped_matmul, _matmul, _moe
from ._precompile import precompile
from ._runtime._code import KERNELS
from ._tuner import Measurement, explain, tune

attention = _make_function(_attention.attention)
attention_backward = _make_function(_attention_backward.attention_backward)
grouped_matmul = _make_function(_grouped_matmul.grouped_matmul)
matmul = _make_function(_matmul.matmul)
moe = _make_function(_moe.moe)
plan_attention = _make_function(_attention.plan_attention)

__all__ = [
    "KERNELS",
    "Kernel",
    "Measurement",
    "attention",
    "attention_backward",
    "compile",
    "explain",
    "export_kernels",
    "grouped_matmul",
    "matmul",
    "moe",
    "plan_attention",
    "precompile",
    "tune",
]
