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
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*NNLOGIT, "simulate"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_nor_does_it_where_windows_calls_a_closed_pipe_an_invalid_argument():
    script = """
import errno, sys
from nnlogit_cli.cli import main

def write_to_a_closed_pipe(**_):
    sys.platform = "win32"
    raise OSError(errno.EINVAL, "Invalid argument")

main.cli = write_to_a_closed_pipe
main.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_file_gets_no_colour_whatever_the_environment_asks(nnlogit, folder, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" in shell(FIT).stdout.decode()
    nnlogit(*shlex.split(FIT), "-o", "out.txt")
    assert "\x1b" not in (folder / "out.txt").read_text()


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
