"""Asks the cost model, and runs a call under each of its candidates."""

import contextlib
import json

from tilework._runtime._operation import capture, forcing, intercepting
from tilework._tuning import _choice


def rank(**request):
    return [choice for choice, _ in _choice.rank(json.dumps(request))[0]]


def list_launches(call, policy=None):
    """Returns the library kernels that `call` would launch."""
    return [launch.kernel for _, plan in capture(call, policy) for launch in plan.launches]


@contextlib.contextmanager
def watch_launches():
    """Yields a list, to which each call adds the library kernels that it launches."""
    variants = []

    def run(call):
        variants.extend(launch.kernel for launch in call.make_plan().launches)
        return call.run({}, None)

    with intercepting(run):
        yield variants


def for_each_candidate(call, seen):
    """Leaves out the variants in `seen`, to which it adds the others."""
    # `find_request` would launch nothing, and so fail the call's own checks.
    requests = []

    def run(each):
        requests.extend(each.make_plan(_choice.UNTUNED).requests)
        return each.run({}, None)

    with intercepting(run):
        call()
    request = requests[0]
    for choice, _ in _choice.rank(request)[0]:
        variant = json.dumps(choice.parameters | {"streaming": None})
        if variant not in seen:
            seen.add(variant)
            with forcing(choice):
                call()
