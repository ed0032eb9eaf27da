"""Writes the generated parts of the documentation. Build the target tilework-doc first."""

import argparse
import html
import json
import re
import subprocess
import sys
from pathlib import Path

import chart

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Generated from the .td files by utils/update_docs.py. -->\n"
ATTRIBUTE_ROW = re.compile(r"(<tr><td><code>(\w+)</code></td><td>.*?</td><td>)(.*)</td></tr>")

PLOT_FLAGS = [
    *("--m=1280", "--n=3584", "--k=8192", "--tile=128x256x64"),
    "--scheduler=order = swizzle<4>, split = stream_k<1>",
]
PASS_GROUPS = {
    "Within the dialect": "Dialect/TW/Transforms/TWPasses.md",
    "From upstream IR": "Frontend/FrontendPasses.md",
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


def read_summaries(build: Path, source: str) -> dict[str, dict[str, str]]:
    """Returns the text of each `Arg` and `Res` in a .td file, by op and then by name."""
    # Tilework may be a subdirectory of the build.
    folders = [build.resolve(), *build.resolve().parents]
    cache = next(path for each in folders for path in each.glob("CMakeCache.txt")).read_text(
        "utf-8"
    )
    llvm = Path(re.findall(r"^MLIR_DIR:\w+=(.*)$", cache, re.MULTILINE)[0]).resolve().parents[2]
    command: list[str | Path] = [
        llvm / "bin/llvm-tblgen",
        "--dump-json",
        ROOT / "include/tilework" / source,
        f"-I{ROOT}/include",
        f"-I{llvm}/include",
    ]
    records = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    variables = set(records["!instanceof"]["OpVariable"])
    properties = set(records["!instanceof"]["Property"])
    summaries = {}
    for op in (records[name] for name in records["!instanceof"]["Op"]):
        op_name = f"{records[op['opDialect']['def']]['name']}.{op['opName']}"
        summaries[op_name] = {
            name: records[value["def"]]["summary"]
            for value, name in op["arguments"]["args"] + op["results"]["args"]
            if value["def"] in variables
        }
        # The tables leave out properties, which an op's description explains.
        for value, name in op["arguments"]["args"]:
            if value["def"] not in properties and not summaries[op_name].get(name):
                sys.exit(f"'{name}' of {op_name} has no description; add one with Arg<>")
    return summaries


def describe_operands(page: str, summaries: dict[str, dict[str, str]]) -> str:
    """Adds the summaries to the ops' tables, where mlir-tblgen gives only the constraints."""
    lines, op = [], {}
    for line in page.splitlines():
        if line.startswith("### "):
            op = summaries.get(line.split()[1].strip("`"), {})
        elif (row := re.fullmatch(r"\| `(\w+)` \| (.*) \|", line)) and row[1] in op:
            line = f"| `{row[1]}` | {op[row[1]]}<br><i>{row[2]}</i> |"
        elif (row := ATTRIBUTE_ROW.fullmatch(line)) and row[2] in op:
            summary = re.sub(r"`(.*?)`", r"<code>\1</code>", html.escape(op[row[2]], quote=False))
            line = f"{row[1]}{summary}<br><i>{row[3]}</i></td></tr>"
        lines.append(line)
    return "\n".join(lines) + "\n"


def read_dialect(build: Path, source: str, page: str) -> str:
    text = read_generated(build / "include/tilework" / Path(source).with_name(page))
    return NOTICE + describe_operands(text, read_summaries(build, source))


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
    transform_ops = read_generated(generated / "Frontend/TransformOps.md")
    command = [str(build / "bin/tilework-schedule"), *PLOT_FLAGS, "--plot=-"]
    plot = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    return {
        ROOT / "docs/schedule.svg": plot[: plot.index("</svg>")] + "</svg>\n",
        ROOT / "docs/speed.svg": chart.draw((ROOT / "docs/performance.md").read_text("utf-8")),
        reference / "tw.md": read_dialect(build, "Dialect/TW/IR/TWOps.td", "TW.md"),
        reference / "twnv.md": read_dialect(build, "Dialect/TWNV/TWNVOps.td", "TWNV.md"),
        reference / "transform.md": f"{NOTICE}# Transform ops\n\n{transform_ops}",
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
