"""Which variant of a library kernel runs: the tuned one, or the cost model's first."""

import functools
import json
import threading
from typing import Any

from .._runtime import _library, _memory
from .._runtime._plan import Plan
from .._runtime._symbols import Symbol
from . import _table
from ._table import Choice

#: The arguments of the cost model, as canonical JSON.
Request = str
#: The policy of a plan that leaves the tuning table aside.
UNTUNED = "untuned"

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
        self._first = _make_format(keys | {"brief": True, "count": 1}).encode()
        self._tuned = list(dict.fromkeys(map(_make_format, _list_coarser(keys)))) * is_tuned
        self._device, self._library = _memory.name_device(device), _library.load()
        # A trace compares its questions by identity, which a method does not keep.
        self.choose, self.is_tuned = self._choose, self._is_tuned

    def _find_tuned(self, integers: tuple[int, ...]) -> Choice | None:
        for each in self._tuned:
            if choice := _table.load().get((self._device, each % integers)):
                return choice
        return None

    def _is_tuned(self, *integers: int) -> int:
        return int(self._find_tuned(integers) is not None)

    def _choose(self, *integers: int) -> int:
        if self._tuned and (choice := self._find_tuned(integers)):
            return _find_place(json.dumps({"candidates": [choice._asdict()]}).encode())
        _library.check(self._library.tileworkRankCandidates(self._first % integers))
        return _find_place(self._library.tileworkGetText())


def _make_format(keys: dict[str, Any]) -> str:
    """Returns the request's text, with %d for each None."""
    values = {name: json.dumps(value).replace("%", "%%") for name, value in keys.items()}
    pairs = (f'"{name}": {"%d" if keys[name] is None else values[name]}' for name in sorted(keys))
    return f"{{{', '.join(pairs)}}}"


@functools.cache
def _get_chooser(keys: tuple[tuple[str, Any], ...], device: int, is_tuned: bool) -> _Chooser:
    return _Chooser(dict(keys), device, is_tuned)


def _follows_table(plan: Plan) -> bool:
    return plan.policy is None and bool(_table.load())


def _split(plan: Plan, keys: dict[str, Any]) -> tuple[_Chooser, list[int]]:
    given = {name: keys[name] for name in sorted(keys) if keys[name] is not None}
    integers = {name: value for name, value in given.items() if type(value) in (int, Symbol)}
    others = tuple((given | dict.fromkeys(integers)).items())
    return _get_chooser(others, plan.device, _follows_table(plan)), list(integers.values())


def choose(plan: Plan, keys: dict[str, Any]) -> Choice:
    """Takes the cost model's arguments; None leaves one out.

    The plan's policy is the choice to return, or `UNTUNED`, or None to try the table first.
    """
    chooser, integers = _split(plan, keys)
    if not plan.trace:
        plan.requests.append(chooser.format % tuple(integers))
    if isinstance(plan.policy, Choice):
        return plan.policy
    return _choices[plan.ask(chooser.choose, integers)]


def is_tuned(plan: Plan, keys: dict[str, Any]) -> bool:
    if not _follows_table(plan):
        return False
    chooser, integers = _split(plan, keys)
    return bool(plan.ask(chooser.is_tuned, integers))
