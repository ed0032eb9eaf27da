"""The derivatives of `matmul`, and `tilework.nn.Linear`."""

import pytest
import tilework

torch = pytest.importorskip("torch")
nn = pytest.importorskip("tilework.nn")
from torch.autograd import forward_ad  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402


@pytest.fixture
def draw(torch_device, rng):
    return lambda *shape, dtype="f16": torch_device.array(rng.standard_normal(shape), dtype)


def assert_near(found, exact, roundoff=2e-3):
    for each, wanted in zip(found, exact, strict=True):
        assert each.shape == wanted.shape
        assert (each.double() - wanted).abs().max() <= roundoff * wanted.abs().max()


def affine(a, b, bias):
    return a @ b + bias


def ours(a, b, bias, **options):
    return tilework.matmul(a, b, bias=bias, **options)


def differentiate(function, values, gradient):
    leaves = [each.detach().requires_grad_() for each in values]
    result = function(*leaves)
    return result, *torch.autograd.grad(result, leaves, gradient.to(result.dtype))


def doubled(values):
    return [each.double() for each in values]


@pytest.mark.parametrize(
    ("of_a", "of_b"), [((), ()), ((2, 3), ()), ((), (2,)), ((2,), (2,)), ((2, 1), (1, 3))]
)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_gradients(draw, of_a, of_b, is_transposed):
    b = draw(*of_b, 24, 16).mT if is_transposed else draw(*of_b, 16, 24)
    values = draw(*of_a, 9, 16), b, draw(24)
    gradient = draw(*affine(*values).shape)
    found = differentiate(ours, values, gradient)
    assert_near(found, differentiate(affine, doubled(values), gradient))
    assert [each.dtype for each in found] == [torch.float16] * 4
    assert of_b or found[2].stride() == b.stride()


@pytest.mark.parametrize(("rows", "columns"), [((2, 9), (24,)), ((2, 9, 1), (1, 24)), ((), (1,))])
def test_gradients_under_scales(draw, rows, columns):
    values, gradient = (draw(2, 9, 16), draw(16, 24), draw(24, dtype="f32")), draw(2, 9, 24)
    scales = {"row_scales": draw(*rows, dtype="f32"), "column_scales": draw(*columns)}
    factors = scales["row_scales"].reshape(*rows[:2], 1) * scales["column_scales"].double()
    found = differentiate(lambda *v: ours(*v, **scales, out_dtype="f32"), values, gradient)
    exact = differentiate(lambda a, b, bias: a @ b * factors + bias, doubled(values), gradient)
    assert_near(found, exact)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: torch.compile(f, fullgraph=True),
        lambda f: torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager"),
        lambda f: lambda *values: checkpoint(f, *values, use_reentrant=False),
        lambda f: lambda a, b, bias: torch.ops.tilework.matmul(a, b, bias=bias),
    ],
    ids=["compile", "dynamic", "checkpoint", "op"],
)
def test_gradients_elsewhere(draw, wrap):
    pytest.importorskip("tilework.torch_ops")
    torch.compiler.reset()
    values, gradient = (draw(2, 9, 16), draw(24, 16).T, draw(24)), draw(2, 9, 24)
    exact = differentiate(affine, doubled(values), gradient)
    assert_near(differentiate(wrap(ours), values, gradient), exact)


def push_forward(function, values):
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(each, each.flip(0)) for each in values]
        return [forward_ad.unpack_dual(function(*duals)).tangent]


def differentiate_twice(function, values):
    leaves = [each.detach().requires_grad_() for each in values]
    first = torch.autograd.grad(function(*leaves).square().mean(), leaves[0], create_graph=True)
    return torch.autograd.grad(first[0].sum(), leaves)


def sample_gradients(function, values):
    gradient = torch.func.grad(lambda b, row: function(row[None], b, values[2]).square().sum())
    return [torch.vmap(gradient, (None, 0))(values[1], values[0])]


@pytest.mark.parametrize(
    "derive",
    [
        push_forward,
        differentiate_twice,
        sample_gradients,
        lambda f, values: torch.func.jvp(f, tuple(values), tuple(each.flip(0) for each in values)),
        lambda f, values: torch.func.grad(lambda *v: f(*v).sum(), (0, 1, 2))(*values),
    ],
    ids=["forward", "twice", "vmap", "jvp", "grad"],
)
def test_other_derivatives(draw, derive):
    values = draw(5, 16), draw(16, 8), draw(8)
    assert_near(derive(ours, values), derive(affine, doubled(values)), 4e-3)


def test_derivatives_that_do_not_exist(draw):
    pytest.importorskip("tilework.torch_ops")
    x, q = draw(8, 16).requires_grad_(), draw(1, 2, 1, 16).requires_grad_()
    ends, fp8 = draw(1, dtype="i32").fill_(8), draw(16, 16, dtype="fp8")
    for call, message in [
        (lambda: tilework.matmul(x, x.T, row_scales=x[:, 0]), "row_scales .* none for scales"),
        (lambda: tilework.matmul(fp8, fp8.T, bias=x[0]), "bias .* none for FP8 operands"),
        (lambda: tilework.matmul(x, x.T, out=draw(8, 8)), "a .* none with out"),
        (
            lambda: tilework.grouped_matmul(x, x.T[None], ends, expert_scales=x[0, :1]),
            "expert_scales .* none for those scales",
        ),
        (lambda: tilework.attention(q, q, q, out=draw(1, 2, 1, 16)), "q .* none with out"),
        (lambda: tilework.attention(q, q, q, page_table=ends[None] * 0), "q .* with page_table"),
        (lambda: tilework.attention(q, q, q, mask_mod=lambda b, h, i, j: i >= j), "q .* mask_mod"),
    ]:
        with torch.no_grad():
            call()
        torch.compiler.reset()
        for function in (call, torch.compile(call, backend="aot_eager")):
            with pytest.raises(ValueError, match=message):
                function()
    with pytest.raises(ValueError, match=r"attention under torch\.func"):
        torch.func.jvp(lambda q: tilework.attention(q, q, q), (q.detach(),), (q.detach(),))


@pytest.mark.parametrize("shape", [(16,), (0, 16), (3, 16), (2, 3, 16)])
@pytest.mark.parametrize("has_bias", [False, True])
def test_linear_trains_under_autocast(draw, shape, has_bias):
    x = draw(*shape, dtype="f32")
    theirs = torch.nn.Linear(16, 24, has_bias, x.device)
    layer = nn.Linear(16, 24, has_bias, x.device)
    layer.load_state_dict(theirs.state_dict())
    with torch.autocast(x.device.type, torch.float16):
        result = layer(x)
    exact = theirs.double()(x.double())
    for each in (result, exact):
        each.square().sum().backward()
    assert (result.shape, result.dtype) == (exact.shape, torch.float16)
    assert all(each.grad.dtype == torch.float32 for each in layer.parameters())
    assert_near(*([each.grad for each in m.parameters()] for m in (layer, theirs)), 4e-3)


def test_a_layer_shares_its_parameters(draw):
    x = draw(3, 16)
    theirs = torch.nn.Linear(16, 8, False, x.device, x.dtype).eval()
    layer = nn.Linear.from_module(theirs, mode="batch_invariant")
    assert (layer.weight is theirs.weight, layer.bias, layer.training) == (True, None, False)
    assert_near([layer(x)], [x.double() @ theirs.weight.double().T])


def test_only_what_a_gradient_needs_is_saved(draw):
    x, weight = draw(8, 8).requires_grad_(), draw(8, 8)
    hidden = x.clone()
    hidden += tilework.matmul(hidden, weight)
    hidden.sum().backward()
    assert_near([x.grad], [(1 + weight.double().sum(1)).expand(8, 8)])


def test_derivatives_that_transforms_would_drop(draw):
    a, scales = draw(8, 8), draw(2, 8)
    scaled = torch.vmap(lambda each: tilework.matmul(a, a, row_scales=each))
    with pytest.raises(ValueError, match="row_scales requires a gradient"):
        torch.func.grad(lambda each: scaled(each).sum())(scales)
    with pytest.raises(ValueError, match="row_scales requires a gradient"):
        torch.func.jvp(scaled, (scales,), (scales,))

    def push(function):
        return lambda x: torch.func.jvp(function, (x,), (a,))[1]

    with pytest.raises(ValueError, match="no forward derivative of a forward"):
        push(push(lambda x: tilework.matmul(x, x)))(a)


def test_layers_that_cannot_be_converted():
    class Adapted(torch.nn.Linear):
        pass

    hooked = torch.nn.Linear(8, 8)
    hooked.register_forward_hook(lambda *args: 2 * args[-1])
    with pytest.raises(TypeError, match="a Adapted may compute"):
        nn.Linear.from_module(Adapted(8, 8))
    with pytest.raises(ValueError, match="has hooks"):
        nn.Linear.from_module(hooked)
    with pytest.raises(ValueError, match="mode is 'quick'"):
        nn.Linear(8, 8, mode="quick")
    with pytest.raises(ValueError, match="in_features is 8"):
        nn.Linear(8, 8)(torch.ones(2, 3))
    assert nn.Linear.from_module(nn.Linear(8, 8, mode="fast")).mode == "fast"
