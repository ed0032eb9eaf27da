"""Runs generated linalg programs through Tilework and through stock mlir-runner, and compares."""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import programs
from builder import Tensor, convert, list_operands, spell
from numpy.typing import NDArray

Array = NDArray[np.float32 | np.int32]

_BUFFERIZE = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries"
    " allow-return-allocs-from-loops function-boundary-type-conversion=identity-layout-map",
]
_DECOMPOSE_SOFTMAX = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.softmax"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.structured.decompose_interface %ops : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
"""
_TO_LOOPS = [
    "--transform-interpreter",
    "--test-transform-dialect-erase-schedule",
    *_BUFFERIZE,
    "--scf-forall-to-for",
    "--convert-linalg-to-loops",
]


def run(command: list[str | Path], text: str, allows_remarks: bool = False) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)
    # A remark would mean that something has stayed on the host.
    if done.returncode != 0 or ("remark:" in done.stderr and not allows_remarks):
        raise RuntimeError(f"{command[0]} gives {done.returncode}:\n{done.stderr[:2000]}")
    return done.stdout


def _as_numpy(x: Tensor) -> type:
    return np.int32 if x.dtype == "i32" else np.float32


def draw_inputs(program: programs.Program, seed: int) -> list[Array]:
    random = np.random.default_rng(seed)
    return [
        random.integers(-x.bound, x.bound + 1, x.shape).astype(_as_numpy(x))
        for x in program.arguments
    ]


def _write_constant(x: Tensor, values: Array) -> list[str]:
    source = "i32" if x.dtype == "i32" else "f32"
    data = values.tobytes().hex()
    given, own = spell(x.dims, source, True), spell(x.dims, x.dtype, True)
    op = "bitcast" if source == x.dtype else "truncf"
    return [
        f'{x.name}_data = arith.constant dense<"0x{data}"> : {given}',
        f"{x.name}_own = arith.{op} {x.name}_data : {given} to {own}",
        f"{x.name} = tensor.cast {x.name}_own : {own} to {x.type}",
    ]


def _write_printing(x: Tensor) -> list[str]:
    indices = [f"%i{at}" for at in range(len(x.dims))]
    return [
        *(f"affine.for {i} = 0 to {size} {{" for i, size in zip(indices, x.shape, strict=True)),
        f"%element = tensor.extract {x.name}[{', '.join(indices)}] : {x.type}",
        *([] if x.dtype == "f32" else convert("%element", x.dtype, "f32", "%wide")),
        f"%bits = arith.bitcast {'%element' if x.dtype == 'f32' else '%wide'} : f32 to i32",
        "vector.print %bits : i32",
        "}" * len(indices),
    ]


def compute_expected(
    program: programs.Program, inputs: list[Array], libraries: Path
) -> list[Array]:
    results = [x._replace(name=f"%result{at}") for at, x in enumerate(program.results)]
    names, types = list_operands(program.arguments).split(" : ")
    own_names, own_types = list_operands(results).split(" : ")
    lines = ["func.func @main() {"]
    for x, values in zip(program.arguments, inputs, strict=True):
        lines += _write_constant(x, values)
    lines.append(f"{own_names} = call @f({names}) : ({types}) -> ({own_types})")
    for x in results:
        lines += _write_printing(x)
    text = "\n".join([program.text, *lines, "return }", _DECOMPOSE_SOFTMAX])
    paths = (libraries / f"libmlir_{name}.so" for name in ("c_runner_utils", "apfloat_wrappers"))
    utilities = f"--shared-libs={','.join(map(str, paths))}"
    # The CPU has no FP8, and APFloat is slow.
    emulation = ["--convert-arith-to-apfloat"] * ("f8E" in text)
    lowered = run(["mlir-opt", *_TO_LOOPS, *emulation, "--test-lower-to-llvm"], text)
    printed = run(["mlir-runner", "--entry-point-result=void", utilities], lowered)
    bits = np.array(printed.split(), np.int64).astype(np.int32).view(np.float32)
    ends = np.cumsum([math.prod(x.shape) for x in results])
    parts = np.split(bits, ends[:-1])
    return [part.reshape(x.shape) for x, part in zip(results, parts, strict=True)]


def convert_program(program: programs.Program, target: str) -> str:
    text = program.text
    if program.is_bufferized:
        as_arguments = "--buffer-results-to-out-params=modify-public-functions add-result-attr"
        text = run(["mlir-opt", *_BUFFERIZE, as_arguments], text)
    converted = run(["tilework-opt", f"--tw-from-upstream=chip={target} rows=16,128"], text)
    assert "memref.alloc" not in converted, "an array is left on the host"
    return converted


def run_on_tilework(
    program: programs.Program, inputs: list[Array], target: str, flags: list[str]
) -> list[Array]:
    with tempfile.TemporaryDirectory() as name:
        files = {f"arg{at}": values for at, values in enumerate(inputs)}
        for at, x in enumerate(program.results):
            files[f"result{at}"] = np.full(x.shape, -12345 if x.dtype == "i32" else np.nan)
        for argument, values in files.items():
            np.save(f"{name}/{argument}.npy", values)
        results = list(files)[len(inputs) :]
        given = [f"--arg={each}={name}/{each}.npy" for each in files]
        given += [f"--out={each}={name}/{each}.npy" for each in results]
        run(
            ["tilework-run", f"--target={target}", *given, *flags], convert_program(program, target)
        )
        return [np.load(f"{name}/{each}.npy").astype(np.float32) for each in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1)
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument("--llvm-lib", type=Path, default=Path("/usr/lib/llvm-22/lib"))
    parser.add_argument("--print", action="store_true", help="only print the programs")
    options, flags = parser.parse_known_args()
    failures = []
    for seed in range(options.seed, options.seed + options.count):
        program = programs.draw(seed)
        if options.print:
            print(program.text)
            continue
        inputs = draw_inputs(program, seed)
        try:
            expected = compute_expected(programs.draw(seed, True), inputs, options.llvm_lib)
            actual = run_on_tilework(program, inputs, options.target, flags)
            for own, theirs, tolerance in zip(actual, expected, program.tolerances, strict=True):
                np.testing.assert_allclose(own, theirs, tolerance, tolerance**4, equal_nan=False)
        except (AssertionError, RuntimeError) as error:
            print(f"Seed {seed}: {error}", flush=True)
            failures.append(seed)
    sys.exit(f"These seeds fail: {failures}" if failures else None)


if __name__ == "__main__":
    main()
