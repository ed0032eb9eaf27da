"""A mistake in a traced kernel is reported at its line of Python."""

import re
import runpy
import textwrap

import numpy as np
import pytest

HEAD = """from typing import Annotated
import tilework.language as tw
@tw.kernel({options})
def kernel(X: Annotated[tw.Array, "mn", tw.f32], n: tw.I32, *, size=3):
"""
TILES = """x = X.at(0, 0).load((64, 16), tw.wgmma); rows = tw.sum(x, 1)
"""
RING = """ring = tw.Ring(2, tw.shared((64, 32), tw.bf16), tw.shared((16, 32), tw.bf16))
slot, (a, b) = ring.take()
"""
SUMS = "sums = tw.Ring(2, tw.pending((128, 16), tw.wgmma.with_band(32)))\n"


@pytest.fixture
def trace(tmp_path):
    """Returns the kernel, and the place of its line that ends in `# !`."""

    def build(body, options="threads=128"):
        text = HEAD.format(options=options) + textwrap.indent(body, "    ")
        (tmp_path / "user.py").write_text(text)
        build.place = f"{tmp_path}/user.py:{text[: text.index('# !')].count(chr(10)) + 1}:"
        return runpy.run_path(str(tmp_path / "user.py"))["kernel"]

    return build


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if n > 0: pass  # !", "no value at trace time.*tw.when"),
        ("for i in range(n): pass  # !", "tw.range"),
        ("m = max(n, 1)  # !", "tw.maximum"),
        ("with tw.when(n): pass  # !", "the condition must be a scalar of i1"),
        (
            "with tw.when(n > 0):\n  m = n + 1\nX[m, 0] = 1  # !",
            r"'m' of .*:6 is used outside its branch, of .*:5; keep it in a tw.Var",
        ),
        ("for i in tw.range(n): pass\nX[i, 0] = 1  # !", "'i' of .* outside its loop"),
        (
            "with tw.role('a', warps=1):\n  m = n + 1\n"
            "with tw.role('b', warps=1):\n  X[m, 0] = 1  # !",
            "a ring passes data",
        ),
        ("m = n + 1\nfor i in tw.range(n):  # !\n  m = m + i", "assigns 'm'.*tw.Var"),
        ("m = 0\nfor i in tw.range(n):  # !\n  X[m, 0] = 1\n  m = i", "assigns 'm'"),
        ("for i in tw.range(n):  # !\n  break\nX[0, 0] = 1", "left by break or return"),
        ("with tw.when(n > 0):  # !\n  return\nX[0, 0] = 1", "left by break, continue or return"),
        ("for i in tw.range(n):\n  with tw.when(i > 0):  # !\n    continue", "tw.otherwise"),
        ("for i in tw.range(n, 0, -1): pass  # !", "the step is -1"),
        ("for i in tw.loop_while(n > 0): pass  # !", "takes a function"),
        (
            "v = tw.Var(0)\nv.value = n * 0.5  # !",
            "holds <i32 scalar>, and cannot take <f32 scalar>",
        ),
        ("v = tw.Var(0)\nm = n + v  # !", "take its .value"),
        (
            "v = tw.Var()\nwith tw.when(n > 0): v.value = n\nv.value  # !",
            "'v' has not been assigned on every path",
        ),
        ("with tw.otherwise(): pass  # !", "directly after"),
        ("v = tw.Var(0)\nv == 0  # !", "take its .value"),
        ("s = 1\nwith tw.when(n > 0):  # !\n  s = 2", "this branch assigns 's'"),
        ("a, b = n, n + 1\nwith tw.when(a < b):  # !\n  a, b = b, a", "assigns 'a'"),
        ("s = [n + 1]\nfor i in tw.range(n):  # !\n  s[0] += 1", r"assigns 's\[0\]'"),
        ("s = 0\nfor i in tw.range(n):  # !\n  s += 2", "assigns 's'"),
        ("s = n + 1\nfor _ in tw.loop_while(lambda: s > 0):  # !\n  s = n - 1", "assigns 's'"),
        ("v = tw.Var(0)\nwith tw.when(n > 0): pass\nv.value = 5\ntw.otherwise()  # !", "directly"),
        ("if tw.when(n > 0): pass  # !", "not `if`"),
        ("tw.when(n > 0)  # !\nX[0, 0] = 1", "write `with"),
        ("tw.require(n < 5, f'n is {n}')  # !", "no text at trace time"),
        (TILES + "tw.max(x, 0.0)  # !", "tw.maximum"),
        ("n.value = 1  # !", "is no tw.Var"),
        ("tw.Var(X)  # !", "cannot hold"),
        ("sum(X)  # !", "no elements at trace time"),
        ("X[n > 0, 0]  # !", "cannot be a boolean"),
        ("n ** -1  # !", "no negative power"),
        ("2 ** -(n + 1)  # !", "this exponent may be negative"),
        ("X == 0  # !", "cannot be compared; index it"),
        ("tw.Schedule(tw.over('matmul', n, n, n), (8, 8, 8), 'stream_k')  # !", "keys and values"),
        (TILES + "X.at(0, 0).store(rows[:, None])  # !", "is a column"),
        (TILES + "tw.concatenate([rows[:, None]] * 2, 1)  # !", "an added axis"),
        (TILES + "rows[:32] + tw.arange(32, tw.wgmma.columns)  # !", "different axes"),
        (RING + "v = tw.Var(a)\nv.value = a.T  # !", "cannot take <transposed"),
        ("m = n + 2**40  # !", "does not fit in i32"),
        ("m = n * 0.5 & 1  # !", "take booleans and integers"),
        ("m = n + X  # !", "load a tile"),
        ("m = n.astype(float)  # !", "no element type"),
        ("m = X[n]  # !", "needs 2 indices"),
        ("m = X[-1, 0]  # !", "cannot count from the end"),
        ("m = X[0:4, 0]  # !", "takes no slices"),
        ("m = X[0.5, 0]  # !", "must be an integer scalar"),
        ("X.at(0, 0).load((n, 8), tw.wgmma)  # !", "known at trace time"),
        ("X.at(0, 0).load(64, tw.wgmma)  # !", "has 2 dimensions, but the shape is"),
        ("X.at(0, 0).store(n)  # !", "must be a tile"),
        (TILES + "x + rows  # !", r"index rows with \[:, None\]"),
        (
            TILES + "tw.zeros((64, 64), tw.f32, tw.wgmma) + rows  # !",
            r"along a row; use \[:, None\]",
        ),
        (TILES + "rows[None, :]  # !", "needs a vector in some layout's .rows"),
        (
            TILES + "x + tw.zeros((64, 16), tw.f32, tw.cyclic(128))  # !",
            "different layouts; use tw.convert",
        ),
        (TILES + "x[:, ::3]  # !", "a step of 1"),
        (TILES + "x[0]  # !", "only slices and None"),
        (TILES + "X[0, 0] = x  # !", "is no scalar"),
        (TILES + "tw.sum(x, 2)  # !", "axis is 2"),
        (TILES + "tw.where(x, 1, 2)  # !", "must be a boolean"),
        (RING + "tw.mma(a, b, tw.accumulator((64, 16)))  # !", "use b.T"),
        (RING + "tw.mma(a, b.T, tw.accumulator((64, 8)))  # !", "name it with part="),
        (RING + "tw.mma(a, b.T, tw.accumulator((64, 16))) + n  # !", r"take its .wait\(\)"),
        (RING + "tw.mma(a, b.T, tw.accumulator((64, 32)))  # !", "in a pair, pass cta_group=2"),
        (
            RING + "tw.mma(a, b.T, tw.accumulator((128, 16)), cta_group=2)  # !",
            "doubles the columns of b, as acc is not transposed",
        ),
        (SUMS + "sums.take()  # !", "holds accumulators; use send"),
        (
            SUMS + "sums.send(tw.accumulator((128, 16)))  # !",
            "not of tensor<128x16xf32, #tw.wgmma>",
        ),
        (RING + "ring.fill(X.at(0, 0))  # !", "has 2 tiles, but 1 are given"),
        (RING + "ring.fill(X, X)  # !", "a position such as"),
        (RING + "ring.send(1)  # !", "use fill and take"),
        ("tw.Schedule('matmul', (8, 8, 8))  # !", "what tw.over"),
        # These come from the parser, the verifier and the passes.
        ("tw.Schedule(tw.over('matmul', n, n, n), (8, 8, 8), 'order = spiral')  # !", "spiral"),
        ("tw.Schedule(tw.over('matmul', n), (8, 8, 8))  # !", "takes m, n, k"),
        ("m = n + 1\nX.at(0, 0).load((60, 16), tw.wgmma)  # !", "multiple of"),
        ("tw.Ring(2, tw.shared((63, 5), tw.f16))  # !", "multiple of"),
        ("with tw.when(tw.thread_index() < n):\n  tw.barrier()  # !", "error.*barrier"),
    ],
)
def test_a_mistake(trace, body, message):
    with pytest.raises((IndexError, TypeError, ValueError), match=message) as raised:
        trace(body).ptx  # noqa: B018
    assert str(raised.value).startswith(trace.place)


def test_a_report_of_the_emulator(trace):
    kernel = trace("def put():\n  X[0, 0] = tw.thread_index()  # !\nput()")
    with pytest.raises(RuntimeError, match=f"race.*\n{re.escape(trace.place)}"):
        kernel(np.zeros((2, 2), np.float32), 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("X[0, n] = 1  # !", "inside its dimension"),
        ("for i in tw.range(0, 3, 2 - n): X[0, 0] = 1  # !", "must be positive"),
    ],
)
def test_a_bad_value_at_run_time(trace, body, message):
    kernel = trace(body, options="")
    with pytest.raises((RuntimeError, ValueError), match=message) as raised:
        kernel(np.zeros((2, 2), np.float32), 2)
    assert trace.place in str(raised.value)


def test_a_report_of_a_hang(trace):
    body = """ring = tw.Ring(2, tw.i32)
with tw.role("send", warps=1):
  ring.send(1)
with tw.role("receive", warps=1):
  for i in tw.range(n):
    X[0, tw.thread_index()] = ring.receive()  # !
"""
    kernel = trace(body, options="")
    with pytest.raises(RuntimeError, match=re.escape(trace.place)):
        kernel(np.zeros((1, 32), np.float32), 2)


def test_bad_signatures(trace):
    import tilework.language as tw

    def unannotated(x): ...
    def without_default(*, size): ...

    with pytest.raises(TypeError, match="the argument 'x': annotate it"):
        tw.kernel(unannotated)
    with pytest.raises(TypeError, match="'size' needs a default"):
        tw.kernel(without_default)
    with pytest.raises(TypeError, match="returns nothing"):
        tw.kernel(lambda: 1)
    with pytest.raises(ValueError, match="no parameter 'width'; it has size"):
        trace("pass  # !").specialize(width=1)
    with pytest.raises(RuntimeError, match="only inside a function that is being traced"):
        tw.barrier()
