"""Calls a library of `tilework-compile --emit=shared` on PyTorch's tensors."""

import ctypes
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import torch


class CLibrary:
    """Takes the prefix and the ABI from the header beside the library."""

    def __init__(self, path: Path) -> None:
        header = path.with_name(f"{path.stem.removeprefix('lib')}.h").read_text("utf-8")
        (self._prefix,) = re.findall(r"int (\w+)_launch\(", header)
        (abi,) = re.findall(r'#define \w+_ABI "(.*)"', header)
        self._library = ctypes.CDLL(str(path.resolve()))
        self._kernel = ctypes.c_void_p()
        device = torch.cuda.current_device()
        self._call("create_with_abi", abi.encode(), device, ctypes.byref(self._kernel))

    def _call(self, name: str, *arguments: object) -> None:
        if self._library[f"{self._prefix}_{name}"](*arguments) != 0:
            error = self._library[f"{self._prefix}_error"]
            error.restype = ctypes.c_char_p
            raise RuntimeError(error().decode())

    def bind(self, tensors: Sequence[torch.Tensor]) -> Callable[[], object]:
        """Returns a function that launches on the current stream."""
        words = [0, 0, 0]
        for tensor in tensors:
            words += [tensor.data_ptr(), *tensor.shape, *tensor.stride()]
        arguments, size = (ctypes.c_int64 * len(words))(*words), ctypes.c_size_t()
        self._call("workspace_size", self._kernel, arguments, ctypes.byref(size))
        workspace = torch.zeros(size.value, dtype=torch.uint8, device="cuda")

        def launch() -> object:
            memory = ctypes.c_void_p(workspace.data_ptr())
            stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
            self._call("launch", self._kernel, arguments, memory, size, stream)
            # The function keeps them alive.
            return tensors

        return launch
