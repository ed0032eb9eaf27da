"""Draws a program from a seed: a chain of steps, as front ends emit them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from builder import (
    EXACT,
    Builder,
    Dim,
    Dims,
    Tensor,
    arith,
    convert,
    list_operands,
    list_sizes,
    spell,
    spell_map,
)

_MAX_ELEMENTS = 30000


def _draw_dims(b: Builder, dims: Dims) -> list[Dim]:
    """Returns some of the dimensions, now and then in another order."""
    chosen = [dim for dim in dims if b.chance(0.7)]
    return b.random.sample(chosen, len(chosen)) if b.chance(0.3) else chosen


def _draw_width(b: Builder, kept: Dims) -> Dim:
    return b.new_dim(max(2, min(150, _MAX_ELEMENTS // math.prod(dim.size for dim in kept))))


def _computable(b: Builder, x: Tensor, most: int = 2**10) -> Tensor:
    dtype = b.random.choice([x.dtype, x.dtype, "f32", "bf16", "f16"])
    return b.cast(x, "f32" if dtype.startswith("f8") else dtype, most)


def _start_sums(b: Builder, dims: Dims, dtype: str) -> Tensor:
    kind = b.random.random()
    if kind < 0.6:
        return b.fill(dims, dtype, b.random.choice([0, 0, 0, 2]))
    if kind < 0.8 and len(dims) > 1:
        return b.broadcast(b.argument(dims[-1:], dtype), dims)
    return b.argument(dims, dtype)


def _contract(b: Builder, x: Tensor, w: Tensor, dims: Dims) -> Tensor:
    summed = [dim for dim in x.dims if dim not in dims]
    bound = x.bound * w.bound * math.prod(dim.size for dim in summed) + 3
    dtype = x.dtype if x.dtype == w.dtype and bound <= EXACT[x.dtype] else "f32"
    out = _start_sums(b, dims, "f32" if dtype.startswith("f8") else dtype)
    loops, tail = [*dims, *summed], f"ins({list_operands([x, w])}) outs({out}) -> {out.type}"
    *batch, m, n = [None, *dims] if len(dims) == 1 else dims
    if len(batch) < 2 and x.dims == (*batch, m, *summed) and w.dims == (*batch, *summed, n):
        name = "batch_matmul" if batch else "matmul"
        if len(summed) == 1:
            return b.tensor(f"linalg.{name} {tail}", dims, out.dtype, bound)
    if b.chance(0.5):
        maps = ", ".join(spell_map(loops, each.dims) for each in (x, w, out))
        return b.tensor(f"linalg.contract indexing_maps = [{maps}] {tail}", dims, out.dtype, bound)
    body, factors = [], []
    for name, each in zip("ab", (x, w), strict=True):
        if each.dtype != out.dtype:
            body += convert(f"%{name}", each.dtype, out.dtype, f"%{name}_wide")
        factors.append(f"%{name}" + "_wide" * (each.dtype != out.dtype))
    body.append(f"%p = {arith('mul', out.dtype)} {', '.join(factors)} : {out.dtype}")
    body.append(f"%r = {arith('add', out.dtype)} %out, %p : {out.dtype}")
    return b.generic([x, w], out, body, bound, b.random.sample(loops, len(loops)))


def _factor(b: Builder, x: Tensor) -> Tensor:
    dtypes = ["bf16"] * 5 + ["f16"] * 2 + ["f8E4M3FN"] * 2 + ["f8E5M2", "f32", "i32"]
    # The tensor cores sum FP8 with about 14 bits.
    return b.cast(x, b.random.choice(dtypes), most=4)


def _weights(b: Builder, dims: Dims, dtype: str) -> Tensor:
    if dtype == "bf16" and b.chance(0.1):
        dtype = "f8E4M3FN"
    if b.chance(0.4):
        return b.argument(dims, dtype)
    return b.transpose(b.argument([*dims[:-2], dims[-1], dims[-2]], dtype), dims)


def _project(b: Builder, x: Tensor, n: Dim) -> Tensor:
    *kept, k = x.dims
    w = _weights(b, [k, n], x.dtype)
    if len(kept) == 2 and b.chance(0.4):
        flat = b.collapse(x, 0)
        return b.expand(_contract(b, flat, w, [flat.dims[0], n]), 0, kept)
    if len(kept) == 2 and b.chance(0.5):
        w = b.broadcast(w, [kept[0], k, n])
    return _contract(b, x, w, [*kept, n])


def _linear(b: Builder, x: Tensor) -> Tensor:
    return _project(b, _factor(b, x), _draw_width(b, x.dims[:-1]))


def _gate(b: Builder, x: Tensor) -> Tensor:
    x, n = b.cast(x, b.random.choice(["bf16", "f16"]), most=4), _draw_width(b, x.dims[:-1])
    halves = [b.cast(_project(b, x, n), "f32") for _ in range(2)]
    out = b.empty(halves[0].dims, "f32")
    bound = halves[0].bound * halves[1].bound
    return b.generic(halves, out, ["%r = arith.mulf %a, %b : f32"], bound)


def _batched(b: Builder, x: Tensor) -> Tensor:
    """The leading dimensions are the batch, or are summed too."""
    if len(x.dims) < 3:
        return _linear(b, x)
    x, (*leading, m, k), n = _factor(b, x), x.dims, _draw_width(b, x.dims[:-1])
    kept = leading if b.chance(0.7) else []
    return _contract(b, x, _weights(b, [*leading, k, n], x.dtype), [*kept, m, n])


def _combine(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    op = b.random.choice(["add", "add", "sub", "mul", "max", "min"])
    bound = x.bound * y.bound if op == "mul" else x.bound + y.bound
    out = b.empty(x.dims, x.dtype)
    if x.dims == y.dims and b.chance(0.3):
        text = f"{arith(op, x.dtype)} {x.name}, {y.name} : {x.type}"
    elif x.dims == y.dims and b.chance(0.5):
        text = f"linalg.{op} ins({list_operands([x, y])}) outs({out}) -> {out.type}"
    else:
        return b.generic([x, y], out, [f"%r = {arith(op, x.dtype)} %a, %b : {x.dtype}"], bound)
    return b.tensor(text, x.dims, x.dtype, bound)


def _binary(b: Builder, x: Tensor) -> Tensor:
    x = _computable(b, x)
    y = b.argument(_draw_dims(b, x.dims), x.dtype)
    if y.dims and y.dims == x.dims[1:] and b.chance(0.5):
        y = b.broadcast(y, x.dims)
    return _combine(b, x, y)


def _mask(b: Builder, x: Tensor) -> Tensor:
    first, second = (b.random.randrange(len(x.dims)) for _ in range(2))
    x = _computable(b, x)
    other, shift = b.constant(-1, x.dtype), b.constant(b.random.randrange(4), "index")
    body = [
        f"%i = linalg.index {first} : index",
        f"%j = linalg.index {second} : index",
        f"%k = affine.apply affine_map<(j)[s] -> ((j + s) mod 7)>(%j)[{shift}]",
        "%keeps = arith.cmpi ugt, %i, %k : index",
        f"%r = arith.select %keeps, %a, {other} : {x.dtype}",
    ]
    return b.generic([x], b.empty(x.dims, x.dtype), body, max(x.bound, 1))


def _reduce(b: Builder, x: Tensor) -> Tensor:
    x, op = _computable(b, x, most=64), b.random.choice(["add", "add", "max", "min"])
    kept = list(x.dims[:-1]) if b.chance(0.6) else [d for d in x.dims if b.chance(0.5)]
    count = math.prod(dim.size for dim in x.dims if dim not in kept)
    if x.bound * count + 3 > EXACT[x.dtype]:
        x = b.cast(x, "f32")
    out = _start_sums(b, kept, x.dtype)
    body = [f"%r = {arith(op, x.dtype)} %a, %out : {x.dtype}"]
    total = b.generic([x], out, body, x.bound * (count if op == "add" else 1) + 3, x.dims)
    if kept and b.chance(0.2):
        return total
    if kept and b.chance(0.4):
        total = b.expand(total, len(kept) - 1, [kept[-1], Dim(1)])
    return _combine(b, b.cast(x, "f32"), b.cast(total, "f32"))


def _transpose(b: Builder, x: Tensor) -> Tensor:
    return b.transpose(x, b.random.sample(x.dims, len(x.dims)))


def _reshape(b: Builder, x: Tensor) -> Tensor:
    at = b.random.randrange(len(x.dims))
    size = x.dims[at].size
    if len(x.dims) < 4 and not x.dims[at].is_dynamic and b.chance(0.6):
        outer = b.random.choice([count for count in range(1, size + 1) if size % count == 0])
        return b.expand(x, at, [Dim(outer), Dim(size // outer)])
    fits = at > 0 and size * x.dims[at - 1].size < 3000
    return b.collapse(x, at - 1) if fits else _transpose(b, x)


def _slice(b: Builder, x: Tensor) -> Tensor:
    dims, offsets, steps = list(x.dims), [0] * len(x.dims), [1] * len(x.dims)
    for at, dim in enumerate(x.dims):
        if not dim.is_dynamic and b.chance(0.6):
            offsets[at], steps[at] = b.random.randrange(dim.size) // 2, b.random.choice([1, 1, 2])
            dims[at] = Dim(-((offsets[at] - dim.size) // steps[at]))
    head = f"tensor.extract_slice {x.name}{offsets} {list_sizes(dims)} {steps}"
    return b.tensor(f"{head} : {x.type} to {spell(dims, x.dtype)}", dims, x.dtype, x.bound)


def _update(b: Builder, x: Tensor) -> Tensor:
    """Overwrites a slice with what it computes from that and another, which may overlap it."""
    at = b.random.randrange(len(x.dims))
    if x.dims[at].is_dynamic or x.dims[at].size < 2:
        return _binary(b, x)
    # It can then be in place, as no argument can.
    x = b.cast(_binary(b, b.cast(x, "f32", most=16)), "f32")
    part = Dim(x.dims[at].size - 1)

    def take(dim: Dim, first: int) -> tuple[Tensor, str]:
        dims = [*x.dims[:at], dim, *x.dims[at + 1 :]]
        offsets = [first * (index == at) for index in range(len(dims))]
        place = f"{x.name}{offsets} {list_sizes(dims)} {[1] * len(dims)}"
        text = f"tensor.extract_slice {place} : {x.type} to {spell(dims, x.dtype)}"
        return b.tensor(text, dims, x.dtype, x.bound), place

    first = b.random.randrange(2)
    old, place = take(part, first)
    other, _ = take(part, 1 - first) if b.chance(0.6) else take(Dim(1), first)
    new = _combine(b, old, other)
    text = f"tensor.insert_slice {new.name} into {place} : {new.type} into {x.type}"
    return b.tensor(text, x.dims, x.dtype, max(x.bound, new.bound))


def _extend(b: Builder, x: Tensor) -> Tensor:
    """Pads or concatenates."""
    at, more = b.random.randrange(len(x.dims)), Dim(b.random.choice([1, 3, 8]))
    if x.dims[at].is_dynamic:
        return _mask(b, x)
    dims = [*x.dims[:at], Dim(x.dims[at].size + more.size), *x.dims[at + 1 :]]
    if b.chance(0.5):
        y = b.argument([*x.dims[:at], more, *x.dims[at + 1 :]], x.dtype)
        text = f"tensor.concat dim({at}) {x.name}, {y.name} : ({x.type}, {y.type}) ->"
    else:
        low = [more.size * (index == at) for index in range(len(dims))]
        indices = ", ".join(f"%i{index}: index" for index in range(len(dims)))
        body = f"{{ ^bb0({indices}): tensor.yield {b.constant(2, x.dtype)} : {x.dtype} }}"
        text = f"tensor.pad {x.name} low{low} high{[0] * len(dims)} {body} : {x.type} to"
    return b.tensor(f"{text} {spell(dims, x.dtype)}", dims, x.dtype, max(x.bound, 3))


def _gather(b: Builder, x: Tensor) -> Tensor:
    rows = _draw_width(b, x.dims[1:])
    ids = b.argument([rows], "i32", bound=1000)
    count = x.dims[0].name or b.constant(x.dims[0].size, "index")
    others = [f"%i{at}" for at in range(1, len(x.dims))]
    body = [
        *(f"{name} = linalg.index {at} : index" for at, name in enumerate(others, 1)),
        "%id = arith.index_castui %a : i32 to index",
        f"%row = arith.remui %id, {count} : index",
        f"%r = tensor.extract {x.name}[{', '.join(['%row', *others])}] : {x.type}",
    ]
    return b.generic([ids], b.empty([rows, *x.dims[1:]], x.dtype), body, x.bound)


def _convolve(b: Builder, x: Tensor) -> Tensor:
    if len(x.dims) != 2 or any(dim.is_dynamic or dim.size < 3 for dim in x.dims):
        return _reduce(b, x)
    x, window = b.cast(x, "f32"), b.argument([Dim(3), Dim(2)], "f32")
    out = b.fill([Dim(x.dims[0].size - 2), Dim(x.dims[1].size - 1)], "f32", 0)
    text = f"linalg.conv_2d ins({list_operands([x, window])}) outs({out}) -> {out.type}"
    return b.tensor(text, out.dims, "f32", 18 * x.bound)


def _repeat(b: Builder, x: Tensor) -> Tensor:
    x = b.cast(x, "f32", most=16)
    y = b.argument(_draw_dims(b, x.dims), "f32")
    first, end, step = (b.constant(value, "index") for value in (0, b.random.randrange(4), 1))
    carried = f"%carried{len(b.lines)}"
    head = f"scf.for %turn = {first} to {end} step {step} iter_args({carried} = {x.name})"
    result = b.tensor(f"{head} -> {x.type} {{", x.dims, "f32", 27 * (x.bound + 3))
    b.lines += [f"scf.yield {_combine(b, x._replace(name=carried), y)}", "}"]
    return result


def _branch(b: Builder, x: Tensor) -> Tensor:
    """An `scf.if` that yields either its operand or a new tensor."""
    x = b.cast(x, "f32", most=16)
    y = b.argument(_draw_dims(b, x.dims), "f32")
    size = x.dims[0].name or b.constant(x.dims[0].size, "index")
    is_short = b.emit(f"arith.cmpi ult, {size}, {b.constant(40, 'index')} : index")
    result = b.tensor(f"scf.if {is_short} -> {x.type} {{", x.dims, "f32", 3 * (x.bound + 3))
    b.lines += [f"scf.yield {_combine(b, x, y)}", "} else {", f"scf.yield {x}", "}"]
    return result


def _distribute(b: Builder, x: Tensor) -> Tensor:
    """An `scf.forall` over the first dimension, as tiling leaves it."""
    x, rest = b.cast(x, "f32"), x.dims[1:]
    out, one = b.empty(x.dims, "f32"), Dim(1)
    y, shared = b.argument(_draw_dims(b, rest), "f32"), f"%shared{len(b.lines)}"
    head = f"scf.forall (%row) in ({list_sizes(x.dims[:1])[1:-1]})"
    text = f"{head} shared_outs({shared} = {out.name}) -> ({x.type}) {{"
    result = b.tensor(text, x.dims, "f32", x.bound + 3)
    dims = [one, *rest]
    place = f"[%row{', 0' * len(rest)}] {list_sizes(dims)} {[1] * len(dims)}"
    source, target = (
        b.tensor(
            f"tensor.extract_slice {name}{place} : {x.type} to {spell(dims, 'f32')}", dims, "f32", 0
        )
        for name in (x.name, shared)
    )
    part = b.generic([source, y], target, ["%r = arith.subf %a, %b : f32"], 0)
    insert = f"tensor.parallel_insert_slice {part.name} into {shared}{place}"
    b.lines += [f"scf.forall.in_parallel {{ {insert} : {part.type} into {x.type} }}", "}"]
    return result


def _softmax(b: Builder, x: Tensor) -> Tensor:
    x, at = b.cast(x, "f32", most=16), b.random.randrange(len(x.dims))
    text = f"linalg.softmax dimension({at}) ins({x}) outs({b.empty(x.dims, 'f32')}) -> {x.type}"
    return b.tensor(text, x.dims, "f32", 1)


def _normalize(b: Builder, x: Tensor) -> Tensor:
    x = b.cast(x, "f32", most=64)
    body = ["%p = arith.mulf %a, %a : f32", "%r = arith.addf %p, %out : f32"]
    sums = b.generic([x], b.fill(x.dims[:-1], "f32", 1), body, 0, x.dims)
    body = ["%s = math.rsqrt %b : f32", "%r = arith.mulf %a, %s : f32"]
    return b.generic([x, sums], b.empty(x.dims, "f32"), body, 1)


def _silu(b: Builder, x: Tensor) -> Tensor:
    x = b.cast(x, "f32")
    body = [
        f"%s = arith.mulf %a, {b.constant(-0.0625, 'f32')} : f32",
        "%e = math.exp %s : f32",
        f"%d = arith.addf %e, {b.constant(1, 'f32')} : f32",
        "%q = arith.divf %a, %d : f32",
        "%r = arith.truncf %q : f32 to bf16",
    ]
    return b.generic([x], b.empty(x.dims, "bf16"), body, x.bound)


Step = Callable[[Builder, Tensor], Tensor]
_STEPS: dict[Step, int] = {_linear: 7, _gate: 2, _batched: 3, _binary: 6, _mask: 2, _reduce: 5}
_STEPS |= {_transpose: 3, _reshape: 3, _slice: 2, _extend: 2, _gather: 1, _convolve: 1}
_STEPS |= {_repeat: 2, _branch: 1, _distribute: 2, _update: 4}
#: These round, so they come last. Each has the relative error that its result may have.
_LAST_STEPS: dict[Step, float] = {_softmax: 1e-4, _normalize: 1e-5, _silu: 2**-7}


class Program(NamedTuple):
    text: str
    arguments: list[Tensor]
    results: list[Tensor]
    tolerances: list[float]
    #: Whether Tilework gets it after upstream's bufferization.
    is_bufferized: bool


def draw(seed: int, is_reference: bool = False) -> Program:
    b = Builder(seed, is_reference)
    limits = b.random.choice([[3000], [150, 150], [150, 150], [5, 70, 80], [5, 70, 80], [4, 2500]])
    x = b.argument([b.new_dim(most) for most in limits], b.random.choice(["bf16", "f16", "f32"]))
    history = [x]
    for step in b.random.choices(list(_STEPS), list(_STEPS.values()), k=b.random.randint(1, 4)):
        x = step(b, x)
        # A residual connection.
        earlier = [each for each in history if each.dims == x.dims]
        if earlier and b.chance(0.3):
            x = _combine(b, b.cast(x, "f32"), b.cast(b.random.choice(earlier), "f32"))
        history.append(x)
    results = [each for each in history[:-1] if b.chance(0.15)]
    tolerances = [0.0] * len(results)
    last, tolerance = b.random.choice([*_LAST_STEPS.items(), *[(None, 0.0)] * 5])
    results.append(last(b, x) if last else b.cast(x, b.random.choice([x.dtype, *EXACT])))
    is_bufferized = b.dynamic_share == 0 and b.chance(0.3)
    return Program(b.finish(results), b.arguments, results, [*tolerances, tolerance], is_bufferized)
