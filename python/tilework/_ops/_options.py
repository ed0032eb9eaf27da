"""What all library functions share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._runtime import _library, _types
from .._runtime._arrays import Array
from .._runtime._code import Variant, spell
from .._runtime._plan import Compilable, LaunchOptions, Plan, check_max_ctas
from .._tuning import _choice
from .._tuning._table import Choice
from ._library_operation import Result
from ._traced import TracedVariant, Tracer

#: For a kernel that has no variants to choose from.
AS_WRITTEN = Choice({}, 1, True)
_MODES = ("deterministic", "batch_invariant", "fast")


def check_mode(mode: str) -> None:
    if mode not in _MODES:
        raise ValueError(f"mode is {mode!r}, but must be one of {', '.join(_MODES)}")


class Options(NamedTuple):
    """The keywords of every library function."""

    out: Array | None
    out_dtype: Any
    scheduler: str | None
    max_ctas: int | None
    target: str | None
    mode: str
    pdl: bool

    def check(self) -> None:
        check_mode(self.mode)
        for name, text in (("scheduler", self.scheduler), ("target", self.target)):
            if not isinstance(text, str | None):
                raise TypeError(f"{name} must be a string, not {type(text)}")

    def describe_result(self, shape: tuple[int, ...], default_dtype: str) -> Result:
        dtype = self.out.dtype if self.out else default_dtype
        if self.out_dtype is not None:
            dtype = _types.dtype_name(self.out_dtype)
        if dtype not in _types.FLOATS:
            raise TypeError(f"the result cannot be {dtype}; it must be bf16, f16 or f32")
        if self.out and self.out.dtype != dtype:
            raise TypeError(f"out is {self.out.dtype}, but out_dtype is {dtype}")
        if self.out and self.out.shape != shape:
            raise ValueError(f"out is {self.out.shape}, but the result is {shape}")
        return Result(shape, dtype)

    def prepare_result(self, plan: Plan, like: Array, result: Result) -> Array:
        if self.out is None:
            return plan.allocate(like, *result)
        if not self.out.is_writable:
            raise ValueError("out is read-only or overlaps itself")
        plan.note_write(self.out)
        return self.out

    def count_ctas(self, plan: Plan) -> int:
        if plan.policy is _choice.EXPORTED and plan.is_on_host:
            return check_max_ctas(self.max_ctas) or _choice.EXPORTED_SMS
        sm_count = _library.query_device(plan.device).sm_count
        return min(sm_count, check_max_ctas(self.max_ctas) or sm_count)

    def choose(
        self, plan: Plan, find_kernel: Callable[[Choice], Compilable] | None = None, /, **shape: Any
    ) -> Choice:
        """Takes the cost model's description of the problem; see `_choice.choose`."""
        return _choice.choose(plan, self._describe(plan) | shape, find_kernel)

    def find_kernel(
        self, plan: Plan, kernel: str | Tracer, parameters: dict[str, Any], choice: Choice
    ) -> Compilable:
        target = _library.find_target(self.target, plan.device)
        fields = target, spell(choice.parameters | parameters)
        return (
            Variant(kernel, *fields) if isinstance(kernel, str) else TracedVariant(kernel, *fields)
        )

    def is_tuned(self, plan: Plan, **shape: Any) -> bool:
        return _choice.is_tuned(plan, self._describe(plan) | shape)

    def _describe(self, plan: Plan) -> dict[str, Any]:
        return {
            "target": _library.find_target(self.target, plan.device),
            "ctas": self.count_ctas(plan),
            "mode": self.mode,
            "scheduler": self.scheduler,
        }

    def launch(
        self,
        plan: Plan,
        kernel: str | Tracer,
        arguments: Sequence[Array | int],
        choice: Choice,
        /,
        **parameters: Any,
    ) -> None:
        """Adds a launch of the library kernel of that name, or of a traced one."""
        pdl = choice.pdl and bool(self.pdl)
        options = LaunchOptions(check_max_ctas(self.max_ctas), choice.partitions, pdl)
        plan.launch(self.find_kernel(plan, kernel, parameters, choice), arguments, options)
