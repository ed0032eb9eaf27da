"""Sweeps each split, reduction and dispatch, under orders and clusters that take turns."""

import itertools
import subprocess

SPLITS = [
    (f"split = {split}, reduction = {reduction}, dispatch = {dispatch}", split)
    for split in ("none", "split_k<3>", "split_k<?>", "stream_k", "stream_k<1>")
    for reduction in ("last_arriver", "ordered", "atomic", "serial")
    for dispatch in ("persistent", "transient", "queue")
    if (split != "none" or reduction == "last_arriver")
    and (dispatch == "persistent" or (reduction != "serial" and "stream" not in split))
    and not (reduction == "serial" and "stream" in split)
]


def sweep(tile, *keys):
    flags = ["--sweep", "--count=120", f"--tile={tile}", "--scheduler", ", ".join(keys)]
    subprocess.run(["tilework-schedule", *flags], check=True)


orders = itertools.cycle(["along_n", "along_m", "swizzle<3>", "swizzle_n<16>"])
shapes = itertools.cycle(
    [
        *(f"cluster = {shape}" for shape in ([1, 1], [2, 1], [1, 3], [2, 4])),
        "swap = true, pair = true",
    ]
)
for keys, _ in SPLITS:
    sweep("8x6x4", keys, f"order = {next(orders)}", next(shapes))
for dispatch in ("persistent", "transient", "queue"):
    sweep("8x6x4", "split = split_k<3>, reduction = cluster", f"dispatch = {dispatch}")

orders = itertools.cycle(["forward", "longest_first", "flipped", "longest_first", "rotated"])
for index, (keys, split) in enumerate(SPLITS):
    in_cluster = split == "split_k<3>" and "serial" not in keys and index % 2
    if "stream" not in split:
        shape = (
            "cluster = [3, 1]" if in_cluster else f"pair = {'true' if index % 4 == 0 else 'false'}"
        )
        sweep("8x64", keys, f"order = {next(orders)}", shape)

for split, reduction, dispatch in [
    ("split_kv", "last_arriver", "queue"),
    ("split_kv", "tree", "persistent"),
    ("split_kv", "ordered", "queue"),
    ("split_kv<invariant>", "last_arriver", "queue"),
    ("split_kv<invariant>", "ordered", "persistent"),
]:
    keys = f"split = {split}, reduction = {reduction}, dispatch = {dispatch}"
    sweep("8x16", keys, f"order = {next(orders)}")

for tile, keys in [
    ("8x6x4", "order = swizzle<3>"),
    ("8x6x4", "order = along_m, cluster = [2, 3], split = split_k<?>, reduction = tree"),
    ("8x6x4", "split = split_k<3>, reduction = cluster"),
    ("8x64", "order = longest_first, pair = true"),
]:
    sweep(tile, "dispatch = cluster_launch_control", keys)
