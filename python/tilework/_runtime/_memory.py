"""Reads, views and allocates NumPy's arrays and PyTorch's tensors. Never imports PyTorch."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from ._arrays import Array, Buffer
from ._library import EMULATOR
from ._types import dtype_name, numpy_dtype, torch_dtype

NO_MEMORY = "has no memory of its own; its storage may have been freed"


def _read_numpy(array: np.ndarray[Any, Any]) -> tuple[Any, int, tuple[int, ...], tuple[int, ...]]:
    size = array.itemsize or 1
    kind = array.dtype, array.flags.writeable, any(stride % size for stride in array.strides)
    return kind, array.ctypes.data, array.shape, tuple(stride // size for stride in array.strides)


_native.array_readers[np.ndarray] = _read_numpy


def is_array(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, (np.ndarray, torch.Tensor) if torch else np.ndarray)


def describe(value: Any, name: str, number: int) -> Array:
    """Takes a NumPy array or a plain tensor."""
    if isinstance(value, np.ndarray):
        (dtype, is_writable, is_fractional), address, shape, strides = _read_numpy(value)
        if is_fractional:
            raise ValueError(f"{name} has strides that are not whole elements; copy it")
        buffer = Buffer(number, EMULATOR, False, address, not is_writable)
        return Array(buffer, dtype_name(dtype), shape, strides)

    torch = sys.modules["torch"]
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    _native.array_readers.update(dict.fromkeys((torch.Tensor, torch.nn.Parameter), exchange))
    if value.layout != torch.strided or value.is_nested or not (value.is_cuda or value.is_cpu):
        raise ValueError(f"{name} must be a plain strided tensor on a CUDA device or the CPU")
    # The address is then the view's offset.
    if value.data_ptr() and not value.untyped_storage().data_ptr() and value.numel():
        raise ValueError(f"{name} {NO_MEMORY}")
    device = value.get_device() if value.is_cuda else EMULATOR
    buffer = Buffer(number, device, True, value.data_ptr())
    return Array(buffer, dtype_name(value.dtype), tuple(value.shape), value.stride())


def view(source: Any, array: Array) -> Any:
    """Returns the view of a buffer's array, or tensor, that `array` describes."""
    size = array.itemsize
    if array.buffer.is_torch:
        start = source.storage_offset() + array.offset // size
        whole = source.view(torch_dtype(array.dtype))
        return whole.as_strided(array.shape, array.strides, start)
    # NumPy cannot restride the types of ml_dtypes, nor start a view at an offset.
    strides = (array.offset, *(stride * size for stride in array.strides))
    pair = np.lib.stride_tricks.as_strided(source.view(f"u{size}"), (2, *array.shape), strides)
    return pair[1, ...].view(numpy_dtype(array.dtype))


def note_write(tensor: Any) -> None:
    """Tells autograd of a write, as PyTorch's own ops do."""
    torch = sys.modules["torch"]
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)
    elif not torch.is_inference_mode_enabled():
        raise RuntimeError("an inference tensor cannot be written outside InferenceMode; clone it")


class Allocator(NamedTuple):
    #: Takes a shape, strides that are dense, and `dtype`.
    function: Callable[[tuple[int, ...], tuple[int, ...], Any], Any]
    dtype: Any


def get_device_finder() -> Callable[[], int]:
    """Returns the function that gives PyTorch's current GPU."""
    finder: Callable[[], int] = sys.modules["torch"]._C._cuda_getDevice
    return finder


def _allocate_on(device: int, shape: tuple[int, ...], _: tuple[int, ...], dtype: Any) -> Any:
    return sys.modules["torch"].empty(shape, dtype=dtype, device=f"cuda:{device}")


def get_allocator(buffer: Buffer, dtype: str, is_current: bool) -> Allocator:
    """`is_current` says whether the buffer's GPU is PyTorch's current one."""
    if not buffer.is_torch:
        return Allocator(lambda shape, _, dtype: np.empty(shape, dtype), numpy_dtype(dtype))
    # The allocators of compiled code take a quarter of the time of `torch.empty`.
    quick = sys.modules["torch"]._C._dynamo.guards
    if buffer.device == EMULATOR:
        function = quick._empty_strided_cpu
    elif is_current:
        function = quick._empty_strided_cuda
    else:
        function = functools.partial(_allocate_on, buffer.device)
    return Allocator(function, torch_dtype(dtype))


class WorkspaceAllocator(NamedTuple):
    #: Takes a count of bytes and a stream, and returns an address.
    allocate: Callable[[int, int], int] | None = None
    free: Callable[[int], None] | None = None


def get_workspace_allocator(device: int, is_current: bool) -> WorkspaceAllocator:
    """Its memory is PyTorch's, without the cost of a tensor. The emulator has its own."""
    if device == EMULATOR:
        return WorkspaceAllocator()
    torch = sys.modules["torch"]
    return WorkspaceAllocator(
        torch._C._cuda_cudaCachingAllocator_raw_alloc
        if is_current
        else lambda size, stream: torch.cuda.caching_allocator_alloc(size, device, stream),
        torch._C._cuda_cudaCachingAllocator_raw_delete,
    )


def new_scalar(like: Any, value: float) -> Any:
    """Returns an array of f32 without dimensions."""
    if isinstance(like, np.ndarray) or not is_array(like):
        return np.array(value, np.float32)
    return like.new_full((), value, dtype=torch_dtype("f32"))


def zeros(array: Array) -> Any:
    if not array.buffer.is_torch:
        return np.zeros(array.shape, numpy_dtype(array.dtype))
    device = "cpu" if array.buffer.device == EMULATOR else f"cuda:{array.buffer.device}"
    return sys.modules["torch"].zeros(array.shape, dtype=torch_dtype(array.dtype), device=device)


def get_stream_finder(device: int) -> Callable[[int], int]:
    """Returns the function that gives a device's current stream."""
    if device == EMULATOR:
        return lambda _: 0
    # `torch.cuda.current_stream` takes as long as a launch.
    finder: Callable[[int], int] = sys.modules["torch"]._C._cuda_getCurrentRawStream
    return finder


@functools.cache
def name_device(device: int) -> str:
    if device == EMULATOR:
        return "emulator"
    return str(sys.modules["torch"].cuda.get_device_name(device))
