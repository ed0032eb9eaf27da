"""What each of two processes runs for test_distributed.py: `sharded.py RANK FILE`."""

import sys

import tilework.nn
import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module


def draw(*shape):
    return torch.randint(-2, 3, shape).half()


def check(mesh, function, arguments, axes, placement=None):
    """With a placement, the result must have it, without any communication."""
    expected = function(**arguments)
    sharded = dict(arguments)
    for name, value in arguments.items():
        if torch.is_tensor(value):
            given = Shard(axes[name]) if name in axes else Replicate()
            sharded[name] = distribute_tensor(value, mesh, [given], src_data_rank=None)
    with CommDebugMode() as mode:
        results = function(**sharded)
    pairs = zip(results, expected, strict=True) if isinstance(results, tuple) else None
    pairs = list(pairs or [(results, expected)])
    if placement:
        assert (pairs[0][0].placements, mode.get_total_counts()) == ((placement,), 0), axes
    for result, wanted in pairs:
        torch.testing.assert_close(result.full_tensor(), wanted, rtol=0, atol=2e-3)


def check_gemms(mesh):
    dense = {"a": draw(2, 7, 16), "b": draw(16, 24), "bias": draw(24)}
    dense |= {"row_scales": draw(2, 7, 1), "column_scales": draw(24)}
    check(mesh, tilework.matmul, dense, {"a": 0, "row_scales": 0}, Shard(0))
    check(mesh, tilework.matmul, dense, {"a": 1}, Shard(1))
    check(mesh, tilework.matmul, dense, {"b": 1, "bias": 0}, Shard(2))
    check(mesh, tilework.matmul, dense, {"a": 2, "b": 0}, Partial())
    check(mesh, tilework.matmul, dense, {"a": 1, "b": 1, "row_scales": 0})
    check(mesh, tilework.matmul, {"a": draw(1, 3, 8), "b": draw(4, 8, 8)}, {"b": 0}, Shard(0))

    fp8 = {name: draw(128, 128).to(torch.float8_e4m3fn) for name in "ab"}
    fp8 |= {"a_block_scales": draw(128, 1), "b_block_scales": draw(1, 1)}
    check(mesh, tilework.matmul, fp8, {"a_block_scales": 0})

    grouped = {"a": draw(9, 16), "b": draw(2, 16, 16), "offsets": torch.tensor([4, 9])}
    check(mesh, tilework.grouped_matmul, grouped, {"b": 2}, Shard(1))
    check(mesh, tilework.grouped_matmul, grouped, {"a": 1, "b": 1}, Partial())
    check(mesh, tilework.grouped_matmul, grouped, {"a": 0, "b": 0})
    along_k = {"a": draw(16, 9), "b": draw(9, 16), "offsets": grouped["offsets"]}
    check(mesh, tilework.grouped_matmul, along_k, {"a": 0}, Shard(1))
    check(mesh, tilework.grouped_matmul, along_k, {"b": 1}, Shard(2))
    check(mesh, tilework.grouped_matmul, along_k, {"a": 1, "b": 0})


def check_attention(mesh):
    for key_heads, shards, placement in [
        (2, "qkv", Shard(2)),
        (1, "q", Shard(2)),
        (3, "qkv", None),
    ]:
        batch = {"q": draw(2, 3, 6, 16), **{name: draw(2, 5, key_heads, 16) for name in "kv"}}
        batch |= {"sinks": draw(6), "return_lse": True}
        check(mesh, tilework.attention, batch, dict.fromkeys(shards, 2), placement)
    # One rank then has no head.
    check(
        mesh,
        tilework.attention,
        {name: draw(2, 3, 1, 16) for name in "qkv"},
        dict.fromkeys("qkv", 2),
    )
    batch = {name: draw(2, 5, 2, 16) for name in "qkv"} | {"seqused_k": torch.tensor([2, 5])}
    check(mesh, tilework.attention, batch, dict.fromkeys("qkv", 0), Shard(0))
    check(mesh, tilework.attention, batch, dict.fromkeys("qkv", 1))


def check_refusals(mesh):
    a = draw(8, 8)
    sharded = distribute_tensor(a, mesh, [Shard(0)])
    kernel = tilework.compile(tilework.KERNELS / "matmul.mlir", dtype="f16")
    for call in (
        lambda: tilework.matmul(a, sharded),
        lambda: tilework.matmul(a, a, out=sharded),
        lambda: kernel(a, sharded, a.clone()),
        lambda: tilework.attention_backward(*[sharded] * 6),
    ):
        try:
            call()
        except (RuntimeError, TypeError) as error:
            message = str(error)
        else:
            message = "no error"
        assert "DTensor" in message, message


def check_training(parallelize):
    layers = tilework.nn.Linear(16, 32), torch.nn.ReLU(), tilework.nn.Linear(32, 16)
    model, x = torch.nn.Sequential(*layers).half(), torch.randn(2, 3, 16).half()
    theirs = torch.nn.Sequential(torch.nn.Linear(16, 32), layers[1], torch.nn.Linear(32, 16))
    theirs.load_state_dict(model.state_dict())
    result, expected = parallelize(model)(x), theirs(x.float())
    torch.testing.assert_close(result.float(), expected, rtol=0, atol=5e-3)
    for each in (result, expected):
        each.sum().backward()
    for ours, wanted in zip(model.parameters(), theirs.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.full_tensor().float(), wanted.grad, rtol=0, atol=2e-2)


def main(rank, path):
    torch.distributed.init_process_group("gloo", f"file://{path}", rank=int(rank), world_size=2)
    torch.manual_seed(0)
    mesh = init_device_mesh("cpu", (2,))
    check_gemms(mesh)
    check_attention(mesh)
    check_refusals(mesh)

    def split(model):
        return parallelize_module(model, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})

    check_training(split)
    check_training(lambda model: torch.compile(split(model), backend="aot_eager"))
    check_training(lambda model: fully_shard(model, mesh=mesh))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
