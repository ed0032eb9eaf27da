"""What makes an operation of a library function."""

import abc
import contextlib
import inspect
import itertools
import numbers
import sys
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, ParamSpec

from .._runtime import _memory
from .._runtime._operation import Arguments, Call, Operation
from .._runtime._plan import Plan
from .._tuning import _choice, _table
from . import _frozen, _operands

P = ParamSpec("P")
#: Marks the parameters that take arrays. The function's body gets an `Array` for each.
ArrayLike = Annotated[Any, "array"]
#: Scales may be a number too.
ScalesLike = Annotated[Any, "array or number"]
#: The body gets a `_frozen.Function`.
FunctionLike = Annotated[Any, "function"]
#: For the parameter `operands`. The body gets `_operands.Operands`.
OperandsLike = Annotated[Any, "dictionary of arrays and numbers"]
#: For an `out` that may be a tuple too.
OutputsLike = Annotated[Any, "array or tuple of arrays"]


class Result(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


class Problem(abc.ABC):
    """A call whose types and shapes have been checked.

    Making one reads no strides and compares no size that may vary, because under `torch.compile`
    the sizes are PyTorch's symbols, and each comparison may cause a recompilation.
    """

    results: list[Result]

    @abc.abstractmethod
    def fill(self, plan: Plan) -> None: ...

    @abc.abstractmethod
    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        """Yields changes of the call's arguments that reach every variant up to `max_tokens`."""

    #: Whether `vary` only samples the sizes, so that any candidate of those may be chosen.
    is_sampled: ClassVar[bool] = False


def _count_own_frames() -> int:
    """Returns the level of the user's call. PyTorch may have wrapped a part of the way there."""
    frames = traceback.walk_stack(sys._getframe(1))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    return 1 + len(list(itertools.takewhile({"tilework", "torch"}.__contains__, packages)))


class LibraryOperation(Operation, Generic[P]):
    """Takes the function that checks a call. Its signature and docstring are the public ones."""

    _all: ClassVar[list["LibraryOperation[...]"]] = []

    def __init__(
        self,
        check: Callable[P, Problem],
        signature: inspect.Signature | None = None,
        name: str | None = None,
    ) -> None:
        self.check: Callable[..., Problem] = check
        self.name = name or check.__name__
        self.signature = signature or inspect.signature(check)
        kinds = {name: each.annotation for name, each in self.signature.parameters.items()}
        self.scales = tuple(name for name, kind in kinds.items() if kind == ScalesLike)
        arrays = [name for name, kind in kinds.items() if kind in (ArrayLike, OutputsLike)]
        self.functions = tuple(name for name, kind in kinds.items() if kind == FunctionLike)
        #: The parameters that `flatten` changes.
        self.nested = frozenset(
            name
            for name, kind in kinds.items()
            if kind in (FunctionLike, OperandsLike, OutputsLike)
        )
        # A backward pass reads the `out` of the forward one.
        out = self.signature.parameters.get("out")
        super().__init__([*arrays, *self.scales], ["out"] if out and out.default is None else [])
        self._all.append(self)

    @classmethod
    def find(cls, name: str) -> "LibraryOperation[...]":
        return next(each for each in cls._all if each.name == name)

    def flatten(self, given: Arguments) -> Arguments:
        """Returns the arguments with frozen functions, and without containers of arrays."""
        flat = dict(given)
        for name, value in given.items():
            if value is None or name not in self.nested:
                continue
            if name == "operands":
                flat |= _operands.flatten(value)
            elif name == "out":
                flat |= _operands.flatten_outputs(value) if isinstance(value, tuple | list) else {}
            elif not isinstance(value, _frozen.Function) and not self._is_named(name, value):
                flat[name] = _frozen.freeze(name, value)
        return flat

    def _is_named(self, name: str, function: Any) -> bool:
        """A parameter whose default is a name takes the names of built-in functions too."""
        return isinstance(function, str) and type(self.signature.parameters[name].default) is str

    def examine(self, arguments: Arguments) -> Problem:
        """Takes flat arguments whose arrays are `Array`s."""
        return self.check(**_operands.nest(arguments))

    def keeps_plan(self, arguments: Arguments) -> bool:
        return not any(getattr(arguments.get(name), "original", None) for name in self.functions)

    def fill(self, plan: Plan, arguments: Arguments) -> None:
        for name, parameter in self.signature.parameters.items():
            if parameter.default is parameter.empty and arguments[name] is None:
                raise TypeError(f"{name} must be an array, not None")
        self.examine(arguments).fill(plan)

    def adopt(self, arguments: Arguments) -> Arguments:
        numeric = {
            name: float(value)
            for name in self.scales
            if isinstance(value := arguments.get(name), numbers.Real)
        }
        own = {
            name: self.adopt_array(name, value)
            if _operands.is_array_entry(name, arguments)
            else value
            for name, value in arguments.items()
            if "[" in name
            or isinstance(value, _frozen.Function | _operands.Entries | _operands.Outputs)
        }
        adopted = super().adopt(arguments | dict.fromkeys([*numeric, *own])) | own
        like = adopted.get("a")
        # As in PyTorch's ops, a tensor without dimensions may stay on the CPU.
        for name in self.scales if getattr(like, "is_cuda", False) else ():
            scale: Any = adopted.get(name)
            if getattr(scale, "is_cpu", False) and scale.dim() == 0:
                numeric[name] = scale.item()
        return adopted | {name: _memory.new_scalar(like, each) for name, each in numeric.items()}

    def run(self, context: Hashable, arguments: Arguments) -> Any:
        try:
            return super().run(context, arguments)
        except (KeyError, ValueError) as error:
            if not (entries := self._find_entries(Call(self, arguments).describe())):
                raise
            fault = error
        # The entries are at fault if the call works without them.
        result = Call(self, arguments).run({}, None, _choice.UNTUNED)
        self._pass_over(entries, fault)
        return result

    def make_sound_plan(self, arguments: Arguments, spills: _choice.KnownSpills) -> Plan:
        """Takes described arguments, and passes over the tuned choices that do not compile."""
        if entries := self._find_entries(arguments):
            try:
                plan = self.make_plan(arguments, None, spills)
                for launch in plan.launches:
                    launch.kernel.compile().generate(plan.device)
            except (KeyError, ValueError) as error:
                self._pass_over(entries, error)
        return self.make_plan(arguments, None, spills)

    def _pass_over(self, entries: list[_table.Key], fault: Exception) -> None:
        for key in entries:
            _table.load().pop(key, None)
        self._forget_all()
        cause = f"it lacks {fault}" if isinstance(fault, KeyError) else fault
        warnings.warn(
            f"the tuning table {_table.find_path()} has an entry for this call that does not fit "
            f"this version, so the cost model chooses instead; tune it again ({cause})",
            RuntimeWarning,
            stacklevel=_count_own_frames(),
        )

    def _find_entries(self, described: Arguments) -> list[_table.Key]:
        """Returns the keys of the table's entries that a call uses."""
        if not _table.load():
            return []
        plan = Plan(described, None, None)
        with contextlib.suppress(KeyError, ValueError):
            self.fill(plan, described)
        return [key for each in plan.requests if (key := _choice.find_entry(each, plan.device))]

    @classmethod
    def reload_table(cls) -> None:
        """Makes later calls read the tuning table, and choose again."""
        _table.load.cache_clear()
        cls._forget_all()

    @classmethod
    def _forget_all(cls) -> None:
        for operation in cls._all:
            operation.forget()
