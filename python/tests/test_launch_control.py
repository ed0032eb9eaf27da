"""The library's kernels under `dispatch = cluster_launch_control`, on the emulator.

A seed makes cancellations fail, and starts the clusters out of order.
"""

import pytest
from conftest import thin
from matrices import check
from scaled import Grouped
from sequences import Batch

DISPATCH = "dispatch = cluster_launch_control"
TARGETS = ["sm_100a+tcgen05", "sm_100a"]


@pytest.fixture(autouse=True)
def seed(monkeypatch):
    monkeypatch.setenv("TILEWORK_SEED", "1")


@pytest.mark.parametrize(
    ("keys", "target"),
    thin(
        4,
        [
            "cluster = [2, 1]",
            "order = along_m, cluster = [2, 2]",
            "split = split_k<3>, reduction = tree",
            "split = split_k<2>, reduction = cluster",
        ],
        TARGETS,
    ),
)
def test_matmul(emulator, rng, keys, target):
    check(emulator, rng, 520, 264, 136, target=target, scheduler=f"{DISPATCH}, {keys}")


@pytest.mark.parametrize("target", thin(3, [*TARGETS, "sm_120"]))
def test_grouped_matmul(emulator, rng, target):
    problem = Grouped(emulator, rng, [0, 5, 0, 130, 64, 0, 17] * 3, 301, 72, first=3, spare=40)
    problem.check(target=target, scheduler=DISPATCH)


@pytest.mark.parametrize(("layout", "target"), thin(3, ["packed", "paged"], TARGETS))
def test_attention(emulator, rng, layout, target):
    batch = Batch(emulator, rng, [300, 0, 1, 140], [300, 9, 200, 70], heads=(4, 2), layout=layout)
    batch.check(causal=True, target=target, scheduler=DISPATCH)


def test_hopper_lacks_it(emulator, rng):
    with pytest.raises(ValueError, match="needs cluster launch control, which sm_90a lacks"):
        check(emulator, rng, 64, 64, 64, target="sm_90a", scheduler=DISPATCH)
