"""Checks the library of examples/linalg/llama_mlp.mlir, and times it beside torch.compile.

    tilework-opt examples/linalg/llama_mlp.mlir --tw-from-upstream \\
        | tilework-compile --emit=shared -o libmlp.so
    python bench/llama_mlp.py libmlp.so

Needs PyTorch and a GPU. The library may come from another machine.
"""

import argparse
import functools
import sys
from pathlib import Path

import timing
import torch
from c_library import CLibrary
from cases import compare, randn
from torch.nn import functional

_HIDDEN, _INNER = 4096, 14336
#: The block rounds to bf16 four times.
_MAX_ERROR = 5e-3


def block(
    x: torch.Tensor, scale: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, down: torch.Tensor
) -> torch.Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    n = (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-5)).to(x.dtype) * scale
    h = functional.silu(functional.linear(n, gate)) * functional.linear(n, up)
    return x + functional.linear(h, down)


def measure(libraries: list[Path], tokens: int, mode: str) -> bool:
    """Returns whether all results are right."""
    shapes = [(_INNER, _HIDDEN), (_INNER, _HIDDEN), (_HIDDEN, _INNER)]
    # The weights alone are several times the size of L2, so one set of inputs will do.
    weights = [randn(*shape) / shape[1] ** 0.5 for shape in shapes]
    inputs = [randn(tokens, _HIDDEN), randn(_HIDDEN), *weights]
    exact = block(*(each.double() for each in inputs))
    compiled = torch.compile(block, mode=mode, dynamic=False)
    calls: dict[str, timing.Call] = {"torch.compile": lambda _: compiled(*inputs)}
    errors = {"torch.compile": compare([(compiled(*inputs), exact)])}
    for path in libraries:
        out = torch.full_like(inputs[0], torch.nan)
        launch = CLibrary(path).bind([*inputs, out])
        launch()
        errors[path.name] = compare([(out, exact)])
        calls[path.name] = functools.partial(lambda call, _: call(), launch)

    times = timing.compare(calls, sets=1)
    for name, time in times.items():
        speed = times["torch.compile"] / time
        print(f"{tokens:5} tokens  {name:24} {time:8.1f} us  {speed:.3f}  error {errors[name]:.1e}")
    return all(errors[path.name] < _MAX_ERROR for path in libraries)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument("--tokens", type=int, nargs="+", default=[16, 4096])
    # Both sides are captured in a graph of the benchmark's own.
    parser.add_argument("--mode", default="max-autotune-no-cudagraphs", help="of torch.compile")
    options = parser.parse_args()
    results = [measure(options.libraries, tokens, options.mode) for tokens in options.tokens]
    sys.exit(None if all(results) else "A result is wrong.")


if __name__ == "__main__":
    main()
