"""Compiles a traced plan's kernels, and gives it the form that python/native reads."""

import dataclasses
import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _library, _memory
from ._arrays import Array, Buffer
from ._code import Code
from ._plan import Allocation, Callback, Launch, Plan, WriteNote
from ._symbols import Symbol, Trace

#: The numbers of registers.
_Registers = tuple[int, ...]


class StepKind(enum.IntEnum):
    ALLOCATE = 0
    CALLBACK = enum.auto()
    LAUNCH = enum.auto()


class AllocateStep(NamedTuple):
    allocator: _memory.Allocator
    shape: _Registers
    strides: _Registers
    kind: StepKind = StepKind.ALLOCATE


class CallbackStep(NamedTuple):
    #: Takes all buffers, and the values of `integers`.
    function: Callable[[tuple[Any, ...], tuple[int, ...]], None]
    integers: _Registers
    kind: StepKind = StepKind.CALLBACK


class LaunchStep(NamedTuple):
    owner: Code
    #: The addresses of the kernel, and of two functions of the library.
    handle: int | None
    launch: int
    get_text: int
    words: _Registers
    #: The address of each of these buffers is added to the word at its place.
    places: tuple[int, ...]
    buffers: tuple[int, ...]
    device: int
    max_ctas: int
    partitions: int
    pdl: bool
    sanitize: bool
    seed: int
    find_stream: Callable[[int], int]
    workspace: _memory.WorkspaceAllocator
    kind: StepKind = StepKind.LAUNCH


@dataclasses.dataclass(slots=True)
class _Slot:
    """Stands for one of a callback's integers."""

    index: int


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """An array is a leaf too, after its integers."""
    if isinstance(value, Array):
        layout = _map_leaves((value.shape, value.strides, value.offset), change)
        return change(Array(value.buffer, value.dtype, *layout))
    if isinstance(value, dict):
        return {key: _map_leaves(each, change) for key, each in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_map_leaves(each, change) for each in value)
    return change(value)


class _Encoder:
    def __init__(self, plan: Plan, trace: Trace) -> None:
        self.device, self.is_on_host, self.trace = plan.device, plan.is_on_host, trace
        self.is_current = not self.is_on_host and (
            plan.ask(_memory.get_device_finder(), ()) == self.device
        )

    def find_registers(self, integers: Sequence[Any]) -> _Registers:
        return tuple(map(self.trace.find_register, integers))

    def encode(self, step: Allocation | Launch | Callback | WriteNote) -> Any:
        match step:
            case Allocation(array):
                allocator = _memory.get_allocator(array.buffer, array.dtype, self.is_current)
                shape, strides = map(self.find_registers, (array.shape, array.strides))
                return AllocateStep(allocator, shape, strides)
            case Launch():
                return self.encode_launch(step)
            case Callback():
                return self.encode_callback(step)
            case WriteNote(Buffer(number=number)):
                return CallbackStep(lambda buffers, _: _memory.note_write(buffers[number]), ())

    def encode_callback(self, step: Callback) -> CallbackStep:
        symbols: list[Symbol] = []

        def detach(leaf: Any) -> Any:
            if isinstance(leaf, Array):
                leaf.buffer = dataclasses.replace(leaf.buffer, address=None)
            if not isinstance(leaf, Symbol):
                return leaf
            symbols.append(leaf)
            return _Slot(len(symbols) - 1)

        function, template = step.function, _map_leaves(step.arguments, detach)

        def run(buffers: tuple[Any, ...], integers: tuple[int, ...]) -> None:
            def fill(leaf: Any) -> Any:
                if isinstance(leaf, Array):
                    return _memory.view(buffers[leaf.buffer.number], leaf)
                return integers[leaf.index] if isinstance(leaf, _Slot) else leaf

            function(*_map_leaves(template, fill))

        return CallbackStep(run, self.find_registers(symbols))

    def encode_launch(self, step: Launch) -> LaunchStep:
        code = step.kernel.compile()
        code.prepare(self.device)
        words: list[int] = []
        buffers: dict[int, int] = {}
        for value in step.arguments:
            if not isinstance(value, Array):
                words.append(value)
                continue
            if not value.is_absent:
                buffers[len(words)] = value.buffer.number
            words += value.offset, *value.shape, *value.strides
        seed = _library.read_setting("TILEWORK_SEED", int)
        return LaunchStep(
            code,
            code.handle.value,
            _library.find_address("tileworkKernelLaunch"),
            _library.find_address("tileworkGetText"),
            self.find_registers(words),
            tuple(buffers),
            tuple(buffers.values()),
            self.device,
            *step.options,
            sanitize=bool(_library.read_setting("TILEWORK_SANITIZE", int)),
            seed=(seed + 2**63) % 2**64 - 2**63,
            find_stream=_memory.get_stream_finder(self.device),
            workspace=_memory.get_workspace_allocator(self.device, self.is_current),
        )


def encode_plan(plan: Plan, trace: Trace) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """Returns the steps and the buffers of the results. It may extend the trace."""
    steps = tuple(map(_Encoder(plan, trace).encode, plan.steps))
    return steps, tuple(result.buffer.number for result in plan.results)
