"""The derivatives that `moe` takes of an activation, against differences in float64."""

import math
import types
from typing import Annotated

import numpy as np
import tilework.language as tw
from tilework.language._derivatives import pull_back

LAYOUT = tw.blocked((4, 8), 1)
SHAPE = 4, 8
#: What NumPy lacks of `tilework.language`.
NUMPY = types.SimpleNamespace(
    **vars(np),
    erf=np.vectorize(math.erf),
    erfc=np.vectorize(math.erfc),
    fma=lambda x, y, z: x * y + z,
    rsqrt=lambda x: x**-0.5,
    sigmoid=lambda x: (1 + np.tanh(x / 2)) / 2,
)
UNARY = """abs arccos arcsin arcsinh arctan arctanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor
log log10 log1p log2 rint rsqrt sigmoid sign sin sinh sqrt square tan tanh trunc"""
BINARY = "arctan2 fmax fmin maximum minimum"
#: Each takes the module, and x and y between 0.1 and 0.9.
FUNCTIONS = {
    **{name: lambda m, x, y, name=name: getattr(m, name)(x) * y for name in UNARY.split()},
    **{name: lambda m, x, y, name=name: getattr(m, name)(x, y) for name in BINARY.split()},
    "arccosh": lambda m, x, y: m.arccosh(x + 1),
    "arithmetic": lambda m, x, y: -x / y - x * x + y,
    "constant": lambda m, x, y: (x > y) * 2.0,
    "copysign": lambda m, x, y: m.copysign(x - 0.5, y - 0.5) + m.abs(y - 0.5),
    "fma": lambda m, x, y: m.fma(x, y, x),
    "identity": lambda m, x, y: x,
    "integer": lambda m, x, y: (x * 4).astype(np.int32) * y,
    "overflow": lambda m, x, y: m.sigmoid((x - 1) * 2000) * y + x,
    "power": lambda m, x, y: x**y + x**3,
    "remainder": lambda m, x, y: x % y + x // y,
    "where": lambda m, x, y: m.where(x > y, x * y, y),
}


def test_every_rule(device, rng):
    @tw.kernel(threads=32)
    def kernel(
        given: Annotated[tw.Array, "imn", tw.f32], found: Annotated[tw.Array, "fjmn", tw.f32]
    ):
        *inputs, gradient = (given.at(index, 0, 0).load(SHAPE, LAYOUT) for index in range(3))
        for index, function in enumerate(FUNCTIONS.values()):
            _, gradients = pull_back(lambda x, y, f=function: f(tw, x, y), inputs, gradient)
            for turn, each in enumerate(gradients):
                found.at(index, turn, 0, 0).store(each)

    given = device.array(rng.uniform(0.1, 0.9, (3, *SHAPE)), "f32")
    found = device.array(np.full((len(FUNCTIONS), 2, *SHAPE), np.nan), "f32")
    kernel(given, found)
    (x, y, gradient), step = device.numpy(given), 1e-7
    for (name, function), own in zip(FUNCTIONS.items(), device.numpy(found), strict=True):
        slopes = [
            (function(NUMPY, x + dx, y + dy) - function(NUMPY, x - dx, y - dy)) / (2 * step)
            for dx, dy in ((step, 0), (0, step))
        ]
        np.testing.assert_allclose(own, slopes * gradient, rtol=1e-5, atol=1e-6, err_msg=name)
