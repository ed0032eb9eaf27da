"""Checks each family of Tilework's kernels against float64, and times it beside PyTorch.

Without a GPU, it checks tiny problems on the emulator. The exit status is 0 if all is well.
"""

import argparse
import math
import os
import signal
import sys
import time
from collections.abc import Sequence

from . import _report
from ._report import Outcome
from ._supervisor import Supervisor, WorkerError

#: What a debug build may wait for a barrier or a lock.
_WAIT_SECONDS = 5


def _parse_seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number of seconds")
    return float(text)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tilework.selftest", description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", metavar="CASE", help="such as attention or matmul.fp8; by default all")
    add("--target", help="the chip to compile for; by default TILEWORK_TARGET, or the GPU's")
    add("--emulator", action="store_true", help="leave the GPU alone")
    add("--debug", action="store_true", help="check each case as a debug build too")
    add("--timeout", type=_parse_seconds, default=60, help="seconds for each case (60)")
    add("--time-limit", type=_parse_seconds, default=600, help="seconds for all cases (600)")
    return parser.parse_args(arguments)


def _select(names: list[str], wanted: list[str]) -> list[str]:
    def matches(name: str, given: str) -> bool:
        return given in (name, name.partition(".")[0])

    for given in wanted:
        if not any(matches(name, given) for name in names):
            raise WorkerError(f"there is no case {given!r}; the cases are {', '.join(names)}")
    return [name for name in names if not wanted or any(matches(name, each) for each in wanted)]


def _describe_debug_build(target: str) -> dict[str, str]:
    """Returns the environment in which a kernel reports a wait that hangs, or a stray access."""
    flags = os.environ.get("TILEWORK_PTXAS_FLAGS", "")
    if "tcgen05" in target:
        flags += " -g-tmem-access-check"
    return {"TILEWORK_TIMEOUT": str(_WAIT_SECONDS), "TILEWORK_PTXAS_FLAGS": flags}


def _run(options: argparse.Namespace, cases: str, outcomes: list[Outcome]) -> None:
    deadline = time.monotonic() + options.time_limit
    environment = {} if options.target is None else {"TILEWORK_TARGET": options.target}
    if options.emulator:
        environment["CUDA_VISIBLE_DEVICES"] = ""

    def run_all(supervisor: Supervisor, pending: list[Outcome], is_timed: bool) -> None:
        outcomes.extend(pending)
        for outcome in pending:
            if (left := deadline - time.monotonic()) > 0:
                supervisor.run(outcome, is_timed, min(options.timeout, left))
                # The limit for all cases says nothing against this one.
                if outcome.status == "TIMEOUT" and left < options.timeout:
                    outcome.status, outcome.notes = "not run", []
            print(_report.format_row(outcome), flush=True)

    with Supervisor(cases, environment) as supervisor:
        machine = supervisor.start()
        names = _select(machine.cases, options.only)
        print(_report.format_head(machine), flush=True)
        run_all(supervisor, [Outcome(name) for name in names], machine.has_gpu)

    # No card has run tcgen05 yet, and the emulator explains its failures by itself.
    checks_all = options.debug or (machine.has_gpu and "tcgen05" in machine.target)
    again = [
        Outcome(each.name, is_debug_build=True)
        for each in outcomes
        if (machine.has_gpu if each.has_failed else checks_all and each.status == "ok")
    ]
    with Supervisor(cases, environment | _describe_debug_build(machine.target)) as supervisor:
        run_all(supervisor, again, is_timed=False)


def main(arguments: Sequence[str] | None = None, cases: str = f"{__package__}._cases") -> int:
    """`cases` names the module whose `CASES` are run."""
    options, outcomes = _parse(arguments), list[Outcome]()
    try:
        _run(options, cases, outcomes)
    except WorkerError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted.")
    print(_report.format_tail(outcomes))
    is_complete = all(each.status in ("ok", "skipped") for each in outcomes)
    return 0 if is_complete and any(each.status == "ok" for each in outcomes) else 1


if __name__ == "__main__":
    # The worker must end too, and the report is still worth printing.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
