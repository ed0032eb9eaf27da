"""The library functions inside PyTorch programs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilework
from commands import ROOT, run
from matrices import assert_gemm, random_matrix

torch = pytest.importorskip("torch")
pytest.importorskip("tilework.torch_ops")


def list_calls(device, rng):
    def draw(*shape, dtype="bf16"):
        return device.array(rng.standard_normal(shape), dtype)

    ends, bounds = (device.array(each, "i32") for each in ([5, 5, 24], [0, 9, 20]))
    return {
        "dense": ("matmul", (draw(24, 32), draw(32, 40)), {}),
        "scaled": (
            "matmul",
            (draw(24, 32, dtype="fp8"), draw(40, 32, dtype="fp8").T),
            {"row_scales": draw(24, dtype="f32"), "out_dtype": torch.float32},
        ),
        "grouped": ("grouped_matmul", (draw(24, 32), draw(3, 32, 16), ends), {"max_ctas": 2}),
        "batched": ("attention", [draw(2, 9, 2, 16) for _ in "qkv"], {"causal": True}),
        "packed": (
            "attention",
            [draw(20, 2, 16) for _ in "qkv"],
            {"cu_seqlens_q": bounds, "cu_seqlens_k": bounds, "return_lse": True, "scale": 0.5},
        ),
        "decode": ("attention", [draw(2, s, 2, 16) for s in (1, 9, 9)], {"return_lse": True}),
    }


CALLS = ["dense", "scaled", "grouped", "batched", "packed", "decode"]


def first(result):
    return result[0] if isinstance(result, tuple) else result


@pytest.mark.parametrize("call", CALLS)
def test_opcheck(torch_device, rng, call):
    name, args, kwargs = list_calls(torch_device, rng)[call]
    checks = ["test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
    # That check compares arguments in a way that PyTorch lacks for FP8.
    checks += ["test_schema"] * (call != "scaled")
    out = torch.zeros_like(first(getattr(tilework, name)(*args, **kwargs)))
    for op, values in ((name, args), (f"{name}_out", (out, *args))):
        torch.library.opcheck(
            getattr(torch.ops.tilework, op), tuple(values), kwargs, test_utils=checks
        )


@pytest.mark.parametrize("call", CALLS)
def test_compiled_calls_equal_eager_ones(torch_device, rng, call):
    name, args, kwargs = list_calls(torch_device, rng)[call]
    kwargs["mode"] = "batch_invariant"
    function = getattr(tilework, name)

    def both(out):
        function(*args, **kwargs, out=out)
        return function(*args, **kwargs)

    torch.compiler.reset()
    expected = function(*args, **kwargs)
    out = torch.full_like(first(expected), torch.nan)
    compiled = torch.compile(both, fullgraph=True)
    # The second call has a plan, and skips the dispatcher.
    for _ in range(2):
        torch.testing.assert_close(compiled(out), expected, rtol=0, atol=0)
    assert torch.equal(out, first(expected))


def test_tracing_registers_the_ops():
    script = """if True:
        import tilework, torch
        f = torch.compile(lambda x: tilework.matmul(x, x.T, out_dtype="f32"), fullgraph=True,
                          dynamic=True, backend="aot_eager")
        for rows in (3, 20):
            assert torch.equal(f(torch.ones(rows, 8).half()), torch.full((rows, rows), 8.0))
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_export():
    class Layer(torch.nn.Module):
        def forward(self, x):
            return tilework.matmul(x, x)

    exported = torch.export.export(Layer(), (torch.ones(8, 8).half(),))
    assert "torch.ops.tilework.matmul.default" in exported.graph_module.code


def test_repeated_calls_follow_their_arguments(torch_device, rng):
    """A repeated call skips the checks, so vary all that they look at."""
    pool = torch_device.array(rng.standard_normal(6000), "bf16")
    for _ in range(150):
        a, b, c = (
            pool[start : start + 256].view(16, 16)
            for start in rng.choice([0, 1, 128, 512, 1024, 2048, 2051, 4096], 3)
        )
        b = b.T if rng.random() < 0.3 else b
        pool.normal_()
        inputs = a.clone(), b.clone()
        result = tilework.matmul(a, b, out=c) if rng.random() < 0.7 else tilework.matmul(a, b)
        assert_gemm(torch_device, result, *inputs, "bf16")


@pytest.mark.parametrize("has_lengths", [False, True])
def test_repeated_calls_with_temporaries(torch_device, rng, has_lengths):
    for used in (2100, 900, 1500):
        q, k, v = (
            torch_device.array(rng.standard_normal((1, rows, heads, 16)), "f16")
            for rows, heads in ((1, 2), (2100, 1), (2100, 1))
        )
        lengths = {"seqused_k": torch_device.array([used], "i32")} if has_lengths else {}
        keys, values = (each[0, : used if has_lengths else None, 0].double() for each in (k, v))
        exact = (q.double() @ keys.T / 4).softmax(-1) @ values
        torch.testing.assert_close(
            tilework.attention(q, k, v, **lengths).double(), exact, rtol=0, atol=2e-4
        )


def test_threads_on_their_own_streams(gpu, rng):
    def multiply(operands):
        with torch.cuda.stream(torch.cuda.Stream()):
            results = [
                tilework.matmul(*operands, scheduler="split = split_k<4>") for _ in range(200)
            ]
            torch.cuda.current_stream().synchronize()
        return results

    problems = [
        [random_matrix(gpu, rng, shape) for shape in ((64, 2048), (2048, 128))] for _ in range(6)
    ]
    torch.cuda.synchronize()
    with ThreadPoolExecutor(6) as pool:
        for operands, results in zip(problems, pool.map(multiply, problems), strict=True):
            assert_gemm(gpu, results[0], *operands, "bf16")
            assert all(torch.equal(each, results[0]) for each in results)


def test_a_device_that_is_not_the_current_one(gpu, rng):
    if torch.cuda.device_count() < 2:
        pytest.skip("GPU test skipped: there is only one GPU")
    for index in (0, 1, 1, 0):
        a, b = (random_matrix(gpu, rng, (64, 64)).to(f"cuda:{index}") for _ in range(2))
        assert_gemm(gpu, tilework.matmul(a, b), a, b, "bf16")
    assert torch.cuda.current_device() == 0


LATE_OFFSETS = """
tw.kernel @late(%value: i32, %offsets: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %naps = arith.constant 20 : index
  %nanoseconds = arith.constant 100000 : i32
  nvvm.griddepcontrol launch_dependents
  scf.for %i = %c0 to %naps step %c1 {
    nvvm.nanosleep %nanoseconds
  }
  memref.store %value, %offsets[%c1] : memref<?xi32>
}
"""


@pytest.mark.parametrize("pdl", [True, False])
def test_offsets_that_the_previous_kernel_writes_late(gpu, rng, pdl):
    late, offsets = tilework.compile(LATE_OFFSETS), gpu.array([0, 256, 256], "i32")
    a, b = (gpu.array(rng.standard_normal(shape), "bf16") for shape in ((256, 64), (2, 64, 128)))
    for expert in (0, 1, 0, 1):
        out = gpu.array(np.full((256, 128), np.nan), "bf16")
        late(256 * (1 - expert), offsets)
        tilework.grouped_matmul(a, b, offsets, out=out, pdl=pdl)
        assert_gemm(gpu, out, a, b[expert], "bf16")


def test_the_transformer_example(gpu):
    script = ROOT / "examples/transformer_layer.py"
    subprocess.run([sys.executable, script, "--length=300"], check=True)


def test_the_c_example(gpu, tmp_path):
    flags = [
        "-Dout_dtype=f32",
        "-Dscheduler=split = stream_k",
        "--emit=shared",
        "-o",
        "libmatmul.so",
    ]
    run("compile", tilework.KERNELS / "matmul.mlir", *flags, cwd=tmp_path, check=True)
    command = ["nvcc", ROOT / "examples/c/matmul.c", "-I.", "-L.", "-lmatmul", "-Xlinker=-rpath=."]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output("./a.out", cwd=tmp_path, text=True) == "0 wrong elements\n"
