"""What the cost model promises, whatever its estimates are."""

import json
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
import tilework
from choices import for_each_candidate, rank
from matrices import check, random_matrix

BENCH = Path(__file__).parents[2] / "bench"


def test_the_constants_follow_from_the_recorded_times():
    fit = runpy.run_path(BENCH / "fit.py")
    start, in_use = fit["read_costs"]()
    fitted = fit["fit"](fit["read_samples"](BENCH / "times/training.jsonl"), start)
    assert fitted == pytest.approx(in_use, rel=0.02), "run bench/fit.py"


def test_the_model_chooses_well_on_held_out_layers():
    fit = runpy.run_path(BENCH / "fit.py")
    _, in_use = fit["read_costs"]()
    samples = fit["read_samples"](BENCH / "times/seeded.jsonl")
    assert np.mean([sample.measure_loss(in_use) <= 1.05 for sample in samples]) >= 0.9


def test_no_judged_layer_is_among_the_recorded_training_times():
    shapes = runpy.run_path(BENCH / "shapes.py")
    drawn = {each["name"]: each for each in shapes["draw_training"]()}
    lines = (BENCH / "times/training.jsonl").read_text().splitlines()
    trained = {shapes["get_layer"](drawn[json.loads(line)["name"]]) for line in lines}
    for name in ("seeded.json", "workloads.json"):
        assert trained.isdisjoint(map(shapes["get_layer"], json.loads((BENCH / name).read_text())))


def draw_size(draw, most):
    return int(2 ** draw.uniform(0, most))


def test_invariant_cuts_depend_on_n_and_k_alone():
    draw = random.Random(0)
    for _ in range(40):
        n, k, cuts = draw_size(draw, 16), draw_size(draw, 16), set()
        target = draw.choice(["sm_90a", "sm_80", "sm_89"])
        for m in [0, *(draw_size(draw, 13) for _ in range(8))]:
            ctas = draw.choice([1, 3, 114, 132])
            for choice in rank(m=m, n=n, k=k, ctas=ctas, mode="batch_invariant", target=target):
                assert "stream_k" not in choice.parameters["scheduler"]
                assert "tree" not in choice.parameters["scheduler"]
                cuts.add((choice.parameters["BK"], choice.partitions))
        assert len(cuts) == 1


@pytest.mark.parametrize(("n", "k"), [(4096, 4096), (14336, 4096), (256, 7168)])
def test_a_layer_needs_few_variants(n, k):
    rows = [*range(1, 512), *range(512, 16385, 61)]
    variants = {json.dumps(rank(m=m, n=n, k=k, count=1)[0].parameters) for m in rows}
    assert len(variants) <= 40


def test_the_workspace_is_bounded():
    draw = random.Random(1)
    for _ in range(200):
        m, n, k = (draw_size(draw, 16) for _ in range(3))
        for choice in rank(m=m, n=n, k=k):
            rows, columns = int(choice.parameters["BM"]), int(choice.parameters["BN"])
            tiles = -(-m // rows) * -(-n // columns)
            assert choice.partitions == 1 or tiles * choice.partitions <= 132


@pytest.mark.parametrize(
    "keys",
    [
        "order = along_m",
        "dispatch = transient",
        "cluster = [2,2]",
        "swap = true",
        "split = split_k<3>",
    ],
)
@pytest.mark.parametrize("shape", [{"m": 3}, {"m": 5000}, {"m": 700, "groups": 8}])
def test_given_keys_are_kept(keys, shape):
    for choice in rank(**shape, n=3000, k=2000, scheduler=f"#tw.scheduler< {keys} >"):
        assert keys in choice.parameters["scheduler"]


def test_choices_follow_the_problem():
    def describe(**request):
        return rank(**request)[0].parameters["scheduler"]

    assert "swap = true" in describe(m=4, n=1024, k=8192)
    assert "split_k" in describe(m=256, n=256, k=65536)
    assert "split = none" in describe(m=256, n=256, k=65536, ctas=1)
    assert "dispatch = queue" in describe(m=8192, n=8192, k=8192)
    assert "cluster = [2,1]" in describe(m=128, n=4096, k=16384)
    assert "cluster = [1,1]" in describe(m=128, n=4096, k=16384, target="sm_80")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"m": -1}, "a size is -1"),
        ({"m": "many"}, "expected integer at request.m"),
        ({"ctas": 0}, "cannot plan for 0 CTAs"),
        ({"element_bytes": 4}, "1 or 2 bytes"),
        ({"mode": "quick"}, "no mode 'quick'"),
        ({"target": "sm_20"}, "unsupported target 'sm_20'; the targets are sm_80"),
        ({"target": "gfx950"}, "need an NVIDIA target"),
        ({"costs": {"magic": 1}}, "no constant 'magic'"),
        ({"scheduler": "order"}, "'key = value' pairs"),
    ],
)
def test_bad_requests(change, message):
    with pytest.raises(ValueError, match=message):
        rank(**{"m": 1, "n": 1, "k": 1} | change)


@pytest.mark.parametrize("bound", [512, 32768])
def test_many_short_sequences_need_no_shares(bound):
    sizes = {"sequences": 64, "queries": 32768, "keys": 32768, "max_queries": bound}
    heads = {"heads": 32, "key_heads": 8, "depth": 128, "v_depth": 128}
    best = rank(**sizes, **heads, backward=True, causal=True, ctas=132)[0]
    assert best.parameters["shares"] == "1"


def test_explain(device, rng):
    a, b = random_matrix(device, rng, (8, 4096)), random_matrix(device, rng, (4096, 64))
    title, *rows = tilework.explain(tilework.matmul, a, b, scheduler="order = along_m").splitlines()
    assert "arithmetic" in title
    times = [float(row.split()[0]) for row in rows]
    assert len(times) > 3
    assert times == sorted(times)
    assert all("order = along_m" in row for row in rows)
    with pytest.raises(TypeError, match="must be tilework"):
        tilework.explain(np.matmul, np.eye(2), np.eye(2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("majors", [("row", "column", "row"), ("column", "row", "column")])
def test_every_candidate_is_right_and_does_not_spill(gpu, rng, majors):
    seen = set()
    for m, n, k in [(7, 4104, 2048), (40, 4104, 1032), (200, 264, 4096), (1304, 3592, 136)]:
        for_each_candidate(lambda m=m, n=n, k=k: check(gpu, rng, m, n, k, majors=majors), seen)
    assert len(seen) > 15
