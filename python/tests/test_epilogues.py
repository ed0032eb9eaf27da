"""`epilogue=` of matmul and grouped_matmul, against the same function on float64."""

import functools
import math
from unittest import mock

import commands
import numpy as np
import pytest
import tilework
import tilework.language as tw
from choices import list_launches
from conftest import thin
from matrices import UNIT_ROUNDOFF, Output, random_matrix
from test_split import REDUCTIONS
from tilework._ops import _traced
from tilework._ops._library_operation import LibraryOperation
from tilework._runtime._code import Code, Source

LAYOUTS = ["swap = false", "swap = true"]


def draw(device, rng, *shape, dtype="bf16"):
    return device.array(rng.standard_normal(shape), dtype)


def assert_close(device, result, exact, dtype):
    """The sums and the operands are of order 1 to 100, and f32 loses little of those."""
    result = device.numpy(result)
    assert result.shape == exact.shape
    np.testing.assert_allclose(result, exact, rtol=1.01 * UNIT_ROUNDOFF[dtype] + 1e-5, atol=2e-3)


def find_exact(device, epilogue, product, operands):
    wide = {
        name: each if np.isscalar(each) else device.numpy(each) for name, each in operands.items()
    }
    exact = epilogue(product, **wide)
    return exact if isinstance(exact, tuple) else (exact,)


def check(device, rng, epilogue, operands, shape, dtypes=("bf16",), **options):
    m, n, k = shape
    a, b = random_matrix(device, rng, (m, k)), random_matrix(device, rng, (k, n))
    exact = find_exact(device, epilogue, device.numpy(a) @ device.numpy(b), operands)
    outputs = [Output(device, each.shape, dtype) for each, dtype in zip(exact, dtypes, strict=True)]
    out = tuple(each.view for each in outputs) if outputs[1:] else outputs[0].view
    tilework.matmul(a, b, epilogue=epilogue, operands=operands, out=out, **options)
    for output, own, dtype in zip(outputs, exact, dtypes, strict=True):
        assert_close(device, output.view, own, dtype)
        output.assert_frame_is_intact()


def combine(acc, number, count, flag, scalar, row, column, tile):
    return (acc * number + count + flag) * scalar + row * column - tile


def draw_operands(device, rng, m, n):
    return {
        "number": 0.375,
        "count": -3,
        "flag": True,
        "scalar": draw(device, rng, dtype="f32"),
        "row": draw(device, rng, m, 2, dtype="f16")[:, 1:],
        "column": draw(device, rng, 2 * n)[::2],
        "tile": random_matrix(device, rng, (m, n), "f32", "column"),
    }


def gate(acc, bias, factor, residual):
    x = acc + bias
    return x[:, 0::2] * (x[..., 1::2] > 0) * factor + x[:, 1::2] + residual + bias[::2], x


def draw_gate_operands(device, rng, m, n):
    shapes = {"bias": (n,), "factor": (n // 2,), "residual": (m, n // 2)}
    return {name: draw(device, rng, *shape) for name, shape in shapes.items()}


@pytest.mark.parametrize("scheduler", LAYOUTS)
def test_each_kind_of_operand(device, rng, scheduler):
    operands = draw_operands(device, rng, 141, 203)
    check(device, rng, combine, operands, (141, 203, 72), scheduler=scheduler)


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
@pytest.mark.parametrize("scheduler", LAYOUTS)
def test_a_gate_and_a_second_result(device, rng, scheduler, dtype):
    operands = draw_gate_operands(device, rng, 141, 202)
    check(device, rng, gate, operands, (141, 202, 72), (dtype, "f16"), scheduler=scheduler)


@pytest.mark.parametrize(
    "epilogue", [lambda x, v: x * v, lambda x, v: (x + v)[:, 0::2] - 2 * x[:, 1::2]]
)
def test_a_light_epilogue_over_many_wide_tiles(device, rng, epilogue):
    """One CTA has several tiles, so that each store overlaps with the next."""
    a, b, v = draw(device, rng, 250, 520), draw(device, rng, 520, 500), draw(device, rng, 500)
    options = {"max_ctas": 1, "target": "sm_90a"}
    table = tilework.explain(tilework.matmul, a, b, epilogue=epilogue, operands={"v": v}, **options)
    assert "-DBM=128 -DBN=256" in table.splitlines()[1]
    check(device, rng, epilogue, {"v": v}, (250, 500, 520), **options)


SPLITS = [
    *(f"split = split_k<3>, reduction = {each}" for each in (*REDUCTIONS, "serial", "cluster")),
    "split = stream_k",
]


@pytest.mark.parametrize(("split", "layout"), thin(2, SPLITS, LAYOUTS))
def test_every_split(device, rng, split, layout):
    operands = draw_gate_operands(device, rng, 70, 130)
    options = {"scheduler": f"{split}, {layout}", "mode": "fast", "max_ctas": 4}
    check(device, rng, gate, operands, (70, 130, 400), ("f32", "f32"), **options)


@pytest.mark.parametrize("shape", [(1, 2, 8), (5, 16, 0), (0, 16, 8), (5, 0, 8)])
def test_small_and_empty_sizes(device, rng, shape):
    operands = {"t": draw(device, rng, *shape[:2])}
    check(device, rng, lambda x, t: (x + t)[:, ::2] + 1, operands, shape)


def test_after_the_scales_and_the_bias(device, rng):
    a, b = draw(device, rng, 70, 64), draw(device, rng, 64, 80)
    rows, columns, bias = (draw(device, rng, size, dtype="f32") for size in (70, 80, 80))
    scaled = device.numpy(a) @ device.numpy(b) * np.outer(*map(device.numpy, (rows, columns)))
    for own, exact in ((None, scaled), (bias, scaled + device.numpy(bias))):
        options = {"row_scales": rows, "column_scales": columns, "bias": own}
        result = tilework.matmul(a, b, epilogue=lambda x: tw.tanh(x), **options)
        assert_close(device, result, np.tanh(exact), "bf16")


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "int64", "float64"])
def test_other_types_of_operands(emulator, rng, dtype):
    shapes = {"row": (9, 1), "column": (24,), "tile": (9, 24), "half": (12,)}
    operands = {name: rng.integers(-2, 3, shape).astype(dtype) for name, shape in shapes.items()}

    def epilogue(x, row, column, tile, half):
        return (x * row + column)[:, ::2] + tile[:, 1::2] + half

    check(emulator, rng, epilogue, operands, (9, 24, 16), ("f32",))


@pytest.mark.parametrize("shape", [(9, 1), (24,), (9, 24)])
def test_an_integer_divisor_at_a_ragged_edge(device, rng, shape):
    operands = {"n": device.array(rng.integers(1, 9, shape), "i32")}
    check(device, rng, lambda x, n: x * (-100 // n) + 50 % n, operands, (9, 24, 16), ("f32",))


def test_two_results_in_one_matrix(device, rng):
    a, b, both = draw(device, rng, 9, 16), draw(device, rng, 16, 24), draw(device, rng, 9, 48)
    options = {"epilogue": lambda x: (x, -x)}
    tilework.matmul(a, b, out=(both[:, :24], both[:, 24:]), **options)
    exact = device.numpy(a) @ device.numpy(b)
    assert_close(device, both, np.hstack([exact, -exact]), "bf16")
    with pytest.raises(ValueError, match=r"out\[0\] and out\[1\] are the same memory"):
        tilework.matmul(a, b, out=(both[:, :24], both[:, :24]), **options)


def test_results_that_ignore_the_sums(device, rng):
    a, v = draw(device, rng, 16, 16), draw(device, rng, 16)
    ones, wide = tilework.matmul(a, a, epilogue=lambda _, v: (1, v), operands={"v": v})
    assert (device.numpy(ones) == np.ones((16, 16))).all()
    assert (device.numpy(wide) == np.tile(device.numpy(v), (16, 1))).all()


def test_a_residual_in_place(device, rng):
    a, b, x = draw(device, rng, 70, 64), draw(device, rng, 64, 80), draw(device, rng, 70, 80)
    exact = device.numpy(a) @ device.numpy(b) + device.numpy(x)
    assert tilework.matmul(a, b, epilogue=lambda acc, x: acc + x, operands={"x": x}, out=x) is x
    assert_close(device, x, exact, "bf16")


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("b_batch", [(), (3,)])
@pytest.mark.parametrize(
    "shapes", [((24,), (2, 3, 9, 12)), ((2, 1, 1, 24), (9, 1)), ((3, 1, 1), (3, 1, 12))]
)
def test_a_batch(device, rng, shapes, b_batch, has_bias):
    a, b = draw(device, rng, 2, 3, 9, 16), draw(device, rng, *b_batch, 16, 24)
    operands = {name: draw(device, rng, *shape) for name, shape in zip("uv", shapes, strict=True)}
    bias = draw(device, rng, 24) if has_bias else None

    def epilogue(x, u, v):
        return x * u, (x + u)[..., 1::2] + v

    product = device.numpy(a) @ device.numpy(b) + (device.numpy(bias) if has_bias else 0)
    results = tilework.matmul(a, b, bias=bias, epilogue=epilogue, operands=operands)
    for result, exact in zip(results, find_exact(device, epilogue, product, operands), strict=True):
        assert_close(device, result, exact, "bf16")


@pytest.mark.parametrize("scheduler", [*LAYOUTS, "split = split_k<2>"])
def test_groups(device, rng, scheduler):
    bounds, (t, n, k) = [3, 80, 80, 91, 150], (160, 138, 136)
    a, b = draw(device, rng, t, k), draw(device, rng, 4, k, n)
    product = np.full((t, n), np.nan)
    for weights, begin, end in zip(device.numpy(b), bounds, bounds[1:], strict=False):
        product[begin:end] = device.numpy(a)[begin:end] @ weights
    operands = draw_gate_operands(device, rng, t, n)
    outputs = [Output(device, (t, width), "bf16") for width in (n // 2, n)]
    options = {"out": tuple(each.view for each in outputs), "scheduler": scheduler}
    offsets = device.array(bounds, "i32")
    tilework.grouped_matmul(a, b, offsets, epilogue=gate, operands=operands, **options)
    for output, exact in zip(outputs, find_exact(device, gate, product, operands), strict=True):
        assert_close(device, output.view, exact, "bf16")
        output.assert_frame_is_intact()


def test_without_wgmma(emulator, rng):
    operands = draw_gate_operands(emulator, rng, 141, 202)
    check(emulator, rng, gate, operands, (141, 202, 72), ("bf16", "f32"), target="sm_80")


@pytest.fixture
def work(monkeypatch):
    """Lists what is planned, traced and compiled."""
    done = []

    def watch(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: done.append(name) or original(*args))

    watch(LibraryOperation, "fill")
    watch(_traced, "_compile_once")
    watch(Code, "__init__")
    return done


def test_new_values_and_a_new_lambda_need_no_work(device, rng, work):
    counts = []
    for number in (1, 2, 3):
        operands = {"s": number / 4, "i": number, "v": draw(device, rng, 24)}
        check(device, rng, lambda x, s, i, v: x * s + i - v, operands, (9, 24, 16))
        counts.append(len(work))
    assert 0 < counts[0] == counts[2]


class Scaler:
    factor = 2.0

    def __call__(self, x):
        return x * self.factor


def test_captured_values_may_change(device, rng):
    scaler = Scaler()
    for epilogue in (lambda x: x * scaler.factor, scaler):
        for scaler.factor in (2.0, 3.0, 2.0):
            check(device, rng, epilogue, {}, (9, 24, 16))


@pytest.mark.parametrize("rows", [1, 5])
def test_precompile(device, rng, work, rows):
    b, v = draw(device, rng, 64, 64), draw(device, rng, 64)

    def layer(m):
        operands = {"v": v, "t": draw(device, rng, m, 32), "r": draw(device, rng, m, 1)}
        epilogue = lambda x, v, t, r: ((x + v)[:, ::2] * r + t, x + rows)  # noqa: E731
        tilework.matmul(draw(device, rng, m, 64), b, epilogue=epilogue, operands=operands)

    assert tilework.precompile(layer, rows, max_tokens=20, progress=False) > 1
    work.clear()
    for m in (1, 2, 9, 20):
        layer(m)
    assert set(work) == {"fill"}


def test_a_tile_that_spills_narrows(device, rng, work, monkeypatch):
    a, b = draw(device, rng, 128, 64), draw(device, rng, 64, 128)
    options = {"epilogue": lambda x: x * 3, "mode": "batch_invariant", "max_ctas": 1}
    multiply = functools.partial(tilework.matmul, a, b, **options)
    expected, (wide,) = device.numpy(multiply()), list_launches(multiply)
    LibraryOperation.reload_table()
    monkeypatch.setattr(Code, "count_spills", lambda code, _: 64 * (code is wide.compile()))
    assert tilework.precompile(multiply, max_tokens=1, progress=False) == 3
    work.clear()
    with mock.patch.object(wide.compile(), "prepare", side_effect=AssertionError("it is launched")):
        assert (device.numpy(multiply()) == expected).all()
    assert set(work) == {"fill"}


@pytest.mark.parametrize(("timeout", "counted"), [("0", 392), ("5", 0)])
def test_the_spills_of_a_debug_build_narrow_nothing(monkeypatch, timeout, counted):
    monkeypatch.setenv("TILEWORK_TIMEOUT", timeout)
    monkeypatch.setattr(Code, "generate", lambda *_: "392 bytes spill stores")
    code = Code(Source.create(b"tw.kernel @k() {}", b"k.mlir", "", {}), "sm_90a")
    assert code.count_spills(0) == counted


@pytest.mark.filterwarnings("error:.*will be slow")
def test_large_operands_do_not_spill(gpu, rng):
    operands = {name: draw(gpu, rng, 2048, 4096, dtype="f32") for name in "xyz"}
    check(gpu, rng, lambda acc, x, y, z: acc * x + y + z, operands, (2048, 4096, 512))


def test_the_example_in_ir(device, rng):
    kernel = tilework.compile(commands.ROOT / "examples/epilogue.mlir")
    a, b = random_matrix(device, rng, (200, 136)), random_matrix(device, rng, (270, 136))
    bias, c = draw(device, rng, 270, dtype="f32"), Output(device, (200, 270), "bf16")
    kernel(a, b, bias, c.view)
    x = device.numpy(a) @ device.numpy(b).T + device.numpy(bias)
    assert_close(device, c.view, x / (1 + np.exp(-x)), "bf16")
    c.assert_frame_is_intact()


ONES = np.ones((8, 8), np.float16)
ODD = {"b": ONES[:, :7]}


def add(x, v):
    return x + v


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"epilogue": "gelu"}, TypeError, "epilogue must be a function"),
        ({"operands": {"v": 1}}, ValueError, "operands are for an epilogue"),
        ({"epilogue": add}, TypeError, r"all of the operands \[\]: missing .* 'v'"),
        ({"epilogue": lambda x: x, "operands": {"v": 1}}, TypeError, "unexpected keyword .*'v'"),
        ({"epilogue": lambda x: np.tanh(x)}, TypeError, r"py:\d+: .* from tilework.language"),
        ({"epilogue": lambda x: x.relu()}, TypeError, "from tilework.language: .* 'relu'"),
        ({"epilogue": lambda x: math.exp(x)}, TypeError, "tilework.language, not math"),
        ({"epilogue": add, "operands": [1]}, TypeError, "must be a dictionary"),
        ({"epilogue": add, "operands": {1: 1}}, TypeError, "key 1, which cannot name"),
        ({"epilogue": add, "operands": {"v": "1"}}, TypeError, r"\['v'\] must be an array or a"),
        ({"epilogue": add, "operands": {"v": 2**31}}, ValueError, "does not fit in i32"),
        ({"epilogue": add, "operands": {"v": 1e39}}, ValueError, "does not fit in f32"),
        ({"epilogue": add, "operands": {"v": ONES + 1j}}, TypeError, "complex64, which no kernel"),
        ({"epilogue": add, "operands": {"v": ONES[:3]}}, ValueError, r"is \(3, 8\), which does no"),
        ({"epilogue": add, "operands": {"v": ONES[None]}}, ValueError, "does not broadcast"),
        ({"epilogue": add, "operands": {"v": ONES[0]}, **ODD}, ValueError, r"row as \[M, 1\]"),
        ({"epilogue": add, "operands": {"v": ONES[:, :4]}}, ValueError, "do not broadcast"),
        ({"epilogue": lambda x: None}, TypeError, "returns nothing"),
        ({"epilogue": lambda x: "x"}, TypeError, "expected a number, a scalar or a tile"),
        ({"epilogue": lambda x: x + ONES}, TypeError, r"epilogues.py:\d+: .* make it an operand"),
        ({"epilogue": lambda x: x if x > 0 else 0}, TypeError, "use tw.where"),
        ({"epilogue": lambda x: x[:, :8]}, ValueError, r"test_epilogues.py:\d+: .* only slices"),
        ({"epilogue": lambda x: x / x.shape[1]}, ValueError, r"py:\d+: .* size as an operand"),
        ({"epilogue": lambda x: x[::2]}, ValueError, "only slices"),
        ({"epilogue": lambda x: x[:, ::2][:, ::2]}, ValueError, "already been halved"),
        ({"epilogue": lambda x: x[:, ::2], **ODD}, ValueError, "the product has 7"),
        ({"epilogue": lambda x: tw.sum(x, 0)}, ValueError, r"py:\d+: .* tw.reduce is not"),
        ({"epilogue": lambda x: (x, x), "out": ONES}, ValueError, "2 results, but out has .* 1"),
        ({"epilogue": lambda x: (x, x), "out": (ONES, None)}, TypeError, r"out\[1\] must be an"),
        ({"epilogue": lambda x: x[:, ::2], "out": ONES}, ValueError, r"result is \(8, 4\)"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        tilework.matmul(**{"a": ONES, "b": ONES} | arguments)
