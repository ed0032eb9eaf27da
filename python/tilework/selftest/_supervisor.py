"""Runs cases in another process, which a hung kernel or a lost CUDA context may cost."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Any

from ._report import Machine, Outcome, Status

#: Importing PyTorch from a cold disk takes long.
_START_SECONDS = 120
_LOG_LINES = 20


class WorkerError(Exception):
    """The process has given no answer, or cannot run anything."""

    def __init__(self, message: str, status: Status = "ERROR") -> None:
        super().__init__(message)
        self.status = status


class _Process:
    def __init__(self, cases: str, environment: dict[str, str]) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        # Its own session lets one signal end it and its ptxas.
        self._child = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}._worker", cases],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | environment,
            text=True,
            start_new_session=True,
        )
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=(self._child.stdout,), daemon=True).start()

    def _listen(self, stream: IO[str]) -> None:
        with stream:
            for line in stream:
                self._replies.put(line)
        self._replies.put("")

    def send(self, request: object) -> None:
        # If it has ended, the next `receive` says so.
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._child.stdin, flush=True)

    def receive(self, deadline: float) -> dict[str, Any]:
        try:
            line = self._replies.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            # The worker then prints where it is stuck.
            self._signal(signal.SIGTERM)
            raise WorkerError(f"It did not end in time.\n{self._read_log()}", "TIMEOUT") from None
        if not line.endswith("\n"):
            code = self._wait()
            how = signal.strsignal(-code) if code and code < 0 else f"status {code}"
            raise WorkerError(f"Its process ended: {how}.\n{self._read_log()}", "CRASH")
        return dict(json.loads(line))

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        self._log.close()
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.close()

    def _signal(self, number: int) -> None:
        if self._child.poll() is None:
            os.killpg(self._child.pid, number)
        self._wait()

    def _wait(self) -> int | None:
        # A process may be stuck in the driver for good.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        return self._child.returncode

    def _read_log(self) -> str:
        self._log.seek(0)
        return "".join(self._log.readlines()[-_LOG_LINES:])


class Supervisor(contextlib.AbstractContextManager["Supervisor"]):
    """Starts a worker when one is needed, and a new one after each failure."""

    def __init__(self, cases: str, environment: dict[str, str]) -> None:
        self._cases, self._environment = cases, environment
        self._process: _Process | None = None

    def __exit__(self, *_: object) -> None:
        self._stop()

    def start(self) -> Machine:
        self._process = _Process(self._cases, self._environment)
        reply = self._process.receive(time.monotonic() + _START_SECONDS)
        if "refusal" in reply:
            raise WorkerError(reply["refusal"])
        return Machine(**reply)

    def run(self, outcome: Outcome, is_timed: bool, seconds: float) -> None:
        """Fills in `outcome`. What the case has found before it fails stays."""
        try:
            if not self._process:
                self.start()
            assert self._process
            deadline = time.monotonic() + seconds
            self._process.send([outcome.name, is_timed])
            while outcome.status == "not run":
                vars(outcome).update(self._process.receive(deadline))
        except WorkerError as error:
            outcome.status = error.status
            outcome.notes.append(str(error).strip())
        if outcome.has_failed:
            self._stop()

    def _stop(self) -> None:
        if self._process:
            self._process.close()
        self._process = None
