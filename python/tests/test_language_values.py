"""The operators and functions of `tilework.language`, against NumPy."""

import operator
from typing import Annotated

import numpy as np
import pytest
import scipy.special
import tilework.language as tw

LAYOUTS = {"wgmma": tw.wgmma, "transposed": tw.wgmma_transposed, "blocked": tw.blocked((16, 8), 2)}
SHAPE = (64, 64)
#: With a long formula for each of many operations, ptxas would take minutes on a wider tile.
NARROW = (64, 8)


def run(device, function, arrays, dtypes, layout=tw.wgmma, result="f32"):
    """Applies the function to two tiles, and returns the list of tiles that it gives."""
    shape = arrays[0].shape

    @tw.kernel(threads=128)
    def apply(
        X: Annotated[tw.Array, "mn", dtypes[0]],
        Y: Annotated[tw.Array, "mn", dtypes[1]],
        Out: Annotated[tw.Array, "rmn", result],
    ):
        x, y = X.at(0, 0).load(shape, layout), Y.at(0, 0).load(shape, layout)
        for index, each in enumerate(function(tw, x, y)):
            Out.at(index, 0, 0).store(tw.broadcast_like(each, x))

    operands = [device.array(*pair) for pair in zip(arrays, dtypes, strict=True)]
    with np.errstate(all="ignore"):
        exact = function(
            np,
            *(
                device.numpy(each).astype(np.asarray(own).dtype)
                for each, own in zip(operands, arrays, strict=True)
            ),
        )
    out = device.array(np.full((len(exact), *shape), -77), result)
    apply(*operands, out)
    return device.numpy(out), np.array([np.broadcast_to(each, shape) for each in exact], np.float64)


COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
SHARED = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, *COMPARISONS]


def test_integers(device, rng):
    def compute(xp, x, y):
        bits = [operator.and_, operator.or_, operator.xor]
        results = [each(*pair) for each in SHARED + bits for pair in ((x, y), (x, 7), (-9, y))]
        natural, count = xp.maximum(x, 0), y & 7
        results += [
            -x,
            abs(x),
            ~x,
            x << count,
            x >> count,
            3 << (x & 7),
            x**3,
            ~(x < y),
            (x < 0) + 1,
        ]
        results += [natural // 3, natural % 3, (natural - 5) // 3, (x % 5) // 2, (x | 1) % -4]
        hashed = (x & 0xFFFF) * 1103515245
        hashed = hashed if xp is tw else hashed.astype(np.int32)
        results += [hashed % 10, hashed // 7, (x + 20) ** 5, 3 ** (x & 15), x**0, y < 200]
        results += [(x & 0x80000000) != 0, divmod(7, y)[1], xp.sum(y * 10, axis=1, keepdims=True)]
        return [*results, xp.where(x < y, x, 2), xp.clip(x, -3, y), xp.sign(x), xp.minimum(x, y)]

    x, y = rng.integers(-40, 40, NARROW), rng.choice([-11, -3, -1, 1, 2, 12], NARROW)
    np.testing.assert_array_equal(*run(device, compute, (x, y), ("i32", "i8"), result="i32"))


def test_floats(device, rng):
    def compute(xp, x, y):
        results = [
            each(*pair) for each in [*SHARED, operator.truediv] for pair in ((x, y), (1.5, y))
        ]
        names = "maximum minimum fmax fmin arctan2 copysign logical_and logical_or"
        results += [getattr(xp, name)(x, y) for name in names.split()]
        names = (
            "exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan arcsin arccos arctan sinh "
        )
        names += (
            "cosh tanh arcsinh arccosh arctanh floor ceil trunc rint abs sign square isnan isinf "
        )
        results += [getattr(xp, name)(x) for name in (names + "isfinite logical_not").split()]
        special = tw if xp is tw else scipy.special
        sigmoid = tw.sigmoid if xp is tw else scipy.special.expit
        return [*results, special.erf(x), special.erfc(x), sigmoid(x), abs(x) ** y, 2**x, -x]

    x, y = rng.integers(-24, 24, NARROW) / 8, rng.choice([-1.5, -0.25, 0.5, 3], NARROW)
    x[0, :3] = np.nan, np.inf, -np.inf
    layout = tw.blocked((16, 8), 1)
    found, exact = run(device, compute, (x, y), ("f32", "bf16"), layout)
    for index, pair in enumerate(zip(found, exact, strict=True)):
        # `1.5 op y` is computed in bf16.
        np.testing.assert_allclose(
            *pair, rtol=4e-3 if index < 24 else 2e-6, atol=1e-7, err_msg=str(index)
        )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reductions_and_broadcasts(device, rng, layout):
    def compute(xp, x, y):
        rows, columns = xp.sum(x, axis=1), xp.max(y, axis=0)
        joined = xp.concatenate([x, y], axis=1)
        return [
            x - rows[:, None],
            x * columns,
            x * xp.sum(x) + xp.max(y),
            x + xp.sum(rows) + xp.min(columns, axis=0) + xp.sum(rows[:, None], axis=1)[:, None],
            rows[:, None] + columns[None, :],
            xp.min(x, axis=-1, keepdims=True) * 2,
            xp.nanmax(x, axis=0, keepdims=True) > y,
            xp.sum(x > 0, axis=1, keepdims=True),
            xp.where((rows > 0)[:, None], columns, 0.5),
            joined[:, 64:] if layout == "transposed" else joined[:, 32:96],
        ]

    arrays = rng.integers(-9, 9, (2, *SHAPE)).astype(float)
    np.testing.assert_array_equal(*run(device, compute, arrays, ("f32", "f16"), LAYOUTS[layout]))


def test_types_meet():
    @tw.kernel
    def check():
        of = {each: tw.scalar(1, each) for each in (tw.i8, tw.i32, tw.i64, tw.bf16, tw.f16, tw.f32)}
        flag = of[tw.i8] > 0
        for found, dtype in [
            (of[tw.i8] + 1, tw.i8),
            (of[tw.i8] * 0.5, tw.f32),
            (of[tw.i32] / 2, tw.f32),
            (of[tw.i32] + of[tw.i64], tw.i64),
            (np.float32(2) * of[tw.bf16], tw.bf16),
            (of[tw.i64] + of[tw.f16], tw.f32),
            (of[tw.i8] + of[tw.f16], tw.f16),
            (of[tw.bf16] + of[tw.f16], tw.f32),
            (of[tw.bf16].astype(np.float16), tw.f16),
            (of[tw.f32].view(tw.i32), tw.i32),
            (flag & True, tw.i1),
            (flag + flag, tw.i32),
        ]:
            assert found.dtype == dtype


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tiles_index_an_array(device, rng, layout):
    @tw.kernel(threads=128)
    def look_up(
        Ids: Annotated[tw.Array, "i", tw.i64],
        Table: Annotated[tw.Array, "tu", tw.bf16, tw.strided],
        Out: Annotated[tw.Array, "mn", tw.f32],
    ):
        rows, columns = tw.arange(64, LAYOUTS[layout].rows), tw.arange(64, LAYOUTS[layout].columns)
        Out.at(0, 0).store(Table[Ids[rows][:, None], columns - 1])

    ids, table = rng.integers(-2, 12, 60), rng.integers(1, 99, (50, 10))
    out = device.array(np.full(SHAPE, np.nan), "f32")
    look_up(device.array(ids, "i64"), device.array(table, "bf16").T, out)
    padded = np.pad(table.T, [(2, 2), (1, 13)])
    np.testing.assert_array_equal(device.numpy(out), padded[np.pad(ids, (0, 4)) + 2])


def test_a_load_with_a_fill(device, rng):
    @tw.kernel(threads=128)
    def pad(X: Annotated[tw.Array, "bmn", tw.f32], Out: Annotated[tw.Array, "ctu", tw.f32]):
        for entry in range(2):
            Out.at(entry, 0, 0).store(X.at(entry, -2, -1).load((64, 8), tw.wgmma, fill=-tw.inf))

    x, out = rng.integers(-9, 9, (1, 50, 5)), device.array(np.full((2, 64, 8), np.nan), "f32")
    pad(device.array(x, "f32"), out)
    padded = np.pad(x.astype(float), [(0, 1), (2, 12), (1, 2)], constant_values=-np.inf)
    np.testing.assert_array_equal(device.numpy(out), padded)


def test_loops_and_branches(device):
    def count_steps(n):
        steps, odd, peak = 0, 0, n
        while n != 1:
            n, steps, odd = 3 * n + 1 if n % 2 else n // 2, steps + 1, odd + n % 2
            peak = max(peak, n)
        return steps, odd, peak, sum(i * j for i in range(steps) for j in range(1, i, 3))

    @tw.kernel(threads=32)
    def collatz(Out: Annotated[tw.Array, "tr", tw.i32]):
        thread = tw.thread_index()
        n, steps, odd, peak, unchanged = (
            tw.Var(each) for each in (thread + 1, 0, 0, thread + 1, 3)
        )
        for _ in tw.loop_while(lambda: n.value != 1):
            following = tw.Var()
            with tw.when(n.value % 2 == 1):
                following.value = unchanged.value * n.value + 1
                odd.value += 1
                with tw.when(following.value > peak.value):
                    peak.value = following.value
            with tw.otherwise():
                following.value = n.value // 2
            n.value = following.value
            steps.value += 1
        total = tw.Var(0)
        for i in range(2):
            Out[thread, i] = 0
        for i in tw.range(steps.value):
            for j in tw.range(1, i, unchanged.value):
                total.value += i * j
        for index, each in enumerate((steps, odd, peak, total)):
            Out[thread, index] = each.value

    out = device.array(np.full((32, 4), -1), "i32")
    collatz(out)
    np.testing.assert_array_equal(device.numpy(out), [count_steps(n) for n in range(1, 33)])
