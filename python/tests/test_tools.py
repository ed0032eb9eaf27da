"""The command-line tools, from a wheel or from the build tree."""

import io
import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import tilework
from commands import PACKAGE, ROOT, find, run

MATMUL = tilework.KERNELS / "matmul.mlir"

COPY = """
!type = !tw.param<"type", f32>
tw.kernel @copy(%x: memref<?x?x!type>, %first: !type, %y: memref<?x?x!type>) {
  tw.match_dims "mn,mn" %x, %y -> "" : memref<?x?x!type>, memref<?x?x!type>
  %zero = arith.constant 0 : i32
  %corner = arith.constant 0 : index
  %tile = tw.load %x[%zero, %zero] : memref<?x?x!type> -> !tw.regs<[4, 4], !type, #tw.cyclic<1>>
  tw.store %tile, %y[%zero, %zero] : !tw.regs<[4, 4], !type, #tw.cyclic<1>>, memref<?x?x!type>
  memref.store %first, %y[%corner, %corner] : memref<?x?x!type>
}
"""


def copy(directory, contents, *flags, first="0"):
    (directory / "ä b.npy").write_bytes(contents)
    files = ["--arg", "x=ä b.npy", "--arg", f"first={first}", "--out", "y=y.npy"]
    return run("run", *files, *flags, input=COPY, cwd=directory)


def encode(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def test_matmul_on_files(device_flag, rng, tmp_path):
    a, b = rng.integers(-4, 5, (131, 77)), rng.integers(-4, 5, (259, 77))
    np.save(tmp_path / "a.npy", a.astype(np.float32))
    np.save(tmp_path / "b.npy", b.astype(np.float64))
    files = ["--arg", "A=a.npy", "--arg", "B=b.npy", "--out", "C=c.npy"]
    result = run("run", MATMUL, device_flag, *files, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    c = np.load(tmp_path / "c.npy")
    assert c.dtype == np.float32
    np.testing.assert_allclose(c, a @ b.T, rtol=2**-8)


@pytest.mark.parametrize("flags", [[], ["-Dinterval=64", "-DBN=128"]])
@pytest.mark.parametrize("name", ["scaled", "biased", "grouped"])
def test_arrays_that_are_turned_off_need_no_file(name, flags, device_flag, rng, tmp_path):
    a, b = rng.integers(-4, 5, (9, 72)), rng.integers(-4, 5, (24, 72))
    arrays = {"A": a * 1.0, "B": b * 1.0} | {
        "scaled": {},
        "biased": {"bias": np.zeros(24)},
        "grouped": {"B": b[None] * 1.0, "offsets": np.int32([0, 9])},
    }[name]
    for key, array in arrays.items():
        np.save(tmp_path / f"{key}.npy", array)
    files = [*(f"--arg={key}={key}.npy" for key in arrays), "--out=C=c.npy"]
    kernel = tilework.KERNELS / f"{name}_matmul.mlir"
    result = run("run", kernel, device_flag, *flags, *files, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(np.load(tmp_path / "c.npy"), a @ b.T, rtol=2**-8)
    result = run("run", kernel, "-Drow_scales=true", *files, cwd=tmp_path)
    assert "argument rows is missing" in result.stderr


def test_an_output_that_is_never_written(tmp_path):
    result = run("run", MATMUL, "--out", "A=a.npy", cwd=tmp_path)
    assert "@matmul never writes A, so it is an input" in result.stderr


def test_gelu_example(device_flag, rng, tmp_path):
    x = rng.standard_normal((37, 300))
    np.save(tmp_path / "x.npy", x)
    files = ["--arg", "X=x.npy", "--out", "Y=y.npy"]
    result = run("run", ROOT / "examples/gelu.mlir", device_flag, *files, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    expected = x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=2e-6)


def test_fragments_in_main(device_flag):
    test = ROOT / "test/Execution/layouts.mlir"
    expected = [line.split(":", 1)[1] for line in test.read_text().splitlines() if "CHECK" in line]
    result = run("run", test, device_flag)
    assert sorted(map(str.strip, result.stdout.splitlines())) == sorted(map(str.strip, expected))


@pytest.mark.parametrize("name", ["row_scales", "q_buffer"])
def test_lane_maps_on_a_gpu(gpu, name):
    folder = ROOT / "test/Execution"
    source = folder / f"{name.replace('_', '-')}.mlir"
    command = [folder / f"Inputs/{name}.py", source, "gpu", find("run")]
    assert subprocess.run([sys.executable, *command]).returncode == 0


VALUES = np.arange(6).reshape(2, 3)


@pytest.mark.parametrize(
    "contents",
    [
        pytest.param(encode(VALUES.astype("<f2"), (2, 0)), id="version-2"),
        pytest.param(encode(VALUES.astype("<u1"), (3, 0)), id="version-3"),
        pytest.param(encode(VALUES.astype(">f8")), id="big-endian"),
        pytest.param(encode(np.asfortranarray(VALUES)), id="fortran-order"),
        pytest.param(encode(VALUES.astype(ml_dtypes.bfloat16).view("V2")), id="raw-bf16"),
    ],
)
def test_npy_forms(contents, tmp_path):
    result = copy(tmp_path, contents, "-Dtype=bf16", first="-0.5")
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), [[-0.5, 1, 2], [3, 4, 5]])


def test_integers_keep_their_type(tmp_path):
    assert copy(tmp_path, encode(-VALUES), "-Dtype=i16", first="7").returncode == 0
    y = np.load(tmp_path / "y.npy")
    assert y.dtype == np.int16
    np.testing.assert_array_equal(y, [[7, -1, -2], [-3, -4, -5]])


@pytest.mark.parametrize(
    ("contents", "first", "message"),
    [
        (b"1,2,3\n", "0", "is not a .npy file"),
        (b"\x93NUMPY\x09\x00\x00\x00\x00\x00", "0", "version other than 1, 2 or 3"),
        (encode(VALUES)[:40], "0", "ends within its header"),
        (encode(VALUES)[:-1], "0", "has 47 bytes of data, but its shape needs 48"),
        (encode(VALUES).replace(b"(2, 3)", b"(-2,3)"), "0", "without a valid shape"),
        (encode(VALUES.astype("U2")), "0", "other than booleans, integers or floats"),
        (encode(VALUES * 1j), "0", "holds complex numbers, but x takes i8"),
        (encode(VALUES.astype("i2").view("V2")), "0", "holds raw bytes"),
        (encode(VALUES[0]), "0", "x has 1 dimensions, but needs 2"),
        (encode(VALUES / 2), "0", "holds floats, but x takes i8"),
        (encode(VALUES * 100), "0", "holds an integer that is too large"),
        (encode(VALUES), "1.5", "first takes a number of type i8, not '1.5'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(contents, first, message, tmp_path):
    result = copy(tmp_path, contents, "-Dtype=i8", first=first)
    assert result.returncode == 1
    assert message in result.stderr
    assert not (tmp_path / "y.npy").exists()


def test_source_as_windows_saves_it(tmp_path):
    text = MATMUL.read_text()
    saved = tmp_path / "mein kernel ä.mlir"
    saved.write_bytes(text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    expected = run("opt", MATMUL).stdout
    assert "tw.kernel @matmul(%A" in expected
    assert run("opt", saved).stdout == expected
    assert tilework.compile(saved).name == "matmul"
    saved.write_bytes(text.encode("utf-16"))
    assert "is UTF-16 text; save it as UTF-8" in run("opt", saved).stderr


def test_compile_writes_ptx(tmp_path):
    assert run("compile", MATMUL, "--emit=ptx", "-o", tmp_path / "m.ptx").returncode == 0
    assert ".entry matmul(" in (tmp_path / "m.ptx").read_text()


def test_the_library_exports_only_its_c_api():
    command = ["nm", "-D", "--defined-only", "--just-symbols", PACKAGE / "libTilework.so"]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "tileworkKernelCreate" in symbols
    assert all(symbol.startswith("tilework") for symbol in symbols)
