"""tilework.moe against float64, and what it refuses."""

import math
import random

import numpy as np
import pytest
import tilework
import tilework.language as tw
from conftest import thin
from matrices import Output


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def squared_relu(gate, up):
    return tw.square(tw.maximum(gate, 0)) * up


ACTIVATIONS = {
    "swiglu": lambda g, u: g * sigmoid(g) * u,
    "geglu": lambda g, u: g * (1 + np.vectorize(math.erf, "d")(g / 2**0.5)) / 2 * u,
    "geglu_tanh": lambda g, u: (
        g * (1 + np.tanh((2 / np.pi) ** 0.5 * (g + 0.044715 * g**3))) / 2 * u
    ),
    "gpt_oss": lambda g, u: g.clip(max=7) * sigmoid(1.702 * g.clip(max=7)) * (u.clip(-7, 7) + 1),
    squared_relu: lambda g, u: g.clip(min=0) ** 2 * u,
}
#: The activations and each expert's result are rounded, and then the sum.
TOLERANCES = {"bf16": 6e-3, "f16": 8e-4, "fp8": 4e-2}


class Layer:
    """The weights of an expert without tokens are NaN, and so is a skipped entry's factor."""

    def __init__(
        self, device, rng, ids, experts, hidden=72, width=40, dtype="bf16", major="k",
        has_bias=False, id_type="i32", weight_type="f32", **keywords,
    ):  # fmt: skip
        self.device, self.dtype, self.keywords = device, dtype, keywords
        self.ids = np.array(ids, np.int64)
        is_unused = ~np.isin(np.arange(experts), self.ids)

        def draw(name, shape, gain):
            """Returns an operand, and the values that it stands for."""
            values = rng.standard_normal(shape) * (1 if dtype == "fp8" else gain)
            is_stack = len(shape) == 3
            values[is_unused if is_stack else []] = np.nan
            if is_stack and major == "k":
                array = device.array(values.swapaxes(1, 2).copy(), dtype).swapaxes(1, 2)
            else:
                array = device.array(values, dtype)
            if dtype != "fp8":
                return array, device.numpy(array)
            blocks = [-(-size // 128) for size in shape]
            blocks[0] = shape[0]
            scales = device.array(rng.uniform(0.3, 1.5, blocks) * gain, "f32")
            keywords[f"{name}_block_scales"], spread = scales, device.numpy(scales)
            for axis in range(1, len(shape)):
                spread = spread.repeat(128, axis).take(range(shape[axis]), axis)
            return array, device.numpy(array) * spread

        operands, self.values = zip(
            draw("x", (len(self.ids), hidden), 1),
            draw("up", (experts, hidden, 2 * width), 3 * max(hidden, 1) ** -0.5),
            draw("down", (experts, width, hidden), max(width, 1) ** -0.5),
            strict=True,
        )
        is_skipped = (self.ids < 0) | (self.ids >= experts)
        weights = np.where(is_skipped, np.nan, rng.uniform(0.1, 1, self.ids.shape))
        weights = device.array(weights, weight_type)
        self.arguments = [*operands, device.array(self.ids, id_type), weights]
        for name, size in (("up_bias", 2 * width), ("down_bias", hidden)) if has_bias else ():
            values = rng.standard_normal((experts, size))
            values[is_unused] = np.nan
            keywords[name] = device.array(values, "bf16")

    def run(self, **options):
        return tilework.moe(*self.arguments, **self.keywords, **options)

    def find_reference(self):
        (x, up, down), weights = self.values, self.device.numpy(self.arguments[4])
        activate, total = ACTIVATIONS[self.keywords.get("activation", "swiglu")], np.zeros(x.shape)
        up_bias, down_bias = (
            self.device.numpy(self.keywords[name]) if name in self.keywords else np.zeros(len(up))
            for name in ("up_bias", "down_bias")
        )
        for expert in set(self.ids.flat) & set(range(len(up))):
            tokens, turns = np.nonzero(self.ids == expert)
            both = x[tokens] @ up[expert] + up_bias[expert]
            is_interleaved = self.keywords.get("interleaved")
            halves = (both[:, ::2], both[:, 1::2]) if is_interleaved else np.split(both, 2, 1)
            own = activate(*halves) @ down[expert] + down_bias[expert]
            np.add.at(total, tokens, own * weights[tokens, turns, None])
        return total

    def assert_right(self, result):
        expected = self.find_reference()
        errors = np.linalg.norm(self.device.numpy(result) - expected, axis=1)
        sizes = np.linalg.norm(expected, axis=1)
        assert np.linalg.norm(errors) <= TOLERANCES[self.dtype] * np.linalg.norm(sizes)
        assert (errors <= 5 * TOLERANCES[self.dtype] * sizes).all()

    def check(self, out_major="row", **options):
        dtype = "f16" if self.dtype == "f16" else "bf16"
        out = Output(self.device, self.values[0].shape, dtype, out_major)
        assert self.run(out=out.view, **options) is out.view
        self.assert_right(out.view)
        out.assert_frame_is_intact()


@pytest.mark.parametrize(
    ("ids", "experts"),
    [
        (np.zeros((0, 2)), 3),
        (np.zeros((3, 0)), 3),
        ([[0, 1]], 0),
        ([[2, 2]] * 40, 5),
        ([[-1, 4], [1, 2**31 - 1], [-(2**31), 3], [0, 0]], 4),
        ([[1023, 0], [512, 31], [32, 1024]], 1024),
        (np.arange(2200).reshape(-1, 2) % 97 - 2, 90),
    ],
    ids=["no tokens", "top 0", "no experts", "one expert", "skips", "1024 experts", "many entries"],
)
def test_routings(device, rng, ids, experts):
    Layer(device, rng, ids, experts, hidden=16, width=8).check()


def test_an_id_past_32_bits_is_skipped(device, rng):
    Layer(device, rng, [[2**32 + 1, 0], [1, -(2**32)]], 2, id_type="i64").check("column")


@pytest.mark.parametrize(
    ("tokens", "dtype", "keywords"),
    [
        (5, "f16", {"activation": "geglu", "has_bias": True, "major": "n"}),
        (300, "bf16", {"activation": "geglu_tanh", "has_bias": True, "interleaved": True}),
        (5, "bf16", {"activation": "gpt_oss", "has_bias": True, "interleaved": True, "major": "n"}),
        (300, "bf16", {"activation": squared_relu, "interleaved": True, "major": "n"}),
        (5, "fp8", {"has_bias": True}),
        (300, "fp8", {}),
    ],
)
def test_variants(device, rng, tokens, dtype, keywords):
    ids, width = rng.integers(-1, 2, (tokens, 2)), 256 if dtype == "fp8" else 135
    Layer(device, rng, ids, 3, 264, width, dtype, **keywords).check(max_ctas=3)


def test_many_experts_for_each_token(device, rng):
    ids = rng.integers(0, 6, (3, 19))
    Layer(device, rng, ids, 6, 1030, 8, has_bias=True, weight_type="bf16").check()


def test_without_wgmma(device, rng):
    Layer(device, rng, rng.integers(0, 3, (90, 2)), 3).check(target="sm_80")


@pytest.mark.parametrize("seed", range(40))
def test_random_layers(gpu, rng, seed):
    draw = random.Random(seed)
    dtype, experts = draw.choice(["bf16", "f16", "fp8"]), draw.choice([1, 8, 60, 300])
    ids = rng.integers(-1, experts + 1, (draw.choice([1, 20, 200, 3000]), draw.choice([2, 8])))
    keywords = {
        "activation": draw.choice(list(ACTIVATIONS)),
        "interleaved": dtype != "fp8" and draw.random() < 0.4,
        "has_bias": draw.random() < 0.5,
        "major": draw.choice("kn"),
        "id_type": draw.choice(["i32", "i64"]),
    }
    width = 128 * draw.randint(1, 3) if dtype == "fp8" else draw.randint(20, 400)
    Layer(gpu, rng, ids, experts, draw.randint(60, 600), width, dtype, **keywords).check()


@pytest.mark.parametrize(("dtype", "mode"), thin(2, ["bf16", "fp8"], ["batch_invariant", "fast"]))
def test_a_token_does_not_depend_on_the_batch(device, rng, dtype, mode):
    layer = Layer(device, rng, rng.integers(0, 2, (150, 2)), 2, 264, 128, dtype)
    together = device.numpy(layer.run(mode=mode, max_ctas=3))
    for index in (0, 3, 4):
        layer.arguments[index] = layer.arguments[index][7:8]
    if dtype == "fp8":
        layer.keywords["x_block_scales"] = layer.keywords["x_block_scales"][7:8]
    np.testing.assert_array_equal(device.numpy(layer.run(mode=mode)), together[7:8])


def test_a_graph_follows_the_routing(gpu, rng):
    layer = Layer(gpu, rng, np.arange(800).reshape(-1, 4) % 16, 16)
    graph = gpu.torch.cuda.CUDAGraph()
    with gpu.torch.cuda.graph(graph):
        result = layer.run()
    for experts in (1, 5, 20):
        layer.ids = rng.integers(0, experts, layer.ids.shape)
        layer.arguments[3].copy_(gpu.array(layer.ids, "i32"))
        graph.replay()
        layer.assert_right(result)


@pytest.mark.parametrize("keywords", [{}, {"activation": "swiglu"}, {"activation": squared_relu}])
def test_under_the_compiler(torch_device, rng, keywords):
    layer = Layer(torch_device, rng, [[0, 1], [2, 0]], 3, 16, 8, **keywords)
    call = torch_device.torch.compile(
        lambda *arguments: tilework.moe(*arguments, **keywords), fullgraph=True, backend="aot_eager"
    )
    layer.assert_right(call(*layer.arguments))


def zeros(*shape, dtype=np.float16):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"w_up": zeros(3, 16, 8)}, ValueError, r"must be \[T, H\], \[E, H, 2I\] and \[E, I, H\]"),
        ({"x": zeros(2, 16, dtype="f4")}, TypeError, "x is f32.* all must be bf16"),
        ({"w_up": zeros(1025, 16, 2), "w_down": zeros(1025, 1, 16)}, ValueError, "at most 1024"),
        ({"expert_ids": zeros(2, 2)}, TypeError, "expert_ids is f16"),
        ({"expert_ids": zeros(3, 2, dtype="i4")}, ValueError, "x has 2 tokens"),
        ({"weights": zeros(2, 1)}, ValueError, r"weights is \(2, 1\), but must be \(2, 2\)"),
        ({"up_bias": zeros(16)}, ValueError, r"up_bias is \(16,\), but must be \(3, 16\)"),
        ({"x_block_scales": zeros(2, 1)}, TypeError, "other types take none"),
        ({"activation": "relu"}, ValueError, "must be a function or one of swiglu"),
        ({"activation": None}, ValueError, "must be a function or one of swiglu"),
        ({"interleaved": "no"}, TypeError, "interleaved must be a bool"),
        ({"activation": lambda g, u: g.clamp(0)}, TypeError, "the activation is traced|clamp"),
        ({"activation": lambda x: x}, TypeError, r"test_moe.py:\d+: .* gets the gate and up"),
        ({"activation": lambda g, u: (g, u)}, TypeError, "must return one value"),
        ({"activation": lambda g, u: g - tw.max(u, 1)[:, None]}, ValueError, "must be elementwise"),
    ],
)
def test_errors(change, error, message):
    arguments = {"x": zeros(2, 16), "w_up": zeros(3, 16, 16), "w_down": zeros(3, 8, 16)}
    arguments |= {"expert_ids": zeros(2, 2, dtype="i4"), "weights": zeros(2, 2)}
    with pytest.raises(error, match=message):
        tilework.moe(**arguments | change)


def test_fp8_needs_whole_blocks(emulator, rng):
    with pytest.raises(ValueError, match="I must be a multiple of 128"):
        Layer(emulator, rng, [[0]], 1, 128, 64, "fp8").run()


def test_it_cannot_be_explained(emulator, rng):
    with pytest.raises(TypeError, match="moe has two GEMMs"):
        tilework.explain(tilework.moe, *Layer(emulator, rng, [[0]], 1).arguments)
