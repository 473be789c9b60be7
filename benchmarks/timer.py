"""Time a whole process and find its peak memory."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

LAUNCHER = (sys.executable, "-I", "-S", Path(__file__).with_name("launcher.py"))
SAMPLE_SECONDS = 0.25

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    """One finished process."""

    seconds: float
    megabytes: float
    status: int
    stdout: str
    stderr: str


def time_process(
    command: Command, limit: float = 600, variables: Mapping[str, str] | None = None
) -> Run:
    """Run a command in an empty folder. Raises TimeoutError after `limit` seconds.

    Memory is the larger of one process's exact peak and the sampled sum over all its workers.
    """
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "timing")
        process = subprocess.Popen(
            [*LAUNCHER, report, *command],
            cwd=folder,
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(variables or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        stdout, stderr, sampled = _watch(process, limit)
        if not report.exists():
            raise OSError(f"could not start {command[0]}")
        seconds, peak, status = report.read_text().split()
    return Run(float(seconds), max(int(peak), sampled) / 1e6, int(status), stdout, stderr)


def _watch(process: subprocess.Popen[str], limit: float) -> tuple[str, str, int]:
    """Wait for a process's output while sampling its memory, and leave nothing running."""
    deadline = time.monotonic() + limit
    peak = 0
    try:
        while time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return *process.communicate(timeout=SAMPLE_SECONDS), peak
            peak = max(peak, _descendants_bytes(process.pid))
        raise TimeoutError(f"not finished after {limit:g} s")
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def _descendants_bytes(pid: int) -> int:
    try:
        return sum(child.memory_info().rss for child in psutil.Process(pid).children(True))
    except psutil.Error:  # one ended while being read
        return 0
