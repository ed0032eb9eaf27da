"""All cases of the self-test. A name starts with its family."""

from functools import partial

import torch

from . import _attention, _gemms
from ._check import Case

_gemm = _gemms.dense
_SQUARE = (4096, 4096, 4096), (260, 136, 200)

CASES: dict[str, Case] = {
    "matmul.square": partial(_gemm, *_SQUARE),
    "matmul.ragged": partial(
        _gemm, (1000, 3000, 2008), (72, 40, 88), dtype=torch.float16, is_transposed=True
    ),
    "matmul.few_rows": partial(_gemm, (16, 4096, 14336), (5, 136, 600)),
    "matmul.split_k": partial(
        _gemm, (256, 256, 32768), (40, 72, 700), scheduler="split = split_k<7>, reduction = tree"
    ),
    "matmul.stream_k": partial(
        _gemm, (1280, 3584, 4096), (260, 136, 400), scheduler="split = stream_k"
    ),
    "matmul.queue": partial(_gemm, *_SQUARE, scheduler="dispatch = queue"),
    "matmul.launch_control": partial(
        _gemm, *_SQUARE, scheduler="dispatch = cluster_launch_control"
    ),
    "matmul.cluster": partial(_gemm, *_SQUARE, scheduler="cluster = [2, 1]"),
    "matmul.pair": partial(_gemm, *_SQUARE, scheduler="swap = true, pair = true, cluster = [1, 1]"),
    "matmul.batched": _gemms.batched,
    "matmul.epilogue": _gemms.with_epilogue,
    "matmul.fp8": _gemms.with_row_scales,
    "matmul.fp8_blocks": _gemms.with_block_scales,
    "grouped.prefill": partial(_gemms.grouped, (8, 512, 4096, 2048), (3, 70, 72, 72)),
    "grouped.decode": partial(_gemms.grouped, (32, 6, 1536, 2048), (4, 4, 136, 72)),
    "grouped.along_k": _gemms.grouped_along_k,
    "moe.swiglu": _gemms.moe,
    "attention.prefill": _attention.prefill,
    "attention.pair": partial(_attention.prefill, scheduler="pair = true"),
    "attention.packed": _attention.packed,
    "attention.decode": _attention.decode,
    "attention.functions": _attention.with_functions,
    "attention.backward": _attention.backward,
}
