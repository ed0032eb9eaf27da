"""q_buffer.py FILE DEVICE [TOOL]: checks what q-buffer.mlir prints against the lane map."""

import itertools
import subprocess
import sys

import numpy as np
from ml_dtypes import bfloat16

FIRST, DEPTH = 2, 80
path, device, tool = (*sys.argv[1:], "tilework-run")[:3]


def read(step, thread, index, end):
    warp, lane = divmod(thread, 32)
    block, element = divmod(index, 8)
    row = FIRST + 64 * block + 16 * warp + lane // 4 + 8 * (element // 2 % 2)
    column = 16 * step + 2 * (lane % 4) + element % 2 + 8 * (element // 4)
    return np.float32((96 * row + column) % 251 if row < end and column < DEPTH else 0)


# A factor of 1.5 makes ties. An array that ends with its one live row shows any read past it.
for end, rows, factor in [(140, 140, 1.5), (77, 140, 0.12751743), (3, 3, 1.5), (140, 70, -2.0)]:
    flags = [f"-Dend={end}", f"-Drows={rows}", f"-Dfactor={factor}"]
    output = subprocess.check_output([tool, path, f"--device={device}", *flags], text=True)
    printed = {
        tuple(map(int, line.split()[:4])): np.float32(line.split()[4])
        for line in output.splitlines()
    }
    expected = {}
    for place in itertools.product((1, 4, 5), range(128), range(16)):
        value = read(*place, min(end, rows))
        scaled = np.float32(bfloat16(value * np.float32(factor)))
        expected |= {(0, *place): value, (1, *place): scaled, (2, *place): 0}
    assert printed == expected, flags
