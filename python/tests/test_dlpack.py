"""Arrays of other libraries, and living in one process with those."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
import tilework
from conftest import Emulator
from matrices import Output, assert_gemm, random_matrix


class Foreign:
    """Shows nothing of an array but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_strided_views_are_used_in_place(device, rng):
    a = random_matrix(device, rng, (70, 40), "f16")
    b = random_matrix(device, rng, (40, 50), "f16", "column")
    c = Output(device, (70, 50), "f32")
    out = Foreign(c.view)
    assert tilework.matmul(Foreign(a), b=Foreign(b), out=out) is out
    assert_gemm(device, c.view, a, b, "f32")

    c.view[...] = np.nan
    kernel = tilework.compile(tilework.KERNELS / "matmul.mlir", dtype="f16", out_dtype="f32")
    kernel(Foreign(a), Foreign(b.T), out)
    assert_gemm(device, c.view, a, b, "f32")
    c.assert_frame_is_intact()


class Legacy(Foreign):
    """An exporter from before DLPack 1.0."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy lacks DLPack 1.0")
def test_read_only_and_old_exporters(emulator, rng):
    a, b, c = (random_matrix(emulator, rng, (16, 16), "f16") for _ in range(3))
    a.flags.writeable = False
    tilework.matmul(Foreign(a), Legacy(b), out=Legacy(c))
    assert_gemm(emulator, c, a, b, "f16")
    with pytest.raises(ValueError, match="out is read-only"):
        tilework.matmul(b, b, out=Foreign(a))


def test_a_type_that_no_kernel_takes():
    with pytest.raises(TypeError, match="DLPack's type 5 of 64 bits"):
        tilework.matmul(*[Foreign(np.ones((2, 2), np.complex64))] * 2)


@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
def test_jax_arrays(rng, dtype):
    jax, host = pytest.importorskip("jax"), Emulator()
    jax.config.update("jax_platforms", "cpu")
    a, b = (host.array(rng.integers(-4, 5, shape), dtype) for shape in ((33, 32), (32, 17)))
    c = tilework.matmul(jax.numpy.asarray(a), jax.numpy.asarray(b), out_dtype="f32")
    assert_gemm(host, c, a, b, "f32")


USES = {
    "jax": """import jax
jax.config.update("jax_platforms", "cpu")
assert jax.jit(lambda x: x + 1)(1) == 2""",
    "torch": "import torch; assert torch.ones(2).sum() == 2",
    "triton": """from triton._C.libtriton import ir, llvm
llvm.init_targets()
ir.load_dialects(ir.context())""",
}
OURS = """import numpy, tilework
x = numpy.ones((8, 8), "float16")
assert (tilework.matmul(x, x) == 8).all()
assert "wgmma" in tilework.compile(tilework.KERNELS / "matmul.mlir", "sm_90a").ptx"""


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("package", USES)
def test_import_order(package, order):
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    steps = [USES[package], OURS][::order]
    subprocess.run([sys.executable, "-c", "\n".join(steps * 2)], check=True)
