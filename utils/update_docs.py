"""Writes the generated parts of the documentation. Build the target tilework-doc first."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import chart

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Generated from the .td files by utils/update_docs.py. -->\n"

PLOT_FLAGS = [
    *("--m=1280", "--n=3584", "--k=8192", "--tile=128x256x64"),
    "--scheduler=order = swizzle<4>, split = stream_k<1>",
]
PASS_GROUPS = {
    "Within the dialect": "Dialect/TW/Transforms/TWPasses.md",
    "For every GPU": "Conversion/ConversionPasses.md",
    "For NVIDIA GPUs": "Target/NVIDIA/NVIDIAPasses.md",
    "For AMD GPUs": "Target/AMD/AMDPasses.md",
}


def read_generated(path: Path) -> str:
    text = re.sub(r"<!--.*?-->|\[TOC\]", "", path.read_text("utf-8"))
    # The generator lists every enum of the `vector` dialect, whose reductions we share.
    text = re.sub(
        r"### (PrintPunctuation|IteratorType)\n.*?(?=\n### |\Z)", "", text, flags=re.DOTALL
    )
    text = re.sub(r" +$", "", text, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def generate(build: Path) -> dict[Path, str]:
    generated = build / "include/tilework"
    passes = "# Passes\n\n[The architecture](../architecture.md#lowering) gives their order.\n"
    for title, name in PASS_GROUPS.items():
        passes += f"\n## {title}\n\n{read_generated(generated / name)}"
    kernel = (ROOT / "kernels/matmul.mlir").read_text("utf-8")
    readme = re.sub(
        r"(<!-- kernels/matmul.mlir -->\n```mlir\n).*?(```)",
        lambda match: match[1] + kernel + match[2],
        (ROOT / "README.md").read_text("utf-8"),
        flags=re.DOTALL,
    )
    reference = ROOT / "docs/reference"
    command = [str(build / "bin/tilework-schedule"), *PLOT_FLAGS, "--plot=-"]
    plot = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    return {
        ROOT / "docs/schedule.svg": plot[: plot.index("</svg>")] + "</svg>\n",
        ROOT / "docs/speed.svg": chart.draw((ROOT / "docs/performance.md").read_text("utf-8")),
        reference / "tw.md": NOTICE + read_generated(generated / "Dialect/TW/IR/TW.md"),
        reference / "twnv.md": NOTICE + read_generated(generated / "Dialect/TWNV/TWNV.md"),
        reference / "passes.md": NOTICE + passes,
        ROOT / "README.md": readme,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, nargs="?", default=ROOT / "build")
    parser.add_argument("--check", action="store_true", help="fail if a file is out of date")
    arguments = parser.parse_args()
    for path, text in generate(arguments.build).items():
        if not arguments.check:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"{path} is out of date; run utils/update_docs.py")


if __name__ == "__main__":
    main()
