"""One generated kernel: its random choices, its arguments, and the problems that it can solve."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .ir import Builder, Scalar, Value, Values, join, types_of
from .types import FLOATS, Memref

T = TypeVar("T")


class Target(NamedTuple):
    shared_bytes: int
    #: Also for `tcgen05`: MMAs are asynchronous and take FP8, and roles get their own registers.
    has_wgmma: bool
    has_clusters: bool
    #: Whether clusters of any size can cancel others.
    has_launch_control: bool = False
    tensor_columns: int = 0


TARGETS = {
    "sm_90a": Target(227 * 1024, has_wgmma=True, has_clusters=True),
    "sm_90": Target(227 * 1024, has_wgmma=False, has_clusters=True),
    "sm_80": Target(163 * 1024, has_wgmma=False, has_clusters=False),
    "sm_86": Target(99 * 1024, has_wgmma=False, has_clusters=False),
    "sm_89": Target(99 * 1024, has_wgmma=False, has_clusters=False),
    "sm_100a": Target(227 * 1024, has_wgmma=False, has_clusters=True, has_launch_control=True),
    "sm_100a+tcgen05": Target(
        227 * 1024, has_wgmma=True, has_clusters=True, has_launch_control=True, tensor_columns=512
    ),
    "sm_120": Target(99 * 1024, has_wgmma=False, has_clusters=True),
}


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def weigh(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]


class IllegalDraw(Exception):
    """The choices so far break a documented rule, so the kernel is drawn afresh."""


def require(is_legal: bool) -> None:
    if not is_legal:
        raise IllegalDraw


@dataclass
class Problem:
    #: The size for each letter of `tw.match_dims`.
    sizes: dict[str, int]
    #: The arrays that describe the problem, such as offsets.
    tables: dict[str, list[int]] = field(default_factory=dict)
    max_ctas: int | None = None
    partitions: int = 1


#: A letter, or a size that follows from the problem.
Dim = str | Callable[[Problem], int]


@dataclass
class Array:
    value: Value[Memref]
    dims: Sequence[Dim]
    #: An input has whole numbers up to this size; an output has 0.
    bound: int
    #: Whether TMA must be able to describe it.
    is_aligned: bool

    def draw(self, problem: Problem, rng: np.random.Generator) -> Any:
        if (name := self.value.name[1:]) in problem.tables:
            return np.array(problem.tables[name])
        shape = [problem.sizes[dim] if isinstance(dim, str) else dim(problem) for dim in self.dims]
        if not self.bound:
            return np.full(shape, np.nan, np.float32)
        numbers = rng.integers(-self.bound, self.bound + 1, shape, np.int32)
        return numbers.astype(np.float32) if self.value.type.element in FLOATS else numbers


class Case(Builder):
    def __init__(self, dice: Dice, target: Target) -> None:
        super().__init__()
        self.dice, self.target = dice, target
        self.threads: int | None = None
        #: The static shared memory that each replica may take, to pass values between its warps.
        self.exchange_bytes = 0
        self.has_teams = False
        #: The flags of `tilework-opt` that the text goes through first.
        self.passes: list[str] = []
        #: Draws a problem that suits the kernel: a large one, or one for the emulator.
        self.draw_problem: Callable[[Dice, bool], Problem]
        self._arrays: list[Array] = []
        self._sizes: dict[str, Scalar] = {}

    def size(self, letter: str) -> Scalar:
        if letter not in self._sizes:
            self._sizes[letter] = self.new_value("i32", letter)
        return self._sizes[letter]

    def input(
        self,
        dims: Sequence[Dim],
        element: str,
        major: str = "row",
        bound: int = 2,
        aligned: bool = False,
        name: str = "",
    ) -> Value[Memref]:
        value = self.new_value(Memref(len(dims), element, major), name or f"in{len(self._arrays)}")
        self._arrays.append(Array(value, dims, bound, aligned))
        return value

    def output(
        self, dims: Sequence[Dim], element: str, major: str = "row", aligned: bool = False
    ) -> Value[Memref]:
        return self.input(dims, element, major, 0, aligned, f"out{len(self._arrays)}")

    def table(self, name: str) -> Value[Memref]:
        return self.input([lambda problem: len(problem.tables[name])], "i32", name=name)

    def empty_table(self) -> Value[Memref]:
        return self.input([lambda _: 0], "i32")

    @property
    def arrays(self) -> list[Array]:
        """Outputs come last."""
        return sorted(self._arrays, key=lambda array: not array.bound)

    @property
    def scalars(self) -> list[str]:
        """The sizes that no array has, which are the first arguments."""
        known = "".join(str(array.dims) for array in self._arrays if isinstance(array.dims, str))
        return [letter for letter in self._sizes if letter not in known]

    def text(self) -> str:
        matched = [array for array in self.arrays if isinstance(array.dims, str)]
        letters = [letter for letter in self._sizes if letter not in self.scalars]
        arrays = [array.value for array in matched]
        pattern = ",".join(str(array.dims) for array in matched)
        match = f'tw.match_dims "{pattern}" {join(arrays)} -> "{"".join(letters)}"'
        match = f"{join(map(self.size, letters))} = {match} : {types_of(arrays)}"

        arguments: Values = [*map(self.size, self.scalars), *(each.value for each in self.arrays)]
        signature = ",\n                     ".join(f"{each}: {each.type}" for each in arguments)
        threads = f" attributes {{threads = {self.threads} : i32}}" if self.threads else ""
        body = self.current.text().replace("{", "{\n  " + match, 1)
        return "\n\n".join(
            [*self.functions, f"tw.kernel @generated({signature}){threads} {body}\n"]
        )

    def evaluate(self, problem: Problem, contents: Sequence[Any]) -> None:
        """The oracle: runs the kernel's meaning on NumPy arrays, in place."""
        known: dict[str, Any] = {f"%{letter}": size for letter, size in problem.sizes.items()}
        known |= {each.value.name: data for each, data in zip(self.arrays, contents, strict=True)}
        known["problem"] = problem
        with np.errstate(over="ignore"):
            self.current.run(known)
