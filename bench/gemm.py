"""The cases of dense and grouped GEMMs."""

import itertools
from typing import Any

import tilework
import timing
import torch
import triton_peers
from cases import Case, Workload, compare, randn, to_offsets

_FP8 = torch.float8_e4m3fn


def _matrix(rows: int, columns: int, major: str, dtype: torch.dtype) -> torch.Tensor:
    return (
        randn(rows, columns, dtype=dtype) if major == "row" else randn(columns, rows, dtype=dtype).T
    )


def _describe_fp8(mode: str) -> dict[str, Any]:
    return {"out_dtype": torch.bfloat16, "use_fast_accum": mode == "fast"}


def dense(workload: Workload) -> Case:
    m, n, k = workload["m"], workload["n"], workload["k"]
    is_fp8 = workload["family"] == "fp8"
    dtype = _FP8 if is_fp8 else torch.bfloat16
    size = dtype.itemsize * (m + n) * k + 2 * m * n
    sets = timing.count_sets(size)
    a = [_matrix(m, k, workload.get("a_major", "row"), dtype) for _ in range(sets)]
    b = [_matrix(k, n, workload.get("b_major", "column"), dtype) for _ in range(sets)]
    rows, columns = torch.rand(m, 1, device="cuda"), torch.rand(1, n, device="cuda")
    scales = {"row_scales": rows[:, 0], "column_scales": columns[0]} if is_fp8 else {}
    out = randn(m, n)

    def peer(mode: str) -> tuple[str, timing.Call]:
        if not is_fp8:
            return "cuBLAS", lambda i: torch.matmul(a[i], b[i], out=out)
        options = _describe_fp8(mode)
        return f"_scaled_mm, {mode}", lambda i: torch._scaled_mm(
            a[i], b[i], rows, columns, **options
        )

    def compile_triton() -> timing.Call:
        multiply = triton_peers.compile_matmul()
        return lambda i: multiply(a[i], b[i])

    def measure_error() -> float:
        exact = a[0].double() @ b[0].double()
        return compare([(out, exact * rows * columns if is_fp8 else exact)])

    return Case(
        f"{m} x {n} x {k}",
        2 * m * n * k,
        size,
        sets,
        lambda i, **options: tilework.matmul(a[i], b[i], out=out, **scales, **options),
        peer,
        out,
        measure_error,
        ("deterministic", "fast" if is_fp8 else "batch_invariant"),
        4e-3 if is_fp8 else 2.5e-3,
        None if is_fp8 else compile_triton,
    )


def grouped(workload: Workload) -> Case:
    """Tilework always applies row scales. Its 16-bit peer has none."""
    sizes, n, k = workload["rows"], workload["n"], workload["k"]
    m, is_fp8 = sum(sizes), workload["family"] == "fp8"
    dtype = _FP8 if is_fp8 else torch.bfloat16
    size = dtype.itemsize * (m + sum(map(bool, sizes)) * n) * k + 2 * m * n
    sets = timing.count_sets(size)
    a = [randn(m, k, dtype=dtype) for _ in range(sets)]
    b = [randn(len(sizes), n, k, dtype=dtype).mT for _ in range(sets)]
    ends = to_offsets(sizes)[1:].clone()
    rows, columns = torch.rand(m, device="cuda"), torch.rand(len(sizes), n, device="cuda")
    scales = {"row_scales": rows} | ({"column_scales": columns} if is_fp8 else {})
    out = randn(m, n)

    def peer(mode: str) -> tuple[str, timing.Call]:
        if not is_fp8:
            return "_grouped_mm", lambda i: torch._grouped_mm(a[i], b[i], offs=ends)
        options = _describe_fp8(mode)
        return (
            f"_scaled_grouped_mm, {mode}",
            lambda i: torch._scaled_grouped_mm(a[i], b[i], rows, columns, ends, **options),
        )

    def check_group(expert: int, span: slice) -> tuple[torch.Tensor, torch.Tensor]:
        exact = a[0][span].double() @ b[0][expert].double() * rows[span, None]
        return out[span], exact * columns[expert] if is_fp8 else exact

    spans = [slice(*bounds) for bounds in itertools.pairwise([0, *ends.tolist()])]
    return Case(
        f"{m} x {n} x {k}, {len(sizes)} groups",
        2 * m * n * k,
        size,
        sets,
        lambda i, **options: tilework.grouped_matmul(
            a[i], b[i], ends, out=out, **scales, **options
        ),
        peer,
        out,
        lambda: compare(itertools.starmap(check_group, enumerate(spans))),
        ("deterministic", "fast") if is_fp8 else ("deterministic",),
        4e-3 if is_fp8 else 2.5e-3,
    )


def weight_gradient(workload: Workload) -> Case:
    """transpose(dY) * X over the rows of each group."""
    sizes, n, k = workload["rows"], workload["n"], workload["k"]
    m = sum(sizes)
    size = 2 * (m * (n + k) + len(sizes) * n * k)
    sets = timing.count_sets(size)
    d_y, x = ([randn(m, width) for _ in range(sets)] for width in (n, k))
    ends, out = to_offsets(sizes)[1:].clone(), randn(len(sizes), n, k)

    def measure_error() -> float:
        groups = zip(d_y[0].split(sizes), x[0].split(sizes), strict=True)
        return compare(zip(out, (a.double().T @ b.double() for a, b in groups), strict=True))

    return Case(
        f"{n} x {k} x {m}, {len(sizes)} groups",
        2 * m * n * k,
        size,
        sets,
        lambda i, **options: tilework.grouped_matmul(d_y[i].T, x[i], ends, out=out, **options),
        lambda _: ("_grouped_mm", lambda i: torch._grouped_mm(d_y[i].T, x[i], offs=ends)),
        out,
        measure_error,
        ("deterministic",),
    )
