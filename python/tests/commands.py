"""Finds the command-line tools, in a wheel or in the build tree."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import tilework

PACKAGE = Path(tilework.__file__).parent
ROOT = Path(__file__).parents[2]


def find(tool):
    places = [Path(sys.executable).parent, PACKAGE.parents[1] / "bin", os.environ["PATH"]]
    return shutil.which(f"tilework-{tool}", path=os.pathsep.join(map(str, places)))


def run(tool, *arguments, **options):
    return subprocess.run([find(tool), *arguments], capture_output=True, text=True, **options)
