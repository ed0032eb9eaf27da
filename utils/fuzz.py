"""Gives the tools seeded mutations of valid input. Fails on a crash, a hang or a silent failure."""

import argparse
import io
import json
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
KERNELS = sorted([*ROOT.glob("kernels/*.mlir"), *ROOT.glob("examples/*.mlir")])
SOURCES = [
    *KERNELS,
    *sorted(ROOT.glob("test/Dialect/TW/roundtrip*.mlir")),
    *(
        path
        for path in sorted(ROOT.glob("test/Execution/*.mlir"))
        if "//---" not in path.read_text()
    ),
]
NUMBERS = [0, 1, -1, 2, 3, 7, 8, 16, 24, 65, 256, 1000, 65536, 2**31 - 1, 2**31, 2**63 - 1, 2**64]
WORDS = ["i1", "i8", "i32", "i64", "index", "f16", "f32", "f64", "f8E4M3FN", "true", "false", "?"]
WORDS += ["i0", "i128", "i9999", "f80", "bf16"]
SCHEDULERS = [
    "order = swizzle<4>, cluster = [2, 1], dispatch = queue, swap = true",
    "split = split_k<3>, reduction = ordered, dispatch = transient, order = along_m",
    "split = stream_k<2>, reduction = tree, order = swizzle_n<8>, pair = true",
    "order = longest_first, dispatch = persistent, split = split_k<?>",
]
PROBLEMS: list[dict[str, object]] = [
    {"m": 300, "n": 200, "k": 100, "partitions": 2},
    {"rows": [5, 0, 300], "n": 200, "k": 100, "first_row": 3},
    {"heads": 4, "kv_heads": 2, "q_lens": [1, 300], "kv_lens": [9, 300], "causal": True},
]
TRACE = {
    "tilework_trace": 1,
    "items": [{"cta": 0, "sm": 3, "role": "a", "item": "m = 0", "start_ns": 0, "end_ns": 9}],
}
TOKEN = re.compile(r'"[^"\n]*"|[%#!@^]?[\w.]+|\s+|.')

#: Writes a case's files into a directory, and returns its command.
Target = Callable[[random.Random, Path], list[str]]


def classify(token: str) -> str:
    if token.isdigit() or token in WORDS:
        return "number" if token.isdigit() else "word"
    return token[0] if not token[0].isalpha() else "op" if "." in token else "name"


def mutate(draw: random.Random, text: str) -> str:
    """Mostly swaps a token for one of its kind, which keeps more of the input valid."""
    lines = text.splitlines(keepends=True)
    if len(lines) > 1 and draw.random() < 0.3:
        line = lines.pop(draw.randrange(len(lines)))
        for _ in range(draw.randint(0, 2)):
            lines.insert(draw.randrange(len(lines)), line)
        return "".join(lines)
    tokens: list[str] = TOKEN.findall(text)
    places = [place for place, token in enumerate(tokens) if not token.isspace()]
    for _ in range(draw.choice([1, 1, 2])):
        kind = classify(tokens[draw.choice(places)] or "?")
        kind = "number" if draw.random() < 0.4 and re.search(r"\b\d+\b", text) else kind
        like = [place for place in places if classify(tokens[place] or "?") == kind] or places
        place = draw.choice(like)
        peers = [tokens[other] for other in sorted(like, key=lambda at: abs(at - place))[:30]]
        choices = {"number": list(map(str, NUMBERS)), "word": WORDS}.get(kind, peers)
        oddities = ["", tokens[place] * 2000, "[" * 50_000, "é", tokens[draw.choice(places)]]
        tokens[place] = draw.choice(choices if draw.random() < 0.85 else oddities)
    return "".join(tokens)


def save(path: Path, text: str) -> str:
    path.write_text(text, encoding="utf-8")
    return str(path)


def fuzz_ir(draw: random.Random, directory: Path) -> list[str]:
    text = re.sub(r"^\s*//.*\n", "", draw.choice(SOURCES).read_text(), flags=re.MULTILINE)
    path = save(directory / "input.mlir", mutate(draw, text))
    pipeline = draw.choice(["", "", "--tw-lower-to-emulator", "--tw-lower-to-cpu"])
    return ["tilework-opt", path, pipeline] if pipeline else ["tilework-compile", path]


def fuzz_parameters(draw: random.Random, _: Path) -> list[str]:
    kernel = draw.choice(KERNELS)
    defaults = re.findall(r'tw\.param<"(\w+)", (.*)>$', kernel.read_text(), flags=re.MULTILINE)
    chosen = draw.sample(defaults, min(len(defaults), draw.randint(1, 2)))
    return [
        "tilework-compile",
        str(kernel),
        *(f"-D{name}={mutate(draw, value)[:100_000]}" for name, value in chosen),
    ]


def fuzz_schedule(draw: random.Random, directory: Path) -> list[str]:
    problem = draw.choice(PROBLEMS)
    texts = [
        json.dumps(problem),
        json.dumps(TRACE),
        SCHEDULERS[-1] if "heads" in problem else draw.choice(SCHEDULERS[:-1]),
        "64 x 64" if "heads" in problem else "64 x 64 x 64",
    ]
    which = draw.choice([0, 0, 1, 2, 2, 3])
    texts[which] = mutate(draw, texts[which])[:100_000]
    return [
        "tilework-schedule",
        save(directory / "problem.json", texts[0]),
        f"--trace={save(directory / 'trace.json', texts[1])}",
        f"--scheduler={texts[2]}",
        f"--tile={texts[3].replace(' ', '')}",
        f"--plot={directory / 'plot.svg'}",
    ]


def fuzz_npy(draw: random.Random, directory: Path) -> list[str]:
    stream = io.BytesIO()
    array = np.ones((3, 5), draw.choice(["<f4", ">f8", "<i2", "|b1"]), draw.choice(["C", "F"]))
    np.lib.format.write_array(stream, array, (draw.randint(1, 3), 0))
    contents = bytearray(stream.getvalue())
    begin, end = contents.index(b"{"), contents.index(b"\n")
    if draw.random() < 0.6:
        header = mutate(draw, contents[begin:end].decode().rstrip()).encode()
        contents[begin:end] = header.ljust(end - begin)
    else:
        contents[draw.randrange(end)] = draw.randrange(256)
        del contents[draw.choice([len(contents), draw.randrange(len(contents))]) :]
    (directory / "x.npy").write_bytes(contents)
    files = [f"--arg=X={directory / 'x.npy'}", f"--out=Y={directory / 'y.npy'}"]
    return ["tilework-run", str(ROOT / "examples/gelu.mlir"), *files]


TARGETS: list[Target] = [fuzz_ir, fuzz_ir, fuzz_ir, fuzz_parameters, fuzz_schedule, fuzz_npy]


def try_case(seed: int, directory: Path, seconds: float) -> str:
    """Returns "accepted", "refused", or what went wrong."""
    directory.mkdir(parents=True, exist_ok=True)
    command = TARGETS[seed % len(TARGETS)](random.Random(seed), directory)
    try:
        result = subprocess.run(command, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        fault = "it hangs"
    else:
        errors = result.stderr.decode(errors="replace")
        is_clean = result.returncode == 0 or (result.returncode == 1 and "error: " in errors)
        if is_clean and not re.search("LLVM ERROR|Sanitizer|runtime error:", errors):
            return "refused" if result.returncode else "accepted"
        fault = f"exit status {result.returncode}\n{errors[:400]}"
    return f"seed {seed}: {shlex.join(command)[:400]}: {fault}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first case")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=120, help="the seconds for one case")
    parser.add_argument("--keep", type=Path, help="a directory that keeps the inputs")
    flags = parser.parse_args()
    counts = {"accepted": 0, "refused": 0}
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(flags.jobs) as pool:
        root = flags.keep or Path(temporary)
        seeds = range(flags.seed, flags.seed + flags.count)
        for end in pool.map(lambda seed: try_case(seed, root / str(seed), flags.timeout), seeds):
            if end in counts:
                counts[end] += 1
            else:
                print(end, flush=True)
    faults = flags.count - sum(counts.values())
    print(f"{counts['accepted']} accepted, {counts['refused']} refused, {faults} faults")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
