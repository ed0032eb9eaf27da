"""The C interface of libTilework, as declared in tilework-c/Program.h."""

import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import NamedTuple, TypeVar

#: Holds the library and the kernels. Not resolved: in a build tree this file is a link.
PACKAGE = Path(__file__).parent.parent
EMULATOR = -1
_INVALID = 1
_Number = TypeVar("_Number", int, float)


class Source(ctypes.Structure):
    _fields_ = (
        ("text", c_char_p),
        ("length", c_size_t),
        ("path", c_char_p),
        ("kernel", c_char_p),
        ("target", c_char_p),
        ("parameters", POINTER(c_char_p)),
        ("num_parameters", c_size_t),
        ("timeout", ctypes.c_double),
    )


@functools.cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(PACKAGE / "libTilework.so"))
    library.tileworkGetText.restype = c_char_p
    library.tileworkKernelCreate.argtypes = (POINTER(Source), POINTER(c_void_p))
    library.tileworkKernelDestroy.argtypes = (c_void_p,)
    library.tileworkKernelDestroy.restype = None
    library.tileworkKernelEmitPtx.argtypes = (c_void_p,)
    library.tileworkKernelPrepare.argtypes = (c_void_p, c_int)
    library.tileworkQueryDevice.argtypes = (c_int, POINTER(c_int), POINTER(c_int))
    library.tileworkRankCandidates.argtypes = (c_char_p,)
    library.tileworkToolMain.argtypes = (c_char_p, c_int, POINTER(c_char_p))
    return library


def find_address(function: str) -> int:
    return ctypes.cast(getattr(load(), function), c_void_p).value or 0


def text() -> str:
    """Returns the error message or the text result of this thread's last call."""
    raw: bytes = load().tileworkGetText()
    return raw.decode(errors="replace")


def check(status: int) -> None:
    if status:
        raise (ValueError if status == _INVALID else RuntimeError)(text())


def read_setting(name: str, parse: Callable[[str], _Number]) -> _Number:
    """Returns the number in an environment variable, or 0."""
    text = os.environ.get(name) or "0"
    try:
        return parse(text)
    except ValueError:
        raise ValueError(f"{name} is {text!r}, but must be a number") from None


class DeviceInfo(NamedTuple):
    sm_count: int
    #: The target that suits it.
    target: str


@functools.cache
def query_device(device: int) -> DeviceInfo:
    sm_count, capability = c_int(), c_int()
    check(load().tileworkQueryDevice(device, sm_count, capability))
    return DeviceInfo(sm_count.value, text())


def find_target(given: str | None, device: int) -> str:
    return given or os.environ.get("TILEWORK_TARGET") or query_device(device).target
