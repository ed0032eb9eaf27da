"""Tiny models of transformers train on Tilework's kernels as on their own eager code."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from test_transformers import VOCABULARY, build  # noqa: E402

MODELS = ["qwen3_moe", "gpt_oss"]
ATTENTION = "eager"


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


def build_ours(*arguments, **changes):
    model = build(*arguments, **changes)
    model.set_attn_implementation(ATTENTION)
    return model


@pytest.mark.parametrize("name", MODELS)
def test_fifty_steps(gpu, name):
    experts = {"num_experts": 8, "num_local_experts": 8, "num_experts_per_tok": 2}
    stock = train(build(name, "cuda", "eager", **experts), 50, 8, 200)
    models = [build_ours(name, "cuda", **experts) for _ in range(2)]
    losses = [train(each, 50, 8, 200) for each in models]
    print(name, stock[::7], losses[0][::7], (losses[0] / stock - 1).abs().max())
    assert stock[-1] < stock[0] / 4
    torch.testing.assert_close(losses[0], stock, rtol=0.02, atol=0.01)
    torch.testing.assert_close(*losses, rtol=0, atol=0)
    torch.testing.assert_close(*(each.state_dict() for each in models), rtol=0, atol=0)


@pytest.mark.parametrize("name", [MODELS[0], pytest.param(MODELS[1], marks=pytest.mark.slow)])
def test_the_gradients_of_a_step(torch_device, name):
    def find_gradients(model):
        train(model, 1, 2, 16)
        return {key: each.grad.float() for key, each in model.named_parameters()}

    place = torch_device.device
    exact = find_gradients(build(name, place, "eager", torch.float32))
    stock = find_gradients(build(name, place, "eager"))
    model = build_ours(name, place)
    model.gradient_checkpointing_enable()
    for key, ours in find_gradients(model).items():
        assert (ours - exact[key]).norm() <= 2 * (stock[key] - exact[key]).norm(), key
