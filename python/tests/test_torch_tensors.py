"""Tensors that are not plain memory, and PyTorch's modes and transforms."""

import contextlib
import subprocess
import sys

import pytest
import tilework

torch = pytest.importorskip("torch")
from torch._subclasses.fake_tensor import FakeTensorMode  # noqa: E402
from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.testing._internal.two_tensor import TwoTensor  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

AXPY = """
!vector = memref<?xf32, strided<[?], offset: ?>>
tw.kernel @axpy(%a: f32, %x: !vector, %count: i32, %y: !vector) attributes {threads = 32} {
  %i = gpu.thread_id x
  %end = arith.index_castui %count : i32 to index
  %inside = arith.cmpi ult, %i, %end : index
  scf.if %inside {
    %u = memref.load %x[%i] : !vector
    %v = memref.load %y[%i] : !vector
    %w = math.fma %a, %u, %v : f32
    memref.store %w, %y[%i] : !vector
  }
}
"""


class Subclass(torch.Tensor):
    pass


@pytest.fixture(scope="module")
def axpy():
    return tilework.compile(AXPY)


@pytest.fixture
def draw(torch_device, rng):
    """Small integers, whose sums are exact."""
    return lambda *shape, dtype="bf16": torch_device.array(rng.integers(-2, 3, shape), dtype)


@pytest.fixture(params=["matmul", "grouped_matmul", "attention", "out", "kernel"])
def case(request, draw, axpy):
    """A function of tensors alone, its arguments, and what PyTorch computes for them."""
    a, b, bias = draw(8, 16), draw(16, 8), draw(8)
    if request.param == "matmul":
        return lambda a, b, c: tilework.matmul(a, b, bias=c), (a, b, bias), a @ b + bias
    if request.param == "out":
        return lambda a, b: tilework.matmul(a, b, out=a.new_empty(8, 8)), (a, b), a @ b
    if request.param == "grouped_matmul":
        ends = torch.tensor([3, 8], device=a.device)
        expected = torch.cat([a[:3] @ b, a[3:] @ -b])
        return (
            lambda *args: tilework.grouped_matmul(*args),
            (a, torch.stack([b, -b]), ends),
            expected,
        )
    if request.param == "attention":
        q, k, v = draw(1, 3, 2, 16), draw(1, 1, 2, 16), draw(1, 1, 2, 16)
        return lambda *args: tilework.attention(*args), (q, k, v), v.expand_as(q)

    def launch(x, y):
        y = y.clone()
        axpy(2.0, x, x.shape[0], y)
        return y

    x, y = draw(20, dtype="f32"), draw(20, dtype="f32")
    return launch, (x, y), 2 * x + y


def negate_twice(tensor):
    return torch._neg_view(-tensor)


@pytest.mark.parametrize(
    "wrap",
    [lambda t: t.as_subclass(Subclass), lambda t: torch.nn.Parameter(t, False), negate_twice],
    ids=["subclass", "parameter", "negated"],
)
def test_any_argument_may_be_wrapped(case, wrap):
    function, args, expected = case
    for index in [None, *range(len(args))] * 2:
        wrapped = [wrap(each) if place == index else each for place, each in enumerate(args)]
        result = function(*wrapped)
        assert torch.equal(result, expected)


def free(tensor):
    view = torch.stack([tensor, tensor])[1]
    view.untyped_storage().resize_(0)
    return view


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "spoil",
    [
        free,
        lambda t: t.to_sparse(),
        lambda t: t.to("meta"),
        lambda t: torch.nested.nested_tensor(list(t)),
        lambda t: torch.nested.nested_tensor([t, t], layout=torch.jagged),
        lambda t: t.to(torch.complex64),
    ],
    ids=["freed", "sparse", "meta", "nested", "jagged", "complex"],
)
def test_a_tensor_without_plain_elements_is_refused(draw, axpy, spoil):
    a, x = draw(8, 8), draw(8, dtype="f32")
    tilework.matmul(a, a, out=a.clone())
    axpy(1.0, x, 8, x.clone())
    for name in ("a", "b", "out"):
        with pytest.raises((TypeError, ValueError), match=rf"\b{name} |the result"):
            tilework.matmul(**{"a": a, "b": a, "out": a.clone()} | {name: spoil(a)})
    with pytest.raises((TypeError, ValueError), match=r"\bx "):
        axpy(1.0, spoil(x), 8, x.clone())


def test_fake_and_meta_tensors(case):
    function, args, expected = case
    with FakeTensorMode() as mode:
        fake = function(*map(mode.from_tensor, args))
    for result in (fake, function(*(each.to("meta") for each in args))):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)


def export(function, args):
    class Module(torch.nn.Module):
        def forward(self, *args):
            return function(*args)

    return torch.export.export(Module(), args)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "trace",
    [
        lambda f, args: make_fx(f)(*args),
        lambda f, args: make_fx(f, tracing_mode="symbolic")(*args),
        lambda f, args: make_fx(f, pre_dispatch=True)(*args),
        pytest.param(
            lambda f, args: torch.jit.trace(f, args, check_trace=False),
            marks=pytest.mark.skipif(
                not hasattr(torch.jit, "trace"), reason="this PyTorch has no torch.jit.trace"
            ),
        ),
        lambda f, args: export(f, args).module(),
        lambda f, args: export(f, args).run_decompositions().module(),
        lambda f, args: torch.compile(f, fullgraph=True),
        lambda f, args: torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager"),
    ],
    ids=["fx", "symbolic", "pre_dispatch", "jit", "export", "functional", "compile", "dynamic"],
)
def test_tracers_see_the_call(case, trace):
    function, args, expected = case
    torch.compiler.reset()
    function(*args)
    examples = tuple(torch.zeros_like(each) for each in args)
    assert torch.equal(trace(function, examples)(*args), expected)


def test_functionalize(case):
    function, args, expected = case
    assert torch.equal(torch.func.functionalize(function)(*args), expected)


def test_vmap(draw):
    a, b = draw(3, 8, 16), draw(16, 8)
    assert torch.equal(torch.vmap(tilework.matmul, (0, None))(a, b), a @ b)


def test_modes_see_the_op(case):
    function, args, expected = case
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op.namespace)
            return op(*args, **kwargs or {})

    function(*args)
    with Watch(), torch.device("meta"):
        result = function(*args)
    assert torch.equal(result, expected)
    assert seen.count("tilework") == 1


def test_an_exported_kernel_needs_no_file(axpy, tmp_path):
    def launch(x, y):
        axpy(3.0, x, 4, y)
        return y + 1

    torch.export.save(export(launch, (torch.ones(4), torch.ones(4))), tmp_path / "axpy.pt2")
    script = """if True:
        import sys, torch, tilework.torch_ops
        result = torch.export.load(sys.argv[1]).module()(torch.arange(4.0), torch.ones(4))
        assert result.tolist() == [2, 5, 8, 11]
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "axpy.pt2"], check=True)


def test_the_op_of_a_kernel(axpy, draw):
    x, y = draw(8, dtype="f32"), draw(8, dtype="f32")
    graph = make_fx(lambda x, y: axpy(2.0, x, 8, y))(x, y).graph
    source, *_, scale, max_ctas, partitions, pdl = next(n for n in graph.nodes if n.args).args
    values = source, [y], [x], [8], scale, max_ctas, partitions, pdl
    torch.library.opcheck(torch.ops.tilework.launch, values)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(draw, dtype):
    a, b, q = draw(8, 16, dtype="f32"), draw(16, 8), draw(1, 1, 2, 16, dtype="f32")
    torch.compiler.reset()
    with torch.autocast(a.device.type, dtype):
        expected = a @ b
        for function in (tilework.matmul, torch.compile(tilework.matmul, backend="aot_eager")):
            torch.testing.assert_close(function(a, b), expected, rtol=0, atol=0)
        torch.testing.assert_close(tilework.attention(q, q, q), q.to(dtype), rtol=0, atol=0)
        assert tilework.matmul(b.T, b).dtype == dtype
        with pytest.raises(TypeError, match="a is f32"):
            tilework.matmul(a, b, out=torch.empty_like(expected))


@pytest.fixture(params=["matmul", "op", "attention", "kernel"])
def write(request, draw, axpy):
    """Writes a tensor of 8 x 8."""
    pytest.importorskip("tilework.torch_ops")
    a = draw(8, 8)
    return {
        "matmul": lambda out: tilework.matmul(a, a, out=out),
        "op": lambda out: torch.ops.tilework.matmul_out(out, a, a),
        "attention": lambda out: tilework.attention(*[a[None, None]] * 3, out=out[None, None]),
        "kernel": lambda out: axpy(1.0, a[0].float(), 8, out[0]),
    }[request.param]


def test_autograd_notices_a_write(draw, write):
    for _ in range(2):
        weight, saved = draw(8, 8, dtype="f32").requires_grad_(), draw(8, 8, dtype="f32")
        loss = (weight * saved).sum()
        write(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_write_is_not_differentiated(draw, write):
    out = draw(8, 8, dtype="f32").requires_grad_()
    with torch.no_grad():
        write(out)
    with pytest.raises(ValueError, match=r"(out|y) requires a gradient"):
        write(out)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(out.detach(), torch.ones_like(out))
        with pytest.raises(ValueError, match=r"(out|y) requires a gradient"):
            write(dual)


def test_inference_mode(draw, write):
    with torch.inference_mode():
        out = draw(8, 8, dtype="f32")
        write(out)
        assert tilework.matmul(*[out.half()] * 2).is_inference()
    before = out.clone()
    with pytest.raises(RuntimeError, match="outside InferenceMode"):
        write(out)
    assert torch.equal(out, before)
    assert not tilework.matmul(*[draw(8, 8)] * 2).is_inference()


def test_numbers_may_be_tensors(draw, axpy):
    v, bounds = draw(2, 1, 16), draw(3, dtype="i32").copy_(torch.arange(3))

    def attend(longest):
        batch = {"cu_seqlens_q": bounds, "cu_seqlens_k": bounds, "max_seqlen_q": longest}
        return tilework.attention(v, v, v, **batch)

    torch.compiler.reset()
    for function in (attend, torch.compile(attend, fullgraph=True, backend="aot_eager")):
        assert torch.equal(function(bounds.diff().max()), v)
    a = draw(8, 8)
    assert torch.equal(tilework.matmul(a, a, row_scales=torch.tensor(2.0)), 2 * a @ a)
    x, y = draw(4, dtype="f32"), draw(4, dtype="f32").zero_()
    axpy(torch.tensor(2.0), x, torch.tensor(4), y)
    assert torch.equal(y, 2 * x)


def test_new_sizes_do_not_recompile(draw):
    b, cache, compilations = draw(16, 32), draw(1, 9, 1, 16), []

    def layer(x):
        q = tilework.matmul(x, b, bias=b[0], row_scales=0.5).view(1, -1, 2, 16)
        return tilework.attention(q, cache, cache, causal=True)

    def backend(graph, _):
        compilations.append(graph)
        return graph

    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    for rows in (3, 8, 70, 129):
        x = draw(rows, 16)
        assert torch.equal(compiled(x), layer(x))
    assert len(compilations) == 1


def test_a_subclass_is_kept(draw):
    a = draw(8, 8)
    assert type(tilework.matmul(a, a.as_subclass(Subclass))) is Subclass


def test_a_write_to_a_wrapper_raises_its_version(draw, write):
    for wrap, mode in [
        (lambda t: TwoTensor(t, t.clone()), contextlib.nullcontext()),
        (lambda t: t.as_subclass(Subclass), FlopCounterMode(display=False)),
    ]:
        out = wrap(draw(8, 8, dtype="f32"))
        before = out._version
        with mode:
            write(out)
        assert out._version > before


def test_an_exported_kernel_has_no_gradient(axpy):
    def launch(x):
        y = torch.zeros_like(x)
        axpy(3.0, x, 4, y)
        return x + y

    result = export(launch, (torch.ones(4),)).module()(torch.ones(4, requires_grad=True))
    assert result.tolist() == [4] * 4
    with pytest.raises(RuntimeError, match="kernel has no autograd formula"):
        result.sum().backward()


def test_kernels_of_one_text_keep_their_imports(tmp_path):
    text = """#source = #tw.source<"value.mlir">
        #value = #tw.alias<#source, value>
        tw.kernel @put(%y: memref<i32>) {
          %value = arith.constant #value
          memref.store %value, %y[] : memref<i32>
        }"""
    (tmp_path / "put.mlir").write_text(text)
    kernels, y = [], torch.zeros((), dtype=torch.int32)
    for value in (2, 3):
        (tmp_path / "value.mlir").write_text(f"#value = {value} : i32")
        kernels.append(tilework.compile(tmp_path / "put.mlir"))
    for value, kernel in zip((2, 3), kernels, strict=True):
        with FlopCounterMode(display=False):
            kernel(y)
        assert y == value


def test_autocast_after_a_plain_call_and_in_a_strict_export(draw):
    a = draw(8, 8)

    class Module(torch.nn.Module):
        def forward(self, a):
            with torch.autocast(a.device.type, torch.float16):
                return tilework.matmul(a, a)

    assert tilework.matmul(a, a).dtype == torch.bfloat16
    for function in (Module(), torch.export.export(Module(), (a,), strict=True).module()):
        torch.testing.assert_close(function(a), (a @ a).half(), rtol=0, atol=0)


def test_a_number_as_a_tensor_under_the_compiler(draw, axpy):
    def step(x, q, factor):
        y = torch.zeros_like(x)
        axpy(factor, x, 4, y)
        return y, tilework.attention(q, q, q, scale=factor)

    x, q = draw(4, dtype="f32"), draw(1, 1, 1, 16)
    torch.compiler.reset()
    y, result = torch.compile(step, backend="aot_eager")(x, q, torch.tensor(0.5))
    assert torch.equal(y, x / 2)
    assert torch.equal(result, q)
    with pytest.raises(ValueError, match="scale requires a gradient"):
        tilework.attention(q, q, q, scale=torch.tensor(0.5, requires_grad=True))


def test_a_daemon_thread_may_be_in_a_launch_at_exit():
    script = """if True:
        import threading, numpy, tilework
        a, started = numpy.ones((8, 8), "float16"), threading.Event()
        def multiply():
            while True:
                tilework.matmul(a, a)
                started.set()
        threading.Thread(target=multiply, daemon=True).start()
        started.wait()
    """
    subprocess.run([sys.executable, "-c", script], check=True)
