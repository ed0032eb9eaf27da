"""Registers the ops of a library function that has been given functions, such as an epilogue.

Their first argument holds the call's constants, those functions among them, so an exported program
needs nothing else. The lists hold the other arguments of each kind, in order.
"""

import base64
import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from .._ops._frozen import Function
from .._ops._library_operation import LibraryOperation
from .._runtime import _entry
from .._runtime._operation import Arguments
from ._library_ops import CONSTANT_INTEGERS, DERIVATIVES, make_fake_results
from ._tensors import (
    LIBRARY,
    NoDerivative,
    is_differentiated,
    make_plain,
    refuse_gradients,
    register_writes,
)

#: The argument that it is an entry of, if any; the name; the list that has the value or else its
#: kind; and the value of a constant.
Entry = tuple[str, str, str, Any]
_Listed = Sequence[tuple[str, str, Any]]
_LISTS = ("out", "tensors", "integers", "floats")
_PARAMETERS = "Tensor[] tensors, SymInt[] integers, float[] floats"
_TAGS = torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order
LIBRARY.define(f"fused(str call, {_PARAMETERS}) -> Tensor[]", tags=_TAGS)
# It returns attention's log-sum-exp, or an empty tensor. PyTorch allows no list there.
LIBRARY.define(f"fused_out(str call, Tensor(a!)[] out, {_PARAMETERS}) -> Tensor", tags=_TAGS)


def spell_function(name: str, function: Function) -> str:
    if function.original:
        raise TypeError(
            f"PyTorch cannot record {name}, because {function.original.reason}; it may read only "
            "Python's numbers, strings, functions and containers of those, and takes arrays as "
            "operands"
        )
    return base64.b64encode(function.frozen).decode()


def _dump_call(name: str, entries: tuple[Entry, ...]) -> str:
    return json.dumps([name, entries])


# After a graph break, PyTorch 2.4 overwrites the function's own name with its result.
_spell_call = torch.compiler.assume_constant_result(_dump_call)


class Spelled(NamedTuple):
    """A function, as `spell_function` gives it."""

    text: str


def _split_window(listed: _Listed) -> _Listed:
    """Its sides may be symbolic, so each is an entry."""
    entries = []
    for group, key, value in listed:
        if key == "window_size" and isinstance(value, (tuple, list)) and value:
            entries += [(key, key, each) for each in value]
        else:
            entries.append((group, key, value))
    return entries


def call_entries(operation: LibraryOperation[...], listed: _Listed) -> list[torch.Tensor]:
    """Takes each entry's group, name and value. With `out`, returns it and then the op's result."""
    lists: dict[str, list[Any]] = {kind: [] for kind in _LISTS}
    entries = []
    for group, key, value in _split_window(listed):
        kind, constant = "constant", None
        if isinstance(value, torch.Tensor):
            kind = "out" if group != "operands" and key in operation.outputs else "tensors"
        elif isinstance(value, (float, torch.SymFloat)):
            kind = "floats"
        elif isinstance(value, (int, torch.SymInt)) and not isinstance(value, bool):
            kind = "integers"
        elif isinstance(value, Spelled):
            kind, constant = "function", value.text
        else:
            constant = str(value) if isinstance(value, torch.dtype) else value
        if kind in lists:
            lists[kind].append(value)
        entries.append((group, key, kind, constant))
    spelled, (out, *others) = _spell_call(operation.name, tuple(entries)), lists.values()
    if out:
        return [*out, torch.ops.tilework.fused_out.default(spelled, out, *others)]
    return list(torch.ops.tilework.fused.default(spelled, *others))


def call(operation: LibraryOperation[...], given: Arguments) -> list[torch.Tensor]:
    """Runs an operation that has no op of its own, on tensors, frozen functions and constants."""
    listed = [
        ("", name, Spelled(spell_function(name, value)) if isinstance(value, Function) else value)
        for name, value in given.items()
    ]
    return call_entries(operation, listed)


@functools.lru_cache(maxsize=1024)
def _parse(call: str) -> tuple[LibraryOperation[...], list[Entry]]:
    name, entries = json.loads(call)
    return LibraryOperation.find(name), [
        (
            group,
            key,
            kind,
            Function(base64.b64decode(value)) if kind == "function" else make_plain(value),
        )
        for group, key, kind, value in entries
    ]


def _unpack(call: str, lists: Sequence[Sequence[Any]]) -> tuple[LibraryOperation[...], Arguments]:
    operation, entries = _parse(call)
    values = dict(zip(_LISTS, map(iter, lists), strict=True))
    given: Arguments = {}
    for group, name, kind, constant in entries:
        value = next(values[kind]) if kind in values else constant
        if group == "operands":
            given.setdefault(group, {})[name] = value
        elif group:
            given.setdefault(group, []).append(value)
        else:
            given[name] = value
    return operation, given


def _leave_out(results: Any, out: Sequence[Any]) -> Any:
    rest = list(results if isinstance(results, tuple) else (results,))[len(out) :]
    return rest if not out else rest[0] if rest else out[0].new_empty(0)


def _run(call: str, out: list[Any], tensors: list[Any], *numbers: list[Any]) -> Any:
    plain = [list(map(make_plain, each)) for each in (out, tensors)]
    operation, given = _unpack(call, (*plain, *numbers))
    arguments = operation.flatten(given)
    return _leave_out(_entry.run(operation, torch, tuple(arguments), arguments), out)


def _fake(call: str, out: list[Any], *lists: list[Any]) -> Any:
    operation, given = _unpack(call, (out, *lists))
    for name, value in given.get("operands", {}).items():
        if isinstance(value, torch.SymInt):
            given["operands"][name] = 0
    for name in given.keys() & CONSTANT_INTEGERS:
        given[name] = tree_map_only(torch.SymInt, int, given[name])
    return _leave_out(make_fake_results(operation, operation.flatten(given)), out)


def _enter(call: str, tensors: list[Any], *numbers: list[Any]) -> list[Any]:
    """The dispatcher's stage for autograd. An exported program may come here with gradients."""

    def run(*tensors: Any) -> tuple[Any, ...]:
        return tuple(torch.ops.tilework.fused.default(call, tensors, *numbers))

    if any(map(is_differentiated, tensors)):
        operation, given = _unpack(call, ([], tensors, *numbers))
        if (derivative := DERIVATIVES.get(operation.name)) and derivative.takes_functions:
            return [derivative.apply(**given)]
        return list(NoDerivative.apply(f"this call of {operation.name}", run, *tensors))
    with torch._C._AutoDispatchBelowAutograd():
        return list(run(*tensors))


def _enter_out(call: str, out: list[Any], tensors: list[Any], *numbers: list[Any]) -> Any:
    refuse_gradients([("an argument", each) for each in (*out, *tensors)], "with out")
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.tilework.fused_out.default(call, out, tensors, *numbers)


def _map(
    info: Any, axes: Sequence[Any], call: str, tensors: list[Any], *numbers: list[Any]
) -> tuple[list[Any], list[int]]:
    """The rule for `torch.vmap`, whose own loop takes no lists of tensors."""

    def run(index: int) -> Any:
        pairs = zip(tensors, axes[1], strict=True)
        own = [each if axis is None else each.select(axis, index) for each, axis in pairs]
        return torch.ops.tilework.fused.default(call, own, *numbers)

    if not info.batch_size:
        raise ValueError("torch.vmap over no elements cannot call a function of Tilework")
    results = list(map(torch.stack, zip(*map(run, range(info.batch_size)), strict=True)))
    return results, [0] * len(results)


if torch.__version__ >= "2.5":
    torch.library.register_vmap("tilework::fused", _map, lib=LIBRARY)
register_writes(torch.ops.tilework.fused_out.default, lambda values: values[1])
LIBRARY.impl("fused", _enter, "Autograd")
LIBRARY.impl("fused_out", _enter_out, "Autograd")
LIBRARY.impl("fused", lambda call, *lists: _run(call, [], *lists), "CompositeExplicitAutograd")
LIBRARY.impl("fused_out", _run, "CompositeExplicitAutograd")
torch.library.register_fake(
    "tilework::fused", lambda call, *lists: _fake(call, [], *lists), lib=LIBRARY
)
torch.library.register_fake("tilework::fused_out", _fake, lib=LIBRARY)
