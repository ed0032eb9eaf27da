"""Kernels in which registers or memory are reused while the hardware may still need them."""

import re
from pathlib import Path

import commands
import numpy as np
import pytest
import sass
import tilework
from matrices import Output, assert_gemm, embed, random_matrix

KERNELS = Path(__file__).with_name("kernels")


def lower(name):
    flags = ["--tw-derive-waits", "--convert-tw-schedule-to-scf", "--convert-tw-to-nvvm"]
    return commands.run("opt", KERNELS / name, *flags, check=True).stdout


def multiply_from_registers(device, rng, kernel, m, n, k):
    a = random_matrix(device, rng, (m, k), "f16")
    b = random_matrix(device, rng, (k, n), "f16", "column")
    c = Output(device, (m, n), "f32")
    kernel(a, b, c.view)
    assert_gemm(device, c.view, a, b, "f32")


def multiply_from_a_slot(device, rng, kernel):
    a, b = (random_matrix(device, rng, (rows, 640)) for rows in (100, 72))
    c = Output(device, (100, 72), "f32")
    kernel(a, b, c.view)
    assert_gemm(device, c.view, a, b.T, "f32")


def square_in_place(device, rng, kernel):
    values = rng.integers(-3, 3, (64, 64))
    x, y = embed(device, values, "f16")[0], Output(device, (64, 64), "f16").view
    kernel(x, y, x)
    np.testing.assert_array_equal(device.numpy(x), (values + 1) @ (values + 1).T)


@pytest.mark.parametrize("k", [0, 128, 700])
def test_a_is_loaded_while_the_last_mma_runs(device, rng, k):
    multiply_from_registers(
        device, rng, tilework.compile(KERNELS / "a_in_registers.mlir"), 70, 120, k
    )


def test_a_is_loaded_while_the_last_mma_runs_on_a_full_gpu(gpu, rng):
    multiply_from_registers(
        gpu, rng, tilework.compile(KERNELS / "a_in_registers.mlir"), 512, 448, 2048
    )


def lower_without_operand_waits():
    text, count = re.subn(r".*nvvm.wgmma.wait.* 1\n", "", lower("a_in_registers.mlir"))
    assert count
    return text


def test_emulator_reads_registers_late(emulator, rng, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "0")
    kernel = tilework.compile(lower_without_operand_waits(), "sm_90a")
    with pytest.raises(RuntimeError, match="the registers of a running MMA are overwritten"):
        multiply_from_registers(emulator, rng, kernel, 64, 112, 700)


def test_ptxas_keeps_the_registers_of_a_running_mma():
    assert not sass.find_overwrites(sass.assemble((KERNELS / "a_in_registers.mlir").read_text()))
    assert sass.find_overwrites(sass.assemble(lower_without_operand_waits()))


def test_a_outlives_another_mma_of_its_shape(device, rng):
    q, k = (rng.integers(-2, 3, (rows, 64)) for rows in (64, 288))
    o = Output(device, (64, 64), "f32").view
    kernel = tilework.compile(KERNELS / "two_mmas.mlir")
    kernel(embed(device, q, "f16")[0], embed(device, k, "f16")[0], o)
    np.testing.assert_array_equal(device.numpy(o), np.maximum(q @ k.T, 0) @ k)


def test_ptxas_keeps_an_invariant_a_apart():
    listing = sass.assemble((KERNELS / "two_mmas.mlir").read_text())
    operands = re.findall(r"HGMMA\S* R\d+, (R\d+), gdesc\S*?(.tnspB)?,", listing)
    of_q, of_p = ({a for a, major in operands if major == each} for each in ("", ".tnspB"))
    assert of_q
    assert of_p
    assert not of_q & of_p


def test_threads_read_a_slot_that_is_released_late(device, rng):
    multiply_from_a_slot(device, rng, tilework.compile(KERNELS / "a_from_a_slot.mlir"))


def test_threads_and_tma_take_turns_at_an_array(device, rng):
    square_in_place(device, rng, tilework.compile(KERNELS / "in_place.mlir"))


@pytest.mark.parametrize(
    ("name", "run", "space", "earlier"),
    [
        ("a_from_a_slot.mlir", multiply_from_a_slot, "shared", "reads"),
        ("in_place.mlir", square_in_place, "global", "writes"),
    ],
)
def test_sanitizer_asks_for_the_proxy_fence(emulator, rng, monkeypatch, name, run, space, earlier):
    monkeypatch.setenv("TILEWORK_SANITIZE", "1")
    mutant = re.sub(rf".*nvvm.fence.proxy.*async.{space}.*", "", lower(name))
    with pytest.raises(RuntimeError, match=f"missing proxy fence.*\n.*a thread {earlier} it"):
        run(emulator, rng, tilework.compile(mutant, "sm_90a"))


def test_a_reduction_is_not_sunk_into_a_branch(device, rng):
    text = commands.run("opt", KERNELS / "row_sums.mlir", "--control-flow-sink", check=True).stdout
    values = rng.integers(-9, 9, (64, 16))
    sums = device.array(np.full(64, np.nan), "f32")
    tilework.compile(text)(device.array(values, "f32"), sums)
    np.testing.assert_array_equal(device.numpy(sums), values.sum(1))
