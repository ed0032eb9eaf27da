import os
import shlex

import lit.formats

build = lit_config.params["build"]

config.name = "Demo"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.test_exec_root = os.path.join(build, "test")
config.environment["PATH"] = os.pathsep.join(
    [build, lit_config.params["tools"], os.environ["PATH"]]
)
for name in ("kernels", "plugin"):
    config.substitutions.append((f"%{{{name}}}", shlex.quote(lit_config.params[name])))
