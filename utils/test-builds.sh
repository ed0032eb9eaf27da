#!/usr/bin/env bash
# The slow checks of `utils/test.sh --all`.
# Arguments pick among: sweeps blackwell spills linalg gcc sanitizers wheel git conda.
set -euo pipefail
cd "$(dirname "$0")/.."
# The conda check needs no Debian.
[[ $* == conda ]] || utils/setup.sh g++ libgtest-dev libclang-rt-22-dev
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# These builds lie where they would not find the ptxas that setup.sh installs.
[[ ! -d build/nvidia ]] || export TILEWORK_PTXAS=$PWD/build/nvidia/cu13/bin/ptxas

# Installs packages into a new environment, and runs there the tests that the first argument names.
test_install() {
  local environment
  environment=$(mktemp -d)
  /usr/bin/python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check "${@:2}" pytest pytest-xdist
  "$environment/bin/python" -m pytest --quiet --numprocesses "$(nproc)" "$1"
  rm -r "$environment"
}

pytest_with_torch() {
  utils/setup-torch.sh
  build/torch/bin/python -m pytest --quiet --numprocesses "$(nproc)" "$@"
}

check_sweeps() {
  pytest_with_torch -m slow
  pytest_with_torch python/tests/test_generated.py -k running_mmas --listings=60
}

check_blackwell() {
  pytest_with_torch --target=sm_100a+tcgen05
  .venv/bin/python python/tests/run_generated.py --device emulator --target sm_100a+tcgen05 --count 600
}

check_spills() {
  # A few long tests stand together, and would all go to one worker.
  .venv/bin/python -m pytest --quiet --numprocesses "$(nproc)" --dist worksteal \
    -m "" python/tests/test_spills.py --problems=350
}

check_linalg() {
  local compare=(env PATH="$PWD/build/bin:/usr/lib/llvm-22/bin:$PATH"
    .venv/bin/python test/Frontend/Inputs/compare.py)
  "${compare[@]}" --count 500
  "${compare[@]}" --seed 500 --count 100 --sanitize --trials=1
  "${compare[@]}" --seed 600 --count 100 --target sm_80
}

# Builds Tilework as a subdirectory of the example compiler, against libMLIR.so.
check_gcc() {
  cmake -S examples/compiler -B build-gcc -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++ \
    -DPython3_EXECUTABLE="$PWD/.venv/bin/python" \
    -DTILEWORK_SOURCE="$PWD" -DTILEWORK_INCLUDE_TESTS=ON
  cmake --build build-gcc --target check-demo check-tilework
}

# ASan cannot follow the stacks of fibers, or MLIR's allocators, which are built without it. Nor can
# stock mlir-opt, which two tests run, load an instrumented plugin.
check_sanitizers() {
  cmake -S . -B build-sanitizers -G Ninja --log-level=WARNING --toolchain cmake/PreferClang.cmake \
    -DPython3_EXECUTABLE="$PWD/.venv/bin/python" \
    -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=24 \
    -DCMAKE_CXX_FLAGS='-fsanitize=address,undefined -fno-sanitize=vptr,function -mllvm -asan-stack=0'
  UBSAN_OPTIONS=halt_on_error=1 LIT_FILTER_OUT='installed.test|stock-tools.test' \
    ASAN_OPTIONS=allow_user_poisoning=0:detect_leaks=0:allocator_may_return_null=1 \
    cmake --build build-sanitizers --target check-tilework
}

# Leaves the wheel to release in dist. auditwheel gives the tag only to one that keeps its promises,
# and without a patcher it refuses to copy a missing library in.
check_wheel() {
  rm -f dist/*.whl build-wheel/*.whl
  .venv/bin/pip install --quiet --disable-pip-version-check 'auditwheel>=6.8,<7'
  .venv/bin/python -m build --wheel -Cbuild-dir=build-wheel --outdir build-wheel
  .venv/bin/auditwheel repair --patcher none --plat "manylinux_2_34_$(uname -m)" \
    --wheel-dir dist build-wheel/*.whl
  if [[ -n $(find dist -name '*.whl' -size +40000000c) ]]; then
    echo "error: the wheel is larger than 40 MB" >&2
    exit 1
  fi
  test_install python/tests dist/*.whl jax torch
}

check_git() { test_install python/tests/test_matmul.py "git+file://$PWD"; }

check_conda() {
  if ! command -v micromamba >/dev/null; then
    echo "The conda check is skipped: micromamba is not installed."
    return
  fi
  local python=(micromamba run --prefix "$PWD/build-conda/env" python)
  # --quiet would hide its errors too.
  micromamba create --yes --prefix "$PWD/build-conda/env" --file environment.yml >/dev/null
  "${python[@]}" -m pip install --quiet --disable-pip-version-check . pytest pytest-xdist
  "${python[@]}" -m pytest --quiet --numprocesses "$(nproc)" python/tests/test_{matmul,package,tools}.py
  rm -r build-conda
}

(($#)) || set -- sweeps blackwell spills linalg gcc sanitizers wheel git conda
for name in "$@"; do
  "check_$name"
done
