"""What the dispatcher does while jobs run."""

import sys

import pytest
from build_dirs import entry, run, write

from seatrial.host import machine

# This waits until seatrial has had so many supervisors for a while.
COUNT = """
import sys, time, psutil
seatrial = next(one for one in psutil.Process().parents() if "--devices" in one.cmdline())
counts = []
while counts[-20:] != [int(sys.argv[1])] * 20:
    counts.append(len(seatrial.children()))
    time.sleep(0.02)
"""


@pytest.mark.slow
def test_as_many_supervisors_as_can_work_at_once_start_before_their_tests(tmp_path):
    (tmp_path / "count.py").write_text(COUNT)
    first = entry("first", [sys.executable, "count.py", "3"], run_serial="ON", timeout=60)
    write(tmp_path, first, *(entry(f"later{number}", "true") for number in range(6)))
    assert set(run(tmp_path, "--devices", "0,1,2").outcomes("test").values()) == {"passed"}


@pytest.mark.slow
def test_supervisors_beyond_the_cpus_end_once_no_test_is_left_for_them(tmp_path):
    (tmp_path / "count.py").write_text(COUNT)
    last = entry("last", [sys.executable, "count.py", str(machine.cpus())], timeout=60)
    others = [entry(f"other{number}", "true") for number in range(machine.cpus() + 1)]
    write(tmp_path, last, *others)
    devices = ",".join(map(str, range(len(others) // 16 + 1)))
    assert set(run(tmp_path, "--devices", devices, "--place", "*=1/16").outcomes("test").values()) == {"passed"}
