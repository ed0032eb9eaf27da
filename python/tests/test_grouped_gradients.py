"""The gradients of tilework.grouped_matmul against float64, and PyTorch's in the same type."""

import itertools

import pytest
import tilework
from derivatives import assert_as_accurate, assert_same_bits, derive

torch = pytest.importorskip("torch")

#: Rows 0 to 2 and from 90 on are in no group.
BOUNDS = [3, 40, 40, 47, 90]
ROWS = 96


def multiply_in_pytorch(
    a, b, offsets, bias=None, row_scales=None, column_scales=None, expert_scales=None,
    expert_ids=None, gather=None, scatter=None,
):  # fmt: skip
    """Gives zeros in the rows that Tilework does not write."""
    experts = range(len(b)) if expert_ids is None else expert_ids.tolist()
    spans = list(itertools.pairwise([0, *offsets.tolist()]))[-len(experts) :]
    result = a.new_zeros(len(a if gather is None else gather), b.shape[2])
    for expert, span in zip(experts, spans, strict=True):
        if expert >= 0:
            rows = torch.arange(*span, device=a.device)
            own = a[rows if gather is None else gather[rows]] @ b[expert]
            own = own if row_scales is None else own * row_scales.expand(len(result))[rows, None]
            for scales in (column_scales, expert_scales):
                own = own if scales is None else own * scales[expert]
            own = own if bias is None else own + bias[expert]
            result = result.index_add(0, rows if scatter is None else scatter[rows], own)
    return result


@pytest.fixture
def draw(torch_device, rng):
    return lambda *shape: torch_device.array(rng.standard_normal(shape), "bf16")


def check(tensors, constants, d_out, function=tilework.grouped_matmul):
    """The gradient is NaN where the result is not written."""

    def run(function, **given):
        like = given["a"].dtype
        own = {k: v.to(like) if v.is_floating_point() else v for k, v in constants.items()}
        return function(**given, **own)

    is_written = run(multiply_in_pytorch, **tensors).ne(0).any(1, keepdim=True)
    d_out = d_out.where(is_written, torch.nan)
    found = derive(lambda **given: run(function, **given), tensors, d_out)
    found["result"] = found["result"].where(is_written, 0)
    assert_as_accurate(found, lambda **given: run(multiply_in_pytorch, **given), tensors, d_out)
    return found


@pytest.mark.parametrize("major", [pytest.param("row", marks=pytest.mark.slow), "column"])
def test_operands_and_bias(torch_device, draw, major):
    b = draw(4, 24, 40) if major == "row" else draw(4, 40, 24).mT
    tensors = {"a": draw(ROWS, 24), "b": b, "bias": draw(4, 40)}
    tensors["a"][:3], tensors["a"][90:] = torch.nan, torch.nan
    found = check(tensors, {"offsets": torch_device.array(BOUNDS, "i32")}, draw(ROWS, 40))
    assert found["b"].stride() == b.stride()


@pytest.mark.parametrize(
    "scales", [pytest.param("constant", marks=pytest.mark.slow), "each", "one"]
)
def test_routing_and_scales(torch_device, rng, draw, scales):
    lists = {"offsets": BOUNDS[1:], "expert_ids": [2, 0, -1, 2]}
    lists |= {"gather": rng.integers(0, 30, ROWS), "scatter": rng.permutation(ROWS)}
    lists["gather"][90:], lists["scatter"][90:] = 10**6, -1
    constants = {name: torch_device.array(each, "i64") for name, each in lists.items()}
    tensors = {"a": draw(30, 24), "b": draw(3, 24, 40), "bias": draw(3, 40)}
    if scales == "constant":
        constants |= {"row_scales": draw(ROWS), "column_scales": draw(3, 40)}
        constants["expert_scales"] = draw(3)
    else:
        tensors["row_scales"] = draw(ROWS) if scales == "each" else draw(1)
    d_out = draw(ROWS, 40)
    assert_same_bits(check(tensors, constants, d_out), check(tensors, constants, d_out))


def test_an_f32_bias_sums_an_f32_gradient_as_it_is(torch_device, rng, draw):
    a, b, d_out = draw(ROWS, 24), draw(3, 24, 40), draw(ROWS, 40).float() / 3
    d_out[:3], d_out[40:47], d_out[90:] = torch.nan, torch.nan, torch.nan
    lists = {"offsets": BOUNDS, "expert_ids": [2, 0, -1, 2]}
    lists = {name: torch_device.array(each, "i32") for name, each in lists.items()}

    def multiply(bias):
        return tilework.grouped_matmul(a, b, **lists, bias=bias, out_dtype=torch.float32)

    exact = d_out.new_zeros(3, 40)
    exact[2] = d_out.nansum(0, dtype=torch.float64)
    found = derive(multiply, {"bias": draw(3, 40).float()}, d_out)
    torch.testing.assert_close(found["bias"], exact)


def test_groups_along_k(torch_device, draw):
    offsets = torch_device.array(BOUNDS, "i32")
    tensors, d_out = {"a": draw(ROWS, 24).T, "b": draw(ROWS, 40)}, draw(5, 24, 40)
    tensors["a"][:, 90:], tensors["b"][90:] = torch.nan, torch.nan

    def multiply(a, b):
        spans = itertools.starmap(slice, itertools.pairwise([0, *BOUNDS]))
        return torch.stack([a[:, each] @ b[each] for each in spans])

    found = derive(lambda a, b: tilework.grouped_matmul(a, b, offsets), tensors, d_out)
    assert_as_accurate(found, multiply, tensors, d_out)


def test_a_second_derivative(torch_device, rng, draw):
    lists = {"offsets": [40, ROWS], "gather": rng.integers(0, 30, ROWS)}
    lists = {name: torch_device.array(each, "i64") for name, each in lists.items()}
    tensors, d_out = {"a": draw(30, 24), "b": draw(2, 24, 40)}, draw(30, 24)

    def find_slope(multiply):
        def slope(a, b):
            loss = multiply(a, b, **lists).square().sum()
            d_a, d_b = torch.autograd.grad(loss, (a, b), create_graph=True)
            return d_a + d_b[0, :, :30].T

        return slope

    found = derive(find_slope(tilework.grouped_matmul), tensors, d_out)
    assert_as_accurate(found, find_slope(multiply_in_pytorch), tensors, d_out)


@pytest.mark.parametrize("wrapper", [pytest.param("compile", marks=pytest.mark.slow), "checkpoint"])
def test_under(torch_device, rng, draw, wrapper):
    lists = {"offsets": BOUNDS[1:], "gather": rng.integers(0, 30, ROWS)}
    constants = {name: torch_device.array(each, "i32") for name, each in lists.items()}
    tensors = {"a": draw(30, 24), "b": draw(4, 24, 40), "bias": draw(4, 40)}
    backend = "inductor" if torch_device.device == "cuda" else "aot_eager"

    def multiply(**given):
        return tilework.grouped_matmul(**given)

    def recompute(**given):
        return torch.utils.checkpoint.checkpoint(multiply, **given, use_reentrant=False)

    torch.compiler.reset()
    compiled = torch.compile(multiply, fullgraph=True, dynamic=True, backend=backend)
    d_out = draw(ROWS, 40)
    found = check(tensors, constants, d_out, compiled if wrapper == "compile" else recompute)
    assert_same_bits(found, check(tensors, constants, d_out))


def test_derivatives_that_do_not_exist(torch_cpu):
    a, b = torch.ones(8, 16).bfloat16(), torch.ones(1, 16, 16).bfloat16()
    ends, leaf = torch.tensor([8]), torch.ones(1, 16, requires_grad=True)
    fp8 = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)
    for operands, keywords, message in [
        ((a, b), {"column_scales": leaf}, "column_scales requires .* for those scales"),
        ((a, b), {"expert_scales": leaf[:, 0]}, "expert_scales requires .* for those scales"),
        (fp8, {"bias": leaf}, "bias requires .* for FP8 operands"),
        ((a, b), {"bias": leaf, "out": a.clone()}, "bias requires .* with out"),
        ((a, b), {"bias": leaf, "epilogue": lambda acc: acc}, "bias requires .* with epilogue"),
    ]:
        with pytest.raises(ValueError, match=message):
            tilework.grouped_matmul(*operands, ends, **keywords)
    with pytest.raises(ValueError, match=r"a requires a gradient, .* under torch\.func"):
        torch.func.grad(lambda a: tilework.grouped_matmul(a, b, ends).sum())(a)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="has a tangent"):
        tilework.grouped_matmul(torch.autograd.forward_ad.make_dual(a, a), b, ends)
