"""Tiny models of transformers train on Tilework's kernels as on their own eager code."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from test_transformers import VOCABULARY, build  # noqa: E402
from tilework.transformers._attention import attend  # noqa: E402
from tilework.transformers._masks import Mask, _pad  # noqa: E402

MODELS = ["qwen3_moe", "gpt_oss"]


def draw_tokens(generator, *shape):
    """Each sequence counts up by a step of its own, which only attention can find out."""
    first, step = (torch.randint(n, (shape[0], 1), generator=generator) for n in (VOCABULARY, 2))
    return (first + (step + 1) * torch.arange(shape[1])) % VOCABULARY


def train(model, steps, *shape):
    """Returns the losses."""
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=3e-3)
    generator, losses = torch.Generator().manual_seed(0), []
    for _ in range(steps):
        tokens = draw_tokens(generator, *shape).to(model.device)
        optimizer.zero_grad()
        loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


@pytest.mark.parametrize("name", MODELS)
def test_fifty_steps(gpu, name):
    experts = {"num_experts": 8, "num_local_experts": 8, "num_experts_per_tok": 2}
    stock, exact = (
        train(build(name, "cuda", "eager", dtype, **experts), 50, 8, 200)
        for dtype in (torch.bfloat16, torch.float32)
    )
    models = [build(name, "cuda", **experts) for _ in range(2)]
    losses = [train(each, 50, 8, 200) for each in models]
    assert stock[-1] < stock[0] / 4
    # Rounding changes the routing now and then, and so the eager code's own losses by about 0.05.
    assert (losses[0] - stock).abs().max() <= 2 * (exact - stock).abs().max() < 0.25
    torch.testing.assert_close(*losses, rtol=0, atol=0)
    torch.testing.assert_close(*(each.state_dict() for each in models), rtol=0, atol=0)


def check_gradients(name, place, find_loss, prepare=lambda model: model, **changes):
    def find_gradients(model, prepare=lambda model: model):
        find_loss(prepare(model)).backward()
        # A bias goes with its weights: that of the keys has no gradient but rounding errors.
        found = {
            key: [each.grad.flatten() for each in module.parameters(False) if each.grad is not None]
            for key, module in model.named_modules()
        }
        return {key: torch.cat(each).float() for key, each in found.items() if each}

    exact = find_gradients(build(name, place, "eager", torch.float32, **changes))
    stock = find_gradients(build(name, place, "eager", **changes))
    ours = find_gradients(build(name, place, **changes), prepare)
    assert ours.keys() == exact.keys()
    for key, each in ours.items():
        # The error of two sinks may be small by chance.
        least = exact[key].norm() / 20 if len(each) <= 2 else 0
        assert (each - exact[key]).norm() <= max(2 * (stock[key] - exact[key]).norm(), least), key


def compile_model(model):
    torch.compiler.reset()
    backend = "inductor" if model.device.type == "cuda" else "aot_eager"
    return torch.compile(model, fullgraph=True, backend=backend)


@pytest.mark.parametrize(
    ("name", "padding", "is_compiled"),
    [
        ("qwen3_moe", "right", False),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("gpt_oss", "none", False),
                ("gpt_oss", "left", False),
                ("gpt_oss", "both", False),
                ("qwen3_moe", "gap", False),
                ("qwen3_moe", "right", True),
                ("modernbert", "right", False),
                ("bert", "gap", False),
            ]
        ),
    ],
)
def test_gradients(torch_device, name, padding, is_compiled):
    generator, place = torch.Generator().manual_seed(0), torch_device.device
    tokens = draw_tokens(generator, 2, 20).to(place)
    mask = torch.ones_like(tokens)
    mask[1, :3] = padding not in ("left", "both")
    mask[1, 7:9] = padding != "gap"
    mask[1, 12:] = padding not in ("right", "both")

    def find_loss(model):
        result = model(tokens, attention_mask=mask, use_cache=False)[0]
        weights = torch.randn(result.shape, generator=generator.manual_seed(1))
        return (result * weights.to(place))[mask.bool()].sum()

    layers = {"num_hidden_layers": 1} if name == "qwen3_moe" else {}
    check_gradients(name, place, find_loss, *[compile_model] * is_compiled, **layers)


def test_a_window_over_a_gap_has_no_gradient(torch_device):
    keys = torch_device.array([[1, 1, 0, 1]], "i32").bool()
    q = torch_device.array(torch.ones(1, 1, 4, 16).numpy(), "bf16").requires_grad_()
    with pytest.raises(ValueError, match="sliding window over padding between tokens"):
        attend(torch.nn.Identity(), q, q, q, _pad(Mask((4, 4), (1, 0)), keys))
