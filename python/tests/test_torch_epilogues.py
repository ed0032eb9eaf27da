"""Epilogues under PyTorch's compiler, exporter and autograd."""

import functools
import subprocess
import sys

import pytest
import tilework
import tilework.language as tw

torch = pytest.importorskip("torch")
SHIFT = 1.0


@pytest.fixture(autouse=True)
def _reset():
    torch.compiler.reset()


@pytest.fixture
def draw(torch_device, rng):
    return lambda *shape: torch_device.array(rng.standard_normal(shape), "bf16")


def assert_close(result, exact):
    torch.testing.assert_close(result.double(), exact, rtol=2**-7, atol=1e-3)


class Gated(torch.nn.Module):
    slope = 2.0

    def forward(self, a, b, residual, scale):
        def gate(x, residual, scale):
            return tw.tanh(x[:, 0::2] * self.slope) * x[:, 1::2] + residual, x * scale + SHIFT

        operands = {"residual": residual, "scale": scale}
        gated, plain = tilework.matmul(a, b, epilogue=gate, operands=operands)
        return gated, tilework.matmul(a, b, epilogue=lambda x, p: x - p, operands={"p": plain})

    def check(self, results, a, b, residual, scale):
        x = a.double() @ b.double()
        assert_close(results[0], (x[:, 0::2] * self.slope).tanh() * x[:, 1::2] + residual)
        plain = (x * scale + SHIFT).bfloat16()
        torch.testing.assert_close(results[1].double(), x - plain, rtol=2**-7, atol=0.13)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_code_follows_what_the_function_reads(draw, backend, monkeypatch):
    module = Gated()
    compiled = torch.compile(module, fullgraph=True, backend=backend)
    changes = [(9, 2.0, 1.0, 0.5), (9, 0.25, 1.0, 0.5), (9, 0.25, 3.0, 0.5), (20, 0.25, 3.0, 0.25)]
    for rows, module.slope, shift, scale in changes:
        monkeypatch.setitem(globals(), "SHIFT", shift)
        arguments = draw(rows, 16), draw(16, 32), draw(rows, 16), scale
        module.check(compiled(*arguments), *arguments)


def test_a_function_from_outside_compiled_code(draw):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def run(a, b, epilogue, out):
        return tilework.grouped_matmul(a, b[None], offsets, epilogue=epilogue, out=out)

    def make(factors):
        return lambda x, shift=SHIFT: (x * factors["first"] + shift, x)

    a, b, out = draw(9, 16), draw(16, 32), (draw(9, 32), draw(9, 32))
    offsets = torch.tensor([9], device=a.device)
    functions = [make({"first": 2}), make({"first": 3}), lambda x: (x, -x)]
    for epilogue in (*functions, functools.partial(functions[0], shift=5)):
        run(a, b, epilogue, out)
        for result, exact in zip(out, epilogue(a.double() @ b.double()), strict=True):
            assert_close(result, exact)


def test_an_exported_program_needs_nothing_else(torch_cpu, rng, tmp_path):
    a, b, residual = (torch_cpu.array(rng.standard_normal((16, n)), "bf16") for n in (16, 32, 16))
    torch.export.save(torch.export.export(Gated(), (a, b, residual, 0.5)), tmp_path / "gated.pt2")
    torch.save((a, b, residual, 0.5), tmp_path / "in")
    script = (
        "import torch, tilework.torch_ops\n"
        "torch.save(torch.export.load('gated.pt2').module()(*torch.load('in')), 'out')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    Gated().check(torch.load(tmp_path / "out"), a, b, residual, 0.5)


def test_compiled_code_keeps_the_identity_of_functions(draw):
    def negate(x):
        return -x

    def make(act):
        return lambda x: act(x) * (2 if act is negate else 1)

    a, b = draw(9, 16), draw(16, 32)
    for act, factor in (negate, -2), (lambda x: x, 1):
        run = torch.compile(tilework.matmul, fullgraph=True, backend="aot_eager")
        assert_close(run(a, b, epilogue=make(act)), a.double() @ b.double() * factor)


def test_a_window_that_changes(draw):
    def attend(q, left, **options):
        return tilework.attention(q, q, q, window_size=(left, 0), attention_chunk=left, **options)

    q, compiled = draw(1, 20, 2, 16), torch.compile(attend, fullgraph=True, backend="aot_eager")
    for left in 3, 5, 9:
        result = compiled(q, left, score_mod=lambda s, *_: 2 * s)
        torch.testing.assert_close(result, attend(q, left, scale=0.5), rtol=0, atol=0.03)


def test_an_exported_size_as_an_operand(draw):
    class Scaled(torch.nn.Module):
        def forward(self, a, b):
            return tilework.matmul(a, b, epilogue=lambda x, m: x * m, operands={"m": a.shape[0]})

    a, b, shapes = draw(9, 16), draw(16, 32), ({0: torch.export.Dim("m")}, None)
    program = torch.export.export(Scaled(), (a, b), dynamic_shapes=shapes)
    assert_close(program.module()(a[:5], b), a[:5].double() @ b.double() * 5)


def test_vmap(draw):
    def run(a, v):
        return tilework.matmul(a, b, epilogue=lambda x, v: (x + v, -x), operands={"v": v})

    a, b, v = draw(3, 9, 16), draw(16, 32), draw(32, 3)
    added, negated = torch.vmap(run, (0, 1))(a, v)
    assert_close(added, a.double() @ b.double() + v.T[:, None])
    assert_close(negated, -a.double() @ b.double())
    with pytest.raises(ValueError, match="over no elements"):
        torch.vmap(run, (0, 1))(a[:0], v[:, :0])


def test_tensors_without_values():
    a, b = (
        torch.empty(shape, dtype=torch.float16, device="meta") for shape in ((3, 9, 8), (8, 32))
    )
    results = Gated()(a, b, a.new_empty(16), 2)
    assert [each.shape for each in results] == [(3, 9, 16), (3, 9, 32)]
    with pytest.raises(ValueError, match="does not broadcast"):
        Gated()(a, b, a.new_empty(5), 2)


def test_autocast(draw):
    a, b, v = draw(9, 16), draw(16, 32), draw(32).float()
    with torch.autocast(a.device.type, torch.bfloat16):
        result = tilework.matmul(a.float(), b, epilogue=lambda x, v: x + v, operands={"v": v})
    assert_close(result, a.double() @ b.double() + v)


def test_a_gradient_is_refused(draw):
    a, b, residual = draw(9, 16), draw(16, 32), draw(9, 16).requires_grad_()
    with torch.no_grad():
        Gated().check(Gated()(a, b, residual, 1), a, b, residual, 1)
    with pytest.raises(ValueError, match=r"residual requires a gradient, .* with epilogue"):
        Gated()(a, b, residual, 1)


class Opaque:
    def __call__(self, x):
        return x


def test_an_opaque_function_cannot_be_recorded():
    a, message = torch.ones(8, 8, dtype=torch.float16), "cannot record epilogue, .* is a Opaque"
    run = functools.partial(tilework.matmul, epilogue=Opaque())
    with pytest.raises(TypeError, match=message):
        run(a.to("meta"), a.to("meta"))
    with pytest.raises(RuntimeError, match=message):
        torch.compile(lambda a: run(a, a), fullgraph=True, backend="eager")(a)
    with pytest.raises(TypeError, match=message):
        torch.compile(lambda a: run(a, a), backend="eager")(a)
