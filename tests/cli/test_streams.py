"""Standard streams that are full, closed, or a terminal."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.helpers import TRAVELMODE

if sys.platform != "linux":
    pytest.skip("needs /dev/full and a POSIX shell", allow_module_level=True)

NNLOGIT = [sys.executable, "-m", "nnlogit_cli"]
FIT = f"fit {shlex.quote(str(TRAVELMODE))} -m linear --folds 0"


def shell(line):
    return subprocess.run(f"{shlex.join(NNLOGIT)} {line}", shell=True, capture_output=True)


@pytest.mark.parametrize(
    "line", ["--help >/dev/full", "schema >&-", f"{FIT} >/dev/full", f"{FIT} --format csv >&-"]
)
def test_output_that_cannot_be_written_gets_one_line(line):
    done = shell(line)
    assert done.returncode == 2
    assert done.stderr.startswith(b"Cannot write to standard output (")
    assert done.stderr.count(b"\n") == 1


def test_closed_streams_do_not_stop_a_result_that_goes_to_a_file(folder):
    assert shell(f"{FIT} -o out.txt <&- >&- 2>&-").returncode == 0
    assert "value_of_waiting" in (folder / "out.txt").read_text()


def test_a_reader_that_leaves_early_gets_no_message():
    assert shell("simulate --cases 20000 | head -1").stderr == b""


def test_a_terminal_gets_control_codes_as_text_and_a_pipe_as_they_are(nnlogit, folder):
    rows = "".join(
        f"\x1b]0;{k}\x07\x9b,A,{k % 2}\n\x1b]0;{k}\x07\x9b,B,{1 - k % 2}\n" for k in (1, 2)
    )
    (folder / "d.csv").write_text(f"id,alt,chosen\n{rows}", encoding="utf-8")
    (folder / "nnlogit.yaml").write_text(
        "data: {path: d.csv, layout: long, case: id, alternative: alt, choice: chosen}\n"
        "alternatives: [A, B]"
    )
    screen, terminal = os.openpty()
    subprocess.run([*NNLOGIT, "predict"], stdout=terminal, stderr=subprocess.DEVNULL, check=True)
    shown = os.read(screen, 10_000).decode()
    os.close(screen), os.close(terminal)
    assert r"linear,\x1b]0;1\x07\x9b,A,0.5" in shown
    assert "linear,\x1b]0;1\x07\x9b,A,0.5" in nnlogit("predict").out
