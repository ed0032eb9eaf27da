"""What the self-test finds, and its text."""

import collections
import dataclasses
import textwrap
from typing import Literal, NamedTuple

Status = Literal["ok", "skipped", "not run", "WRONG", "ERROR", "CRASH", "TIMEOUT"]

_ROW = "{:36} {:8} {:>7} {:>9} {:>9} {:>6}  {}"


class Machine(NamedTuple):
    target: str
    has_gpu: bool
    #: What a bug report needs, by topic.
    facts: dict[str, str]
    cases: list[str]


@dataclasses.dataclass
class Outcome:
    name: str
    is_debug_build: bool = False
    status: Status = "not run"
    shape: str = ""
    error: float | None = None
    own_us: float | None = None
    peer_us: float | None = None
    peer: str = ""
    #: Why it has failed or was skipped.
    notes: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        return self.status.isupper()

    @property
    def title(self) -> str:
        return f"{self.name} (debug)" if self.is_debug_build else self.name


def format_head(machine: Machine) -> str:
    facts = [f"{topic + ':':10} {text}" for topic, text in machine.facts.items()]
    columns = _ROW.format("case", "result", "error", "us", "PyTorch", "speed", "problem")
    return "\n".join(["Tilework self-test", *facts, "", columns])


def format_row(outcome: Outcome) -> str:
    def show(number: float | None, style: str) -> str:
        return "-" if number is None else format(number, style)

    own, peer = outcome.own_us, outcome.peer_us
    return _ROW.format(
        outcome.title,
        outcome.status,
        show(outcome.error, ".1e"),
        show(own, ".1f"),
        show(peer, ".1f"),
        show(peer / own if own and peer else None, ".2f"),
        outcome.shape + (f"; against {outcome.peer}" if peer else ""),
    ).rstrip()


def format_tail(outcomes: list[Outcome]) -> str:
    # One cause often has many victims.
    titles = collections.defaultdict(list)
    for outcome in outcomes:
        # A debug build is bound to spill.
        warnings = [] if outcome.is_debug_build else outcome.warnings
        for note in dict.fromkeys(outcome.notes + [f"Warning: {each}" for each in warnings]):
            titles[note].append(outcome.title)
    notes = [
        f"\n{', '.join(own)}:\n{textwrap.indent(note, '    ')}" for note, own in titles.items()
    ]
    counts = collections.Counter("failed" if each.has_failed else each.status for each in outcomes)
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    return "\n".join([*notes, f"\n{summary or 'Nothing has run'}."])
