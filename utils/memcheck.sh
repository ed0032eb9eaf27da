#!/usr/bin/env bash
# Runs each library kernel, with each scheduler, under NVIDIA's compute-sanitizer. Needs a GPU,
# and a `python` with PyTorch, pytest and Tilework. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import torch; assert torch.cuda.is_available(), "PyTorch sees no GPU"'

# Without PyTorch's cache, each array is an allocation whose bounds the tool knows.
export PYTORCH_NO_CUDA_MEMORY_CACHING=1
tests=(
  test_matmul.py::test_schedulers
  test_split.py::test_every_split_and_dispatch
  test_grouped_matmul.py::test_schedulers
  test_scaled_matmul.py::test_{scales,block_scales_follow_the_position_in_all_of_k}
  test_attention.py::test_{schedules_with_empty_and_fully_masked_rows,splits_with_empty_parts}
  test_attention.py::test_{unused_slots_never_reach_the_result,decode_of_equal_sequences}
  test_attention.py::test_decode_splits_one_long_sequence_among_short_ones
)
compute-sanitizer --tool memcheck --error-exitcode 1 --target-processes all --report-api-errors no \
  python -m pytest --quiet -m gpu "${tests[@]/#/python/tests/}" "$@"
