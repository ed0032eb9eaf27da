"""The dense matrix product."""

import functools
from typing import Any

from . import _arrays, _library, _matmul_config, _tma
from ._arrays import Array
from ._kernel import KERNELS, Kernel, check_max_ctas, compile

_INPUT_TYPES = ("bf16", "f16")
_OUTPUT_TYPES = ("bf16", "f16", "f32")
_MODES = ("deterministic", "batch_invariant", "fast")


def matmul(
    a: Any,
    b: Any,
    *,
    out: Any = None,
    out_dtype: Any = None,
    scheduler: str | None = None,
    max_ctas: int | None = None,
    target: str | None = None,
    mode: str = "deterministic",
) -> Any:
    """Returns `a @ b` for two bf16 or two f16 matrices, summed in f32.

    Args:
        a, b: matrices of shapes [M, K] and [K, N], each row- or column-major. One whose address
            or stride is not a multiple of 16 bytes is copied first.
        out: where to write the result.
        out_dtype: bf16, f16 or f32; by default that of `out`, or else of the inputs.
        scheduler: scheduler keys such as "order = along_m"; those left out are chosen by rule.
        max_ctas: the most CTAs that a persistent launch may use.
        target: the GPU to compile for.
        mode: "deterministic" gives the same bits on every run, "batch_invariant" also gives a
            row the same bits whatever the other rows are, and "fast" promises neither.
    """
    if mode not in _MODES:
        raise ValueError(f"mode is {mode!r}, but must be one of {', '.join(_MODES)}")
    if not isinstance(scheduler, str | None):
        raise TypeError(f"scheduler must be a string, not {type(scheduler)}")
    lhs, rhs = _arrays.view(a, "a"), _arrays.view(b, "b")
    _check_operands(lhs, rhs)
    (m, k), n = lhs.shape, rhs.shape[1]
    result = _prepare_result(lhs, (m, n), out, out_dtype)
    device = _arrays.common_device({"a": lhs, "b": rhs, "out": result})

    limit, sm_count = check_max_ctas(max_ctas), _library.query_device(device).sm_count
    ctas = min(sm_count, limit or sm_count)
    config, partitions = _matmul_config.choose(m, n, k, ctas, scheduler, mode)

    lhs, rhs = _tma.readable(lhs, "a"), _tma.readable(rhs, "b").transposed()
    written = result
    if not _tma.find_major(result) or result.may_overlap(lhs) or result.may_overlap(rhs):
        written = _arrays.view(_tma.new_padded(result), "out")
    majors = (_tma.find_major(lhs), _tma.find_major(rhs), _tma.find_major(written))
    kernel = _compile(config, lhs.dtype, result.dtype, majors, target)
    kernel._launch((lhs, rhs, written), device, limit, partitions)
    if written is not result:
        result.source[...] = written.source
    return result.source


def _check_operands(a: Array, b: Array) -> None:
    if a.dtype != b.dtype or a.dtype not in _INPUT_TYPES:
        raise TypeError(f"a is {a.dtype} and b is {b.dtype}, but both must be bf16 or both f16")
    if len(a.shape) != 2 or len(b.shape) != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"a is {a.shape} and b is {b.shape}, but they must be [M, K] and [K, N]")


def _prepare_result(a: Array, shape: tuple[int, int], out: Any, out_dtype: Any) -> Array:
    given = None if out is None else _arrays.view(out, "out")
    dtype = (given or a).dtype if out_dtype is None else _arrays.dtype_name(out_dtype)
    if dtype not in _OUTPUT_TYPES:
        raise TypeError(f"the result cannot be {dtype}; it must be bf16, f16 or f32")
    if given is None:
        return _arrays.view(a.new(shape, dtype), "out")
    if given.dtype != dtype:
        raise TypeError(f"out is {given.dtype}, but out_dtype is {dtype}")
    if given.shape != shape:
        raise ValueError(f"out is {given.shape}, but the result is {shape}")
    if not given.is_writable:
        raise ValueError("out is read-only or overlaps itself")
    return given


@functools.cache
def _compile(
    config: _matmul_config.Config,
    dtype: str,
    out_dtype: str,
    majors: tuple[str, str, str],
    target: str | None,
) -> Kernel:
    layouts = dict(zip(("a_major", "b_major", "c_major"), majors, strict=True))
    parameters = config._asdict() | layouts
    return compile(KERNELS / "matmul.mlir", target, dtype=dtype, out_dtype=out_dtype, **parameters)
