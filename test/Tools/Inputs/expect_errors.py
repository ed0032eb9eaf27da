"""expect_errors.py TOOL TABLE: each line of the table is `flags => a part of the message`."""

import shlex
import subprocess
import sys
from pathlib import Path

tool, table = sys.argv[1], Path(sys.argv[2])
for line in table.read_text().splitlines():
    flags, message = line.split(" => ")
    command = [tool, *shlex.split(flags)]
    result = subprocess.run(command, capture_output=True, text=True, input="[1]", cwd=table.parent)
    assert result.returncode == 1, line
    assert message in result.stderr, f"{line}\n{result.stderr}"
