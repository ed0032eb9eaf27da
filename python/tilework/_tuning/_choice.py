"""Which variant of a library kernel runs: the tuned one, or the cost model's first."""

import functools
import json
import threading
from collections.abc import Callable
from typing import Any

from .. import _native
from .._runtime import _library, _memory
from .._runtime._plan import Compilable, Plan
from .._runtime._symbols import Symbol
from . import _table
from ._table import Choice

#: The arguments of the cost model, as canonical JSON.
Request = str
#: The policy of a plan that leaves the tuning table aside.
UNTUNED = "untuned"
#: Likewise, and on the emulator for a GPU of `EXPORTED_SMS`, or of `max_ctas`.
EXPORTED = "exported"
EXPORTED_SMS = 132


class KnownSpills(dict[Compilable, int]):
    """A policy like None, for a plan that learns of spills here instead of by compiling."""


#: A trace knows a choice by its place here.
_choices: list[Choice] = []
_places: dict[bytes, int] = {}
_lock = threading.Lock()


def ask(request: Request, **more: Any) -> Any:
    """Returns the cost model's answer to the request with more keys."""
    text = json.dumps(json.loads(request) | more)
    _library.check(_library.load().tileworkRankCandidates(text.encode()))
    return json.loads(_library.text())


def rank(request: Request, **more: Any) -> tuple[list[tuple[Choice, float]], str]:
    """Returns the candidates with their estimates, the best first, and a table of them."""
    answer = ask(request, **more)
    ranked = [(Choice.from_json(each), each["microseconds"]) for each in answer["candidates"]]
    return ranked, answer["table"]


def _find_place(answer: bytes) -> int:
    if answer not in _places:
        with _lock:
            _choices.append(Choice.from_json(json.loads(answer)["candidates"][0]))
            _places.setdefault(answer, len(_choices) - 1)
    return _places[answer]


def _read_answer(status: int, answer: bytes) -> int:
    _library.check(status)
    return _find_place(answer)


def _place_candidate(candidate: dict[str, Any]) -> int:
    return _find_place(json.dumps({"candidates": [candidate]}).encode())


def _count_sums(parameters: dict[str, str]) -> int:
    """Returns how many elements of a GEMM's tile each warpgroup holds."""
    return int(parameters["BM"]) * int(parameters["BN"]) // int(parameters["groups"])


def _list_coarser(keys: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the request, and then coarser ones, whose entries serve it too."""
    dropped = [set(), {"column_result", "many_scales", "f16_result"}]
    if "sequences" in keys:
        dropped.append(dropped[-1] | {"f32_result", "lse", "padded"})
    return [{name: keys[name] for name in keys.keys() - names} for names in dropped]


def find_entry(request: Request, device: int) -> _table.Key | None:
    """Returns the key of the tuning table's entry for a request."""
    name, table = _memory.name_device(device), _table.load()
    keys = ((name, _table.spell(each)) for each in _list_coarser(json.loads(request)))
    return next((key for key in keys if key in table), None)


class _Chooser:
    """Answers the requests that differ only in their integers. Each new shape comes here."""

    def __init__(self, keys: dict[str, Any], device: int, is_tuned: bool) -> None:
        """An integer's value is None in `keys`."""
        self.format = _make_format(keys)
        self._tuned = list(dict.fromkeys(map(_make_format, _list_coarser(keys)))) * is_tuned
        self._device = _memory.name_device(device)
        self._ask_model = functools.partial(
            _native.ask_model,
            _library.find_address("tileworkRankCandidates"),
            _library.find_address("tileworkGetText"),
            tuple(each.encode() for each in _cut(keys | {"brief": True, "count": 1})),
            _places,
            _read_answer,
        )
        # A trace compares its questions by identity, which a method does not keep.
        self.choose = self._choose if is_tuned else self._ask_model
        self.is_tuned, self.narrow = self._is_tuned, self._narrow

    def _find_tuned(self, integers: tuple[int, ...]) -> Choice | None:
        for each in self._tuned:
            if choice := _table.load().get((self._device, each % integers)):
                return choice
        return None

    def _is_tuned(self, *integers: int) -> int:
        return int(self._find_tuned(integers) is not None)

    def _choose(self, *integers: int) -> int:
        choice = self._find_tuned(integers)
        return _place_candidate(choice._asdict()) if choice else self._ask_model(*integers)

    def _narrow(self, most: int, *integers: int) -> int:
        """Returns -1 if every candidate has more sums."""
        ranked = ask(self.format % integers, brief=True)["candidates"]
        narrower = (each for each in ranked if _count_sums(each["parameters"]) <= most)
        return next(map(_place_candidate, narrower), -1)


def _cut(keys: dict[str, Any]) -> list[str]:
    """Returns the request's text, cut at each None."""
    values = {name: "\0" if value is None else json.dumps(value) for name, value in keys.items()}
    pairs = (f'"{name}": {values[name]}' for name in sorted(keys))
    return f"{{{', '.join(pairs)}}}".split("\0")


def _make_format(keys: dict[str, Any]) -> str:
    return "%d".join(piece.replace("%", "%%") for piece in _cut(keys))


@functools.cache
def _get_chooser(keys: tuple[tuple[str, Any], ...], device: int, is_tuned: bool) -> _Chooser:
    return _Chooser(dict(keys), device, is_tuned)


def _follows_table(plan: Plan) -> bool:
    return isinstance(plan.policy, KnownSpills | None) and bool(_table.load())


def _split(plan: Plan, keys: dict[str, Any]) -> tuple[_Chooser, list[int]]:
    given = {name: keys[name] for name in sorted(keys) if keys[name] is not None}
    integers = {name: value for name, value in given.items() if type(value) in (int, Symbol)}
    others = tuple((given | dict.fromkeys(integers)).items())
    return _get_chooser(others, plan.device, _follows_table(plan)), list(integers.values())


def choose(
    plan: Plan, keys: dict[str, Any], find_kernel: Callable[[Choice], Compilable] | None = None
) -> Choice:
    """Takes the cost model's arguments; None leaves one out.

    The plan's policy is the choice to return, or `UNTUNED`, or None to try the table first. With
    `find_kernel`, the model's choice for a GEMM gives way to narrower ones until none spills.
    """
    chooser, integers = _split(plan, keys)
    if not plan.trace:
        plan.requests.append(chooser.format % tuple(integers))
    if isinstance(plan.policy, Choice):
        return plan.policy
    tried = [_choices[plan.ask(chooser.choose, integers)]]
    if not find_kernel or is_tuned(plan, keys):
        return tried[0]

    def count_spills(choice: Choice) -> int:
        if isinstance(plan.policy, KnownSpills):
            return plan.policy.get(find_kernel(choice), 0)
        return find_kernel(choice).compile().count_spills(plan.device) if plan.trace else 0

    while count_spills(tried[-1]):
        # Each try compiles a kernel, so the steps are large.
        most = _count_sums(tried[-1].parameters) * 3 // 4
        if (place := plan.ask(chooser.narrow, [most, *integers])) < 0:
            break
        tried.append(_choices[place])
    return min(tried, key=count_spills)


def is_tuned(plan: Plan, keys: dict[str, Any]) -> bool:
    if not _follows_table(plan):
        return False
    chooser, integers = _split(plan, keys)
    return bool(plan.ask(chooser.is_tuned, integers))
