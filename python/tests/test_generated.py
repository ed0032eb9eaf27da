"""A sample of the generated kernels. run_generated.py checks thousands."""

import itertools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import commands
import pytest
import sass
import tilework
from commands import ROOT
from conftest import thin
from generator import campaign
from generator.case import TARGETS
from generator.check import Emulator, Gpu, Trial, WrongResult, optimize
from generator.seeds import generate

SAMPLE = range(128)
EXEMPT = {
    "tw.mark": "only lowering makes it",
    "tw.audit": "only lowering makes it",
    "tw.log": "only lowering makes it",
    "tw.resident_ctas": "only lowering makes it",
    "tw.device_address": "only lowering makes it",
    "tw.ring.skip": "only lowering makes it, for teams",
    "tw.cluster.sum": "only lowering makes it, for reduction = cluster",
    "tw.cluster.cancel": "only lowering makes it, for dispatch = cluster_launch_control",
    "tw.mma.send": "tw-offload-mmas makes it from generated GEMMs, for sm_100a+tcgen05",
    "tw.mma.receive": "tw-offload-mmas makes it from generated GEMMs, for sm_100a+tcgen05",
    "tw.include": "linking replaces it with another kernel's ops",
    "tw.launch": "host code, outside any kernel",
    "tw.try": "host code, outside any kernel",
    "tw.schedule.grid": "host code, for a plain GPU function",
    "tw.schedule.workspace": "host code, for a plain GPU function",
    "tw.schedule.plan": "only a second kernel can read a plan; test_serving.py launches both",
}


@pytest.mark.parametrize("seed", thin(3, SAMPLE))
def test_kernel_agrees_with_its_oracle(device, seed):
    target = os.environ["TILEWORK_TARGET"] or "sm_90a"
    is_gpu = hasattr(device, "torch")
    if target not in TARGETS:
        pytest.skip(f"the generator does not know the budgets of {target}")
    if is_gpu and target == "sm_90a" and device.torch.cuda.get_device_capability() != (9, 0):
        target = "sm_86"
    case = generate(seed, target)
    kernel = tilework.compile(optimize(case), target)
    Trial(case, seed, large=False).check(kernel, Gpu() if is_gpu else Emulator())
    if is_gpu:
        Trial(case, seed, large=True).check(kernel, Gpu())


@pytest.mark.parametrize("feature", ["tw.q.load", "band = 32", "cta_group 2", "launch_control"])
def test_kernels_for_tcgen05_agree_with_their_oracle(feature):
    """`--target` runs the whole sample for it."""
    target = "sm_100a+tcgen05"
    cases = ((seed, generate(seed, target)) for seed in SAMPLE)
    chosen = list(itertools.islice((each for each in cases if feature in each[1].text()), 3))
    assert chosen
    for seed, case in chosen:
        Trial(case, seed, large=False).check(tilework.compile(optimize(case), target), Emulator())


def test_ptxas_keeps_the_registers_of_running_mmas(request):
    """A GPU would mostly win such a race."""
    cases = (generate(seed, "sm_90a") for seed in itertools.count())
    with_registers = (
        each for each in cases if re.search(r"tw.mma .* : (tensor|!tw.q_buffer)", each.text())
    )
    for case in itertools.islice(with_registers, request.config.getoption("--listings")):
        assert not sass.find_overwrites(sass.assemble(optimize(case))), case.text()


def test_every_op_is_generated():
    reference = (ROOT / "docs/reference/tw.md").read_text()
    ops = set(re.findall(r"^#+ `(tw\.[\w.]+)`", reference, re.MULTILINE))
    generated = set()
    for seed in range(500):
        generated.update(re.findall(r"(?<![#!])\btw\.[\w.]+", generate(seed, "sm_90a").text()))
    assert ops - generated == set(EXEMPT), "see docs/testing.md for how an op joins the generator"


def test_the_checker_passes_generated_spaces_and_orders(tmp_path):
    texts = (generate(seed, "sm_90a").text() for seed in SAMPLE)
    for text in itertools.islice(
        (each for each in texts if re.search("@pattern|@turned", each)), 12
    ):
        (tmp_path / "kernel.mlir").write_text(text)
        commands.run("schedule", tmp_path / "kernel.mlir", "--sweep", "--count=40", check=True)


def test_a_seed_gives_one_kernel_in_every_process():
    code = "from generator.seeds import generate\n"
    code += "print([generate(seed, 'sm_80').text() for seed in range(40)])"
    other = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    assert other.decode().strip() == str([generate(seed, "sm_80").text() for seed in range(40)])


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(r"tw\.store.*", ""), (r"(tw\.mma .* into .*) part %\w+", r"\1 part %nought")],
    ids=["missing store", "wrong part"],
)
def test_oracle_notices(right, wrong):
    cases = (generate(seed, "sm_90a") for seed in SAMPLE)
    case = next(
        each
        for each in cases
        if re.match(f"tw.kernel(?s:.*)over matmul(?s:.*){right}", each.text())
    )
    text = re.sub(right, wrong, case.text())
    text = re.sub(r"(.*tw\.schedule )", r"%nought = arith.constant 0 : i32\n\1", text)
    with pytest.raises(WrongResult):
        Trial(case, 0, large=True).check(tilework.compile(text, "sm_90a"), Emulator())


class Fatal(int):
    """A seed that makes the worker that receives it call a function."""

    def __new__(cls, function, *arguments):
        seed = super().__new__(cls, -1)
        seed.call = function, arguments
        return seed

    def __reduce__(self):
        return self.call


def run_campaign(seeds, timeout):
    options = campaign.Options(
        "sm_90a", emulates=False, uses_gpu=False, assembles=False, timeout=timeout
    )
    return [outcome.kind.split()[0] for outcome in campaign.run(seeds, options, 1, seconds=600)]


def test_campaign_goes_on_after_a_crash():
    assert run_campaign([Fatal(os._exit, 3), 0], timeout=600) == ["crash", "right"]


def test_campaign_goes_on_after_a_hang():
    assert run_campaign([Fatal(signal.pause)] * 2, timeout=0) == ["hang", "hang"]
