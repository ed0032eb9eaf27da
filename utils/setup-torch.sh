#!/usr/bin/env bash
# Creates build/torch, whose Python has PyTorch, pytest and the tilework of this build.
# conda-forge has a PyTorch for CPUs. Without micromamba it comes from PyPI, with gigabytes of CUDA.
set -euo pipefail
cd "$(dirname "$0")/.."
python=build/torch/bin/python

if ! "$python" -c 'import torch' 2>/dev/null; then
  rm -rf build/torch
  if command -v micromamba >/dev/null; then
    micromamba create --yes --prefix "$PWD/build/torch" --override-channels \
      --channel conda-forge python=3.12 pip 'pytorch>=2.4=cpu_generic*' >/dev/null
  else
    /usr/bin/python3 -m venv build/torch
    "$python" -m pip install --quiet --disable-pip-version-check 'torch>=2.4'
  fi
fi
"$python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
  -r utils/requirements.txt transformers==5.27.1
echo "$PWD/build/python" >"$("$python" -c 'import site; print(site.getsitepackages()[0])')/tilework.pth"
