"""Checks and times one case."""

import re
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _timing

Reply = Callable[..., None]

_ROUNDS = 3
_COOLING_SECONDS = 0.01


class Inputs:
    """Draws a case's arrays, on the GPU or for the emulator."""

    def __init__(self, has_gpu: bool) -> None:
        self.device = "cuda" if has_gpu else "cpu"
        self.bytes = 0

    def choose(self, on_gpu: Sequence[int], on_emulator: Sequence[int]) -> Sequence[int]:
        return on_gpu if self.device == "cuda" else on_emulator

    def normal(self, *shape: int, dtype: torch.dtype = torch.bfloat16, scale: float = 1) -> Tensor:
        array = (torch.randn(shape, device=self.device) * scale).to(dtype)
        self.bytes += array.nbytes
        return array

    def scales(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device) + 0.5

    def indices(self, values: Sequence[int] | Tensor) -> Tensor:
        return torch.as_tensor(values).to(self.device, torch.int32)

    def poison(self, *shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
        return torch.full(shape, torch.nan, dtype=dtype, device=self.device)


class Problem(NamedTuple):
    shape: str
    #: Calls Tilework.
    run: Callable[[], Tensor | Sequence[Tensor]]
    #: Returns the same in float64.
    compute_exact: Callable[[], Tensor | Sequence[Tensor]]
    #: PyTorch's ways to compute it, by name. The first that works is timed.
    peers: Mapping[str, Callable[[], object]]
    #: Rounding the result to bf16 costs up to 2e-3 of this.
    tolerance: float = 1e-2


Case = Callable[[Inputs], Problem]


def _as_list(results: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [results] if isinstance(results, Tensor) else list(results)


def _measure_errors(result: Tensor, exact: Tensor) -> Tensor:
    """A sum's error grows with its terms, for which its row and its array stand in."""
    squares = exact.square()
    scale = exact.abs() + squares.mean(-1, keepdim=True).sqrt() + squares.mean().sqrt()
    return ((result.double() - exact).abs() / scale).nan_to_num(torch.inf, torch.inf)


def _check(problem: Problem, exact: list[Tensor], reply: Reply) -> list[str]:
    """Returns what is wrong. The results are left as NaN, for the next call to overwrite."""
    faults, worst = [], 0.0
    for number, (result, own) in enumerate(zip(_as_list(problem.run()), exact, strict=True)):
        errors = _measure_errors(result, own)
        worst = max(worst, float(errors.max()))
        if len(wrong := (errors > problem.tolerance).nonzero()):
            first = tuple(wrong[0].tolist())
            faults.append(
                f"{len(wrong)} of the {own.numel()} elements of result {number} are wrong, from "
                f"{list(first)} to {wrong[-1].tolist()}. The first is {float(result[first]):.5g}, "
                f"but should be {float(own[first]):.5g}."
            )
        result.fill_(torch.nan)
    reply(error=worst)
    return faults


def _find_peer(problem: Problem) -> str:
    """What PyTorch offers depends on its version and on the GPU."""
    for name, peer in problem.peers.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                peer()
            return name
        except (AttributeError, RuntimeError, TypeError, ValueError):
            continue
    return ""


def _time(problems: list[Problem], reply: Reply) -> None:
    calls: dict[str, _timing.Call] = {"own_us": lambda index: problems[index].run()}
    if peer := _find_peer(problems[0]):
        calls["peer_us"] = lambda index: problems[index].peers[peer]()
    # A problem may prepare its peer in the first call, which a graph must not capture.
    for index in range(len(problems)):
        for call in calls.values():
            call(index)
    reply(peer=peer, **_timing.compare(calls, len(problems), _ROUNDS, _COOLING_SECONDS))


def _find_faults(case: Case, has_gpu: bool, is_timed: bool, reply: Reply) -> list[str]:
    torch.manual_seed(0)
    problem = case(inputs := Inputs(has_gpu))
    reply(shape=problem.shape)
    exact = _as_list(problem.compute_exact())
    faults = _check(problem, exact, reply)
    if faults or not is_timed:
        return faults
    others = [case(inputs) for _ in range(1, _timing.count_sets(inputs.bytes))]
    _time([problem, *others], reply)
    # Each launch must leave its locks and counters as the next one needs them.
    for result in _as_list(problem.run()):
        result.fill_(torch.nan)
    return [f"After the timing, {fault}" for fault in _check(problem, exact, reply)]


def run(case: Case, has_gpu: bool, is_timed: bool, reply: Reply) -> None:
    """Replies with fields of `Outcome` as it finds them, and with the status last."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            notes = _find_faults(case, has_gpu, is_timed, reply)
            status = "WRONG" if notes else "ok"
        except Exception as error:
            lack = re.search(r"needs [^\n]*?, which \S+ lacks", str(error))
            if isinstance(error, ValueError) and lack:
                status, notes = "skipped", [f"It {lack[0]}."]
            else:
                status, notes = "ERROR", [traceback.format_exc(limit=-3).strip()]
    reply(status=status, notes=notes, warnings=[str(each.message) for each in caught])
