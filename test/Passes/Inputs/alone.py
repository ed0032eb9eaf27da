"""alone.py DIRECTORY... -- PIPELINE...: runs each pass in a process of its own.

Each takes the text of the one before. The result must equal the pipeline's. Each of our passes
also runs on the unlowered source, where it may report an error but not crash.
"""

import functools
import re
import subprocess
import sys
from pathlib import Path


# The pipelines start with the same passes.
@functools.lru_cache(maxsize=512)
def opt(text, *flags):
    return subprocess.run(["tilework-opt", *flags], input=text, capture_output=True, text=True)


def list_passes(pipeline):
    """Returns each pass with its options, inside the op that it runs on."""
    dump = opt("", pipeline, "--dump-pass-pipeline").stderr
    nesting, passes = [], []
    for name, options, opens, closes in re.findall(
        r"([\w.-]+)(\{(?:[^{}]|\{[^{}]*\})*\})?(\()?|(\))", dump[dump.index("builtin.module(") :]
    ):
        if opens:
            nesting.append(name)
        elif closes:
            nesting.pop()
        else:
            passes.append("(".join([*nesting, name + options]) + ")" * len(nesting))
    return passes


def count_ops(text):
    return sorted(re.findall(r"\b(?:llvm|nvvm)\.(?!mlir)[a-z_.]+", text))


split = sys.argv.index("--")
for path in sorted(file for root in sys.argv[1:split] for file in Path(root).glob("*.mlir")):
    source = path.read_text()
    for pipeline in sys.argv[split + 1 :]:
        passes = list_passes(pipeline)
        assert len(passes) > 10, passes
        text = source
        for one in passes:
            step = opt(text, f"--pass-pipeline={one}")
            assert step.returncode == 0, f"{path.name}: {one}\n{step.stderr}"
            text = step.stdout
            first = opt(source, f"--pass-pipeline={one}")
            assert first.returncode == 0 or (first.returncode == 1 and "error:" in first.stderr), (
                one
            )
        assert count_ops(text) == count_ops(opt(source, pipeline).stdout), path.name
