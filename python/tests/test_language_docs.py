"""The Python kernels in the docs run as they are printed."""

import re
import runpy

import commands
import numpy as np
import tilework.language as tw


def run_blocks(page, path):
    blocks = re.findall(r"```python\n(.*?)```", (commands.ROOT / page).read_text(), re.DOTALL)
    path.write_text(
        "\n".join(blocks if "tutorial" in page else [each for each in blocks if "@tw." in each])
    )
    return runpy.run_path(str(path))


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_blocks("docs/python_tutorial.md", tmp_path / "tutorial.py")
    commands.run("schedule", "gram.mlir", "--sweep", "--count=30", check=True)
    assert names["silu"].specialize(rows=16).ir != names["silu"].ir


def test_the_readme(tmp_path, device, rng):
    softmax = run_blocks("README.md", tmp_path / "readme.py")["softmax"]
    x = device.array(rng.standard_normal((9, 300)), "f32")
    y, powers = device.array(np.full(x.shape, np.nan), "f32"), np.exp(device.numpy(x))
    softmax(x, y)
    np.testing.assert_allclose(device.numpy(y), powers / powers.sum(1, keepdims=True), rtol=1e-5)


def test_turns(tmp_path, device, rng):
    sum_tiles = run_blocks("docs/training.md", tmp_path / "training.py")["sum_tiles"]
    w = rng.integers(-9, 9, (2, 2, 300))
    sums = device.array(np.full((2, 4, 300), np.nan), "f32")
    sum_tiles(device.array(w, "f32"), sums)
    last_tiles = np.minimum(np.arange(300) // 128 * 2 + 1, 4)
    exact = w[..., ::64].cumsum(-1)[..., last_tiles].repeat(2, 1)
    np.testing.assert_array_equal(device.numpy(sums), exact)


def test_a_traced_kernel_under_the_compiler(tmp_path, torch_device, rng):
    torch, softmax = torch_device.torch, run_blocks("README.md", tmp_path / "readme.py")["softmax"]

    def function(x):
        y = torch.empty_like(x)
        softmax(x + 1, y)
        return y

    x = torch_device.array(rng.standard_normal((5, 40)), "f32")
    torch.testing.assert_close(torch.compile(function, fullgraph=True)(x), x.softmax(1))


def test_the_reference_names_what_exists():
    names = set(
        re.findall(r"(?<![/\w])tw\.(\w+)", (commands.ROOT / "docs/language.md").read_text())
    )
    assert len(names) > 30
    assert names <= set(tw.__all__)
