import shlex
import subprocess
import sys

import pytest

from nnlogit_cli import limits


@pytest.mark.parametrize(
    ("groups", "files", "cap"),
    [
        ("0::/", {"memory.max": "500"}, 500),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "700"}, 700),
        ("5:cpu:/a\n4:memory:/docker/a\n0::/", {"memory/memory.limit_in_bytes": "900"}, 900),
        ("0::/mine", {"other/memory.max": "1"}, None),
    ],
)
def test_the_cap_of_a_control_group(tmp_path, groups, files, cap):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert min(limits._container_caps(tmp_path), default=None) == cap


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_work_past_a_ulimit_is_refused_before_it_starts(flag):
    command = f"{shlex.quote(sys.executable)} -m nnlogit_cli simulate --cases 2000000"
    done = subprocess.run(f"ulimit {flag} 3000000; {command}", shell=True, capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"would need 3.00 GB of memory" in done.stderr
