"""Autograd for `attention`, against PyTorch's own in float64."""

import pytest
import tilework

torch = pytest.importorskip("torch")
from torch.utils.checkpoint import checkpoint  # noqa: E402


def stock(q, k, v, sinks):
    """Returns causal attention and its log-sum-exp, with the softmax in at least f32."""
    q, k, v = (
        each.repeat_interleave(q.shape[2] // each.shape[2], 2).transpose(1, 2) for each in (q, k, v)
    )
    scores = (q @ k.mT * q.shape[-1] ** -0.5).to(sinks.dtype)
    scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    scores = torch.cat([scores, sinks[:, None, None].expand(*scores.shape[:-1], 1)], -1)
    return (scores.softmax(-1)[..., :-1].to(v.dtype) @ v).transpose(1, 2), scores.logsumexp(-1)


def ours(q, k, v, sinks):
    return tilework.attention(q, k, v, causal=True, sinks=sinks, return_lse=True)


def differentiate(function, values, gradients):
    leaves = [each.detach().requires_grad_() for each in values]
    results = function(*leaves)
    gradients = [each.to(result.dtype) for each, result in zip(gradients, results, strict=True)]
    return torch.autograd.grad(results, leaves, gradients)


def draw(device, rng, length=70, depth=64, dtype="bf16"):
    def array(*shape, dtype=dtype):
        return device.array(rng.standard_normal(shape), dtype)

    q, k, v, d_out = (array(1, length, heads, depth) for heads in (2, 1, 1, 2))
    return (q, k, v, array(2, dtype="f32")), (d_out, array(1, 2, length, dtype="f32"))


def assert_as_exact_as_stock(values, gradients):
    exact = differentiate(stock, [each.double() for each in values], gradients)
    found, usual = (differentiate(each, values, gradients) for each in (ours, stock))
    for own, other, right in zip(found[:3], usual, exact, strict=False):
        assert (own - right).abs().max() <= 2 * (other - right).abs().max()
    torch.testing.assert_close(found[3].double(), exact[3], rtol=0.03, atol=0.1)


def test_errors_are_at_most_twice_those_of_pytorch(torch_device, rng):
    assert_as_exact_as_stock(*draw(torch_device, rng))


@pytest.mark.parametrize("dtype", ["bf16", "f16"])
@pytest.mark.parametrize("depth", [64, 128, 256])
def test_errors_of_long_sequences(gpu, rng, depth, dtype):
    assert_as_exact_as_stock(*draw(gpu, rng, 3000, depth, dtype))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda: lambda *values: checkpoint(ours, *values, use_reentrant=False),
        lambda: torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True),
        pytest.param(lambda: torch.compile(ours, fullgraph=True), marks=pytest.mark.slow),
    ],
    ids=["checkpoint", "dynamic", "inductor"],
)
def test_wrapped_calls_give_the_same_bits(torch_device, rng, wrap):
    problem = draw(torch_device, rng)
    torch.compiler.reset()
    found, eager = (differentiate(each, *problem) for each in (wrap(), ours))
    assert all(map(torch.equal, found, eager))


def test_the_function_under_the_compiler(torch_device, rng):
    (q, k, v, sinks), (d_out, d_lse) = problem = draw(torch_device, rng)
    options = {"causal": True, "sinks": sinks, "d_lse": d_lse, "return_d_sinks": True}

    def function(d_out):
        return tilework.attention_backward(d_out, q, k, v, *ours(q, k, v, sinks), **options)

    found = torch.compile(function, backend="aot_eager", fullgraph=True)(d_out)
    assert all(map(torch.equal, found, differentiate(ours, *problem)))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_padding_gives_the_next_layer_no_nan(torch_device, rng, is_compiled):
    (q, k, v, _), _ = draw(torch_device, rng, depth=72)
    q, k, v = q[0], k[0], v[0]
    offsets = torch_device.array([3, 30, 51], "i32")

    def attend(q):
        return tilework.attention(q, k, v, cu_seqlens_q=offsets, cu_seqlens_k=offsets)

    expected = attend(q)[3:51]
    function = torch.compile(attend, backend="aot_eager", fullgraph=True) if is_compiled else attend
    function(q.requires_grad_())
    # The allocator is likely to give this memory to the result.
    torch.full_like(q, torch.nan)
    found = function(q)
    assert torch.equal(found[3:51], expected)
    assert not found[:3].any()
    assert not found[51:].any()


def test_a_tensor_for_a_number_under_the_compiler(torch_device, rng):
    (q, k, v, _), (d_out, _) = draw(torch_device, rng)

    def function(scale, left):
        options = {"scale": scale, "window_size": (left, 0)}
        saved = tilework.attention(q, k, v, return_lse=True, **options)
        return tilework.attention_backward(d_out, q, k, v, *saved, **options)

    found = torch.compile(function, backend="aot_eager")(torch.tensor(0.25), torch.tensor(9))
    assert all(map(torch.equal, found, function(0.25, 9)))


def test_numbers_that_change_under_the_compiler(torch_device, rng):
    (q, k, v, _), (d_out, _) = draw(torch_device, rng)
    offsets = torch_device.array([0, 30, 70], "i32")

    def attend(q, k, v, longest, scale):
        options = {"cu_seqlens_q": offsets, "cu_seqlens_k": offsets, "scale": scale}
        out, lse = tilework.attention(q, k, v, max_seqlen_q=longest, return_lse=True, **options)
        with torch.no_grad():
            own = tilework.attention_backward(d_out[0], q, k, v, out, lse, **options)
        return out, own[0]

    compiled = torch.compile(attend, backend="aot_eager", fullgraph=True)
    leaf = q[0].requires_grad_()
    for numbers in (40, 0.1), (50, 0.2):
        out, own = compiled(leaf, k[0], v[0], *numbers)
        assert torch.equal(own, attend(leaf, k[0], v[0], *numbers)[1])
        assert torch.equal(own, torch.autograd.grad(out, leaf, d_out[0])[0])


def test_a_plan_takes_arguments_with_gradients(torch_device, rng):
    (q, k, v, _), _ = draw(torch_device, rng)
    plain = tilework.plan_attention(q, k, v)
    assert tilework.plan_attention(q.requires_grad_(), k, v).shape == plain.shape


def test_a_second_derivative_is_refused(torch_device, rng):
    (q, *others), _ = draw(torch_device, rng)
    result = ours(q.requires_grad_(), *others)[0]
    (gradient,) = torch.autograd.grad(result.sum(), q, create_graph=True)
    with pytest.raises(RuntimeError, match="attention_backward has no autograd formula"):
        gradient.sum().backward()


def test_the_bits_repeat_beside_another_kernel(gpu, rng):
    problem, other = draw(gpu, rng, 9000, 128), torch.randn(8192, 8192, device="cuda")
    first = differentiate(ours, *problem)
    for _ in range(5):
        with torch.cuda.stream(torch.cuda.Stream()):
            other @ other
        assert all(map(torch.equal, differentiate(ours, *problem), first))


def test_memory_grows_with_the_tokens(gpu, rng):
    """The result, dq, and dk with dv each take as much as q, and the sums of dq twice that."""
    values, gradients = draw(gpu, rng, 65536)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    differentiate(ours, values, gradients)
    assert torch.cuda.max_memory_allocated() - before <= 5.5 * values[0].nbytes
