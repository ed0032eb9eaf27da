"""Runs each test that takes `device` on the emulator and, where there is one, on a GPU."""

import os
import tempfile

import ml_dtypes
import numpy as np
import pytest

DTYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "i32": np.int32,
    "i64": np.int64,
    "fp8": ml_dtypes.float8_e4m3fn,
}


class Emulator:
    """Holds data in NumPy arrays."""

    def array(self, values, dtype):
        return np.array(values, DTYPES[dtype], order="C")

    def numpy(self, array):
        return array.astype(np.float64)


class Torch:
    """Holds data in PyTorch tensors."""

    def __init__(self, torch, device):
        self.torch, self.device = torch, device

    def array(self, values, dtype):
        torch_dtype = getattr(self.torch, np.dtype(DTYPES[dtype]).name)
        tensor = self.torch.from_numpy(np.array(values, np.float64, order="C"))
        return tensor.to(self.device).to(torch_dtype)

    def numpy(self, array):
        return array.double().cpu().numpy()


def pytest_addoption(parser):
    parser.addoption("--variants", type=int, default=6, help="kernels in the property tests")
    parser.addoption("--cases", type=int, default=3, help="problems for each of those kernels")


def pytest_configure(config):
    """Keeps the tests out of the user's cache, and sanitizes. Workers inherit the variables."""
    if not hasattr(config, "workerinput"):
        os.environ.setdefault("TILEWORK_SANITIZE", "1")
        directory = tempfile.TemporaryDirectory()
        config.add_cleanup(directory.cleanup)
        os.environ["TILEWORK_CACHE_DIR"] = directory.name


def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "gpu" in item.fixturenames or "gpu" in map(str, parameters):
            item.add_marker("gpu")


@pytest.fixture
def gpu():
    torch = pytest.importorskip("torch", reason="GPU test skipped: PyTorch is not installed")
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("GPU test skipped: there is no Hopper GPU")
    return Torch(torch, "cuda")


@pytest.fixture
def torch_cpu():
    return Torch(pytest.importorskip("torch"), "cpu")


@pytest.fixture(params=["emulator", "gpu"])
def device(request):
    return Emulator() if request.param == "emulator" else request.getfixturevalue("gpu")


@pytest.fixture(params=["torch_cpu", "gpu"])
def torch_device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["cpu", "gpu"])
def device_flag(request):
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    return f"--device={request.param}"


@pytest.fixture
def rng():
    return np.random.default_rng(2026)
