"""What the dispatcher does while jobs run."""

import sys

import pytest
from build_dirs import entry, run, write

COUNT = """
import sys, time, psutil
seatrial = next(one for one in psutil.Process().parents() if "--devices" in one.cmdline())
while len(seatrial.children()) < 3:
    time.sleep(0.01)
time.sleep(0.3)
sys.exit(len(seatrial.children()) != 3)
"""


@pytest.mark.slow
def test_as_many_supervisors_as_can_work_at_once_start_before_their_tests(tmp_path):
    (tmp_path / "count.py").write_text(COUNT)
    first = entry("first", [sys.executable, "count.py"], run_serial="ON", timeout=60)
    write(tmp_path, first, *(entry(f"later{number}", "true") for number in range(6)))
    assert set(run(tmp_path, "--devices", "0,1,2").outcomes("test").values()) == {"passed"}
