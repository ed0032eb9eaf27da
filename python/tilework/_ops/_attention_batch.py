"""Checks the arguments of `attention`."""

import functools
import math
import numbers
from typing import Any

from .._runtime._arrays import Array, absent
from .._runtime._operation import Arguments
from .._runtime._plan import Plan, check_count
from .._runtime._symbols import minimum
from . import _attention_contents, _indices
from ._attention_shape import Mask, Shape

_INDICES = ("cu_seqlens_q", "cu_seqlens_k", "seqused_k", "page_table", "leftpad_k", "plan")
MAX_DEPTH = 256
_MAX_KEYS = 2**31 - 2**16
#: The least number that rounds to infinity in f32.
_F32_OVERFLOW = 2.0**128 - 2.0**103


def by_head(array: Array) -> Array:
    """Views [B, S, H, D], or [T, H, D], as the kernels' [B, H, S, D]."""
    return array.with_rank(4).permuted(0, 2, 1, 3)


class Batch:
    """The arrays of one call, by name."""

    def __init__(self, given: Arguments, mask: Mask) -> None:
        self.mask = mask
        self.arrays: dict[str, Array] = {
            name: given[name] for name in (*"qkv", "sinks", *_INDICES) if given[name]
        }
        for name in filter(self.has, _INDICES):
            _indices.check(self.arrays[name], name, 2 if name == "page_table" else 1)
        self._bounds = {name: given[name] for name in ("max_seqlen_q", "max_seqlen_k")}
        self._check_operands()
        self.page = self.arrays["k"].shape[1] if self.has("page_table") else 0
        self.is_packed = self.has("cu_seqlens_q")
        self.sequences: int = (given["cu_seqlens_q"] or given["q"]).shape[0] - int(self.is_packed)
        self._check_lengths()

    def has(self, name: str) -> bool:
        return name in self.arrays

    @property
    def result_shape(self) -> tuple[int, ...]:
        return (*self.arrays["q"].shape[:-1], self.arrays["v"].shape[-1])

    @property
    def lse_shape(self) -> tuple[int, ...]:
        *batch, queries, heads, _ = self.arrays["q"].shape
        return (*batch, heads, queries)

    @property
    def key_rows(self) -> int:
        return minimum(math.prod(self.arrays["k"].shape[:-2]), _MAX_KEYS)

    @property
    def window(self) -> int | None:
        """The most keys that a query sees, if the window bounds that."""
        left, right, _ = self.mask
        return minimum(left + right + 1, self.shape.max_keys) if left >= 0 and right >= 0 else None

    def read_indices(self, plan: Plan, name: str) -> Array:
        """Returns contiguous i32s, or a stand-in if the call has no such array."""
        array = _indices.to_i32(plan, self.arrays.get(name) or absent(1))
        return array if array.strides == (1,) else plan.clone(array)

    def check_contents(self, plan: Plan) -> None:
        if plan.is_on_host:
            indices = {name: self.arrays.get(name) for name in _attention_contents.NAMES}
            pages = self.arrays["k"].shape[0], self.page
            plan.check(
                _attention_contents.check, indices, self.shape, self.mask, self.bounds, *pages
            )

    @functools.cached_property
    def bounds(self) -> dict[str, int]:
        return {
            name: 0 if value == 0 else check_count(name, value)
            for name, value in self._bounds.items()
            if value is not None
        }

    def _check_operands(self) -> None:
        q, k, v = (self.arrays[name] for name in "qkv")
        if not (q.dtype == k.dtype == v.dtype and q.dtype in ("bf16", "f16")):
            raise TypeError(
                f"q, k and v are {q.dtype}, {k.dtype} and {v.dtype}, "
                "but must all be bf16 or all f16"
            )
        if self.has("cu_seqlens_k") and not self.has("cu_seqlens_q"):
            raise ValueError("cu_seqlens_k needs cu_seqlens_q")
        q_form = "[T, H, D]" if self.has("cu_seqlens_q") else "[B, S, H, D]"
        k_form = "[T, H, D]" if self.has("cu_seqlens_k") else "[B, S, H, D]"
        if self.has("page_table"):
            k_form = "[pages, page, H, D]"
        for name, array, form in (("q", q, q_form), ("k", k, k_form)):
            if len(array.shape) != form.count(",") + 1:
                is_packed = len(array.shape) == 3 and form.startswith("[B")
                raise ValueError(
                    f"{name} is {array.shape}, but with these arguments must be {form}"
                    + f"; a packed {name} needs cu_seqlens_{name}" * is_packed
                )
        if k.shape[:-1] != v.shape[:-1] or k.shape[-1] != q.shape[-1]:
            raise ValueError(
                f"q is {q.shape}, k is {k.shape} and v is {v.shape}, but k must have the head size "
                "of q, and only the head size of v may differ from the shape of k"
            )
        for depth in q.shape[-1], v.shape[-1]:
            if not 0 < depth <= MAX_DEPTH or depth % 8:
                raise ValueError(
                    f"the head size is {depth}, but must be a multiple of 8 up to {MAX_DEPTH}"
                )
        # A shard may have no head at all.
        if q.shape[-2] % k.shape[-2] if k.shape[-2] != 0 else q.shape[-2] != 0:
            raise ValueError(
                f"the {k.shape[-2]} key heads must divide the {q.shape[-2]} query heads; "
                f"q is {q_form}, with the heads after the sequence"
            )
        if self.has("page_table") and k.shape[1] == 0:
            raise ValueError("a page has 0 keys, but needs at least one")
        if sinks := self.arrays.get("sinks"):
            if sinks.dtype not in ("bf16", "f16", "f32"):
                raise TypeError(f"sinks is {sinks.dtype}, but must be bf16, f16 or f32")
            if sinks.shape != (q.shape[-2],):
                raise ValueError(f"sinks is {sinks.shape}, but there are {q.shape[-2]} query heads")

    def _check_lengths(self) -> None:
        sequences = self.sequences
        if sequences < 0:
            raise ValueError(
                "cu_seqlens_q is empty, but needs one more entry than there are sequences"
            )
        lengths = dict.fromkeys(("seqused_k", "leftpad_k", "page_table"), sequences)
        lengths["cu_seqlens_k"] = sequences + 1
        if not self.has("cu_seqlens_k") and not self.has("page_table"):
            lengths["k"] = sequences
        for name, length in lengths.items():
            if self.has(name) and self.arrays[name].shape[0] != length:
                raise ValueError(
                    f"{name} is {self.arrays[name].shape}, "
                    f"but q's {sequences} sequences need {length} entries along its first dimension"
                )

    @functools.cached_property
    def shape(self) -> Shape:
        q, k = self.arrays["q"], self.arrays["k"]
        max_queries, bound = q.shape[-3], self.bounds.get("max_seqlen_q")
        if self.is_packed and bound is not None:
            max_queries = minimum(max_queries, bound)
        max_keys = self.arrays["page_table"].shape[1] * self.page if self.page else k.shape[-3]
        max_keys, queries = minimum(max_keys, _MAX_KEYS), math.prod(q.shape[:-2])
        heads = q.shape[-2], k.shape[-2], k.shape[-1]
        return Shape(self.sequences, queries, max_queries, max_keys, *heads, self.is_packed)


def check_scale(scale: Any, depth: int) -> float:
    if scale is None:
        return 1 / math.sqrt(depth)
    return _check_f32("scale", scale)


def check_softcap(softcap: Any, scale: float) -> float:
    cap = _check_f32("softcap", softcap)
    # The kernel divides the scale by it, in a way that flushes what lies outside this range.
    if cap != 0 and not (2.0**-126 <= cap <= 2.0**126 and abs(scale) / cap < _F32_OVERFLOW / 2):
        raise ValueError(
            f"softcap is {softcap}, but must be 0, or positive and leave scale / softcap finite"
        )
    return cap


def _check_f32(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value)}")
    if not abs(float(value)) < _F32_OVERFLOW:
        raise ValueError(f"{name} is {value}, but must be finite in f32")
    return float(value)
