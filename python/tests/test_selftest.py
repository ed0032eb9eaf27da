"""`python -m tilework.selftest`: its cases, and its report of those that fail."""

import os
import re
import subprocess
import sys
import textwrap

import pytest
from tilework.selftest.__main__ import main

pytest.importorskip("torch")

FAULTY = """
    import os, time, warnings
    import torch
    from tilework.selftest._check import Problem

    def case(change):
        def build(new):
            exact = new.normal(300, 200).double()
            return Problem("300 x 200", lambda: change(exact.clone()), lambda: exact, {})
        return build

    def spoil(result):
        result[7, 9] += 1
        result[8, 0] = torch.nan
        return result

    def lack(result):
        print("a line that is no reply")
        raise ValueError("error: 'tw.mma' op needs wgmma for FP8, which sm_80 lacks; use bf16")

    CASES = {
        "bad.wrong": case(spoil),
        "bad.hang": case(lambda _: time.sleep(1000)),
        "worse.crash": case(lambda _: os.abort()),
        "worse.error": case(lambda _: 1 / 0),
        "good.lack": case(lack),
        "good.fine": case(lambda result: warnings.warn("it spills") or result),
    }
"""


def list_results(report):
    return dict(re.findall(r"^(\w+\.\w+(?: \(debug\))?) +(not run|\w+) ", report, re.MULTILINE))


@pytest.fixture
def run_faulty(tmp_path, monkeypatch, capsys):
    (tmp_path / "faulty.py").write_text(textwrap.dedent(FAULTY))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return lambda *flags: (main(["--emulator", *flags], "faulty"), capsys.readouterr().out)


def test_a_failure_does_not_lose_the_rest(run_faulty):
    status, report = run_faulty("bad", "good", "--timeout=2")
    assert status == 1
    assert list_results(report) == {
        "bad.wrong": "WRONG",
        "bad.hang": "TIMEOUT",
        "good.lack": "skipped",
        "good.fine": "ok",
    }
    assert "2 of the 60000 elements of result 0 are wrong, from [7, 9] to [8, 0]" in report
    assert re.search(r"It did not end in time.*faulty.py", report, re.DOTALL)
    assert "It needs wgmma for FP8, which sm_80 lacks." in report
    assert "Warning: it spills" in report
    assert report.endswith("2 failed, 1 skipped, 1 ok.\n")


@pytest.mark.slow
def test_crashes_and_exceptions(run_faulty):
    status, report = run_faulty("worse")
    assert (status, list_results(report)) == (1, {"worse.crash": "CRASH", "worse.error": "ERROR"})
    assert "Its process ended: Aborted" in report
    assert "ZeroDivisionError" in report


@pytest.mark.slow
def test_the_time_limit(run_faulty):
    status, report = run_faulty("good", "--time-limit=0.01")
    assert (status, set(list_results(report).values())) == (1, {"not run"})


@pytest.mark.slow
def test_the_time_limit_is_no_timeout(run_faulty):
    status, report = run_faulty("bad.hang", "--time-limit=10")
    assert (status, list_results(report)) == (1, {"bad.hang": "not run"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "message"),
    [("--target=sm_91", "sm_91"), ("gemm", "there is no case 'gemm'; the cases are matmul.square")],
)
def test_bad_arguments(capsys, flag, message):
    assert main(["--emulator", flag]) == 2
    assert message in capsys.readouterr().err


def run(*flags):
    command = [sys.executable, "-m", "tilework.selftest", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1000)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_sample_on_the_emulator():
    report = run("--emulator", "matmul.few_rows", "attention.decode")
    assert list_results(report) == {"matmul.few_rows": "ok", "attention.decode": "ok"}
    assert re.search(r"Tilework: +\d.*\nptxas: .*\nHost: .*\nGPU: +none", report)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_90a", "sm_80", "sm_100a+tcgen05"])
def test_all_cases_on_the_emulator(target):
    results = list_results(run("--emulator", f"--target={target}"))
    families = {name.partition(".")[0] for name, result in results.items() if result == "ok"}
    assert families == {"matmul", "grouped", "moe", "attention"}


def test_all_cases_on_the_gpu(gpu):
    assert re.search(r"^matmul.square +ok +\S+ +[\d.]+ +[\d.]+ ", run(), re.MULTILINE)


def test_a_debug_build_on_the_gpu(gpu):
    assert list_results(run("matmul.split_k", "--debug"))["matmul.split_k (debug)"] == "ok"
