"""Runs each test that takes `device` on the emulator and, where there is one, on a GPU."""

import itertools
import os
import re
import tempfile

import ml_dtypes
import numpy as np
import pytest

DTYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "i8": np.int8,
    "i16": np.int16,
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


def thin(step, *axes):
    """Returns all combinations as parameters. All but each `step`-th diagonal are marked slow."""
    cases = (zip(*case, strict=True) for case in itertools.product(*map(enumerate, axes)))
    return [
        pytest.param(*values, marks=[pytest.mark.slow] if sum(places) % step else [])
        for places, values in cases
    ]


def pytest_addoption(parser):
    parser.addoption("--target", help="a chip such as sm_80; tests of what it lacks are skipped")
    parser.addoption("--variants", type=int, default=6, help="kernels in the property tests")
    parser.addoption("--cases", type=int, default=3, help="problems for each of those kernels")
    parser.addoption("--listings", type=int, default=10, help="generated kernels to disassemble")
    parser.addoption("--problems", type=int, default=3, help="of each family in test_spills.py")


def pytest_configure(config):
    """Keeps the tests out of the user's cache, and sanitizes. Workers inherit the variables."""
    if not hasattr(config, "workerinput"):
        os.environ.setdefault("TILEWORK_SANITIZE", "1")
        # Idle threads of BLAS spin on the cores of the other workers.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        os.environ.pop("TILEWORK_TUNING_FILE", None)
        os.environ["TILEWORK_TARGET"] = config.getoption("--target") or ""
        directory = tempfile.TemporaryDirectory()
        config.add_cleanup(directory.cleanup)
        os.environ["TILEWORK_CACHE_DIR"] = directory.name


def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "gpu" in item.fixturenames or "gpu" in map(str, parameters):
            item.add_marker("gpu")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Under --target, skips the tests that need what that chip lacks."""
    try:
        return (yield)
    except ValueError as error:
        target = item.config.getoption("--target")
        needs = r"needs (clusters|wgmma|the instructions of sm_90)[\w ]*"
        if target and (lack := re.search(f"{needs}, which {re.escape(target)} lacks", str(error))):
            pytest.skip(f"the test {lack[0]}")
        raise


@pytest.fixture
def gpu():
    torch = pytest.importorskip("torch", reason="GPU test skipped: PyTorch is not installed")
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("GPU test skipped: there is no GPU of sm_80 or later")
    return Torch(torch, "cuda")


@pytest.fixture
def emulator():
    return Emulator()


@pytest.fixture
def torch_cpu():
    return Torch(pytest.importorskip("torch"), "cpu")


@pytest.fixture(params=["emulator", "gpu"])
def device(request):
    return request.getfixturevalue(request.param)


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
