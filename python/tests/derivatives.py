"""Takes gradients with autograd, and compares them with float64."""

import pytest

torch = pytest.importorskip("torch")


def derive(function, tensors, d_out, dtype=None, needed=None):
    """Returns the result, and by name the gradients that are needed."""
    given = {
        name: each.to(dtype or each.dtype).detach().requires_grad_(name in (needed or tensors))
        for name, each in tensors.items()
    }
    result = function(**given)
    leaves = {name: each for name, each in given.items() if each.requires_grad}
    gradients = torch.autograd.grad(
        result, list(leaves.values()), d_out.to(result.dtype), materialize_grads=True
    )
    return {"result": result.detach(), **dict(zip(leaves, gradients, strict=True))}


def assert_as_accurate(found, reference, tensors, d_out):
    """Each error may be twice that of the reference in the same type."""
    exact, peer = (derive(reference, tensors, d_out, each) for each in (torch.float64, None))
    for name, own in found.items():
        error, bound = ((each - exact[name]).norm() for each in (own, peer[name]))
        assert error <= 2 * bound, f"{name}: {error} against PyTorch's {bound}"


def assert_same_bits(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
