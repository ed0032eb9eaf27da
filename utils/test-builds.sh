#!/usr/bin/env bash
# The slow checks of `utils/test.sh --all`. Arguments pick among: gcc sanitizers wheel git.
set -euo pipefail
cd "$(dirname "$0")/.."
utils/setup.sh g++ libclang-rt-22-dev
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# These builds lie where they would not find the ptxas that setup.sh installs.
[[ ! -d build/nvidia ]] || export TILEWORK_PTXAS=$PWD/build/nvidia/cu13/bin/ptxas

run_lit() {
  local directory=$1
  shift
  cmake -S . -B "$directory" -G Ninja --log-level=WARNING \
    -DPython3_EXECUTABLE="$PWD/.venv/bin/python" "$@"
  cmake --build "$directory" --target check-tilework
}

# Installs the package into a new environment, and tests it there.
test_install() {
  local environment
  environment=$(mktemp -d)
  /usr/bin/python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check "$1" pytest pytest-xdist
  "$environment/bin/python" -m pytest --quiet --numprocesses "$(nproc)"
  rm -r "$environment"
}

# Also covers linking against libMLIR.so.
check_gcc() {
  run_lit build-gcc -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++ \
    -DCMAKE_CXX_FLAGS_RELEASE=-O0 -DTILEWORK_STATIC_MLIR=OFF
}

check_sanitizers() {
  UBSAN_OPTIONS=halt_on_error=1 run_lit build-sanitizers --toolchain cmake/PreferClang.cmake \
    -DCMAKE_CXX_FLAGS_RELEASE='-O1 -fsanitize=undefined -fno-sanitize=vptr,function -D_GLIBCXX_ASSERTIONS'
}

check_wheel() {
  rm -f dist/*.whl
  .venv/bin/python -m build --wheel -Cbuild-dir=build-wheel
  if [[ -n $(find dist -name '*.whl' -size +40000000c) ]]; then
    echo "error: the wheel is larger than 40 MB" >&2
    exit 1
  fi
  test_install dist/*.whl
}

check_git() { test_install "git+file://$PWD"; }

(($#)) || set -- gcc sanitizers wheel git
for name in "$@"; do
  "check_$name"
done
