"""GPU kernels written in Tilework's MLIR dialect.

CUDA tensors run on their device and its current stream. NumPy arrays and CPU tensors run on
the emulator.
"""

from ._kernel import KERNELS, Kernel, compile
from ._matmul import matmul

__all__ = ["KERNELS", "Kernel", "compile", "matmul"]
