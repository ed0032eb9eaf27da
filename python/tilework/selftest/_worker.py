"""The process that runs cases. It reads requests and writes replies, as lines of JSON."""

import faulthandler
import importlib
import json
import os
import signal
import sys


def main() -> None:
    # Kernels and libraries may print too.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGTERM, all_threads=False, chain=True)

    def reply(**fields: object) -> None:
        print(json.dumps(fields), file=replies, flush=True)

    try:
        from . import _check, _machine

        cases = importlib.import_module(sys.argv[1]).CASES
        machine = _machine.describe(list(cases))
    except ImportError as error:
        return reply(refusal=f"the self-test needs PyTorch: {error}")
    except (RuntimeError, ValueError) as error:
        return reply(refusal=str(error))
    reply(**machine._asdict())
    for name, is_timed in map(json.loads, sys.stdin):
        _check.run(cases[name], machine.has_gpu, is_timed, reply)


if __name__ == "__main__":
    main()
