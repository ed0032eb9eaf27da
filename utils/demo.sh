#!/usr/bin/env bash
# Sets up, lowers kernels/matmul.mlir to PTX, runs it and checks the result.
set -euo pipefail
cd "$(dirname "$0")/.."
utils/setup.sh

mkdir -p build/demo
build/bin/tilework-opt kernels/matmul.mlir --tw-lower-to-nvvm=chip=sm_90a -o build/demo/matmul.mlir
build/bin/tilework-compile build/demo/matmul.mlir --emit=ptx -o build/demo/matmul.ptx
echo "Lowered kernels/matmul.mlir to build/demo/matmul.mlir and build/demo/matmul.ptx."
.venv/bin/python examples/run_matmul.py build/bin/tilework-run
