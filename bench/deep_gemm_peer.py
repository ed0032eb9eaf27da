"""The cases whose peer is DeepGEMM: groups in bf16, and FP8 with block scales."""

import functools
import itertools
from collections.abc import Iterator

import tilework
import timing
import torch
from cases import Case, Workload, compare, randn, to_offsets

_BLOCK = 128


def _pad_groups(rows: torch.Tensor, sizes: list[int], alignment: int) -> torch.Tensor:
    """Fills each group up with zeros, to a multiple of `alignment` rows."""
    zeros = [rows.new_zeros(-size % alignment, *rows.shape[1:]) for size in sizes]
    return torch.cat([*itertools.chain(*zip(rows.split(sizes), zeros, strict=True))])


def _stack_groups(rows: torch.Tensor, sizes: list[int]) -> torch.Tensor:
    """Gives each group a matrix, with room for the longest."""
    height = -(-max(sizes) // _BLOCK) * _BLOCK
    return torch.stack(
        [torch.nn.functional.pad(own, (0, 0, 0, height - len(own))) for own in rows.split(sizes)]
    )


def _by_column(scales: torch.Tensor) -> torch.Tensor:
    """Lays them out as DeepGEMM reads them, with columns that are aligned to 16 bytes."""
    columns = scales.new_empty(scales.shape[1], -(-len(scales) // 4) * 4)
    return columns[:, : len(scales)].T.copy_(scales)


def build(workload: Workload) -> Case:
    """The peer has its fastest setting. The layouts that it needs are made outside the timing."""
    import deep_gemm

    is_grouped, is_fp8 = "rows" in workload, workload["family"] == "fp8-blocks"
    sizes = workload["rows"] if is_grouped else [workload["m"]]
    m, n, k = sum(sizes), workload["n"], workload["k"]
    dtype = torch.float8_e4m3fn if is_fp8 else torch.bfloat16
    size = dtype.itemsize * (m + sum(map(bool, sizes)) * n) * k + 2 * m * n
    sets = timing.count_sets(size)
    a = [randn(m, k, dtype=dtype) for _ in range(sets)]
    b = [randn(len(sizes), n, k, dtype=dtype) for _ in range(sets)]
    a_scales = torch.rand(m, k // _BLOCK, device="cuda")
    b_scales = torch.rand(len(sizes), -(-n // _BLOCK), k // _BLOCK, device="cuda")
    offsets, out = to_offsets(sizes), randn(m, n)
    by_column = _by_column(a_scales)

    def run(i: int, scales_major: str = "row", **options: object) -> None:
        keywords: Workload = options | {"out": out}
        if is_fp8:
            keywords["a_block_scales"] = a_scales if scales_major == "row" else by_column
            keywords["b_block_scales"] = b_scales.mT if is_grouped else b_scales[0].T
        if is_grouped:
            tilework.grouped_matmul(a[i], b[i].mT, offsets, **keywords)
        else:
            tilework.matmul(a[i], b[i][0].T, **keywords)

    def multiply_dense(i: int) -> None:
        deep_gemm.fp8_gemm_nt((a[i], by_column), (b[i][0], b_scales[0]), out)

    def prepare_contiguous(alignment: int) -> timing.Call:
        rows = [_pad_groups(x.view(torch.uint8), sizes, alignment).view(dtype) for x in a]
        scales = _by_column(_pad_groups(a_scales, sizes, alignment))
        # A row of padding belongs to group -1.
        groups = torch.repeat_interleave(offsets.diff()).int() + 1
        layout, result = _pad_groups(groups, sizes, alignment) - 1, randn(len(rows[0]), n)

        def multiply(i: int) -> None:
            deep_gemm.set_mk_alignment_for_contiguous_layout(alignment)
            if is_fp8:
                deep_gemm.m_grouped_fp8_gemm_nt_contiguous(
                    (rows[i], scales), (b[i], b_scales), result, layout
                )
            else:
                deep_gemm.m_grouped_bf16_gemm_nt_contiguous(rows[i], b[i], result, layout)

        return multiply

    def prepare_masked() -> timing.Call:
        rows = [_stack_groups(x.view(torch.uint8), sizes).view(dtype) for x in a]
        scales = _stack_groups(a_scales, sizes).mT.contiguous().mT
        rest = randn(*rows[0].shape[:2], n), offsets.diff().int(), -(-m // len(sizes))
        if is_fp8:
            return lambda i: deep_gemm.m_grouped_fp8_gemm_nt_masked(
                (rows[i], scales), (b[i], b_scales), *rest
            )
        return lambda i: deep_gemm.m_grouped_bf16_gemm_nt_masked(rows[i], b[i], *rest)

    def start(layout: timing.Call, is_early: bool, i: int) -> None:
        deep_gemm.set_pdl(is_early)
        layout(i)

    def find_fastest() -> timing.Call:
        layouts = {"": prepare_contiguous(_BLOCK) if is_grouped else multiply_dense}
        if is_grouped and m < _BLOCK * len(sizes):
            layouts |= {"short tiles": prepare_contiguous(_BLOCK // 2), "masked": prepare_masked()}
        calls: dict[str, timing.Call] = {
            f"{name} {is_early}": functools.partial(start, layout, is_early)
            for name, layout in layouts.items()
            for is_early in (False, True)
        }
        times = timing.compare(calls, sets, rounds=3, cooling_seconds=0.02)
        return calls[min(times, key=times.__getitem__)]

    def list_checks() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for group, span in enumerate(
            itertools.starmap(slice, itertools.pairwise(offsets.tolist()))
        ):
            left, right = a[0][span].double(), b[0][group].double()
            if is_fp8:
                left *= a_scales[span].repeat_interleave(_BLOCK, 1)
                right *= (
                    b_scales[group].repeat_interleave(_BLOCK, 0)[:n].repeat_interleave(_BLOCK, 1)
                )
            yield out[span], left @ right.T

    return Case(
        f"{m} x {n} x {k}" + f", {len(sizes)} groups" * is_grouped,
        2 * m * n * k,
        size,
        sets,
        run,
        lambda _: ("DeepGEMM", find_fastest()),
        out,
        lambda: compare(list_checks()),
        ("deterministic",),
        4e-3 if is_fp8 else 2.5e-3,
    )
