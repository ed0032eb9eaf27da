"""tilework.matmul names what is wrong with its arguments."""

import numpy as np
import pytest
import tilework


def half(*shape):
    return np.ones(shape, np.float16)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"a": [[1.0]]}, TypeError, "a must be a NumPy array, a PyTorch tensor or"),
        ({"a": np.ones((8, 16))}, TypeError, "a is f64 and b is f16"),
        ({"a": half(8, 16).astype(">f2")}, TypeError, "a is >f2"),
        ({"a": np.ma.array(half(8, 16))}, TypeError, "a is a masked array"),
        ({"a": half(16)}, ValueError, r"a is \(16,\)"),
        ({"b": half(15, 8)}, ValueError, r"\[M, K\] and \[K, N\]"),
        ({"out": half(8, 9)}, ValueError, r"out is \(8, 9\), but the result is \(8, 8\)"),
        ({"out": np.broadcast_to(half(8), (8, 8))}, ValueError, "read-only or overlaps itself"),
        ({"out": half(8, 8), "out_dtype": np.float32}, TypeError, "out is f16, but out_dtype"),
        ({"out_dtype": np.int32}, TypeError, "cannot be i32"),
        ({"mode": "quick"}, ValueError, "mode is 'quick'"),
        ({"max_ctas": 0}, ValueError, "max_ctas is 0"),
        ({"max_ctas": 1.5}, TypeError, "max_ctas must be an integer"),
        (
            {"max_ctas": 1, "scheduler": "cluster = [2, 1]"},
            ValueError,
            "at least 2, .* but it is 1",
        ),
        ({"scheduler": 3}, TypeError, "scheduler must be a string"),
        ({"scheduler": "along_m"}, ValueError, "'key = value' pairs"),
        ({"scheduler": "order = spiral"}, ValueError, "no attribute or scheduler part 'spiral'"),
        ({"scheduler": "speed = 11"}, ValueError, "unknown scheduler key 'speed'"),
        ({"scheduler": "reduction = atomic"}, ValueError, "breaks the mode 'deterministic'"),
        (
            {"scheduler": "split = stream_k", "mode": "batch_invariant"},
            ValueError,
            "breaks the mode",
        ),
        ({"scheduler": "split = stream_k, dispatch = queue"}, ValueError, "dispatch = persistent"),
        ({"scheduler": "split = split_k<0>"}, ValueError, "the count of parts is 0"),
        ({"scheduler": "pair = true, swap = true"}, ValueError, "needs tcgen05 for a pair"),
        ({"target": "sm_12"}, ValueError, "unsupported target 'sm_12'"),
    ],
)
def test_bad_argument(changes, error, message):
    with pytest.raises(error, match=message):
        tilework.matmul(**{"a": half(8, 16), "b": half(16, 8), "target": "sm_90a"} | changes)


def test_arrays_on_two_devices(gpu):
    a = gpu.array(np.ones((8, 8)), "f16")
    with pytest.raises(ValueError, match="a is on cuda:0, b is on the CPU"):
        tilework.matmul(a, a.cpu())
