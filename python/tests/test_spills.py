"""No choice of the cost model spills registers, or gets a C75xx note from ptxas.

`--problems` says how many are drawn from each family. Each distinct variant is assembled once.
"""

import functools
import os
import random
import re
import shlex
import subprocess
from pathlib import Path
from unittest import mock

import commands
import numpy as np
import pytest
import tilework
import tilework.language as tw
from choices import list_launches
from conftest import DTYPES, thin
from tilework._functions import make_function
from tilework._ops._moe import moe_forward
from tilework._ops._moe_backward import moe_backward
from tilework._runtime import _library
from tilework._tuning import _choice

HALVES = ["bf16", "f16"]
HOPPER = _library.DeviceInfo(sm_count=132, target="sm_90a")
# Such attention may keep its warp's index on the stack, and reads it only outside the mainloop.
# That costs less than a smaller tile, so it must only stay under the warning's limit.
CROWDED = {"-DBM=128", "-Ddepth=128", "-Dpack=1", "-Dlocal=true", "-Dsoftcap=true"}


def empty(*shape, dtype="bf16"):
    """No page of it is ever touched."""
    return np.empty(shape, DTYPES[dtype])


def offsets(lengths):
    return np.cumsum([0, *lengths], dtype=np.int32)


class Draw(random.Random):
    def __init__(self, seed, **given):
        super().__init__(seed)
        self.given = given

    def size(self, least, most, multiple=1):
        return -(-round(least * (most / least) ** self.random()) // multiple) * multiple

    def sometimes(self, chance=0.3):
        return self.random() < chance

    def matrix(self, *shape, dtype, is_transposed):
        if is_transposed:
            return empty(*shape[:-2], shape[-1], shape[-2], dtype=dtype).swapaxes(-1, -2)
        return empty(*shape, dtype=dtype)

    def options(self):
        return {
            "mode": self.choice(["deterministic", "batch_invariant", "fast"]),
            "out_dtype": self.choice([*HALVES, "f32"]),
        } | self.given

    def operands(self, dtype, *experts):
        m = self.size(self.choice([1, 256]), 16384)
        n, k = self.size(128, 16384, 16), self.size(128, 4096 if experts else 32768, 16)
        # Any other major would be copied.
        is_free = dtype != "fp8"
        is_transposed = is_free and not experts and m % 8 == 0 and self.sometimes()
        return (
            self.matrix(m, k, dtype=dtype, is_transposed=is_transposed),
            self.matrix(
                *experts, k, n, dtype=dtype, is_transposed=not is_free or self.sometimes(0.7)
            ),
        )

    def scales(self, a, b):
        m, (*experts, k, n) = len(a), b.shape
        shapes = {"row_scales": (m,), "column_scales": (*experts, n)}
        scales = {
            name: empty(*shapes[name], dtype=self.choice(["f32", "bf16"]))
            for name in self.sample(list(shapes), self.choice([1, 2]))
        }
        if a.itemsize > 1 or self.sometimes(0.6):
            return scales
        along_k, along_n = -(-k // 128), -(-n // 128)
        return (scales if self.sometimes() else {}) | {
            "a_block_scales": empty(m, along_k, dtype=self.choice(["f32", "bf16"])),
            "b_block_scales": empty(*experts, along_k, along_n, dtype="f32"),
        }


def call_dense(draw):
    a, b = draw.operands(draw.choice(HALVES))
    options = draw.options()
    is_transposed = len(a) % 8 == 0 and draw.sometimes()
    out = draw.matrix(len(a), b.shape[1], dtype=options["out_dtype"], is_transposed=is_transposed)
    tilework.matmul(a, b, out=out, **options)


def call_batched(draw):
    batch, dtype = draw.size(2, 512), draw.choice(HALVES)
    m, n, k = (draw.size(16, 2048, 8) for _ in range(3))
    a = draw.matrix(batch, m, k, dtype=dtype, is_transposed=draw.sometimes())
    b = draw.matrix(batch, k, n, dtype=dtype, is_transposed=draw.sometimes())
    tilework.matmul(a, b, **draw.options())


def call_scaled(draw):
    a, b = draw.operands(draw.choice(HALVES))
    tilework.matmul(a, b, **draw.scales(a, b), **draw.options())


def call_biased(draw):
    a, b = draw.operands(draw.choice([*HALVES, *HALVES, "fp8"]))
    bias = empty(b.shape[1], dtype=draw.choice([*HALVES, "f32"]))
    scales = draw.scales(a, b) if draw.sometimes() else {}
    tilework.matmul(a, b, bias=bias, **scales, **draw.options())


def call_fp8(draw):
    a, b = draw.operands("fp8")
    tilework.matmul(a, b, **(draw.scales(a, b) if draw.sometimes(0.8) else {}), **draw.options())


def call_grouped(draw):
    experts = draw.size(1, 32)
    a, b = draw.operands(draw.choice([*HALVES, "fp8"]), experts)
    options = draw.options() | (draw.scales(a, b) if draw.sometimes(0.7) else {})
    if draw.sometimes():
        options["expert_ids"] = np.zeros(experts, np.int32)
    if draw.sometimes():
        options["expert_scales"] = empty(experts, dtype="f32")
    bounds = offsets([len(a) // experts] * experts)
    tilework.grouped_matmul(a, b, bounds[draw.sometimes() :], **options)


def gelu(x):
    with tw.approximate():
        return 0.5 * x * (1 + tw.tanh(x * (0.7978846 + 0.0356774 * x * x)))


def swiglu(x):
    with tw.approximate():
        return x[:, 0::2] * tw.sigmoid(x[:, 0::2]) * x[:, 1::2]


def call_with_epilogue(draw):
    experts = [draw.size(1, 32)] * draw.sometimes(0.25)
    a, b = draw.operands(draw.choice([*HALVES, *HALVES, "fp8"]), *experts)
    m, n = len(a), b.shape[-1]
    shapes = {"scalar": (), "row": (m, 1), "column": (n,), "other": (n,), "tile": (m, n)}
    operands = {
        name: empty(*shapes[name], dtype=draw.choice(["f32", "bf16"]))
        for name in draw.sample(list(shapes), draw.choice([0, 1, 1, 2, 3]))
    }
    finish = draw.choice([gelu, gelu, swiglu, swiglu, tw.erf, tw.sigmoid, lambda x: (gelu(x), x)])
    options = draw.options() | (draw.scales(a, b) if draw.sometimes(0.2) else {})
    options |= {"epilogue": lambda x, **own: finish(sum(own.values(), x)), "operands": operands}
    if experts:
        tilework.grouped_matmul(a, b, offsets([m // experts[0]] * experts[0]), **options)
    else:
        tilework.matmul(a, b, bias=empty(n) if draw.sometimes() else None, **options)


def call_along_k(draw):
    m, n = draw.size(8, 16384, 8), draw.size(128, 8192, 8)
    # The result is filled with zeros, so it must fit in memory.
    groups = min(draw.size(1, 256), 2**28 // (m * n))
    k, dtype = groups * draw.size(1, 512), draw.choice(HALVES)
    a, b = empty(k, m, dtype=dtype).T, empty(k, n, dtype=dtype)
    tilework.grouped_matmul(a, b, offsets([k // groups] * groups)[1:], **draw.options())


def draw_moe(draw, dtypes):
    dtype, experts, top = draw.choice(dtypes), draw.size(4, 256), draw.choice([2, 6, 8])
    tokens, hidden, width = draw.size(1, 8192), draw.size(256, 8192, 128), draw.size(128, 4096, 128)
    is_transposed, options = dtype == "fp8" or draw.sometimes(0.7), draw.options()
    up, down = (
        draw.matrix(experts, *shape, dtype=dtype, is_transposed=is_transposed)
        for shape in ((hidden, 2 * width), (width, hidden))
    )
    options["activation"] = draw.choice(["swiglu", "geglu", "geglu_tanh", "gpt_oss"])
    if draw.sometimes():
        options |= {"up_bias": empty(experts, 2 * width), "down_bias": empty(experts, hidden)}
    if dtype == "fp8":
        options["x_block_scales"] = empty(tokens, hidden // 128, dtype="f32")
        for name, each in (("up", up), ("down", down)):
            shape = experts, *(size // 128 for size in each.shape[1:])
            options[f"{name}_block_scales"] = empty(*shape, dtype="f32")
    else:
        options["interleaved"] = draw.sometimes()
    routing = np.zeros((tokens, top), np.int64), empty(tokens, top)
    return (empty(tokens, hidden, dtype=dtype), up, down, *routing), options


def call_moe(draw):
    arguments, options = draw_moe(draw, [*HALVES, "fp8"])
    tilework.moe(*arguments, **options)


def train_moe(draw):
    arguments, options = draw_moe(draw, HALVES)
    d_out, *kept = make_function(moe_forward)(*arguments, **options)
    needed = ["x", "weights"] + [name for name in options if name.endswith("bias")]
    needed += [name + draw.choice(["", ".mT"]) for name in ("w_up", "w_down")]
    options = {name: options[name] for name in options.keys() - {"up_bias", "out_dtype"}}
    make_function(moe_backward)(d_out, *arguments[:4], *kept, needed=tuple(needed), **options)


def call_attention(draw, queries=None):
    sequences, queries = draw.size(1, 16), queries or draw.size(8, 8192)
    keys = max(queries, draw.size(16, 16384))
    key_heads, sharers = draw.choice([(1, 1), (2, 4), (4, 7), (8, 4), (12, 1)])
    depth, dtype = draw.choice([40, 64, 96, 128, 192, 256]), draw.choice(HALVES)
    options = draw.options() | {"causal": draw.sometimes(0.5), "return_lse": draw.sometimes()}
    q_rows, k_rows = (sequences, queries), (sequences, keys)
    if is_packed := draw.sometimes():
        q_rows, options["cu_seqlens_q"] = (sequences * queries,), offsets([queries] * sequences)
    if draw.sometimes():
        page = draw.choice([1, 8, 16, 32, 64, 256])
        k_rows = (1, page)
        options["page_table"] = np.zeros((sequences, -(-keys // page)), np.int32)
    elif is_packed:
        k_rows, options["cu_seqlens_k"] = (sequences * keys,), offsets([keys] * sequences)
    if draw.sometimes():
        options["seqused_k"] = np.full(sequences, keys, np.int32)
    q = empty(*q_rows, key_heads * sharers, depth, dtype=dtype)
    k = empty(*k_rows, key_heads, depth, dtype=dtype)
    v_depth = draw.choice([128, 128, 192]) if depth > 128 and draw.sometimes(0.4) else depth
    v = empty(*k_rows, key_heads, v_depth, dtype=dtype)
    features = {
        "window_size": (draw.choice([127, 1023, 4095]), 0),
        "attention_chunk": 8192,
        "softcap": 50.0,
        "sinks": empty(q.shape[-2], dtype=dtype),
        "leftpad_k": np.zeros(sequences, np.int32),
    }
    chance = draw.choice([0.1, 0.2, 0.8])
    options |= {name: value for name, value in features.items() if draw.sometimes(chance)}
    tilework.attention(q, k, v, **options)


def call_backward(draw):
    sequences, length = draw.size(1, 16), draw.size(16, 8192)
    depth, options = draw.choice([40, 64, 128, 192, 256]), {"causal": draw.sometimes(0.5)}
    rows = sequences, length
    if draw.sometimes():
        rows, lists = (sequences * length,), offsets([length] * sequences)
        options |= {"cu_seqlens_q": lists, "cu_seqlens_k": lists}
    features = {"window_size": (1023, 0), "softcap": 50.0, "mode": "fast"}
    options |= {name: value for name, value in features.items() if draw.sometimes()}
    q, k, lse = empty(*rows, 8, depth), empty(*rows, 2, depth), empty(*rows, 8, dtype="f32")
    tilework.attention_backward(q, q, k, k, q, lse.swapaxes(-1, -2), **options)


def call_decode(draw):
    call_attention(draw, draw.choice([1, 1, 4]))


FAMILIES = [
    call_dense,
    call_batched,
    call_scaled,
    call_biased,
    call_fp8,
    call_grouped,
    call_along_k,
    call_attention,
    call_decode,
    pytest.param(call_backward, marks=pytest.mark.slow),
]


def find_variants(call, policy=None):
    """Returns the arguments of tilework-compile for each kernel that `call` would launch."""
    with mock.patch.object(_library, "query_device", return_value=HOPPER):
        variants = list_launches(call, policy)
    return [list_flags(*each) for each in variants]


def draw_variants(family, request, policy=None, **options):
    """Takes one problem at a time, because a capture keeps its arrays."""
    for seed in range(request.config.getoption("--problems")):
        yield from find_variants(functools.partial(family, Draw(seed, **options)), policy)


def list_flags(kernel, target, parameters):
    if not isinstance(kernel, str):
        text = kernel.trace(target, dict(parameters))
        path = Path(os.environ["TILEWORK_CACHE_DIR"], f"{hash(text):x}.mlir")
        path.write_text(text)
        return str(path), f"--target={target}"
    flags = (f"-D{key}={value}" for key, value in parameters if value != "")
    return str(tilework.KERNELS / f"{kernel}.mlir"), f"--target={target}", *flags


@functools.cache
def find_faults(variant, *flags):
    """Returns what tilework-compile has to say against the variant."""
    result = commands.run("compile", *variant, *flags, "--emit=cubin", "-o", os.devnull)
    if "cannot find ptxas" in result.stderr:
        pytest.skip("there is no ptxas")
    # Under --target, the chip may have no FP8.
    is_lacking = f"which {os.environ['TILEWORK_TARGET']} lacks" in result.stderr
    is_faulty = result.returncode or "will be slow" in result.stderr
    return f"{shlex.join(variant)}\n{result.stderr}" if is_faulty and not is_lacking else ""


def assert_fast(variants, flags=("--reject-slow-code",)):
    faults = [find_faults(each, *flags) for each in dict.fromkeys(variants)]
    assert not any(faults), "\n".join(filter(None, faults))


class Assembling(_choice.KnownSpills):
    """Lets a plan learn of spills as it does on a GPU."""

    def get(self, kernel, default):
        found = re.search(r"(\d+) bytes spill stores", find_faults(list_flags(*kernel)))
        return int(found[1]) if found else default


@pytest.mark.parametrize("family", FAMILIES, ids=lambda call: call.__name__.removeprefix("call_"))
def test_drawn_problems(family, request):
    variants = list(draw_variants(family, request))
    assert_fast(each for each in variants if not CROWDED.issubset(each))
    assert_fast(filter(CROWDED.issubset, variants), flags=())


@pytest.mark.parametrize(
    "family", [call_with_epilogue, call_moe, pytest.param(train_moe, marks=pytest.mark.slow)]
)
def test_drawn_problems_with_epilogues(family, request):
    """A tile narrows only for a spill that is worth a warning, so a smaller one passes here."""
    assert_fast(draw_variants(family, request, Assembling()), flags=())


@pytest.mark.parametrize("m", [4096, 8192])
@pytest.mark.parametrize("finish", [gelu, swiglu])
def test_light_epilogues_keep_the_choice_of_the_plain_gemm(finish, m):
    a, b, v = empty(m, 4096), empty(4096, 4096).T, empty(4096)
    options = {"epilogue": lambda x, v: finish(x + v), "operands": {"v": v}}
    multiply = functools.partial(tilework.matmul, a, b, target="sm_90a")
    with mock.patch.object(_library, "query_device", return_value=HOPPER):
        plain, fused = list_launches(lambda: (multiply(), multiply(**options)))
    assert fused.parameters == plain.parameters
    assert_fast([list_flags(*fused)])


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        (call_dense, "pair = true"),
        pytest.param(call_grouped, "pair = true", marks=pytest.mark.slow),
        *(
            pytest.param(family, "dispatch = cluster_launch_control", marks=pytest.mark.slow)
            for family in (call_dense, call_fp8, call_grouped, call_attention)
        ),
    ],
)
def test_blackwells_schedulers(family, keys, request, monkeypatch):
    """Under launch control a few variants spill, but less than is worth a warning."""
    monkeypatch.setenv("TILEWORK_TARGET", "sm_100a+tcgen05")
    flags = () if "cluster_launch_control" in keys else ("--reject-slow-code",)
    assert_fast(draw_variants(family, request, scheduler=keys), flags)


@pytest.mark.parametrize(("depth", "causal"), thin(4, [128, 64], [True, False]))
def test_attention_in_pairs(depth, causal):
    q, options = empty(2, 4096, 8, depth), {"scheduler": "pair = true", "target": "sm_100a+tcgen05"}
    assert_fast(
        find_variants(
            lambda: tilework.attention(q, q, q, causal=causal, return_lse=True, **options)
        )
    )


def test_an_epilogue_with_large_operands():
    a, operands = empty(4096, 4096), dict.fromkeys("xyz", empty(4096, 4096, dtype="f32"))
    options = {"epilogue": lambda acc, x, y, z: acc * x + y + z, "operands": operands}
    multiply = functools.partial(tilework.matmul, a, a.T, target="sm_90a", **options)
    assert_fast(find_variants(multiply, Assembling()), flags=())


def test_an_epilogue_with_a_vector_of_i64():
    a, b, v = empty(4096, 4096), empty(4096, 4096).T, np.zeros(4096, np.int64)
    options = {"epilogue": lambda x, v: tw.where(v > 0, x, 0), "operands": {"v": v}}
    assert_fast(find_variants(lambda: tilework.matmul(a, b, target="sm_90a", **options)))


@pytest.mark.parametrize(("depth", "page"), [(192, 1), (256, 16)])
def test_invariant_attention_with_deep_keys(depth, page):
    q, k, v = empty(2, 512, 16, depth), empty(1, page, 16, depth), empty(1, page, 16, 128)
    options = {"window_size": (128, 0), "return_lse": True, "mode": "batch_invariant"}
    table = np.zeros((2, 8192 // page), np.int32)
    assert_fast(find_variants(lambda: tilework.attention(q, k, v, page_table=table, **options)))


@pytest.mark.parametrize(("depth", "page"), [(192, 1), (256, 8)])
def test_every_feature_with_values_of_192(depth, page):
    q, k, v = empty(2, 512, 28, depth), empty(1, page, 4, depth), empty(1, page, 4, 192)
    options = {"window_size": (128, 0), "softcap": 50.0, "sinks": empty(28), "return_lse": True}
    options["leftpad_k"] = np.zeros(2, np.int32)
    table = np.zeros((2, 8192 // page), np.int32)
    assert_fast(find_variants(lambda: tilework.attention(q, k, v, page_table=table, **options)))


@pytest.mark.parametrize("depth", thin(2, [64, 128, 256]))
def test_gradients_with_every_feature(depth):
    q, k, lse = empty(4096, 8, depth), empty(4096, 2, depth), empty(8, 4096, dtype="f32")
    options = {"window_size": (128, 0), "attention_chunk": 512, "softcap": 50.0, "target": "sm_90a"}
    options |= dict.fromkeys(["cu_seqlens_q", "cu_seqlens_k"], offsets([1024] * 4))
    options |= dict.fromkeys(["seqused_k", "leftpad_k"], np.ones(4, np.int32))
    assert_fast(find_variants(lambda: tilework.attention_backward(q, q, k, k, q, lse, **options)))


@pytest.mark.parametrize("out_dtype", ["bf16", "f32"])
@pytest.mark.parametrize("m", [2184, 1664])
def test_both_scales(m, out_dtype):
    a, b = empty(m, 768), empty(16720, 768).T
    scales = {"row_scales": empty(m, dtype="f32"), "column_scales": empty(16720, dtype="f32")}
    assert_fast(find_variants(lambda: tilework.matmul(a, b, **scales, out_dtype=out_dtype)))


def test_row_column_and_block_scales():
    a, b = empty(8192, 1024, dtype="fp8"), empty(4, 4096, 1024, dtype="fp8").swapaxes(1, 2)
    shapes = {"row": (8192,), "column": (4, 4096), "a_block": (8192, 8), "b_block": (4, 8, 32)}
    options = {f"{name}_scales": empty(*shape, dtype="f32") for name, shape in shapes.items()}
    options["out_dtype"] = "f32"
    assert_fast(
        find_variants(lambda: tilework.grouped_matmul(a, b, offsets([2048] * 4), **options))
    )


@pytest.mark.parametrize(
    ("heads", "depth", "lengths", "page", "out_dtype"),
    [
        (12, 64, [150] * 8, 0, "bf16"),
        (8, 128, [1024] * 8, 16, "f32"),
        (8, 256, [1024] * 8, 16, "bf16"),
        (8, 256, [1024] * 8, 0, "f32"),
        # This one is split.
        (1, 256, [4096], 0, "bf16"),
    ],
)
def test_packed_attention(heads, depth, lengths, page, out_dtype):
    q = k = empty(sum(lengths), heads, depth)
    keys = {"cu_seqlens_k": offsets(lengths)}
    if page:
        k = empty(1, page, heads, depth)
        keys = {"page_table": np.zeros((len(lengths), max(lengths) // page), np.int32)}
    options = keys | {"cu_seqlens_q": offsets(lengths), "out_dtype": out_dtype}
    assert_fast(find_variants(lambda: tilework.attention(q, k, k, **options)))


@pytest.mark.parametrize(
    "variant",
    [
        "matmul.mlir",
        "matmul.mlir -DBM=64 -DBN=16",
        "scaled_matmul.mlir -Ddtype=f8E4M3FN -Dout_dtype=bf16 -Drow_scales=true",
        "grouped_matmul.mlir",
        "attention.mlir -Dcausal=true",
        "serving.mlir -Dpack=4",
    ],
)
def test_the_oldest_ptxas_does_not_serialize(variant, monkeypatch):
    ptxas = commands.find_nvidia("ptxas", "cuda_nvcc")
    assert "release 12.0," in subprocess.check_output([ptxas, "--version"], text=True)
    monkeypatch.setenv("TILEWORK_PTXAS", str(ptxas))
    name, *flags = variant.split()
    flags += ["--emit=cubin", "-o", os.devnull]
    assert "C75" not in commands.run("compile", tilework.KERNELS / name, *flags, check=True).stderr
