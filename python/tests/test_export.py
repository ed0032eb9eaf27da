"""tilework.export_kernels gives all that a call does."""

import ast
import functools
import re
import shlex

import commands
import numpy as np
import pytest
import tilework
from conftest import DTYPES


def replay(folder, text, arrays):
    """Follows the text, and returns the results."""
    for step in re.split(r"\n(?! )", text.strip()):
        if found := re.match(r"allocate (\w+): (\w+) (.*)", step):
            arrays[found[1]] = np.full(ast.literal_eval(found[3]), np.nan, DTYPES[found[2]])
        elif found := re.match(r"launch (.*) with", step):
            name, target, *flags = shlex.split(found[1])
            parameters = dict(each.removeprefix("-D").split("=", 1) for each in flags)
            values = []
            for value, view in re.findall(r"^    \w+ = (-?\w+)(.*)", step, re.MULTILINE):
                if not view:
                    values.append(int(value))
                    continue
                sizes, strides = map(ast.literal_eval, re.findall(r"\[.*?\]", view))
                strides = np.multiply(strides, arrays[value].itemsize)
                values.append(np.ndarray(sizes, arrays[value].dtype, arrays[value], 0, strides))
            tilework.compile(folder / name, target=target.split("=")[1], **parameters)(*values)
    return [arrays[name] for name in step.removeprefix("return ").split(", ")]


def test_the_steps_give_the_result_of_the_call(tmp_path, rng):
    names = "d_out", "q", "k", "v"
    arrays = {name: rng.standard_normal((1, 20, 1, 64)).astype(np.float16) for name in names}
    inputs = [arrays[name] for name in "qkv"]
    arrays["out"], arrays["lse"] = tilework.attention(*inputs, return_lse=True)
    text = tilework.export_kernels(tmp_path, tilework.attention_backward, **arrays)
    exact = tilework.attention_backward(**arrays)
    np.testing.assert_array_equal(replay(tmp_path, text, arrays), exact)
    commands.run("compile", tmp_path / "1_attention_backward.mlir", "--emit=ptx", check=True)


def test_the_choice_is_that_for_a_gpu(tmp_path):
    a = np.zeros((64, 16384), np.float16)
    export = functools.partial(tilework.export_kernels, tmp_path, tilework.matmul, a, a.T)
    assert export() != export(max_ctas=8).replace("max_ctas = 8", "max_ctas = 0")
    assert export() == export(max_ctas=132).replace("max_ctas = 132", "max_ctas = 0")


def test_a_copy_is_a_step(tmp_path):
    a = np.zeros((8, 9), np.float16)
    assert "\nassign new" in tilework.export_kernels(tmp_path, tilework.matmul, a, a.T)


def test_the_calls_of_autograd(tmp_path):
    a = pytest.importorskip("torch").ones(8, 8).half().requires_grad_()
    text = tilework.export_kernels(tmp_path, lambda: tilework.matmul(a, a).sum().backward())
    assert text.count("return") == len(list(tmp_path.iterdir())) == 3


def test_a_function_without_a_call(tmp_path):
    with pytest.raises(TypeError, match="must call tilework"):
        tilework.export_kernels(tmp_path, np.eye, 2)
