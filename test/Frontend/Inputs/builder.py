"""Writes a function on tensors. Its values are integers of a known bound, so sums are exact."""

import dataclasses
import random
from collections.abc import Sequence
from typing import NamedTuple

#: Up to these, each type holds all integers.
EXACT = {"f8E4M3FN": 16, "f8E5M2": 8, "bf16": 2**8, "f16": 2**11, "f32": 2**24, "i32": 2**24}
_BITS = {"f8E4M3FN": 8, "f8E5M2": 8, "bf16": 16, "f16": 16, "f32": 32}


@dataclasses.dataclass(eq=False)
class Dim:
    size: int
    is_dynamic: bool = False
    #: The value that holds a dynamic size.
    name: str = ""


Dims = Sequence[Dim]


def spell(dims: Dims, dtype: str, is_static: bool = False) -> str:
    sizes = ("?" if dim.is_dynamic and not is_static else dim.size for dim in dims)
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{dtype}>"


class Tensor(NamedTuple):
    name: str
    dims: tuple[Dim, ...]
    dtype: str
    bound: int

    @property
    def type(self) -> str:
        return spell(self.dims, self.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(dim.size for dim in self.dims)

    def __str__(self) -> str:
        return f"{self.name} : {self.type}"


def list_operands(tensors: Sequence[Tensor]) -> str:
    return f"{', '.join(x.name for x in tensors)} : {', '.join(x.type for x in tensors)}"


def spell_map(loops: Dims, indices: Sequence[Dim | None]) -> str:
    """None stands for the index 0."""
    names = {dim: f"d{number}" for number, dim in enumerate(loops)}
    results = ("0" if dim is None else names[dim] for dim in indices)
    return f"affine_map<({', '.join(names.values())}) -> ({', '.join(results)})>"


def convert(value: str, source: str, target: str, result: str) -> list[str]:
    if source == "i32" or target == "i32":
        op = "sitofp" if source == "i32" else "fptosi"
    elif _BITS[source] == _BITS[target]:
        wide = f"{result}_wide"
        return convert(value, source, "f32", wide) + convert(wide, "f32", target, result)
    else:
        op = "extf" if _BITS[source] < _BITS[target] else "truncf"
    return [f"{result} = arith.{op} {value} : {source} to {target}"]


def arith(op: str, dtype: str) -> str:
    if dtype == "i32":
        return "arith." + {"max": "maxsi", "min": "minsi"}.get(op, f"{op}i")
    return "arith." + {"max": "maximumf", "min": "minimumf"}.get(op, f"{op}f")


class Builder:
    def __init__(self, seed: int, is_reference: bool) -> None:
        self.is_reference = is_reference
        self.random = random.Random(seed)
        self.dynamic_share = self.random.choice([0, 0, 0.4, 1])
        self.is_aligned = self.random.random() < 0.5
        self.arguments: list[Tensor] = []
        self.lines: list[str] = []
        self._sizes: list[str] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def new_dim(self, most: int = 150, is_static: bool = False) -> Dim:
        size = self.random.choice([1, 2, self.random.randint(1, most), most, most // 2 + 1])
        if self.is_aligned and most >= 16:
            size = self.random.randint(1, most // 16) * 16
        return Dim(size, not is_static and self.chance(self.dynamic_share))

    def argument(self, dims: Dims, dtype: str, bound: int = 3) -> Tensor:
        tensor = Tensor(f"%arg{len(self.arguments)}", tuple(dims), dtype, bound)
        self.arguments.append(tensor)
        for index, dim in enumerate(dims):
            if dim.is_dynamic and not dim.name:
                dim.name = f"%size{len(self._sizes)}"
                self._sizes.append(f"{dim.name}_at = arith.constant {index} : index")
                self._sizes.append(
                    f"{dim.name} = tensor.dim {tensor.name}, {dim.name}_at : {tensor.type}"
                )
        return tensor

    def emit(self, text: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def tensor(self, text: str, dims: Dims, dtype: str, bound: int) -> Tensor:
        return Tensor(self.emit(text), tuple(dims), dtype, bound)

    def constant(self, value: float, dtype: str) -> str:
        number = int(value) if dtype in ("i32", "index") else float(value)
        return self.emit(f"arith.constant {number} : {dtype}")

    def empty(self, dims: Dims, dtype: str) -> Tensor:
        sizes = ", ".join(dim.name for dim in dims if dim.is_dynamic)
        return self.tensor(f"tensor.empty({sizes}) : {spell(dims, dtype)}", dims, dtype, 0)

    def fill(self, dims: Dims, dtype: str, value: int) -> Tensor:
        number, out = self.constant(value, dtype), self.empty(dims, dtype)
        text = f"linalg.fill ins({number} : {dtype}) outs({out}) -> {out.type}"
        return self.tensor(text, dims, dtype, abs(value))

    def generic(
        self,
        inputs: Sequence[Tensor],
        out: Tensor,
        body: Sequence[str],
        bound: int,
        loops: Dims | None = None,
    ) -> Tensor:
        """Equal dimensions are one loop, and other ones of size 1 have the index 0.

        The body takes %a, %b and so on, and %out. Its last line defines %r.
        """
        loops = out.dims if loops is None else loops
        operands = [*inputs, out]
        maps = (spell_map(loops, [d if d in loops else None for d in x.dims]) for x in operands)
        kinds = ('"parallel"' if dim in out.dims else '"reduction"' for dim in loops)
        names = [*"abc"[: len(inputs)], "out"]
        arguments = (f"%{name}: {x.dtype}" for name, x in zip(names, operands, strict=True))
        head = f"indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(kinds)}]"
        text = [
            f"linalg.generic {{{head}}}",
            f"    {f'ins({list_operands(inputs)}) ' * bool(inputs)}outs({out}) {{",
            f"^bb0({', '.join(arguments)}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield %r : {out.dtype}",
            f"}} -> {out.type}",
        ]
        return self.tensor("\n  ".join(text), out.dims, out.dtype, bound)

    def cast(self, x: Tensor, dtype: str, most: int = 2**12) -> Tensor:
        """First takes the remainder of what is too large to be exact, or above `most`."""
        most = min(most, EXACT[dtype])
        if x.bound > most:
            modulus = self.constant(min(most, 11), "i32")
            body = [] if x.dtype == "i32" else convert("%a", x.dtype, "i32", "%i")
            body.append(f"%r = arith.remsi {'%i' if body else '%a'}, {modulus} : i32")
            x = self.generic([x], self.empty(x.dims, "i32"), body, min(most, 11))
        if x.dtype == dtype:
            return x
        body = convert("%a", x.dtype, dtype, "%r")
        return self.generic([x], self.empty(x.dims, dtype), body, x.bound)

    def transpose(self, x: Tensor, dims: Dims) -> Tensor:
        order = [x.dims.index(dim) for dim in dims]
        out = self.empty(dims, x.dtype)
        text = f"linalg.transpose ins({x}) outs({out}) permutation = {order}"
        return self.tensor(text, dims, x.dtype, x.bound)

    def broadcast(self, x: Tensor, dims: Dims) -> Tensor:
        added = [index for index, dim in enumerate(dims) if dim not in x.dims]
        text = f"linalg.broadcast ins({x}) outs({self.empty(dims, x.dtype)}) dimensions = {added}"
        return self.tensor(text, dims, x.dtype, x.bound)

    def collapse(self, x: Tensor, first: int) -> Tensor:
        """Joins two neighboring dimensions."""
        outer, inner = x.dims[first : first + 2]
        joined = Dim(outer.size * inner.size, outer.is_dynamic or inner.is_dynamic)
        if joined.is_dynamic:
            sizes = [dim.name or self.constant(dim.size, "index") for dim in (outer, inner)]
            joined.name = self.emit(f"arith.muli {sizes[0]}, {sizes[1]} : index")
        dims = [*x.dims[:first], joined, *x.dims[first + 2 :]]
        groups = _group(len(dims), first)
        text = f"tensor.collapse_shape {x.name} {groups} : {x.type} into {spell(dims, x.dtype)}"
        return self.tensor(text, dims, x.dtype, x.bound)

    def expand(self, x: Tensor, first: int, parts: Dims) -> Tensor:
        dims = [*x.dims[:first], *parts, *x.dims[first + 1 :]]
        # Upstream's own lowering crashes on such a `tensor.expand_shape`.
        if self.is_reference and all(dim.is_dynamic for dim in parts):
            sizes = ", ".join(dim.name or self.constant(dim.size, "index") for dim in dims)
            shape = f"tensor<{len(dims)}xindex>"
            head = (
                f"tensor.reshape {x.name}({self.emit(f'tensor.from_elements {sizes} : {shape}')})"
            )
            text = f"{head} : ({x.type}, {shape}) -> {spell(dims, x.dtype)}"
            return self.tensor(text, dims, x.dtype, x.bound)
        head = f"tensor.expand_shape {x.name} {_group(len(x.dims), first)}"
        text = f"{head} output_shape {list_sizes(dims)} : {x.type} into {spell(dims, x.dtype)}"
        return self.tensor(text, dims, x.dtype, x.bound)

    def finish(self, results: Sequence[Tensor]) -> str:
        head = f"({', '.join(map(str, self.arguments))}) -> ({', '.join(x.type for x in results)})"
        lines = [*self._sizes, *self.lines, f"return {list_operands(results)}"]
        return "".join([f"func.func @f{head} {{\n", *(f"  {line}\n" for line in lines), "}\n"])


def list_sizes(dims: Dims) -> str:
    return f"[{', '.join(dim.name or str(dim.size) for dim in dims)}]"


def _group(rank: int, first: int) -> list[list[int]]:
    return [[at, at + 1] if at == first else [at + (at > first)] for at in range(rank)]
