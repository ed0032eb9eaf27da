"""bytecode.py KERNELS: each kernel comes back from bytecode, and a later version is refused."""

import subprocess
import sys
from pathlib import Path


def opt(data, *flags):
    return subprocess.run(["tilework-opt", *flags], input=data, capture_output=True)


kernels = sorted(Path(sys.argv[1]).glob("*.mlir"))
assert kernels
for path in kernels:
    text = opt(path.read_bytes()).stdout
    assert b"tw.kernel" in text
    assert opt(opt(text, "--emit-bytecode").stdout).stdout == text, path

# One of the bytes that hold the number 4 is the version.
FOUR, FIVE = b"\x09", b"\x0b"
code = opt(b"tw.kernel @empty() {}", "--emit-bytecode").stdout
places = [index for index in range(len(code)) if code[index : index + 1] == FOUR]
results = (opt(code[:place] + FIVE + code[place + 1 :]) for place in places)
refusal = next(result for result in results if b"has version 5 of the tw dialect" in result.stderr)
assert refusal.returncode == 1
