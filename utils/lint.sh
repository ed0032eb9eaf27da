#!/usr/bin/env bash
# Runs the formatters and linters on the whole tree. --fix only formats.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { git ls-files --cached --others --exclude-standard -z -- "$@"; }

if [[ ${1:-} == --fix ]]; then
  sources '*.c' '*.cpp' '*.h' | xargs -0 clang-format-22 -i
  .venv/bin/ruff check --quiet --fix-only
  exec .venv/bin/ruff format --quiet
fi

sources '*.c' '*.cpp' '*.h' | xargs -0 clang-format-22 --dry-run --Werror
.venv/bin/ruff format --quiet --check
.venv/bin/ruff check --quiet
.venv/bin/mypy --no-error-summary
# Without the precompiled header clang-tidy is faster, and finds missing includes.
mkdir -p build/tidy
sed -E 's/ -Xclang -include(-pch)? -Xclang [^ ]+//g' build/compile_commands.json >build/tidy/compile_commands.json
sources '*.cpp' | xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 --quiet -p build/tidy
echo "The linters found nothing."
