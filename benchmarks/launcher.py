"""Run a command and write its seconds, peak bytes and exit status to a file.

Linux starts a child's peak memory at its parent's, so the parent must be as small as this.
Usage: python -I -S launcher.py REPORT COMMAND...
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(report, "w") as file:
        print(seconds, peak, os.waitstatus_to_exitcode(status), file=file)
