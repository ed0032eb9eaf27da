"""How the ops' arguments and results may be sharded, for `DTensor`.

A rule is one way to shard over one dimension of the mesh. It gives the dimension of each tensor
that it shards; all others are replicated.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from torch.distributed.tensor import Partial, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from ._library_ops import LibraryOp

#: By the name of an argument or a result, a dimension or `_SUM`.
_Rule = dict[str, int | str | None]
#: Each rank holds a term of a sum.
_SUM = "sum"
#: Specs by name. An absent tensor is None or missing.
_Specs = dict[str, Any]


def _find_axis(spec: Any, leading: int) -> int | None:
    """Returns the dimension of scales or a bias that follows `leading` others, if it varies."""
    if spec is None:
        return None
    return next((axis for axis in range(leading, spec.ndim) if spec.shape[axis] != 1), None)


def _shard_gemm(specs: _Specs, rank: int) -> Iterator[_Rule]:
    """Yields the rules for N and K. A shard of either need not be whole blocks of scales."""
    a, b = specs["a"], specs["b"]
    if specs.get("a_block_scales") is None:
        yield {
            "b": b.ndim - 1,
            "column_scales": _find_axis(specs.get("column_scales"), b.ndim - 2),
            "bias": _find_axis(specs.get("bias"), int("offsets" in specs)),
            "result": rank - 1,
        }
        yield {"a": a.ndim - 1, "b": b.ndim - 2, "bias": _SUM, "result": _SUM}


def _shard_grouped_matmul(specs: _Specs) -> Iterator[_Rule]:
    if specs["b"].ndim == 3:
        yield from _shard_gemm(specs, rank=2)
    else:
        yield {"a": 0, "result": 1}
        yield {"b": 1, "result": 2}


def _shard_matmul(specs: _Specs) -> Iterator[_Rule]:
    a, b = specs["a"], specs["b"]
    rank = max(a.ndim, b.ndim)
    rows = _find_axis(specs.get("row_scales"), a.ndim - 2)
    yield {"a": a.ndim - 2, "row_scales": rows, "a_block_scales": a.ndim - 2, "result": rank - 2}
    yield from _shard_gemm(specs, rank)
    owners = {"a": a, "row_scales": a, "a_block_scales": a}
    owners |= {"b": b, "column_scales": b, "b_block_scales": b}
    for axis in range(rank - 2):
        rule: _Rule = {}
        for name, owner in owners.items():
            own, spec = axis - rank + owner.ndim, specs.get(name)
            if spec is not None and 0 <= own < spec.ndim and spec.shape[own] != 1:
                rule[name] = own
        if rule:
            yield rule | {"result": axis}


def _shard_attention(specs: _Specs) -> Iterator[_Rule]:
    q, k = specs["q"], specs["k"]
    has_lse = specs.get("return_lse", False)
    heads: _Rule = {"q": q.ndim - 2, "sinks": 0, "result": q.ndim - 2}
    heads["lse"] = q.ndim - 3 if has_lse else None
    batch: _Rule = dict.fromkeys(("q", "seqused_k", "leftpad_k", "page_table", "result"), 0)
    batch["lse"] = 0 if has_lse else None
    if specs.get("page_table") is None:
        batch |= {"k": 0, "v": 0}
    others: list[_Rule] = [{}]
    if specs.get("cu_seqlens_q") is None:
        others.append(batch)
        yield batch

    # A query head must stay with its key head. No dimension of the mesh that already follows
    # another rule will shard heads, because that would cost more.
    ways = math.prod(
        q.mesh.size(dimension)
        for dimension in range(q.mesh.ndim)
        if not any(_follows(specs, rule, dimension) for rule in others)
    )
    if k.shape[-2] == 1:
        yield heads
    elif k.shape[-2] % ways == 0 or k.shape[-2] == q.shape[-2]:
        yield heads | dict.fromkeys("kv", k.ndim - 2)


def _place(rule: _Rule, name: str) -> Any:
    axis = rule.get(name)
    return Replicate() if axis is None else Partial() if axis == _SUM else Shard(axis)


def _follows(specs: _Specs, rule: _Rule, dimension: int) -> bool:
    tensors = {name: spec for name, spec in specs.items() if hasattr(spec, "placements")}
    return all(spec.placements[dimension] == _place(rule, name) for name, spec in tensors.items())


_RULES: dict[str, Callable[[_Specs], Iterator[_Rule]]] = {
    "attention": _shard_attention,
    "grouped_matmul": _shard_grouped_matmul,
    "matmul": _shard_matmul,
}


def register(op: LibraryOp) -> None:
    def list_placements(*values: Any) -> list[tuple[list[Any], list[Any]]]:
        specs, results = op.name(values), ("result", "lse")[: 1 + op.has_lse]
        tensors = [name for name, spec in specs.items() if hasattr(spec, "placements")]
        return [
            ([_place(rule, name) for name in results], [_place(rule, name) for name in tensors])
            for rule in ({}, *_RULES[op.operation.name](specs))
        ]

    register_sharding(op.op)(list_placements)
