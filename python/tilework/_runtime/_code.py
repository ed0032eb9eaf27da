"""A kernel's source, and its compiled forms."""

import codecs
import functools
import json
import numbers
import re
import threading
import warnings
import weakref
from ctypes import c_char_p, c_void_p
from typing import Any, NamedTuple

from . import _library
from ._types import dtype_name

#: The directory of the kernels that come with Tilework.
KERNELS = _library.PACKAGE / "kernels"


class Argument(NamedTuple):
    name: str
    dtype: str
    #: None for a scalar.
    rank: int | None
    is_written: bool


class Source(NamedTuple):
    text: bytes
    path: bytes
    #: Empty for the only one.
    kernel: str
    #: As `-D` takes them.
    parameters: tuple[tuple[str, str], ...]
    timeout: float

    @staticmethod
    def create(text: bytes, path: bytes, kernel: str, parameters: dict[str, Any]) -> "Source":
        timeout = _library.read_setting("TILEWORK_TIMEOUT", float)
        return Source(text.removeprefix(codecs.BOM_UTF8), path, kernel, spell(parameters), timeout)


def spell(parameters: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    return tuple((name, _spell(name, value)) for name, value in parameters.items())


def _spell(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # MLIR needs a point in a float.
        return f"{value:.17e}"
    text = str(value) if isinstance(value, str | numbers.Integral) else dtype_name(value)
    if "\0" in text:
        raise ValueError(f"parameter {name} holds a null character")
    return text


class Code:
    """One kernel, checked for one target."""

    def __init__(self, source: Source, target: str) -> None:
        self.source, self.target = source, target
        library, self.handle = _library.load(), c_void_p()
        words = [word.encode() for pair in source.parameters for word in pair]
        fields = _library.Source(
            source.text,
            len(source.text),
            source.path,
            source.kernel.encode(),
            target.encode(),
            (c_char_p * len(words))(*words),
            len(source.parameters),
            source.timeout,
        )
        _library.check(library.tileworkKernelCreate(fields, self.handle))
        # At exit, another thread may still be launching it.
        finalizer: Any = weakref.finalize(self, library.tileworkKernelDestroy, self.handle)
        finalizer.atexit = False
        signature = json.loads(_library.text())
        self._lock, self._warnings, self._issued = threading.Lock(), "", 0
        self.name: str = signature["name"]
        self.arguments = tuple(Argument(**argument) for argument in signature["arguments"])

    def emit_ptx(self) -> str:
        _library.check(_library.load().tileworkKernelEmitPtx(self.handle))
        return _library.text()

    def generate(self, device: int) -> str:
        """Generates the machine code, unless that has been done. Returns all warnings so far."""
        with self._lock:
            _library.check(_library.load().tileworkKernelPrepare(self.handle, device))
            self._warnings += _library.text()
            return self._warnings

    def count_spills(self, device: int) -> int:
        """Generates the machine code, and returns how many spilled bytes it has a warning of."""
        # A debug build spills for its checks, which must not cost the kernel its tile.
        if self.source.timeout:
            return 0
        found = re.search(r"(\d+) bytes spill stores", self.generate(device))
        return int(found[1]) if found and device != _library.EMULATOR else 0

    def prepare(self, device: int) -> None:
        """Like `generate`, but issues each warning once."""
        text = self.generate(device)
        message, self._issued = text[self._issued :], len(text)
        if message:
            warnings.warn(message, RuntimeWarning, stacklevel=2)


class Variant(NamedTuple):
    """A library kernel with its parameters."""

    name: str
    target: str
    parameters: tuple[tuple[str, str], ...]

    def compile(self) -> Code:
        return _compile_once(self)


@functools.cache
def _compile_once(variant: Variant) -> Code:
    path = KERNELS / f"{variant.name}.mlir"
    source = Source.create(path.read_bytes(), bytes(path), "", dict(variant.parameters))
    return Code(source, variant.target)
