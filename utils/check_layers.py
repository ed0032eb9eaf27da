"""Checks that each library includes only those below it, and a public header only public ones."""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent

#: What each directory may use, and through those what they may.
USES = {
    "ABI": "",
    "Support": "ABI",
    "Layout": "",
    "Dialect/TW": "Layout Support",
    "Dialect/TWNV": "Dialect/TW",
    "Parser": "Dialect/TW",
    "Tuning": "Dialect/TW",
    "Conversion": "Parser Tuning",
    "Frontend": "Conversion",
    "Target/Common": "Conversion",
    "Target/NVIDIA": "Dialect/TWNV Target/Common",
    "Target/AMD": "Target/Common",
    "Runtime": "ABI",
    "Emulator": "Runtime",
    "Pipelines": "Target/AMD Target/NVIDIA",
    "Driver": "Emulator Pipelines",
    "Checker": "Driver",
    "Tools": "Checker",
    "CAPI": "Tools",
    "Plugin": "Frontend Pipelines",
}


@functools.cache
def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, USES[layer].split()))


def find_layer(path: str) -> str | None:
    # The installed headers of `Pipelines` have an older path.
    path = re.sub("^Compiler/", "Pipelines/", path)
    return next((layer for layer in USES if path.startswith(f"{layer}/")), None)


def list_faults(root: Path, name: str, is_public: bool) -> Iterator[str]:
    layer = find_layer(name)
    if layer is None:
        yield "is in no known directory"
        return
    for header in re.findall(r'^#include ["<](.+)[">]', (root / name).read_text(), re.MULTILINE):
        used = find_layer(header.removeprefix("tilework/"))
        if header.startswith("../") or (used and used not in reach(layer)):
            yield f"may not include {header}"
        elif is_public and used and not header.startswith("tilework/"):
            yield f"is public, but {header} is not"
        elif header.startswith(("llvm/", "mlir/")) and layer in reach("Emulator"):
            yield f"must do without LLVM, but includes {header}"


def main() -> None:
    faults = [
        f"{path.relative_to(ROOT)} {fault}"
        for root, is_public in ((ROOT / "include/tilework", True), (ROOT / "lib", False))
        for path in sorted(root.rglob("*"))
        if path.suffix in (".h", ".cpp")
        for fault in list_faults(root, str(path.relative_to(root)), is_public)
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
