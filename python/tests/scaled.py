"""Random scaled and grouped problems, and their float64 reference."""

import itertools

import numpy as np
import tilework
from matrices import UNIT_ROUNDOFF, Output, random_matrix


def draw_scales(device, rng, kinds, m, experts, k, n, dtype="f32"):
    blocks_k, blocks_n = -(-k // 128), -(-n // 128)
    shapes = {
        "row_scales": (m,),
        "column_scales": (*experts, n),
        "expert_scales": experts,
        "a_block_scales": (m, blocks_k),
        "b_block_scales": (*experts, blocks_k, blocks_n),
    }
    return {
        name: device.array(rng.uniform(0.25, 2, shape), dtype)
        for name, shape in shapes.items()
        if any(kind in name for kind in kinds.split())
    }


def apply_scales(device, a, b, scales):
    """Returns both operands in float64, with all scales multiplied in."""
    a, b = device.numpy(a), device.numpy(b)
    scales = {name: device.numpy(value) for name, value in scales.items()}
    k, n = b.shape[-2:]
    if "a_block_scales" in scales:
        a = a * scales["a_block_scales"].repeat(128, -1)[:, :k]
        b = b * scales["b_block_scales"].repeat(128, -2).repeat(128, -1)[..., :k, :n]
    if "row_scales" in scales:
        a = a * scales["row_scales"][:, None]
    if "column_scales" in scales:
        b = b * scales["column_scales"][..., None, :]
    if "expert_scales" in scales:
        b = b * scales["expert_scales"][:, None, None]
    return a, b


def assert_close(c, a, b, dtype, out_dtype):
    # Hopper's tensor cores keep about 14 bits of a sum of FP8 products.
    summing = 2.0**-10 if dtype == "fp8" else 2.0**-19
    exact = a @ b
    bound = UNIT_ROUNDOFF[out_dtype] * abs(exact) + summing * (abs(a) @ abs(b)) + 2.0**-24
    wrong = ~(abs(c - exact) <= bound)
    assert not wrong.any(), f"{wrong.sum()} wrong elements, the first at {np.argwhere(wrong)[0]}"


def check_dense(device, rng, m, n, k, dtype, kinds, scale_dtype="f32", b_major="column", **options):
    a, b = (
        random_matrix(device, rng, (m, k), dtype),
        random_matrix(device, rng, (k, n), dtype, b_major),
    )
    scales = draw_scales(device, rng, kinds, m, (), k, n, scale_dtype)
    c = Output(device, (m, n), "bf16")
    tilework.matmul(a, b, out=c.view, **scales, **options)
    assert_close(device.numpy(c.view), *apply_scales(device, a, b, scales), dtype, "bf16")
    c.assert_frame_is_intact()


class Grouped:
    """A grouped problem. The rows of `a` outside every group are NaN."""

    def __init__(
        self, device, rng, sizes, n, k, dtype="bf16", kinds="", *, first=0, spare=0, ids=None,
        major="k", scale_dtype="f32",
    ):  # fmt: skip
        self.device, self.dtype = device, dtype
        self.bounds = list(itertools.accumulate(sizes, initial=first))
        self.ids = range(len(sizes)) if ids is None else ids
        self.shape = (self.bounds[-1] + spare, n)
        experts = len(sizes) if ids is None else max(ids) + 2
        values = np.full((self.shape[0], k), np.nan)
        values[first : self.bounds[-1]] = rng.standard_normal((sum(sizes), k))
        self.a = device.array(values, dtype)
        self.b = device.array(
            rng.standard_normal((experts, n, k) if major == "k" else (experts, k, n)), dtype
        )
        self.b = self.b.swapaxes(1, 2) if major == "k" else self.b
        self.offsets = device.array(self.bounds, "i32")
        self.scales = draw_scales(device, rng, kinds, self.shape[0], (experts,), k, n, scale_dtype)
        self.keywords = dict(self.scales)
        if ids is not None:
            self.keywords["expert_ids"] = device.array(ids, "i32")

    def run(self, **options):
        return tilework.grouped_matmul(self.a, self.b, self.offsets, **self.keywords, **options)

    def assert_right(self, c, out_dtype):
        """Returns the rows outside every group."""
        c, untouched = self.device.numpy(c), np.ones(self.shape[0], bool)
        a, b = apply_scales(self.device, self.a, self.b, self.scales)
        for expert, (begin, end) in zip(self.ids, itertools.pairwise(self.bounds), strict=True):
            if expert is not None:
                assert_close(c[begin:end], a[begin:end], b[expert], self.dtype, out_dtype)
                untouched[begin:end] = False
        return c[untouched]

    def check(self, out_dtype="bf16", out_major="row", **options):
        c = Output(self.device, self.shape, out_dtype, out_major)
        c.view[...] = 3
        assert self.run(out=c.view, **options) is c.view
        assert (self.assert_right(c.view, out_dtype) == 3).all()
        c.assert_frame_is_intact()
