"""What a bug report needs to know of the machine."""

import contextlib
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import torch

from .._runtime import _library
from .._tuning import _choice
from ._report import Machine

_PRINT_VERSION = """
import sys, tilework._tools
sys.argv = ["tilework-compile", "--version"]
tilework._tools.main()
"""


def _describe_gpu() -> str:
    gpu = torch.cuda.get_device_properties(0)
    text = (
        f"{gpu.name}, capability {gpu.major}.{gpu.minor}, {gpu.multi_processor_count} SMs, "
        f"{gpu.total_memory / 2**30:.0f} GiB"
    )
    with contextlib.suppress(OSError):
        if found := re.search(
            r"\s(\d+\.[\d.]+)\s", Path("/proc/driver/nvidia/version").read_text()
        ):
            text += f", driver {found[1]}"
    return text


def _list_versions() -> dict[str, str]:
    # The tool ends its process.
    text = subprocess.run([sys.executable, "-c", _PRINT_VERSION], capture_output=True, text=True)
    return dict(re.findall(r"^(Tilework|ptxas): (.*)", text.stdout, re.MULTILINE))


def describe(cases: list[str]) -> Machine:
    """Raises for a target or a GPU that Tilework does not know."""
    has_gpu = torch.cuda.is_available()
    target = _library.find_target(None, 0 if has_gpu else _library.EMULATOR)
    _choice.rank(json.dumps({"m": 1, "n": 1, "k": 1, "ctas": 1, "target": target}))
    variables = [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith("TILEWORK_") and name != "TILEWORK_TARGET"
    ]
    facts = _list_versions() | {
        "Host": f"{platform.platform()}, Python {platform.python_version()}, "
        f"PyTorch {torch.__version__}",
        "GPU": _describe_gpu()
        if has_gpu
        else "none that PyTorch sees, so tiny problems run on the emulator, untimed",
        "Target": target,
        "Variables": " ".join(variables) or "none",
    }
    return Machine(target, has_gpu, facts, cases)
