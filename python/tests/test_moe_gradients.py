"""The gradients of tilework.moe against float64, and against PyTorch's in the same type."""

import random

import pytest
import tilework
import tilework.language as tw
from derivatives import assert_as_accurate, assert_same_bits, derive

torch = pytest.importorskip("torch")
F = torch.nn.functional

NAMES = ("x", "w_up", "w_down", "weights")


def squared_relu(gate, up):
    return tw.square(tw.maximum(gate, 0)) * up


def clamped(gate, up):
    gate = gate.clamp(max=7)
    return gate * torch.sigmoid(1.702 * gate) * (up.clamp(-7, 7) + 1)


ACTIVATIONS = {
    "swiglu": lambda gate, up: F.silu(gate) * up,
    "geglu": lambda gate, up: F.gelu(gate) * up,
    "geglu_tanh": lambda gate, up: F.gelu(gate, approximate="tanh") * up,
    "gpt_oss": clamped,
    squared_relu: lambda gate, up: gate.relu().square() * up,
}


class Layer:
    """The weights of an expert without tokens are NaN, and so is a skipped entry's factor."""

    def __init__(
        self, device, rng, ids, experts, hidden=24, width=16, dtype="bf16", major="k",
        has_bias=False, gain=3, **keywords,
    ):  # fmt: skip
        self.ids, self.keywords = device.array(ids, "i64"), keywords
        is_unused = ~torch.isin(torch.arange(experts), self.ids.cpu())

        def draw(*shape, scale=1):
            return device.array(rng.standard_normal(shape) * scale, dtype)

        def draw_experts(*shape, scale=1):
            is_transposed = major == "k" and len(shape) == 2
            stack = draw(experts, *shape[:: -1 if is_transposed else 1], scale=scale)
            stack[is_unused] = torch.nan
            return stack.mT if is_transposed else stack

        weights = device.array(rng.uniform(0.1, 1, self.ids.shape), dtype)
        weights[(self.ids < 0) | (self.ids >= experts)] = torch.nan
        self.tensors = {
            "x": draw(len(ids), hidden),
            "w_up": draw_experts(hidden, 2 * width, scale=gain * max(hidden, 1) ** -0.5),
            "w_down": draw_experts(width, hidden, scale=max(width, 1) ** -0.5),
            "weights": weights,
        }
        if has_bias:
            self.tensors |= {"up_bias": draw_experts(2 * width), "down_bias": draw_experts(hidden)}
        self.d_out = draw(len(ids), hidden)

    def run(self, x, w_up, w_down, weights, **biases):
        return tilework.moe(x, w_up, w_down, self.ids, weights, **biases, **self.keywords)

    def run_in_pytorch(self, x, w_up, w_down, weights, up_bias=None, down_bias=None):
        activate, total = ACTIVATIONS[self.keywords.get("activation", "swiglu")], x * 0
        for expert in set(self.ids.flatten().tolist()) & set(range(len(w_up))):
            tokens, turns = torch.nonzero(self.ids == expert, as_tuple=True)
            both = x[tokens] @ w_up[expert] + (0 if up_bias is None else up_bias[expert])
            is_interleaved = self.keywords.get("interleaved")
            halves = (both[:, ::2], both[:, 1::2]) if is_interleaved else both.tensor_split(2, 1)
            rows = activate(*halves) @ w_down[expert]
            rows = rows if down_bias is None else rows + down_bias[expert]
            total = total.index_add(0, tokens, rows * weights[tokens, turns, None])
        return total

    def derive(self, function=None, **options):
        return derive(function or self.run, self.tensors, self.d_out, **options)

    def check(self, function=None, **options):
        found = self.derive(function, **options)
        assert_as_accurate(found, self.run_in_pytorch, self.tensors, self.d_out)
        return found


@pytest.mark.parametrize(
    ("tokens", "width", "keywords"),
    [
        (150, 136, {}),
        (20, 40, {"activation": "gpt_oss", "has_bias": True, "interleaved": True, "major": "n"}),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                (20, 21, {"activation": "geglu", "has_bias": True, "major": "n", "dtype": "f16"}),
                (300, 135, {"activation": "geglu_tanh", "has_bias": True, "interleaved": True}),
                (300, 72, {"activation": squared_relu, "interleaved": True, "major": "n"}),
                (90, 40, {"has_bias": True, "target": "sm_80"}),
                # The sigmoid's denominator overflows.
                (20, 16, {"activation": "geglu_tanh", "gain": 100}),
            ]
        ),
    ],
)
def test_variants(torch_device, rng, tokens, width, keywords):
    ids = rng.choice([-1, 0, 2, 4], (tokens, 2))
    layer = Layer(torch_device, rng, ids, 4, 72, width, max_ctas=3, **keywords)
    found = layer.check()
    for name in ("w_up", "w_down"):
        assert found[name].stride() == layer.tensors[name].stride()
    with torch.no_grad():
        assert_same_bits(found["result"], layer.run(**layer.tensors))


@pytest.mark.parametrize(
    ("shape", "experts", "hidden", "width"),
    [((0, 2), 3, 8, 8), ((3, 0), 3, 8, 8), ((3, 2), 0, 8, 8), ((3, 2), 3, 0, 8), ((3, 2), 3, 8, 0)],
    ids=["no tokens", "top 0", "no experts", "H of 0", "I of 0"],
)
@pytest.mark.slow
def test_empty_layers(torch_device, rng, shape, experts, hidden, width):
    Layer(torch_device, rng, rng.integers(0, 2, shape), experts, hidden, width).check()


@pytest.mark.slow
def test_the_widest_tiles(torch_device, rng):
    Layer(torch_device, rng, rng.integers(-1, 2, (380, 2)), 2, 256, 384, max_ctas=2).check()


@pytest.mark.parametrize("name", NAMES)
def test_one_gradient_alone(torch_device, rng, name):
    Layer(torch_device, rng, rng.integers(0, 3, (20, 2)), 3).check(needed=[name])


def test_what_is_saved(torch_device, rng):
    ids = rng.integers(-1, 40, (700, 3))
    layer, saved = Layer(torch_device, rng, ids, 40, 8, 8), []
    given = {name: each.requires_grad_() for name, each in layer.tensors.items()}
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        layer.run(**given)
    *inputs, sums, places, offsets, tokens, factors = saved
    assert list(map(id, inputs)) == [*(id(given[name]) for name in NAMES[:3]), id(layer.ids)]
    assert sums.shape == (ids.size, 16)
    assert places.shape == tokens.shape == factors.shape == (ids.size,)
    # A stable order makes the sums over an expert's rows repeat.
    flat = layer.ids.flatten()
    order = flat.argsort(stable=True)[(flat < 0).sum() :]
    assert places[order].tolist() == list(range(offsets[-1]))


@pytest.mark.parametrize("seed", range(24))
def test_random_layers(gpu, rng, seed):
    draw = random.Random(seed)
    experts = draw.choice([1, 8, 60, 300])
    ids = rng.integers(-1, experts + 1, (draw.choice([20, 200, 3000]), draw.choice([2, 8])))
    keywords = {
        "activation": draw.choice(list(ACTIVATIONS)),
        "interleaved": draw.random() < 0.4,
        "has_bias": draw.random() < 0.5,
        "major": draw.choice("kn"),
        "dtype": draw.choice(["bf16", "f16"]),
    }
    width = draw.randint(20, 400) & draw.choice([-1, -8])
    layer = Layer(gpu, rng, ids, experts, draw.randint(60, 600), width, gain=1, **keywords)
    assert_same_bits(layer.check(), layer.derive())


@pytest.mark.parametrize(
    "keywords", [{}, pytest.param({"activation": squared_relu}, marks=pytest.mark.slow)]
)
def test_under_the_compiler(torch_device, rng, keywords):
    layer = Layer(torch_device, rng, rng.integers(0, 3, (20, 2)), 3, **keywords)
    torch.compiler.reset()
    backend = "inductor" if torch_device.device == "cuda" else "aot_eager"
    compiled = torch.compile(layer.run, fullgraph=True, dynamic=not keywords, backend=backend)
    assert_same_bits(layer.check(compiled), layer.derive())


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_under_checkpointing(torch_device, rng, use_reentrant):
    layer = Layer(torch_device, rng, rng.integers(0, 3, (20, 2)), 3)
    given = [each.requires_grad_() for each in layer.tensors.values()]
    result = torch.utils.checkpoint.checkpoint(layer.run, *given, use_reentrant=use_reentrant)
    result.backward(layer.d_out)
    assert_same_bits([result, *(each.grad for each in given)], [*layer.derive().values()])


def test_under_autocast(torch_device, rng):
    layer = Layer(torch_device, rng, rng.integers(0, 3, (20, 2)), 3)
    with torch.autocast(torch_device.device, torch.bfloat16):
        found = layer.derive(dtype=torch.float32)
    assert found["w_up"].dtype == torch.float32
    assert_same_bits({name: each.bfloat16() for name, each in found.items()}, layer.check())


@pytest.mark.slow
def test_an_exported_program(torch_cpu, rng):
    layer = Layer(torch_cpu, rng, rng.integers(0, 3, (20, 2)), 3, activation=squared_relu)

    class Module(torch.nn.Module):
        def forward(self, **given):
            return layer.run(**given)

    layer.check(torch.export.export(Module(), (), layer.tensors).module())


def test_derivatives_that_do_not_exist(torch_cpu, rng):
    layer = Layer(torch_cpu, rng, [[0, 1]], 2)
    x, *others = layer.tensors.values()
    with pytest.raises(ValueError, match=r"x requires a gradient, .* under torch\.func"):
        torch.func.grad(lambda x: layer.run(x, *others).sum())(x)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="has a tangent"):
        layer.run(torch.autograd.forward_ad.make_dual(x, x), *others)
    x.requires_grad_()
    (d_x,) = torch.autograd.grad(layer.run(x, *others), x, layer.d_out, create_graph=True)
    with pytest.raises(RuntimeError, match=r"moe_backward .* no autograd formula"):
        d_x.sum().backward()
    for keywords in ({}, {"activation": "geglu"}):
        with pytest.raises(ValueError, match=r"x requires a gradient, .* with out"):
            layer.run(x, *others, out=torch.empty_like(x), **keywords)
        with pytest.raises(ValueError, match=r"x requires a gradient, .* for FP8 operands"):
            layer.run(x.to(torch.float8_e4m3fn), *others, **keywords)
    with pytest.raises(ValueError, match=r"gradients.py:\d+: .* arith.bitcast has no derivative"):
        layer.run(x, *others, activation=lambda gate, up: gate.view(tw.i32) * up).sum().backward()
