"""Gives each ```mlir block of the README and of docs/ to tilework-opt."""

import re
import subprocess
import sys
from pathlib import Path

root = Path(sys.argv[1])
blocks = [
    (path, block)
    for path in [root / "README.md", *sorted((root / "docs").rglob("*.md"))]
    for block in re.findall(
        r"^```mlir\n(.*?)^```", path.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
]
assert len(blocks) > 20, len(blocks)
for path, block in blocks:
    result = subprocess.run(["tilework-opt"], input=block, capture_output=True, text=True)
    assert result.returncode == 0, f"{path}:\n{block}\n{result.stderr}"
